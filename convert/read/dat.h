/* Reads trace.dat, holding only a few pages of each CPU at a time. */
#pragma once
#include "core/trace.h"

/* Whether @head, the NUL-terminated start of a file, is that of a trace.dat. */
bool hb_dat_recognise(const char *head);

/* Opens trace->path, sets trace->source and reads the host snapshot if there is one. */
int hb_dat_open(struct hb_trace *trace, struct hb_warnings *warnings, struct hb_error *err);
