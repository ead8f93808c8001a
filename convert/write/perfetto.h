/* Writes a job as one Perfetto trace. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* Streams the trace's events, reading its file again if the job has read it already. */
int hb_perfetto_write(struct hb_job *job, const struct hb_report *report, const char *path,
		      struct hb_error *err);
