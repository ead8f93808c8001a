/*
 * Kineto shows a stream's wait for an event when the host asked for it. The model wants it when the
 * stream got there, and until the event was reached. Streams run in the order of their calls, and
 * correlation ids count calls, so both moments follow from the neighbouring tasks.
 */
#include "convert/read/kineto_import.h"
#include "core/sort.h"

#include <inttypes.h>
#include <stdio.h>

struct task {
	uint32_t lane;
	uint32_t call_id;
	struct hb_range range;
};

typedef HB_VEC(struct task) tasks_by_call;

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left;
	const struct task *b = right;

	if (a->lane != b->lane)
		return hb_compare(a->lane, b->lane);
	return a->call_id != b->call_id ? hb_compare(a->call_id, b->call_id)
					: hb_compare(a->range.start_ns, b->range.start_ns);
}

/* The gap in @lane where the stream got to what @call asked for. */
static struct hb_range gap_at(const tasks_by_call *tasks, uint32_t lane, const struct hb_span *call)
{
	const struct task wanted = { lane, call->link, { 0, 0 } };
	struct hb_range gap = { call->start_ns, INT64_MAX };
	size_t nr_before =
		HB_COUNT_BEFORE(tasks->nr, i, compare_tasks(&tasks->items[i], &wanted) < 0);

	if (nr_before > 0 && tasks->items[nr_before - 1].lane == lane)
		gap.start_ns = hb_max(gap.start_ns, tasks->items[nr_before - 1].range.end_ns);
	if (nr_before < tasks->nr && tasks->items[nr_before].lane == lane)
		gap.end_ns = tasks->items[nr_before].range.start_ns;
	gap.start_ns = hb_min(gap.start_ns, gap.end_ns);
	return gap;
}

static int add_span(struct hb_profile *profile, const char *name, struct hb_span span)
{
	span.args = HB_NONE;
	HB_TRY(hb_names_add(&profile->names, name, &span.name));
	return HB_PUSH(&profile->spans, span);
}

static int place(struct hb_kineto_import *import, const tasks_by_call *tasks,
		 const struct hb_kineto_wait *wait)
{
	struct hb_profile *profile = import->profile;
	const struct hb_kineto_row *recording = &import->rows.items[wait->recording_row];
	uint32_t lane = import->rows.items[wait->row].lane;
	uint32_t call = hb_id_table_get(&import->call_by_id, wait->call_id);
	uint32_t recording_call = hb_id_table_get(&import->call_by_id, wait->recording_call_id);
	char name[64];

	if (lane == HB_NONE || recording->lane == HB_NONE || call == HB_NONE ||
	    recording_call == HB_NONE)
		return 0;

	struct hb_range gap = gap_at(tasks, lane, &profile->spans.items[call]);
	int64_t reached_ns =
		gap_at(tasks, recording->lane, &profile->spans.items[recording_call]).start_ns;

	snprintf(name, sizeof(name), "Wait for stream %" PRId64 " (inferred)", recording->key.tid);
	HB_TRY(add_span(profile, name,
			(struct hb_span){
				.start_ns = gap.start_ns,
				.end_ns = hb_min(hb_max(gap.start_ns, reached_ns), gap.end_ns),
				.lane = lane,
				.kind = HB_SPAN_EVENT_WAIT,
				.link = wait->call_id,
			}));
	return add_span(profile, "Event record (inferred)",
			(struct hb_span){
				.start_ns = reached_ns,
				.end_ns = reached_ns,
				.lane = recording->lane,
				.kind = HB_SPAN_EVENT_RECORD,
				.link = wait->recording_call_id,
			});
}

static int place_all(struct hb_kineto_import *import, tasks_by_call *tasks)
{
	HB_TRY(hb_kineto_index_calls(import));
	HB_EACH(span, &import->profile->spans) {
		if (hb_span_is_task(span) && span->link != HB_NONE)
			HB_TRY(HB_PUSH(tasks, (struct task){ span->lane,
							     span->link,
							     { span->start_ns, span->end_ns } }));
	}
	HB_TRY(HB_SORT_RUNS(tasks, compare_tasks));
	HB_EACH(wait, &import->waits)
		HB_TRY(place(import, tasks, wait));
	return 0;
}

int hb_kineto_place_waits(struct hb_kineto_import *import)
{
	tasks_by_call tasks = { 0 };
	int status = import->waits.nr > 0 ? place_all(import, &tasks) : 0;

	free(tasks.items);
	return status;
}
