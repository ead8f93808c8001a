#include "analyze/report/comparison.h"
#include "core/json_writer.h"

#include <inttypes.h>
#include <math.h>

#define SCHEMA 1
/* Smaller causes would show as 0.0% on both sides. */
#define LEAST_CAUSE_DIVISOR 2000

struct totals {
	int64_t free_ns;
	int64_t span_ns;
};

static struct totals totals_of(const struct hb_comparison *comparison, bool is_after)
{
	struct totals totals = { 0 };

	HB_EACH(pair, &comparison->devices) {
		const struct hb_digest_device *device = is_after ? pair->after : pair->before;

		totals.free_ns = hb_min(totals.free_ns + device->free_ns, HB_MAX_TIME_NS);
		totals.span_ns = hb_min(totals.span_ns + device->span_ns, HB_MAX_TIME_NS);
	}
	return totals;
}

static struct hb_label share_label(int64_t part_ns, int64_t whole_ns)
{
	return part_ns >= 0 && whole_ns > 0 ? hb_percent(part_ns, whole_ns)
					    : (struct hb_label){ "" };
}

static struct hb_label time_label(int64_t ns)
{
	return ns > 0 ? hb_duration(ns) : (struct hb_label){ "" };
}

static void print_row(const char *label, const char *before, const char *predicted,
		      const char *after, FILE *out)
{
	fprintf(out, "%-18s %9s %10s %9s\n", label, before, predicted, after);
}

static bool has_namesake(const struct hb_comparison *comparison,
			 const struct hb_device_change *pair)
{
	HB_EACH(other, &comparison->devices) {
		if (other != pair && strcmp(hb_digest_title(other->before).text,
					    hb_digest_title(pair->before).text) == 0)
			return true;
	}
	return false;
}

const char *hb_verdict_word(enum hb_verdict verdict, bool is_unclear)
{
	return is_unclear ? "unclear" : hb_verdict_name(verdict);
}

static const char *measure_of(enum hb_basis basis)
{
	if (basis == HB_BASIS_TYPICAL_STEPS)
		return "a typical step";
	return hb_is_by_steps(basis) ? "step time" : "Free";
}

struct hb_sentence hb_describe_change(const struct hb_device_change *pair)
{
	const char *unit = hb_is_by_steps(pair->basis) ? "%" : " points";
	bool is_assumed = pair->basis == HB_BASIS_TOTALS || pair->basis == HB_BASIS_FEW_STEPS ||
			  pair->is_too_noisy;
	struct hb_sentence sentence;

	if (pair->is_incomplete)
		return (struct hb_sentence){ "unclear: part of a profile is missing or damaged." };
	snprintf(sentence.text, sizeof(sentence.text),
		 "%s: %s changed by %+.1f%s; up to %.1f%s either way %s.",
		 hb_verdict_word(pair->verdict, pair->is_unclear), measure_of(pair->basis),
		 100 * pair->change, unit, 100 * pair->noise, unit,
		 is_assumed ? "is taken for noise" : "would be noise");
	return sentence;
}

static void print_device(const struct hb_comparison *comparison,
			 const struct hb_device_change *pair, FILE *out)
{
	const struct hb_digest_device *before = pair->before;
	const struct hb_digest_device *after = pair->after;

	fputc('\n', out);
	print_row(hb_digest_title(before).text, "Before", "Predicted", "After", out);
	if (has_namesake(comparison, pair))
		fprintf(out, "  Device %" PRId64 " of %s\n", hb_max(before->device, 0),
			hb_printable(before->host ? before->host : "an unnamed host").text);
	if (before->step_ns > 0 || after->step_ns > 0)
		print_row("  Step time", time_label(before->step_ns).text,
			  time_label(before->predicted_step_ns).text,
			  time_label(after->step_ns).text, out);
	print_row("  Free", share_label(before->free_ns, before->span_ns).text,
		  share_label(before->predicted_free_ns, before->predicted_span_ns).text,
		  share_label(after->free_ns, after->span_ns).text, out);
	for (int cause = 0; cause < HB_NR_CAUSES; cause++) {
		if (before->causes.ns[cause] > before->span_ns / LEAST_CAUSE_DIVISOR ||
		    after->causes.ns[cause] > after->span_ns / LEAST_CAUSE_DIVISOR)
			print_row(hb_label_of("    %s", hb_cause_name(cause)).text,
				  hb_percent(before->causes.ns[cause], before->span_ns).text, "",
				  hb_percent(after->causes.ns[cause], after->span_ns).text, out);
	}
	fprintf(out, "  %s\n", hb_describe_change(pair).text);
}

static bool has_whole_verdict(const struct hb_comparison *comparison,
			      const struct hb_device_change *pair)
{
	return pair->verdict == comparison->verdict && pair->is_unclear == comparison->is_unclear;
}

const struct hb_device_change *hb_decisive_change(const struct hb_comparison *comparison)
{
	const struct hb_device_change *decisive = comparison->devices.items;

	HB_EACH(pair, &comparison->devices) {
		if (has_whole_verdict(comparison, pair) &&
		    (!has_whole_verdict(comparison, decisive) ||
		     fabs(pair->change) > fabs(decisive->change)))
			decisive = pair;
	}
	return decisive;
}

static struct hb_label tally_of(const struct hb_comparison *comparison)
{
	size_t counts[HB_NR_VERDICTS] = { 0 };
	size_t nr_unclear = 0;

