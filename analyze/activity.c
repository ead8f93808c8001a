#include "analyze/activity.h"
#include "core/error.h"

static enum hb_cause range_cause(enum hb_span_kind kind)
{
	switch (kind) {
	case HB_SPAN_SYNC:
		return HB_CAUSE_SYNC;
	case HB_SPAN_BLOCKING_COPY:
		return HB_CAUSE_COPY;
	case HB_SPAN_LOADER:
		return HB_CAUSE_INPUT;
	case HB_SPAN_GC:
		return HB_CAUSE_GC;
	default:
		return HB_CAUSE_UNKNOWN;
	}
}

static enum hb_tier tier_of(enum hb_span_kind kind)
{
	switch (kind) {
	case HB_SPAN_DEQUEUE:
		return HB_TIER_DEQUEUE;
	case HB_SPAN_OP:
		return HB_TIER_OP;
	case HB_SPAN_API:
	case HB_SPAN_ENQUEUE:
		return HB_TIER_API;
	case HB_SPAN_FUNCTION:
		return HB_TIER_FUNCTION;
	default:
		return range_cause(kind) != HB_CAUSE_UNKNOWN ? HB_TIER_RANGE : HB_NR_TIERS;
	}
}

struct open_spans {
	HB_VEC(uint32_t) stack;
	int64_t marked_ns;
};

/* Spans need not nest: one that ended beneath a later span just drops out. */
static int close_until(const struct hb_profile *profile, struct open_spans *open,
		       struct hb_track *track, int64_t time_ns)
{
	while (open->stack.nr > 0) {
		int64_t end_ns = profile->spans.items[*HB_LAST(&open->stack)].end_ns;

		if (end_ns > time_ns)
			break;
		open->stack.nr--;
		open->marked_ns = hb_max(open->marked_ns, end_ns);
		HB_TRY(hb_track_set(track, open->marked_ns,
				    open->stack.nr > 0 ? *HB_LAST(&open->stack) : HB_NONE));
	}
	return 0;
}

static int mark_lane(const struct hb_profile *profile, const struct hb_lane *lane,
		     struct hb_track *tiers, struct open_spans *open)
{
	for (uint32_t i = lane->first_span; i < lane->first_span + lane->nr_spans; i++) {
		const struct hb_span *span = &profile->spans.items[i];
		enum hb_tier tier = tier_of(span->kind);

		if (tier == HB_NR_TIERS)
			continue;
		HB_TRY(close_until(profile, &open[tier], &tiers[tier], span->start_ns));
		HB_TRY(HB_PUSH(&open[tier].stack, i));
		HB_TRY(hb_track_set(&tiers[tier], span->start_ns, i));
		open[tier].marked_ns = span->start_ns;
	}
	for (int tier = 0; tier < HB_NR_TIERS; tier++)
		HB_TRY(close_until(profile, &open[tier], &tiers[tier], INT64_MAX));
	return 0;
}

int hb_activities_build(struct hb_activities *activities)
{
	const struct hb_profile *profile = activities->profile;
	struct open_spans open[HB_NR_TIERS] = { 0 };
	int status = HB_EXTEND(&activities->lanes, profile->lanes.nr);

	for (size_t i = 0; status == 0 && i < profile->lanes.nr; i++) {
		if (profile->lanes.items[i].kind != HB_LANE_THREAD)
			continue;

		struct hb_track *tiers = calloc(HB_NR_TIERS, sizeof(*tiers));
		activities->lanes.items[i].tiers = tiers;
		status =
			tiers ? mark_lane(profile, &profile->lanes.items[i], tiers, open) : -ENOMEM;
	}
	for (int tier = 0; tier < HB_NR_TIERS; tier++)
		free(open[tier].stack.items);
	return status;
}

void hb_activities_free(struct hb_activities *activities)
{
	HB_EACH(lane, &activities->lanes) {
		for (int tier = 0; lane->tiers && tier < HB_NR_TIERS; tier++)
			hb_track_free(&lane->tiers[tier]);
		free(lane->tiers);
	}
	HB_EACH(queue, &activities->queues)
		free(queue->dequeues.items);
	HB_VEC_FREE(&activities->lanes);
	HB_VEC_FREE(&activities->queues);
	HB_VEC_FREE(&activities->syncs);
	hb_map_free(&activities->step_ends);
}

int hb_activities_infer(struct hb_activities *activities, uint32_t lane, enum hb_tier tier,
			struct hb_range range, uint32_t value)
{
	struct hb_track *track = hb_tier_track(activities, lane, tier);

	if (hb_range_ns(range) <= 0)
		return 0;
	activities->lanes.items[lane].has_inferences = true;
	HB_TRY(hb_track_set(track, range.start_ns, value));
	return hb_track_set(track, range.end_ns, HB_NONE);
}

static uint32_t look(struct hb_track *track, int64_t time_ns, struct hb_activity *activity)
{
	struct hb_piece piece = hb_track_before(track, time_ns);

	activity->since_ns = hb_max(activity->since_ns, piece.range.start_ns);
	return piece.value;
}

static void add_inferences(struct hb_track *tiers, int64_t time_ns, struct hb_activity *activity)
{
	bool is_stalled = look(&tiers[HB_TIER_STALLED], time_ns, activity) != HB_NONE;

	activity->slow_consumer = look(&tiers[HB_TIER_BLOCKED], time_ns, activity);
	if (activity->cause == HB_CAUSE_UNKNOWN &&
	    (is_stalled || activity->slow_consumer != HB_NONE))
		activity->cause = HB_CAUSE_QUEUE_FULL;
	activity->blocked_producer = look(&tiers[HB_TIER_BACKED_UP], time_ns, activity);
	activity->woken_consumer = look(&tiers[HB_TIER_WAKING], time_ns, activity);
	activity->working_lane = look(&tiers[HB_TIER_TURN], time_ns, activity);
}

struct hb_activity hb_activity_before(struct hb_activities *activities, uint32_t lane,
				      int64_t time_ns)
{
	struct hb_track *tiers = activities->lanes.items[lane].tiers;
	struct hb_piece range = hb_track_before(&tiers[HB_TIER_RANGE], time_ns);
	struct hb_activity activity = HB_NO_ACTIVITY;
	int last_tier = HB_TIER_FUNCTION;

	activity.since_ns = range.range.start_ns;
	/* For a synchronise or a copy, the op around it is what the user wrote. */
	if (range.value != HB_NONE) {
		activity.cause = range_cause(activities->profile->spans.items[range.value].kind);
		activity.ends_step =
			activity.cause == HB_CAUSE_SYNC && hb_ends_step(activities, range.value);
		last_tier = activity.cause == HB_CAUSE_SYNC || activity.cause == HB_CAUSE_COPY
				    ? HB_TIER_OP
				    : HB_TIER_RANGE;
	}
	for (int tier = HB_TIER_DEQUEUE; tier <= last_tier && activity.op == HB_NONE; tier++)
		activity.op = look(&tiers[tier], time_ns, &activity);
	if (activities->lanes.items[lane].has_inferences)
		add_inferences(tiers, time_ns, &activity);
	if (activity.op == HB_NONE)
		activity.op = range.value;
	return activity;
}

struct hb_piece hb_dequeue_before(struct hb_activities *activities, uint32_t lane, int64_t time_ns)
{
	return hb_track_before(&activities->lanes.items[lane].tiers[HB_TIER_DEQUEUE], time_ns);
}
