#include "analyze/advise.h"
#include "analyze/report/report.h"
#include "cli/cli.h"
#include "cli/inputs.h"

static const char help[] =
	"usage: hbtrace advise INPUT... [--json]\n\n"
	"Says how long each device sat idle, who caused it and what to do. It works best with a\n"
	"trace and a profile of the same run, and also with either alone.\n\n" CLI_INPUT_HELP "\n"
	"      --json             every device, step and finding, for "
	"scripts\n" CLI_CLOCK_OFFSET_HELP "  -h, --help\n\n"
	"Example:\n"
	"  hbtrace advise trace.dat ./profiles\n";

static int run(const struct hb_load_options *load, bool as_json)
{
	struct hb_error err = { "" };
	struct hb_job job = { 0 };
	struct hb_report report = { 0 };
	int status = hb_job_load(load, &job, &err);

	if (status == 0)
		status = hb_advise(&job, &report, &err);
	cli_print_warnings(&job.warnings);
	if (status == 0 && as_json)
		status = hb_report_write_json(&job, &report, stdout);
	else if (status == 0)
		hb_report_write_text(&job, &report, stdout);
	hb_report_free(&report);
	hb_job_free(&job);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

int cli_advise(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		CLI_INPUT_OPTIONS,
		{ 0 },
	};
	struct hb_load_options load = { .clock_offset_ns = HB_UNKNOWN };
	bool as_json = false;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}
		if (option == 'j')
			as_json = true;
		else if (cli_input_option(option, argv, &load) != CLI_OK)
			return CLI_USAGE;
	}
	return cli_input_paths(argc, argv, &load) != CLI_OK ? CLI_USAGE : run(&load, as_json);
}
