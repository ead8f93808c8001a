/* What a profile says each host thread was doing at any moment. */
#pragma once
#include "core/report.h"
#include "core/track.h"

/* Start with only the profile set, and release with hb_activities_free(). */
struct hb_activities {
	const struct hb_profile *profile;
	HB_VEC(struct hb_lane_activities { struct hb_track *tiers; }) lanes;
};

struct hb_activity {
	int64_t since_ns; /* nothing here changes between this and the time asked for */
	uint32_t op;	  /* the innermost span that names the work, or HB_NONE */
	/* From an enclosing loader, GC, synchronise or copy span; else HB_CAUSE_UNKNOWN. */
	enum hb_cause cause;
};

int hb_activities_build(struct hb_activities *activities);
void hb_activities_free(struct hb_activities *activities);

/* These take a thread's lane, and look at the nanosecond before @time_ns. */
struct hb_activity hb_activity_before(struct hb_activities *activities, uint32_t lane,
				      int64_t time_ns);
/* The value is a dequeue span, or HB_NONE between two. */
struct hb_piece hb_dequeue_before(struct hb_activities *activities, uint32_t lane, int64_t time_ns);
