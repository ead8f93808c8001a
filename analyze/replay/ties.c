#include "analyze/replay/ties.h"

#include <string.h>

/*
 * A point depends on every collective before it, but mostly the tightest few decide its time. The
 * start of the run is kept too: the way from there is the pace of a host that never waits.
 */
#define MAX_SOURCES 4
/* A collective has up to four needs. */
#define MAX_CANDIDATES (4 * MAX_SOURCES)
/* In reducer.by_node. */
#define HAS_SLOT (UINT32_C(1) << 31)

/* Collective n is source n + 1, and the start of the run is source 0. */
struct source {
	uint32_t number;
	int64_t slack_ns;
} __attribute__((packed));

struct sources {
	struct source items[MAX_SOURCES];
	uint32_t nr;
	uint32_t nr_uses; /* by edges and needs that are still to come */
};

typedef HB_VEC(struct hb_tie) tie_list;

struct reducer {
	const struct hb_graph *graph;
	const struct hb_collective_links *links;
	const struct hb_profile *profile;
	/* Few nodes are in use at once. A node's entry counts its uses until it gets a slot. */
	uint32_t *by_node;
	HB_VEC(struct sources) slots;
	HB_VEC(uint32_t) free_slots;
	int64_t *from_start_ns; /* by collective: the least slack on any way to its end, at no
				   length */
	tie_list ties;		/* of this variant, in full */
};

static inline void offer(struct source *items, uint32_t *nr, uint32_t most, struct source source)
{
	uint32_t loosest = 0;

	for (uint32_t i = 0; i < *nr; i++) {
		if (items[i].number == source.number) {
			items[i].slack_ns = hb_min(items[i].slack_ns, source.slack_ns);
			return;
		}
		if (items[loosest].number == 0 ||
		    (items[i].number != 0 && items[i].slack_ns > items[loosest].slack_ns))
			loosest = i;
	}
	if (*nr < most)
		items[(*nr)++] = source;
	else if (source.number == 0 || source.slack_ns < items[loosest].slack_ns)
		items[loosest] = source;
}

static void pass_on(const struct sources *from, int64_t slack_ns, struct source *items,
		    uint32_t *nr, uint32_t most)
{
	if (*nr == 0) {
		for (uint32_t i = 0; i < from->nr; i++) {
			items[i].number = from->items[i].number;
			items[i].slack_ns = from->items[i].slack_ns + slack_ns;
		}
		*nr = from->nr;
		return;
	}
	for (uint32_t i = 0; i < from->nr; i++)
		offer(items, nr, most,
		      (struct source){ from->items[i].number, from->items[i].slack_ns + slack_ns });
}

static struct sources *sources_of(const struct reducer *reducer, uint32_t node)
{
	return &reducer->slots.items[reducer->by_node[node] & ~HAS_SLOT];
}

static int give_slot(struct reducer *reducer, uint32_t node)
{
	uint32_t nr_uses = reducer->by_node[node];

	if (nr_uses & HAS_SLOT)
		return 0;
	if (reducer->free_slots.nr == 0) {
		HB_TRY(HB_PUSH(&reducer->free_slots, (uint32_t)reducer->slots.nr));
		HB_TRY(HB_EXTEND(&reducer->slots, reducer->slots.nr + 1));
	}
	reducer->by_node[node] = HAS_SLOT | reducer->free_slots.items[--reducer->free_slots.nr];
	sources_of(reducer, node)->nr = 0;
	sources_of(reducer, node)->nr_uses = nr_uses;
	return 0;
}

static void count_uses(struct reducer *reducer)
{
	HB_EACH(edge, &reducer->graph->edges)
		reducer->by_node[edge->from] += edge->from != edge->to;
	HB_EACH(need, &reducer->links->needs) {
		if (need->earlier == HB_NONE)
			reducer->by_node[hb_graph_find(reducer->graph, need->point)]++;
	}
}

