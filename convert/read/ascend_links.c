/*
 * Links each dequeue to its enqueue and each task to its launch. Profiles give these as flows, as
 * ids in the arguments, or both, and each way is missing from some real captures.
 */
#include "convert/read/ascend_import.h"
#include "core/id_table.h"
#include "core/sort.h"

struct linker {
	struct hb_ascend_import *import;
	struct hb_profile *profile;
	uint32_t *ids;	     /* by span: its connection or correlation id */
	uint32_t *enclosing; /* by span: the last one of its lane that was open at its start */
	size_t *near;	     /* by lane: how many of its spans the last look-up passed */
	struct hb_id_table enqueue_by_id;
	struct hb_id_table call_by_id;
};

static int index_spans(struct linker *linker)
{
	struct hb_span *spans = linker->profile->spans.items;

	for (uint32_t i = 0; i < linker->profile->spans.nr; i++) {
		uint32_t open = i > 0 && spans[i - 1].lane == spans[i].lane ? i - 1 : HB_NONE;
		uint32_t id = spans[i].link;

		while (open != HB_NONE && spans[open].end_ns < spans[i].start_ns)
			open = linker->enclosing[open];
		linker->enclosing[i] = open;
		linker->ids[i] = id;
		spans[i].link = HB_NONE;
		if (id != HB_NONE && spans[i].kind == HB_SPAN_ENQUEUE)
			HB_TRY(hb_id_table_add(&linker->enqueue_by_id, id, i));
		if (id != HB_NONE && hb_span_is_call(&spans[i]))
			HB_TRY(hb_id_table_add(&linker->call_by_id, id, i));
	}
	HB_TRY(hb_id_table_seal(&linker->enqueue_by_id));
	return hb_id_table_seal(&linker->call_by_id);
}

static bool suits(const struct hb_ascend_flow_end *end, const struct hb_span *span)
{
	switch (end->kind) {
	case HB_ASCEND_FLOW_QUEUE:
		return span->kind == (end->is_start ? HB_SPAN_ENQUEUE : HB_SPAN_DEQUEUE);
	case HB_ASCEND_FLOW_PIPELINE:
		return span->kind == (end->is_start ? HB_SPAN_ENQUEUE : HB_SPAN_OP);
	case HB_ASCEND_FLOW_LAUNCH:
		/* Tasks can share a start, and each has its own flow. */
		return end->is_start ? hb_span_is_call(span)
				     : hb_span_is_task(span) && span->link == HB_NONE;
	default:
		return span->kind == HB_SPAN_OP || hb_span_is_task(span);
	}
}

/* The span that a flow's end lies in: the innermost that suits it, else the innermost. */
static uint32_t bind_end(const struct linker *linker, const struct hb_ascend_flow_end *end)
{
	const struct hb_profile *profile = linker->profile;
	uint32_t lane = linker->import->rows.items[end->row].lane;
	uint32_t first = profile->lanes.items[lane].first_span;
	size_t nr_begun =
		HB_COUNT_BEFORE_NEAR(profile->lanes.items[lane].nr_spans, linker->near[lane], i,
				     profile->spans.items[first + i].start_ns <= end->time_ns);
	uint32_t innermost = HB_NONE;

	linker->near[lane] = nr_begun;
	if (nr_begun == 0)
		return HB_NONE;
	for (uint32_t i = first + (uint32_t)nr_begun - 1; i != HB_NONE; i = linker->enclosing[i]) {
		const struct hb_span *span = &profile->spans.items[i];

		if (span->end_ns < end->time_ns)
			continue;
		if (innermost == HB_NONE)
			innermost = i;
		/* A flow ends at the very start of its span. */
		if (suits(end, span) && (end->is_start || span->start_ns == end->time_ns))
			return i;
	}
	return innermost;
}

static int add_launch(struct hb_profile *profile, uint32_t task, struct hb_launch launch)
{
	profile->lanes.items[launch.lane].launches = true;
	profile->spans.items[task].link = (uint32_t)profile->launches.nr;
	return HB_PUSH(&profile->launches, launch);
}

/*
 * Until April 2025 a flow starts somewhere inside its call. Take the whole call that has the task's
 * id, so that the launch is the same as in a database, which has only the id.
 */
static void widen_to_call(struct linker *linker, struct hb_flow *flow)
{
	uint32_t id = linker->ids[flow->to];
	uint32_t from = id == HB_NONE ? HB_NONE : hb_id_table_get(&linker->call_by_id, id);
	const struct hb_span *call = from == HB_NONE ? NULL : &linker->profile->spans.items[from];

	if (call && call->lane == flow->from_lane && call->start_ns <= flow->from_ns &&
	    flow->from_ns <= call->end_ns) {
		flow->from = from;
		flow->from_ns = call->start_ns;
	}
}

static int link_launch(struct linker *linker, struct hb_flow *flow)
{
	struct hb_profile *profile = linker->profile;
	const struct hb_span *spans = profile->spans.items;

	if (!hb_span_is_task(&spans[flow->to]) || spans[flow->to].link != HB_NONE ||
	    profile->lanes.items[flow->from_lane].kind != HB_LANE_THREAD)
		return 0;
	widen_to_call(linker, flow);

	struct hb_launch launch = { { flow->from_ns, flow->from_ns }, flow->from_lane };
	/* Level0 has no span for the call, but the dequeue around it bounds it. */
	if (flow->from != HB_NONE &&
	    (hb_span_is_call(&spans[flow->from]) || spans[flow->from].kind == HB_SPAN_DEQUEUE))
		launch.call.end_ns = spans[flow->from].end_ns;
	return add_launch(profile, flow->to, launch);
}

