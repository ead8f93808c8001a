/* Reads the text of the kernel's 'trace' and 'trace_pipe', of trace-cmd report and of perf script.
 */
#pragma once
#include "core/trace.h"

/* Whether @head, the NUL-terminated start of a file, is such text. */
bool hb_ftrace_text_recognise(const char *head);

/* Opens trace->path and sets trace->source. */
int hb_ftrace_text_open(struct hb_trace *trace, struct hb_error *err);
