#include "analyze/blame.h"
#include "analyze/queue.h"

/* A task that starts this soon after another on its stream was waiting for that one. */
#define BACK_TO_BACK_NS (20 * HB_NS_PER_US)
/* An event wait ends this near to its record. JSON has no link between the two. */
#define EVENT_MATCH_NS (5 * HB_NS_PER_US)
/* Tasks of no length could hand over to each other for ever. */
#define MAX_EVENT_HOPS 64

/* A GPU takes microseconds between a graph's nodes, and some profilers leave nodes out. */
#define LONGEST_GRAPH_GAP_NS (100 * HB_NS_PER_US)

/* What is left to explain is rest; each step moves its end back. */
struct cursor {
	struct hb_walk *walk;
	const struct hb_span *spans;
	uint32_t device;
	struct hb_range rest;
	bool is_clock_suspect;
	bool may_hide_nodes;
};

static struct hb_range take_back_to(struct cursor *cursor, int64_t time_ns)
{
	struct hb_range part = { hb_max(hb_min(time_ns, cursor->rest.end_ns),
					cursor->rest.start_ns),
				 cursor->rest.end_ns };

	cursor->rest.end_ns = part.start_ns;
	return part;
}

static int give_up_back_to(struct cursor *cursor, int64_t time_ns, enum hb_blind_spot spot)
{
	return hb_charge_unknown(cursor->walk, spot, take_back_to(cursor, time_ns));
}

/* @cause is `launch` or `device_wait`: both compare the device's clock with the host's. */
static int charge_back_to(struct cursor *cursor, int64_t time_ns, enum hb_cause cause)
{
	if (cursor->is_clock_suspect)
		return give_up_back_to(cursor, time_ns, HB_BLIND_DEVICE_CLOCK);
	if (cursor->may_hide_nodes && cause == HB_CAUSE_DEVICE_WAIT)
		return give_up_back_to(cursor, time_ns, HB_BLIND_GRAPH_GAP);
	return hb_charge_device(cursor->walk, cause, take_back_to(cursor, time_ns));
}

static int explain_back_to(struct cursor *cursor, int64_t time_ns)
{
	return hb_explain_lane(cursor->walk, take_back_to(cursor, time_ns));
}

static void hand_over(struct hb_walk *walk, uint32_t lane)
{
	/* A chain of queues this long is not real; its middle matters least. */
	walk->chain.length -= walk->chain.length == HB_MAX_CHAIN / 2;
	hb_walk_enter(walk, lane);
}

/* At the start of a dequeue: a consumer that had nothing to take hands over to the producer. */
static int cross_queue(struct cursor *cursor, const struct hb_span *dequeue, uint32_t *lane)
{
	struct hb_walk *walk = cursor->walk;
	struct hb_handover item = hb_queue_handover(walk->job, walk->activities, dequeue);

	/* A spinning consumer looks busy, so without the link we cannot tell who was late. */
	if (item.pushed_ns == HB_UNKNOWN)
		return give_up_back_to(cursor, item.free_since_ns, HB_BLIND_NO_ENQUEUE);
	HB_TRY(explain_back_to(cursor, hb_max(item.pushed_ns, item.free_since_ns)));
	if (item.pushed_ns > item.free_since_ns) {
		*lane = cursor->spans[dequeue->link].lane;
		hand_over(walk, *lane);
	}
	return 0;
}

static int walk_host(struct cursor *cursor, const struct hb_launch *launch)
{
	struct hb_walk *walk = cursor->walk;
	uint32_t lane = launch->lane;
	/* The dequeue that made the call may begin in the same nanosecond. */
	int64_t look_ns = launch->call.start_ns + 1;

	walk->launch_call = launch->call;
	hand_over(walk, lane);
	for (; hb_range_ns(cursor->rest) > 0; look_ns = cursor->rest.end_ns) {
		struct hb_piece piece = hb_dequeue_before(walk->activities, lane, look_ns);

		if (piece.value == HB_NONE) {
			HB_TRY(explain_back_to(cursor, piece.range.start_ns));
		} else {
			HB_TRY(explain_back_to(cursor, cursor->spans[piece.value].start_ns));
			HB_TRY(cross_queue(cursor, &cursor->spans[piece.value], &lane));
		}
	}
	return 0;
}

static bool is_stream(const struct cursor *cursor, const struct hb_lane *lane)
{
	return lane->kind == HB_LANE_STREAM && lane->device == cursor->device;
}

/* The device's latest task that starts in @starts, of @kind unless that is HB_SPAN_OTHER. */
static uint32_t latest_task(const struct cursor *cursor, struct hb_range starts,
			    enum hb_span_kind kind, uint32_t skipped_lane)
{
	const struct hb_profile *profile = cursor->walk->profile;
	uint32_t found = HB_NONE;

	for (uint32_t lane = 0; lane < profile->lanes.nr; lane++) {
		if (lane == skipped_lane || !is_stream(cursor, &profile->lanes.items[lane]))
			continue;
		for (uint32_t i = hb_lane_seek(profile, lane, starts.end_ns);
		     i-- > profile->lanes.items[lane].first_span &&
		     cursor->spans[i].start_ns >= starts.start_ns;) {
			const struct hb_span *span = &cursor->spans[i];

			if (!hb_span_is_task(span) || (kind != HB_SPAN_OTHER && span->kind != kind))
				continue;
			if (found == HB_NONE || span->start_ns > cursor->spans[found].start_ns)
				found = i;
			break;
		}
	}
	return found;
}

