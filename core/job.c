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
