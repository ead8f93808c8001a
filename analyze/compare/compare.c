/* Welch's test on each device, with a floor for what differs between runs but not within one. */
#include "analyze/compare/compare.h"

#include <inttypes.h>
#include <math.h>

/* How often two runs of one job may be called different, over all their devices together. */
#define FALSE_ALARM_RATE 0.01
#define LEAST_CHANGE 0.01
/* Stalls raise the noise along with the mean, and must not hide in it. */
#define MOST_STEP_NOISE 0.25
#define MOST_FREE_NOISE 0.1
/* Where noise cannot be measured. */
#define ASSUMED_STEP_NOISE 0.1
#define ASSUMED_FREE_NOISE 0.02
#define FEWEST_SAMPLES 3
/* Student's t is as good as normal from here on. */
#define MAX_FREEDOM 200
#define OTHER_WORK_SHARE 0.05

struct sample {
	double count;
	double mean;
	double squares; /* of the deviations */
};

const char *hb_verdict_name(enum hb_verdict verdict)
{
	return (const char *[]){ "same", "better", "worse" }[verdict];
}

static void observe(struct sample *sample, double value)
{
	double deviation = value - sample->mean;

	sample->mean += deviation / ++sample->count;
	sample->squares += deviation * (value - sample->mean);
}

static struct sample step_times(const struct hb_digest_device *device)
{
	struct sample sample = { 0 };

	HB_EACH(step, &device->steps) {
		if (step->period_ns > 0)
			observe(&sample, (double)step->period_ns);
	}
	return sample;
}

static struct sample free_shares(const struct hb_digest_device *device)
{
	struct sample sample = { 0 };

	HB_EACH(slice, &device->slices) {
		if (slice->span_ns > 0 && slice->free_ns >= 0)
			observe(&sample, (double)slice->free_ns / (double)slice->span_ns);
	}
	return sample;
}

/* P(|T| < sqrt(freedom) * tan(angle)), by the finite series of Abramowitz and Stegun, 26.7.3-4. */
static double student_within(double angle, int freedom)
{
	double term = freedom % 2 ? cos(angle) : 1;
	double sum = 0;

	for (int power = freedom % 2; power <= freedom - 2; power += 2) {
		sum += term;
		term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
	}
	return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double student_limit(double rate, int freedom)
{
	double low = 0;
	double high = M_PI_2;

	for (int i = 0; i < 50; i++)
		*(student_within((low + high) / 2, freedom) < 1 - rate ? &low : &high) =
			(low + high) / 2;
	return sqrt(freedom) * tan(low);
}

/* The largest difference of the means that chance explains. */
static double noise_of(struct sample a, struct sample b, double rate)
{
	double a_variance = a.squares / (a.count - 1) / a.count;
	double b_variance = b.squares / (b.count - 1) / b.count;
	double variance = a_variance + b_variance;

	if (variance <= 0)
		return 0;

	double freedom =
		variance * variance /
		(a_variance * a_variance / (a.count - 1) + b_variance * b_variance / (b.count - 1));
	return student_limit(rate, (int)fmin(fmax(freedom + 1e-9, 1), MAX_FREEDOM)) *
	       sqrt(variance);
}

static double free_share(const struct hb_digest_device *device)
{
	return (double)device->free_ns / (double)device->span_ns;
}

static void set_noise(struct hb_device_change *pair, double measured, double most)
{
	pair->noise = fmin(fmax(measured, LEAST_CHANGE), most);
	pair->is_too_noisy = measured > most;
}

static void judge_by_free(struct hb_device_change *pair, double rate)
{
	struct sample before = free_shares(pair->before);
	struct sample after = free_shares(pair->after);

	pair->basis = fmin(before.count, after.count) >= FEWEST_SAMPLES ? HB_BASIS_SLICES
									: HB_BASIS_TOTALS;
	pair->change = free_share(pair->after) - free_share(pair->before);
	set_noise(pair,
		  pair->basis == HB_BASIS_SLICES ? noise_of(before, after, rate)
						 : ASSUMED_FREE_NOISE,
		  MOST_FREE_NOISE);
}

static void judge(struct hb_device_change *pair, double rate)
{
	struct sample before = step_times(pair->before);
	struct sample after = step_times(pair->after);

	if (fmin(before.count, after.count) >= FEWEST_SAMPLES) {
		pair->basis = HB_BASIS_STEPS;
		pair->change = after.mean / before.mean - 1;
		set_noise(pair, noise_of(before, after, rate) / before.mean, MOST_STEP_NOISE);
	} else if (pair->before->step_ns > 0 && pair->after->step_ns > 0) {
		pair->basis = HB_BASIS_FEW_STEPS;
		pair->change = (double)pair->after->step_ns / (double)pair->before->step_ns - 1;
		pair->noise = ASSUMED_STEP_NOISE;
	} else {
		judge_by_free(pair, rate);
	}
	pair->verdict = fabs(pair->change) <= pair->noise ? HB_VERDICT_SAME
			: pair->change < 0		  ? HB_VERDICT_BETTER
							  : HB_VERDICT_WORSE;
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
	if (pair->basis != HB_BASIS_STEPS)
		hb_warn(&out->warnings,
			"a run has fewer than %d steps, so the verdict is coarse; profile 10 or "
			"more",
			FEWEST_SAMPLES + 1);
	else if (pair->is_too_noisy)
		hb_warn(&out->warnings,
			"%s: its steps vary so much that the verdict is unsure; profile more of "
			"them",
			hb_digest_title(pair->before).text);
	if (pair->before->computing_ns <= 0 || pair->after->computing_ns <= 0 ||
	    pair->before->step_ns <= 0 || pair->after->step_ns <= 0)
		return;

	double change = work_per_step_ns(pair->after) / work_per_step_ns(pair->before) - 1;
	if (fabs(change) > OTHER_WORK_SHARE + pair->noise)
		hb_warn(&out->warnings,
			"%s: the device's own work in a step changed by %+.0f%%, so these may "
			"not be runs of the same job",
			hb_digest_title(pair->before).text, 100 * change);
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
	if (before->incomplete || after->incomplete)
		hb_warn(&out->warnings,
			"%s: part of a profile was missing or damaged, so the verdict may be wrong",
			before->incomplete ? before->path : after->path);
	HB_EACH(pair, &out->devices) {
		judge(pair, FALSE_ALARM_RATE / (double)nr_pairs);
		warn_of_pair(out, pair);
		out->verdict = (enum hb_verdict)hb_max(out->verdict, pair->verdict);
	}
	return 0;
}

void hb_comparison_free(struct hb_comparison *comparison)
{
	free(comparison->devices.items);
	hb_warnings_free(&comparison->warnings);
}
