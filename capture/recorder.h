/* One recording, from the first check to the finished trace.dat. */
#pragma once
#include "capture/crew.h"
#include "capture/events.h"

struct hb_record_options {
	const char *path;
	const char *pid_mapping_path; /* or NULL */
	const struct hb_cpuset *cpus; /* NULL for all that are online */
	int64_t buffer_kb;	      /* for each CPU; 0 for hb_default_buffer_kb() */
	unsigned groups;	      /* of enum hb_event_group */
	uid_t owner_uid;	      /* of the file; -1 leaves it ours */
	gid_t owner_gid;
};

struct hb_record_summary {
	int64_t file_bytes;
	int64_t duration_ns;
	int64_t nr_events;
	int64_t nr_lost_events;
	int64_t buffer_kb;
};

struct hb_recorder;

int64_t hb_default_buffer_kb(int nr_cpus);

/* Starts tracing. Borrows the first three arguments until hb_recorder_free(). */
int hb_recorder_start(const struct hb_record_options *options, struct hb_supervisor *supervisor,
		      struct hb_warnings *warnings, struct hb_recorder **out, struct hb_error *err);
int hb_recorder_nr_cpus(const struct hb_recorder *recorder);

/*
 * Records until the supervisor says to stop, or until @duration_ns after the start unless that is
 * 0, or until @crew is done unless that is NULL. Then writes the file.
 */
int hb_recorder_run(struct hb_recorder *recorder, struct hb_crew *crew, int64_t duration_ns,
		    struct hb_record_summary *summary, struct hb_error *err);

/* Leaves the kernel as it was found, and no file unless hb_recorder_run() succeeded. Takes NULL. */
void hb_recorder_free(struct hb_recorder *recorder);
