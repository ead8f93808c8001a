#include "analyze/advise.h"
#include "cli/cli.h"
#include "cli/convert_hosts.h"
#include "cli/inputs.h"
#include "cli/names.h"
#include "cli/options.h"
#include "convert/overwrite.h"
#include "convert/write/cut_request.h"
#include "convert/write/writers.h"
#include "core/progress.h"

#include <stdio.h>
#include <unistd.h>

static const char help[] =
	"usage: hbtrace convert INPUT... -o OUT\n\n"
	"Merges a scheduler trace and profiles into one timeline: CPUs, thread states, "
	"interrupts,\n"
	"ops, device streams, arrows, and bubbles with the chain of causes behind "
	"them.\n\n" CLI_INPUT_HELP "\n"
	"  -o, --output FILE      where to write; its ending chooses the format:\n"
	"                           .pftrace  Perfetto (ui.perfetto.dev); holds several hosts\n"
	"                           .json     Chrome JSON, for Perfetto and MindStudio Insight\n"
	"                           .db       MindStudio Insight; name it ftrace_data.db\n"
	"      --format perfetto|json|db\n"
	"                         for a name with no such ending\n"
	"      --from TIME        keep from TIME on: seconds since the start, as the viewer and\n"
	"                         advise show them (1.5, 250ms), or @SECONDS on the trace's clock\n"
	"      --to TIME          keep up to TIME\n"
	"      --rank LIST        keep only these ranks' profiles, as in 0,4-7\n"
	"      --cpu LIST         keep only these CPUs\n" CLI_CLOCK_OFFSET_HELP "  -h, --help\n\n"
	"As in trace_convert.py, whose defaults (trace.dat, ftrace_data.db) then apply:\n"
	"      --input FILE       the trace\n"
	"      --profiling_data DIR  a profile; the trace is cut to its time\n\n"
	"Examples:\n"
	"  hbtrace convert trace.dat ./profiles -o job.pftrace\n"
	"  hbtrace convert trace.dat ./profiles --rank 4 --from 12.5 --to 13 -o step.json\n";

enum {
	OPTION_FORMAT = 0x200,
	OPTION_FROM,
	OPTION_TO,
	OPTION_RANK,
	OPTION_CPU,
	OPTION_INPUT,
	OPTION_PROFILING_DATA,
};

struct command {
	struct hb_load_options load;
	struct hb_cut_request cut;
	const struct hb_writer *writer;
	HB_VEC(char *) paths;
	bool has_input_flag;
	bool wants_help;
	const char *output_path;
	char default_output[32];
};

static int write_job(const struct command *command, struct hb_job *job, struct hb_error *err)
{
	struct hb_report report = { .for_drawing = true };
	struct hb_cut cut;
	int status = hb_cut_resolve(job, &command->cut, &cut, err);

	if (status == 0)
		status = hb_analyze(job, &report);
	if (status == 0)
		status = command->writer->write(job, &report, &cut, command->output_path, err);
	hb_report_free(&report);
	return status;
}

/* Returns 1, with nothing written, if reading the profiles has shown them to be of several hosts.
 */
static int convert_one(const struct command *command, struct hb_hosts *hosts,
		       struct hb_warnings *warnings, struct hb_error *err)
{
	HB_PROGRESS("converting");
	struct hb_job job = { 0 };
	int status = hb_hosts_load(hosts, 0, &job, err);

	if (status == 0 && !job.trace && hb_job_spans_hosts(&job)) {
		if (command->writer->holds_hosts) {
			hb_job_free(&job);
			HB_TRY(hb_hosts_split(hosts, true));
			return 1;
		}
		hb_warn(&job.warnings,
			"the profiles are of several hosts, and each stays on its own "
			"wall clock; a .pftrace aligns them by their collectives");
	}
	if (status == 0)
		status = write_job(command, &job, err);
	HB_EACH(line, &job.warnings.lines)
		hb_warn(warnings, "%s", *line);
	hb_job_free(&job);
	return status;
}

static int convert(const struct command *command, struct hb_hosts *hosts,
		   struct hb_warnings *warnings, struct hb_error *err)
{
	const char *path = command->output_path;

	if (command->writer->holds_hosts)
		HB_TRY(hb_hosts_split(hosts, false));
	else if (hb_hosts_count(hosts) > 1)
		return hb_fail(
			err, EINVAL,
			"%s: the format %s holds one host's trace, and the inputs are of %zu "
			"hosts; write a .pftrace, or give one host's files at a time",
			path, command->writer->format, hb_hosts_count(hosts));

	int is_many = hb_hosts_count(hosts) > 1 ? 1 : convert_one(command, hosts, warnings, err);
	return is_many == 1 ? cli_convert_hosts(hosts, &command->cut, path, warnings, err)
			    : is_many;
}

