#include "capture/recorder.h"
#include "cli/cli.h"
#include "core/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_BUFFER_KB (4 << 20)
/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
/* From parse_arguments(): not an exit status. */
#define GO_ON (-1)

static const char usage[] =
	"usage: hbtrace record [OPTIONS] [-- COMMAND...]\n\n"
	"Records scheduler and interrupt events, and a snapshot of the host, into one trace.dat.\n"
	"Needs root. Stops after -d, on Ctrl-C, SIGTERM or SIGHUP, or when COMMAND ends.\n\n"
	"  -o, --output FILE       where to write (default: trace.dat)\n"
	"  -d, --duration SECONDS  stop after this long; COMMAND is left to finish\n"
	"      --cpu LIST          record only these CPUs, such as 0-3,8 (default: all)\n"
	"      --buffer-kb N       kernel buffer for each CPU (default: 1024 to 8192, by CPU "
	"count)\n"
	"      --futex             also record futex calls, to tell which lock a thread waits for\n"
	"      --stacks            also record the kernel stack of each task that blocks\n"
	"  -h, --help              show this text\n\n"
	"Examples, with the job's own profiler switched on:\n"
	"  sudo hbtrace record -d 30                beside a running job\n"
	"  sudo hbtrace record -- python train.py   for as long as a command runs\n";

struct request {
	struct hb_record_options options;
	struct hb_cpuset cpus;
	int64_t duration_ns;
	char **command; /* NULL without one */
};

enum {
	OPTION_CPU = 256,
	OPTION_BUFFER_KB,
	OPTION_FUTEX,
	OPTION_STACKS,
};

static int parse_option(int option, char **argv, struct request *request)
{
	struct hb_record_options *options = &request->options;

	switch (option) {
	case 'o':
		options->path = optarg;
		return *optarg ? GO_ON : cli_usage_error("record", "-o needs a file name");
	case 'd':
		if (hb_parse_decimal(hb_str_of(optarg), 9, &request->duration_ns) &&
		    request->duration_ns > 0 && request->duration_ns <= HB_MAX_TIME_NS)
			return GO_ON;
		return cli_usage_error(
			"record", "-d takes seconds above 0, such as 30 or 0.5, not '%s'", optarg);
	case OPTION_CPU:
		options->cpus = &request->cpus;
		if (hb_cpuset_parse(optarg, &request->cpus) && hb_cpuset_count(&request->cpus))
			return GO_ON;
		return cli_usage_error("record", "--cpu takes a list such as 0-3,8, not '%s'",
				       optarg);
	case OPTION_BUFFER_KB:
		if (hb_parse_integer(hb_str_of(optarg), &options->buffer_kb) &&
		    options->buffer_kb > 0 && options->buffer_kb <= MAX_BUFFER_KB)
			return GO_ON;
		return cli_usage_error("record",
				       "--buffer-kb takes a number from 1 to %d, not '%s'",
				       MAX_BUFFER_KB, optarg);
	case OPTION_FUTEX:
		options->groups |= HB_RECORD_FUTEX;
		return GO_ON;
	case OPTION_STACKS:
		options->groups |= HB_RECORD_STACKS;
		return GO_ON;
	case 'h':
		fputs(usage, stdout);
		return CLI_OK;
	default:
		return cli_option_error("record", option, argv);
	}
}

static int parse_arguments(int argc, char **argv, struct request *request)
{
	static const struct option long_options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "duration", required_argument, NULL, 'd' },
		{ "cpu", required_argument, NULL, OPTION_CPU },
		{ "buffer-kb", required_argument, NULL, OPTION_BUFFER_KB },
		{ "futex", no_argument, NULL, OPTION_FUTEX },
		{ "stacks", no_argument, NULL, OPTION_STACKS },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "+:o:d:h", long_options, NULL)) != -1;) {
		int status = parse_option(option, argv, request);

		if (status != GO_ON)
			return status;
	}

	/* Without this rule "hbtrace record out.dat" would try to run out.dat, as root. */
	bool has_dashes = strcmp(argv[optind - 1], "--") == 0;
	if (optind < argc && !has_dashes)
		return cli_usage_error("record",
				       "unexpected '%s': a file goes after -o, a command after --",
				       argv[optind]);
	if (optind == argc && has_dashes)
		return cli_usage_error("record", "no command after --");
	request->command = optind < argc ? argv + optind : NULL;
	return GO_ON;
}

