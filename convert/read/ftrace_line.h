/* What comes before the payload on a line from the kernel, trace-cmd report or perf script. */
#pragma once
#include "convert/read/ftrace_events.h"

struct hb_ftrace_header {
	struct hb_str buffer; /* the instance or file that trace-cmd names first; else empty */
	struct hb_str name;   /* a guess made when printing; empty for "<...>" and the like */
	size_t name_end;      /* its column */
	int32_t pid;	      /* 0 without a tgid column */
	bool is_perf;	      /* then ids are of perf's PID namespace, or -1 */
	enum {
		HB_FTRACE_SECONDS,
		HB_FTRACE_SINCE_START, /* the kernel's latency-format */
		HB_FTRACE_COUNTER      /* the event's time is not set */
	} time_kind;
	struct hb_str event_name; /* as trace.dat has it; may point into spelling */
	char spelling[64];
	const char *payload;
};

/* Sets the time, tid, CPU and context of @event. Returns false if @line is no event. */
bool hb_ftrace_parse_header(const char *line, struct hb_ftrace_header *header,
			    struct hb_event *event);

/* Reads "CPU:2 [LOST 812 EVENTS]" or "CPU:2 [812 EVENTS DROPPED]"; the count is optional. */
bool hb_ftrace_parse_loss(const char *line, struct hb_event *event);

/* Reads "##### CPU 1 buffer started ####" as a loss: that CPU's earlier events were overwritten. */
bool hb_ftrace_parse_late_start(const char *line, struct hb_event *event);

/* Finds the symbol in a line of a stack. It is empty for a frame in user space. */
bool hb_ftrace_parse_frame(const char *line, struct hb_str *symbol);
