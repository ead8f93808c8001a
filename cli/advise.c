#include "cli/advise_request.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "cli/names.h"
#include "cli/options.h"
#include "cli/page_file.h"
#include "core/text.h"

#include <stdio.h>

// clang-format off
static const char help[] =
	"usage: hbtrace advise INPUT... [--json] [--html FILE] [--bubble N] [--plan FILE] [--summary FILE]\n\n"
	"Says how long each device sat idle, who caused it and what to do. It works best with a\n"
	"trace and a profile of the same run, and also with either alone. Given several ranks, or\n"
	"the summaries of several hosts, it names the slow ones.\n\n"
	CLI_INPUT_HELP "\n"
	"      --json             every device, step and finding, for scripts\n"
	"      --html FILE        save the report as one page, with timelines, that works offline\n"
	"      --bubble N         one bubble as a timeline; 1 is the longest\n"
	"      --lang en|zh       the language of the report; by default, that of the locale\n"
	"      --plan FILE        save a binding plan for the whole host, for 'hbtrace bind'\n"
	"      --summary FILE     save what it takes to compare this host's ranks with others;\n"
	"                         with %h or %r in FILE, only this host's or this rank's\n"
	"      --leave NAME       never move threads of this name or pattern, or irq:N; repeatable\n"
	"      --only NAME        move nothing else; repeatable\n"
	"      --device-cpus N=LIST\n"
	"                         the CPUs next to device N, where the recording cannot tell\n"
	CLI_CLOCK_OFFSET_HELP
	"  -h, --help\n\n"
	"Example:\n"
	"  hbtrace advise trace.dat ./profiles --plan plan.json\n";
// clang-format on

static int take_device_cpus(const char *text, struct hb_plan_options *planning)
{
	struct hb_str id = { text, strcspn(text, "=") };
	struct hb_device_cpus given;

	if (!text[id.len] || !hb_parse_integer(id, &given.device) || given.device < 0 ||
	    !hb_cpuset_parse(text + id.len + 1, &given.cpus) || hb_cpuset_is_empty(&given.cpus))
		return cli_usage_error(
			"advise",
			"--device-cpus takes a device and its CPUs, as in 0=144-167, not '%s'",
			text);
	return cli_status_of(HB_PUSH(&planning->devices, given));
}

static int take_file_name(const char *option, const char **path)
{
	*path = optarg;
	if (!*optarg || strcmp(optarg, "-") == 0)
		return cli_usage_error("advise", "%s needs a file name", option);
	return cli_expand_name("advise", path);
}

/* Under srun every task has this command line, and may see the files of all hosts. */
static void take_share(const char *pattern, struct cli_advise_request *request)
{
	struct hb_load_options *load = &request->load;

	load->has_only_rank = cli_name_has(pattern, 'r');
	load->only_rank = cli_own_rank();
	load->own_host = load->has_only_rank || cli_name_has(pattern, 'h') ? cli_host_name() : NULL;
	request->is_another_tasks =
		load->own_host && !load->has_only_rank && !cli_is_first_local_task();
}

static int take_option(int option, char **argv, struct cli_advise_request *request)
{
	switch (option) {
	case 'j':
		request->as_json = true;
		return CLI_OK;
	case 'b':
		if (hb_parse_integer(hb_str_of(optarg), &request->bubble) && request->bubble > 0)
			return CLI_OK;
		return cli_usage_error("advise", "--bubble takes a number from 1 up, not '%s'",
				       hb_printable(optarg).text);
	case 'L':
		return cli_take_language("advise", optarg, &request->language);
	case 'p':
		request->planning.predicts = true;
		return take_file_name("--plan", &request->plan_path);
	case 's':
		take_share(optarg, request);
		return take_file_name("--summary", &request->summary_path);
	case 'H':
		request->page_path = optarg;
		return cli_check_page_path("advise", &request->page_path);
	case 'l':
		return cli_status_of(HB_PUSH(&request->planning.left, optarg));
	case 'o':
		return cli_status_of(HB_PUSH(&request->planning.only, optarg));
	case 'd':
		return take_device_cpus(optarg, &request->planning);
	default:
		return cli_input_option(option, argv, &request->load);
	}
}

static int parse_and_run(int argc, char **argv, struct cli_advise_request *request)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "html", required_argument, NULL, 'H' },
		{ "bubble", required_argument, NULL, 'b' },
		{ "lang", required_argument, NULL, 'L' },
		{ "plan", required_argument, NULL, 'p' },
		{ "summary", required_argument, NULL, 's' },
		{ "leave", required_argument, NULL, 'l' },
		{ "only", required_argument, NULL, 'o' },
		{ "device-cpus", required_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		CLI_INPUT_OPTIONS,
		{ 0 },
	};

	for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}

		int status = take_option(option, argv, request);
		if (status != CLI_OK)
			return status;
	}
	if (cli_input_paths(argc, argv, &request->load) != CLI_OK)
		return CLI_USAGE;
	return request->is_another_tasks ? CLI_OK : cli_advise_run(request);
}

int cli_advise(int argc, char **argv)
{
	struct cli_advise_request request = { .load.clock_offset_ns = HB_UNKNOWN,
					      .language = cli_locale_language() };
	int status = parse_and_run(argc, argv, &request);

	free(request.planning.left.items);
	free(request.planning.only.items);
	free(request.planning.devices.items);
	return status;
}
