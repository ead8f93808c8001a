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

/* What a collective needed before it could start. */
struct hb_need {
	uint32_t call; /* as hb_collectives_on() numbers them; after the last comes the run's end */
	uint32_t earlier; /* the end of this collective, or with HB_NONE, the point */
	struct hb_point point;
	int64_t slack_ns;
};

/* Where a device's collectives leave its graph and come back. Start zeroed. */
struct hb_collective_links {
	const struct hb_collective *calls;
	size_t nr_calls;
	HB_VEC(struct hb_collective_end {
		int64_t joined_ns; /* on the device's line, or HB_UNKNOWN if it held nothing up */
		bool runs_beside;  /* work started while it ran */
	})
	ends;
	HB_VEC(struct hb_need) needs; /* by call */
	HB_VEC(struct hb_range) syncs;
	int64_t last_start_ns;
};

void hb_collective_links_free(struct hb_collective_links *links);

struct hb_builder {
	const struct hb_job *job;
	const struct hb_device_report *device;
	struct hb_activities *activities;
	struct hb_graph *graph;
	struct hb_collective_links *apart;    /* NULL to treat collectives like other tasks */
	HB_VEC(struct hb_occupant) occupants; /* by start */
};

typedef HB_VEC(int64_t) hb_durations;

static inline uint32_t hb_device_line(const struct hb_profile *profile)
{
	return (uint32_t)profile->lanes.nr;
}

static inline struct hb_point hb_on_device(const struct hb_device_report *device, int64_t time_ns)
{
	return (struct hb_point){ hb_device_line(device->profile), time_ns };
}

/* Empties @durations. Gives 0 if there are none. */
int64_t hb_median_ns(hb_durations *durations);

/* Launch to task. This comes first, and fills the occupants. */
int hb_link_tasks(struct hb_builder *builder);
/* Where the host handed @task over, which must have a launch. */
struct hb_point hb_handed_over(const struct hb_builder *builder, const struct hb_occupant *task);

/* The steps of hb_link_tasks() for collectives that are kept apart. */
int hb_prepare_collectives(struct hb_builder *builder);
/*
 * Before each other task, which starts at @start_ns and could have from @ready_ns. Moves
 * *@until_ns, the end of those before it, past the collectives that it waited for.
 */
int hb_join_collectives(struct hb_builder *builder, int64_t start_ns, int64_t ready_ns,
			int64_t *until_ns);
int hb_fork_collectives(struct hb_builder *builder, int64_t latency_ns);
int hb_link_unmarked_waits(struct hb_builder *builder);

/* Task to synchronise. */
int hb_link_syncs(struct hb_builder *builder);
/* Enqueue to dequeue, and back for a full queue or stream. */
int hb_link_queues(struct hb_builder *builder);
/* Waker to sleeper. */
int hb_link_wakes(struct hb_builder *builder);
