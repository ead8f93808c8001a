/* hblab: a host-bound job with a known cause. See docs/lab.md. */
#include "job.h"
#include "results.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_SKIPPED = 77, /* as Automake and CTest know it */
};

static int carry_out(struct lab_run *run, struct hb_error *err)
{
	HB_TRY(lab_results_prepare(run->options->out_dir, err));
	HB_TRY(lab_job_run(run, err));
	return lab_results_write(run, err);
}

static int run_scenario(const struct lab_options *options, struct hb_error *err)
{
	struct lab_program program = { 0 };
	struct lab_run run = { 0 };
	int status = options->playback_path
			     ? lab_program_play_back(&program, options->playback_path, err)
			     : lab_program_built_in(&program, options->nr_ops);

	if (status == 0)
		status = lab_run_plan(&run, options, &program, err);
	if (status == 0 && options->is_dry_run)
		lab_write_plan(&(struct hb_json_writer){ .file = stdout }, &run);
	else if (status == 0)
		status = carry_out(&run, err);
	lab_run_free(&run);
	lab_program_free(&program);
	return status;
}

int main(int argc, char **argv)
{
	struct hb_error err = { "out of memory" };
	struct lab_options options;
	int status = lab_options_parse(argc, argv, &options, &err);

	if (status == 0 && options.wants_help)
		lab_print_usage(stdout);
	else if (status == 0)
		status = run_scenario(&options, &err);
	else if (status == -EINVAL)
		status = -ERANGE;
	if (status == -ERANGE) {
		fprintf(stderr, "hblab: %s\nSee 'hblab --help'.\n", err.message);
		return STATUS_USAGE;
	}
	if (status == 0)
		return STATUS_OK;
	fprintf(stderr, "hblab: %s\n", err.message);
	return status == -LAB_CANNOT_RUN_HERE ? STATUS_SKIPPED : STATUS_FAILED;
}
