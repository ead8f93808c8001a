/* The scheduler's side of a Perfetto trace: CPU tracks, thread states, interrupts and gaps. */
#pragma once
#include "convert/write/perfetto_stream.h"

/* Reads @trace to its end. */
int hb_pf_write_scheduler(struct hb_pf *pf, struct hb_trace *trace, struct hb_error *err);
