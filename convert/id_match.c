#include "convert/id_match.h"

#define MAX_SPANS 65536

/* A thread that has a lane's ids. */
struct candidate {
	int32_t home;
	uint32_t lane;
	uint32_t thread;
	struct hb_fit fit;
};

struct matcher {
	const struct hb_job *job;
	const struct hb_profile *profile;
	hb_thread_list threads;		     /* that have some lane's id */
	HB_VEC(struct candidate) candidates; /* by home, then lane */
	hb_moments moments;
};

/* Keeps the best of several fits, and whether it is clearly the best. Start zeroed. */
struct contest {
	struct hb_fit best;
	int nr_entries;
	bool has_rival;
	int rival_nr_off; /* the fewest of any other entry that ran at all */
};

static bool agree(int64_t a, int64_t b)
{
	return a <= 0 || b <= 0 || a == b;
}

bool hb_thread_has_ids(const struct hb_thread *thread, const struct hb_profile *profile,
		       const struct hb_lane *lane)
{
	if (lane->kind != HB_LANE_THREAD || lane->tid <= 0)
		return false;
	if (thread->ns_tid)
		return thread->ns_tid == lane->tid && agree(thread->ns_pid, profile->pid);
	return thread->tid == lane->tid && agree(thread->pid, profile->pid);
}

int hb_list_threads_with_ids(const struct hb_trace *trace, const struct hb_profile *profile,
			     hb_thread_list *threads)
{
	struct hb_map is_lane_id = { 0 };
	int status = 0;

	HB_EACH(lane, &profile->lanes) {
		if (status == 0 && lane->kind == HB_LANE_THREAD)
			status = hb_map_put(&is_lane_id, (uint64_t)lane->tid, true);
	}
	for (uint32_t i = HB_IDLE_THREAD + 1; status == 0 && i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];
		int32_t tid = thread->ns_tid ? thread->ns_tid : thread->tid;

		if (hb_map_get(&is_lane_id, (uint64_t)tid) != HB_NONE)
			status = HB_PUSH(threads, i);
	}
	hb_map_free(&is_lane_id);
	return status;
}

int32_t hb_thread_home(const struct hb_thread *thread)
{
	if (!thread->ns_tid || thread->ns_tid == thread->tid)
		return HB_ON_HOST;
	return thread->pid ? thread->pid : -1;
}

bool hb_trace_lacks_cpus(const struct hb_trace *trace)
{
	const struct hb_snapshot *snapshot = trace->snapshot;
	struct hb_cpuset recorded;

	if (snapshot && snapshot->recorded_cpus &&
	    hb_cpuset_parse(snapshot->recorded_cpus, &recorded))
		return (size_t)hb_cpuset_count(&recorded) < snapshot->cpus.nr;
	return hb_cpuset_count(&trace->cpus) < trace->nr_declared_cpus;
}

static bool lives_during(const struct hb_thread *thread, struct hb_range range)
{
	return thread->born_ns < range.end_ns &&
	       (thread->died_ns == HB_UNKNOWN || thread->died_ns > range.start_ns);
}

static int sample(struct matcher *matcher, uint32_t lane)
{
	return hb_lane_moments(matcher->profile, &matcher->profile->lanes.items[lane],
			       matcher->job->trace->range, MAX_SPANS, &matcher->moments);
}

static int add_candidates(struct matcher *matcher, uint32_t lane)
{
	const struct hb_profile *profile = matcher->profile;
	const struct hb_trace *trace = matcher->job->trace;

	HB_TRY(sample(matcher, lane));
	HB_EACH(index, &matcher->threads) {
		const struct hb_thread *thread = &trace->threads.items[*index];

		if (!hb_thread_has_ids(thread, profile, &profile->lanes.items[lane]) ||
		    !lives_during(thread, profile->range))
			continue;

		struct hb_fit fit =
			hb_measure_fit(matcher->job, &matcher->moments, *index, 0, INT32_MAX);
		HB_TRY(HB_PUSH(&matcher->candidates,
			       (struct candidate){ hb_thread_home(thread), lane, *index, fit }));
	}
	return 0;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;

	if (a->home != b->home)
		return hb_compare(a->home, b->home);
	return a->lane != b->lane ? hb_compare(a->lane, b->lane) : hb_compare(a->thread, b->thread);
}

/* Returns whether @fit is the best so far. */
static bool enter(struct contest *contest, struct hb_fit fit)
{
	bool is_best = contest->nr_entries++ == 0 || fit.nr_running > contest->best.nr_running;
	struct hb_fit loser = is_best ? contest->best : fit;

	if (loser.nr_running > 0 && (!contest->has_rival || loser.nr_off < contest->rival_nr_off)) {
		contest->has_rival = true;
		contest->rival_nr_off = loser.nr_off;
	}
	if (is_best)
		contest->best = fit;
	return is_best;
}

