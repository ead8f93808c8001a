/* Pairs the devices of two runs, and judges each pair's change against its noise. */
#include "analyze/compare/compare.h"
#include "analyze/compare/verdict.h"

#include <inttypes.h>
#include <math.h>

#define OTHER_WORK_SHARE 0.05

const char *hb_verdict_name(enum hb_verdict verdict)
{
	return (const char *[]){ "same", "better", "worse" }[verdict];
}

struct hb_label hb_digest_title(const struct hb_digest_device *device)
{
	if (device->rank != HB_UNKNOWN)
		return hb_label_of("Rank %" PRId64, device->rank);
	return device->device == HB_UNKNOWN ? hb_label_of("The device")
					    : hb_label_of("Device %" PRId64, device->device);
}

/* From the closest match to the loosest: a restarted job may have other hosts and devices. */
enum likeness {
	SAME_PLACE,
	SAME_DEVICE,
	SAME_RANK,
	NR_LIKENESSES,
};

static bool are_alike(const struct hb_digest_device *a, const struct hb_digest_device *b,
		      enum likeness likeness)
{
	if (a->rank != b->rank)
		return false;
	if (likeness == SAME_RANK)
		return a->rank != HB_UNKNOWN;
	return a->device == b->device &&
	       (likeness == SAME_DEVICE ||
		strcmp(a->host ? a->host : "", b->host ? b->host : "") == 0);
}

/* Leaves one entry for each device of @before, with no `after` if it has no match. */
static int pair_devices(const struct hb_digest *before, const struct hb_digest *after,
			bool *is_taken, struct hb_comparison *out)
{
	HB_EACH(device, &before->devices)
		HB_TRY(HB_PUSH(&out->devices, (struct hb_device_change){ .before = device }));
	for (enum likeness likeness = 0; likeness < NR_LIKENESSES; likeness++) {
		HB_EACH(pair, &out->devices) {
			for (size_t i = 0; !pair->after && i < after->devices.nr; i++) {
				const struct hb_digest_device *other = &after->devices.items[i];
				bool is_lone = before->devices.nr == 1 && after->devices.nr == 1 &&
					       (other->rank == HB_UNKNOWN ||
						pair->before->rank == HB_UNKNOWN);

				if (!is_taken[i] &&
				    (is_lone || are_alike(pair->before, other, likeness))) {
					pair->after = other;
					is_taken[i] = true;
				}
			}
		}
	}
	return 0;
}

static void warn_of_lone(struct hb_comparison *out, const struct hb_digest *digest,
			 const struct hb_digest_device *device)
{
	hb_warn(&out->warnings, "%s is only in %s, and was left out", hb_digest_title(device).text,
		digest->path);
}

static double work_per_step_ns(const struct hb_digest_device *device)
{
	return (double)device->computing_ns / (double)device->span_ns * (double)device->step_ns;
}

static void warn_of_pair(struct hb_comparison *out, const struct hb_device_change *pair)
{
	if (pair->basis != HB_BASIS_STEPS && pair->basis != HB_BASIS_TYPICAL_STEPS)
		hb_warn(&out->warnings,
			"a run has fewer than %d steps, so the verdict is coarse; profile 10 or "
			"more",
			HB_FEWEST_SAMPLES + 1);
	else if (pair->is_too_noisy)
		hb_warn(&out->warnings,
			"%s: its steps vary so much that the verdict is unsure; profile more of "
			"them",
			hb_digest_title(pair->before).text);
	else if (pair->is_unclear && out->is_unclear)
		hb_warn(&out->warnings, "the steps vary too much to tell whether the runs differ; "
					"profile more of them");
	if (pair->before->computing_ns <= 0 || pair->after->computing_ns <= 0 ||
	    pair->before->step_ns <= 0 || pair->after->step_ns <= 0)
		return;

	double change = work_per_step_ns(pair->after) / work_per_step_ns(pair->before) - 1;
	if (fabs(change) > OTHER_WORK_SHARE + fmin(pair->noise, HB_MOST_STEP_NOISE))
		hb_warn(&out->warnings,
			"%s: the device's own work in a step changed by %+.0f%%, so these may "
			"not be runs of the same job",
			hb_digest_title(pair->before).text, 100 * change);
}

/* Events are not in time order, so what is left of a cut profile can look like any change. */
static void withhold_verdict(struct hb_comparison *out, const struct hb_digest *damaged)
{
	out->verdict = HB_VERDICT_SAME;
	out->is_unclear = out->is_incomplete = true;
	HB_EACH(pair, &out->devices) {
		pair->verdict = HB_VERDICT_SAME;
		pair->is_unclear = pair->is_incomplete = true;
	}
	hb_warn(&out->warnings,
		"%s: part of a profile is missing or damaged, so there is no verdict; copy or "
		"export it again",
		damaged->path);
}

int hb_compare_runs(const struct hb_digest *before, const struct hb_digest *after,
		    struct hb_comparison *out, struct hb_error *err)
{
	bool *is_taken = calloc(after->devices.nr + 1, sizeof(bool));
	int status = is_taken ? pair_devices(before, after, is_taken, out) : -ENOMEM;
	size_t nr_pairs = 0;

	for (size_t i = 0; status == 0 && i < after->devices.nr; i++) {
		if (!is_taken[i])
			warn_of_lone(out, after, &after->devices.items[i]);
	}
	free(is_taken);
	HB_TRY(status);
	HB_EACH(pair, &out->devices) {
		if (pair->after)
			out->devices.items[nr_pairs++] = *pair;
		else
			warn_of_lone(out, before, pair->before);
	}
	out->nr_missing = out->devices.nr - nr_pairs;
	out->devices.nr = nr_pairs;
	if (nr_pairs == 0)
		return hb_fail(err, ENODATA,
			       "%s and %s have no rank in common; give two runs of the same ranks",
			       before->path, after->path);
	HB_TRY(hb_judge_changes(out));
	if (before->incomplete || after->incomplete) {
		withhold_verdict(out, before->incomplete ? before : after);
		return 0;
	}
	HB_EACH(pair, &out->devices)
		warn_of_pair(out, pair);
	return 0;
}

void hb_comparison_free(struct hb_comparison *comparison)
{
	free(comparison->devices.items);
	hb_warnings_free(&comparison->warnings);
}
