#include "analyze/queue.h"

/* Of torch_npu's queue; assumed for any that the profile does not show full. */
#define USUAL_SLOTS 4095
#define FEWEST_SLOTS 2
/* Below this, a backlog may be just a consumer that is a little behind. */
#define SURE_SLOTS 64
/* An enqueue into the longest backlog was blocked if it took this many times the quickest. */
#define BLOCKED_FACTOR 4
/* Any run has a longest backlog. A full queue comes back to it. */
#define FEWEST_BLOCKED 8

/* The end of the consumer's sleep inside @enqueue, or HB_UNKNOWN. */
static int64_t wake_ns(const struct hb_job *job, const struct hb_profile *profile,
		       const struct hb_span *enqueue, const struct hb_span *dequeue)
{
	uint32_t consumer = profile->lanes.items[dequeue->lane].thread;
	int64_t time_ns = hb_min(enqueue->end_ns, dequeue->start_ns);

	while (consumer != HB_NONE && time_ns > enqueue->start_ns) {
		struct hb_stint stint = hb_timeline_state(job->timeline, consumer, time_ns);

		if (hb_is_asleep(stint.state))
			return time_ns;
		time_ns = stint.range.start_ns;
	}
	return HB_UNKNOWN;
}

struct hb_handover hb_queue_handover(const struct hb_job *job, struct hb_activities *activities,
				     const struct hb_span *dequeue)
{
	struct hb_piece before = hb_dequeue_before(activities, dequeue->lane, dequeue->start_ns);
	struct hb_handover item = { before.value == HB_NONE ? before.range.start_ns
							    : dequeue->start_ns,
				    HB_UNKNOWN };

	if (dequeue->link == HB_NONE)
		return item;

	/* A producer can be held up inside the enqueue after its push; the wake then tells when. */
	const struct hb_span *enqueue = &activities->profile->spans.items[dequeue->link];
	item.pushed_ns = wake_ns(job, activities->profile, enqueue, dequeue);
	if (item.pushed_ns == HB_UNKNOWN)
		item.pushed_ns = hb_min(enqueue->end_ns, dequeue->start_ns);
	return item;
}

bool hb_is_blocked_enqueue(struct hb_activities *activities, uint32_t span)
{
	const struct hb_span *enqueue = &activities->profile->spans.items[span];
	struct hb_piece piece = hb_track_before(
		hb_tier_track(activities, enqueue->lane, HB_TIER_BLOCKED), enqueue->end_ns);

	return piece.value != HB_NONE && piece.range.start_ns == enqueue->start_ns;
}

/* Goes through a queue's items in order. */
struct backlog {
	const struct hb_span *spans;
	const struct hb_queue *queue;
	size_t next;
	size_t nr_done;
	uint32_t enqueue;
	size_t nr_ahead; /* items not yet finished when that began */
};

static bool next_item(struct backlog *backlog)
{
	const uint32_t *dequeues = backlog->queue->dequeues.items;

	while (backlog->next < backlog->queue->dequeues.nr) {
		size_t position = backlog->next++;

		backlog->enqueue = backlog->spans[dequeues[position]].link;
		if (backlog->enqueue == HB_NONE)
			continue;
		while (backlog->nr_done < position &&
		       backlog->spans[dequeues[backlog->nr_done]].end_ns <=
			       backlog->spans[backlog->enqueue].start_ns)
			backlog->nr_done++;
		backlog->nr_ahead = position - backlog->nr_done;
		return true;
	}
	return false;
}

struct fullness {
	size_t nr_slots;
	int64_t quickest_ns;
};

/* It found every slot taken, and returned only once the oldest item was done. */
static bool was_blocked(const struct backlog *backlog, struct fullness fullness)
{
	const struct hb_span *enqueue = &backlog->spans[backlog->enqueue];
	const struct hb_span *oldest =
		&backlog->spans[backlog->queue->dequeues.items[backlog->nr_done]];

	return backlog->nr_ahead == fullness.nr_slots && fullness.nr_slots >= FEWEST_SLOTS &&
	       oldest->end_ns <= enqueue->end_ns &&
	       (enqueue->end_ns - enqueue->start_ns) / BLOCKED_FACTOR > fullness.quickest_ns;
}

