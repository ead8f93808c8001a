/* The file that --html names. */
#pragma once
#include "core/output.h"

/* Expands %h and %r in it too. Returns the exit status. */
int cli_check_page_path(const char *command, const char **path);

/* Opens it before the work begins, so that a bad path costs no wait. A NULL @path opens nothing. */
int cli_open_page(struct hb_output *page, const char *path, struct hb_error *err);
