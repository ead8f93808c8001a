#include "analyze/activity.h"
#include "core/error.h"

/* Each tier has a track of its innermost span. The first of the last four that is open names the
 * work. */
enum tier {
	RANGE,
	DEQUEUE,
	OP,
	API,
	FUNCTION,
	NR_TIERS
};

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

static enum tier tier_of(enum hb_span_kind kind)
{
	switch (kind) {
	case HB_SPAN_DEQUEUE:
		return DEQUEUE;
	case HB_SPAN_OP:
		return OP;
	case HB_SPAN_API:
	case HB_SPAN_ENQUEUE:
		return API;
	case HB_SPAN_FUNCTION:
		return FUNCTION;
	default:
		return range_cause(kind) != HB_CAUSE_UNKNOWN ? RANGE : NR_TIERS;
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
		enum tier tier = tier_of(span->kind);

		if (tier == NR_TIERS)
			continue;
		HB_TRY(close_until(profile, &open[tier], &tiers[tier], span->start_ns));
		HB_TRY(HB_PUSH(&open[tier].stack, i));
		HB_TRY(hb_track_set(&tiers[tier], span->start_ns, i));
		open[tier].marked_ns = span->start_ns;
	}
	for (int tier = 0; tier < NR_TIERS; tier++)
		HB_TRY(close_until(profile, &open[tier], &tiers[tier], INT64_MAX));
	return 0;
}

int hb_activities_build(struct hb_activities *activities)
{
	const struct hb_profile *profile = activities->profile;
	struct open_spans open[NR_TIERS] = { 0 };
	int status = HB_EXTEND(&activities->lanes, profile->lanes.nr);

	for (size_t i = 0; status == 0 && i < profile->lanes.nr; i++) {
		if (profile->lanes.items[i].kind != HB_LANE_THREAD)
			continue;

		struct hb_track *tiers = calloc(NR_TIERS, sizeof(*tiers));
		activities->lanes.items[i].tiers = tiers;
		status =
			tiers ? mark_lane(profile, &profile->lanes.items[i], tiers, open) : -ENOMEM;
	}
	for (int tier = 0; tier < NR_TIERS; tier++)
		free(open[tier].stack.items);
	return status;
}

void hb_activities_free(struct hb_activities *activities)
{
	HB_EACH(lane, &activities->lanes) {
		for (int tier = 0; lane->tiers && tier < NR_TIERS; tier++)
			hb_track_free(&lane->tiers[tier]);
		free(lane->tiers);
	}
	HB_VEC_FREE(&activities->lanes);
}

struct hb_activity hb_activity_before(struct hb_activities *activities, uint32_t lane,
				      int64_t time_ns)
{
	struct hb_track *tiers = activities->lanes.items[lane].tiers;
	struct hb_piece range = hb_track_before(&tiers[RANGE], time_ns);
	struct hb_activity activity = { range.range.start_ns, HB_NONE, HB_CAUSE_UNKNOWN };
	int last_tier = FUNCTION;

	/* For a synchronise or a copy, the op around it is what the user wrote. */
	if (range.value != HB_NONE) {
		activity.cause = range_cause(activities->profile->spans.items[range.value].kind);
		last_tier = activity.cause == HB_CAUSE_SYNC || activity.cause == HB_CAUSE_COPY
				    ? OP
				    : RANGE;
	}
	for (int tier = DEQUEUE; tier <= last_tier && activity.op == HB_NONE; tier++) {
		struct hb_piece piece = hb_track_before(&tiers[tier], time_ns);

		activity.since_ns = hb_max(activity.since_ns, piece.range.start_ns);
		activity.op = piece.value;
	}
	if (activity.op == HB_NONE)
		activity.op = range.value;
	return activity;
}

struct hb_piece hb_dequeue_before(struct hb_activities *activities, uint32_t lane, int64_t time_ns)
{
	return hb_track_before(&activities->lanes.items[lane].tiers[DEQUEUE], time_ns);
}
