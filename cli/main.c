#include "cli/cli.h"
#include "cli/options.h"
#include "cli/progress.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

/* The man page and the completion in packaging/ are made from the layout of all help texts. */
static void print_usage(FILE *out)
{
	fputs("usage: hbtrace COMMAND [ARGUMENTS]\n\n"
	      "Tells you why an AI accelerator sits idle. 'hbtrace COMMAND --help' lists a "
	      "command's\n"
	      "options. Results go to standard output, and warnings to standard error.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < HB_COUNT(commands); i++)
		fprintf(out, "  %-12s %s\n", commands[i].name, commands[i].summary);
	fputs("\nOptions:\n"
	      "  -h, --help\n"
	      "  -V, --version\n\n"
	      "Environment:\n"
	      "  HBTRACE_THREADS  how many threads to work with; by default, one for each CPU\n"
	      "  TMPDIR           where temporary files go\n\n"
	      "Exit status:\n"
	      "  0  a result was produced; record passes on the status of its COMMAND\n"
	      "  1  the input or the environment prevented one\n"
	      "  2  wrong usage\n"
	      "  3  worse, from compare --fail-if-worse\n\n"
	      "Example, with the job's own profiler switched on:\n"
	      "  sudo hbtrace record -d 30\n"
	      "  hbtrace advise trace.dat PROFILE_DIR\n",
	      out);
}

static int run_command(int argc, char **argv)
{
	struct cli_suggestion suggestion = { .typed = argv[0] + strspn(argv[0], "-") };
	const char *kind = argv[0][0] == '-' ? "option" : "command";

	for (size_t i = 0; i < HB_COUNT(commands); i++) {
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
		cli_suggestion_offer(&suggestion, commands[i].name);
	}
	cli_suggestion_offer(&suggestion, "help");
	cli_suggestion_offer(&suggestion, "version");
	if (suggestion.best)
		return cli_usage_error("", "unknown %s %s; did you mean 'hbtrace %s'?", kind,
				       argv[0], suggestion.best);
	if (access(argv[0], F_OK) == 0)
		return cli_usage_error("", "unknown command %s; did you mean 'hbtrace advise %s'?",
				       argv[0], argv[0]);
	return cli_usage_error("", "unknown %s %s", kind, argv[0]);
}

static bool asks_for_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

static bool asks_for_version(const char *word)
{
	return !strcmp(word, "--version") || !strcmp(word, "-V") || !strcmp(word, "version");
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return CLI_USAGE;
	}
	if (asks_for_version(argv[1])) {
		puts("hbtrace " HB_VERSION);
		return CLI_OK;
	}
	if (!asks_for_help(argv[1]))
		return run_command(argc - 1, argv + 1);
	if (argc > 2 && !asks_for_help(argv[2]) && !asks_for_version(argv[2]))
		return run_command(2, (char *[]){ argv[2], "--help", NULL });
	print_usage(stdout);
	return CLI_OK;
}

/* errno cannot tell: the write that failed may be long past. */
static bool has_lost_reader(int fd)
{
	struct pollfd end = { .fd = fd };

	return poll(&end, 1, 0) == 1 && end.revents & (POLLERR | POLLHUP);
}

/* A report cut short by a full disk must not pass for a result. */
static int finish_output(int status)
{
	int error = fflush(stdout) == 0 ? 0 : errno;

	if (!ferror(stdout))
		return status;
	/* After "| head" with SIGPIPE ignored, end as the signal would have: in silence. */
	if (has_lost_reader(STDOUT_FILENO))
		return status == CLI_OK ? 128 + SIGPIPE : status;
	fprintf(stderr, "hbtrace: cannot write to standard output%s%s\n", error ? ": " : "",
		error ? strerror(error) : "");
	return status == CLI_OK ? CLI_FAILED : status;
}

int main(int argc, char **argv)
{
	cli_show_progress();
	return finish_output(dispatch(argc, argv));
}
