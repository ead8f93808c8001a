#include "cli/record_options.h"
#include "cli/cli.h"
#include "cli/names.h"
#include "cli/options.h"
#include "convert/overwrite.h"
#include "convert/read/directory.h"
#include "core/text.h"

#include <ctype.h>
#include <stdio.h>

#define VENDOR_DURATION_NS (30 * HB_NS_PER_S)
#define DEFAULT_KEPT_DUMPS 20
#define DEFAULT_TASK_WAIT_NS (10 * HB_NS_PER_S)

static const char usage[] =
	"usage: hbtrace record [OPTIONS] [-- COMMAND...]\n\n"
	"Records scheduler and interrupt events, and a snapshot of the host, into one trace.dat.\n"
	"Needs root. Stops after -d, on Ctrl-C, SIGTERM or SIGHUP, or when COMMAND ends.\n\n"
	"  -o, --output FILE       where to write (default: trace.dat); %h is the host, %r the "
	"rank\n"
	"  -d, --duration SECONDS  stop after this long; COMMAND is left to finish\n"
	"      --cpu LIST          record only these CPUs, such as 0-3,8 (default: all)\n"
	"      --last SECONDS      flight recorder: keep only the last SECONDS, and write them\n"
	"                          at each SIGUSR1 (trace.1.dat, trace.2.dat...) and at the end\n"
	"      --keep N            how many of those numbered files stay (default: 20)\n"
	"      --max-size SIZE     stop at this file size, such as 500M; with --last, keep less\n"
	"      --buffer-kb N       kernel buffer for each CPU (default: 1024 to 8192, by CPU "
	"count)\n"
	"      --futex             also record futex calls, to tell which lock a thread waits for\n"
	"      --stacks            also record the kernel stack of each task that blocks\n"
	"      --wait-for-tasks SECONDS  under srun or mpirun a host's tasks share one recorder,\n"
	"                          which waits this long for them all to come (default: 10)\n"
	"  -h, --help              show this text\n\n"
	"The flags of MindStudio's trace_record.py work too, and then, as there, it stops after\n"
	"30 s by default: --record_time SECONDS, --bf_size KB, --sched 0|1, --irq 0|1,\n"
	"--futex 0|1, --NSpid, --backend NAME.\n\n"
	"Examples, with the job's own profiler switched on:\n"
	"  sudo hbtrace record -d 30                beside a running job\n"
	"  sudo hbtrace record -- python train.py   for as long as a command runs\n"
	"  sudo hbtrace record --last 10            until a rare stall has been caught\n"
	"  srun hbtrace record -o trace-%h.dat -- python train.py    one file a host\n";

