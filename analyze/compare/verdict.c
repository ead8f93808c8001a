/* Sets each device's change against its noise. docs/compare.md gives the rules. */
#include "analyze/compare/verdict.h"
#include "analyze/compare/noise.h"

#include <math.h>

/* How often two runs of one job may be called different, over all their devices together. */
#define FALSE_ALARM_RATE 0.01
/* For what differs between runs but not within one. */
#define LEAST_CHANGE 0.01
/* Noise above this could hide a change that matters. */
#define MOST_CLEAR_NOISE 0.05
#define MOST_FREE_NOISE 0.1
/* Where noise cannot be measured. */
#define ASSUMED_STEP_NOISE 0.1
#define ASSUMED_FREE_NOISE 0.02
/* A typical step is the mean without a fifth at each end. */
#define TRIM_DIVISOR 5

struct samples {
	struct hb_sample before;
	struct hb_sample after;
};

typedef int (*sampler)(const struct hb_digest_device *device, struct hb_sample *out);

static int step_times(const struct hb_digest_device *device, struct hb_sample *out)
{
	HB_EACH(step, &device->steps) {
		if (step->period_ns > 0)
			HB_TRY(HB_PUSH(out, (double)step->period_ns));
	}
	return 0;
}

static int free_shares(const struct hb_digest_device *device, struct hb_sample *out)
{
	HB_EACH(slice, &device->slices) {
		if (slice->span_ns > 0 && slice->free_ns >= 0)
			HB_TRY(HB_PUSH(out, (double)slice->free_ns / (double)slice->span_ns));
	}
	return 0;
}

static int take_samples(const struct hb_device_change *pair, sampler take, struct samples *out)
{
	out->before.nr = out->after.nr = 0;
	HB_TRY(take(pair->before, &out->before));
	HB_TRY(take(pair->after, &out->after));
	hb_sample_sort(&out->before);
	hb_sample_sort(&out->after);
	return 0;
}

static bool are_enough(const struct samples *samples)
{
	return samples->before.nr >= HB_FEWEST_SAMPLES && samples->after.nr >= HB_FEWEST_SAMPLES;
}

static bool is_within_noise(const struct hb_device_change *pair)
{
	return fabs(pair->change) <= pair->noise;
}

static void cap_noise(struct hb_device_change *pair, double most)
{
	if (is_within_noise(pair) && fabs(pair->change) > most) {
		pair->noise = most;
		pair->is_too_noisy = true;
	}
}

/* Four steps are the fewest that can spare one at each end. */
static size_t nr_untypical(const struct hb_sample *steps)
{
	return steps->nr == 4 ? 1 : steps->nr / TRIM_DIVISOR;
}

static void measure_steps(struct hb_device_change *pair, const struct samples *steps,
			  enum hb_basis basis, double rate)
{
	bool trims = basis == HB_BASIS_TYPICAL_STEPS;
	struct hb_centre before =
		hb_centre_of(&steps->before, trims ? nr_untypical(&steps->before) : 0);
	struct hb_centre after =
		hb_centre_of(&steps->after, trims ? nr_untypical(&steps->after) : 0);

	pair->basis = basis;
	pair->change = after.mean / before.mean - 1;
	pair->noise = fmax(hb_noise_between(before, after, rate) / before.mean,
			   trims ? MOST_CLEAR_NOISE : LEAST_CHANGE);
}

static double change_without_longest_step(struct samples steps, bool is_of_after)
{
	(is_of_after ? &steps.after : &steps.before)->nr--;
	return hb_centre_of(&steps.after, 0).mean / hb_centre_of(&steps.before, 0).mean - 1;
}

/* If stalls undo most of what the other steps show, they may be the change's own doing. */
static bool bears_out(double mean_change, const struct hb_device_change *typical)
{
	return !is_within_noise(typical) && mean_change / typical->change >= 0.5;
}

