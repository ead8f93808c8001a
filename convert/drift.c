/*
 * Profilers relate a device's counter to the host's clock once, with a nominal frequency, so the
 * two start apart and drift. The profile itself bounds the error: a task cannot start before its
 * launch, nor end after the synchronise that waited for it. And an idle device starts a task
 * promptly, so a steady slope in the shortest such delay is the rate of the drift.
 */
#include "convert/drift.h"
#include "core/sort.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>

/* A task that follows so long a pause was not waiting for another. */
#define IDLE_NS (20 * HB_NS_PER_US)
/* An idle device can start a task this soon after the launch returns. */
#define PROMPT_NS (50 * HB_NS_PER_US)
/* The shortest delay wanders this much on a sound clock. */
#define JITTER_NS (10 * HB_NS_PER_US)
/* Within one step it also falls by up to 30 us, which is not the clock. */
#define MIN_DRIFT_NS (40 * HB_NS_PER_US)
#define MIN_BASELINE_NS (500 * HB_NS_PER_MS)
/* Crystals are far better. Anything steeper is a queue that fills or drains. */
#define MAX_RATE_PPB 1000000
#define NR_STRETCHES 16
#define MIN_STRETCHES 5
#define MIN_STARTS 8
/* A few tasks that are this much earlier than all the rest have the wrong launch. */
#define STRAY_NS (200 * HB_NS_PER_US)
#define STRAYS_ONE_IN 100

/* A task of the device, with the times that the profile gave it. */
struct task {
	struct hb_range range;
	struct hb_range call;
	uint32_t span;
	bool is_launched;
	bool found_device_idle;
};

struct fit {
	struct hb_profile *profile;
	uint32_t device;
	HB_VEC(struct task) tasks; /* once collected, only the launched */
	struct hb_range
		idle_starts; /* from the first task that found the device idle to the last */
	size_t nr_idle_starts;
	struct hb_device_clock clock;
};

static int64_t start_ns(const struct fit *fit, const struct task *task)
{
	return hb_device_host_ns(&fit->clock, task->range.start_ns);
}

static int64_t delay_ns(const struct fit *fit, const struct task *task)
{
	return start_ns(fit, task) - task->call.start_ns;
}

static int compare_starts(const void *left, const void *right)
{
	const struct task *a = left;
	const struct task *b = right;

	return a->range.start_ns != b->range.start_ns
		       ? hb_compare(a->range.start_ns, b->range.start_ns)
		       : hb_compare(a->span, b->span);
}

static int compare_calls(const void *left, const void *right)
{
	const struct task *a = left;
	const struct task *b = right;

	return a->call.start_ns != b->call.start_ns ? hb_compare(a->call.start_ns, b->call.start_ns)
						    : compare_starts(a, b);
}

/* Pauses are read on the device's clock alone, so its error cannot affect them. */
static void mark_idle_starts(struct fit *fit)
{
	int64_t busy_until_ns = -HB_MAX_TIME_NS;
	size_t kept = 0;

	HB_EACH(task, &fit->tasks) {
		const struct hb_span *span = &fit->profile->spans.items[task->span];

		task->found_device_idle =
			task->range.start_ns - IDLE_NS > busy_until_ns && !span->in_graph;
		busy_until_ns = hb_max(busy_until_ns, task->range.end_ns);
		if (!task->is_launched)
			continue;
		if (task->found_device_idle) {
			if (fit->nr_idle_starts++ == 0)
				fit->idle_starts.start_ns = task->range.start_ns;
			fit->idle_starts.end_ns = task->range.start_ns + 1;
		}
		fit->tasks.items[kept++] = *task;
	}
	fit->tasks.nr = kept;
}

static int collect(struct fit *fit)
{
	const struct hb_profile *profile = fit->profile;

	HB_EACH(lane, &profile->lanes) {
		for (uint32_t i = 0; lane->device == fit->device && i < lane->nr_spans; i++) {
			const struct hb_span *span = &profile->spans.items[lane->first_span + i];
			struct task task = { .range = { span->start_ns, span->end_ns },
					     .span = lane->first_span + i,
					     .is_launched = span->link != HB_NONE };

			if (!hb_span_is_task(span))
				continue;
			if (task.is_launched)
				task.call = profile->launches.items[span->link].call;
			HB_TRY(HB_PUSH(&fit->tasks, task));
		}
	}
	HB_TRY(HB_SORT_RUNS(&fit->tasks, compare_starts));
	mark_idle_starts(fit);
	return 0;
}

