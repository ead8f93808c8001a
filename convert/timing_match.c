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

/* Of a lane's candidates. */
struct field {
	size_t nr;
	const struct candidate *best;
	int runner_up_nr_gaps;
};

struct matcher {
	const struct hb_job *job;
	struct hb_profile *profile;
	HB_VEC(struct candidate) candidates; /* by lane */
	struct field *fields;		     /* by lane */
	hb_moments moments;
	hb_moments moved;
	bool has_all_cpus;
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
	/* A thread that was not alive for all between these would miss too many. */
	int64_t early_ns = moments->items[max_off] + HB_CLOCK_SLACK_NS;
	int64_t late_ns = moments->items[(int)moments->nr - 1 - max_off] - HB_CLOCK_SLACK_NS;

	for (uint32_t thread = HB_IDLE_THREAD + 1; thread < trace->threads.nr; thread++) {
		const struct hb_thread *life = &trace->threads.items[thread];

		if (life->born_ns > early_ns ||
		    (life->died_ns != HB_UNKNOWN && life->died_ns < late_ns) ||
		    !may_be(matcher, lane, thread))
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

/* After @taken was given to a lane. */
static void drop_settled_candidates(struct matcher *matcher, uint32_t taken)
{
	size_t nr_kept = 0;

	HB_EACH(candidate, &matcher->candidates) {
		const struct hb_lane *lane = &matcher->profile->lanes.items[candidate->lane];

		if (candidate->thread != taken && lane->thread == HB_NONE &&
		    may_be(matcher, lane, candidate->thread))
			matcher->candidates.items[nr_kept++] = *candidate;
	}
	matcher->candidates.nr = nr_kept;
}

static void survey_fields(struct matcher *matcher)
{
	memset(matcher->fields, 0, matcher->profile->lanes.nr * sizeof(*matcher->fields));
	HB_EACH(candidate, &matcher->candidates) {
		struct field *field = &matcher->fields[candidate->lane];
		const struct candidate *loser = candidate;

		if (field->nr++ == 0 || candidate->nr_gaps_avoided > field->best->nr_gaps_avoided) {
			loser = field->best;
			field->best = candidate;
		}
		if (loser && loser->nr_gaps_avoided > field->runner_up_nr_gaps)
			field->runner_up_nr_gaps = loser->nr_gaps_avoided;
	}
}

/* Being the last that fits proves something only if the trace cannot have missed the right one. */
static bool may_eliminate(const struct matcher *matcher, const struct candidate *candidate)
{
	const struct hb_trace *trace = matcher->job->trace;

	return matcher->has_anchor && trace->nr_loss_gaps == 0 &&
	       (matcher->has_all_cpus ||
		(matcher->pid && trace->threads.items[candidate->thread].pid == matcher->pid));
}

/* The lane's only candidate or, unless @must_be_alone, by far its best. Else NULL. */
static const struct candidate *leader_of(const struct matcher *matcher, size_t lane,
					 bool must_be_alone)
{
	const struct field *field = &matcher->fields[lane];

	if (field->nr > 1 && (must_be_alone || field->best->nr_gaps_avoided < MIN_GAPS_AVOIDED ||
			      field->best->nr_gaps_avoided < DOMINANCE * field->runner_up_nr_gaps))
		return NULL;
	return field->best;
}

static const struct candidate *find_certain(const struct matcher *matcher, bool must_be_alone)
{
	size_t nr_lanes = matcher->profile->lanes.nr;

	for (size_t lane = 0; lane < nr_lanes; lane++) {
		const struct candidate *leader = leader_of(matcher, lane, must_be_alone);
		bool is_certain = leader && (leader->nr_gaps_avoided >= MIN_GAPS_AVOIDED ||
					     may_eliminate(matcher, leader));

		for (size_t i = 0; is_certain && i < nr_lanes; i++) {
			const struct candidate *other = leader_of(matcher, i, must_be_alone);

			is_certain = !other || other == leader || other->thread != leader->thread;
		}
		if (is_certain)
			return leader;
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
	HB_EACH(lane, &matcher->profile->lanes) {
		if (lane->thread != HB_NONE)
			drop_settled_candidates(matcher, lane->thread);
	}
	for (int nr_matched = 0;; nr_matched++) {
		survey_fields(matcher);

		const struct candidate *certain = find_certain(matcher, true);
		if (!certain)
			certain = find_certain(matcher, false);
		if (!certain)
			return nr_matched;
		lanes[certain->lane].thread = certain->thread;
		note_anchor(matcher, &lanes[certain->lane]);
		drop_settled_candidates(matcher, certain->thread);
	}
}

int hb_match_by_timing(const struct hb_job *job, struct hb_profile *profile)
{
	const struct hb_trace *trace = job->trace;
	struct matcher matcher = { .job = job,
				   .profile = profile,
				   .fields = calloc(profile->lanes.nr + 1, sizeof(struct field)),
				   .has_all_cpus =
					   (trace->snapshot || trace->nr_declared_cpus > 0) &&
					   !hb_trace_lacks_cpus(trace) };
	int status = matcher.fields ? match(&matcher) : -ENOMEM;

	free(matcher.fields);
	free(matcher.candidates.items);
	free(matcher.moments.items);
	free(matcher.moved.items);
	return status;
}
