/*
 * Among peers, a collective's end is not this device's to decide. So it leaves the device's line:
 * it starts once its launch and the work before it are done, and its end may hold the line up.
 */
#include "analyze/replay/build.h"
#include "core/ranges.h"

/* Times of a task and of the collective that it follows are rounded apart. */
#define OVERLAP_NS (2 * HB_NS_PER_US)

static const struct hb_span *span_of(const struct hb_builder *builder, size_t call)
{
	return &builder->device->profile->spans.items[builder->apart->calls[call].span];
}

int hb_prepare_collectives(struct hb_builder *builder)
{
	const struct hb_profile *profile = builder->device->profile;
	struct hb_collective_links *apart = builder->apart;

	apart->nr_calls = hb_collectives_on(profile, builder->device->device, &apart->calls);
	HB_EACH(sync, &builder->activities->syncs)
		HB_TRY(HB_PUSH(&apart->syncs,
			       (struct hb_range){ profile->spans.items[*sync].start_ns,
						  profile->spans.items[*sync].end_ns +
							  HB_CLOCK_SLACK_NS }));
	apart->syncs.nr = hb_ranges_merge(apart->syncs.items, apart->syncs.nr);
	return HB_RESERVE(&apart->ends, apart->nr_calls);
}

static bool is_awaited(const struct hb_collective_links *apart, int64_t end_ns)
{
	size_t at = HB_COUNT_BEFORE(apart->syncs.nr, i, apart->syncs.items[i].end_ns < end_ns);

	return at < apart->syncs.nr && apart->syncs.items[at].start_ns < end_ns;
}

int hb_join_collectives(struct hb_builder *builder, int64_t start_ns, int64_t ready_ns,
			int64_t *until_ns)
{
	struct hb_collective_links *apart = builder->apart;

	while (apart->ends.nr < apart->nr_calls) {
		const struct hb_span *call = span_of(builder, apart->ends.nr);
		int64_t end_ns = hb_min(call->end_ns, start_ns);

		if (call->end_ns - OVERLAP_NS > start_ns ||
		    (call->end_ns > start_ns && call->start_ns >= start_ns))
			break;

		/* If work went on beside it, only a task or a thread that waits shows a dependency.
		 */
		bool runs_beside = apart->last_start_ns > call->start_ns;
		bool holds = end_ns > *until_ns &&
			     (!runs_beside || ready_ns < end_ns || is_awaited(apart, end_ns));

		apart->ends.items[apart->ends.nr++] =
			(struct hb_collective_end){ holds ? end_ns : HB_UNKNOWN, runs_beside };
		if (!holds)
			continue;
		HB_TRY(hb_graph_add_wait(builder->graph, *until_ns, 0,
					 hb_slack_link(hb_on_device(builder->device, *until_ns),
						       hb_on_device(builder->device, end_ns), 0)));
		*until_ns = end_ns;
	}
	apart->last_start_ns = start_ns;
	return 0;
}

static int64_t launched_ns(const struct hb_profile *profile, uint32_t launch)
{
	return launch == HB_NONE ? HB_UNKNOWN : profile->launches.items[launch].call.start_ns;
}

/* The end of the last task that was launched before @call and done before it began. */
static int64_t input_ready_ns(const struct hb_builder *builder, size_t at)
{
	const struct hb_profile *profile = builder->device->profile;
	const struct hb_occupant *call = &builder->occupants.items[at];
	int64_t call_ns = launched_ns(profile, call->launch);
	/* No host runs further ahead. */
	const size_t reach = 8192;

	for (size_t i = at; i-- > 0 && at - i < reach;) {
		const struct hb_occupant *task = &builder->occupants.items[i];

		if (profile->spans.items[task->span].kind != HB_SPAN_COLLECTIVE &&
		    task->range.end_ns <= call->range.start_ns + OVERLAP_NS &&
		    (call_ns == HB_UNKNOWN || launched_ns(profile, task->launch) <= call_ns))
			return hb_min(task->range.end_ns, call->range.start_ns);
	}
	return HB_UNKNOWN;
}

