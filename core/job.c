#include "core/job.h"

void hb_job_free(struct hb_job *job)
{
	HB_EACH(profile, &job->profiles)
		hb_profile_free(*profile);
	free(job->profiles.items);
	hb_trace_free(job->trace);
	hb_timeline_free(job->timeline);
	hb_warnings_free(&job->warnings);
	*job = (struct hb_job){ 0 };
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

bool hb_job_spans_hosts(const struct hb_job *job)
{
	const char *first = NULL;

	HB_EACH(profile, &job->profiles) {
		const char *name = (*profile)->host_name;

		if (first && name && strcmp(first, name) != 0)
			return true;
		first = first ? first : name;
	}
	return false;
}