static void link_queue(struct hb_profile *profile, enum hb_ascend_flow_kind kind,
		       const struct hb_flow *flow)
{
	struct hb_span *taker = &profile->spans.items[flow->to];

	if (flow->from == HB_NONE || profile->spans.items[flow->from].kind != HB_SPAN_ENQUEUE)
		return;
	if (kind == HB_ASCEND_FLOW_PIPELINE && taker->kind == HB_SPAN_OP &&
	    taker->lane != flow->from_lane) {
		taker->kind = HB_SPAN_DEQUEUE;
		profile->lanes.items[taker->lane].dequeues = true;
	}
	if (taker->kind == HB_SPAN_DEQUEUE)
		taker->link = flow->from;
}

static int add_arrow(struct linker *linker, struct hb_flow flow)
{
	return linker->import->for_drawing ? HB_PUSH(&linker->profile->flows, flow) : 0;
}

static int link_flow(struct linker *linker, const struct hb_ascend_flow_end *start,
		     const struct hb_ascend_flow_end *finish)
{
	struct hb_flow flow = {
		.from = bind_end(linker, start),
		.to = bind_end(linker, finish),
		.from_lane = linker->import->rows.items[start->row].lane,
		.from_ns = start->time_ns,
	};

	if (flow.to == HB_NONE || flow.to == flow.from)
		return 0;
	if (start->kind == HB_ASCEND_FLOW_LAUNCH)
		HB_TRY(link_launch(linker, &flow));
	else if (start->kind != HB_ASCEND_FLOW_OTHER)
		link_queue(linker->profile, start->kind, &flow);
	return add_arrow(linker, flow);
}

static int compare_flow_ends(const void *left, const void *right)
{
	const struct hb_ascend_flow_end *a = left;
	const struct hb_ascend_flow_end *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	if (a->is_start != b->is_start)
		return a->is_start ? -1 : 1;
	return hb_compare(a->time_ns, b->time_ns);
}

/* An id can have no start, no end, or several: each end goes with the last start before it. */
static int link_flows(struct linker *linker)
{
	const struct hb_ascend_flow_end *start = NULL;

	HB_TRY(HB_SORT_RUNS(&linker->import->flow_ends, compare_flow_ends));
	HB_EACH(end, &linker->import->flow_ends) {
		if (!start || start->key != end->key)
			start = end->is_start ? end : NULL;
		if (!start || end->is_start)
			continue;
		while (start[1].is_start && start[1].time_ns <= end->time_ns)
			start++;
		HB_TRY(link_flow(linker, start, end));
	}
	return 0;
}

static int link_by_id(struct linker *linker, uint32_t index)
{
	struct hb_profile *profile = linker->profile;
	struct hb_span *span = &profile->spans.items[index];
	bool is_dequeue = span->kind == HB_SPAN_DEQUEUE;

	if (span->link != HB_NONE || linker->ids[index] == HB_NONE ||
	    (!is_dequeue && !hb_span_is_task(span)))
		return 0;

	uint32_t from = hb_id_table_get(is_dequeue ? &linker->enqueue_by_id : &linker->call_by_id,
					linker->ids[index]);
	if (from == HB_NONE)
		return 0;

	const struct hb_span *origin = &profile->spans.items[from];
	if (is_dequeue)
		span->link = from;
	else
		HB_TRY(add_launch(
			profile, index,
			(struct hb_launch){ { origin->start_ns, origin->end_ns }, origin->lane }));
	/* A collective has hundreds of parts with its id: arrows to those would hide the rest. */
	if (!is_dequeue && !hb_span_is_busy(span))
		return 0;
	return add_arrow(linker, (struct hb_flow){ from, index, origin->lane, origin->start_ns });
}

static int link_all(struct linker *linker)
{
	if (!linker->ids || !linker->enclosing || !linker->near)
		return -ENOMEM;
	HB_TRY(index_spans(linker));
	HB_TRY(link_flows(linker));
	for (uint32_t i = 0; i < linker->profile->spans.nr; i++)
		HB_TRY(link_by_id(linker, i));
	/* In 2023 a task names no model, but an iteration that nothing launched is a graph's. */
	if (linker->import->has_iterations && linker->profile->launches.nr == 0) {
		HB_EACH(span, &linker->profile->spans)
			span->in_graph = hb_span_is_task(span);
	}
	return 0;
}

int hb_ascend_link(struct hb_ascend_import *import)
{
	struct linker linker = {
		.import = import,
		.profile = import->profile,
		.ids = calloc(import->profile->spans.nr, sizeof(uint32_t)),
		.enclosing = calloc(import->profile->spans.nr, sizeof(uint32_t)),
		.near = calloc(import->profile->lanes.nr, sizeof(size_t)),
	};
	int status = link_all(&linker);

	free(linker.near);
	free(linker.ids);
	free(linker.enclosing);
	hb_id_table_free(&linker.enqueue_by_id);
	hb_id_table_free(&linker.call_by_id);
	return status;
}