static int mark_joins(struct reducer *reducer)
{
	for (uint32_t i = 0; i < reducer->links->ends.nr; i++) {
		struct hb_point end = { hb_device_line(reducer->profile),
					reducer->links->ends.items[i].joined_ns };

		if (end.time_ns == HB_UNKNOWN)
			continue;

		uint32_t node = hb_graph_find(reducer->graph, end);
		HB_TRY(give_slot(reducer, node));
		sources_of(reducer, node)->items[0] = (struct source){ i + 1, 0 };
		sources_of(reducer, node)->nr = 1;
	}
	return 0;
}

static int trace_sources(struct reducer *reducer, const bool *is_fixed)
{
	const struct hb_graph *graph = reducer->graph;
	size_t next_part = 0;

	count_uses(reducer);
	HB_TRY(mark_joins(reducer));
	for (uint32_t i = 0; i < graph->edges.nr; i++) {
		const struct hb_edge *edge = &graph->edges.items[i];
		int64_t lag_ns = hb_graph_lag_ns(graph, i, is_fixed, &next_part);

		HB_TRY(give_slot(reducer, edge->to));

		struct sources *from = sources_of(reducer, edge->from);
		struct sources *to = sources_of(reducer, edge->to);
		if (from == to) {
			offer(to->items, &to->nr, MAX_SOURCES, (struct source){ 0, 0 });
			continue;
		}
		if (lag_ns != HB_UNKNOWN)
			pass_on(from,
				graph->nodes.items[edge->to].time_ns -
					graph->nodes.items[edge->from].time_ns - lag_ns,
				to->items, &to->nr, MAX_SOURCES);
		if (--from->nr_uses == 0)
			HB_TRY(HB_PUSH(&reducer->free_slots,
				       (uint32_t)(from - reducer->slots.items)));
	}
	return 0;
}

static size_t first_tie_to(const struct hb_tie *ties, size_t nr, int64_t to)
{
	return HB_COUNT_BEFORE(nr, i, ties[i].to < to);
}

static int64_t back_to(int64_t to, uint32_t source)
{
	return source == 0 ? 0 : to + 1 - source;
}

static int64_t length_ns(const struct reducer *reducer, uint32_t call)
{
	const struct hb_span *span =
		&reducer->profile->spans.items[reducer->links->calls[call].span];

	return span->end_ns - span->start_ns;
}

/* Whether @source can never decide, since @through depends on it and is tighter even at no length.
 */
static bool is_implied(const struct reducer *reducer, struct source source, struct source through)
{
	if (through.number <= source.number)
		return false;
	if (source.number == 0)
		return source.slack_ns >=
		       through.slack_ns + reducer->from_start_ns[through.number - 1];

	const struct hb_tie *ties = reducer->ties.items;
	int64_t to = through.number - 1;

	for (size_t i = first_tie_to(ties, reducer->ties.nr, to);
	     i < reducer->ties.nr && ties[i].to == to; i++) {
		if (ties[i].back == back_to(to, source.number))
			return source.slack_ns >= through.slack_ns +
							  length_ns(reducer, (uint32_t)to) +
							  ties[i].slack_ns;
	}
	return false;
}

static int compare_sources(const void *left, const void *right)
{
	return hb_compare(((const struct source *)right)->number,
			  ((const struct source *)left)->number);
}

