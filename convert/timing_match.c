/*
 * A thread "fits" a lane if it was on a CPU whenever a span began or ended. One that is always
 * there fits every lane, so a fit is evidence only as far as the spans avoid the thread's gaps.
 * That is measured by moving the spans and counting the gaps that they then fall into.
 */
#include "convert/timing_match.h"
#include "convert/id_match.h"

#define MAX_SPANS 2048
#define MIN_MOMENTS 16
/* Spans that the profiler's stop cut short end at a time that is not their thread's. */
#define MOMENTS_PER_EXCUSED_MISS 200
/* If chance would hit this many gaps, it avoids them all once in e^10 = 22,000 tries. */
#define MIN_GAPS_AVOIDED 10
/* How many times the evidence for a thread must exceed that for any other that fits. */
#define DOMINANCE 4

struct candidate {
	uint32_t lane;
	uint32_t thread;
	int nr_gaps_avoided;
};

struct matcher {
	const struct hb_job *job;
	struct hb_profile *profile;
	HB_VEC(struct candidate) candidates; /* by lane */
	hb_moments moments;
	hb_moments moved;
	bool has_anchor;   /* some lane has a thread, so the host and the clock are right */
	bool has_host_ids; /* and that thread has the lane's own id on the host */
	int32_t pid;	   /* of that thread, or 0 */
};

static void note_anchor(struct matcher *matcher, const struct hb_lane *lane)
{
	const struct hb_thread *thread = &matcher->job->trace->threads.items[lane->thread];

	matcher->has_anchor = true;
	matcher->has_host_ids |= thread->tid == lane->tid;
	if (thread->pid)
		matcher->pid = thread->pid;
	else if (hb_is_real_tid(lane->tid) && lane->tid == matcher->profile->pid)
		matcher->pid = thread->tid;
}

static bool may_be(const struct matcher *matcher, const struct hb_lane *lane, uint32_t index)
{
	const struct hb_thread *thread = &matcher->job->trace->threads.items[index];
	int64_t own_pid = matcher->profile->pid;

	if (thread->running_ns == 0 || (thread->facts && thread->facts->is_kernel) ||
	    (thread->pid && matcher->pid && thread->pid != matcher->pid))
		return false;
	if (!hb_is_real_tid(lane->tid))
		return true;
	/* Where ids are known they have had their say. */
	if (thread->ns_tid || matcher->has_host_ids)
		return false;
	return !thread->pid || own_pid <= 0 ||
	       (thread->pid == thread->tid) == (lane->tid == own_pid);
}

/* The mean over a few rotations of the lane's time, by shares that no loop's period divides. */
static int count_gaps_avoided(struct matcher *matcher, uint32_t thread)
{
	static const int per_mille[] = { 137, 293, 382, 541, 618, 853 };
	const hb_moments *moments = &matcher->moments;
	int64_t first_ns = moments->items[0];
	int64_t length_ns = *HB_LAST(moments) - first_ns + 1;
	int nr_gaps = 0;

	for (size_t turn = 0; turn < HB_COUNT(per_mille); turn++) {
		int64_t shift_ns = length_ns / 1000 * per_mille[turn];

		for (size_t i = 0; i < moments->nr; i++)
			matcher->moved.items[i] =
				first_ns + (moments->items[i] - first_ns + shift_ns) % length_ns;
		nr_gaps +=
			hb_measure_fit(matcher->job, &matcher->moved, thread, 0, INT32_MAX).nr_gaps;
	}
	return nr_gaps / (int)HB_COUNT(per_mille);
}

static int add_candidates(struct matcher *matcher, uint32_t lane_index)
{
	const struct hb_lane *lane = &matcher->profile->lanes.items[lane_index];
	const struct hb_trace *trace = matcher->job->trace;
	hb_moments *moments = &matcher->moments;

	HB_TRY(hb_lane_moments(matcher->profile, lane, trace->range, MAX_SPANS, moments));
	if (moments->nr < MIN_MOMENTS)
		return 0;
	HB_SORT(moments, hb_compare_int64);
	HB_TRY(HB_RESERVE(&matcher->moved, moments->nr));
	matcher->moved.nr = moments->nr;

	int max_off = (int)moments->nr / MOMENTS_PER_EXCUSED_MISS;
	for (uint32_t thread = HB_IDLE_THREAD + 1; thread < trace->threads.nr; thread++) {
		if (!may_be(matcher, lane, thread))
			continue;

		struct hb_fit fit = hb_measure_fit(matcher->job, moments, thread, 0, max_off);
		if (fit.nr_off > max_off || fit.nr_running < (int)moments->nr / 2)
			continue;

		/* Each excused miss is a gap that was not avoided, and far likelier by chance. */
		int nr_avoided = count_gaps_avoided(matcher, thread) - DOMINANCE * fit.nr_gaps;
		HB_TRY(HB_PUSH(
			&matcher->candidates,
			(struct candidate){ lane_index, thread, (int)hb_max(nr_avoided, 0) }));
	}
	return 0;
}

