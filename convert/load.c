#include "convert/load.h"
#include "convert/clocks.h"
#include "convert/drift.h"
#include "convert/duplicates.h"
#include "convert/read/dat.h"
#include "convert/read/ftrace_shift.h"
#include "convert/read/ftrace_text.h"
#include "convert/read/inputs.h"
#include "convert/read/pid_mapping.h"
#include "convert/thread_match.h"
#include "core/input.h"

#include <inttypes.h>

int hb_trace_open(const char *path, struct hb_trace **out, struct hb_warnings *warnings,
		  struct hb_error *err)
{
	struct hb_input in;

	HB_TRY(hb_input_open(&in, path, 0, err));

	bool is_dat = hb_dat_recognise(in.at);
	hb_input_close(&in);

	struct hb_trace *trace = hb_trace_new(path);
	if (!trace)
		return -ENOMEM;

	int status = is_dat ? hb_dat_open(trace, warnings, err) : hb_ftrace_text_open(trace, err);
	if (status == 0)
		status = hb_ftrace_unshift_states(trace);
	if (status < 0)
		hb_trace_free(trace);
	else
		*out = trace;
	return status;
}

static int compare_profiles(const void *left, const void *right)
{
	const struct hb_profile *a = *(struct hb_profile *const *)left;
	const struct hb_profile *b = *(struct hb_profile *const *)right;

	return a->rank != b->rank ? hb_compare(a->rank, b->rank) : strverscmp(a->path, b->path);
}

/* The profile that was just read lies past the end of the job's list. */
static void keep_if_wanted(const struct hb_load_options *options, struct hb_job *job)
{
	struct hb_profile *profile = job->profiles.items[job->profiles.nr];

	if (options->has_only_rank && profile->rank != options->only_rank)
		hb_profile_free(profile);
	else
		job->profiles.nr++;
}

/* One bad rank does not cost the user the others. */
static int read_profiles(const struct hb_load_options *options, const struct hb_inputs *inputs,
			 struct hb_job *job, struct hb_error *err)
{
	HB_TRY(HB_RESERVE(&job->profiles, inputs->profiles.nr));
	HB_EACH(found, &inputs->profiles) {
		const struct hb_paths *files = &found->files;
		bool is_last_hope = job->profiles.nr == 0 && found == HB_LAST(&inputs->profiles);

		int status = found->format->read(files, options->for_drawing,
						 &job->profiles.items[job->profiles.nr],
						 &job->warnings, err);
		if (status == 0)
			keep_if_wanted(options, job);
		else if (status == -ENOMEM || is_last_hope)
			return status;
		else
			hb_warn(&job->warnings, "%s. Going on without this profile", err->message);
	}
	if (options->has_only_rank && job->profiles.nr == 0 && inputs->profiles.nr > 0)
		return hb_fail(err, ENOENT,
			       "%s: none of this host's %zu profiles says that it is rank %" PRId64
			       "; put %%h in place of %%r, to take them all",
			       inputs->profiles.items[0].files.list.items[0], inputs->profiles.nr,
			       options->only_rank);
	HB_TRY(hb_drop_duplicates(job));
	HB_SORT(&job->profiles, compare_profiles);
	return 0;
}

/* A 30 s trace often surrounds a 1 s profile: keep only what can matter. */
static struct hb_range wanted_range(const struct hb_job *job)
{
	struct hb_range range = { INT64_MAX, INT64_MIN };

	HB_EACH(profile, &job->profiles) {
		if ((*profile)->raw_offset_ns == 0) {
			range.start_ns = hb_min(range.start_ns, (*profile)->range.start_ns);
			range.end_ns = hb_max(range.end_ns, (*profile)->range.end_ns);
		}
	}
	return job->profiles.nr > 0 ? range : (struct hb_range){ INT64_MIN, INT64_MAX };
}

int hb_job_read_trace(struct hb_job *job, const char *pid_mapping_path, struct hb_error *err)
{
	struct hb_pid_mapping mapping = { 0 };
	int status =
		hb_pid_mapping_load(&mapping, pid_mapping_path, job->trace, &job->warnings, err);

	if (status == 0)
		status = hb_timeline_build(job->trace, wanted_range(job), &job->timeline, err);
	if (status == 0)
		hb_pid_mapping_apply(&mapping, job->trace);
	hb_pid_mapping_free(&mapping);
	return status;
}

int hb_job_load_inputs(const struct hb_load_options *options, const struct hb_inputs *inputs,
		       struct hb_job *job, struct hb_error *err)
{
	const char *pid_mapping_path = inputs->pid_mapping_path;

	if (pid_mapping_path && !inputs->trace_path)
		return hb_fail(err, EINVAL, "%s: maps the ids of a scheduler trace; give that too",
			       pid_mapping_path);
	if (inputs->trace_path)
		HB_TRY(hb_trace_open(inputs->trace_path, &job->trace, &job->warnings, err));
	HB_TRY(read_profiles(options, inputs, job, err));
	HB_EACH(profile, &job->profiles)
		HB_TRY(hb_correct_drift(*profile, &job->warnings));
	hb_clocks_align(job, options->clock_offset_ns);
	if (pid_mapping_path && options->for_drawing && job->profiles.nr == 0)
		hb_warn(&job->warnings,
			"%s: is of no use without a profile; the output has the host's ids",
			pid_mapping_path);
	if (!job->trace || (options->for_drawing && job->profiles.nr == 0))
		return 0;

	HB_TRY(hb_job_read_trace(job, pid_mapping_path, err));
	hb_trace_warn(job->trace, &job->warnings);
	HB_TRY(hb_clocks_check(job, options->clock_offset_ns, err));
	return hb_match_threads(job, options->clock_offset_ns != HB_UNKNOWN);
}

int hb_job_load(const struct hb_load_options *options, struct hb_job *job, struct hb_error *err)
{
	struct hb_inputs inputs = { .pid_mapping_path = options->pid_mapping_path };
	int status =
		hb_inputs_find(options->paths, options->nr_paths, &inputs, &job->warnings, err);

	if (status == 0)
		status = hb_job_load_inputs(options, &inputs, job, err);
	hb_inputs_free(&inputs);
	return status;
}

int hb_job_load_profiles(const struct hb_load_options *options, struct hb_job *job,
			 struct hb_error *err)
{
	struct hb_inputs inputs = { 0 };
	int status =
		hb_inputs_find_all(options->paths, options->nr_paths, &inputs, &job->warnings, err);

	inputs.pid_mapping_path = NULL;
	if (status == 0 && inputs.profiles.nr == 0)
		status = hb_fail(err, ENODATA,
				 "%s: holds no profile; give what the job's own profiler wrote "
				 "(torch_npu, msprof, PyTorch or XProf)",
				 options->paths[0]);
	if (status == 0)
		status = hb_job_load_inputs(options, &inputs, job, err);
	hb_inputs_free(&inputs);
	return status;
}