static int run(const struct command *command)
{
	struct hb_warnings warnings = { 0 };
	struct hb_error err = { "" };
	struct hb_hosts *hosts = NULL;
	struct hb_named_output output = { "-o", command->output_path };
	int status = hb_refuse_overwrites(&output, 1, &command->load, &err);

	if (status == 0)
		status = hb_refuse_foreign_output(output.path, &err);
	if (status == 0)
		status = hb_hosts_find(&command->load, &hosts, &warnings, &err);
	if (status == 0)
		status = convert(command, hosts, &warnings, &err);
	cli_print_warnings(&warnings);
	hb_warnings_free(&warnings);
	hb_hosts_free(hosts);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

static int take_moment(const char *flag, struct hb_moment *moment)
{
	if (hb_moment_parse(optarg, moment))
		return CLI_OK;
	return cli_usage_error("convert", "%s takes a time such as 1.5, 250ms or @8213.4, not '%s'",
			       flag, optarg);
}

static int take_cpus(struct hb_cut_request *cut)
{
	struct hb_cpuset cpus;

	if (!*optarg || !hb_cpuset_parse(optarg, &cpus))
		return cli_usage_error("convert", "--cpu takes a list such as 0,4-7, not '%s'",
				       optarg);
	cut->cpus = hb_cpuset_or(&cut->cpus, &cpus);
	cut->has_cpus = true;
	return CLI_OK;
}

static int take_option(struct command *command, int option, char **argv)
{
	switch (option) {
	case 'h':
		command->wants_help = true;
		return CLI_OK;
	case 'o':
		command->output_path = optarg;
		return cli_expand_name("convert", &command->output_path);
	case OPTION_FORMAT:
		command->writer = hb_writer_of_format(optarg);
		return command->writer
			       ? CLI_OK
			       : cli_usage_error("convert",
						 "--format takes perfetto, json or db, not '%s'",
						 optarg);
	case OPTION_FROM:
		return take_moment("--from", &command->cut.from);
	case OPTION_TO:
		return take_moment("--to", &command->cut.to);
	case OPTION_RANK:
		return hb_cut_request_ranks(&command->cut, optarg) == 0
			       ? CLI_OK
			       : cli_usage_error("convert",
						 "--rank takes a list such as 0,4-7, not '%s'",
						 optarg);
	case OPTION_CPU:
		return take_cpus(&command->cut);
	case OPTION_INPUT:
	case OPTION_PROFILING_DATA:
		command->has_input_flag |= option == OPTION_INPUT;
		command->cut.keeps_to_profiles |= option == OPTION_PROFILING_DATA;
		command->paths.items[command->paths.nr++] = optarg;
		return CLI_OK;
	default:
		return cli_input_option(option, argv, &command->load);
	}
}

/* With no INPUT but some option, the command line is the vendor's, and so are the defaults. */
static int take_inputs(struct command *command, int argc, char **argv)
{
	bool is_vendor_style = optind == argc && optind > 1;

	if (!is_vendor_style && cli_input_paths(argc, argv, &command->load) != CLI_OK)
		return CLI_USAGE;
	for (int i = optind; i < argc; i++)
		command->paths.items[command->paths.nr++] = argv[i];
	if (is_vendor_style && !command->has_input_flag) {
		if (access("trace.dat", F_OK) != 0)
			return cli_usage_error("convert",
					       "convert needs a trace, a profile or both: give an "
					       "INPUT or --input, as there is no trace.dat here");
		command->paths.items[command->paths.nr++] = "trace.dat";
	}
	command->load.paths = command->paths.items;
	command->load.nr_paths = command->paths.nr;
	if (is_vendor_style && !command->output_path) {
		snprintf(command->default_output, sizeof(command->default_output), "ftrace_data%s",
			 command->writer ? command->writer->endings[0] : ".db");
		command->output_path = command->default_output;
	}
	return CLI_OK;
}

static int choose_writer(struct command *command)
{
	const char *path = command->output_path;
	const struct hb_writer *by_name = path ? hb_writer_of_path(path) : NULL;

	if (!path || (!by_name && !command->writer))
		return cli_usage_error(
			"convert",
			"name the output with -o NAME.pftrace, NAME.json or ftrace_data.db");
	if (by_name && command->writer && by_name != command->writer)
		return cli_usage_error("convert",
				       "--format %s does not fit the name %s; end it in %s",
				       command->writer->format, path, command->writer->endings[0]);
	if (by_name)
		command->writer = by_name;
	return CLI_OK;
}

static int parse_and_run(struct command *command, int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "format", required_argument, NULL, OPTION_FORMAT },
		{ "from", required_argument, NULL, OPTION_FROM },
		{ "to", required_argument, NULL, OPTION_TO },
		{ "rank", required_argument, NULL, OPTION_RANK },
		{ "cpu", required_argument, NULL, OPTION_CPU },
		{ "input", required_argument, NULL, OPTION_INPUT },
		{ "profiling_data", required_argument, NULL, OPTION_PROFILING_DATA },
		{ "help", no_argument, NULL, 'h' },
		CLI_INPUT_OPTIONS,
		{ 0 },
	};
	const struct hb_cut_request *cut = &command->cut;

	for (int option; (option = cli_next_option(argc, argv, ":ho:", options)) != -1;) {
		int status = take_option(command, option, argv);

		if (command->wants_help)
			fputs(help, stdout);
		if (status != CLI_OK || command->wants_help)
			return status;
	}
	if (cut->to.ns != HB_UNKNOWN && cut->from.ns != HB_UNKNOWN && cut->to.ns <= cut->from.ns)
		return cli_usage_error("convert",
				       "--to must be later than --from, and on the same clock");
	if (take_inputs(command, argc, argv) != CLI_OK || choose_writer(command) != CLI_OK)
		return CLI_USAGE;
	return run(command);
}

int cli_convert(int argc, char **argv)
{
	struct command command = {
		.load = { .clock_offset_ns = HB_UNKNOWN, .for_drawing = true },
		.cut = { .from.ns = HB_UNKNOWN, .to.ns = HB_UNKNOWN },
	};
	/* No more inputs than words, so adding one cannot fail. */
	int status = HB_RESERVE(&command.paths, (size_t)argc) < 0
			     ? cli_fail(-ENOMEM, &(struct hb_error){ "" })
			     : parse_and_run(&command, argc, argv);

	free(command.paths.items);
	free(command.cut.ranks.items);
	return status;
}
