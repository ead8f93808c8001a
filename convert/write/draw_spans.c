#include "convert/write/draw_spans.h"

/* Each is tried for each span. Beyond them, spans go on spare tracks and do not nest. */
#define MAX_LAYERS 32

/* An end closes the innermost open slice, so each track takes only spans that nest. */
struct layer {
	uint32_t track;
	HB_VEC(struct hb_range) open;
};

struct spare {
	int64_t free_from_ns;
	uint32_t track;
};

struct writer {
	struct hb_drawing *drawing;
	struct hb_canvas *canvas;
	const struct hb_profile *profile;
	HB_VEC(uint64_t) ids; /* of the drawing's arrows, in their order */
	size_t next_arrow;
	HB_VEC(struct layer) layers; /* of the current lane */
	HB_VEC(struct spare) spares; /* a heap: the first is free soonest */
	size_t nr_reversed_flows;
};

static int compare_arrows(const void *left, const void *right)
{
	const struct hb_span_arrow *a = left;
	const struct hb_span_arrow *b = right;

	return a->span != b->span ? hb_compare(a->span, b->span) : hb_compare(a->end, b->end);
}

static struct hb_range range_of(const struct writer *writer, uint32_t span)
{
	const struct hb_span *spans = writer->profile->spans.items;

	return (struct hb_range){ spans[span].start_ns, spans[span].end_ns };
}

static int add_flow(struct writer *writer, const struct hb_flow *flow)
{
	struct hb_drawing *drawing = writer->drawing;
	struct hb_canvas *canvas = writer->canvas;
	bool has_span = flow->from != HB_NONE;
	struct hb_range from = has_span ? range_of(writer, flow->from)
					: (struct hb_range){ flow->from_ns, flow->from_ns };
	int64_t to_ns = range_of(writer, flow->to).start_ns;

	if (!hb_cut_keeps_time(canvas->cut, to_ns) || !hb_cut_clip(canvas->cut, &from))
		return 0;

	uint64_t id = ++canvas->nr_arrows;
	/* An arrow that arrives before it leaves would vanish, so it is turned round. */
	bool is_turned = to_ns < from.start_ns ||
			 (to_ns == from.start_ns && has_span && flow->to < flow->from);

	writer->nr_reversed_flows += to_ns < from.start_ns;
	HB_TRY(HB_PUSH(&drawing->arrows,
		       (struct hb_span_arrow){
			       flow->to, is_turned ? HB_ARROW_LEAVES : HB_ARROW_ARRIVES, id }));
	if (has_span)
		return HB_PUSH(
			&drawing->arrows,
			(struct hb_span_arrow){
				flow->from, is_turned ? HB_ARROW_ARRIVES : HB_ARROW_LEAVES, id });

	struct hb_stroke launch = {
		.kind = HB_STROKE_INSTANT,
		.track = drawing->lanes.items[flow->from_lane].track,
		.range = from,
		.name = "launch",
	};
	*(is_turned ? &launch.arriving : &launch.leaving) = (struct hb_arrow_ends){ &id, 1 };
	return canvas->draw(canvas, &launch);
}

static int index_arrows(struct writer *writer)
{
	HB_EACH(flow, &writer->profile->flows)
		HB_TRY(add_flow(writer, flow));
	HB_SORT(&writer->drawing->arrows, compare_arrows);
	HB_EACH(arrow, &writer->drawing->arrows)
		HB_TRY(HB_PUSH(&writer->ids, arrow->id));
	return 0;
}

/* Calls must come in the arrows' order. */
static struct hb_arrow_ends take_arrows(struct writer *writer, uint32_t span,
					enum hb_arrow_end side)
{
	const struct hb_span_arrow wanted = { span, side, 0 };
	size_t first = writer->next_arrow;

	while (writer->next_arrow < writer->ids.nr &&
	       compare_arrows(&writer->drawing->arrows.items[writer->next_arrow], &wanted) == 0)
		writer->next_arrow++;
	return (struct hb_arrow_ends){ writer->next_arrow > first ? &writer->ids.items[first]
								  : NULL,
				       writer->next_arrow - first };
}

static int begin(struct writer *writer, uint32_t track, uint32_t index, struct hb_range range)
{
	const struct hb_profile *profile = writer->profile;
	struct hb_note notes[HB_MAX_NOTES];
	struct hb_stroke stroke = {
		.kind = HB_STROKE_BEGIN,
		.track = track,
		.range = range,
		.name = hb_span_name(profile, index),
		.notes = notes,
	};

	notes[stroke.nr_notes++] = hb_note_of_cut(writer->canvas->cut, range_of(writer, index));
	for (uint32_t i = profile->spans.items[index].args;
	     i != HB_NONE && profile->args.items[i].key && stroke.nr_notes < HB_MAX_NOTES; i++)
		notes[stroke.nr_notes++] = (struct hb_note){
			.key = hb_names_text(&profile->names, profile->args.items[i].key),
			.value = hb_names_text(&profile->names, profile->args.items[i].value),
		};
	stroke.leaving = take_arrows(writer, index, HB_ARROW_LEAVES);
	stroke.arriving = take_arrows(writer, index, HB_ARROW_ARRIVES);
	return writer->canvas->draw(writer->canvas, &stroke);
}

