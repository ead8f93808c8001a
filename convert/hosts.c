#include "convert/hosts.h"
#include "convert/hosts/survey.h"

#include <sys/utsname.h>

struct host {
	const char *name;
	struct hb_inputs inputs; /* borrows its paths from the survey's */
};

struct hb_hosts {
	struct hb_survey survey;
	HB_VEC(struct host) list;
};

static int add_host(struct hb_hosts *hosts, const char *name, const char *trace_path)
{
	struct host host = { .name = name };

	host.inputs.trace_path = trace_path;
	host.inputs.pid_mapping_path = hosts->survey.inputs.pid_mapping_path;
	return HB_PUSH(&hosts->list, host);
}

static int add_as_one(struct hb_hosts *hosts, const char *name, const char *trace_path)
{
	HB_TRY(add_host(hosts, name, trace_path));
	HB_EACH(found, &hosts->survey.inputs.profiles)
		HB_TRY(HB_PUSH(&hosts->list.items[0].inputs.profiles, *found));
	return 0;
}

static int add_untraced(struct hb_hosts *hosts, const struct hb_stray_profile *stray)
{
	size_t at = hosts->survey.traces.nr;

	while (at < hosts->list.nr && hosts->list.items[at].name != stray->host_name)
		at++;
	if (at == hosts->list.nr)
		HB_TRY(add_host(hosts, stray->host_name, NULL));
	return HB_PUSH(&hosts->list.items[at].inputs.profiles, *stray->found);
}

static void forget_groups(struct hb_hosts *hosts)
{
	HB_EACH(host, &hosts->list)
		free(host->inputs.profiles.items);
	hosts->list.nr = 0;
}

static int group(struct hb_hosts *hosts)
{
	HB_EACH(trace, &hosts->survey.traces)
		HB_TRY(add_host(hosts, trace->name, trace->path));
	HB_EACH(stray, &hosts->survey.profiles) {
		if (stray->trace == HB_NONE)
			HB_TRY(add_untraced(hosts, stray));
		else
			HB_TRY(HB_PUSH(&hosts->list.items[stray->trace].inputs.profiles,
				       *stray->found));
	}
	return 0;
}

static void warn_of_untraced(const struct hb_survey *survey, struct hb_warnings *warnings)
{
	HB_EACH(stray, &survey->profiles) {
		const char *path = stray->found->files.list.items[0];

		if (stray->trace != HB_NONE || stray->is_unreadable)
			continue;
		if (stray->nr_fits == 0 && stray->host_name)
			hb_warn(warnings,
				"no trace is of host '%s', so its profiles are read without one",
				stray->host_name);
		else
			hb_warn(warnings,
				"%s: fits %s, so it is read without one; put each host's trace and "
				"profiles in a directory of their own",
				path, stray->nr_fits ? "the traces of several hosts" : "no trace");
	}
}

static bool is_own(const struct hb_load_options *options, const char *name)
{
	struct utsname system;

	return hb_is_same_host(name, options->own_host) ||
	       (uname(&system) == 0 && hb_is_same_host(name, system.nodename));
}

/* A name shows that a profile is another host's. A misfit may have other reasons. */
static void warn_of_misfits(const struct hb_survey *survey, struct hb_warnings *warnings)
{
	const char *example = NULL;
	size_t nr = 0;

	HB_EACH(stray, &survey->profiles) {
		if (stray->needs_fit && stray->trace == HB_NONE && nr++ == 0)
			example = stray->found->files.list.items[0];
	}
	if (example && survey->traces.nr > 0)
		hb_warn(warnings,
			"%s%s: left out, as neither name nor threads tie it to this host's trace",
			example, nr > 1 ? hb_label_of(" and %zu more", nr - 1).text : "");
}

static int keep_own_host(struct hb_hosts *hosts, struct hb_error *err)
{
	const struct hb_load_options *options = hosts->survey.options;
	bool has_one_trace = hosts->survey.inputs.traces.list.nr == 1;
	size_t own = 0;

	while (!has_one_trace && hosts->list.nr > 1 && own < hosts->list.nr &&
	       !is_own(options, hosts->list.items[own].name))
		own++;
	/* A rank finds its profile even among names that are containers'. */
	if (own == hosts->list.nr && options->has_only_rank && hosts->survey.traces.nr == 0) {
		forget_groups(hosts);
		return add_as_one(hosts, NULL, NULL);
	}
	if (own == hosts->list.nr)
		return hb_fail(err, ENOENT,
			       "%s: the inputs are of %zu hosts, and none is this one, '%s'; give "
			       "only this host's trace and profiles",
			       options->paths[0], hosts->list.nr, options->own_host);

	struct host kept = hosts->list.items[own];
	if (kept.inputs.profiles.nr == 0)
		return hb_fail(err, ENOENT,
			       "%s: none of the %zu profiles is of its host, by name or by its "
			       "threads; record while that host's profiler is active",
			       kept.inputs.trace_path, hosts->survey.profiles.nr);
	hosts->list.items[own].inputs.profiles.items = NULL;
	forget_groups(hosts);
	hosts->list.items[hosts->list.nr++] = kept;
	return 0;
}

