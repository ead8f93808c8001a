#include "analyze/report/collectives.h"
#include "analyze/collectives/collectives.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "convert/load.h"

#define MAX_CORES_PER_HOST 4096

// clang-format off
static const char help[] =
	"usage: hbtrace collectives INPUT... [--by TABLE] [--json | --csv] [--link-gbps N]\n\n"
	"Gives the slack, stall and bandwidth of each collective (TPU multislice DCN, XLA, NCCL, RCCL\n"
	"and HCCL), and says which to look at. An INPUT is a profile, or a directory of them. Give\n"
	"those of all ranks, to tell transfer from waiting for a peer.\n\n"
	"      --by TABLE         one table, whole:\n"
	"                           collective    the means over all devices\n"
	"                           host, device  the same for each\n"
	"                           instance      each run of a collective, and who came last\n"
	"                           call          each device's part in each run\n"
	"      --link-gbps N      a host's DCN bandwidth in Gbit/s; without DCN, a device's link\n"
	"      --cores-per-host N the TPU cores that share that bandwidth; 8 on TPU v4\n"
	"      --all-cores        count DCN calls on every core, not the first of each host\n"
	"      --json             the diagnosis and every table, for scripts\n"
	"      --csv              one table, for a spreadsheet; collectives, unless --by names another\n"
	"  -h, --help\n\n"
	"Examples:\n"
	"  hbtrace collectives ./plugins/profile/2026_01_01_00_00_00 --link-gbps 100\n"
	"  hbtrace collectives ./profiles --by instance\n";
// clang-format on

struct request {
	struct hb_load_options load;
	struct hb_collective_options options;
	enum hb_collective_view view;
	bool has_view;
	bool as_json;
	bool as_csv;
};

static void print(const struct request *request, const struct hb_collective_stats *stats,
		  const struct hb_warnings *warnings)
{
	struct hb_table table = hb_collective_table(stats, request->view);

	if (request->as_json)
		hb_collectives_write_json(stats, warnings, stdout);
	else if (request->as_csv)
		hb_table_write_csv(&table, table.nr_rows, stdout);
	else if (request->has_view)
		hb_table_write_text(&table, table.nr_rows, stdout);
	else
		hb_collectives_write_summary(stats, stdout);
}

static int run(const struct request *request)
{
	struct hb_error err = { "" };
	struct hb_job job = { 0 };
	struct hb_collective_stats stats = { 0 };
	int status = hb_job_load_profiles(&request->load, &job, &err);

	if (status == 0)
		status = hb_collect_collectives(&job, &request->options, &stats, &err);
	cli_print_warnings(&job.warnings);
	if (status == 0)
		print(request, &stats, &job.warnings);
	hb_collective_stats_free(&stats);
	hb_job_free(&job);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

static int take_option(int option, char **argv, struct request *request)
{
	struct hb_collective_options *options = &request->options;

	switch (option) {
	case 'b':
		request->has_view = true;
		if (hb_collective_view_named(optarg, &request->view))
			return CLI_OK;
		return cli_usage_error(
			argv[0], "--by takes collective, host, device, instance or call, not '%s'",
			optarg);
	case 'l':
		if (hb_parse_decimal(hb_str_of(optarg), 6, &options->link_kbps) &&
		    options->link_kbps > 0)
			return CLI_OK;
		return cli_usage_error(
			argv[0], "--link-gbps takes Gbit/s, as in 100 or 12.5, not '%s'", optarg);
	case 'n':
		if (hb_parse_integer(hb_str_of(optarg), &options->cores_per_host) &&
		    options->cores_per_host > 0 && options->cores_per_host <= MAX_CORES_PER_HOST)
			return CLI_OK;
		return cli_usage_error(argv[0],
				       "--cores-per-host takes a number from 1 to %d, not '%s'",
				       MAX_CORES_PER_HOST, optarg);
	case 'a':
		options->reads_all_cores = true;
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

int cli_collectives(int argc, char **argv)
{
	static const struct option options[] = {
		{ "by", required_argument, NULL, 'b' },
		{ "link-gbps", required_argument, NULL, 'l' },
		{ "cores-per-host", required_argument, NULL, 'n' },
		{ "all-cores", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{ "csv", no_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = {
		.load.clock_offset_ns = HB_UNKNOWN,
		.options = { .link_kbps = HB_UNKNOWN, .cores_per_host = HB_UNKNOWN },
	};

	for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}
		if (take_option(option, argv, &request) != CLI_OK)
			return CLI_USAGE;
	}
	if (request.as_json && (request.as_csv || request.has_view))
		return cli_usage_error(
			argv[0], "--json gives every table, and so does not go with --csv or --by");
	if (optind == argc)
		return cli_usage_error(argv[0],
				       "collectives needs a profile, or a directory of them");
	request.load.paths = argv + optind;
	request.load.nr_paths = (size_t)(argc - optind);
	return run(&request);
}
