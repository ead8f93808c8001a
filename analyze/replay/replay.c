#include "analyze/replay/replay.h"
#include "analyze/replay/ties.h"

struct hb_replay {
	struct hb_walk walk;
	const struct hb_device_report *device;
	struct hb_ledger *ledger;
	struct hb_graph graph;
	struct hb_track copies;		   /* the span of a copy that does not count as busy */
	struct hb_collective_links *apart; /* or NULL */
	uint32_t open_edge;
	HB_VEC(uint32_t) last_parts; /* by account */
	int64_t *times_ns;	     /* by node, in the last run */
};

void hb_replay_free(struct hb_replay *replay)
{
	if (!replay)
		return;
	hb_graph_free(&replay->graph);
	hb_track_free(&replay->copies);
	free(replay->last_parts.items);
	if (replay->apart)
		hb_collective_links_free(replay->apart);
	free(replay->apart);
	free(replay->times_ns);
	free(replay);
}

static int mark_copies(struct hb_replay *replay, const struct hb_builder *builder)
{
	const struct hb_span *spans = replay->device->profile->spans.items;
	int64_t busy_until_ns = INT64_MIN;
	int64_t copy_until_ns = INT64_MIN;
	uint32_t copy = HB_NONE;

	HB_EACH(task, &builder->occupants) {
		if (hb_span_is_busy(&spans[task->span])) {
			busy_until_ns = hb_max(busy_until_ns, task->range.end_ns);
			if (copy_until_ns <= task->range.start_ns)
				continue;
		} else if (task->range.end_ns > copy_until_ns) {
			copy_until_ns = task->range.end_ns;
			copy = task->span;
		}
		HB_TRY(hb_track_set(&replay->copies, task->range.start_ns, HB_NONE));

		int64_t start_ns = hb_max(task->range.start_ns, busy_until_ns);
		if (start_ns < copy_until_ns) {
			HB_TRY(hb_track_set(&replay->copies, start_ns, copy));
			HB_TRY(hb_track_set(&replay->copies, copy_until_ns, HB_NONE));
		}
	}
	return 0;
}

static int link_all(struct hb_replay *replay, struct hb_builder *builder)
{
	const struct hb_device_report *device = replay->device;

	HB_TRY(hb_graph_add_point(&replay->graph,
				  hb_on_device(replay->device, device->extent.start_ns)));
	HB_TRY(hb_graph_add_point(&replay->graph,
				  hb_on_device(replay->device, device->extent.end_ns)));
	for (uint32_t i = 0; i < device->profile->lanes.nr; i++) {
		if (hb_lane_dispatches(&device->profile->lanes.items[i]))
			HB_TRY(hb_graph_add_point(&replay->graph,
						  (struct hb_point){ i, device->extent.start_ns }));
	}
	HB_EACH(step, &device->steps) {
		if (step->done_ns != HB_UNKNOWN && !replay->apart)
			HB_TRY(hb_graph_add_point(&replay->graph,
						  hb_on_device(replay->device, step->done_ns)));
	}
	HB_TRY(hb_link_tasks(builder));
	HB_TRY(hb_link_syncs(builder));
	HB_TRY(hb_link_queues(builder));
	HB_TRY(hb_link_wakes(builder));
	return mark_copies(replay, builder);
}

static int explain_copies(struct hb_replay *replay, struct hb_range range)
{
	while (replay->copies.has_marks && hb_range_ns(range) > 0) {
		struct hb_piece piece = hb_track_before(&replay->copies, range.end_ns);
		struct hb_range part = hb_range_clip(piece.range, range);

		if (piece.value != HB_NONE)
			HB_TRY(hb_charge_copy(&replay->walk, part, piece.value));
		range.end_ns = part.start_ns;
	}
	return 0;
}

/* A delay before the device's first task would only move the whole run. */
static struct hb_range range_of(const struct hb_replay *replay, const struct hb_edge *edge)
{
	const struct hb_node *nodes = replay->graph.nodes.items;

	return (struct hb_range){ hb_max(nodes[edge->from].time_ns,
					 replay->device->extent.start_ns),
				  nodes[edge->to].time_ns };
}