static int mark_blocked(struct hb_activities *activities, struct hb_queue *queue)
{
	const struct backlog start = { .spans = activities->profile->spans.items, .queue = queue };
	uint32_t consumer = start.spans[queue->dequeues.items[0]].lane;
	struct fullness fullness = { 0, INT64_MAX };
	size_t nr_blocked = 0;
	size_t nr_at_most = 0;

	for (struct backlog at = start; next_item(&at);) {
		const struct hb_span *enqueue = &at.spans[at.enqueue];

		fullness.nr_slots =
			(size_t)hb_max((int64_t)fullness.nr_slots, (int64_t)at.nr_ahead);
		fullness.quickest_ns =
			hb_min(fullness.quickest_ns, enqueue->end_ns - enqueue->start_ns);
	}
	for (struct backlog at = start; next_item(&at);) {
		nr_blocked += was_blocked(&at, fullness);
		nr_at_most += at.nr_ahead == fullness.nr_slots;
	}

	bool was_full = nr_blocked >= FEWEST_BLOCKED && (fullness.nr_slots >= SURE_SLOTS ||
							 nr_blocked > nr_at_most - nr_at_most / 4);
	if (!was_full && fullness.nr_slots < USUAL_SLOTS) {
		queue->nr_slots = USUAL_SLOTS;
		return 0;
	}

	queue->nr_slots = fullness.nr_slots;
	queue->was_full = was_full;
	for (struct backlog at = start; next_item(&at);) {
		const struct hb_span *enqueue = &at.spans[at.enqueue];
		struct hb_range range = { enqueue->start_ns, enqueue->end_ns };

		if (!was_blocked(&at, fullness))
			continue;
		HB_TRY(hb_activities_infer(activities, enqueue->lane, HB_TIER_BLOCKED, range,
					   consumer));
		HB_TRY(hb_activities_infer(activities, consumer, HB_TIER_BACKED_UP, range,
					   enqueue->lane));
	}
	return 0;
}

/* The producer pays for a consumer's sleep too: the rest of its enqueue is the wake. */
static int mark_wakes(const struct hb_job *job, struct hb_activities *activities,
		      const struct hb_queue *queue)
{
	const struct hb_span *spans = activities->profile->spans.items;

	HB_EACH(index, &queue->dequeues) {
		const struct hb_span *dequeue = &spans[*index];

		if (dequeue->link == HB_NONE)
			continue;

		const struct hb_span *enqueue = &spans[dequeue->link];
		struct hb_range range = { wake_ns(job, activities->profile, enqueue, dequeue),
					  enqueue->end_ns };
		if (range.start_ns != HB_UNKNOWN)
			HB_TRY(hb_activities_infer(activities, enqueue->lane, HB_TIER_WAKING, range,
						   dequeue->lane));
	}
	return 0;
}

int hb_find_queues(const struct hb_job *job, struct hb_activities *activities)
{
	const struct hb_profile *profile = activities->profile;

	HB_EACH(lane, &profile->lanes) {
		if (!lane->dequeues)
			continue;
		HB_TRY(HB_PUSH(&activities->queues, (struct hb_queue){ 0 }));

		struct hb_queue *queue = HB_LAST(&activities->queues);
		for (uint32_t i = lane->first_span; i < lane->first_span + lane->nr_spans; i++) {
			if (profile->spans.items[i].kind == HB_SPAN_DEQUEUE)
				HB_TRY(HB_PUSH(&queue->dequeues, i));
		}
		if (queue->dequeues.nr > 0)
			HB_TRY(mark_blocked(activities, queue));
		HB_TRY(mark_wakes(job, activities, queue));
	}
	return 0;
}
