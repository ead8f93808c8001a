/* The rows that come from a profile: tasks and ops. */
#include "analyze/report/html/scene_builder.h"

static int compare_slices(const void *left, const void *right)
{
	const struct hb_slice *a = left;
	const struct hb_slice *b = right;

	if (a->range.start_ns != b->range.start_ns)
		return hb_compare(a->range.start_ns, b->range.start_ns);
	return a->range.end_ns != b->range.end_ns ? hb_compare(b->range.end_ns, a->range.end_ns)
						  : strcmp(a->name, b->name);
}

/* All streams share a row, in which a task that runs wholly beside another is not seen. */
static void flatten(struct hb_scene_row *row)
{
	size_t nr = 0;

	HB_SORT(&row->slices, compare_slices);
	HB_EACH(slice, &row->slices) {
		int64_t end_ns = nr > 0 ? row->slices.items[nr - 1].range.end_ns : INT64_MIN;

		slice->range.start_ns = hb_max(slice->range.start_ns, end_ns);
		if (hb_range_ns(slice->range) > 0)
			row->slices.items[nr++] = *slice;
	}
	row->slices.nr = nr;
}

static int add_tasks(struct hb_scene_builder *builder, bool are_collectives)
{
	const struct hb_profile *profile = builder->profile;

	HB_EACH(lane, &profile->lanes) {
		if (lane->device != builder->exhibit->device->device)
			continue;
		for (uint32_t i = lane->first_span; i < lane->first_span + lane->nr_spans; i++) {
			const struct hb_span *span = &profile->spans.items[i];
			struct hb_range range = { span->start_ns, span->end_ns };

			if (hb_span_is_busy(span) && hb_scene_is_in_window(builder, range) &&
			    (span->kind == HB_SPAN_COLLECTIVE) == are_collectives)
				HB_TRY(hb_scene_add_slice(builder,
							  (struct hb_slice){
								  .range = range,
								  .class = "busy",
								  .name = hb_span_name(profile, i),
							  }));
		}
	}
	flatten(HB_LAST(&builder->scene->rows));
	return 0;
}

int hb_scene_add_device(struct hb_scene_builder *builder)
{
	const struct hb_device_report *device = builder->exhibit->device;

	HB_TRY(hb_scene_add_row(builder,
				hb_label_of("%s, %s",
					    builder->profile->devices.items[device->device].kind,
					    hb_device_title(builder->lang, device).text),
				true));
	HB_EACH(bubble, &device->bubbles)
		HB_TRY(hb_scene_add_slice(builder, (struct hb_slice){ .range = bubble->range,
								      .class = "free",
								      .name = "Free" }));
	HB_TRY(add_tasks(builder, false));
	HB_TRY(hb_scene_add_row(builder, hb_label_of("%s", hb_word(builder->lang, "collectives")),
				false));
	HB_TRY(add_tasks(builder, true));
	hb_scene_drop_row_if_empty(builder);
	return 0;
}

static bool is_blamed_op(const struct hb_scene_builder *builder, uint32_t lane,
			 const struct hb_slice *slice)
{
	HB_EACH_BLAMED(hop, builder, slice->range)
	{
		if (hop->lane == lane && hb_blames_op(hop) &&
		    hb_scene_same_name(hop->op, slice->name))
			return true;
	}
	return false;
}

/* A culprit that lies deeper than the last row takes the place of its parents there. */
static int place_op(struct hb_scene_row *row, struct hb_slice slice)
{
	struct hb_slice *last = row->slices.nr > 0 ? HB_LAST(&row->slices) : NULL;

	if (last && last->range.end_ns > slice.range.start_ns) {
		if (last->is_culprit)
			return 0;
		row->slices.nr--;
	}
	return HB_PUSH(&row->slices, slice);
}

int hb_scene_add_ops(struct hb_scene_builder *builder, uint32_t index)
{
	const struct hb_profile *profile = builder->profile;
	struct hb_scene_row *rows = HB_LAST(&builder->scene->rows) + 1 - HB_SCENE_MAX_DEPTH;
	uint32_t end = hb_lane_seek(profile, index, builder->scene->window.end_ns);

	for (uint32_t i = profile->lanes.items[index].first_span; i < end; i++) {
		const struct hb_span *span = &profile->spans.items[i];
		struct hb_slice slice = { .range = { span->start_ns, span->end_ns },
					  .class = "op" };
		size_t depth = 0;

		if (span->kind <= HB_SPAN_STEP || !hb_scene_is_in_window(builder, slice.range))
			continue;
		slice.name = hb_span_name(profile, i);
		slice.is_culprit = is_blamed_op(builder, index, &slice);
		if (span->kind == HB_SPAN_FUNCTION && !slice.is_culprit)
			continue;
		while (depth < HB_SCENE_MAX_DEPTH && rows[depth].slices.nr > 0 &&
		       HB_LAST(&rows[depth].slices)->range.end_ns > span->start_ns)
			depth++;
		builder->scene->lacks_rows |= depth == HB_SCENE_MAX_DEPTH;
		if (depth < HB_SCENE_MAX_DEPTH || slice.is_culprit)
			HB_TRY(place_op(
				&rows[depth < HB_SCENE_MAX_DEPTH ? depth : HB_SCENE_MAX_DEPTH - 1],
				slice));
	}
	return 0;
}
