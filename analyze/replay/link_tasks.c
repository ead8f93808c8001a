/*
 * Profiles show few of the dependencies between streams, so a device is one line: its tasks keep
 * their order and their overlap, and only the gaps in front of late launches can close.
 */
#include "analyze/replay/build.h"
#include "core/sort.h"

struct pace {
	int64_t latency_ns; /* from a launch to its task, on an idle device */
	int64_t gap_ns;	    /* between tasks that the device already had */
};

int64_t hb_median_ns(hb_durations *durations)
{
	size_t nr = durations->nr;

	durations->nr = 0;
	return nr > 0 ? hb_select(durations->items, nr, (nr - 1) / 2) : 0;
}

static bool takes_up_device(const struct hb_span *span)
{
	return hb_span_is_busy(span) || span->kind == HB_SPAN_COPY;
}

static int compare_starts(const void *left, const void *right)
{
	const struct hb_occupant *a = left;
	const struct hb_occupant *b = right;

	/* Launched ones first, so that they can lend their launch. */
	if (a->range.start_ns != b->range.start_ns)
		return hb_compare(a->range.start_ns, b->range.start_ns);
	return a->launch != b->launch ? hb_compare(a->launch, b->launch)
				      : hb_compare(a->span, b->span);
}

/* A collective or a graph has no launch of its own, but a marker in the gap before it has. */
static void keep_occupants(struct hb_builder *builder)
{
	const struct hb_span *spans = builder->device->profile->spans.items;
	int64_t until_ns = INT64_MIN;
	uint32_t lent = HB_NONE;
	size_t nr_kept = 0;

	HB_EACH(task, &builder->occupants) {
		if (!takes_up_device(&spans[task->span])) {
			if (task->launch != HB_NONE && task->range.start_ns > until_ns)
				lent = task->launch;
			continue;
		}
		if (task->launch == HB_NONE)
			task->launch = lent;
		lent = HB_NONE;
		until_ns = hb_max(until_ns, task->range.end_ns);
		builder->occupants.items[nr_kept++] = *task;
	}
	builder->occupants.nr = nr_kept;
}

static int collect(struct hb_builder *builder)
{
	const struct hb_profile *profile = builder->device->profile;

	HB_EACH(lane, &profile->lanes) {
		if (lane->device != builder->device->device)
			continue;
		for (uint32_t i = lane->first_span; i < lane->first_span + lane->nr_spans; i++) {
			const struct hb_span *span = &profile->spans.items[i];

			if (hb_span_is_task(span))
				HB_TRY(HB_PUSH(
					&builder->occupants,
					(struct hb_occupant){
						{ span->start_ns, span->end_ns }, i, span->link }));
		}
	}
	HB_TRY(HB_SORT_RUNS(&builder->occupants, compare_starts));
	keep_occupants(builder);
	return 0;
}

/* A task can start before its call returns. */
struct hb_point hb_handed_over(const struct hb_builder *builder, const struct hb_occupant *task)
{
	const struct hb_launch *launch = &builder->device->profile->launches.items[task->launch];

	return (struct hb_point){ launch->lane, hb_min(launch->call.end_ns, task->range.start_ns) };
}

static int sample_pace(const struct hb_builder *builder, hb_durations *latencies,
		       hb_durations *gaps)
{
	struct hb_range last = builder->occupants.items[0].range;

	HB_EACH(task, &builder->occupants) {
		int64_t start_ns = task->range.start_ns;

		if (task->launch != HB_NONE && start_ns >= last.end_ns) {
			int64_t launched_ns = hb_handed_over(builder, task).time_ns;

			if (launched_ns > last.end_ns)
				HB_TRY(HB_PUSH(latencies, start_ns - launched_ns));
			else if (launched_ns < last.start_ns)
				HB_TRY(HB_PUSH(gaps, start_ns - last.end_ns));
		}
		if (task->range.end_ns > last.end_ns)
			last = task->range;
	}
	return 0;
}

static int measure_pace(const struct hb_builder *builder, struct pace *pace)
{
	hb_durations latencies = { 0 };
	hb_durations gaps = { 0 };
	int status = sample_pace(builder, &latencies, &gaps);

	*pace = (struct pace){ hb_median_ns(&latencies), hb_median_ns(&gaps) };
	free(latencies.items);
	free(gaps.items);
	return status;
}

static int link_task(struct hb_builder *builder, const struct hb_occupant *task, struct pace pace,
		     int64_t *until_ns)
{
	struct hb_point start = hb_on_device(builder->device, task->range.start_ns);
	struct hb_point launch = { .time_ns = HB_UNKNOWN };

	if (task->launch != HB_NONE)
		launch = hb_handed_over(builder, task);
	if (builder->apart)
		HB_TRY(hb_join_collectives(builder, start.time_ns, launch.time_ns + pace.latency_ns,
					   until_ns));

	bool is_late = start.time_ns > *until_ns && launch.time_ns + pace.latency_ns > *until_ns;
	if (is_late)
		HB_TRY(hb_graph_add_wait(builder->graph, *until_ns, pace.gap_ns,
					 hb_tight_link(launch, start, HB_EDGE_FIXED)));
	else if (task->launch != HB_NONE)
		HB_TRY(hb_graph_add_link(builder->graph,
					 hb_slack_link(launch, start, pace.latency_ns)));
	*until_ns = hb_max(*until_ns, task->range.end_ns);
	return 0;
}

int hb_link_tasks(struct hb_builder *builder)
{
	const struct hb_device_report *device = builder->device;
	struct pace pace;

	HB_TRY(collect(builder));
	if (builder->occupants.nr == 0)
		return 0;
	HB_TRY(measure_pace(builder, &pace));
	if (builder->apart)
		HB_TRY(hb_prepare_collectives(builder));

	int64_t until_ns =
		hb_min(device->extent.start_ns, builder->occupants.items[0].range.start_ns);
	HB_EACH(task, &builder->occupants) {
		if (!builder->apart ||
		    device->profile->spans.items[task->span].kind != HB_SPAN_COLLECTIVE)
			HB_TRY(link_task(builder, task, pace, &until_ns));
	}
	if (!builder->apart)
		return 0;
	HB_TRY(hb_join_collectives(builder, HB_MAX_TIME_NS, HB_UNKNOWN, &until_ns));
	return hb_fork_collectives(builder, pace.latency_ns);
}