enum {
	OPTION_CPU = 256,
	OPTION_LAST,
	OPTION_KEEP,
	OPTION_MAX_SIZE,
	OPTION_BUFFER_KB,
	OPTION_FUTEX,
	OPTION_STACKS,
	OPTION_WAIT_FOR_TASKS,
	/* From here on, only the vendor has them. */
	OPTION_RECORD_TIME,
	OPTION_BF_SIZE,
	OPTION_SCHED,
	OPTION_IRQ,
	OPTION_NSPID,
	OPTION_BACKEND,
};

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "duration", required_argument, NULL, 'd' },
	{ "cpu", required_argument, NULL, OPTION_CPU },
	{ "last", required_argument, NULL, OPTION_LAST },
	{ "keep", required_argument, NULL, OPTION_KEEP },
	{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
	{ "buffer-kb", required_argument, NULL, OPTION_BUFFER_KB },
	{ "futex", optional_argument, NULL, OPTION_FUTEX },
	{ "stacks", no_argument, NULL, OPTION_STACKS },
	{ "wait-for-tasks", required_argument, NULL, OPTION_WAIT_FOR_TASKS },
	{ "record_time", required_argument, NULL, OPTION_RECORD_TIME },
	{ "bf_size", required_argument, NULL, OPTION_BF_SIZE },
	{ "sched", optional_argument, NULL, OPTION_SCHED },
	{ "irq", optional_argument, NULL, OPTION_IRQ },
	{ "NSpid", no_argument, NULL, OPTION_NSPID },
	{ "backend", required_argument, NULL, OPTION_BACKEND },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct parser {
	char **argv;
	struct cli_record_request *request;
	int64_t record_time_ns; /* or HB_UNKNOWN */
	bool speaks_as_vendor;
	bool expects_text;
	bool names_rank;
};

/* "--futex", "--futex 1" and "--futex=1" are the same. */
static int parse_group(struct parser *parser, const char *flag, enum hb_event_group group)
{
	const char *next = parser->argv[optind];
	const char *value = optarg;
	unsigned *groups = &parser->request->options.groups;

	if (!value && next && next[0] != '-')
		value = parser->argv[optind++];
	if (value && strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
		return cli_usage_error(
			"record", "%s takes 0, 1 or nothing, not '%s'; a command goes after --",
			flag, value);
	parser->speaks_as_vendor |= value != NULL;
	*groups = value && *value == '0' ? *groups & ~(unsigned)group : *groups | group;
	return CLI_GO_ON;
}

static int parse_buffer_kb(const char *flag, int64_t *buffer_kb)
{
	if (hb_parse_integer(hb_str_of(optarg), buffer_kb) && *buffer_kb > 0 &&
	    *buffer_kb <= CLI_MAX_BUFFER_KB)
		return CLI_GO_ON;
	return cli_usage_error("record", "%s takes a number from 1 to %d, not '%s'", flag,
			       CLI_MAX_BUFFER_KB, optarg);
}

static bool parse_seconds(int64_t *ns)
{
	struct hb_str number = hb_str_of(optarg);

	if (number.len > 0 && number.text[number.len - 1] == 's')
		number.len--;
	return hb_parse_decimal(number, 9, ns) && *ns <= HB_MAX_TIME_NS;
}

/* Bytes, or with K, M, G or T powers of 1024, which "B" or "iB" may follow. */
static bool parse_size(int64_t *bytes)
{
	static const char units[] = "KMGT";
	struct hb_str number = { optarg, strspn(optarg, "0123456789.") };
	const char *rest = optarg + number.len;
	const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	int64_t thousandths;

	if (unit)
		rest += 1 + (strcasecmp(rest + 1, "iB") == 0);
	if ((*rest && strcasecmp(rest, "B") != 0) || !hb_parse_decimal(number, 3, &thousandths) ||
	    __builtin_mul_overflow(thousandths, INT64_C(1) << (unit ? 10 * (unit - units + 1) : 0),
				   bytes))
		return false;
	*bytes /= 1000;
	return *bytes > 0;
}

static int parse_vendor_option(struct parser *parser, int option)
{
	struct hb_record_options *options = &parser->request->options;

	parser->speaks_as_vendor = true;
	switch (option) {
	case OPTION_RECORD_TIME:
		if (!parse_seconds(&parser->record_time_ns))
			return cli_usage_error(
				"record",
				"--record_time takes seconds, or 0 for no limit, not '%s'", optarg);
		parser->record_time_ns = hb_max(parser->record_time_ns, 0);
		return CLI_GO_ON;
	case OPTION_BF_SIZE:
		return parse_buffer_kb("--bf_size", &options->buffer_kb);
	case OPTION_SCHED:
		return parse_group(parser, "--sched", HB_RECORD_SCHED);
	case OPTION_IRQ:
		return parse_group(parser, "--irq", HB_RECORD_IRQ);
	case OPTION_NSPID:
		options->pid_mapping_path = "pid_mapping.json";
		return CLI_GO_ON;
	default:
		parser->expects_text = strcmp(optarg, "debugfs") == 0;
		if (parser->expects_text || strcmp(optarg, "auto") == 0 ||
		    strcmp(optarg, "trace-cmd") == 0)
			return CLI_GO_ON;
		return cli_usage_error(
			"record", "--backend takes auto, trace-cmd or debugfs, not '%s'", optarg);
	}
}

static int parse_option(struct parser *parser, int option)
{
	struct cli_record_request *request = parser->request;
	struct hb_record_options *options = &request->options;

	if (option >= OPTION_RECORD_TIME)
		return parse_vendor_option(parser, option);
	switch (option) {
	case 'o':
		options->path = optarg;
		parser->names_rank = cli_name_has(optarg, 'r');
		if (!*optarg)
			return cli_usage_error("record", "-o needs a file name");
		return cli_expand_name("record", &options->path) == CLI_OK ? CLI_GO_ON : CLI_USAGE;
	case 'd':
		if (parse_seconds(&request->duration_ns) && request->duration_ns > 0)
			return CLI_GO_ON;
		return cli_usage_error(
			"record", "-d takes seconds above 0, such as 30 or 0.5, not '%s'", optarg);
	case OPTION_CPU:
		options->cpus = &request->cpus;
		if (hb_cpuset_parse(optarg, &request->cpus) && hb_cpuset_count(&request->cpus))
			return CLI_GO_ON;
		return cli_usage_error("record", "--cpu takes a list such as 0-3,8, not '%s'",
				       optarg);
	case OPTION_LAST:
		if (parse_seconds(&options->last_ns) && options->last_ns > 0)
			return CLI_GO_ON;
		return cli_usage_error("record", "--last takes seconds above 0, not '%s'", optarg);
	case OPTION_KEEP:
		if (hb_parse_integer(hb_str_of(optarg), &options->nr_kept_dumps) &&
		    options->nr_kept_dumps > 0)
			return CLI_GO_ON;
		return cli_usage_error("record", "--keep takes a number above 0, not '%s'", optarg);
	case OPTION_MAX_SIZE:
		if (parse_size(&options->max_bytes))
			return CLI_GO_ON;
		return cli_usage_error(
			"record", "--max-size takes a size such as 500M or 2G, not '%s'", optarg);
	case OPTION_BUFFER_KB:
		return parse_buffer_kb("--buffer-kb", &options->buffer_kb);
	case OPTION_FUTEX:
		return parse_group(parser, "--futex", HB_RECORD_FUTEX);
	case OPTION_STACKS:
		options->groups |= HB_RECORD_STACKS;
		return CLI_GO_ON;
	case OPTION_WAIT_FOR_TASKS:
		if (parse_seconds(&request->task_wait_ns) && request->task_wait_ns >= 0)
			return CLI_GO_ON;
		return cli_usage_error("record", "--wait-for-tasks takes seconds, not '%s'",
				       optarg);
	case 'h':
		fputs(usage, stdout);
		return CLI_OK;
	default:
		return CLI_USAGE;
	}
}

static int parse_command(int argc, char **argv, struct cli_record_request *request)
{
	/* Without this rule "hbtrace record out.dat" would try to run out.dat, as root. */
	bool has_dashes = strcmp(argv[optind - 1], "--") == 0;

	if (optind < argc && !has_dashes)
		return cli_usage_error("record",
				       "unexpected '%s': a file goes after -o, a command after --",
				       argv[optind]);
	if (optind == argc && has_dashes)
		return cli_usage_error("record", "no command after --");
	request->command = optind < argc ? argv + optind : NULL;
	return CLI_GO_ON;
}

static void take_launch(const struct parser *parser)
{
	const char *path = parser->request->options.path;

	parser->request->nr_tasks = parser->names_rank ? 1 : cli_nr_local_tasks();
	if (cli_spans_hosts() && cli_own_rank() == 0 && !parser->names_rank &&
	    !strstr(path, cli_host_name()))
		fprintf(stderr,
			"hbtrace: warning: every host writes %s, so on a shared disk only one's "
			"will be left; put %%h in the name\n",
			hb_printable_path(path).text);
}

static int reconcile(const struct parser *parser)
{
	struct cli_record_request *request = parser->request;
	unsigned groups = request->options.groups;

	if (groups & HB_RECORD_STACKS && !(groups & HB_RECORD_SCHED))
		return cli_usage_error("record",
				       "--stacks needs the events that --sched 0 turns off");
	if (strcmp(request->options.path, "-") == 0)
		return cli_usage_error("record",
				       "a recording cannot go to stdout; give -o a file name");
	if (request->options.pid_mapping_path &&
	    strcmp(hb_base_name(request->options.path), request->options.pid_mapping_path) == 0)
		return cli_usage_error("record", "--NSpid writes %s; give -o another name",
				       request->options.pid_mapping_path);
	if (request->command && hb_would_replace_argument(request->options.path, request->command))
		return cli_usage_error("record",
				       "%s: is also an input of the command; give -o another name",
				       hb_printable_path(request->options.path).text);
	if (!groups)
		return cli_usage_error("record", "--sched 0 and --irq 0 leave nothing to record");
	if (request->options.nr_kept_dumps && !request->options.last_ns)
		return cli_usage_error("record", "--keep counts the files of --last; give both");
	if (!request->options.nr_kept_dumps)
		request->options.nr_kept_dumps = DEFAULT_KEPT_DUMPS;

	/* The vendor's script takes a --duration too, and ignores it. */
	if (parser->record_time_ns != HB_UNKNOWN)
		request->duration_ns = parser->record_time_ns;
	else if (parser->speaks_as_vendor && !request->duration_ns && !request->command &&
		 !request->options.last_ns)
		request->duration_ns = VENDOR_DURATION_NS;
	if (parser->expects_text)
		fputs("hbtrace: warning: --backend debugfs still gives a binary trace.dat, which "
		      "hbtrace reads under any name; for text, run 'trace-cmd report' on it\n",
		      stderr);
	take_launch(parser);
	return CLI_GO_ON;
}

int cli_record_parse(int argc, char **argv, struct cli_record_request *request)
{
	struct parser parser = { .argv = argv, .request = request, .record_time_ns = HB_UNKNOWN };

	request->options.path = "trace.dat";
	request->task_wait_ns = DEFAULT_TASK_WAIT_NS;
	request->options.groups = HB_RECORD_SCHED | HB_RECORD_IRQ;
	for (int option; (option = cli_next_option(argc, argv, "+:o:d:h", long_options)) != -1;) {
		int status = parse_option(&parser, option);

		if (status != CLI_GO_ON)
			return status;
	}

	int status = parse_command(argc, argv, request);
	return status == CLI_GO_ON ? reconcile(&parser) : status;
}
