/* Profiles do not say which task a synchronise waited for, so that is read from the times. */
#include "analyze/replay/build.h"
#include "core/sort.h"

/* A synchronise that returns this soon after a task, while others go on, waited for that one. */
#define RETURN_LATENCY_NS (100 * HB_NS_PER_US)

struct progress {
	int64_t key_ns; /* first, to be sorted by it */
	int64_t done_ns;
};

typedef HB_VEC(struct progress) progress_table;

struct tables {
	progress_table by_launch; /* when everything launched so far is done */
	progress_table by_end;
};

static int fill(const struct hb_builder *builder, struct tables *tables)
{
	int64_t launched_ns = INT64_MIN; /* a task with no launch came with the one before it */
	int64_t done_ns = INT64_MIN;

	HB_EACH(task, &builder->occupants) {
		int64_t end_ns = task->range.end_ns;

		if (task->launch != HB_NONE)
			launched_ns = builder->device->profile->launches.items[task->launch]
					      .call.start_ns;
		HB_TRY(HB_PUSH(&tables->by_launch, (struct progress){ launched_ns, end_ns }));
		HB_TRY(HB_PUSH(&tables->by_end, (struct progress){ end_ns, end_ns }));
	}
	HB_TRY(HB_SORT_RUNS(&tables->by_launch, hb_compare_int64));
	HB_TRY(HB_SORT_RUNS(&tables->by_end, hb_compare_int64));
	HB_EACH(row, &tables->by_launch)
		row->done_ns = done_ns = hb_max(done_ns, row->done_ns);
	return 0;
}

/* That of the last row with a key before @time_ns, or HB_UNKNOWN. */
static int64_t done_before(const progress_table *table, int64_t time_ns)
{
	size_t nr_before = HB_COUNT_BEFORE(table->nr, i, table->items[i].key_ns < time_ns);

	return nr_before > 0 ? table->items[nr_before - 1].done_ns : HB_UNKNOWN;
}

/* The end of the task that @sync needed, or HB_UNKNOWN. */
static int64_t awaited_ns(const struct tables *tables, const struct hb_span *sync)
{
	int64_t all_ns = done_before(&tables->by_launch, sync->end_ns);
	int64_t one_ns = done_before(&tables->by_end, sync->end_ns + 1);

	if (all_ns <= sync->end_ns + HB_CLOCK_SLACK_NS)
		return hb_min(all_ns, sync->end_ns);
	/* It was for one stream or event, or it is a copy that did not wait for the device. */
	if (one_ns > sync->start_ns + (sync->end_ns - sync->start_ns) / 2 &&
	    sync->end_ns - one_ns <= RETURN_LATENCY_NS && sync->kind == HB_SPAN_SYNC)
		return one_ns;
	return HB_UNKNOWN;
}

static int link_sync(struct hb_builder *builder, const struct tables *tables, uint32_t index)
{
	const struct hb_profile *profile = builder->device->profile;
	const struct hb_span *sync = &profile->spans.items[index];
	struct hb_point done = { hb_device_line(profile), awaited_ns(tables, sync) };
	struct hb_point end = { sync->lane, sync->end_ns };

	if (done.time_ns == HB_UNKNOWN)
		return 0;

	bool has_waited = done.time_ns > sync->start_ns;
	struct hb_link link =
		has_waited
			? hb_tight_link(done, end, HB_EDGE_OWN)
			: hb_slack_link(done, end,
					hb_min(sync->end_ns - sync->start_ns, HB_CLOCK_SLACK_NS));
	/* One that goes on long after this device is done is waiting for another device. */
	bool waits_for_peer =
		profile->devices.nr > 1 &&
		end.time_ns - hb_max(done.time_ns, sync->start_ns) >
			hb_max(RETURN_LATENCY_NS, (sync->end_ns - sync->start_ns) / 10);

	link.is_optional = !hb_ends_step(builder->activities, index) && !waits_for_peer;
	return has_waited ? hb_graph_add_wait(builder->graph, sync->start_ns, 0, link)
			  : hb_graph_add_link(builder->graph, link);
}

int hb_link_syncs(struct hb_builder *builder)
{
	struct tables tables = { 0 };
	int status = builder->activities->syncs.nr > 0 ? fill(builder, &tables) : 0;

	for (size_t i = 0; status == 0 && i < builder->activities->syncs.nr; i++)
		status = link_sync(builder, &tables, builder->activities->syncs.items[i]);
	free(tables.by_launch.items);
	free(tables.by_end.items);
	return status;
}
