#include "analyze/replay/graph.h"
#include "core/sort.h"

/* An edge's lag has 56 bits. Two years is no profile's length, but damaged times can be. */
#define MAX_LAG_NS (INT64_C(1) << 54)

struct sealer {
	struct hb_graph *graph;
	HB_VEC(struct hb_edge) links; /* by the node that they end on */
	HB_VEC(struct front {
		uint32_t node; /* the line's first that has no edges yet */
		uint32_t link; /* the first into that node or a later one */
	})
	fronts;
};

static int add_node(struct hb_graph *graph, struct hb_point point, uint32_t least_ns)
{
	HB_TRY(HB_EXTEND(&graph->lines, (size_t)point.line + 1));

	hb_nodes *line = &graph->lines.items[point.line];
	return HB_PUSH(line, (struct hb_node){ point.time_ns, point.line, least_ns });
}

int hb_graph_add_point(struct hb_graph *graph, struct hb_point point)
{
	return add_node(graph, point, HB_NONE);
}

static int add_link(struct hb_graph *graph, struct hb_link link, uint32_t least_ns)
{
	if (link.lag_ns < 0 || link.lag_ns > MAX_LAG_NS)
		return 0;
	HB_TRY(add_node(graph, link.from, HB_NONE));
	HB_TRY(add_node(graph, link.to, least_ns));
	return HB_PUSH(&graph->links,
		       (struct hb_open_link){ { link.from.line, link.to.line, link.lag_ns,
						link.kind, link.is_optional },
					      link.from.time_ns,
					      link.to.time_ns });
}

int hb_graph_add_link(struct hb_graph *graph, struct hb_link link)
{
	return add_link(graph, link, HB_NONE);
}

int hb_graph_add_wait(struct hb_graph *graph, int64_t since_ns, int64_t least_ns,
		      struct hb_link link)
{
	if (since_ns >= link.to.time_ns)
		return add_link(graph, link, HB_NONE);
	HB_TRY(add_node(graph, (struct hb_point){ link.to.line, since_ns }, HB_NONE));
	return add_link(graph, link, (uint32_t)hb_min(hb_max(least_ns, 0), HB_NONE - 1));
}

static int compare_nodes(const void *left, const void *right)
{
	const struct hb_node *a = left;
	const struct hb_node *b = right;

	return a->time_ns != b->time_ns ? hb_compare(a->time_ns, b->time_ns)
					: hb_compare(a->least_ns, b->least_ns);
}

static int index_nodes(struct hb_graph *graph)
{
	HB_EACH(line, &graph->lines) {
		HB_TRY(HB_SORT_RUNS(line, compare_nodes));
		HB_TRY(HB_RESERVE(&graph->nodes, graph->nodes.nr + line->nr));
		HB_EACH(node, line) {
			if (node == line->items || node->time_ns != node[-1].time_ns)
				graph->nodes.items[graph->nodes.nr++] = *node;
		}
		HB_VEC_FREE(line);
		HB_TRY(HB_PUSH(&graph->line_ends, (uint32_t)graph->nodes.nr));
	}
	HB_VEC_FREE(&graph->lines);
	return 0;
}

static uint32_t line_start(const struct hb_graph *graph, uint32_t line)
{
	return line > 0 ? graph->line_ends.items[line - 1] : 0;
}

uint32_t hb_graph_find(const struct hb_graph *graph, struct hb_point point)
{
	uint32_t first = line_start(graph, point.line);
	uint32_t last = graph->line_ends.items[point.line] - 1;

	return first +
	       (uint32_t)HB_COUNT_BEFORE(last - first, i,
					 graph->nodes.items[first + i].time_ns < point.time_ns);
}

static int compare_ends(const void *left, const void *right)
{
	const struct hb_edge *a = left;
	const struct hb_edge *b = right;

	if (a->to != b->to)
		return hb_compare(a->to, b->to);
	return a->from != b->from ? hb_compare(a->from, b->from) : hb_compare(a->lag_ns, b->lag_ns);
}

/* Links come much in order of time, so a line's front is left where its last node was found. */
static uint32_t find_near_front(struct sealer *sealer, uint32_t line, int64_t time_ns)
{
	uint32_t first = line_start(sealer->graph, line);
	const struct hb_node *nodes = &sealer->graph->nodes.items[first];
	uint32_t *near = &sealer->fronts.items[line].node;

	*near = (uint32_t)HB_COUNT_BEFORE_NEAR(sealer->graph->line_ends.items[line] - first, *near,
					       i, nodes[i].time_ns < time_ns);
	return first + *near;
}