static int explain_edge(struct hb_replay *replay, const struct hb_edge *edge)
{
	struct hb_walk *walk = &replay->walk;
	uint32_t line = replay->graph.nodes.items[edge->to].line;
	struct hb_range range = range_of(replay, edge);

	walk->chain.length = 0;
	if (edge->kind == HB_EDGE_FIXED || hb_range_ns(range) <= 0)
		return 0;
	if (line == hb_device_line(walk->profile))
		return explain_copies(replay, range);
	/* Without a trace, nothing in a thread's own work can be taken out. */
	if (hb_actor_of(walk, line).thread == HB_NONE && edge->kind == HB_EDGE_OWN &&
	    hb_has_only_work(walk->activities, line, range))
		return 0;
	hb_walk_enter(walk, line);
	return edge->kind == HB_EDGE_WAKER ? hb_explain_waker(walk, range)
					   : hb_explain_lane(walk, range);
}

/* An edge has one part for each account, however often the account's delays recur inside it. */
static int add_part(struct hb_replay *replay, uint32_t account, int64_t ns)
{
	__typeof__(replay->graph.parts) *parts = &replay->graph.parts;

	HB_TRY(HB_EXTEND(&replay->last_parts, account + 1));

	uint32_t last = replay->last_parts.items[account];
	if (last < parts->nr && parts->items[last].edge == replay->open_edge &&
	    parts->items[last].account == account && ns != HB_WHOLE_EDGE_NS) {
		parts->items[last].ns += ns;
		return 0;
	}
	replay->last_parts.items[account] = (uint32_t)parts->nr;
	return HB_PUSH(parts, (struct hb_part){ replay->open_edge, account, ns });
}

static int take_part(void *self, const struct hb_charge *charge, const struct hb_chain *chain)
{
	struct hb_replay *replay = self;
	uint32_t account;

	(void)chain;
	/* With several devices, time inside a synchronise may be another one's work. */
	if (!hb_is_removable(&charge->key) ||
	    (charge->key.cause == HB_CAUSE_SYNC && replay->device->profile->devices.nr > 1))
		return 0;
	HB_TRY(hb_ledger_account(replay->ledger, &charge->key, &account));
	return add_part(replay, account, hb_range_ns(charge->range));
}

/* Dropping a synchronise can pay even where little time lies inside it, so each is tried. */
static int make_optional(struct hb_replay *replay, const struct hb_edge *edge)
{
	const struct hb_node *end = &replay->graph.nodes.items[edge->to];
	struct hb_charge charge = hb_range_charge(&replay->walk, end->line, end->time_ns);
	uint32_t account;

	if (!hb_is_removable(&charge.key) || end->time_ns <= replay->device->extent.start_ns)
		return 0;
	charge.episode = end->time_ns;
	replay->walk.chain.length = 0;
	hb_walk_enter(&replay->walk, end->line);
	HB_TRY(hb_ledger_charge(replay->ledger, HB_BOOK_HOLDS, &charge, &replay->walk.chain));
	HB_TRY(hb_ledger_account(replay->ledger, &charge.key, &account));
	return add_part(replay, account, HB_WHOLE_EDGE_NS);
}

/* Without a helper's work there is nothing to delay, unless the delays were the greater part. */
static int widen_helper_work(struct hb_replay *replay, size_t first_part)
{
	uint32_t work = HB_NONE;
	int64_t work_ns = 0;
	int64_t rest_ns = 0;

	for (size_t i = first_part; i < replay->graph.parts.nr; i++) {
		const struct hb_part *part = &replay->graph.parts.items[i];
		enum hb_cause cause = replay->ledger->accounts.items[part->account].key.cause;

		if (work == HB_NONE && (cause == HB_CAUSE_INPUT || cause == HB_CAUSE_LOCK))
			work = part->account;
		*(part->account == work ? &work_ns : &rest_ns) += part->ns;
	}
	return work_ns > rest_ns && rest_ns > 0 ? add_part(replay, work, rest_ns) : 0;
}

static int find_parts(struct hb_replay *replay)
{
	replay->walk.sink = (struct hb_charge_sink){ take_part, replay };
	for (; replay->open_edge < replay->graph.edges.nr; replay->open_edge++) {
		const struct hb_edge *edge = &replay->graph.edges.items[replay->open_edge];
		size_t first_part = replay->graph.parts.nr;

		HB_TRY(explain_edge(replay, edge));
		if (edge->kind == HB_EDGE_WAKER)
			HB_TRY(widen_helper_work(replay, first_part));
		if (edge->is_optional)
			HB_TRY(make_optional(replay, edge));
	}
	return 0;
}

