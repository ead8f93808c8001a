#include "convert/write/writers.h"
#include "convert/load.h"
#include "convert/write/chrome.h"
#include "convert/write/insight.h"
#include "convert/write/perfetto.h"

static const struct hb_writer writers[] = {
	{ "perfetto", { ".pftrace", ".perfetto-trace" }, hb_perfetto_write, true },
	{ "db", { ".db" }, hb_insight_write, false },
	{ "json", { ".json" }, hb_chrome_write, false },
};

const struct hb_writer *hb_writer_of_format(const char *format)
{
	for (size_t i = 0; i < HB_COUNT(writers); i++) {
		if (strcmp(format, writers[i].format) == 0)
			return &writers[i];
	}
	return NULL;
}

const struct hb_writer *hb_writer_of_path(const char *path)
{
	for (size_t i = 0; i < HB_COUNT(writers); i++) {
		const char *const *endings = writers[i].endings;

		if (hb_ends_with(path, endings[0]) ||
		    (endings[1] && hb_ends_with(path, endings[1])))
			return &writers[i];
	}
	return NULL;
}

int64_t hb_job_wall_offset_ns(const struct hb_job *job)
{
	HB_EACH(profile, &job->profiles) {
		if (hb_is_on_timeline(job, *profile) && (*profile)->wall_offset_ns != HB_UNKNOWN)
			return (*profile)->wall_offset_ns;
	}
	return job->trace ? hb_trace_wall_offset_ns(job->trace) : HB_UNKNOWN;
}

int hb_job_scan_trace(struct hb_job *job, struct hb_error *err)
{
	if (!job->trace || job->trace->nr_events > 0)
		return 0;
	HB_TRY(hb_track_scheduler(job->trace, &(struct hb_sched_sink){ 0 }, NULL, err));
	hb_trace_warn(job->trace, &job->warnings);
	return 0;
}

int hb_with_unread_trace(struct hb_job *job,
			 int (*read)(void *self, struct hb_trace *trace, struct hb_error *err),
			 void *self, struct hb_error *err)
{
	struct hb_trace *again;

	if (job->trace->nr_events == 0) {
		HB_TRY(read(self, job->trace, err));
		hb_trace_warn(job->trace, &job->warnings);
		return 0;
	}
	HB_TRY(hb_trace_open(job->trace->path, &again, &job->warnings, err));

	int status = read(self, again, err);
	hb_trace_free(again);
	return status;
}
