#include "convert/write/cut.h"

struct hb_cut hb_cut_nothing(void)
{
	struct hb_cut cut = { .range = { INT64_MIN, INT64_MAX } };

	memset(&cut.cpus, 0xff, sizeof(cut.cpus));
	return cut;
}

bool hb_cut_keeps_profile(const struct hb_cut *cut, const struct hb_profile *profile)
{
	for (size_t i = 0; i < cut->nr_ranks; i++) {
		if (profile->rank >= cut->ranks[i].first && profile->rank <= cut->ranks[i].last)
			return true;
	}
	return cut->nr_ranks == 0;
}

struct hb_range hb_job_extent(const struct hb_job *job)
{
	struct hb_range extent =
		job->trace ? job->trace->range : (struct hb_range){ HB_MAX_TIME_NS, 0 };

	HB_EACH(profile, &job->profiles) {
		if (hb_is_on_timeline(job, *profile)) {
			extent.start_ns = hb_min(extent.start_ns, (*profile)->range.start_ns);
			extent.end_ns = hb_max(extent.end_ns, (*profile)->range.end_ns);
		}
	}
	return extent;
}
