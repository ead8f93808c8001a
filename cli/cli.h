/* What the commands share: exit statuses and the way problems reach stderr. */
#pragma once
#include "core/error.h"

enum cli_exit {
	CLI_OK = 0,
	CLI_FAILED = 1, /* the input or the environment prevented a result */
	CLI_USAGE = 2,
	CLI_WORSE = 3, /* compare --fail-if-worse */
};

/* Each takes the arguments from its own name on, and returns the exit status. */
int cli_record(int argc, char **argv);
int cli_convert(int argc, char **argv);
int cli_advise(int argc, char **argv);
int cli_stats(int argc, char **argv);
int cli_bind(int argc, char **argv);
int cli_compare(int argc, char **argv);
int cli_collectives(int argc, char **argv);
int cli_triage(int argc, char **argv);

/* Prints a library's failure. Returns CLI_FAILED. */
int cli_fail(int status, const struct hb_error *err);
/* The exit status for a result that is 0 or -ENOMEM. */
int cli_status_of(int status);
/* Prints what is wrong with the command line, and how to get help. Returns CLI_USAGE. */
int cli_usage_error(const char *command, const char *format, ...) HB_PRINTF(2, 3);
void cli_print_warnings(const struct hb_warnings *warnings);
