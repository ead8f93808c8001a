/* Everything that was read about one run: profiles, a trace, or both, on one clock. */
#pragma once
#include "core/profile.h"
#include "core/timeline.h"

/* How far an aligned profile and a trace may disagree on the time of a switch. */
#define HB_CLOCK_SLACK_NS (20 * HB_NS_PER_US)

/* Start zeroed. */
struct hb_job {
	HB_VEC(struct hb_profile *) profiles; /* by rank */
	struct hb_trace *trace;		      /* or NULL */
	struct hb_timeline *timeline;	      /* NULL without a trace, or while it is unread */
	struct hb_warnings warnings;
};

void hb_job_free(struct hb_job *job);

/* Whether its profiles name more than one host. */
bool hb_job_spans_hosts(const struct hb_job *job);

/* Whether the trace's tables cover some of @profile. */
static inline bool hb_job_traces(const struct hb_job *job, const struct hb_profile *profile)
{
	return job->timeline && profile->raw_offset_ns == 0 &&
	       hb_range_ns(hb_range_clip(profile->range, job->trace->range)) > 0;
}

/* Beside a trace, a profile on another clock would stretch the timeline over decades. */
static inline bool hb_is_on_timeline(const struct hb_job *job, const struct hb_profile *profile)
{
	return !job->trace || hb_job_traces(job, profile);
}

/* What the whole timeline covers. Viewers count from its start. The trace must have been read. */
struct hb_range hb_job_extent(const struct hb_job *job);