static void drop_settled_candidates(struct matcher *matcher)
{
	const struct hb_profile *profile = matcher->profile;
	size_t nr_kept = 0;

	HB_EACH(candidate, &matcher->candidates) {
		const struct hb_lane *own_lane = &profile->lanes.items[candidate->lane];
		bool is_open =
			own_lane->thread == HB_NONE && may_be(matcher, own_lane, candidate->thread);

		HB_EACH(lane, &profile->lanes)
			is_open = is_open && lane->thread != candidate->thread;
		if (is_open)
			matcher->candidates.items[nr_kept++] = *candidate;
	}
	matcher->candidates.nr = nr_kept;
}

/* Being the last that fits proves something only if the trace cannot have missed the right one. */
static bool may_eliminate(const struct matcher *matcher, const struct candidate *candidate)
{
	const struct hb_trace *trace = matcher->job->trace;
	bool has_all_cpus =
		(trace->snapshot || trace->nr_declared_cpus > 0) && !hb_trace_lacks_cpus(trace);

	return matcher->has_anchor && trace->nr_loss_gaps == 0 &&
	       (has_all_cpus ||
		(matcher->pid && trace->threads.items[candidate->thread].pid == matcher->pid));
}

/* Whether @candidate is its lane's only one or, unless @must_be_alone, by far its best. */
static bool leads_its_lane(const struct matcher *matcher, const struct candidate *candidate,
			   bool must_be_alone)
{
	HB_EACH(other, &matcher->candidates) {
		if (other != candidate && other->lane == candidate->lane &&
		    (must_be_alone || candidate->nr_gaps_avoided < MIN_GAPS_AVOIDED ||
		     candidate->nr_gaps_avoided < DOMINANCE * other->nr_gaps_avoided))
			return false;
	}
	return true;
}

static const struct candidate *find_certain(const struct matcher *matcher, bool must_be_alone)
{
	HB_EACH(candidate, &matcher->candidates) {
		bool is_certain = (candidate->nr_gaps_avoided >= MIN_GAPS_AVOIDED ||
				   may_eliminate(matcher, candidate)) &&
				  leads_its_lane(matcher, candidate, must_be_alone);

		HB_EACH(other, &matcher->candidates) {
			if (is_certain && other != candidate && other->thread == candidate->thread)
				is_certain = !leads_its_lane(matcher, other, must_be_alone);
		}
		if (is_certain)
			return candidate;
	}
	return NULL;
}

static int match(struct matcher *matcher)
{
	struct hb_lane *lanes = matcher->profile->lanes.items;

	HB_EACH(lane, &matcher->profile->lanes) {
		if (lane->thread != HB_NONE)
			note_anchor(matcher, lane);
	}
	for (uint32_t i = 0; i < matcher->profile->lanes.nr; i++) {
		if (lanes[i].kind == HB_LANE_THREAD && lanes[i].thread == HB_NONE)
			HB_TRY(add_candidates(matcher, i));
	}
	for (int nr_matched = 0;; nr_matched++) {
		drop_settled_candidates(matcher);

		const struct candidate *certain = find_certain(matcher, true);
		if (!certain)
			certain = find_certain(matcher, false);
		if (!certain)
			return nr_matched;
		lanes[certain->lane].thread = certain->thread;
		note_anchor(matcher, &lanes[certain->lane]);
	}
}

int hb_match_by_timing(const struct hb_job *job, struct hb_profile *profile)
{
	struct matcher matcher = { .job = job, .profile = profile };
	int status = match(&matcher);

	free(matcher.candidates.items);
	free(matcher.moments.items);
	free(matcher.moved.items);
	return status;
}