static int index_links(struct sealer *sealer)
{
	struct hb_graph *graph = sealer->graph;
	uint32_t next = 0;

	HB_TRY(HB_EXTEND(&sealer->fronts, graph->line_ends.nr));
	HB_TRY(HB_RESERVE(&sealer->links, graph->links.nr));
	HB_EACH(link, &graph->links) {
		link->edge.from = find_near_front(sealer, link->edge.from, link->from_ns);
		link->edge.to = find_near_front(sealer, link->edge.to, link->to_ns);
		sealer->links.items[sealer->links.nr++] = link->edge;
	}
	HB_VEC_FREE(&graph->links);
	HB_TRY(HB_SORT_RUNS(&sealer->links, compare_ends));
	for (uint32_t line = 0; line < graph->line_ends.nr; line++) {
		uint32_t node = line_start(graph, line);

		while (next < sealer->links.nr && sealer->links.items[next].to < node)
			next++;
		sealer->fronts.items[line] = (struct front){ node, next };
	}
	return HB_RESERVE(&graph->edges, graph->nodes.nr + sealer->links.nr);
}

static bool is_placed(const struct sealer *sealer, uint32_t node)
{
	return node < sealer->fronts.items[sealer->graph->nodes.items[node].line].node;
}

static bool is_link_into(const struct sealer *sealer, uint32_t link, uint32_t node)
{
	return link < sealer->links.nr && sealer->links.items[link].to == node;
}

static bool is_ready(const struct sealer *sealer, const struct front *front)
{
	for (uint32_t i = front->link; is_link_into(sealer, i, front->node); i++) {
		if (!is_placed(sealer, sealer->links.items[i].from))
			return false;
	}
	return true;
}

static int place(struct sealer *sealer, struct front *front)
{
	struct hb_graph *graph = sealer->graph;
	const struct hb_node *node = &graph->nodes.items[front->node];

	if (front->node > line_start(graph, node->line)) {
		int64_t lag_ns = hb_min(node->time_ns - node[-1].time_ns, MAX_LAG_NS);
		/* Without the link that ended it, a wait keeps its length. */
		bool is_wait = node->least_ns != HB_NONE && is_ready(sealer, front);

		HB_TRY(HB_PUSH(&graph->edges,
			       (struct hb_edge){ front->node - 1, front->node,
						 is_wait ? hb_min(lag_ns, node->least_ns) : lag_ns,
						 is_wait ? HB_EDGE_FIXED : HB_EDGE_OWN, false }));
	} else {
		/* Nothing says how much sooner a line could begin, so it keeps its time. */
		HB_TRY(HB_PUSH(&graph->edges, (struct hb_edge){ front->node, front->node, 0,
								HB_EDGE_FIXED, false }));
	}
	for (; is_link_into(sealer, front->link, front->node); front->link++) {
		if (is_placed(sealer, sealer->links.items[front->link].from))
			HB_TRY(HB_PUSH(&graph->edges, sealer->links.items[front->link]));
	}
	front->node++;
	return 0;
}

/* Runs each line on until it needs another. Returns 0 once all have ended. */
static int advance(struct sealer *sealer)
{
	const struct hb_graph *graph = sealer->graph;
	struct front *earliest = NULL;
	bool has_moved = false;

	for (uint32_t line = 0; line < graph->line_ends.nr; line++) {
		struct front *front = &sealer->fronts.items[line];
		uint32_t end = graph->line_ends.items[line];

		for (; front->node < end && is_ready(sealer, front); has_moved = true)
			HB_TRY(place(sealer, front));
		if (front->node < end &&
		    (!earliest || graph->nodes.items[front->node].time_ns <
					  graph->nodes.items[earliest->node].time_ns))
			earliest = front;
	}
	if (earliest && !has_moved)
		HB_TRY(place(sealer, earliest));
	return earliest != NULL;
}

int hb_graph_seal(struct hb_graph *graph)
{
	struct sealer sealer = { .graph = graph };
	int status = index_nodes(graph);

	if (status == 0)
		status = index_links(&sealer);
	if (status == 0) {
		while ((status = advance(&sealer)) > 0)
			;
	}
	free(sealer.links.items);
	free(sealer.fronts.items);
	return status;
}

void hb_graph_retime(const struct hb_graph *graph, const bool *is_fixed, int64_t *times_ns)
{
	size_t next_part = 0;

	for (size_t i = 0; i < graph->nodes.nr; i++)
		times_ns[i] = graph->nodes.items[i].time_ns;
	for (uint32_t i = 0, last_node = HB_NONE; i < graph->edges.nr; i++) {
		const struct hb_edge *edge = &graph->edges.items[i];
		int64_t lag_ns = hb_graph_lag_ns(graph, i, is_fixed, &next_part);

		if (lag_ns == HB_UNKNOWN)
			continue;

		int64_t time_ns = times_ns[edge->from] + lag_ns;
		times_ns[edge->to] =
			edge->to == last_node ? hb_max(times_ns[edge->to], time_ns) : time_ns;
		last_node = edge->to;
	}
}

void hb_graph_free(struct hb_graph *graph)
{
	HB_EACH(line, &graph->lines)
		free(line->items);
	HB_VEC_FREE(&graph->lines);
	HB_VEC_FREE(&graph->nodes);
	HB_VEC_FREE(&graph->edges);
	HB_VEC_FREE(&graph->links);
	HB_VEC_FREE(&graph->parts);
	HB_VEC_FREE(&graph->line_ends);
}
