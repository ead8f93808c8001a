/* One recording, from the first check to the finished trace.dat. */
#pragma once
#include "capture/crew.h"
#include "capture/save.h"

struct hb_record_options {
	const char *path;
	const char *pid_mapping_path; /* or NULL */
	const struct hb_cpuset *cpus; /* NULL for all that are online */
	int64_t buffer_kb;	      /* for each CPU; 0 for hb_default_buffer_kb() */
	int64_t max_bytes;	      /* of a file; 0 for no limit */
	int64_t last_ns;	      /* a flight recorder keeps only this much; else 0 */
	int64_t nr_kept_dumps;
	unsigned groups; /* of enum hb_event_group */
	uid_t owner_uid; /* of the file; -1 leaves it ours */
	gid_t owner_gid;
};

struct hb_record_summary {
	const char *path; /* valid until the next call */
	struct hb_saved saved;
	int64_t buffer_kb;
	bool is_cut_short; /* by the disk, or else by max_bytes */
	int disk_errno;	   /* why the disk took no more, or 0 */
};

enum hb_recorder_need {
	HB_RECORDER_MUST_FINISH,
	HB_RECORDER_MUST_DUMP,
};

struct hb_recorder;

int64_t hb_default_buffer_kb(int nr_cpus);

/* Starts tracing. Borrows the first four arguments until hb_recorder_free(). */
int hb_recorder_start(const struct hb_record_options *options, struct hb_supervisor *supervisor,
		      struct hb_crew *crew, struct hb_warnings *warnings, struct hb_recorder **out,
		      struct hb_error *err);
int hb_recorder_nr_cpus(const struct hb_recorder *recorder);

/*
 * Records until a dump is asked for, the supervisor says to stop, the crew is done, there is no
 * more room, or @duration_ns have passed since the start unless that is 0. Returns an
 * hb_recorder_need, or -ENOMEM.
 */
int hb_recorder_watch(struct hb_recorder *recorder, int64_t duration_ns);
/* Writes a flight recorder's next numbered file. Recording goes on, even if this fails. */
int hb_recorder_dump(struct hb_recorder *recorder, struct hb_record_summary *summary,
		     struct hb_error *err);
/* Stops tracing, and writes the output. */
int hb_recorder_finish(struct hb_recorder *recorder, struct hb_record_summary *summary,
		       struct hb_error *err);
/* Leaves the kernel as it was found, and no file that is not whole. Takes NULL. */
void hb_recorder_free(struct hb_recorder *recorder);

/* Removes what killed recorders have left in the kernel. */
void hb_recorder_clear_remains(void);
