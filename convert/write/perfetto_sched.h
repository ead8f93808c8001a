/* The scheduler's side of a Perfetto trace: CPU tracks, thread states, interrupts and gaps. */
#pragma once
#include "convert/write/perfetto_stream.h"
#include "core/trace.h"

/* Reads @trace to its end. */
int hb_pf_write_scheduler(struct hb_pf *pf, struct hb_trace *trace, struct hb_error *err);

/* From when Perfetto takes a tid to mean @thread; HB_UNKNOWN if it is the tid's first life. */
int64_t hb_pf_life_start_ns(const struct hb_trace *trace, const struct hb_thread *thread);
