#include "analyze/advise.h"
#include "analyze/report/report.h"
#include "cli/cli.h"
#include "cli/inputs.h"

#include <inttypes.h>

static const char help[] =
	"usage: hbtrace advise INPUT... [--json] [--bubble N]\n\n"
	"Says how long each device sat idle, who caused it and what to do. It works best with a\n"
	"trace and a profile of the same run, and also with either alone.\n\n" CLI_INPUT_HELP "\n"
	"      --json             every device, step and finding, for "
	"scripts\n"
	"      --bubble N         one bubble as a timeline; 1 is the "
	"longest\n" CLI_CLOCK_OFFSET_HELP "  -h, --help\n\n"
	"Example:\n"
	"  hbtrace advise trace.dat ./profiles\n";

static int write_bubble(const struct hb_job *job, const struct hb_report *report, int64_t number,
			bool as_json, struct hb_error *err)
{
	const struct hb_device_report *device;
	size_t nr_bubbles = 0;

	HB_EACH(each, &report->devices)
		nr_bubbles += each->bubbles.nr;
	if (report->devices.nr == 0)
		return hb_fail(err, EINVAL,
			       "a trace alone has no bubbles; add the profile of the same run");
	if (!hb_report_bubble(report, number, &device))
		return hb_fail(err, EINVAL,
			       "there is no bubble %" PRId64
			       ": the inputs have %zu, numbered from the longest",
			       number, nr_bubbles);
	if (as_json)
		hb_report_write_bubble_json(job, report, number, stdout);
	else
		hb_report_write_bubble(job, report, number, stdout);
	return 0;
}

/* @bubble is a number, or 0 for the whole report. */
static int run(const struct hb_load_options *load, bool as_json, int64_t bubble)
{
	struct hb_error err = { "" };
	struct hb_job job = { 0 };
	struct hb_report report = { .for_drawing = bubble > 0 };
	int status = hb_job_load(load, &job, &err);

	if (status == 0)
		status = hb_advise(&job, &report, &err);
	cli_print_warnings(&job.warnings);
	if (status == 0 && bubble > 0)
		status = write_bubble(&job, &report, bubble, as_json, &err);
	else if (status == 0 && as_json)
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
		{ "bubble", required_argument, NULL, 'b' },
		{ "help", no_argument, NULL, 'h' },
		CLI_INPUT_OPTIONS,
		{ 0 },
	};
	struct hb_load_options load = { .clock_offset_ns = HB_UNKNOWN };
	bool as_json = false;
	int64_t bubble = 0;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}
		if (option == 'j') {
			as_json = true;
		} else if (option == 'b') {
			if (!hb_parse_integer(hb_str_of(optarg), &bubble) || bubble < 1)
				return cli_usage_error(
					"advise", "--bubble takes a number from 1 up, not '%s'",
					hb_printable(optarg).text);
		} else if (cli_input_option(option, argv, &load) != CLI_OK) {
			return CLI_USAGE;
		}
	}
	return cli_input_paths(argc, argv, &load) != CLI_OK ? CLI_USAGE
							    : run(&load, as_json, bubble);
}
