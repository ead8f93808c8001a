/*
 * Only dispatch threads have lines. A sleep that another thread ended keeps its length, unless the
 * trace shows what set that thread to work: then it ends as long after that as it did.
 */
#include "analyze/replay/build.h"
#include "analyze/sleeps.h"

/* Bounds the search behind one sleep. */
#define MAX_STINTS 4096

struct search {
	const struct hb_builder *builder;
	int64_t asleep_ns; /* when the dispatch thread began to wait */
	int nr_stints;
	struct hb_point origin;
};

enum outcome {
	WAS_BUSY,  /* throughout the range */
	WAS_ASKED, /* by a dispatch thread, at origin */
	WAS_FREE,  /* it began by itself, or the trace does not say */
};

static enum outcome find_origin(struct search *search, uint32_t thread, struct hb_range range,
				int depth)
{
	const struct hb_job *job = search->builder->job;

	while (hb_range_ns(range) > 0) {
		struct hb_stint stint = hb_timeline_state(job->timeline, thread, range.end_ns);
		struct hb_range part = hb_range_clip(stint.range, range);

		if (search->nr_stints++ == MAX_STINTS || stint.state == HB_STATE_UNKNOWN)
			return WAS_FREE;
		range.end_ns = part.start_ns;
		if (!hb_is_asleep(stint.state))
			continue;
		if (stint.waker.kind != HB_WAKER_THREAD) {
			bool is_timer =
				stint.waker.kind != HB_WAKER_INTERRUPT ||
				hb_cause_of_wake(job->trace, stint.waker.index) == HB_CAUSE_SLEEP;

			if (is_timer && stint.state == HB_STATE_SLEEPING &&
			    part.end_ns <= search->asleep_ns)
				return WAS_FREE;
			continue;
		}

		uint32_t lane =
			hb_dispatch_lane(search->builder->device->profile, stint.waker.index);
		if (lane != HB_NONE) {
			search->origin = (struct hb_point){ lane, part.end_ns };
			return WAS_ASKED;
		}
		if (depth < HB_MAX_CHAIN && !hb_is_kernel_thread(job->trace, stint.waker.index)) {
			enum outcome outcome =
				find_origin(search, stint.waker.index, part, depth + 1);

			if (outcome != WAS_BUSY)
				return outcome;
		}
	}
	return WAS_BUSY;
}

struct sleeper {
	struct hb_builder *builder;
	uint32_t lane;
	uint32_t leading_lane;
	int64_t *woken_ns; /* by thread: when it last woke this lane, or HB_UNKNOWN */
};

/* Another file links these. */
static bool is_linked(const struct sleeper *sleeper, const struct hb_activity *activity,
		      int64_t time_ns)
{
	struct hb_activities *activities = sleeper->builder->activities;
	struct hb_piece piece = hb_dequeue_before(activities, sleeper->lane, time_ns);

	if (activity->cause == HB_CAUSE_SYNC || activity->cause == HB_CAUSE_COPY ||
	    activity->cause == HB_CAUSE_QUEUE_FULL)
		return true;
	if (piece.value != HB_NONE || piece.range.end_ns == INT64_MAX)
		return false;

	uint32_t next = hb_dequeue_before(activities, sleeper->lane, piece.range.end_ns + 1).value;
	return next != HB_NONE && activities->profile->spans.items[next].link != HB_NONE;
}

static int follow(struct sleeper *sleeper, uint32_t lane, struct hb_range wait)
{
	if (lane == sleeper->lane)
		return 0;
	return hb_graph_add_wait(sleeper->builder->graph, wait.start_ns, 0,
				 hb_tight_link((struct hb_point){ lane, wait.end_ns },
					       (struct hb_point){ sleeper->lane, wait.end_ns },
					       HB_EDGE_FIXED));
}

/* Returns 1 if it linked the sleep. */
static int link_helper(struct sleeper *sleeper, uint32_t waker, struct hb_range sleep,
		       bool is_loader)
{
	struct hb_builder *builder = sleeper->builder;
	int64_t last_ns = sleeper->woken_ns[waker];
	struct search search = { .builder = builder, .asleep_ns = sleep.start_ns };
	struct hb_range since = { hb_max(last_ns, builder->device->profile->range.start_ns),
				  sleep.end_ns };
	enum outcome outcome = find_origin(&search, waker, since, 1);

	sleeper->woken_ns[waker] = sleep.end_ns;
	/* A loader that never rests sets the pace: asking earlier only makes the wait longer. */
	if (outcome == WAS_BUSY && is_loader && last_ns != HB_UNKNOWN)
		search.origin = (struct hb_point){ sleeper->lane, last_ns };
	else if (outcome != WAS_ASKED)
		return 0;
	HB_TRY(hb_graph_add_wait(builder->graph, sleep.start_ns, 0,
				 hb_tight_link(search.origin,
					       (struct hb_point){ sleeper->lane, sleep.end_ns },
					       HB_EDGE_WAKER)));
	return 1;
}

