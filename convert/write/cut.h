/* The part of a job that goes into an output. */
#pragma once
#include "core/job.h"

struct hb_rank_range {
	int64_t first;
	int64_t last;
};

/* Start from hb_cut_nothing(). */
struct hb_cut {
	/* On the job's clock. Writers clip to it, and show the state that holds at its edges. */
	struct hb_range range;
	/* Writers leave out the other CPUs, and the threads that never run on these. */
	struct hb_cpuset cpus;
	const struct hb_rank_range *ranks; /* borrowed; with none, every profile is kept */
	size_t nr_ranks;
};

/* A cut that keeps everything. */
struct hb_cut hb_cut_nothing(void);

bool hb_cut_keeps_profile(const struct hb_cut *cut, const struct hb_profile *profile);

static inline bool hb_cut_keeps_all_cpus(const struct hb_cut *cut)
{
	return hb_cpuset_count(&cut->cpus) == HB_MAX_CPUS;
}

/* Takes HB_UNKNOWN_CPU too, which is in no list of CPUs. */
static inline bool hb_cut_keeps_cpu(const struct hb_cut *cut, int cpu)
{
	return cpu < HB_MAX_CPUS && hb_cpuset_has(&cut->cpus, cpu);
}

static inline bool hb_cut_keeps_time(const struct hb_cut *cut, int64_t time_ns)
{
	return time_ns >= cut->range.start_ns && time_ns < cut->range.end_ns;
}

/* Clips *@range, and says whether any of it is left. One of no length is kept where it lies. */
static inline bool hb_cut_clip(const struct hb_cut *cut, struct hb_range *range)
{
	if (range->start_ns == range->end_ns)
		return hb_cut_keeps_time(cut, range->start_ns);
	*range = hb_range_clip(*range, cut->range);
	return range->start_ns < range->end_ns;
}
