/* Takes one host's files to its report, and several hosts' files or summaries to the job's. */
#include "analyze/advise.h"
#include "analyze/ranks/summarise.h"
#include "analyze/report/cluster.h"
#include "analyze/report/html/html.h"
#include "analyze/report/plan.h"
#include "analyze/report/report.h"
#include "cli/advise_request.h"
#include "cli/cli.h"
#include "cli/page_file.h"
#include "convert/hosts.h"
#include "convert/overwrite.h"
#include "convert/read/summaries.h"

#include <inttypes.h>
#include <malloc.h>

struct run {
	const struct cli_advise_request *request;
	struct hb_load_options load; /* with the paths that are no summaries */
	struct hb_paths raw_paths;
	struct hb_hosts *hosts;
	struct hb_job job; /* of one host at a time, as is the report */
	struct hb_report report;
	struct hb_summary summary;
	struct hb_cluster cluster;
	struct hb_warnings warnings; /* all but the job's */
	struct hb_output page;
	HB_VEC(size_t) first_members; /* by host */
	struct hb_error err;
};

static int write_bubble(const struct hb_job *job, const struct hb_report *report,
			const struct cli_advise_request *request, struct hb_error *err)
{
	int64_t number = request->bubble;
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
	if (request->as_json)
		hb_report_write_bubble_json(job, report, number, stdout);
	else
		hb_report_write_bubble(request->language.text, job, report, number, stdout);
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

static int advise_host(struct run *run, size_t index, bool is_on_page)
{
	struct hb_plan_options planning = run->request->planning;

	planning.predicts |= is_on_page;
	run->report = (struct hb_report){ .for_drawing = is_on_page || run->request->bubble > 0,
					  .for_peers = true };
	HB_TRY(hb_hosts_load(run->hosts, index, &run->job, &run->err));
	return hb_advise(&run->job, &planning, &run->report, &run->err);
}

static int analyze_host(struct run *run, size_t index, bool is_on_page)
{
	HB_TRY(advise_host(run, index, is_on_page));
	return hb_summarise_for_file(&run->job, &run->report, &run->summary);
}

static int save_page(struct run *run, struct hb_html_advice advice)
{
	advice.lang = run->request->language.page;
	advice.cluster = &run->cluster;
	advice.plan_path = run->request->plan_path;
	HB_TRY(hb_html_write_advice(&advice, run->page.file));
	return hb_output_commit(&run->page, &run->err);
}

/* Only now is it known which host matters, so that one is read again for its timelines. */
static int save_page_of_hosts(struct run *run)
{
	struct hb_html_advice advice = { .warnings = &run->warnings, .spans_hosts = true };
	size_t member = hb_leading_member(&run->cluster);
	size_t nr_hosts =
		HB_COUNT_BEFORE(run->first_members.nr, at, run->first_members.items[at] <= member);

	if (nr_hosts > 0) {
		advice.first_member = (uint32_t)run->first_members.items[nr_hosts - 1];
		if (advise_host(run, nr_hosts - 1, true) < 0)
			hb_warn(&run->warnings, "%s", run->err.message);
		else if (member - advice.first_member < run->report.devices.nr)
			advice.report = &run->report;
		advice.job = advice.report ? &run->job : NULL;
		hb_warnings_free(&run->job.warnings); /* they are known */
	}
	return save_page(run, advice);
}

static int save_summary(struct run *run, const struct hb_warnings *warnings)
{
	const char *path = run->request->summary_path;
	enum hb_lang lang = run->request->language.text;
	size_t nr = run->summary.members.nr;

	if (nr == 0)
		return hb_fail(
			&run->err, ENODATA,
			"a summary needs a profile; give that of the same run beside the trace");
	HB_TRY(hb_summary_write(&run->summary, warnings, path, &run->err));
	if (!run->request->as_json)
		puts(nr == 1 ? hb_tr(lang,
				     "Wrote %s, with 1 device. Give the summaries of all hosts to "
				     "'hbtrace advise'.",
				     hb_printable_path(path).text)
				       .text
			     : hb_tr(lang,
				     "Wrote %s, with %zu devices. Give the summaries of all hosts "
				     "to 'hbtrace advise'.",
				     hb_printable_path(path).text, nr)
				       .text);
	return 0;
}

/* One host's idea of the job would only be noise among a thousand others. */
static bool wants_report(const struct cli_advise_request *request)
{
	return !request->summary_path || request->as_json || request->bubble > 0;
}

static int report_host(struct run *run)
{
	const struct cli_advise_request *request = run->request;
	struct hb_job *job = &run->job;

	hb_warnings_move(&run->warnings, &job->warnings);
	HB_TRY(analyze_host(run, 0, request->page_path));
	if (request->summary_path)
		HB_TRY(save_summary(run, &job->warnings));
	if (request->plan_path)
		HB_TRY(save_plan(job, &run->report, request->plan_path, &run->err));
	if (request->page_path || (wants_report(request) && request->bubble == 0)) {
		HB_TRY(hb_compare_ranks(&run->summary, &run->cluster, &job->warnings));
		hb_apply_job_gains(&run->cluster, &run->report);
	}
	if (request->page_path)
		HB_TRY(save_page(run, (struct hb_html_advice){ .warnings = &job->warnings,
							       .job = job,
							       .report = &run->report }));
	if (!wants_report(request))
		return 0;
	if (request->bubble > 0)
		return write_bubble(job, &run->report, request, &run->err);
	if (request->as_json)
		return hb_report_write_json(job, &run->report, &run->cluster, stdout);
	hb_report_write_text(request->language.text, job, &run->report, &run->cluster, stdout);
	if (request->plan_path)
		hb_plan_write_summary(request->language.text, &run->report.plan, request->plan_path,
				      stdout);
	return 0;
}

/* One bad host does not cost the user the others. */
static int add_host(struct run *run, size_t index)
{
	const char *name = hb_hosts_name(run->hosts, index);
	HB_TRY(HB_PUSH(&run->first_members, run->summary.members.nr));

	int status = analyze_host(run, index, false);

	hb_warnings_move(&run->job.warnings, &run->warnings);
	if (status < 0 && status != -ENOMEM)
		hb_warn(&run->warnings, "%s. Going on without this host", run->err.message);
	else if (status == 0 && run->report.devices.nr == 0)
		hb_warn(&run->warnings, "host '%s' has a trace but no profile, so it was left out",
			name ? name : "?");
	hb_report_free(&run->report);
	hb_job_free(&run->job);
	return status == -ENOMEM ? status : 0;
}

static int report_hosts(struct run *run)
{
	const struct cli_advise_request *request = run->request;

	if (request->plan_path || request->bubble > 0)
		return hb_fail(&run->err, EINVAL,
			       "%s needs the trace and profiles of one host, and no summary; give "
			       "only those",
			       request->plan_path ? "--plan" : "--bubble");
	for (size_t i = 0; run->hosts && i < hb_hosts_count(run->hosts); i++)
		HB_TRY(add_host(run, i));
	if (run->summary.members.nr == 0)
		return hb_fail(&run->err, ENODATA,
			       "none of the hosts has a profile that can be read; give those too, "
			       "or one trace at a time");
	if (request->summary_path)
		HB_TRY(save_summary(run, &run->warnings));
	if (request->page_path || wants_report(request))
		HB_TRY(hb_compare_ranks(&run->summary, &run->cluster, &run->warnings));
	if (request->page_path)
		HB_TRY(save_page_of_hosts(run));
	if (!wants_report(request))
		return 0;
	if (request->as_json)
		return hb_cluster_write_json(&run->cluster, &run->warnings, stdout);
	hb_cluster_write_text(request->language.text, &run->cluster, stdout);
	return 0;
}

static int report(struct run *run)
{
	const struct hb_named_output outputs[] = { { "--plan", run->request->plan_path },
						   { "--summary", run->request->summary_path },
						   { "--html", run->request->page_path } };

	HB_TRY(hb_refuse_overwrites(outputs, HB_COUNT(outputs), &run->load, &run->err));
	HB_TRY(cli_open_page(&run->page, run->request->page_path, &run->err));
	HB_TRY(hb_summaries_read(run->load.paths, run->load.nr_paths, &run->summary,
				 &run->raw_paths, &run->warnings, &run->err));
	run->load.paths = run->raw_paths.list.items;
	run->load.nr_paths = run->raw_paths.list.nr;
	if (run->load.nr_paths > 0)
		HB_TRY(hb_hosts_find(&run->load, &run->hosts, &run->warnings, &run->err));
	return run->summary.members.nr == 0 && hb_hosts_count(run->hosts) == 1 ? report_host(run)
									       : report_hosts(run);
}

static void print_warnings(enum hb_lang lang, const struct hb_warnings *warnings)
{
	HB_EACH(line, &warnings->lines)
		fprintf(stderr, "hbtrace: %s\n",
			hb_tr(lang, "warning: %s", hb_retell(lang, *line).text).text);
}

/* Left alone, glibc moves tables of up to 32 MB into its heap, where freed ones stay resident. */
static void keep_tables_mapped(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 512 << 10);
	mallopt(M_TRIM_THRESHOLD, 1 << 20);
#endif
}

int cli_advise_run(const struct cli_advise_request *request)
{
	keep_tables_mapped();

	struct run run = { .request = request, .load = request->load };
	int status = report(&run);

	print_warnings(request->language.text, &run.warnings);
	print_warnings(request->language.text, &run.job.warnings);
	hb_output_abandon(&run.page);
	free(run.first_members.items);
	hb_cluster_free(&run.cluster);
	hb_summary_free(&run.summary);
	hb_report_free(&run.report);
	hb_job_free(&run.job);
	hb_hosts_free(run.hosts);
	hb_paths_free(&run.raw_paths);
	hb_warnings_free(&run.warnings);
	return status < 0 ? cli_fail(status, &run.err) : CLI_OK;
}