/* Under sudo the file goes to the user, who can then analyse it without privilege. */
static uint32_t sudo_id(const char *variable)
{
	const char *text = getenv(variable);
	int64_t id;

	if (geteuid() == 0 && text && hb_parse_integer(hb_str_of(text), &id) && id >= 0 &&
	    id < UINT32_MAX)
		return (uint32_t)id;
	return UINT32_MAX;
}

static void flush_warnings(struct hb_warnings *warnings)
{
	cli_print_warnings(warnings);
	hb_warnings_free(warnings);
}

static void print_start(const struct request *request, int nr_cpus)
{
	fprintf(stderr, "hbtrace: recording %d CPU%s", nr_cpus, nr_cpus == 1 ? "" : "s");
	if (request->duration_ns)
		fprintf(stderr, " for %s\n", hb_duration(request->duration_ns).text);
	else
		fputs(request->command ? " until the command ends\n" : " until Ctrl-C\n", stderr);
}

/* So that the suggested command can be pasted. */
static void print_quoted(const char *path)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=.,:@%/";
	const char *quote = path[strspn(path, plain)] ? "'" : "";

	fprintf(stderr, "%s%s", quote, *path == '-' ? "./" : "");
	for (; *path; path++) {
		if (*path == '\'')
			fputs("'\\''", stderr);
		else
			fputc(*path, stderr);
	}
	fputs(quote, stderr);
}

static void print_summary(const char *path, const struct hb_record_summary *summary)
{
	char safe_path[4096];

	hb_text_escape(safe_path, sizeof(safe_path), path, false);
	fprintf(stderr, "hbtrace: wrote %s: %.1f MiB, %s, %" PRId64 " events, ", safe_path,
		(double)summary->file_bytes / (1 << 20), hb_duration(summary->duration_ns).text,
		summary->nr_events);
	if (summary->nr_lost_events)
		fprintf(stderr,
			"%" PRId64 " lost; to lose none, try --buffer-kb %" PRId64
			", fewer CPUs with --cpu, or a faster disk with -o\n",
			summary->nr_lost_events,
			hb_min(hb_max(4 * summary->buffer_kb, 4096), MAX_BUFFER_KB));
	else
		fputs("none lost\n", stderr);
	fputs("Next: hbtrace advise ", stderr);
	print_quoted(safe_path);
	fputs(" PROFILE_DIR\n", stderr);
}

static int record(const struct request *request, struct hb_supervisor *supervisor)
{
	struct hb_record_summary summary = { 0 };
	struct hb_warnings warnings = { 0 };
	struct hb_recorder *recorder = NULL;
	struct hb_error err = { "" };
	int failure_exit = CLI_FAILED;
	int status = hb_recorder_start(&request->options, supervisor, &warnings, &recorder, &err);

	flush_warnings(&warnings);
	if (status == 0)
		print_start(request, hb_recorder_nr_cpus(recorder));
	if (status == 0 && request->command) {
		status = hb_supervisor_run(supervisor, request->command, &err);
		if (status < 0 && status != -ECANCELED)
			failure_exit = status == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	if (status == 0)
		status = hb_recorder_run(recorder, request->duration_ns, &summary, &err);
	hb_recorder_free(recorder);
	flush_warnings(&warnings);

	if (hb_supervisor_command_runs(supervisor))
		fprintf(stderr, "hbtrace: recording has ended; waiting for %s (pid %d) to finish\n",
			hb_printable(request->command ? request->command[0] : "").text,
			(int)supervisor->command_pid);
	if (status < 0) {
		cli_fail(status, &err);
		return failure_exit;
	}
	print_summary(request->options.path, &summary);
	return CLI_OK;
}

int cli_record(int argc, char **argv)
{
	struct request request = { .options = { .path = "trace.dat",
						.groups = HB_RECORD_SCHED | HB_RECORD_IRQ,
						.owner_uid = sudo_id("SUDO_UID"),
						.owner_gid = sudo_id("SUDO_GID") } };
	struct hb_supervisor supervisor;
	int status = parse_arguments(argc, argv, &request);

	if (status != GO_ON)
		return status;
	hb_supervisor_init(&supervisor);
	status = record(&request, &supervisor);

	int command_status = hb_supervisor_reap(&supervisor);
	return command_status ? command_status : status;
}
