/* Tells the synchronise that ends a step, which the program needs, from those in mid-step. */
#include "analyze/activity.h"
#include "core/error.h"
#include "core/sort.h"

/* A step's last synchronise is in mid-step if a tenth of its launches lie on either side. */
#define EDGE_SHARE_DIVISOR 10

/* Each of the three tables starts with its time, to be sorted by it. */
struct finder {
	struct hb_activities *activities;
	HB_VEC(int64_t) launches_ns; /* of busy tasks but copies, in order */
	HB_VEC(struct sync {
		int64_t end_ns;
		uint32_t span;
	})
	syncs;
	HB_VEC(struct hb_range) steps;
};

static int collect(struct finder *finder)
{
	const struct hb_profile *profile = finder->activities->profile;

	for (uint32_t i = 0; i < profile->spans.nr; i++) {
		const struct hb_span *span = &profile->spans.items[i];

		if (span->kind == HB_SPAN_STEP)
			HB_TRY(HB_PUSH(&finder->steps,
				       (struct hb_range){ span->start_ns, span->end_ns }));
		if (hb_span_is_busy(span) && span->kind != HB_SPAN_COPY && span->link != HB_NONE)
			HB_TRY(HB_PUSH(&finder->launches_ns,
				       profile->launches.items[span->link].call.start_ns));
		if ((span->kind == HB_SPAN_SYNC || span->kind == HB_SPAN_BLOCKING_COPY) &&
		    hb_lane_dispatches(&profile->lanes.items[span->lane])) {
			HB_TRY(HB_PUSH(&finder->syncs, (struct sync){ span->end_ns, i }));
			HB_TRY(HB_PUSH(&finder->activities->syncs, i));
		}
	}
	if (finder->steps.nr == 0)
		HB_TRY(HB_PUSH(&finder->steps, profile->range));
	HB_TRY(HB_SORT_RUNS(&finder->launches_ns, hb_compare_int64));
	HB_SORT(&finder->syncs, hb_compare_int64);
	HB_SORT(&finder->steps, hb_compare_int64);
	return 0;
}

static size_t nr_launches_before(const struct finder *finder, int64_t time_ns)
{
	return HB_COUNT_BEFORE(finder->launches_ns.nr, i, finder->launches_ns.items[i] < time_ns);
}

/* Marks the last of the step's syncs, and those with no launch between them and it. */
static int mark_step(struct finder *finder, struct hb_range step, size_t first, size_t end)
{
	size_t nr_at_last = nr_launches_before(finder, finder->syncs.items[end - 1].end_ns);
	size_t nr_before = nr_at_last - nr_launches_before(finder, step.start_ns);
	size_t nr_after = nr_launches_before(finder, step.end_ns + 1) - nr_at_last;
	size_t nr_at_edge = (nr_before + nr_after) / EDGE_SHARE_DIVISOR;

	if (nr_before > nr_at_edge && nr_after > nr_at_edge)
		return 0;
	while (end-- > first &&
	       nr_launches_before(finder, finder->syncs.items[end].end_ns) == nr_at_last)
		HB_TRY(hb_map_put(&finder->activities->step_ends, finder->syncs.items[end].span,
				  true));
	return 0;
}

static int mark_steps(struct finder *finder)
{
	const struct sync *syncs = finder->syncs.items;
	size_t next = 0;

	HB_EACH(step, &finder->steps) {
		/* One between two steps is no step's to drop. */
		for (; next < finder->syncs.nr && syncs[next].end_ns <= step->start_ns; next++)
			HB_TRY(hb_map_put(&finder->activities->step_ends, syncs[next].span, true));

		size_t first = next;
		while (next < finder->syncs.nr && syncs[next].end_ns <= step->end_ns)
			next++;
		if (next > first)
			HB_TRY(mark_step(finder, *step, first, next));
	}
	for (; next < finder->syncs.nr; next++)
		HB_TRY(hb_map_put(&finder->activities->step_ends, syncs[next].span, true));
	return 0;
}

int hb_find_syncs(struct hb_activities *activities)
{
	struct finder finder = { .activities = activities };
	int status = collect(&finder);

	if (status == 0)
		status = mark_steps(&finder);
	free(finder.launches_ns.items);
	free(finder.syncs.items);
	free(finder.steps.items);
	return status;
}