/* The mean comes first, since stalls that recur are a part of what a job costs. */
static void judge_by_steps(struct hb_device_change *pair, const struct samples *steps, double rate)
{
	struct hb_device_change typical = *pair;

	measure_steps(pair, steps, HB_BASIS_STEPS, rate);
	if (!is_within_noise(pair) || pair->noise <= MOST_CLEAR_NOISE)
		return;

	measure_steps(&typical, steps, HB_BASIS_TYPICAL_STEPS, rate);
	if (bears_out(pair->change, &typical)) {
		*pair = typical;
		return;
	}

	/* One stall, however long, can be chance. So it excuses no loss, and proves no change. */
	bool is_typical_slower = typical.change > typical.noise;
	if (is_typical_slower && bears_out(change_without_longest_step(*steps, false), &typical)) {
		*pair = typical;
		pair->is_too_noisy = true;
		return;
	}

	double rest = change_without_longest_step(*steps, pair->change > 0);
	if (pair->change > 0 ? rest > HB_MOST_STEP_NOISE
			     : -rest > HB_MOST_STEP_NOISE && !is_typical_slower)
		cap_noise(pair, HB_MOST_STEP_NOISE);
}

static double free_share(const struct hb_digest_device *device)
{
	return (double)device->free_ns / (double)device->span_ns;
}

static void judge_by_free(struct hb_device_change *pair, const struct samples *shares, double rate)
{
	pair->change = free_share(pair->after) - free_share(pair->before);
	if (!are_enough(shares)) {
		pair->basis = HB_BASIS_TOTALS;
		pair->noise = ASSUMED_FREE_NOISE;
		return;
	}
	pair->basis = HB_BASIS_SLICES;
	pair->noise = fmax(hb_noise_between(hb_centre_of(&shares->before, 0),
					    hb_centre_of(&shares->after, 0), rate),
			   LEAST_CHANGE);
	cap_noise(pair, MOST_FREE_NOISE);
}

static int judge(struct hb_device_change *pair, double rate, struct samples *scratch)
{
	*pair = (struct hb_device_change){ .before = pair->before, .after = pair->after };
	HB_TRY(take_samples(pair, step_times, scratch));
	if (are_enough(scratch)) {
		judge_by_steps(pair, scratch, rate);
	} else if (pair->before->step_ns > 0 && pair->after->step_ns > 0) {
		pair->basis = HB_BASIS_FEW_STEPS;
		pair->change = (double)pair->after->step_ns / (double)pair->before->step_ns - 1;
		pair->noise = ASSUMED_STEP_NOISE;
	} else {
		HB_TRY(take_samples(pair, free_shares, scratch));
		judge_by_free(pair, scratch, rate);
	}
	if (is_within_noise(pair))
		pair->is_unclear = pair->noise > MOST_CLEAR_NOISE;
	else
		pair->verdict = pair->change < 0 ? HB_VERDICT_BETTER : HB_VERDICT_WORSE;
	return 0;
}

/*
 * A device that changes alone has only its share of the rate. But half of all devices passing at
 * half the rate is as rare as that, however they depend on each other, and ranks move together.
 */
static int judge_all(struct hb_comparison *comparison, struct samples *scratch)
{
	size_t nr = comparison->devices.nr;
	size_t counts[HB_NR_VERDICTS] = { 0 };

	HB_EACH(pair, &comparison->devices) {
		HB_TRY(judge(pair, FALSE_ALARM_RATE / (nr > 1 ? 2 : 1), scratch));
		counts[pair->verdict]++;
	}
	HB_EACH(pair, &comparison->devices) {
		if (pair->verdict == HB_VERDICT_SAME || 2 * counts[pair->verdict] < nr)
			HB_TRY(judge(pair, FALSE_ALARM_RATE / (double)nr, scratch));
		comparison->verdict = (enum hb_verdict)hb_max(comparison->verdict, pair->verdict);
		comparison->is_unclear |= pair->is_unclear;
	}
	comparison->is_unclear &= comparison->verdict == HB_VERDICT_SAME;
	return 0;
}

int hb_judge_changes(struct hb_comparison *comparison)
{
	struct samples scratch = { 0 };
	int status = judge_all(comparison, &scratch);

	HB_VEC_FREE(&scratch.before);
	HB_VEC_FREE(&scratch.after);
	return status;
}
