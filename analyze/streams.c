/* A device takes only so many tasks. Past that, a launch waits until the oldest is done. */
#include "analyze/queue.h"
#include "core/sort.h"

/* A launch into a full stream was held if it took this many times the quickest. */
#define STALLED_FACTOR 4
/* Any run has a longest backlog, and a launch or two that were slow for another reason. */
#define FEWEST_STALLED 8
#define FEWEST_TASKS 2
/* Markers and events take up room too, so a full stream's backlog varies by a tenth. */
#define FULL_DIVISOR 10

struct item {
	struct hb_launch launch;
	uint32_t task;	   /* of those that it launched, the last to end */
	uint32_t nr_ahead; /* the thread's launches that were not yet done when it began */
	int64_t done_ns;
};

static int compare_calls(const void *left, const void *right)
{
	const struct hb_launch *a = &((const struct item *)left)->launch;
	const struct hb_launch *b = &((const struct item *)right)->launch;

	return a->lane != b->lane ? hb_compare(a->lane, b->lane)
				  : hb_compare(a->call.start_ns, b->call.start_ns);
}

struct fullness {
	uint32_t nr_tasks;
	int64_t quickest_ns;
};

static struct fullness count_backlogs(struct item *items, uint32_t nr)
{
	struct fullness fullness = { 0, INT64_MAX };

	for (uint32_t i = 0, nr_done = 0; i < nr; i++) {
		while (nr_done < i && items[nr_done].done_ns <= items[i].launch.call.start_ns)
			nr_done++;
		items[i].nr_ahead = i - nr_done;
		fullness.nr_tasks = (uint32_t)hb_max(fullness.nr_tasks, items[i].nr_ahead);
		fullness.quickest_ns =
			hb_min(fullness.quickest_ns, hb_range_ns(items[i].launch.call));
	}
	return fullness;
}

static bool is_full(const struct item *item, struct fullness fullness)
{
	return item->nr_ahead >= FEWEST_TASKS &&
	       item->nr_ahead >= fullness.nr_tasks - fullness.nr_tasks / FULL_DIVISOR;
}

/* The task whose end let @item's call return, or HB_NONE if the call was not held. */
static uint32_t awaited_task(const struct item *item, struct fullness fullness)
{
	const struct item *oldest = item - item->nr_ahead;
	struct hb_range call = item->launch.call;

	if (!is_full(item, fullness) ||
	    hb_range_ns(call) / STALLED_FACTOR <= fullness.quickest_ns ||
	    oldest->done_ns > call.end_ns)
		return HB_NONE;
	/* A call that went on for long after there was room was slow for another reason. */
	return oldest->done_ns - call.start_ns > call.end_ns - oldest->done_ns ? oldest->task
									       : HB_NONE;
}

static int mark_lane(struct hb_activities *activities, struct item *items, uint32_t nr)
{
	struct fullness fullness = count_backlogs(items, nr);
	size_t nr_stalled = 0;
	int64_t full_ns = 0;
	int64_t stalled_ns = 0;

	for (uint32_t i = 0; i < nr; i++) {
		bool is_stalled = awaited_task(&items[i], fullness) != HB_NONE;

		nr_stalled += is_stalled;
		stalled_ns += is_stalled ? hb_range_ns(items[i].launch.call) : 0;
		full_ns += is_full(&items[i], fullness) ? hb_range_ns(items[i].launch.call) : 0;
	}
	if (nr_stalled < FEWEST_STALLED || stalled_ns < full_ns - full_ns / 3)
		return 0;
	for (uint32_t i = 0; i < nr; i++) {
		uint32_t task = awaited_task(&items[i], fullness);

		if (task != HB_NONE)
			HB_TRY(hb_activities_infer(activities, items[i].launch.lane,
						   HB_TIER_STALLED, items[i].launch.call, task));
	}
	return 0;
}

int hb_find_full_streams(struct hb_activities *activities)
{
	const struct hb_profile *profile = activities->profile;
	struct item *items = calloc(profile->launches.nr + 1, sizeof(*items));
	uint32_t nr = 0;

	if (!items)
		return -ENOMEM;
	for (uint32_t i = 0; i < profile->spans.nr; i++) {
		const struct hb_span *span = &profile->spans.items[i];

		/* Collectives have queues of their own, and end out of turn. */
		if (hb_span_is_busy(span) && span->kind != HB_SPAN_COLLECTIVE &&
		    span->link != HB_NONE && span->end_ns > items[span->link].done_ns)
			items[span->link] = (struct item){ profile->launches.items[span->link], i,
							   0, span->end_ns };
	}
	for (size_t i = 0; i < profile->launches.nr; i++) {
		if (items[i].done_ns > 0)
			items[nr++] = items[i];
	}

	int status = hb_sort_runs(items, nr, sizeof(*items), compare_calls);
	for (uint32_t first = 0, end; status == 0 && first < nr; first = end) {
		for (end = first; end < nr && items[end].launch.lane == items[first].launch.lane;)
			end++;
		status = mark_lane(activities, &items[first], end - first);
	}
	free(items);
	return status;
}

static int64_t marked_ns(struct hb_track *track)
{
	int64_t total_ns = 0;

	HB_EACH_PIECE(piece, track, HB_ALL_TIME) {
		if (piece.value != HB_NONE)
			total_ns += hb_range_ns(piece.range);
	}
	return total_ns;
}

bool hb_lags_behind_device(struct hb_activities *activities, uint32_t consumer)
{
	return marked_ns(hb_tier_track(activities, consumer, HB_TIER_STALLED)) >
	       marked_ns(hb_tier_track(activities, consumer, HB_TIER_BACKED_UP)) / 2;
}