static bool is_undecided(const struct contest *contest)
{
	return contest->nr_entries > 1 &&
	       (contest->best.nr_running == 0 ||
		(contest->has_rival && contest->rival_nr_off <= 2 * contest->best.nr_off));
}

/*
 * Gives each lane its best thread in the home that starts at candidate *@at, and moves that on to
 * the next home. Returns the sum of their fits. @matches may be NULL.
 */
static struct hb_fit match_home(const struct matcher *matcher, size_t *at,
				struct hb_id_match *matches)
{
	const struct candidate *all = matcher->candidates.items;
	int32_t home = all[*at].home;
	struct hb_fit sum = { 0 };

	while (*at < matcher->candidates.nr && all[*at].home == home) {
		uint32_t lane = all[*at].lane;
		struct hb_id_match match = { .verdict = HB_MATCH_FOUND };
		struct contest lives = { 0 };

		for (;
		     *at < matcher->candidates.nr && all[*at].home == home && all[*at].lane == lane;
		     ++*at) {
			if (enter(&lives, all[*at].fit))
				match.thread = all[*at].thread;
		}
		match.fit = lives.best;
		if (hb_fit_is_refuted(match.fit))
			match.verdict = HB_MATCH_REFUTED;
		else if (is_undecided(&lives))
			match.verdict = HB_MATCH_AMBIGUOUS;
		if (matches)
			matches[lane] = match;
		sum.nr_running += match.fit.nr_running;
		sum.nr_off += match.fit.nr_off;
	}
	return sum;
}

/* The lanes decide together, so that one with few spans goes where the others do. */
static void match_best_home(const struct matcher *matcher, struct hb_id_match *matches)
{
	struct contest homes = { 0 };
	size_t best_at = 0;

	for (size_t at = 0; at < matcher->candidates.nr;) {
		size_t home_at = at;

		if (enter(&homes, match_home(matcher, &at, NULL)))
			best_at = home_at;
	}
	match_home(matcher, &best_at, matches);
	for (size_t i = 0; is_undecided(&homes) && i < matcher->profile->lanes.nr; i++) {
		if (matches[i].verdict == HB_MATCH_FOUND)
			matches[i].verdict = HB_MATCH_AMBIGUOUS;
	}
}

/* Returns 1 if a lane fits, and would not with a clock that is slightly early or late. */
static int pins_clock(struct matcher *matcher, uint32_t lane, const struct hb_id_match *match)
{
	if (match->verdict != HB_MATCH_FOUND || match->fit.nr_far_off > 0)
		return 0;
	HB_TRY(sample(matcher, lane));
	for (int sign = -1; sign <= 1; sign += 2) {
		if (!hb_fit_is_refuted(hb_measure_fit(matcher->job, &matcher->moments,
						      match->thread, 2 * HB_FAR_OFF_NS * sign,
						      INT32_MAX)))
			return 0;
	}
	return 1;
}

/* A thread that is always on its CPU fits any clock, so one that does not fit speaks for all. */
static int spread_doubt(struct matcher *matcher, struct hb_id_match *matches)
{
	const struct hb_trace *trace = matcher->job->trace;
	size_t nr_lanes = matcher->profile->lanes.nr;
	bool has_refuted = false;

	for (size_t i = 0; i < nr_lanes; i++)
		has_refuted |= matches[i].verdict == HB_MATCH_REFUTED;
	/* In our own recording of some CPUs, the likelier reason is that it ran on others. */
	if (!has_refuted || (trace->snapshot && hb_trace_lacks_cpus(trace)))
		return 0;
	for (uint32_t i = 0; i < nr_lanes; i++) {
		int status = pins_clock(matcher, i, &matches[i]);

		if (status != 0)
			return (int)hb_min(status, 0);
	}
	for (size_t i = 0; i < nr_lanes; i++) {
		if (matches[i].verdict == HB_MATCH_FOUND)
			matches[i].verdict = HB_MATCH_DOUBTED;
	}
	return 0;
}

static int match(struct matcher *matcher, struct hb_id_match *matches)
{
	HB_TRY(hb_list_threads_with_ids(matcher->job->trace, matcher->profile, &matcher->threads));
	for (uint32_t i = 0; i < matcher->profile->lanes.nr; i++) {
		matches[i] = (struct hb_id_match){ .verdict = HB_MATCH_ABSENT, .thread = HB_NONE };
		if (matcher->profile->lanes.items[i].kind == HB_LANE_THREAD)
			HB_TRY(add_candidates(matcher, i));
	}
	if (matcher->candidates.nr == 0)
		return 0;
	HB_SORT(&matcher->candidates, compare_candidates);
	match_best_home(matcher, matches);
	return spread_doubt(matcher, matches);
}

int hb_match_by_ids(const struct hb_job *job, const struct hb_profile *profile,
		    struct hb_id_match *matches)
{
	struct matcher matcher = { .job = job, .profile = profile };
	int status = match(&matcher, matches);

	free(matcher.threads.items);
	free(matcher.candidates.items);
	free(matcher.moments.items);
	return status;
}
