/* A thread must be on a CPU to begin or end a span. That tests both an id and a clock. */
#pragma once
#include "core/job.h"

/* Off its CPU by more than this, a thread is no longer explained by an imprecise clock. */
#define HB_FAR_OFF_NS (5 * HB_CLOCK_SLACK_NS)

/* Times at which a lane's thread ran. */
typedef HB_VEC(int64_t) hb_moments;

/* Of the moments, how many a thread of the trace spent how. The rest are unknown, or too close. */
struct hb_fit {
	int nr_running;
	int nr_off; /* off its CPU from HB_CLOCK_SLACK_NS before to as long after */
	int nr_far_off;
	int nr_gaps; /* stretches off its CPU that hold those */
};

/* Replaces @moments by the starts and ends of an even sample of the spans in @within. */
int hb_lane_moments(const struct hb_profile *profile, const struct hb_lane *lane,
		    struct hb_range within, uint32_t max_spans, hb_moments *moments);

/*
 * The state of @thread at @time_ns. For one that is off its CPU, the range is all of the time
 * until it runs again, asleep or not.
 */
struct hb_stint hb_presence(struct hb_timeline *timeline, uint32_t thread, int64_t time_ns);

static inline bool hb_is_off_cpu(enum hb_state state)
{
	return state != HB_STATE_RUNNING && state != HB_STATE_UNKNOWN;
}

/* Tests the moments, moved by @shift_ns. Gives up once more than @max_off of them are off. */
struct hb_fit hb_measure_fit(const struct hb_job *job, const hb_moments *moments, uint32_t thread,
			     int64_t shift_ns, int max_off);

/* Whether too much of @fit is off to come from the right thread on the right clock. */
bool hb_fit_is_refuted(struct hb_fit fit);
