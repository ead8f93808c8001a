/*
 * Takes events from a trace's reader to their consumer, which runs on a thread of its own if there
 * is a CPU for one. The two share nothing: the reader fills a draft of the trace, and what it adds
 * to the draft's tables travels between the events.
 */
#pragma once
#include "core/trace.h"

/* Takes over @draft, which has its source, also on failure. Returns NULL without memory. */
struct hb_trace *hb_trace_from_draft(struct hb_trace *draft);

/*
 * Reads @trace to its end, and gives its events to @consume in order, many at a time. The tables of
 * @trace hold all that they refer to by then.
 */
int hb_feed(struct hb_trace *trace,
	    int (*consume)(void *self, const struct hb_event *events, size_t nr), void *self,
	    struct hb_error *err);
