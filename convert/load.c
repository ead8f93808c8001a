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
#include "core/feed.h"
#include "core/input.h"
#include "core/parallel.h"
#include "core/progress.h"

#include <inttypes.h>

int hb_trace_open(const char *path, struct hb_trace **out, struct hb_warnings *warnings,
		  struct hb_error *err)
{
	HB_PROGRESS("opening the trace");
	struct hb_input in;

	HB_TRY(hb_input_open(&in, path, 0, err));

	bool is_dat = hb_dat_recognise(in.at);
	hb_input_close(&in);

	struct hb_trace *draft = hb_trace_new(path);
	if (!draft)
		return -ENOMEM;

	int status = is_dat ? hb_dat_open(draft, warnings, err) : hb_ftrace_text_open(draft, err);
	if (status == 0)
		status = hb_ftrace_unshift_states(draft);
	if (status < 0) {
		hb_trace_free(draft);
		return hb_explain_limit(status, path, err);
	}
	*out = hb_trace_from_draft(draft);
	return *out ? 0 : -ENOMEM;
}

static int compare_profiles(const void *left, const void *right)
{
	const struct hb_profile *a = *(struct hb_profile *const *)left;
	const struct hb_profile *b = *(struct hb_profile *const *)right;

	return a->rank != b->rank ? hb_compare(a->rank, b->rank) : strverscmp(a->path, b->path);
}

/* Ranks are worked on at once. What each has to say is put in order afterwards. */
struct rank_work {
	const struct hb_load_options *options;
	const struct hb_profile_files *found;
	struct hb_profile *profile; /* NULL if it failed or is not wanted */
	int status;
	struct hb_warnings warnings;
	struct hb_error err;
};

static int read_rank(void *ranks, size_t index)
{
	struct rank_work *rank = (struct rank_work *)ranks + index;
	const struct hb_load_options *options = rank->options;
	struct hb_profile *profile = NULL;

	rank->status = rank->found->format->read(&rank->found->files, options->for_drawing,
						 &profile, &rank->warnings, &rank->err);
	hb_progress_add_item();
	if (hb_explain_limit(rank->status, rank->found->files.list.items[0], &rank->err) < 0)
		return rank->status == -ENOMEM ? -ENOMEM : 0;
	if (options->has_only_rank && profile->rank != options->only_rank)
		hb_profile_free(profile);
	else
		rank->profile = profile;
	return 0;
}

/* One bad rank does not cost the user the others. */
static int read_ranks(const struct hb_load_options *options, const struct hb_inputs *inputs,
		      struct hb_job *job, struct hb_error *err)
{
	HB_PROGRESS("reading profiles", .nr_items = inputs->profiles.nr);
	size_t nr = inputs->profiles.nr;

	HB_TRY(HB_RESERVE(&job->profiles, nr));

	struct rank_work *ranks = calloc(nr + 1, sizeof(*ranks));
	if (!ranks)
		return -ENOMEM;
	for (size_t i = 0; i < nr; i++) {
		ranks[i].options = options;
		ranks[i].found = &inputs->profiles.items[i];
	}

	int status = hb_parallel_for(nr, read_rank, ranks);
	for (struct rank_work *rank = ranks; rank < ranks + nr; rank++) {
		hb_warnings_move(&rank->warnings, &job->warnings);
		if (rank->profile)
			job->profiles.items[job->profiles.nr++] = rank->profile;
		if (status < 0 || rank->status == 0)
			continue;
		if (job->profiles.nr > 0 || rank < &ranks[nr - 1]) {
			hb_warn(&job->warnings, "%s. Going on without this profile",
				rank->err.message);
		} else {
			*err = rank->err;
			status = rank->status;
		}
	}
	free(ranks);
	return status;
}

static int correct_rank(void *ranks, size_t index)
{
	struct rank_work *rank = (struct rank_work *)ranks + index;

	return hb_correct_drift(rank->profile, &rank->warnings);
}

static int correct_ranks(struct hb_job *job)
{
	struct rank_work *ranks = calloc(job->profiles.nr + 1, sizeof(*ranks));

	if (!ranks)
		return -ENOMEM;
	for (size_t i = 0; i < job->profiles.nr; i++)
		ranks[i].profile = job->profiles.items[i];

	int status = hb_parallel_for(job->profiles.nr, correct_rank, ranks);
	for (size_t i = 0; i < job->profiles.nr; i++)
		hb_warnings_move(&ranks[i].warnings, &job->warnings);
	free(ranks);
	return status;
}

static int read_profiles(const struct hb_load_options *options, const struct hb_inputs *inputs,
			 struct hb_job *job, struct hb_error *err)
{
	HB_TRY(read_ranks(options, inputs, job, err));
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
	return job->profiles.nr > 0 ? range : HB_ALL_TIME;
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
	HB_PROGRESS("lining up the inputs");
	const char *pid_mapping_path = inputs->pid_mapping_path;

	if (pid_mapping_path && !inputs->trace_path)
		return hb_fail(err, EINVAL, "%s: maps the ids of a scheduler trace; give that too",
			       pid_mapping_path);
	if (inputs->trace_path)
		HB_TRY(hb_trace_open(inputs->trace_path, &job->trace, &job->warnings, err));
	HB_TRY(read_profiles(options, inputs, job, err));
	HB_TRY(correct_ranks(job));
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
