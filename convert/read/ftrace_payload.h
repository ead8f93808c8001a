/* What comes after an event's name: the kernel's form, raw fields, or trace-cmd's short form. */
#pragma once
#include "convert/read/ftrace_events.h"

/*
 * Sets the kind of @event and what goes with it, but for a stack's site. Returns 1, 0 for a payload
 * that it cannot read, or -ENOMEM.
 */
int hb_ftrace_parse_payload(struct hb_trace *trace, const struct hb_ftrace_meaning *meaning,
			    const char *payload, struct hb_event *event);
