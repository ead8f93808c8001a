#include "analyze/advise.h"
#include "analyze/collectives/survey.h"
#include "analyze/ranks/summarise.h"
#include "core/progress.h"

/* As Cloud TPU's manual counts them. */
#define V4_CORES_PER_HOST 8

static int find_peers(struct hb_survey *survey)
{
	struct hb_job *job = survey->job;
	struct hb_job quiet = *job;

	/* What this warns of concerns Free, which is not reported here. */
	quiet.warnings = (struct hb_warnings){ 0 };

	int status = hb_analyze(&quiet, &survey->report);
	hb_warnings_free(&quiet.warnings);
	HB_TRY(status);
	HB_TRY(hb_summarise(job, &survey->report, &survey->summary));
	return hb_match_calls(&survey->summary, &survey->matching, &job->warnings);
}

static void count_cores(struct hb_survey *survey)
{
	struct hb_collective_stats *stats = survey->stats;

	stats->cores_per_host = HB_UNKNOWN;
	HB_EACH(call, &stats->views[HB_PER_CALL]) {
		const struct hb_profile *profile =
			survey->report.devices.items[call->member].profile;

		if (call->kind != HB_KIND_DCN)
			continue;

		const char *model = profile->devices.items[0].model;
		bool is_v4 = model && strcmp(model, "TPU v4") == 0;

		stats->cores_per_host = survey->options->cores_per_host;
		if (stats->cores_per_host != HB_UNKNOWN)
			return;
		/* A profiler can be told to trace one chip only. */
		stats->are_cores_assumed = !is_v4 && profile->devices.nr == 1;
		stats->cores_per_host = is_v4 || stats->are_cores_assumed
						? V4_CORES_PER_HOST
						: (int64_t)profile->devices.nr;
		return;
	}
}

static void warn_of_gaps(struct hb_survey *survey)
{
	struct hb_job *job = survey->job;
	const struct hb_profile *first_empty = NULL;
	size_t nr_empty = 0;

	HB_EACH(profile, &job->profiles) {
		if ((*profile)->collectives.nr == 0 && nr_empty++ == 0)
			first_empty = *profile;
	}
	if (first_empty)
		hb_warn(&job->warnings,
			"%s: has no collectives (%zu of the %zu profiles have none)",
			first_empty->path, nr_empty, job->profiles.nr);
	HB_EACH(call, &survey->stats->views[HB_PER_CALL]) {
		if (call->kind != HB_KIND_DCN || call->group_size != HB_UNKNOWN)
			continue;
		hb_warn(&job->warnings,
			"%s: does not say how many slices take part in %s, so its size and "
			"bandwidth "
			"are unknown; only a *.xplane.pb can, in dcn_collective_info",
			survey->report.devices.items[call->member].profile->path,
			hb_printable(call->name).text);
		break;
	}
}

/* XProf keeps each capture beside the last, and gives no rank by which to tell them apart. */
static void warn_of_mixed_captures(struct hb_survey *survey)
{
	const struct hb_profile *before = NULL;

	HB_EACH(member, &survey->matching.order) {
		const struct hb_profile *profile = survey->report.devices.items[*member].profile;

		if (profile->rank != HB_UNKNOWN || !profile->host_name || !profile->collectives.nr)
			continue;
		if (before && strcmp(before->host_name, profile->host_name) == 0 &&
		    hb_range_ns(hb_range_clip(before->range, profile->range)) < 0) {
			hb_warn(&survey->job->warnings,
				"%s and %s are of one host at different times, and were averaged "
				"together; give the directory of one capture",
				before->path, profile->path);
			return;
		}
		before = profile;
	}
}

static int fail_for_none(const struct hb_survey *survey, struct hb_error *err)
{
	const struct hb_job *job = survey->job;
	const char *others = job->profiles.nr > 1 ? ", like the other profiles" : "";

	HB_EACH(profile, &job->profiles) {
		if ((*profile)->collectives.nr > 0)
			return hb_fail(
				err, ENODATA,
				"%s: holds parts of collectives, but none from start to end%s; "
				"profile a few whole steps, and keep the *.xplane.pb",
				(*profile)->path, others);
	}
	return hb_fail(err, ENODATA,
		       "%s: holds no collective on a device%s; profile a job that runs on several "
		       "devices, with device tracing on",
		       job->profiles.items[0]->path, others);
}

static int run_stages(struct hb_survey *survey, struct hb_error *err)
{
	HB_TRY(find_peers(survey));
	HB_EACH(member, &survey->matching.order) {
		if (!survey->matching.seats.items[*member].is_left_out)
			HB_TRY(hb_measure_calls(survey, *member));
	}
	if (survey->stats->views[HB_PER_CALL].nr == 0)
		return fail_for_none(survey, err);
	warn_of_gaps(survey);
	warn_of_mixed_captures(survey);
	count_cores(survey);
	HB_TRY(hb_number_instances(survey));
	HB_TRY(hb_tally_calls(survey));
	return hb_diagnose_collectives(survey);
}

int hb_collect_collectives(struct hb_job *job, const struct hb_collective_options *options,
			   struct hb_collective_stats *out, struct hb_error *err)
{
	HB_PROGRESS("matching collectives");
	struct hb_survey survey = { .job = job, .options = options, .stats = out };
	int status = run_stages(&survey, err);

	hb_map_free(&survey.id_by_key);
	hb_matching_free(&survey.matching);
	hb_summary_free(&survey.summary);
	hb_report_free(&survey.report);
	return status;
}
