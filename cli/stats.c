#include "analyze/report/stats.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "convert/load.h"
#include "convert/read/inputs.h"

static const char help[] =
	"usage: hbtrace stats TRACE [--by TABLE] [--json | --csv]\n\n"
	"Says where each thread's and each CPU's time went, and who delayed whom. TRACE is a\n"
	"trace.dat or ftrace text, compressed or not, a directory that holds one, or - for "
	"stdin.\n\n"
	"      --by TABLE         one table, whole:\n"
	"                           thread, name, thread-cpu  time, switches, migrations, waits\n"
	"                           cpu                       busy, idle and queued time\n"
	"                           culprit                   behind whom each thread waited\n"
	"                           interrupt, interrupted    interrupts in all, and by victim\n"
	"      --thread NAME|ID   only these threads: a name or pattern ('acl*'), a tid or a pid\n"
	"      --top N            the first N rows of each table\n"
	"      --json             every table, for scripts\n"
	"      --csv              one table, for a spreadsheet; threads, unless --by names "
	"another\n"
	"  -h, --help\n\n"
	"Examples:\n"
	"  hbtrace stats trace.dat --thread acl_thread\n"
	"  hbtrace stats trace.dat --by name --csv > names.csv\n";

struct request {
	char *path;
	const char *only;
	enum hb_stats_view view;
	int64_t nr_rows;
	bool has_view;
	bool as_json;
	bool as_csv;
};

static int open_trace(char *path, struct hb_inputs *inputs, struct hb_trace **trace,
		      struct hb_warnings *warnings, struct hb_error *err)
{
	HB_TRY(hb_inputs_find(&path, 1, inputs, warnings, err));
	if (!inputs->trace_path)
		return hb_fail(
			err, EINVAL,
			"%s: holds a profile but no scheduler trace; give stats a trace from "
			"'hbtrace record', or give the profile to 'hbtrace advise'",
			path);
	return hb_trace_open(inputs->trace_path, trace, warnings, err);
}

static void print(const struct request *request, const struct hb_stats *stats,
		  const struct hb_warnings *warnings)
{
	size_t nr_rows = (size_t)request->nr_rows;

	if (request->as_json)
		hb_stats_write_json(stats, warnings, stdout);
	else if (request->as_csv)
		hb_stats_write_csv(stats, request->view, nr_rows, stdout);
	else if (request->has_view)
		hb_stats_write_table(stats, request->view, nr_rows, stdout);
	else
		hb_stats_write_summary(stats, nr_rows, stdout);
}

static int run(const struct request *request)
{
	struct hb_error err = { "" };
	struct hb_warnings warnings = { 0 };
	struct hb_inputs inputs = { 0 };
	struct hb_stats stats = { 0 };
	struct hb_trace *trace = NULL;
	int status = open_trace(request->path, &inputs, &trace, &warnings, &err);

	if (status == 0)
		status = hb_stats_collect(trace, request->only, &stats, &warnings, &err);
	cli_print_warnings(&warnings);
	if (status == 0)
		print(request, &stats, &warnings);
	hb_stats_free(&stats);
	hb_trace_free(trace);
	hb_inputs_free(&inputs);
	hb_warnings_free(&warnings);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

static int take_option(int option, struct request *request)
{
	switch (option) {
	case 'b':
		request->has_view = true;
		if (hb_stats_view_named(optarg, &request->view))
			return CLI_OK;
		return cli_usage_error(
			"stats",
			"--by takes thread, name, thread-cpu, cpu, culprit, interrupt "
			"or interrupted, not '%s'",
			optarg);
	case 'n':
		if (hb_parse_integer(hb_str_of(optarg), &request->nr_rows) && request->nr_rows > 0)
			return CLI_OK;
		return cli_usage_error("stats", "--top takes a number above 0, not '%s'", optarg);
	case 't':
		if (request->only)
			return cli_usage_error("stats", "give --thread once; it takes a pattern");
		request->only = optarg;
		return CLI_OK;
	case 'j':
		request->as_json = true;
		return CLI_OK;
	case 'c':
		request->as_csv = true;
		return CLI_OK;
	default:
		return CLI_USAGE;
	}
}

int cli_stats(int argc, char **argv)
{
	static const struct option options[] = {
		{ "by", required_argument, NULL, 'b' },
		{ "thread", required_argument, NULL, 't' },
		{ "top", required_argument, NULL, 'n' },
		{ "json", no_argument, NULL, 'j' },
		{ "csv", no_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { .view = HB_BY_THREAD };

	for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}
		if (take_option(option, &request) != CLI_OK)
			return CLI_USAGE;
	}
	if (request.as_json && (request.as_csv || request.has_view || request.nr_rows))
		return cli_usage_error("stats",
				       "--json gives every table whole, and so does not go "
				       "with --csv, --by or --top");
	if (request.only && (request.view == HB_BY_CPU || request.view == HB_BY_INTERRUPT))
		return cli_usage_error("stats", "that table covers all threads; with --thread, use "
						"--by thread-cpu or --by interrupted");
	if (argc - optind != 1)
		return cli_usage_error("stats", "stats needs one trace");
	request.path = argv[optind];
	return run(&request);
}
