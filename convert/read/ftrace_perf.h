/*
 * perf numbers a line's task as its own PID namespace does, while payloads hold the host's ids.
 * This gives each event the host's, by following the switches.
 */
#pragma once
#include "convert/read/ftrace_line.h"

/* Start zeroed. */
struct hb_ftrace_perf {
	bool has_looked_ahead;
	bool in_container;
	struct {
		bool is_known;
		int32_t tid;
		int64_t since_ns;
	} current[HB_MAX_CPUS];
};

/* Takes every event and loss of perf's in turn, and corrects its tid and header->pid. */
int hb_ftrace_perf_translate(struct hb_ftrace_perf *perf, struct hb_trace *trace,
			     struct hb_ftrace_header *header, struct hb_event *event,
			     struct hb_error *err);
