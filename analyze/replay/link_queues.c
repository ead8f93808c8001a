#include "analyze/queue.h"
#include "analyze/replay/build.h"

/* Links for this share of a queue's slots bound the producer's lead closely enough. */
#define SLOTS_PER_LINK 256

struct pace {
	int64_t latency_ns; /* from a push to its dequeue, when the consumer was waiting */
	int64_t gap_ns;	    /* between dequeues, when it was not */
};

static int sample_pace(struct hb_builder *builder, const struct hb_queue *queue,
		       hb_durations *latencies, hb_durations *gaps)
{
	const struct hb_span *spans = builder->device->profile->spans.items;

	HB_EACH(index, &queue->dequeues) {
		const struct hb_span *dequeue = &spans[*index];

		if (dequeue->link == HB_NONE || index == queue->dequeues.items)
			continue;

		struct hb_handover item =
			hb_queue_handover(builder->job, builder->activities, dequeue);
		if (item.pushed_ns > item.free_since_ns)
			HB_TRY(HB_PUSH(latencies, dequeue->start_ns - item.pushed_ns));
		else
			HB_TRY(HB_PUSH(gaps, dequeue->start_ns - item.free_since_ns));
	}
	return 0;
}

static int measure_pace(struct hb_builder *builder, const struct hb_queue *queue, struct pace *pace)
{
	hb_durations latencies = { 0 };
	hb_durations gaps = { 0 };
	int status = sample_pace(builder, queue, &latencies, &gaps);

	*pace = (struct pace){ hb_median_ns(&latencies), hb_median_ns(&gaps) };
	pace->gap_ns = hb_min(pace->gap_ns, pace->latency_ns);
	free(latencies.items);
	free(gaps.items);
	return status;
}

static int link_item(struct hb_builder *builder, const struct hb_span *dequeue, struct pace pace)
{
	const struct hb_profile *profile = builder->device->profile;
	struct hb_handover item = hb_queue_handover(builder->job, builder->activities, dequeue);
	struct hb_point push = { profile->spans.items[dequeue->link].lane, item.pushed_ns };
	struct hb_point take = { dequeue->lane, dequeue->start_ns };

	if (item.pushed_ns <= item.free_since_ns)
		return hb_graph_add_link(builder->graph,
					 hb_slack_link(push, take, pace.latency_ns));
	return hb_graph_add_wait(builder->graph,
				 hb_max(item.free_since_ns, profile->range.start_ns), pace.gap_ns,
				 hb_tight_link(push, take, HB_EDGE_OWN));
}

/* An item needs the slot of the one that many places before it. */
static int link_slot(struct hb_builder *builder, const struct hb_queue *queue, size_t position)
{
	const struct hb_span *spans = builder->device->profile->spans.items;
	uint32_t index = spans[queue->dequeues.items[position]].link;
	const struct hb_span *enqueue = &spans[index];
	const struct hb_span *freed = &spans[queue->dequeues.items[position - queue->nr_slots]];
	struct hb_point room = { freed->lane, hb_min(freed->end_ns, enqueue->end_ns) };
	struct hb_point end = { enqueue->lane, enqueue->end_ns };

	if (hb_is_blocked_enqueue(builder->activities, index)) {
		room.time_ns = hb_max(room.time_ns, enqueue->start_ns);
		return hb_graph_add_wait(builder->graph, enqueue->start_ns, 0,
					 hb_optional(hb_tight_link(room, end, HB_EDGE_OWN), true));
	}
	/* Where the queue was seen full, its waits are the limit, and can be dropped as one. */
	if (queue->was_full || position % (queue->nr_slots / SLOTS_PER_LINK + 1) != 0)
		return 0;
	return hb_graph_add_link(builder->graph, hb_slack_link(room, end, 0));
}

/* The stream behind a full dispatch queue stays as it is: one of the two has to hold the lead. */
static int link_stalls(struct hb_builder *builder, uint32_t lane)
{
	const struct hb_profile *profile = builder->device->profile;
	struct hb_track *stalls = hb_tier_track(builder->activities, lane, HB_TIER_STALLED);

	HB_EACH_PIECE(stall, stalls, HB_ALL_TIME) {
		if (stall.value == HB_NONE ||
		    profile->lanes.items[profile->spans.items[stall.value].lane].device !=
			    builder->device->device)
			continue;

		struct hb_point room = { hb_device_line(profile),
					 profile->spans.items[stall.value].end_ns };
		struct hb_link link = hb_tight_link(
			room, (struct hb_point){ lane, stall.range.end_ns }, HB_EDGE_OWN);
		HB_TRY(hb_graph_add_wait(builder->graph, stall.range.start_ns, 0,
					 hb_optional(link, !profile->lanes.items[lane].dequeues)));
	}
	return 0;
}

int hb_link_queues(struct hb_builder *builder)
{
	const struct hb_span *spans = builder->device->profile->spans.items;

	HB_EACH(queue, &builder->activities->queues) {
		struct pace pace;

		HB_TRY(measure_pace(builder, queue, &pace));
		for (size_t i = 0; i < queue->dequeues.nr; i++) {
			const struct hb_span *dequeue = &spans[queue->dequeues.items[i]];

			if (dequeue->link == HB_NONE)
				continue;
			HB_TRY(link_item(builder, dequeue, pace));
			if (i >= queue->nr_slots)
				HB_TRY(link_slot(builder, queue, i));
		}
	}
	for (uint32_t i = 0; i < builder->device->profile->lanes.nr; i++) {
		if (hb_lane_dispatches(&builder->device->profile->lanes.items[i]))
			HB_TRY(link_stalls(builder, i));
	}
	return 0;
}
