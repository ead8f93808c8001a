/* The command line of record: our options, and those of MindStudio's trace_record.py. */
#pragma once
#include "capture/recorder.h"

#define CLI_MAX_BUFFER_KB (4 << 20)
/* From cli_record_parse(): not an exit status. */
#define CLI_GO_ON (-1)

struct cli_record_request {
	struct hb_record_options options;
	struct hb_cpuset cpus;
	int64_t duration_ns; /* 0 for no limit */
	char **words;	     /* the whole command line */
	char **command;	     /* NULL without one */
	int64_t nr_tasks;    /* that share the recorder, this one included */
	int64_t task_wait_ns;
};

/* Fills @request, but for the file's owner. Returns CLI_GO_ON, or the status to exit with. */
int cli_record_parse(int argc, char **argv, struct cli_record_request *request);