static int end(struct writer *writer, uint32_t track, struct hb_range range)
{
	const struct hb_stroke stroke = { .kind = HB_STROKE_END, .track = track, .range = range };

	return writer->canvas->draw(writer->canvas, &stroke);
}

static int end_until(struct writer *writer, struct layer *layer, int64_t time_ns)
{
	for (; layer->open.nr > 0 && HB_LAST(&layer->open)->end_ns <= time_ns; layer->open.nr--)
		HB_TRY(end(writer, layer->track, *HB_LAST(&layer->open)));
	return 0;
}

static int add_overflow(struct writer *writer, const struct hb_lane_place *lane, uint32_t *track)
{
	return hb_canvas_add_child(writer->canvas, lane->overflow_parent, lane->overflow_name,
				   track);
}

/* Puts @spare in the heap's place @at, or as far above or below it as it belongs. */
static void settle(struct writer *writer, size_t at, struct spare spare)
{
	struct spare *heap = writer->spares.items;

	for (; at > 0 && heap[(at - 1) / 2].free_from_ns > spare.free_from_ns; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	for (size_t child; (child = 2 * at + 1) < writer->spares.nr; at = child) {
		child += child + 1 < writer->spares.nr &&
			 heap[child + 1].free_from_ns < heap[child].free_from_ns;
		if (heap[child].free_from_ns >= spare.free_from_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = spare;
}

static int place_on_spare(struct writer *writer, const struct hb_lane_place *lane, uint32_t index,
			  struct hb_range range)
{
	struct spare spare = { .free_from_ns = range.end_ns };

	if (writer->spares.nr > 0 && writer->spares.items[0].free_from_ns <= range.start_ns) {
		spare.track = writer->spares.items[0].track;
		settle(writer, 0, spare);
	} else {
		HB_TRY(add_overflow(writer, lane, &spare.track));
		HB_TRY(HB_PUSH(&writer->spares, spare));
		settle(writer, writer->spares.nr - 1, spare);
	}
	HB_TRY(begin(writer, spare.track, index, range));
	return end(writer, spare.track, range);
}

static int place(struct writer *writer, const struct hb_lane_place *lane, uint32_t index)
{
	struct hb_range range = range_of(writer, index);

	if (!hb_cut_clip(writer->canvas->cut, &range))
		return 0;
	for (size_t i = 0; i < MAX_LAYERS; i++) {
		if (i == writer->layers.nr) {
			HB_TRY(HB_PUSH(&writer->layers, (struct layer){ .track = lane->track }));
			if (i > 0)
				HB_TRY(add_overflow(writer, lane, &writer->layers.items[i].track));
		}

		struct layer *layer = &writer->layers.items[i];
		HB_TRY(end_until(writer, layer, range.start_ns));
		if (layer->open.nr == 0 || HB_LAST(&layer->open)->end_ns >= range.end_ns) {
			HB_TRY(HB_PUSH(&layer->open, range));
			return begin(writer, layer->track, index, range);
		}
	}
	return place_on_spare(writer, lane, index, range);
}

static void drop_layers(struct writer *writer)
{
	HB_EACH(layer, &writer->layers)
		free(layer->open.items);
	HB_VEC_FREE(&writer->layers);
	HB_VEC_FREE(&writer->spares);
}

static int draw_lanes(struct writer *writer)
{
	HB_TRY(index_arrows(writer));
	for (size_t i = 0; i < writer->profile->lanes.nr; i++) {
		const struct hb_lane *lane = &writer->profile->lanes.items[i];

		for (uint32_t n = 0; n < lane->nr_spans; n++)
			HB_TRY(place(writer, &writer->drawing->lanes.items[i],
				     lane->first_span + n));
		HB_EACH(layer, &writer->layers)
			HB_TRY(end_until(writer, layer, INT64_MAX));
		drop_layers(writer);
	}
	return 0;
}

int hb_draw_spans(struct hb_drawing *drawing)
{
	struct writer writer = { .drawing = drawing,
				 .canvas = drawing->canvas,
				 .profile = drawing->profile };
	int status = draw_lanes(&writer);

	if (writer.nr_reversed_flows > 0)
		hb_warn(&writer.canvas->job->warnings,
			"%s: %zu arrows point backwards: by the device's clock, those tasks began "
			"before their launch",
			writer.profile->path, writer.nr_reversed_flows);
	drop_layers(&writer);
	free(writer.ids.items);
	return status;
}