/* The task before @task on its stream. A collective has none of its own, but its first part has. */
static uint32_t predecessor(const struct cursor *cursor, uint32_t task)
{
	const struct hb_profile *profile = cursor->walk->profile;
	int64_t start_ns = cursor->spans[task].start_ns;

	if (cursor->spans[task].kind == HB_SPAN_COLLECTIVE)
		task = latest_task(cursor, (struct hb_range){ start_ns, start_ns + 1 },
				   HB_SPAN_OTHER, HB_NONE);
	if (task == HB_NONE)
		return HB_NONE;

	uint32_t first = profile->lanes.items[cursor->spans[task].lane].first_span;
	while (task-- > first) {
		const struct hb_span *span = &cursor->spans[task];

		/* Collectives that start in the same nanosecond would lead to each other for ever.
		 */
		if (hb_span_is_task(span) &&
		    (span->kind != HB_SPAN_COLLECTIVE || span->start_ns < start_ns))
			return task;
	}
	return HB_NONE;
}

static const struct hb_launch *launch_of(const struct cursor *cursor, uint32_t task)
{
	uint32_t link = cursor->spans[task].link;

	return link == HB_NONE ? NULL : &cursor->walk->profile->launches.items[link];
}

/* Whether @task was ready, and waiting for @before to end. */
static bool was_held(const struct cursor *cursor, uint32_t task, uint32_t before)
{
	const struct hb_launch *launch = launch_of(cursor, task);
	int64_t end_ns = cursor->spans[before].end_ns;
	bool follows_at_once = cursor->spans[task].start_ns - end_ns <= BACK_TO_BACK_NS;

	if (!launch)
		return follows_at_once || cursor->spans[task].in_graph;
	return launch->call.end_ns <= end_ns || (launch->call.start_ns < end_ns && follows_at_once);
}

/* Charges the time of a task that is not busy, or hands over to the record that it waited for. */
static int pass_task(struct cursor *cursor, uint32_t *task, int *nr_event_hops)
{
	const struct hb_span *span = &cursor->spans[*task];

	HB_TRY(charge_back_to(cursor, span->end_ns, HB_CAUSE_DEVICE_WAIT));
	if (span->kind == HB_SPAN_COPY)
		return hb_charge_copy(cursor->walk, take_back_to(cursor, span->start_ns), *task);
	if (span->kind == HB_SPAN_EVENT_WAIT && (*nr_event_hops)++ < MAX_EVENT_HOPS) {
		struct hb_range near_end = { hb_max(span->end_ns - EVENT_MATCH_NS,
						    span->start_ns + 1),
					     span->end_ns + EVENT_MATCH_NS };
		uint32_t record = latest_task(cursor, near_end, HB_SPAN_EVENT_RECORD, span->lane);

		if (record != HB_NONE && span->end_ns - span->start_ns > EVENT_MATCH_NS)
			*task = record;
	}
	return charge_back_to(cursor, cursor->spans[*task].start_ns, HB_CAUSE_DEVICE_WAIT);
}

/* Nothing on the device held @task back. */
static int follow_launch(struct cursor *cursor, uint32_t task)
{
	const struct hb_launch *launch = task == HB_NONE ? NULL : launch_of(cursor, task);

	if (!launch && task != HB_NONE && cursor->spans[task].in_graph)
		return charge_back_to(cursor, INT64_MIN, HB_CAUSE_DEVICE_WAIT);
	if (!launch)
		return give_up_back_to(cursor, INT64_MIN, HB_BLIND_NO_LAUNCH);
	if (launch->call.end_ns < cursor->rest.start_ns - BACK_TO_BACK_NS)
		return charge_back_to(cursor, INT64_MIN, HB_CAUSE_DEVICE_WAIT);
	/* The task is handed over inside the call, where the thread can still be preempted. */
	HB_TRY(charge_back_to(cursor, launch->call.end_ns, HB_CAUSE_LAUNCH));
	return walk_host(cursor, launch);
}

static bool is_long(const struct hb_bubble *bubble)
{
	return hb_range_ns(bubble->range) > LONGEST_GRAPH_GAP_NS;
}

bool hb_may_lack_graph_nodes(const struct hb_device_report *device)
{
	const struct hb_profile *profile = device->profile;
	int64_t gaps_ns = 0;

	HB_EACH(bubble, &device->bubbles) {
		if (bubble->ended_by != HB_NONE &&
		    profile->spans.items[bubble->ended_by].in_graph && is_long(bubble))
			gaps_ns += hb_range_ns(bubble->range);
	}
	return gaps_ns > device->span_ns / 100 &&
	       strcmp(profile->devices.items[device->device].kind, "GPU") == 0;
}

int hb_blame_bubble(struct hb_walk *walk, uint32_t device, const struct hb_bubble *bubble)
{
	struct cursor cursor = { walk,
				 walk->profile->spans.items,
				 device,
				 bubble->range,
				 bubble->is_clock_suspect,
				 walk->may_lack_graph_nodes && is_long(bubble) };
	uint32_t task = bubble->ended_by;
	int nr_event_hops = 0;

	walk->chain.length = 0;
	/* The window can end with a copy or a marker, not with work. */
	if (task == HB_NONE) {
		task = latest_task(
			&cursor,
			(struct hb_range){ bubble->range.start_ns, bubble->range.end_ns + 1 },
			HB_SPAN_OTHER, HB_NONE);
		if (task != HB_NONE)
			HB_TRY(pass_task(&cursor, &task, &nr_event_hops));
	}
	while (task != HB_NONE && hb_range_ns(cursor.rest) > 0) {
		uint32_t before = predecessor(&cursor, task);

		if (before == HB_NONE || !was_held(&cursor, task, before))
			break;
		task = before;
		HB_TRY(pass_task(&cursor, &task, &nr_event_hops));
	}
	return hb_range_ns(cursor.rest) > 0 ? follow_launch(&cursor, task) : 0;
}
