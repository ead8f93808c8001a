/*
 * The process that the user started. It runs COMMAND and takes the signals, and leaves recording to
 * another, which several tasks on a host share.
 */
#pragma once
#include "cli/record_options.h"

/* Returns an exit status, in the recorder's process too. */
int cli_record_as_task(const struct cli_record_request *request, struct hb_supervisor *supervisor);
