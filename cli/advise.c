#include "analyze/advise.h"
#include "analyze/report/plan.h"
#include "analyze/report/report.h"
#include "cli/cli.h"
#include "cli/inputs.h"

#include <inttypes.h>

// clang-format off
static const char help[] =
	"usage: hbtrace advise INPUT... [--json] [--bubble N] [--plan FILE]\n\n"
	"Says how long each device sat idle, who caused it and what to do. It works best with a\n"
	"trace and a profile of the same run, and also with either alone.\n\n"
	CLI_INPUT_HELP "\n"
	"      --json             every device, step and finding, for scripts\n"
	"      --bubble N         one bubble as a timeline; 1 is the longest\n"
	"      --plan FILE        save a binding plan for the whole host, for 'hbtrace bind'\n"
	"      --leave NAME       never move threads of this name or pattern, or irq:N; repeatable\n"
	"      --only NAME        move nothing else; repeatable\n"
	"      --device-cpus N=LIST\n"
	"                         the CPUs next to device N, where the recording cannot tell\n"
	CLI_CLOCK_OFFSET_HELP
	"  -h, --help\n\n"
	"Example:\n"
	"  hbtrace advise trace.dat ./profiles --plan plan.json\n";
// clang-format on

struct request {
	struct hb_load_options load;
	struct hb_plan_options planning;
	const char *plan_path;
	int64_t bubble; /* a number, or 0 for the whole report */
	bool as_json;
};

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

/* An empty plan would claim that the host is healthy. */
static int save_plan(const struct hb_job *job, struct hb_report *report, const char *path,
		     struct hb_error *err)
{
	if (!job->timeline || (report->devices.nr > 0 && report->dispatchers.nr == 0))
		return hb_fail(err, ENODATA,
			       "a plan needs a scheduler trace that shows the job's threads; run "
			       "'hbtrace record' while you profile, and give advise both");
	return hb_plan_write(&report->plan, path, err);
}

static int write_results(const struct request *request, const struct hb_job *job,
			 struct hb_report *report, struct hb_error *err)
{
	if (request->plan_path)
		HB_TRY(save_plan(job, report, request->plan_path, err));
	if (request->bubble > 0)
		return write_bubble(job, report, request->bubble, request->as_json, err);
	if (request->as_json)
		return hb_report_write_json(job, report, stdout);
	hb_report_write_text(job, report, stdout);
	if (request->plan_path)
		hb_plan_write_summary(&report->plan, request->plan_path, stdout);
	return 0;
}

static int run(const struct request *request)
{
	struct hb_error err = { "" };
	struct hb_job job = { 0 };
	struct hb_report report = { .for_drawing = request->bubble > 0 };
	int status = hb_job_load(&request->load, &job, &err);

	if (status == 0)
		status = hb_advise(&job, &request->planning, &report, &err);
	cli_print_warnings(&job.warnings);
	if (status == 0)
		status = write_results(request, &job, &report, &err);
	hb_report_free(&report);
	hb_job_free(&job);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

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

static int take_option(int option, char **argv, struct request *request)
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
	case 'p':
		request->plan_path = optarg;
		request->planning.predicts = true;
		return *optarg && strcmp(optarg, "-") != 0
			       ? CLI_OK
			       : cli_usage_error("advise", "--plan needs a file name");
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

static int parse_and_run(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "bubble", required_argument, NULL, 'b' },
		{ "plan", required_argument, NULL, 'p' },
		{ "leave", required_argument, NULL, 'l' },
		{ "only", required_argument, NULL, 'o' },
		{ "device-cpus", required_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		CLI_INPUT_OPTIONS,
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}

		int status = take_option(option, argv, request);
		if (status != CLI_OK)
			return status;
	}
	return cli_input_paths(argc, argv, &request->load) != CLI_OK ? CLI_USAGE : run(request);
}

int cli_advise(int argc, char **argv)
{
	struct request request = { .load.clock_offset_ns = HB_UNKNOWN };
	int status = parse_and_run(argc, argv, &request);

	free(request.planning.left.items);
	free(request.planning.only.items);
	free(request.planning.devices.items);
	return status;
}
