#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", cli_record, "record the scheduler and a host snapshot into one trace.dat" },
	{ "advise", cli_advise, "say how long the device sat idle, who caused it and what to do" },
	{ "bind", cli_bind, "show, apply or undo a core-binding plan" },
	{ "compare", cli_compare, "say whether a change helped" },
	{ "stats", cli_stats, "time per thread, CPU and interrupt, and who delayed whom" },
	{ "collectives", cli_collectives, "slack, stall and bandwidth of each collective" },
	{ "convert", cli_convert, "merge a trace and profiles into one timeline for Perfetto" },
	{ "triage", cli_triage, "from a job's logs, say which rank failed first or ran slow" },
};

static void print_usage(FILE *out)
{
	fputs("usage: hbtrace COMMAND [ARGUMENTS]\n\n"
	      "Tells you why an AI accelerator sits idle.\n\n",
	      out);
	for (size_t i = 0; i < HB_COUNT(commands); i++)
		fprintf(out, "  %-12s %s\n", commands[i].name, commands[i].summary);
	fputs("\nExample, with the job's own profiler switched on:\n"
	      "  sudo hbtrace record -d 30\n"
	      "  hbtrace advise trace.dat PROFILE_DIR\n\n"
	      "'hbtrace COMMAND --help' lists a command's options.\n",
	      out);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return CLI_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return CLI_OK;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("hbtrace " HB_VERSION);
		return CLI_OK;
	}
	for (size_t i = 0; i < HB_COUNT(commands); i++) {
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	}
	return cli_usage_error("", "unknown command %s", argv[1]);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	/* A report cut short by a full disk must not pass for a result. */
	if ((fflush(stdout) != 0 || ferror(stdout)) && status == CLI_OK) {
		fprintf(stderr, "hbtrace: cannot write to standard output: %s\n", strerror(errno));
		return CLI_FAILED;
	}
	return status;
}
