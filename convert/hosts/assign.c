/* Which host a profile is from: by name, else by directory, else by threads and times. */
#include "convert/clocks.h"
#include "convert/hosts/survey.h"
#include "convert/id_match.h"
#include "convert/timing_match.h"

/* The one trace whose host has this name. An exact match goes before one without the domain. */
static uint32_t trace_named(const struct hb_survey *survey, const char *name)
{
	for (int is_exact = 1; name && is_exact >= 0; is_exact--) {
		uint32_t found = HB_NONE;
		int nr_found = 0;

		for (uint32_t i = 0; i < survey->traces.nr; i++) {
			const struct hb_traced_host *host = &survey->traces.items[i];
			const char *own = host->own_name ? host->own_name : host->name;

			if (is_exact ? own == name : hb_is_same_host(own, name)) {
				found = i;
				nr_found++;
			}
		}
		if (nr_found > 0)
			return nr_found == 1 ? found : HB_NONE;
	}
	return HB_NONE;
}

/* The trace whose directory holds @path, and no other trace. */
static uint32_t trace_above(const struct hb_survey *survey, const char *path)
{
	char real[PATH_MAX];

	if (survey->traces.nr < 2 || !realpath(path, real))
		return HB_NONE;
	for (uint32_t i = 0; i < survey->traces.nr; i++) {
		const char *directory = survey->traces.items[i].directory;
		size_t nr_inside = 0;

		if (!hb_starts_with(real, directory))
			continue;
		HB_EACH(other, &survey->traces)
			nr_inside += hb_starts_with(other->directory, directory);
		if (nr_inside == 1)
			return i;
	}
	return HB_NONE;
}

/* Whether the snapshot knows the profile's process, and only as another rank. */
static bool has_other_rank(const struct hb_snapshot *snapshot, const struct hb_stray_profile *stray)
{
	bool has_other = false;

	HB_EACH(setting, &snapshot->settings) {
		int64_t pid = setting->ns_pid > 0 ? setting->ns_pid : setting->pid;
		int64_t rank;

		if (pid != stray->pid || !setting->name || strcmp(setting->name, "RANK") != 0 ||
		    !setting->value || !hb_parse_integer(hb_str_of(setting->value), &rank))
			continue;
		if (rank == stray->rank)
			return false;
		has_other = true;
	}
	return has_other && stray->rank != HB_UNKNOWN;
}

static bool may_fit(const struct hb_job *job, const struct hb_stray_profile *stray)
{
	const struct hb_snapshot *snapshot = job->trace->snapshot;

	return !stray->is_unreadable && !(snapshot && has_other_rank(snapshot, stray));
}

/* Returns 1 if the threads of the job's one profile ran when the trace says that they did. */
static int threads_fit(const struct hb_job *job, struct hb_profile *profile)
{
	struct hb_id_match *matches = calloc(profile->lanes.nr + 1, sizeof(*matches));
	int status = matches ? hb_match_by_ids(job, profile, matches) : -ENOMEM;
	bool is_borne_out = false;
	bool is_refuted = false;

	for (size_t i = 0; status == 0 && i < profile->lanes.nr; i++) {
		is_refuted |= matches[i].verdict == HB_MATCH_REFUTED;
		is_borne_out |= matches[i].verdict == HB_MATCH_FOUND && matches[i].fit.nr_running;
	}
	free(matches);
	HB_TRY(status);
	if (is_borne_out || is_refuted)
		return !is_refuted;
	return (int)hb_min(hb_match_by_timing(job, profile), 1);
}

static int try_profile(struct hb_survey *survey, struct hb_job *job, struct hb_stray_profile *stray)
{
	struct hb_profile *profile = NULL;

	HB_TRY(HB_RESERVE(&job->profiles, 1));
	HB_TRY(hb_survey_read(survey, stray, &profile));
	if (!profile)
		return 0;
	job->profiles.items[job->profiles.nr++] = profile;
	hb_clocks_align(job, survey->options->clock_offset_ns);

	int fits = hb_job_traces(job, profile) ? threads_fit(job, profile) : 0;
	job->profiles.nr = 0;
	hb_profile_free(profile);
	return fits;
}

/* A trace that cannot be read fits nothing; loading it will say why. */
static int try_trace(struct hb_survey *survey, uint32_t index, struct hb_job *job)
{
	struct hb_error err;

	HB_TRY(hb_trace_open(survey->traces.items[index].path, &job->trace, &job->warnings, &err));
	HB_EACH(stray, &survey->profiles) {
		if (!stray->needs_fit || !may_fit(job, stray))
			continue;
		if (!job->timeline)
			HB_TRY(hb_job_read_trace(job, survey->inputs.pid_mapping_path, &err));

		int fits = try_profile(survey, job, stray);
		HB_TRY(fits);
		if (fits)
			stray->trace = stray->nr_fits++ == 0 ? index : HB_NONE;
	}
	return 0;
}

static int assign_by_fit(struct hb_survey *survey)
{
	for (uint32_t i = 0; i < survey->traces.nr; i++) {
		struct hb_job job = { 0 };
		int status = try_trace(survey, i, &job);

		hb_job_free(&job);
		if (status == -ENOMEM)
			return status;
	}
	return 0;
}

/* Where each traced host has profiles in its name, another name is another host's. */
static bool are_names_the_hosts(const struct hb_survey *survey)
{
	for (uint32_t i = 0; i < survey->traces.nr; i++) {
		bool has_profile = false;

		HB_EACH(stray, &survey->profiles)
			has_profile |= stray->trace == i;
		if (!has_profile)
			return false;
	}
	return true;
}

int hb_survey_assign(struct hb_survey *survey)
{
	bool has_question = false;

	HB_EACH(stray, &survey->profiles) {
		if (!stray->host_name)
			HB_TRY(hb_survey_read(survey, stray, NULL));
		stray->trace = trace_named(survey, stray->host_name);
	}

	bool trusts_names = are_names_the_hosts(survey);
	HB_EACH(stray, &survey->profiles) {
		if (stray->trace != HB_NONE || (trusts_names && stray->host_name))
			continue;
		if (!stray->is_read)
			HB_TRY(hb_survey_read(survey, stray, NULL));
		stray->trace = trace_named(survey, stray->host_name);
		if (stray->trace == HB_NONE)
			stray->trace = trace_above(survey, stray->found->files.list.items[0]);
		stray->needs_fit = stray->trace == HB_NONE;
		has_question |= stray->needs_fit;
	}
	return has_question ? assign_by_fit(survey) : 0;
}