/* The promptest idle start of each stretch of time that has one. Returns their number. */
static size_t find_envelope(const struct fit *fit, const struct task *envelope[NR_STRETCHES])
{
	int64_t stretch_ns = hb_range_ns(fit->idle_starts) / NR_STRETCHES + 1;
	int64_t last_stretch = -1;
	size_t nr = 0;

	HB_EACH(task, &fit->tasks) {
		int64_t stretch = (task->range.start_ns - fit->idle_starts.start_ns) / stretch_ns;

		if (!task->found_device_idle)
			continue;
		if (nr == 0 || stretch != last_stretch)
			envelope[nr++] = task;
		else if (delay_ns(fit, task) < delay_ns(fit, envelope[nr - 1]))
			envelope[nr - 1] = task;
		last_stretch = stretch;
	}
	return nr;
}

static int64_t median(int64_t *values, size_t nr)
{
	qsort(values, nr, sizeof(*values), hb_compare_int64);
	return values[nr / 2];
}

/* The median slope between any two points (Theil and Sen), which a bad stretch cannot move. */
static int64_t slope_ppb(const struct fit *fit, const struct task *const *envelope, size_t nr)
{
	int64_t slopes[NR_STRETCHES * NR_STRETCHES / 2];
	size_t nr_slopes = 0;

	for (size_t i = 1; i < nr; i++) {
		for (size_t j = 0; j < i; j++) {
			double slope =
				((double)delay_ns(fit, envelope[i]) -
				 (double)delay_ns(fit, envelope[j])) /
				(double)(envelope[i]->range.start_ns - envelope[j]->range.start_ns);

			slope = slope > 1 ? 1 : slope < -1 ? -1 : slope;
			slopes[nr_slopes++] = (int64_t)(slope * (double)HB_NS_PER_S);
		}
	}
	return median(slopes, nr_slopes);
}

/* Whether the rate leaves the envelope level. A step or a hump in it is not drift. */
static bool explains_envelope(const struct fit *fit, const struct task *const *envelope, size_t nr)
{
	int64_t drift_ns = llabs(hb_device_host_ns(&fit->clock, fit->idle_starts.end_ns) -
				 hb_device_host_ns(&fit->clock, fit->idle_starts.start_ns) -
				 hb_range_ns(fit->idle_starts));
	int64_t delays[NR_STRETCHES];
	size_t nr_level = 0;

	for (size_t i = 0; i < nr; i++)
		delays[i] = delay_ns(fit, envelope[i]);

	int64_t level_ns = median(delays, nr);
	int64_t slack_ns = hb_max(hb_min(JITTER_NS, drift_ns / 5), drift_ns / 20);
	for (size_t i = 0; i < nr; i++)
		nr_level += delays[i] >= level_ns - slack_ns && delays[i] <= level_ns + slack_ns;
	return drift_ns >= MIN_DRIFT_NS && nr_level * 4 >= nr * 3;
}

static void fit_rate(struct fit *fit)
{
	const struct task *envelope[NR_STRETCHES];
	size_t nr = 0;

	if (fit->nr_idle_starts < MIN_STARTS || hb_range_ns(fit->idle_starts) < MIN_BASELINE_NS)
		return;
	/* The drift biases the first choice of points towards one end of each stretch. */
	for (int pass = 0; pass < 2; pass++) {
		nr = find_envelope(fit, envelope);
		if (nr < MIN_STRETCHES)
			return;
		fit->clock.rate_ppb -= slope_ppb(fit, envelope, nr);
		if (llabs(fit->clock.rate_ppb) > MAX_RATE_PPB) {
			fit->clock.rate_ppb = 0;
			return;
		}
	}
	if (!explains_envelope(fit, envelope, nr))
		fit->clock.rate_ppb = 0;
}

/* Tasks with a delay below *@limit_ns are strays. */
static int find_stray_limit(const struct fit *fit, int64_t *limit_ns)
{
	HB_VEC(int64_t) delays = { 0 };
	bool any_is_early = false;

	*limit_ns = INT64_MIN;
	HB_EACH(task, &fit->tasks)
		any_is_early |= delay_ns(fit, task) < 0;
	if (!any_is_early || fit->tasks.nr < MIN_STARTS)
		return 0;
	HB_TRY(HB_RESERVE(&delays, fit->tasks.nr));
	HB_EACH(task, &fit->tasks)
		delays.items[delays.nr++] = delay_ns(fit, task);
	HB_SORT(&delays, hb_compare_int64);

	/* A device that is seldom idle has few prompt starts, and those must not pass for strays.
	 */
	size_t most =
		fit->nr_idle_starts < MIN_STARTS ? 0 : fit->nr_idle_starts / STRAYS_ONE_IN + 1;
	for (size_t i = 0; i < most; i++) {
		if (delays.items[i] < hb_min(delays.items[i + 1], 0) - STRAY_NS)
			*limit_ns = delays.items[i] + 1;
	}
	free(delays.items);
	return 0;
}

