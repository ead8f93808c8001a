/* The pid_mapping.json that MindStudio's trace_record.py writes: container ids, by host id. */
#pragma once
#include "core/trace.h"

/* Start zeroed, and release with hb_pid_mapping_free(). */
struct hb_pid_mapping {
	HB_VEC(struct hb_mapped_id {
		int32_t tid;
		int32_t ns_tid; /* equal to tid outside containers */
		int32_t pid;
	})
	ids;
	struct hb_map id_by_tid;
};

bool hb_pid_mapping_recognise(const char *head);

/*
 * Reads the file at @path. If that is NULL, reads the one beside @trace, if there is one and the
 * trace does not hold the ids itself; a fault in that one is only a warning. Call it before the
 * trace's events are read, as it also tells the trace each thread's process.
 */
int hb_pid_mapping_load(struct hb_pid_mapping *mapping, const char *path, struct hb_trace *trace,
			struct hb_warnings *warnings, struct hb_error *err);

/* Once the events are read: gives its ids to the threads of @trace that have none. */
void hb_pid_mapping_apply(const struct hb_pid_mapping *mapping, struct hb_trace *trace);
void hb_pid_mapping_free(struct hb_pid_mapping *mapping);

/* Where one is looked for if none is named. Returns a path to release with free(), or NULL. */
char *hb_pid_mapping_beside(const char *trace_path);
