/* What a profile says each host thread was doing at any moment. */
#pragma once
#include "analyze/nest.h"
#include "core/map.h"
#include "core/report.h"

/* Each lane has a nest for each of the first five, and a track for each of the rest. */
enum hb_tier {
	/* The innermost such span. The first of the last four that is open names the work. */
	HB_TIER_RANGE, /* loader, GC, synchronise or copy */
	HB_TIER_DEQUEUE,
	HB_TIER_OP,
	HB_TIER_API,
	HB_TIER_FUNCTION,

	/* Inferred, by queue.c, streams.c and turns.c. */
	HB_TIER_BLOCKED, /* in an enqueue that waits for room: the lane of the consumer */
	HB_TIER_STALLED, /* in a launch that waits for room on the device: the task that makes it */
	HB_TIER_BACKED_UP, /* on a consumer: the lane of the producer that waits so */
	HB_TIER_WAKING,	   /* on a producer: the lane of the consumer that it is waking */
	HB_TIER_TURN,	   /* on an idle producer with no trace: the lane that works meanwhile */
	HB_NR_TIERS
};

#define HB_NR_NESTS HB_TIER_BLOCKED

struct hb_tiers {
	struct hb_nest nests[HB_NR_NESTS];
	struct hb_track tracks[HB_NR_TIERS - HB_NR_NESTS];
};

struct hb_queue {
	HB_VEC(uint32_t) dequeues; /* the spans of one consumer, in order */
	size_t nr_slots;
	bool was_full;
};

/* Start with only the profile set, and release with hb_activities_free(). */
struct hb_activities {
	const struct hb_profile *profile;
	HB_VEC(struct hb_lane_activities {
		struct hb_tiers *tiers;
		bool has_inferences;
	})
	lanes;
	uint32_t *after_end; /* for the nests */
	HB_VEC(struct hb_queue) queues;
	HB_VEC(uint32_t) syncs;	 /* the synchronises and blocking copies of dispatch threads */
	struct hb_map step_ends; /* those of them that are the program's structure */
};

struct hb_activity {
	int64_t since_ns; /* nothing here changes between this and the time asked for */
	uint32_t op;	  /* the innermost span that names the work, or HB_NONE */
	/* From an enclosing loader, GC, synchronise, copy or blocked enqueue; else unknown. */
	enum hb_cause cause;
	bool ends_step;
	/* Lanes, or HB_NONE: see enum hb_tier. */
	uint32_t slow_consumer;
	uint32_t blocked_producer;
	uint32_t woken_consumer;
	uint32_t working_lane;
};

#define HB_NO_ACTIVITY                                      \
	((struct hb_activity){ .op = HB_NONE,               \
			       .cause = HB_CAUSE_UNKNOWN,   \
			       .slow_consumer = HB_NONE,    \
			       .blocked_producer = HB_NONE, \
			       .woken_consumer = HB_NONE,   \
			       .working_lane = HB_NONE })

int hb_activities_build(struct hb_activities *activities);
void hb_activities_free(struct hb_activities *activities);

/* Sets an inferred tier for @range, which must not start before the last one set. */
int hb_activities_infer(struct hb_activities *activities, uint32_t lane, enum hb_tier tier,
			struct hb_range range, uint32_t value);

/* Fills syncs and step_ends. */
int hb_find_syncs(struct hb_activities *activities);
/* Fills HB_TIER_TURN. */
int hb_find_turns(struct hb_activities *activities);

/* For an inferred tier. */
static inline struct hb_track *hb_tier_track(struct hb_activities *activities, uint32_t lane,
					     enum hb_tier tier)
{
	return &activities->lanes.items[lane].tiers->tracks[tier - HB_NR_NESTS];
}

static inline bool hb_ends_step(const struct hb_activities *activities, uint32_t span)
{
	return hb_map_get(&activities->step_ends, span) != HB_NONE;
}

/* Whether the lane's thread decides what to launch, and is not just a queue's consumer. */
static inline bool hb_lane_produces(const struct hb_lane *lane)
{
	return hb_lane_dispatches(lane) && !lane->dequeues;
}

/* These take a thread's lane, and look at the nanosecond before @time_ns. */
struct hb_activity hb_activity_before(struct hb_activities *activities, uint32_t lane,
				      int64_t time_ns);
/* The value is the innermost span of @tier, which is no inferred one, or HB_NONE. */
struct hb_piece hb_span_before(struct hb_activities *activities, uint32_t lane, enum hb_tier tier,
			       int64_t time_ns);
/* The value is a dequeue span, or HB_NONE between two. */
struct hb_piece hb_dequeue_before(struct hb_activities *activities, uint32_t lane, int64_t time_ns);

/* Whether no activity of @lane in @range has a cause, or another lane that works meanwhile. */
bool hb_has_only_work(struct hb_activities *activities, uint32_t lane, struct hb_range range);
