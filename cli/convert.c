#include "analyze/advise.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "convert/write/writers.h"

#include <stdio.h>

static const char help[] =
	"usage: hbtrace convert INPUT... -o OUT.pftrace\n\n"
	"Merges a scheduler trace and profiles into one timeline for Perfetto (ui.perfetto.dev):\n"
	"CPUs, thread states, interrupts, ops, device streams, arrows, and bubbles named by "
	"cause.\n\n" CLI_INPUT_HELP "\n"
	"  -o, --output FILE      where to write; the name must end in "
	".pftrace\n" CLI_CLOCK_OFFSET_HELP "  -h, --help\n\n"
	"Example:\n"
	"  hbtrace convert trace.dat ./profiles -o job.pftrace\n";

static int run(const struct hb_load_options *load, const struct hb_writer *writer)
{
	const struct hb_cut cut = hb_cut_nothing();
	struct hb_error err = { "" };
	struct hb_job job = { 0 };
	struct hb_report report = { .for_drawing = true };
	int status = hb_job_load(load, &job, &err);

	if (status == 0)
		status = hb_analyze(&job, &report);
	if (status == 0)
		status = writer->write(&job, &report, &cut, load->output_path, &err);
	cli_print_warnings(&job.warnings);
	hb_report_free(&report);
	hb_job_free(&job);
	return status < 0 ? cli_fail(status, &err) : CLI_OK;
}

int cli_convert(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		CLI_INPUT_OPTIONS,
		{ 0 },
	};
	struct hb_load_options load = { .clock_offset_ns = HB_UNKNOWN, .for_drawing = true };

	for (int option; (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}
		if (option == 'o')
			load.output_path = optarg;
		else if (cli_input_option(option, argv, &load) != CLI_OK)
			return CLI_USAGE;
	}
	if (cli_input_paths(argc, argv, &load) != CLI_OK)
		return CLI_USAGE;

	const struct hb_writer *writer =
		load.output_path ? hb_writer_of_path(load.output_path) : NULL;
	if (!writer)
		return cli_usage_error("convert", "name the output with -o NAME.pftrace");
	return run(&load, writer);
}