static int refuse_options_of_one_host(const struct hb_survey *survey, struct hb_error *err)
{
	if (survey->options->clock_offset_ns != HB_UNKNOWN)
		return hb_fail(err, EINVAL,
			       "--clock-offset can fit only one host, and there are traces of %zu; "
			       "give one host's files, or record with 'hbtrace record'",
			       survey->traces.nr);
	if (survey->inputs.pid_mapping_path)
		return hb_fail(err, EINVAL,
			       "%s: can fit only one host, and there are traces of %zu; put each "
			       "host's pid_mapping.json in a directory with its trace",
			       survey->inputs.pid_mapping_path, survey->traces.nr);
	return 0;
}

static int find(struct hb_hosts *hosts, struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_survey *survey = &hosts->survey;
	const struct hb_load_options *options = survey->options;
	const struct hb_inputs *inputs = &survey->inputs;

	survey->inputs.pid_mapping_path = options->pid_mapping_path;
	survey->inputs.draws_logs = options->for_drawing;
	HB_TRY(hb_inputs_find_all(options->paths, options->nr_paths, &survey->inputs, warnings,
				  err));
	HB_TRY(hb_survey_traces(survey, warnings, err));
	if (survey->traces.nr == 0 && inputs->profiles.nr == 0)
		return hb_fail(err, ENOENT,
			       "%s: holds no profile, and no trace that can be used; name the "
			       "trace itself",
			       options->paths[0]);

	const struct hb_traced_host *first = survey->traces.nr ? survey->traces.items : NULL;
	bool is_one_of_many = first && inputs->traces.list.nr != 1;
	bool must_choose = options->own_host && inputs->profiles.nr > 0;
	if (!is_one_of_many && !must_choose)
		return add_as_one(hosts, first ? first->name : NULL, first ? first->path : NULL);

	if (survey->traces.nr > 1)
		HB_TRY(refuse_options_of_one_host(survey, err));
	HB_TRY(hb_survey_profiles(survey));
	HB_TRY(hb_survey_assign(survey));
	HB_TRY(group(hosts));
	(must_choose ? warn_of_misfits : warn_of_untraced)(survey, warnings);
	return must_choose ? keep_own_host(hosts, err) : 0;
}

int hb_hosts_find(const struct hb_load_options *options, struct hb_hosts **out,
		  struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_hosts *hosts = calloc(1, sizeof(*hosts));

	if (!hosts)
		return -ENOMEM;
	hosts->survey.options = options;

	int status = find(hosts, warnings, err);
	if (status < 0)
		hb_hosts_free(hosts);
	else
		*out = hosts;
	return status;
}

static bool names_several_hosts(const struct hb_survey *survey)
{
	const char *name = NULL;

	HB_EACH(stray, &survey->profiles) {
		if (name && stray->host_name && stray->host_name != name)
			return true;
		name = name ? name : stray->host_name;
	}
	return false;
}

int hb_hosts_split(struct hb_hosts *hosts, bool is_thorough)
{
	struct hb_survey *survey = &hosts->survey;

	if (survey->traces.nr > 0 || survey->inputs.profiles.nr < 2 ||
	    survey->inputs.pid_mapping_path)
		return 0;
	if (survey->profiles.nr == 0)
		HB_TRY(hb_survey_profiles(survey));
	if (!is_thorough && !names_several_hosts(survey))
		return 0;
	HB_EACH(stray, &survey->profiles) {
		if (!stray->is_name_sure)
			HB_TRY(hb_survey_read(survey, stray, NULL));
	}
	if (!names_several_hosts(survey))
		return 0;
	forget_groups(hosts);
	return group(hosts);
}

size_t hb_hosts_count(const struct hb_hosts *hosts)
{
	return hosts->list.nr;
}

const char *hb_hosts_name(const struct hb_hosts *hosts, size_t index)
{
	return hosts->list.items[index].name;
}

int hb_hosts_load(const struct hb_hosts *hosts, size_t index, struct hb_job *job,
		  struct hb_error *err)
{
	struct hb_inputs inputs = hosts->list.items[index].inputs;
	int status = hb_job_load_inputs(hosts->survey.options, &inputs, job, err);

	if (status == 0 || status == -ENOMEM || hosts->list.nr == 1 || !inputs.trace_path ||
	    inputs.profiles.nr == 0)
		return status;

	struct hb_error why = *err;
	const char *trace_path = inputs.trace_path;
	hb_job_free(job);
	inputs.trace_path = inputs.pid_mapping_path = NULL;
	HB_TRY(hb_job_load_inputs(hosts->survey.options, &inputs, job, err));
	hb_warn(&job->warnings, "going on without %s: %s", trace_path, why.message);
	return 0;
}

void hb_hosts_free(struct hb_hosts *hosts)
{
	if (!hosts)
		return;
	forget_groups(hosts);
	free(hosts->list.items);
	hb_survey_free(&hosts->survey);
	free(hosts);
}
