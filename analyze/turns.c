/*
 * Main and autograd take turns. With no trace to show the wakes, a producer that does nothing
 * while another works is taken to be waiting for it.
 */
#include "analyze/activity.h"
#include "core/error.h"

/* Shorter pauses are the gaps between ops. */
#define LEAST_PAUSE_NS (20 * HB_NS_PER_US)

typedef HB_VEC(struct turn {
	struct hb_range range;
	uint32_t lane;
}) turns;

/* The producer that last began something in @pause, after working for at least @least_ns of it. */
static uint32_t find_worker(const struct hb_profile *profile, uint32_t idle_lane,
			    struct hb_range pause, int64_t least_ns)
{
	const struct hb_span *spans = profile->spans.items;
	uint32_t latest = HB_NONE;

	for (uint32_t lane = 0; lane < profile->lanes.nr; lane++) {
		if (lane == idle_lane || !hb_lane_produces(&profile->lanes.items[lane]))
			continue;

		uint32_t first = hb_lane_seek(profile, lane, pause.start_ns);
		uint32_t end = hb_lane_seek(profile, lane, pause.end_ns);
		if (first < end && spans[end - 1].start_ns - spans[first].start_ns >= least_ns &&
		    (latest == HB_NONE || spans[end - 1].start_ns > spans[latest].start_ns))
			latest = end - 1;
	}
	return latest == HB_NONE ? HB_NONE : spans[latest].lane;
}

static int find_pauses(struct hb_activities *activities, uint32_t lane, turns *found)
{
	const struct hb_profile *profile = activities->profile;

	for (int64_t time_ns = profile->range.end_ns; time_ns > profile->range.start_ns;) {
		struct hb_activity activity = hb_activity_before(activities, lane, time_ns);
		struct turn turn = {
			{ hb_max(activity.since_ns, profile->range.start_ns), time_ns }, HB_NONE
		};
		int64_t ns = hb_range_ns(turn.range);

		/* An annotation can stay open around the wait, but an op may be real work. */
		if (ns >= LEAST_PAUSE_NS && activity.cause == HB_CAUSE_UNKNOWN)
			turn.lane = find_worker(profile, lane, turn.range,
						activity.op == HB_NONE ? 0 : ns / 2);
		if (turn.lane != HB_NONE)
			HB_TRY(HB_PUSH(found, turn));
		time_ns = turn.range.start_ns;
	}
	return 0;
}

int hb_find_turns(struct hb_activities *activities)
{
	const struct hb_profile *profile = activities->profile;
	size_t nr_producers = 0;
	turns found = { 0 };
	int status = 0;

	HB_EACH(lane, &profile->lanes)
		nr_producers += hb_lane_produces(lane);
	for (uint32_t i = 0; status == 0 && nr_producers > 1 && i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (hb_lane_produces(lane) && lane->thread == HB_NONE)
			status = find_pauses(activities, i, &found);
		for (; status == 0 && found.nr > 0; found.nr--)
			status = hb_activities_infer(activities, i, HB_TIER_TURN,
						     HB_LAST(&found)->range, HB_LAST(&found)->lane);
	}
	free(found.items);
	return status;
}
