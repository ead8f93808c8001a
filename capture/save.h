/* Turns a spool and a snapshot into a trace.dat, within a span of time and a size. */
#pragma once
#include "capture/events.h"
#include "capture/spool.h"

#include <stdio.h>

struct hb_save {
	struct hb_spool *spool; /* good only for hb_spool_free() afterwards */
	const struct hb_formats *formats;
	/* Its start_ns and stop_ns are the span. They are narrowed if max_bytes demands it. */
	struct hb_snapshot *snapshot;
	const struct hb_cpuset *cpus;
	char *const
		*cpu_stats; /* each CPU's stats file; NULL if the spool holds more than the span */
	int tracefs_fd;
	int64_t max_bytes; /* 0 for no limit */
	bool keeps_newest;
};

struct hb_saved {
	int64_t file_bytes;
	int64_t duration_ns;
	int64_t nr_events;
	int64_t nr_lost_events;
	int64_t nr_uncounted_gaps; /* if not 0, events were lost in so many places, in unknown
				      number */
};

/* A generous guess at the size of all but the pages, for a snapshot with @nr_threads. */
int64_t hb_save_overhead_bytes(const struct hb_snapshot *snapshot, size_t nr_threads);

int hb_save(const struct hb_save *save, FILE *file, struct hb_saved *out,
	    struct hb_warnings *warnings, struct hb_error *err);
