/* From the paths on a command line to a job that can be analysed or drawn. */
#pragma once
#include "core/job.h"

struct hb_load_options {
	char *const *paths;
	size_t nr_paths;
	int64_t clock_offset_ns;      /* profile time less trace time, or HB_UNKNOWN to find it */
	const char *pid_mapping_path; /* or NULL, to look beside the trace */
	/* Keeps what only a viewer needs, and leaves a lone trace unread, to stream it. */
	bool for_drawing;
	const char *output_path; /* refused if it is an input or looks like one; may be NULL */
};

/* Fills @job, which the caller releases with hb_job_free() even on failure. */
int hb_job_load(const struct hb_load_options *options, struct hb_job *job, struct hb_error *err);

/*
 * Opens a trace.dat or ftrace text, with its events still to be read. Release *@out with
 * hb_trace_free(). Reading a file again numbers its threads the same way.
 */
int hb_trace_open(const char *path, struct hb_trace **out, struct hb_warnings *warnings,
		  struct hb_error *err);
