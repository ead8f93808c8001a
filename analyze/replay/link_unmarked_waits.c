/*
 * Finds where a host waited for its device with no call that says so. Taken for the host's own
 * time, such a wait would make a rank that waits for a slow peer look just as slow.
 */
#include "analyze/replay/build.h"

/* A launch that waited for room returns this soon after a task ends. */
#define RETURN_NS (50 * HB_NS_PER_US)
#define MOST_STREAMS 16
/* A thread that woke as the device drained did not sit still for less than this. */
#define LEAST_WAIT_NS (300 * HB_NS_PER_US)

/* A host far ahead of its device blocks in a launch, maybe too rarely to pass for a full stream. */
static int link_held_launch(struct hb_builder *builder, size_t at)
{
	const struct hb_profile *profile = builder->device->profile;
	const struct hb_occupant *all = builder->occupants.items;
	const struct hb_launch *launch = &profile->launches.items[all[at].launch];
	int64_t returned_ns = launch->call.end_ns;

	if (hb_range_ns(launch->call) < 2 * RETURN_NS ||
	    all[at].range.start_ns < returned_ns + RETURN_NS ||
	    hb_track_before(hb_tier_track(builder->activities, launch->lane, HB_TIER_STALLED),
			    returned_ns)
			    .value != HB_NONE)
		return 0;

	size_t nr_started = HB_COUNT_BEFORE(at, i, all[i].range.start_ns < returned_ns);
	for (size_t i = nr_started; i-- > 0 && nr_started - i <= MOST_STREAMS;) {
		int64_t room_ns = all[i].range.end_ns;

		if (room_ns <= returned_ns && returned_ns - room_ns <= RETURN_NS)
			return hb_graph_add_wait(
				builder->graph, launch->call.start_ns, 0,
				hb_tight_link(hb_on_device(builder->device, room_ns),
					      (struct hb_point){ launch->lane, returned_ns },
					      HB_EDGE_FIXED));
	}
	return 0;
}

/* The time around @time_ns in which nothing begins or ends on @lane. */
static struct hb_range lull_of(const struct hb_builder *builder, uint32_t lane, int64_t time_ns)
{
	static const enum hb_tier tiers[] = { HB_TIER_OP, HB_TIER_API, HB_TIER_FUNCTION,
					      HB_TIER_RANGE };
	const struct hb_profile *profile = builder->device->profile;
	const struct hb_lane *row = &profile->lanes.items[lane];
	uint32_t next = hb_lane_seek(profile, lane, time_ns);
	struct hb_range lull = { INT64_MIN, next < row->first_span + row->nr_spans
						    ? profile->spans.items[next].start_ns
						    : INT64_MAX };

	for (size_t i = 0; i < HB_COUNT(tiers); i++) {
		struct hb_piece piece =
			hb_span_before(builder->activities, lane, tiers[i], time_ns);

		/* The profile says what it did there. */
		if (tiers[i] == HB_TIER_RANGE && piece.value != HB_NONE)
			return (struct hb_range){ time_ns, time_ns };
		lull.start_ns = hb_max(lull.start_ns, piece.range.start_ns);
		if (piece.value != HB_NONE)
			lull.end_ns = hb_min(lull.end_ns, profile->spans.items[piece.value].end_ns);
	}
	/* An enqueue is in none of the tiers. */
	if (next > row->first_span && profile->spans.items[next - 1].end_ns < time_ns)
		lull.start_ns = hb_max(lull.start_ns, profile->spans.items[next - 1].end_ns);
	return lull;
}

/* Ascend's Level0 has no synchronises: a thread sits still through a collective, and goes on once
 * the device drains. */
static int link_drain(struct hb_builder *builder, int64_t joined_ns, int64_t drained_ns)
{
	const struct hb_profile *profile = builder->device->profile;

	for (uint32_t lane = 0; lane < profile->lanes.nr; lane++) {
		if (!hb_lane_produces(&profile->lanes.items[lane]))
			continue;

		struct hb_range lull = lull_of(builder, lane, drained_ns);
		if (lull.start_ns < builder->device->extent.start_ns ||
		    lull.start_ns > joined_ns - LEAST_WAIT_NS || lull.end_ns == INT64_MAX ||
		    lull.end_ns - drained_ns > (drained_ns - lull.start_ns) / 2)
			continue;
		HB_TRY(hb_graph_add_wait(builder->graph, lull.start_ns, 0,
					 hb_tight_link(hb_on_device(builder->device, drained_ns),
						       (struct hb_point){ lane, lull.end_ns },
						       HB_EDGE_OWN)));
	}
	return 0;
}

/* Only the first gap after a collective that held the device, and in front of a late launch. */
static int link_drains(struct hb_builder *builder)
{
	const struct hb_profile *profile = builder->device->profile;
	const struct hb_collective_links *apart = builder->apart;
	int64_t until_ns = INT64_MIN;
	int64_t joined_ns = HB_UNKNOWN;
	size_t next = 0;

	HB_EACH(task, &builder->occupants) {
		for (; next < apart->ends.nr && apart->ends.items[next].joined_ns <= until_ns;
		     next++)
			joined_ns = hb_max(joined_ns, apart->ends.items[next].joined_ns);
		if (joined_ns != HB_UNKNOWN && task->launch != HB_NONE &&
		    profile->launches.items[task->launch].call.start_ns > until_ns) {
			HB_TRY(link_drain(builder, joined_ns, until_ns));
			joined_ns = HB_UNKNOWN;
		}
		until_ns = hb_max(until_ns, task->range.end_ns);
	}
	return 0;
}

int hb_link_unmarked_waits(struct hb_builder *builder)
{
	for (size_t i = 0; i < builder->occupants.nr; i++) {
		if (builder->occupants.items[i].launch != HB_NONE)
			HB_TRY(link_held_launch(builder, i));
	}
	return link_drains(builder);
}
