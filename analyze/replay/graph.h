/*
 * A run as lines of points in time, and links between lines. A point follows the one before it by
 * the recorded time, unless it ends a wait: then it comes as soon as its links allow.
 */
#pragma once
#include "core/error.h"

struct hb_point {
	uint32_t line;
	int64_t time_ns;
};

/* Where to look for the delays inside an edge. */
enum hb_edge_kind {
	HB_EDGE_FIXED, /* it has none */
	HB_EDGE_OWN,   /* on the line that it ends on */
	HB_EDGE_WAKER, /* on the thread that ended a sleep of that line */
};

/* @to comes at least lag_ns after @from, which is no more than it did in the recording. */
struct hb_link {
	struct hb_point from;
	struct hb_point to;
	int64_t lag_ns;
	enum hb_edge_kind kind;
	bool is_optional; /* a synchronise or a full queue, which a fix could do away with */
};

struct hb_edge {
	uint32_t from;
	uint32_t to;
	int64_t lag_ns : 56;
	unsigned kind : 2;
	unsigned is_optional : 1;
};

struct hb_node {
	int64_t time_ns;
	uint32_t line;
	uint32_t least_ns; /* of the wait that it ends, or HB_NONE */
};

/* In place of a part's length: the whole link goes. */
#define HB_WHOLE_EDGE_NS INT64_MAX

/* Time inside an edge that the fix of an account would take out. */
struct hb_part {
	uint32_t edge;
	uint32_t account;
	int64_t ns;
};

typedef HB_VEC(struct hb_node) hb_nodes;

/* A link in little room: the edge's ends are still lines. */
struct hb_open_link {
	struct hb_edge edge;
	int64_t from_ns;
	int64_t to_ns;
};

/* Start zeroed, add to it, then seal it. */
struct hb_graph {
	HB_VEC(hb_nodes) lines; /* these two until it is sealed */
	HB_VEC(struct hb_open_link) links;
	hb_nodes nodes;		      /* by line, then time */
	HB_VEC(struct hb_edge) edges; /* those into a node come before those out of it */
	HB_VEC(struct hb_part) parts; /* added once it is sealed, by edge */
	HB_VEC(uint32_t) line_ends;   /* the node after each line's last */
};

int hb_graph_add_point(struct hb_graph *graph, struct hb_point point);
int hb_graph_add_link(struct hb_graph *graph, struct hb_link link);

/*
 * Adds a wait from @since_ns to link.to, which @link ended. It can shrink to @least_ns. A point
 * that lies inside it becomes its start.
 */
int hb_graph_add_wait(struct hb_graph *graph, int64_t since_ns, int64_t least_ns,
		      struct hb_link link);

/* Orders the edges. Links that form a cycle, as equal times can, are left out. */
int hb_graph_seal(struct hb_graph *graph);
void hb_graph_free(struct hb_graph *graph);

/*
 * The lag of @edge without the parts whose accounts @is_fixed marks, or HB_UNKNOWN if it goes
 * whole. Ask for the edges in order, with *@next_part 0 at first.
 */
static inline int64_t hb_graph_lag_ns(const struct hb_graph *graph, uint32_t edge,
				      const bool *is_fixed, size_t *next_part)
{
	int64_t lag_ns = graph->edges.items[edge].lag_ns;
	bool is_dropped = false;

	for (; *next_part < graph->parts.nr && graph->parts.items[*next_part].edge == edge;
	     ++*next_part) {
		const struct hb_part *part = &graph->parts.items[*next_part];

		if (!is_fixed[part->account])
			continue;
		is_dropped |= part->ns == HB_WHOLE_EDGE_NS;
		lag_ns -= hb_min(part->ns, lag_ns);
	}
	return is_dropped ? HB_UNKNOWN : lag_ns;
}

/* Fills @times_ns, by node, with the parts taken out whose accounts @is_fixed marks. */
void hb_graph_retime(const struct hb_graph *graph, const bool *is_fixed, int64_t *times_ns);

/* The first node of the line at or after the point, else its last. The line must have one. */
uint32_t hb_graph_find(const struct hb_graph *graph, struct hb_point point);

/* A link that takes as long as it did. */
static inline struct hb_link hb_tight_link(struct hb_point from, struct hb_point to,
					   enum hb_edge_kind kind)
{
	return (struct hb_link){ from, to, to.time_ns - from.time_ns, kind, false };
}

/* A link that held nothing up in the recording, and would take @usual_ns if it did. */
static inline struct hb_link hb_slack_link(struct hb_point from, struct hb_point to,
					   int64_t usual_ns)
{
	return (struct hb_link){ from, to, hb_min(to.time_ns - from.time_ns, usual_ns),
				 HB_EDGE_FIXED, false };
}

static inline struct hb_link hb_optional(struct hb_link link, bool is_optional)
{
	link.is_optional = is_optional;
	return link;
}
