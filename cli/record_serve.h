/* The recorder's own process: records for its tasks, and says how it went. */
#pragma once
#include "cli/record_options.h"

/*
 * Call in a child of the task @task_pid. @fd is the listener if the request has several tasks, and
 * else that task's socket. Returns an exit status.
 */
int cli_record_serve(const struct cli_record_request *request, struct hb_supervisor *supervisor,
		     int fd, pid_t task_pid);
