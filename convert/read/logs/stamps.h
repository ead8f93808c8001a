/* The ways in which logs print a time. */
#pragma once
#include "core/stamp.h"

/* Reads "2025-03-10 09:40:20.507", with any of the usual separators, at the start of @text. */
struct hb_stamp hb_stamp_read(const char *text);

/*
 * The last date and time in @head, which lies in a string: a collector's stamp stands before the
 * program's own. Failing that, a kernel's seconds since boot.
 */
struct hb_stamp hb_stamp_find(struct hb_str head);

/* Whether @line begins as those of dmesg and journalctl do. Sets @host if it tells one. */
bool hb_is_kernel_line(const char *line, struct hb_str *host);
