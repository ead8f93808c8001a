#include "analyze/advise.h"
#include "analyze/ranks/cluster.h"
#include "analyze/report/comparison.h"
#include "analyze/report/html/html.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/page_file.h"
#include "convert/overwrite.h"
#include "core/file.h"

static const char help[] =
	"usage: hbtrace compare BEFORE AFTER [--json] [--html FILE] [--plan FILE] "
	"[--fail-if-worse]\n\n"
	"Says whether a change helped: Free, step time and each cause, side by side for each "
	"rank.\n"
	"Each run is a directory with its trace and profiles, a profile, or a saved 'advise "
	"--json'.\n\n"
	"      --json           for scripts\n"
	"      --html FILE      save it as one page that works offline\n"
	"      --plan FILE      show this plan's prediction, and not that for all fixes\n"
	"      --fail-if-worse  exit with status 3 if a rank is worse, missing from AFTER, or "
	"damaged\n"
	"  -h, --help\n\n"
	"Example:\n"
	"  hbtrace compare before/ after/ --plan plan.json\n";

struct request {
	char *paths[2];
	const char *plan_path;
	const char *page_path;
	bool as_json;
	bool fails_if_worse;
};

static int load(char *const *path, struct hb_digest *digest, struct hb_warnings *warnings,
		struct hb_error *err)
{
	struct hb_load_options options = { .paths = path,
					   .nr_paths = 1,
					   .clock_offset_ns = HB_UNKNOWN };
	struct hb_job job = { 0 };
	struct hb_report report = { .for_peers = true };

	if (hb_is_saved_report(*path))
		return hb_digest_read(*path, digest, err);

	int status = hb_job_load(&options, &job, err);
	if (status == 0)
		status = hb_analyze(&job, &report);
	if (status == 0)
		status = hb_price_among_peers(&job, &report);
	if (status == 0)
		status = hb_digest_report(*path, &job, &report, digest, err);
	HB_EACH(line, &job.warnings.lines)
		hb_warn(warnings, "%s", *line);
	hb_report_free(&report);
	hb_job_free(&job);
	return status;
}

static int compare(const struct request *request, struct hb_digest runs[2], struct hb_plan *plan,
		   struct hb_comparison *comparison, struct hb_error *err)
{
	if (request->plan_path)
		HB_TRY(hb_plan_read(request->plan_path, plan, err));
	for (int i = 0; i < 2; i++)
		HB_TRY(load(&request->paths[i], &runs[i], &comparison->warnings, err));
	if (request->plan_path)
		HB_TRY(hb_digest_use_plan(&runs[0], plan, request->plan_path, err));
	return hb_compare_runs(&runs[0], &runs[1], comparison, err);
}

static int compare_with_page(const struct request *request, struct hb_digest runs[2],
			     struct hb_plan *plan, struct hb_comparison *comparison,
			     struct hb_error *err)
{
	char *paths[] = { request->paths[0], request->paths[1], (char *)request->plan_path };
	const struct hb_load_options inputs = { .paths = paths,
						.nr_paths = request->plan_path ? 3 : 2 };
	const struct hb_named_output output = { "--html", request->page_path };
	struct hb_output page = { 0 };

	HB_TRY(hb_refuse_overwrites(&output, 1, &inputs, err));

	int status = cli_open_page(&page, request->page_path, err);
	if (status == 0)
		status = compare(request, runs, plan, comparison, err);
	if (status == 0 && page.file)
		status =
			hb_html_write_comparison(comparison, runs[0].path, runs[1].path, page.file);
	if (status == 0 && page.file)
		status = hb_output_commit(&page, err);
	hb_output_abandon(&page);
	return status;
}

static int run(const struct request *request)
{
	struct hb_error err = { "" };
	struct hb_digest runs[2] = { 0 };
	struct hb_plan plan = { 0 };
	struct hb_comparison comparison = { .has_plan = request->plan_path };
	int status = compare_with_page(request, runs, &plan, &comparison, &err);

	cli_print_warnings(&comparison.warnings);
	if (status == 0 && request->as_json)
		hb_comparison_write_json(&comparison, stdout);
	else if (status == 0)
		hb_comparison_write_text(&comparison, stdout);
	hb_comparison_free(&comparison);
	hb_plan_free(&plan);
	hb_digest_free(&runs[0]);
	hb_digest_free(&runs[1]);
	if (status < 0)
		return cli_fail(status, &err);
	return request->fails_if_worse && (comparison.verdict == HB_VERDICT_WORSE ||
					   comparison.nr_missing > 0 || comparison.is_incomplete)
		       ? CLI_WORSE
		       : CLI_OK;
}

int cli_compare(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "html", required_argument, NULL, 'H' },
		{ "plan", required_argument, NULL, 'p' },
		{ "fail-if-worse", no_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static char standard_input[] = HB_STDIN_PATH;
	struct request request = { 0 };

	for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return CLI_OK;
		}
		if (option == 'j')
			request.as_json = true;
		else if (option == 'p')
			request.plan_path = optarg;
		else if (option == 'H')
			request.page_path = optarg;
		else if (option == 'f')
			request.fails_if_worse = true;
		else
			return CLI_USAGE;
	}
	if (request.page_path && cli_check_page_path("compare", &request.page_path) != CLI_OK)
		return CLI_USAGE;
	if (argc - optind > 2)
		return cli_usage_error(
			"compare",
			"compare takes two runs, not %d files; put each run's trace and profiles "
			"in one directory, or save each with 'hbtrace advise --json'",
			argc - optind);
	if (argc - optind != 2)
		return cli_usage_error("compare",
				       "compare takes two runs: the one before, and the one after");
	for (int i = 0; i < 2; i++)
		request.paths[i] =
			strcmp(argv[optind + i], "-") == 0 ? standard_input : argv[optind + i];
	return run(&request);
}