static int link_sleep(struct sleeper *sleeper, const struct hb_stint *stint)
{
	struct hb_builder *builder = sleeper->builder;
	const struct hb_profile *profile = builder->device->profile;
	struct hb_range sleep = hb_range_clip(stint->range, profile->range);
	struct hb_activity activity =
		hb_activity_before(builder->activities, sleeper->lane, sleep.end_ns);
	uint32_t waker = stint->waker.index;

	if (is_linked(sleeper, &activity, sleep.end_ns))
		return 0;
	if (stint->waker.kind == HB_WAKER_THREAD &&
	    !hb_is_kernel_thread(builder->job->trace, waker)) {
		uint32_t lane = hb_dispatch_lane(profile, waker);

		if (lane != HB_NONE && activity.cause == HB_CAUSE_UNKNOWN)
			return follow(sleeper, lane, sleep);

		int status = link_helper(sleeper, waker, sleep, activity.cause == HB_CAUSE_INPUT);
		if (status != 0)
			return (int)hb_min(status, 0);
	}
	/* An idle side thread keeps its place in the order, or it would pin the device's line. */
	return activity.op == HB_NONE && !profile->lanes.items[sleeper->lane].dequeues
		       ? follow(sleeper, sleeper->leading_lane, sleep)
		       : 0;
}

static int link_sleeps(struct sleeper *sleeper, uint32_t thread)
{
	const struct hb_job *job = sleeper->builder->job;
	struct hb_range range = sleeper->builder->device->profile->range;

	for (size_t i = 0; i < job->trace->threads.nr; i++)
		sleeper->woken_ns[i] = HB_UNKNOWN;
	for (int64_t time_ns = range.start_ns; time_ns < range.end_ns;) {
		struct hb_stint stint = hb_timeline_state(job->timeline, thread, time_ns + 1);

		/* A thread that was asleep when the trace began has no state until it is woken. */
		bool is_first =
			stint.state == HB_STATE_UNKNOWN && stint.range.start_ns == INT64_MIN;
		if ((hb_is_asleep(stint.state) || is_first) && stint.range.end_ns <= range.end_ns)
			HB_TRY(link_sleep(sleeper, &stint));
		time_ns = stint.range.end_ns;
	}
	return 0;
}

static int link_turns(struct sleeper *sleeper)
{
	struct hb_activities *activities = sleeper->builder->activities;
	struct hb_track *turns = hb_tier_track(activities, sleeper->lane, HB_TIER_TURN);

	HB_EACH_PIECE(turn, turns, HB_ALL_TIME) {
		if (turn.value != HB_NONE)
			HB_TRY(follow(sleeper, turn.value, turn.range));
	}
	return 0;
}

static uint32_t find_leading_lane(const struct hb_profile *profile)
{
	uint32_t leading = HB_NONE;

	for (uint32_t i = 0; i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (!hb_lane_produces(lane))
			continue;
		if (lane->tid == profile->pid)
			return i;
		if (leading == HB_NONE || lane->nr_spans > profile->lanes.items[leading].nr_spans)
			leading = i;
	}
	return leading;
}

int hb_link_wakes(struct hb_builder *builder)
{
	const struct hb_profile *profile = builder->device->profile;
	struct sleeper sleeper = {
		.builder = builder,
		.leading_lane = find_leading_lane(profile),
		.woken_ns = calloc(builder->job->trace ? builder->job->trace->threads.nr + 1 : 1,
				   sizeof(int64_t)),
	};
	int status = sleeper.woken_ns ? 0 : -ENOMEM;

	for (; status == 0 && sleeper.lane < profile->lanes.nr; sleeper.lane++) {
		const struct hb_lane *lane = &profile->lanes.items[sleeper.lane];

		if (hb_lane_dispatches(lane))
			status = lane->thread == HB_NONE ? link_turns(&sleeper)
							 : link_sleeps(&sleeper, lane->thread);
	}
	free(sleeper.woken_ns);
	return status;
}
