#include "convert/lane_fit.h"

#define MIN_MISSES_TO_REFUTE 8
#define MAX_OFF_PERCENT 25
#define MAX_FAR_OFF_PERCENT 1

/* Python frames that were open when the profiler started are given that time, on every thread. */
static bool is_timed_by_its_thread(const struct hb_span *span)
{
	return span->kind != HB_SPAN_OTHER && span->kind != HB_SPAN_FUNCTION;
}

int hb_lane_moments(const struct hb_profile *profile, const struct hb_lane *lane,
		    struct hb_range within, uint32_t max_spans, hb_moments *moments)
{
	uint32_t index = (uint32_t)(lane - profile->lanes.items);
	const struct hb_span *spans = profile->spans.items;
	uint32_t first = hb_lane_seek(profile, index, within.start_ns);
	uint32_t end = hb_lane_seek(profile, index, within.end_ns);
	uint64_t nr_timed = 0;
	uint64_t credit = 0;

	for (uint32_t i = first; i < end; i++)
		nr_timed += is_timed_by_its_thread(&spans[i]);
	moments->nr = 0;
	for (uint32_t i = first; i < end; i++) {
		if (!is_timed_by_its_thread(&spans[i]) || (credit += max_spans) < nr_timed)
			continue;
		credit -= nr_timed;
		HB_TRY(HB_PUSH(moments, spans[i].start_ns));
		if (spans[i].end_ns < within.end_ns)
			HB_TRY(HB_PUSH(moments, spans[i].end_ns));
	}
	return 0;
}

struct hb_stint hb_presence(struct hb_timeline *timeline, uint32_t thread, int64_t time_ns)
{
	struct hb_stint stint = hb_timeline_state(timeline, thread, time_ns + 1);
	struct hb_range *range = &stint.range;

	while (hb_is_off_cpu(stint.state) && range->start_ns != INT64_MIN) {
		struct hb_stint before = hb_timeline_state(timeline, thread, range->start_ns);

		if (!hb_is_off_cpu(before.state))
			break;
		range->start_ns = before.range.start_ns;
	}
	while (hb_is_off_cpu(stint.state) && range->end_ns != INT64_MAX) {
		struct hb_stint after = hb_timeline_state(timeline, thread, range->end_ns + 1);

		if (!hb_is_off_cpu(after.state))
			break;
		range->end_ns = after.range.end_ns;
	}
	return stint;
}

static bool is_inside(struct hb_range range, int64_t time_ns, int64_t margin_ns)
{
	return time_ns - margin_ns > range.start_ns && time_ns + margin_ns < range.end_ns;
}

struct hb_fit hb_measure_fit(const struct hb_job *job, const hb_moments *moments, uint32_t thread,
			     int64_t shift_ns, int max_off)
{
	int64_t born_ns = job->trace->threads.items[thread].born_ns;
	int64_t last_gap_end_ns = INT64_MIN;
	struct hb_fit fit = { 0 };

	/* Backwards, as a thread's state is unknown until its first event. */
	for (size_t i = moments->nr; i-- > 0 && fit.nr_off <= max_off;) {
		int64_t time_ns = moments->items[i] + shift_ns;
		struct hb_stint stint = hb_presence(job->timeline, thread, time_ns);

		if (time_ns < born_ns)
			stint = (struct hb_stint){ .range = { INT64_MIN, born_ns },
						   .state = HB_STATE_DEAD };
		fit.nr_running += stint.state == HB_STATE_RUNNING;
		if (!hb_is_off_cpu(stint.state) ||
		    !is_inside(stint.range, time_ns, HB_CLOCK_SLACK_NS))
			continue;
		fit.nr_off++;
		fit.nr_far_off += is_inside(stint.range, time_ns, HB_FAR_OFF_NS);
		fit.nr_gaps += stint.range.end_ns != last_gap_end_ns;
		last_gap_end_ns = stint.range.end_ns;
	}
	return fit;
}

static bool exceeds(int nr_misses, int percent, struct hb_fit fit)
{
	return nr_misses >= MIN_MISSES_TO_REFUTE &&
	       100 * (int64_t)nr_misses > percent * ((int64_t)fit.nr_running + fit.nr_off);
}

bool hb_fit_is_refuted(struct hb_fit fit)
{
	return exceeds(fit.nr_off, MAX_OFF_PERCENT, fit) ||
	       exceeds(fit.nr_far_off, MAX_FAR_OFF_PERCENT, fit);
}
