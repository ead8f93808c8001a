/* What a host event is that its name does not tell, but its place does. */
#include "convert/read/xprof_import.h"

/*
 * An unknown name is the user's own annotation, and so an op, unless it is inside the framework.
 * There it is one of hundreds of the runtime's steps and compiler passes.
 */
static int settle_unknown_names(struct hb_xprof_import *import)
{
	struct hb_profile *profile = import->profile;
	HB_VEC(bool) is_internal = { 0 };

	HB_TRY(HB_EXTEND(&is_internal, profile->spans.nr));
	for (uint32_t i = 0; i < profile->spans.nr; i++) {
		struct hb_span *span = &profile->spans.items[i];
		uint32_t parent = import->parents[i];

		if (profile->lanes.items[span->lane].kind != HB_LANE_THREAD)
			continue;
		is_internal.items[i] = (parent != HB_NONE && is_internal.items[parent]) ||
				       (span->kind != HB_SPAN_OTHER && span->kind != HB_SPAN_STEP &&
					span->kind != HB_SPAN_FUNCTION);
		if (span->kind == HB_SPAN_OTHER)
			span->kind = is_internal.items[i] ? HB_SPAN_API : HB_SPAN_OP;
	}
	free(is_internal.items);
	return 0;
}

static int find_gc_callbacks(const struct hb_names *names, struct hb_map *callbacks)
{
	for (hb_name name = HB_NO_NAME + 1; name <= names->texts.nr; name++) {
		const char *text = hb_names_text(names, name);

		if (text[0] == '$' && hb_ends_with(text, " _xla_gc_callback"))
			HB_TRY(hb_map_put(callbacks, name, true));
	}
	return 0;
}

/* An automatic collection has no event, but Python calls JAX back as one starts and as it stops. */
static int add_collections(struct hb_xprof_import *import, const struct hb_map *callbacks)
{
	struct hb_profile *profile = import->profile;
	size_t nr_spans = profile->spans.nr;
	uint32_t first = HB_NONE;

	for (uint32_t i = 0; callbacks->nr > 0 && i < nr_spans; i++) {
		const struct hb_span *spans = profile->spans.items;
		uint32_t parent = import->parents[i];

		if (spans[i].kind != HB_SPAN_FUNCTION ||
		    hb_map_get(callbacks, spans[i].name) == HB_NONE ||
		    (parent != HB_NONE && spans[parent].kind == HB_SPAN_GC))
			continue;
		if (first == HB_NONE || spans[first].lane != spans[i].lane ||
		    import->parents[first] != parent) {
			first = i;
			continue;
		}

		struct hb_span collection = {
			.start_ns = spans[first].start_ns,
			.end_ns = spans[i].end_ns,
			.lane = spans[i].lane,
			.kind = HB_SPAN_GC,
			.link = HB_NONE,
			.args = HB_NONE,
		};
		HB_TRY(hb_names_add(&profile->names, "Python GC", &collection.name));
		HB_TRY(HB_PUSH(&profile->spans, collection));
		first = HB_NONE;
	}
	return profile->spans.nr > nr_spans ? hb_xprof_index(import) : 0;
}

int hb_xprof_refine_threads(struct hb_xprof_import *import)
{
	struct hb_map callbacks = { 0 };

	HB_TRY(settle_unknown_names(import));

	int status = find_gc_callbacks(&import->profile->names, &callbacks);
	if (status == 0)
		status = add_collections(import, &callbacks);
	hb_map_free(&callbacks);
	return status;
}
