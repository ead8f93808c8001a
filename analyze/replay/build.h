/* Rebuilds one device's run as a graph. A thread's line is its lane; the device's comes last. */
#pragma once
#include "analyze/activity.h"
#include "analyze/replay/graph.h"
#include "core/job.h"

/* A task that takes up the device: busy work, or a copy. */
struct hb_occupant {
	struct hb_range range;
	uint32_t span;
	uint32_t launch; /* or HB_NONE */
};

struct hb_builder {
	const struct hb_job *job;
	const struct hb_device_report *device;
	struct hb_activities *activities;
	struct hb_graph *graph;
	HB_VEC(struct hb_occupant) occupants; /* by start */
};

typedef HB_VEC(int64_t) hb_durations;

static inline uint32_t hb_device_line(const struct hb_profile *profile)
{
	return (uint32_t)profile->lanes.nr;
}

/* Reorders @durations. Gives 0 if there are none. */
int64_t hb_median_ns(hb_durations *durations);

/* Launch to task. This comes first, and fills the occupants. */
int hb_link_tasks(struct hb_builder *builder);
/* Task to synchronise. */
int hb_link_syncs(struct hb_builder *builder);
/* Enqueue to dequeue, and back for a full queue or stream. */
int hb_link_queues(struct hb_builder *builder);
/* Waker to sleeper. */
int hb_link_wakes(struct hb_builder *builder);
