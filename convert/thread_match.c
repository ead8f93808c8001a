#include "convert/thread_match.h"

#include <inttypes.h>

#define MAX_SAMPLES 512
#define MIN_SAMPLES_TO_REFUSE 8

/* A thread must be on a CPU to begin a span. That tests both the id and the clock. */
struct fit {
	int nr_running;
	int nr_not_running;
};

static struct fit measure_fit(const struct hb_job *job, const struct hb_profile *profile,
			      const struct hb_lane *lane, uint32_t thread)
{
	uint32_t stride = lane->nr_spans / MAX_SAMPLES + 1;
	struct fit fit = { 0 };

	for (uint32_t i = 0; i < lane->nr_spans; i += stride) {
		int64_t time_ns = profile->spans.items[lane->first_span + i].start_ns + 1;
		struct hb_stint stint = hb_timeline_state(job->timeline, thread, time_ns);

		if (stint.state == HB_STATE_RUNNING)
			fit.nr_running++;
		else if (stint.state != HB_STATE_UNKNOWN &&
			 time_ns - HB_CLOCK_SLACK_NS > stint.range.start_ns &&
			 time_ns + HB_CLOCK_SLACK_NS < stint.range.end_ns)
			fit.nr_not_running++;
	}
	return fit;
}

static bool is_refuted(struct fit fit)
{
	return fit.nr_not_running >= MIN_SAMPLES_TO_REFUSE && fit.nr_not_running > fit.nr_running;
}

static bool agree(int64_t a, int64_t b)
{
	return a <= 0 || b <= 0 || a == b;
}

/* The profile holds the ids that its process saw, which in a container are not the host's. */
static bool has_ids(const struct hb_thread *thread, const struct hb_profile *profile, int64_t tid)
{
	if (thread->facts && thread->facts->ns_tid > 0)
		return thread->facts->ns_tid == tid && agree(thread->facts->ns_pid, profile->pid);
	return thread->tid == tid && agree(thread->pid, profile->pid);
}

static bool lives_during(const struct hb_thread *thread, struct hb_range range)
{
	return thread->born_ns < range.end_ns &&
	       (thread->died_ns == HB_UNKNOWN || thread->died_ns > range.start_ns);
}

/* Ftrace text has no process ids, but then the match was by the host's own ids. */
static void learn_pid(struct hb_thread *thread, const struct hb_profile *profile,
		      const struct hb_lane *lane)
{
	if (!thread->pid && thread->tid == lane->tid && profile->pid != HB_UNKNOWN)
		thread->pid = (int32_t)profile->pid;
}

static void match_lane(struct hb_job *job, const struct hb_profile *profile, struct hb_lane *lane)
{
	const struct hb_trace *trace = job->trace;
	struct fit best = { 0 };
	int nr_candidates = 0;
	int nr_fitting = 0;
	int runner_up_misses = INT32_MAX;

	for (uint32_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];

		if (!has_ids(thread, profile, lane->tid) || !lives_during(thread, profile->range))
			continue;

		struct fit fit = measure_fit(job, profile, lane, i);
		if (nr_candidates++ == 0 || fit.nr_running > best.nr_running) {
			runner_up_misses = nr_fitting > 0 ? best.nr_not_running : INT32_MAX;
			best = fit;
			lane->thread = i;
		} else if (fit.nr_running > 0) {
			runner_up_misses = (int)hb_min(runner_up_misses, fit.nr_not_running);
		}
		nr_fitting += fit.nr_running > 0;
	}

	/* Two containers can use the same ids; then the other must be clearly worse. */
	bool is_ambiguous = nr_candidates > 1 &&
			    (nr_fitting == 0 || runner_up_misses <= 2 * best.nr_not_running);
	if (is_ambiguous || is_refuted(best))
		lane->thread = HB_NONE;
	if (lane->thread != HB_NONE)
		learn_pid(&trace->threads.items[lane->thread], profile, lane);
	if (lane->thread != HB_NONE || !hb_lane_dispatches(lane))
		return;

	const char *reason = "is not in the trace. If the job ran in a container, run 'hbtrace "
			     "record' on the host, which saves the container's ids";
	if (is_refuted(best))
		reason = "was off the CPU, says the trace, when most of its ops began: it ran on "
			 "CPUs that were not recorded, or the clocks or ids do not belong together";
	else if (is_ambiguous)
		reason = "fits threads of several containers";
	hb_warn(&job->warnings, "%s: thread %" PRId64 " %s. Its time counts as unknown",
		profile->path, lane->tid, reason);
}

static bool are_rivals(const struct hb_profile *a, const struct hb_profile *b)
{
	bool ranks_differ = a->rank != HB_UNKNOWN && b->rank != HB_UNKNOWN && a->rank != b->rank;
	bool hosts_differ = a->host_name && b->host_name && strcmp(a->host_name, b->host_name) != 0;

	if (!(ranks_differ || hosts_differ) || hb_range_ns(hb_range_clip(a->range, b->range)) <= 0)
		return false;
	HB_EACH(ours, &a->lanes) {
		for (size_t i = 0; ours->thread != HB_NONE && i < b->lanes.nr; i++) {
			if (b->lanes.items[i].thread == ours->thread)
				return true;
		}
	}
	return false;
}

static bool is_of_traced_host(const struct hb_job *job, const struct hb_profile *profile)
{
	const struct hb_snapshot *snapshot = job->trace->snapshot;

	return snapshot && snapshot->host_name && profile->host_name &&
	       strcmp(snapshot->host_name, profile->host_name) == 0;
}

/* Containers on different hosts use the same ids, but one thread cannot serve two ranks at once. */
static bool is_outclaimed(const struct hb_job *job, const struct hb_profile *profile)
{
	HB_EACH(other, &job->profiles) {
		if (are_rivals(profile, *other) &&
		    (!is_of_traced_host(job, profile) || is_of_traced_host(job, *other)))
			return true;
	}
	return false;
}

static int drop_rival_claims(struct hb_job *job)
{
	HB_VEC(struct hb_profile *) losers = { 0 };

	HB_TRY(HB_RESERVE(&losers, job->profiles.nr));
	HB_EACH(profile, &job->profiles) {
		if (is_outclaimed(job, *profile))
			losers.items[losers.nr++] = *profile;
	}
	HB_EACH(profile, &losers) {
		HB_EACH(lane, &(*profile)->lanes)
			lane->thread = HB_NONE;
		hb_warn(&job->warnings,
			"%s: has the same thread ids as another rank, so its time counts as "
			"unknown; give only the profiles of the host that was recorded",
			(*profile)->path);
	}
	free(losers.items);
	return 0;
}

int hb_match_threads(struct hb_job *job)
{
	HB_EACH(profile, &job->profiles) {
		if (!hb_job_traces(job, *profile))
			continue;
		HB_EACH(lane, &(*profile)->lanes) {
			if (lane->kind == HB_LANE_THREAD)
				match_lane(job, *profile, lane);
		}
	}
	return drop_rival_claims(job);
}