/* One wrong link must not move the whole device. */
static int unlink_strays(struct fit *fit, struct hb_warnings *warnings)
{
	int64_t limit_ns;
	uint32_t first = HB_NONE;
	size_t kept = 0;

	HB_TRY(find_stray_limit(fit, &limit_ns));
	HB_EACH(task, &fit->tasks) {
		if (delay_ns(fit, task) >= limit_ns) {
			fit->tasks.items[kept++] = *task;
			continue;
		}
		fit->profile->spans.items[task->span].link = HB_NONE;
		first = first == HB_NONE ? task->span : first;
	}
	if (first != HB_NONE)
		hb_warn(warnings,
			"%s: ignored the launch of %zu of %zu tasks, first '%s': it comes long "
			"after "
			"the task started, and the clock does not explain that",
			fit->profile->path, fit->tasks.nr - kept, fit->tasks.nr,
			hb_printable(hb_span_name(fit->profile, first)).text);
	fit->tasks.nr = kept;
	return 0;
}

/* The tasks are in order of launch. */
static const struct task *last_launched_before(const struct fit *fit, int64_t time_ns)
{
	size_t nr_before =
		HB_COUNT_BEFORE(fit->tasks.nr, i, fit->tasks.items[i].call.start_ns < time_ns);

	return nr_before > 0 ? &fit->tasks.items[nr_before - 1] : NULL;
}

/*
 * By how much tasks outlast the synchronise that follows their launch. Profiles do not say what a
 * synchronise waited for, so an excess beyond @room_ns, which no clock explains, is another
 * stream's.
 */
static int64_t sync_excess_ns(struct fit *fit, int64_t room_ns)
{
	const struct hb_profile *profile = fit->profile;
	int64_t worst_ns = 0;

	HB_SORT(&fit->tasks, compare_calls);
	HB_EACH(span, &profile->spans) {
		if (span->kind != HB_SPAN_SYNC ||
		    strstr(hb_names_text(&profile->names, span->name), "Event"))
			continue;

		const struct task *task = last_launched_before(fit, span->start_ns);
		int64_t excess_ns =
			task ? hb_device_host_ns(&fit->clock, task->range.end_ns) - span->end_ns
			     : 0;
		if (excess_ns <= room_ns)
			worst_ns = hb_max(worst_ns, excess_ns);
	}
	return worst_ns;
}

/* The smallest shift that the evidence demands. */
static void fit_offset(struct fit *fit)
{
	int64_t room_ns = INT64_MAX; /* how much earlier every task could be */
	int64_t lag_ns = INT64_MAX;  /* the least from a launch's return to its task */

	HB_EACH(task, &fit->tasks) {
		room_ns = hb_min(room_ns, delay_ns(fit, task));
		lag_ns = hb_min(lag_ns, start_ns(fit, task) - task->call.end_ns);
	}
	/* A nanosecond to spare keeps a viewer's arrow pointing forward. */
	if (room_ns < 0) {
		fit->clock.offset_ns = 1 - room_ns;
		return;
	}
	if (lag_ns <= PROMPT_NS || fit->nr_idle_starts < MIN_STARTS)
		return;

	/* Slow launches would look the same: it takes a synchronise, or a fast clock, to tell. */
	int64_t excess_ns = sync_excess_ns(fit, room_ns - 1);
	if (excess_ns > 0 || fit->clock.rate_ppb < 0)
		fit->clock.offset_ns = -hb_min(hb_max(lag_ns, excess_ns), room_ns - 1);
}

static struct hb_range to_host(const struct hb_device_clock *clock, struct hb_range range)
{
	return (struct hb_range){ hb_device_host_ns(clock, range.start_ns),
				  hb_device_host_ns(clock, range.end_ns) };
}

/* The first and last time on the device's clock, whatever it belongs to. */
static struct hb_range extent_of(const struct hb_profile *profile, uint32_t device)
{
	struct hb_range extent = { HB_MAX_TIME_NS, 0 };