	if (comparison->devices.nr == 1)
		return (struct hb_label){ "" };
	HB_EACH(pair, &comparison->devices) {
		counts[pair->verdict]++;
		nr_unclear += pair->is_unclear;
	}
	return hb_label_of(" Devices: %zu better, %zu worse, %zu the same%s.",
			   counts[HB_VERDICT_BETTER], counts[HB_VERDICT_WORSE],
			   counts[HB_VERDICT_SAME] - nr_unclear,
			   nr_unclear > 0 ? hb_label_of(", %zu unclear", nr_unclear).text : "");
}

struct hb_sentence hb_describe_comparison(const struct hb_comparison *comparison)
{
	static const char *const openings[HB_NR_VERDICTS] = { "Same", "Better", "Worse" };
	const struct hb_device_change *decisive = hb_decisive_change(comparison);
	struct totals before = totals_of(comparison, false);
	struct totals after = totals_of(comparison, true);
	const char *opening = openings[comparison->verdict];
	struct hb_label steps = { "" };
	struct hb_sentence sentence;

	if (comparison->is_incomplete)
		return (struct hb_sentence){ "Too damaged to tell: part of a profile is missing or "
					     "unreadable, so these figures may be wrong." };
	if (comparison->is_unclear)
		opening = decisive->basis == HB_BASIS_FEW_STEPS ? "Too few steps to tell"
								: "Too noisy to tell";
	if (hb_is_by_steps(decisive->basis))
		steps = hb_label_of("%s changed by %s%+.1f%%, and ", measure_of(decisive->basis),
				    comparison->devices.nr > 1 ? "up to " : "",
				    100 * decisive->change);
	snprintf(sentence.text, sizeof(sentence.text), "%s: %sFree went from %s to %s.%s", opening,
		 steps.text, hb_percent(before.free_ns, before.span_ns).text,
		 hb_percent(after.free_ns, after.span_ns).text, tally_of(comparison).text);
	return sentence;
}

struct hb_label hb_comparison_footnote(const struct hb_comparison *comparison)
{
	return hb_label_of("Free and its causes are shares of the span. The prediction is %s.",
			   comparison->has_plan ? "the plan's"
						: "for all the fixes of the first run");
}

void hb_comparison_write_text(const struct hb_comparison *comparison, FILE *out)
{
	fprintf(out, "%s\n", hb_describe_comparison(comparison).text);
	HB_EACH(pair, &comparison->devices)
		print_device(comparison, pair, out);
	fprintf(out, "\n%s\n", hb_comparison_footnote(comparison).text);
}

static void put_totals(struct hb_json_writer *json, const char *key, struct totals totals)
{
	hb_json_open_object(json, key);
	hb_json_put_integer(json, "free_ns", totals.free_ns);
	hb_json_put_integer(json, "span_ns", totals.span_ns);
	hb_json_close_object(json);
}

static void put_run(struct hb_json_writer *json, const char *key,
		    const struct hb_digest_device *device)
{
	hb_json_open_object(json, key);
	hb_json_put_string(json, "host", device->host);
	hb_json_put_integer(json, "device", device->device);
	hb_json_put_integer(json, "free_ns", device->free_ns);
	hb_json_put_integer(json, "span_ns", device->span_ns);
	hb_json_put_integer(json, "step_ns", device->step_ns);
	hb_json_open_object(json, "causes");
	for (int cause = 0; cause < HB_NR_CAUSES; cause++) {
		if (device->causes.ns[cause] > 0)
			hb_json_put_integer(json, hb_cause_name(cause), device->causes.ns[cause]);
	}
	hb_json_close_object(json);
	hb_json_close_object(json);
}

static int64_t in_ppm(double share)
{
	return llround(fmin(share, 1e9) * 1e6);
}

static void put_device(struct hb_json_writer *json, const struct hb_device_change *pair)
{
	static const char *const bases[] = { "steps", "typical_steps", "few_steps", "slices",
					     "totals" };

	hb_json_open_object(json, NULL);
	hb_json_put_integer(json, "rank", pair->before->rank);
	hb_json_put_string(json, "verdict", hb_verdict_name(pair->verdict));
	hb_json_put_bool(json, "unclear", pair->is_unclear);
	hb_json_put_string(json, "basis", bases[pair->basis]);
	hb_json_put_integer(json, "change_ppm", in_ppm(pair->change));
	hb_json_put_integer(json, "noise_ppm", in_ppm(pair->noise));
	put_run(json, "before", pair->before);
	hb_json_open_object(json, "predicted");
	hb_json_put_integer(json, "free_ns", pair->before->predicted_free_ns);
	hb_json_put_integer(json, "span_ns", pair->before->predicted_span_ns);
	hb_json_put_integer(json, "step_ns", pair->before->predicted_step_ns);
	hb_json_close_object(json);
	put_run(json, "after", pair->after);
	hb_json_close_object(json);
}

void hb_comparison_write_json(const struct hb_comparison *comparison, FILE *out)
{
	struct hb_json_writer json = { .file = out, .indented_depth = 3 };

	hb_json_open_object(&json, NULL);
	hb_json_put_integer(&json, "schema", SCHEMA);
	hb_json_put_string(&json, "verdict", hb_verdict_name(comparison->verdict));
	hb_json_put_bool(&json, "unclear", comparison->is_unclear);
	hb_json_put_bool(&json, "incomplete", comparison->is_incomplete);
	put_totals(&json, "before", totals_of(comparison, false));
	put_totals(&json, "after", totals_of(comparison, true));
	hb_json_open_array(&json, "devices");
	HB_EACH(pair, &comparison->devices)
		put_device(&json, pair);
	hb_json_close_array(&json);
	hb_json_put_warnings(&json, &comparison->warnings);
	hb_json_close_object(&json);
}