static int tie_call(struct reducer *reducer, uint32_t call, size_t *next_need, int variant)
{
	const struct hb_collective_links *links = reducer->links;
	struct source candidates[MAX_CANDIDATES];
	size_t nr_before = reducer->ties.nr;
	int64_t from_start_ns = HB_MAX_TIME_NS / 2;
	uint32_t nr = 0;

	for (; *next_need < links->needs.nr && links->needs.items[*next_need].call == call;
	     ++*next_need) {
		const struct hb_need *need = &links->needs.items[*next_need];

		if (need->earlier != HB_NONE)
			offer(candidates, &nr, MAX_CANDIDATES,
			      (struct source){ need->earlier + 1, need->slack_ns });
		else
			pass_on(sources_of(reducer, hb_graph_find(reducer->graph, need->point)),
				need->slack_ns, candidates, &nr, MAX_CANDIDATES);
	}
	qsort(candidates, nr, sizeof(*candidates), compare_sources);
	for (uint32_t i = 0; i < nr; i++) {
		bool is_needless = candidates[i].number > call;

		if (!is_needless)
			from_start_ns = hb_min(
				from_start_ns,
				candidates[i].slack_ns +
					(candidates[i].number
						 ? reducer->from_start_ns[candidates[i].number - 1]
						 : 0));
		for (uint32_t j = 0; j < i && !is_needless; j++)
			is_needless = candidates[j].number <= call &&
				      is_implied(reducer, candidates[i], candidates[j]);
		if (!is_needless)
			HB_TRY(HB_PUSH(&reducer->ties,
				       (struct hb_tie){ call, back_to(call, candidates[i].number),
							candidates[i].slack_ns, variant }));
	}
	if (call < links->nr_calls)
		reducer->from_start_ns[call] = from_start_ns + length_ns(reducer, call);
	return reducer->ties.nr > nr_before
		       ? 0
		       : HB_PUSH(&reducer->ties, (struct hb_tie){ call, 0, 0, variant });
}

/* Appends the ties of @old to one collective, then those of @new to it if they are not the same. */
static int merge_call(const struct hb_tie **old, const struct hb_tie *old_end,
		      const struct hb_tie **new, const struct hb_tie *new_end, tie_list *out)
{
	const struct hb_tie *first = *new;
	const struct hb_tie *recorded = *old;
	size_t nr_recorded = 0;
	bool differs = false;

	for (; *old != old_end && (*old)->to == first->to; ++*old) {
		nr_recorded += (*old)->variant == HB_AS_RECORDED;
		HB_TRY(HB_PUSH(out, **old));
	}
	for (size_t i = 0; *new != new_end && (*new)->to == first->to; ++*new, i++)
		differs |= i >= nr_recorded || recorded[i].back != (*new)->back ||
			   recorded[i].slack_ns != (*new)->slack_ns;
	for (const struct hb_tie *tie = first;
	     (differs || (size_t)(*new - first) != nr_recorded) && tie != *new; tie++)
		HB_TRY(HB_PUSH(out, *tie));
	return 0;
}

static int merge(const tie_list *added, struct hb_device_report *device)
{
	const struct hb_tie *old = device->ties.items;
	const struct hb_tie *old_end = old ? old + device->ties.nr : NULL;
	tie_list merged = { 0 };
	int status = 0;

	for (const struct hb_tie *new = added->items;
	     status == 0 && new &&new != added->items + added->nr;)
		status = merge_call(&old, old_end, &new, added->items + added->nr, &merged);
	free(device->ties.items);
	memcpy(&device->ties, &merged, sizeof(merged));
	return status;
}

int hb_add_ties(const struct hb_graph *graph, const struct hb_collective_links *links,
		const bool *is_fixed, int variant, struct hb_device_report *device)
{
	struct reducer reducer = {
		.graph = graph,
		.links = links,
		.profile = device->profile,
		.by_node = calloc(graph->nodes.nr, sizeof(uint32_t)),
		.from_start_ns = calloc(links->nr_calls + 1, sizeof(int64_t)),
	};
	size_t next_need = 0;
	int status = reducer.by_node && reducer.from_start_ns ? 0 : -ENOMEM;

	if (status == 0)
		status = trace_sources(&reducer, is_fixed);
	for (uint32_t call = 0; status == 0 && call <= links->nr_calls; call++)
		status = tie_call(&reducer, call, &next_need, variant);
	if (status == 0)
		status = merge(&reducer.ties, device);
	free(reducer.by_node);
	free(reducer.slots.items);
	free(reducer.free_slots.items);
	free(reducer.from_start_ns);
	free(reducer.ties.items);
	return status;
}
