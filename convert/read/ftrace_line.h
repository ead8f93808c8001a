/* The syntax of one line of ftrace text. Lines are NUL-terminated. */
#pragma once
#include "convert/read/ftrace_events.h"

/* What comes before the payload, besides the fields of the event itself. */
struct hb_ftrace_header {
	struct hb_str name; /* a guess that the kernel made when printing; may be "<...>" */
	int32_t pid;	    /* 0 without a tgid column */
	struct hb_str event_name;
	const char *payload;
};

/* Sets the time, tid, CPU and context of @event. Returns false if @line is no event. */
bool hb_ftrace_parse_header(const char *line, struct hb_ftrace_header *header,
			    struct hb_event *event);

/* Sets the rest of @event. Returns 1, 0 for a payload it cannot read, or -ENOMEM. */
int hb_ftrace_parse_payload(struct hb_trace *trace, const struct hb_ftrace_header *header,
			    struct hb_event *event);

/* Reads "CPU:2 [LOST 812 EVENTS]", in which the count is optional. */
bool hb_ftrace_parse_loss(const char *line, struct hb_event *event);
