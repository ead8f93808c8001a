/* The formats that `convert` writes. */
#pragma once
#include "convert/write/cut.h"
#include "core/report.h"

/* Writes what @cut keeps to @path, whole or not at all. Adds to the job's warnings. */
typedef int hb_write_fn(struct hb_job *job, const struct hb_report *report,
			const struct hb_cut *cut, const char *path, struct hb_error *err);

struct hb_writer {
	const char *format;	/* as --format spells it */
	const char *endings[2]; /* of a file's name; the second may be NULL */
	hb_write_fn *write;
	bool holds_hosts; /* several, through hb_perfetto_add_host() */
};

/* Each returns NULL if there is none. */
const struct hb_writer *hb_writer_of_format(const char *format);
const struct hb_writer *hb_writer_of_path(const char *path);

/* Wall time less the time on the timeline, or HB_UNKNOWN. */
int64_t hb_job_wall_offset_ns(const struct hb_job *job);

/* Reads the job's trace through, unless that is done or there is none, for its times and threads.
 */
int hb_job_scan_trace(struct hb_job *job, struct hb_error *err);

/*
 * Calls @read with the job's trace, its events unread: the job's own, or else the file opened
 * again, which numbers its threads the same way. @read runs hb_track_scheduler() on it.
 */
int hb_with_unread_trace(struct hb_job *job,
			 int (*read)(void *self, struct hb_trace *trace, struct hb_error *err),
			 void *self, struct hb_error *err);
