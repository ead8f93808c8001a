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

static int mark_lane(struct hb_activities *activities, uint32_t index)
{
	const struct hb_lane *lane = &activities->profile->lanes.items[index];
	const struct hb_span *spans = activities->profile->spans.items;
	struct hb_tiers *tiers = calloc(1, sizeof(*tiers));

	activities->lanes.items[index].tiers = tiers;
	if (!tiers)
		return -ENOMEM;
	for (int tier = 0; tier < HB_NR_NESTS; tier++)
		tiers->nests[tier] =
			(struct hb_nest){ .spans = spans, .after_end = activities->after_end };
	for (uint32_t i = lane->first_span; i < lane->first_span + lane->nr_spans; i++) {
		enum hb_tier tier = tier_of(spans[i].kind);

		if (tier != HB_NR_TIERS)
			HB_TRY(hb_nest_add(&tiers->nests[tier], i));
	}
	for (int tier = 0; tier < HB_NR_NESTS; tier++)
		HB_TRY(hb_nest_end(&tiers->nests[tier]));
	return 0;
}

int hb_activities_build(struct hb_activities *activities)
{
	const struct hb_profile *profile = activities->profile;

	activities->after_end = calloc(profile->spans.nr + 1, sizeof(uint32_t));
	if (!activities->after_end)
		return -ENOMEM;
	HB_TRY(HB_EXTEND(&activities->lanes, profile->lanes.nr));
	for (uint32_t i = 0; i < profile->lanes.nr; i++) {
		if (profile->lanes.items[i].kind == HB_LANE_THREAD)
			HB_TRY(mark_lane(activities, i));
	}
	return 0;
}

static void free_tiers(struct hb_tiers *tiers)
{
	for (size_t i = 0; tiers && i < HB_COUNT(tiers->nests); i++)
		hb_nest_free(&tiers->nests[i]);
	for (size_t i = 0; tiers && i < HB_COUNT(tiers->tracks); i++)
		hb_track_free(&tiers->tracks[i]);
	free(tiers);
}

void hb_activities_free(struct hb_activities *activities)
{
	HB_EACH(lane, &activities->lanes)
		free_tiers(lane->tiers);
	free(activities->after_end);
	activities->after_end = NULL;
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

struct hb_piece hb_span_before(struct hb_activities *activities, uint32_t lane, enum hb_tier tier,
			       int64_t time_ns)
{
	return hb_nest_before(&activities->lanes.items[lane].tiers->nests[tier], time_ns);
}

static inline struct hb_piece piece_before(struct hb_tiers *tiers, enum hb_tier tier,
					   int64_t time_ns)
{
	return tier < HB_NR_NESTS ? hb_nest_before(&tiers->nests[tier], time_ns)
				  : hb_track_before(&tiers->tracks[tier - HB_NR_NESTS], time_ns);
}

static inline uint32_t look(struct hb_tiers *tiers, enum hb_tier tier, int64_t time_ns,
			    struct hb_activity *activity)
{
	struct hb_piece piece = piece_before(tiers, tier, time_ns);

	activity->since_ns = hb_max(activity->since_ns, piece.range.start_ns);
	return piece.value;
}

static void add_inferences(struct hb_tiers *tiers, int64_t time_ns, struct hb_activity *activity)
{
	bool is_stalled = look(tiers, HB_TIER_STALLED, time_ns, activity) != HB_NONE;

	activity->slow_consumer = look(tiers, HB_TIER_BLOCKED, time_ns, activity);
	if (activity->cause == HB_CAUSE_UNKNOWN &&
	    (is_stalled || activity->slow_consumer != HB_NONE))
		activity->cause = HB_CAUSE_QUEUE_FULL;
	activity->blocked_producer = look(tiers, HB_TIER_BACKED_UP, time_ns, activity);
	activity->woken_consumer = look(tiers, HB_TIER_WAKING, time_ns, activity);
	activity->working_lane = look(tiers, HB_TIER_TURN, time_ns, activity);
}

struct hb_activity hb_activity_before(struct hb_activities *activities, uint32_t lane,
				      int64_t time_ns)
{
	struct hb_tiers *tiers = activities->lanes.items[lane].tiers;
	struct hb_piece range = piece_before(tiers, HB_TIER_RANGE, time_ns);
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
		activity.op = look(tiers, tier, time_ns, &activity);
	if (activities->lanes.items[lane].has_inferences)
		add_inferences(tiers, time_ns, &activity);
	if (activity.op == HB_NONE)
		activity.op = range.value;
	return activity;
}

struct hb_piece hb_dequeue_before(struct hb_activities *activities, uint32_t lane, int64_t time_ns)
{
	return hb_span_before(activities, lane, HB_TIER_DEQUEUE, time_ns);
}

static inline bool is_empty(struct hb_tiers *tiers, enum hb_tier tier, struct hb_range range)
{
	struct hb_piece piece = piece_before(tiers, tier, range.end_ns);

	return piece.value == HB_NONE && piece.range.start_ns <= range.start_ns;
}

bool hb_has_only_work(struct hb_activities *activities, uint32_t lane, struct hb_range range)
{
	const struct hb_lane_activities *row = &activities->lanes.items[lane];

	return is_empty(row->tiers, HB_TIER_RANGE, range) &&
	       (!row->has_inferences || (is_empty(row->tiers, HB_TIER_BLOCKED, range) &&
					 is_empty(row->tiers, HB_TIER_STALLED, range) &&
					 is_empty(row->tiers, HB_TIER_TURN, range)));
}