	HB_EACH(span, &profile->spans) {
		if (profile->lanes.items[span->lane].device == device) {
			extent.start_ns = hb_min(extent.start_ns, span->start_ns);
			extent.end_ns = hb_max(extent.end_ns, span->end_ns);
		}
	}
	return extent;
}

static int64_t within_limits(int64_t time_ns)
{
	return hb_min(hb_max(time_ns, 0), HB_MAX_TIME_NS);
}

static void apply(struct hb_profile *profile, uint32_t device, const struct hb_device_clock *clock)
{
	profile->devices.items[device].clock = *clock;
	profile->range = (struct hb_range){ HB_MAX_TIME_NS, 0 };
	HB_EACH(span, &profile->spans) {
		if (profile->lanes.items[span->lane].device == device) {
			span->start_ns = hb_device_host_ns(clock, span->start_ns);
			span->end_ns = hb_device_host_ns(clock, span->end_ns);
		}
		profile->range.start_ns = hb_min(profile->range.start_ns, span->start_ns);
		profile->range.end_ns = hb_max(profile->range.end_ns, span->end_ns);
	}
	HB_EACH(window, &profile->devices.items[device].windows)
		*window = to_host(clock, *window);
	HB_EACH(flow, &profile->flows) {
		if (profile->lanes.items[flow->from_lane].device == device)
			flow->from_ns = hb_device_host_ns(clock, flow->from_ns);
	}
	HB_EACH(sample, &profile->samples) {
		if (profile->counters.items[sample->counter].device == device)
			sample->time_ns = within_limits(hb_device_host_ns(clock, sample->time_ns));
	}
}

static void announce(const struct fit *fit, struct hb_range own, struct hb_warnings *warnings)
{
	struct hb_range host = to_host(&fit->clock, own);
	int64_t first_ns = host.start_ns - own.start_ns;
	int64_t last_ns = host.end_ns - own.end_ns;
	int64_t worst_ns = llabs(first_ns) > llabs(last_ns) ? first_ns : last_ns;
	int64_t id = fit->profile->devices.items[fit->device].id;
	struct hb_label device = { "the device" };
	struct hb_label rate = { "" };

	if (id != HB_UNKNOWN)
		snprintf(device.text, sizeof(device.text), "device %" PRId64, id);
	if (fit->clock.rate_ppb)
		snprintf(rate.text, sizeof(rate.text), "%s %s a second and was up to ",
			 fit->clock.rate_ppb < 0 ? "gained" : "lost",
			 hb_duration(llabs(fit->clock.rate_ppb)).text);
	hb_warn(warnings,
		"%s: the clock of %s %s%s %s the host's. Its times were corrected; Free is still "
		"the vendor's figure",
		fit->profile->path, device.text, fit->clock.rate_ppb ? rate.text : "was at least ",
		hb_duration(llabs(worst_ns)).text, worst_ns < 0 ? "ahead of" : "behind");
}

static int correct_device(struct fit *fit, struct hb_warnings *warnings)
{
	HB_TRY(collect(fit));
	if (fit->tasks.nr == 0)
		return 0;
	fit->clock.origin_ns = fit->tasks.items[0].range.start_ns;
	fit_rate(fit);
	HB_TRY(unlink_strays(fit, warnings));
	fit_offset(fit);
	if (fit->clock.offset_ns == 0 && fit->clock.rate_ppb == 0)
		return 0;

	struct hb_range own = extent_of(fit->profile, fit->device);
	/* Twice the room that any rate could need. */
	int64_t margin_ns = hb_range_ns(own) / (HB_NS_PER_S / MAX_RATE_PPB / 2);
	if (fit->clock.offset_ns > HB_MAX_TIME_NS - own.end_ns - margin_ns ||
	    hb_device_host_ns(&fit->clock, own.start_ns) < 0) {
		hb_warn(warnings,
			"%s: the device's times cannot be reconciled with the host's, so causes "
			"may be wrong; export the profile again",
			fit->profile->path);
		return 0;
	}
	announce(fit, own, warnings);
	apply(fit->profile, fit->device, &fit->clock);
	return 0;
}

int hb_correct_drift(struct hb_profile *profile, struct hb_warnings *warnings)
{
	for (uint32_t i = 0; i < profile->devices.nr; i++) {
		struct fit fit = { .profile = profile, .device = i };
		int status = correct_device(&fit, warnings);

		free(fit.tasks.items);
		HB_TRY(status);
	}
	return 0;
}
