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
	/*
	 * For hb_hosts_find(): this host's name, to keep only its files, or NULL. A lone trace
	 * counts as this host's, and so do profiles without a trace that all name one host.
	 */
	const char *own_host;
	bool has_only_rank; /* leaves out the profiles of other ranks */
	int64_t only_rank;
};

/* Fills @job, which the caller releases with hb_job_free() even on failure. */
int hb_job_load(const struct hb_load_options *options, struct hb_job *job, struct hb_error *err);

/* The same, for the profiles alone. Traces beside them are not read. */
int hb_job_load_profiles(const struct hb_load_options *options, struct hb_job *job,
			 struct hb_error *err);

/* The steps of that, for hosts.h. */
struct hb_inputs;
int hb_job_load_inputs(const struct hb_load_options *options, const struct hb_inputs *inputs,
		       struct hb_job *job, struct hb_error *err);
/* Reads the open trace: the part around the job's profiles, or all of it if there are none. */
int hb_job_read_trace(struct hb_job *job, const char *pid_mapping_path, struct hb_error *err);

/*
 * Opens a trace.dat or ftrace text, with its events still to be read. Release *@out with
 * hb_trace_free(). Reading a file again numbers its threads the same way.
 */
int hb_trace_open(const char *path, struct hb_trace **out, struct hb_warnings *warnings,
		  struct hb_error *err);