static size_t find_occupant(const struct hb_builder *builder, size_t call)
{
	const struct hb_occupant *all = builder->occupants.items;
	size_t at = HB_COUNT_BEFORE(builder->occupants.nr, i,
				    all[i].range.start_ns < span_of(builder, call)->start_ns);

	while (all[at].span != builder->apart->calls[call].span)
		at++;
	return at;
}

static int add_need(struct hb_builder *builder, struct hb_need need)
{
	if (need.point.time_ns == HB_UNKNOWN)
		return 0;
	if (need.earlier == HB_NONE)
		HB_TRY(hb_graph_add_point(builder->graph, need.point));
	return HB_PUSH(&builder->apart->needs, need);
}

static int need_call(struct hb_builder *builder, uint32_t call, uint32_t earlier)
{
	int64_t start_ns = span_of(builder, call)->start_ns;

	if (earlier == HB_NONE || span_of(builder, earlier)->end_ns > start_ns + OVERLAP_NS)
		return 0;
	return add_need(
		builder,
		(struct hb_need){ call, earlier,
				  hb_on_device(builder->device,
					       hb_min(span_of(builder, earlier)->end_ns, start_ns)),
				  0 });
}

/* The last of them decided the start. The others had slack, less what a start usually takes. */
static void set_slack(struct hb_collective_links *apart, size_t first, int64_t start_ns,
		      int64_t latency_ns)
{
	int64_t latest_ns = INT64_MIN;

	for (size_t i = first; i < apart->needs.nr; i++)
		latest_ns = hb_max(latest_ns, apart->needs.items[i].point.time_ns);
	for (size_t i = first; i < apart->needs.nr; i++) {
		int64_t time_ns = apart->needs.items[i].point.time_ns;

		if (time_ns < latest_ns)
			apart->needs.items[i].slack_ns =
				hb_max(latest_ns, start_ns - latency_ns) - time_ns;
	}
}

static int fork_call(struct hb_builder *builder, uint32_t call, uint32_t before_on_stream,
		     int64_t latency_ns)
{
	struct hb_collective_links *apart = builder->apart;
	size_t at = find_occupant(builder, call);
	const struct hb_occupant *task = &builder->occupants.items[at];
	size_t first = apart->needs.nr;

	HB_TRY(add_need(
		builder,
		(struct hb_need){ call, HB_NONE,
				  hb_on_device(builder->device, input_ready_ns(builder, at)), 0 }));
	if (task->launch != HB_NONE)
		HB_TRY(add_need(builder, (struct hb_need){ call, HB_NONE,
							   hb_handed_over(builder, task), 0 }));
	HB_TRY(need_call(builder, call, before_on_stream));
	if (call > 0 && call - 1 != before_on_stream && !apart->ends.items[call - 1].runs_beside)
		HB_TRY(need_call(builder, call, call - 1));
	set_slack(apart, first, task->range.start_ns, latency_ns);
	return 0;
}

int hb_fork_collectives(struct hb_builder *builder, int64_t latency_ns)
{
	struct hb_map last_by_lane = { 0 };
	int status = 0;

	for (uint32_t i = 0; status == 0 && i < builder->apart->nr_calls; i++) {
		uint32_t lane = span_of(builder, i)->lane;

		status = fork_call(builder, i, hb_map_get(&last_by_lane, lane), latency_ns);
		status = status ? status : hb_map_put(&last_by_lane, lane, i);
	}
	hb_map_free(&last_by_lane);
	HB_TRY(status);
	HB_TRY(hb_link_unmarked_waits(builder));
	return add_need(builder,
			(struct hb_need){
				(uint32_t)builder->apart->nr_calls, HB_NONE,
				hb_on_device(builder->device, builder->device->extent.end_ns), 0 });
}

void hb_collective_links_free(struct hb_collective_links *links)
{
	HB_VEC_FREE(&links->syncs);
	HB_VEC_FREE(&links->ends);
	HB_VEC_FREE(&links->needs);
}
