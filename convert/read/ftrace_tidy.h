/* Undoes what a terminal or a web page does to a line of ftrace text. */
#pragma once
#include <stddef.h>

/* Takes colour codes and no-break spaces out of the NUL-terminated @line. Returns its new length.
 */
size_t hb_ftrace_tidy(char *line, size_t len);
