/* record as one of several tasks on a host, which share a recorder in a process of its own. */
#pragma once
#include "cli/record_options.h"

/* Records, for @crew unless that is NULL, and says how it went. Returns an exit status. */
int cli_run_recorder(const struct cli_record_request *request, struct hb_supervisor *supervisor,
		     struct hb_crew *crew);

/* The exit status for a failure of hb_supervisor_run(). */
int cli_status_of_launch(int status);

/* Returns an exit status, in the recorder's process too. */
int cli_record_as_task(const struct cli_record_request *request, struct hb_supervisor *supervisor);
