#include "convert/write/insight.h"
#include "convert/read/directory.h"
#include "convert/write/insight_sched.h"

/* Insight matches ^ftrace_data[0-9]*\.db$, and takes any other database for a profile. */
static bool is_recognised(const char *name)
{
	static const char stem[] = "ftrace_data";

	if (!hb_starts_with(name, stem))
		return false;
	name += strlen(stem);
	return strcmp(name + hb_digits_at(name).len, ".db") == 0;
}

/* Insight lays files side by side as they are, and each rank's profiler had its own offset. */
static int64_t profile_offset_ns(struct hb_job *job, const struct hb_cut *cut)
{
	const struct hb_profile *chosen = NULL;
	int64_t apart_ns = 0;

	HB_EACH(each, &job->profiles) {
		if (!hb_cut_keeps_profile(cut, *each) || !hb_job_traces(job, *each))
			continue;
		chosen = chosen ?: *each;
		apart_ns =
			hb_max(apart_ns, llabs((*each)->file_offset_ns - chosen->file_offset_ns));
	}
	if (job->profiles.nr > 0 && !chosen)
		hb_warn(&job->warnings, "the trace covers none of the chosen profiles, so the "
					"database keeps the trace's clock");
	if (apart_ns > HB_CLOCK_SLACK_NS)
		hb_warn(&job->warnings,
			"the database is on the clock of %s, and other profiles are up to %s from "
			"it; write one for each with --rank",
			chosen->path, hb_duration(apart_ns).text);
	return chosen ? chosen->file_offset_ns : 0;
}

int hb_insight_write(struct hb_job *job, const struct hb_report *report, const struct hb_cut *cut,
		     const char *path, struct hb_error *err)
{
	struct hb_insight_tables tables = { 0 };

	(void)report;
	if (!job->trace)
		return hb_fail(
			err, EINVAL,
			"%s: holds only scheduler events, and no trace was given; add one, or "
			"open the profile in Insight as it is",
			path);

	int status = hb_insight_open(&tables, path, err);
	if (status == 0)
		status = hb_insight_write_scheduler(&tables, job, cut, profile_offset_ns(job, cut),
						    err);
	if (status == 0 && tables.nr_lanes == 0)
		status = hb_fail(
			err, ENODATA,
			"%s: has no event in the chosen time and CPUs; it covers %s to %s s",
			job->trace->path, hb_seconds(job->trace->range.start_ns).text,
			hb_seconds(job->trace->range.end_ns).text);
	status = hb_insight_close(&tables, status, err);
	if (status == 0 && !is_recognised(hb_base_name(path)))
		hb_warn(&job->warnings,
			"%s: Insight will not recognise this name; rename it to ftrace_data.db, or "
			"ftrace_data2.db and so on",
			path);
	return status;
}
