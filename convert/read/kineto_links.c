/* Links each task to the call that launched it, which has the same correlation id. */
#include "convert/read/kineto_import.h"

struct linker {
	struct hb_kineto_import *import;
	struct hb_profile *profile;
	struct hb_id_table first_task_by_id;
	uint32_t *launches; /* by row of call_by_id: one more than its launch, or 0 */
};

int hb_kineto_index_calls(struct hb_kineto_import *import)
{
	const struct hb_profile *profile = import->profile;

	hb_id_table_free(&import->call_by_id);
	for (uint32_t i = 0; i < profile->spans.nr; i++) {
		const struct hb_span *span = &profile->spans.items[i];

		if (span->link != HB_NONE && hb_span_is_call(span))
			HB_TRY(hb_id_table_add(&import->call_by_id, span->link, i));
	}
	return hb_id_table_seal(&import->call_by_id);
}

static int find_first_tasks(struct linker *linker)
{
	const struct hb_span *spans = linker->profile->spans.items;

	for (uint32_t i = 0; i < linker->profile->spans.nr; i++) {
		if (hb_span_is_busy(&spans[i]) && spans[i].link != HB_NONE)
			HB_TRY(hb_id_table_add(&linker->first_task_by_id, spans[i].link, i));
	}
	HB_TRY(hb_id_table_seal(&linker->first_task_by_id));

	/* The last row with an id is the one that is found. */
	struct hb_id_row *rows = linker->first_task_by_id.rows.items;
	for (size_t i = 1; i < linker->first_task_by_id.rows.nr; i++) {
		if (rows[i].id == rows[i - 1].id &&
		    spans[rows[i].value].start_ns >= spans[rows[i - 1].value].start_ns)
			rows[i].value = rows[i - 1].value;
	}
	return 0;
}

static bool call_mentions(const struct linker *linker, uint32_t call, const char *word)
{
	return strstr(hb_span_name(linker->profile, call), word) != NULL;
}

/* Its name does not tell whether a copy call blocked: "Async" ones can, and others need not. */
static void settle_copy_call(const struct linker *linker, uint32_t call, uint32_t copy)
{
	struct hb_profile *profile = linker->profile;
	struct hb_span *spans = profile->spans.items;
	bool blocked =
		spans[call].end_ns > spans[copy].start_ns &&
		hb_kineto_copy_blocks(hb_span_name(profile, call), hb_span_name(profile, copy),
				      spans[call].end_ns >= spans[copy].end_ns);

	spans[call].kind = blocked ? HB_SPAN_BLOCKING_COPY : HB_SPAN_API;
}

/* The nodes of a graph share one launch. */
static int find_launch(struct linker *linker, const struct hb_id_row *row, uint32_t *out)
{
	struct hb_profile *profile = linker->profile;
	const struct hb_span *call = &profile->spans.items[row->value];
	uint32_t *nr_through = &linker->launches[row - linker->import->call_by_id.rows.items];

	if (*nr_through == 0) {
		profile->lanes.items[call->lane].launches = true;
		HB_TRY(HB_PUSH(&profile->launches,
			       (struct hb_launch){ { call->start_ns, call->end_ns }, call->lane }));
		*nr_through = (uint32_t)profile->launches.nr;
	}
	*out = *nr_through - 1;
	return 0;
}

static int link_span(struct linker *linker, uint32_t index)
{
	struct hb_profile *profile = linker->profile;
	struct hb_span *span = &profile->spans.items[index];
	uint32_t id = span->link;

	span->link = HB_NONE;
	if (id == HB_NONE || profile->lanes.items[span->lane].kind == HB_LANE_THREAD)
		return 0;

	const struct hb_id_row *row = hb_id_table_find(&linker->import->call_by_id, id);
	uint32_t call = row ? row->value : HB_NONE;
	bool follows_first =
		hb_span_is_busy(span) && hb_id_table_get(&linker->first_task_by_id, id) != index;

	/* A launch made before the profiler started is missing, but its nodes still share an id. */
	span->in_graph = follows_first && (call == HB_NONE || call_mentions(linker, call, "Graph"));
	if (call == HB_NONE)
		return 0;

	const struct hb_span *origin = &profile->spans.items[call];
	if (hb_span_is_task(span))
		HB_TRY(find_launch(linker, row, &span->link));
	if (span->kind == HB_SPAN_COPY && !follows_first && call_mentions(linker, call, "Memcpy"))
		settle_copy_call(linker, call, index);
	/* Inferred waits and records get no arrow, since the profile has none. */
	if (!linker->import->for_drawing || (hb_span_is_task(span) && !hb_span_is_busy(span)))
		return 0;
	return HB_PUSH(&profile->flows,
		       (struct hb_flow){ call, index, origin->lane, origin->start_ns });
}

/* Each end of such an arrow is the very start of an op. Of several, the innermost is meant. */
static uint32_t op_at(const struct linker *linker, const struct hb_kineto_flow_end *end)
{
	const struct hb_profile *profile = linker->profile;
	uint32_t lane = linker->import->rows.items[end->row].lane;

	if (lane == HB_NONE)
		return HB_NONE;

	uint32_t first = hb_lane_seek(profile, lane, end->time_ns);
	uint32_t after = hb_lane_seek(profile, lane, end->time_ns + 1);
	return after > first ? after - 1 : HB_NONE;
}

static int compare_flow_ends(const void *left, const void *right)
{
	const struct hb_kineto_flow_end *a = left;
	const struct hb_kineto_flow_end *b = right;

	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	return hb_compare(b->is_start, a->is_start);
}

static int link_backward_ops(struct linker *linker)
{
	const struct hb_kineto_flow_end *start = NULL;

	HB_SORT(&linker->import->flow_ends, compare_flow_ends);
	HB_EACH(end, &linker->import->flow_ends) {
		if (end->is_start)
			start = end;
		if (end->is_start || !start || start->id != end->id)
			continue;

		struct hb_flow flow = { op_at(linker, start), op_at(linker, end),
					linker->import->rows.items[start->row].lane,
					start->time_ns };
		if (flow.from != HB_NONE && flow.to != HB_NONE && flow.from != flow.to)
			HB_TRY(HB_PUSH(&linker->profile->flows, flow));
	}
	return 0;
}

static int link_all(struct linker *linker)
{
	HB_TRY(hb_kineto_index_calls(linker->import));
	linker->launches = calloc(linker->import->call_by_id.rows.nr + 1, sizeof(uint32_t));
	if (!linker->launches)
		return -ENOMEM;
	HB_TRY(find_first_tasks(linker));
	for (uint32_t i = 0; i < linker->profile->spans.nr; i++)
		HB_TRY(link_span(linker, i));
	return link_backward_ops(linker);
}

int hb_kineto_link(struct hb_kineto_import *import)
{
	struct linker linker = { .import = import, .profile = import->profile };
	int status = link_all(&linker);

	hb_id_table_free(&linker.first_task_by_id);
	free(linker.launches);
	return status;
}
