/* Linux 4.15 to 4.19.8 report every prev_state one bit too high, whatever the file's format. */
#pragma once
#include "core/trace.h"

/* Puts a filter behind trace->source that looks for that fault, and corrects it. */
int hb_ftrace_unshift_states(struct hb_trace *trace);