static int take_path_charge(void *self, const struct hb_charge *charge,
			    const struct hb_chain *chain)
{
	return hb_is_removable(&charge->key) ? hb_ledger_charge(self, HB_BOOK_PATH, charge, chain)
					     : 0;
}

/* Only a delay on the chain of tight edges that ends the run can shorten it when fixed alone. */
static int charge_critical_path(struct hb_replay *replay)
{
	const struct hb_graph *graph = &replay->graph;
	uint32_t node =
		hb_graph_find(graph, hb_on_device(replay->device, replay->device->extent.end_ns));

	replay->walk.sink = (struct hb_charge_sink){ take_path_charge, replay->ledger };
	for (size_t i = graph->edges.nr; i-- > 0;) {
		const struct hb_edge *edge = &graph->edges.items[i];

		if (edge->to != node || graph->nodes.items[edge->from].time_ns + edge->lag_ns !=
						graph->nodes.items[node].time_ns)
			continue;
		/* Of two tight edges, the line's own comes first and has the delays. */
		if (i > 0 && edge[-1].to == node && edge[-1].kind == HB_EDGE_OWN &&
		    edge->kind == HB_EDGE_FIXED)
			continue;
		HB_TRY(explain_edge(replay, edge));
		node = edge->from;
	}
	return 0;
}

static int build(struct hb_replay *replay)
{
	struct hb_builder builder = { replay->walk.job, replay->device, replay->walk.activities,
				      &replay->graph,	replay->apart,	{ 0 } };
	int status = link_all(replay, &builder);

	free(builder.occupants.items);
	HB_TRY(status);
	HB_TRY(hb_graph_seal(&replay->graph));
	if (replay->ledger)
		HB_TRY(find_parts(replay));
	if (replay->apart)
		return 0;
	HB_TRY(charge_critical_path(replay));
	replay->times_ns = calloc(replay->graph.nodes.nr, sizeof(*replay->times_ns));
	return replay->times_ns ? 0 : -ENOMEM;
}

int hb_replay_new(const struct hb_walk *walk, const struct hb_device_report *device,
		  struct hb_ledger *ledger, bool for_ties, struct hb_replay **out)
{
	struct hb_replay *replay = calloc(1, sizeof(*replay));

	if (!replay)
		return -ENOMEM;
	replay->walk = *walk;
	replay->device = device;
	replay->ledger = ledger;
	replay->apart = for_ties ? calloc(1, sizeof(*replay->apart)) : NULL;

	int status = for_ties && !replay->apart ? -ENOMEM : build(replay);
	if (status < 0)
		hb_replay_free(replay);
	else
		*out = replay;
	return status;
}

static int64_t gain_in(const struct hb_replay *replay, struct hb_range range)
{
	uint32_t first =
		hb_graph_find(&replay->graph, hb_on_device(replay->device, range.start_ns));
	uint32_t last = hb_graph_find(&replay->graph, hb_on_device(replay->device, range.end_ns));
	const struct hb_node *nodes = replay->graph.nodes.items;

	return nodes[last].time_ns - nodes[first].time_ns -
	       (replay->times_ns[last] - replay->times_ns[first]);
}

struct hb_gain hb_replay_run(struct hb_replay *replay, const bool *is_fixed)
{
	const struct hb_device_report *device = replay->device;
	const struct hb_device *source = &device->profile->devices.items[device->device];
	struct hb_gain gain = { 0 };

	hb_graph_retime(&replay->graph, is_fixed, replay->times_ns);
	HB_EACH(window, &source->windows)
		gain.span_ns += gain_in(replay, *window);
	if (source->windows.nr == 0)
		gain.span_ns = gain_in(replay, device->extent);
	if (device->steps.nr > 0)
		gain.steps_ns = gain_in(replay, device->timed_steps);
	return gain;
}

int hb_replay_add_ties(const struct hb_replay *replay, const bool *is_fixed, int variant,
		       struct hb_device_report *device)
{
	return hb_add_ties(&replay->graph, replay->apart, is_fixed, variant, device);
}
