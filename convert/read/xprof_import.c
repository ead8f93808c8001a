#include "convert/read/xprof_import.h"

#include <inttypes.h>
#include <stdio.h>

int hb_xprof_add_row(struct hb_xprof_import *import, struct hb_xprof_row row, struct hb_error *err)
{
	if (import->rows.nr == HB_MAX_THREADS)
		return hb_explain_limit(HB_TOO_MANY_THREADS, import->profile->path, err);
	return HB_PUSH(&import->rows, row);
}

/* The model keeps a step's number in its name, as PyTorch does. */
static int name_step(struct hb_xprof_import *import, struct hb_span *span, int64_t step)
{
	char name[256];

	snprintf(name, sizeof(name), "%.200s#%" PRId64, hb_xprof_text(import, span->name), step);
	span->kind = HB_SPAN_STEP;
	return hb_names_intern(&import->profile->names, name, sizeof(name), &span->name);
}

/* A collective in a fusion or an async op has the category of its wrapper. */
static int note_source(struct hb_xprof_import *import, const struct hb_xprof_event *event,
		       struct hb_span *span)
{
	const struct hb_xprof_source *source = &event->source;

	if (source->text != HB_NONE && import->hlo.ops.items[source->text].is_collective)
		span->kind = HB_SPAN_COLLECTIVE;
	if (span->kind != HB_SPAN_COLLECTIVE && !source->op)
		return 0;
	return HB_PUSH(
		&import->hlo.sightings,
		(struct hb_xprof_sighting){ event->row, event->name, span->start_ns, *source });
}

int hb_xprof_add_event(struct hb_xprof_import *import, const struct hb_xprof_event *event)
{
	const struct hb_xprof_ties *ties = &event->ties;
	struct hb_span span = {
		.start_ns = event->range.start_ns,
		.end_ns = event->range.end_ns,
		.name = event->name,
		.lane = event->row,
		.kind = event->hint,
		.link = HB_NONE,
		.args = event->args,
	};

	HB_TRY(note_source(import, event, &span));
	if (event->step != HB_UNKNOWN && ties->correlation_id == HB_UNKNOWN &&
	    ties->run_id == HB_UNKNOWN) {
		HB_TRY(name_step(import, &span, event->step));
	} else if (ties->produces != HB_UNKNOWN || ties->consumes != HB_UNKNOWN ||
		   ties->correlation_id != HB_UNKNOWN || ties->run_id != HB_UNKNOWN) {
		span.link = (uint32_t)import->ties.nr;
		HB_TRY(HB_PUSH(&import->ties, *ties));
	}
	return HB_PUSH(&import->profile->spans, span);
}

static void drop_empty_lanes(struct hb_profile *profile)
{
	uint32_t kept = 0;

	HB_EACH(lane, &profile->lanes) {
		for (uint32_t i = 0; i < lane->nr_spans; i++)
			profile->spans.items[lane->first_span + i].lane = kept;
		if (lane->nr_spans > 0)
			profile->lanes.items[kept++] = *lane;
	}
	profile->lanes.nr = kept;
}

/* JSON rounds a start and a duration apart, so a span can cross its neighbour by a nanosecond. */
static void mend_rounding(struct hb_span *open, struct hb_span *span)
{
	if (open->end_ns == span->start_ns + 1 && open->end_ns < span->end_ns)
		open->end_ns--;
	else if (open->end_ns > span->start_ns && open->end_ns + 1 == span->end_ns)
		span->end_ns--;
}

int hb_xprof_index(struct hb_xprof_import *import)
{
	struct hb_profile *profile = import->profile;

	free(import->parents);
	HB_EACH(lane, &profile->lanes)
		lane->nr_spans = 0;
	HB_TRY(hb_profile_index(profile));
	drop_empty_lanes(profile);
	import->parents = calloc(profile->spans.nr + 1, sizeof(*import->parents));
	if (!import->parents)
		return -ENOMEM;

	struct hb_span *spans = profile->spans.items;
	for (uint32_t i = 0; i < profile->spans.nr; i++) {
		uint32_t open = i > 0 && spans[i - 1].lane == spans[i].lane ? i - 1 : HB_NONE;

		for (; open != HB_NONE; open = import->parents[open]) {
			if (import->is_json)
				mend_rounding(&spans[open], &spans[i]);
			if (spans[open].end_ns >= spans[i].end_ns)
				break;
		}
		import->parents[i] = open;
	}
	return 0;
}
