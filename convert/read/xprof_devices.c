/* Makes a TPU's ops a flat run of tasks, and keeps the time that it did not record out of Free. */
#include "convert/read/xprof_import.h"
#include "core/ranges.h"

#include <inttypes.h>

/* Of an op on a TPU. */
struct nesting {
	bool holds_collective;
	bool is_split;
	int64_t covered_ns; /* of a split op: its pieces and the tasks inside it reach this far */
};

static int add_piece(struct hb_profile *profile, uint32_t loop, struct nesting *nesting,
		     struct hb_range skipped)
{
	struct hb_span piece = profile->spans.items[loop];

	piece.kind = HB_SPAN_COMPUTE;
	piece.start_ns = nesting->covered_ns;
	piece.end_ns = skipped.start_ns;
	nesting->covered_ns = hb_max(nesting->covered_ns, skipped.end_ns);
	return piece.end_ns > piece.start_ns ? HB_PUSH(&profile->spans, piece) : 0;
}

/*
 * A loop or a call is an op with others inside it. It is one task, and those are only drawn. But as
 * one task it would hide a collective behind compute, so then it is cut into pieces around that.
 */
static int flatten(struct hb_xprof_import *import, struct hb_lane lane, struct nesting *nestings)
{
	struct hb_profile *profile = import->profile;
	const uint32_t first = lane.first_span;

	for (uint32_t i = first + lane.nr_spans; i-- > first;) {
		nestings[i - first].holds_collective |=
			profile->spans.items[i].kind == HB_SPAN_COLLECTIVE;
		if (import->parents[i] != HB_NONE && nestings[i - first].holds_collective)
			nestings[import->parents[i] - first].holds_collective = true;
	}
	for (uint32_t i = first; i < first + lane.nr_spans; i++) {
		struct hb_span *span = &profile->spans.items[i];
		struct nesting *own = &nestings[i - first];
		uint32_t parent = import->parents[i];
		bool is_exposed = parent == HB_NONE ||
				  (nestings[parent - first].is_split && own->holds_collective);

		own->is_split =
			is_exposed && own->holds_collective && span->kind == HB_SPAN_COMPUTE;
		own->covered_ns = span->start_ns;
		if (own->is_split || !is_exposed)
			span->kind = HB_SPAN_OTHER;
		if (is_exposed && parent != HB_NONE)
			HB_TRY(add_piece(profile, parent, &nestings[parent - first],
					 (struct hb_range){ span->start_ns, span->end_ns }));
	}
	for (uint32_t i = first; i < first + lane.nr_spans; i++) {
		int64_t end_ns = profile->spans.items[i].end_ns;

		if (nestings[i - first].is_split)
			HB_TRY(add_piece(profile, i, &nestings[i - first],
					 (struct hb_range){ end_ns, end_ns }));
	}
	return 0;
}

typedef HB_VEC(struct hb_range) range_list;

/* Finds the time from the device's first task to its last, and the stretches that it dropped. */
static int survey(const struct hb_profile *profile, uint32_t device, hb_name drop_name,
		  struct hb_range *extent, range_list *drops)
{
	*extent = (struct hb_range){ HB_MAX_TIME_NS, 0 };
	HB_EACH(lane, &profile->lanes) {
		for (uint32_t i = 0; lane->device == device && i < lane->nr_spans; i++) {
			const struct hb_span *span = &profile->spans.items[lane->first_span + i];

			if (span->name == drop_name) {
				HB_TRY(HB_PUSH(drops,
					       (struct hb_range){ span->start_ns, span->end_ns }));
			} else if (hb_span_is_busy(span)) {
				extent->start_ns = hb_min(extent->start_ns, span->start_ns);
				extent->end_ns = hb_max(extent->end_ns, span->end_ns);
			}
		}
	}
	return 0;
}

/* When its trace buffer is full, a TPU records no ops. That is not idle time. */
static int leave_out_drops(struct hb_xprof_import *import, uint32_t index, hb_name drop_name,
			   range_list *drops)
{
	struct hb_device *device = &import->profile->devices.items[index];
	struct hb_range rest;
	int64_t dropped_ns = 0;

	drops->nr = 0;
	HB_TRY(survey(import->profile, index, drop_name, &rest, drops));
	if (drops->nr == 0)
		return 0;
	drops->nr = hb_ranges_merge(drops->items, drops->nr);
	HB_EACH(drop, drops) {
		struct hb_range window = { rest.start_ns, hb_min(drop->start_ns, rest.end_ns) };

		if (hb_range_ns(window) > 0)
			HB_TRY(HB_PUSH(&device->windows, window));
		rest.start_ns = hb_max(rest.start_ns, drop->end_ns);
		dropped_ns += hb_range_ns(*drop);
	}
	hb_warn(import->warnings,
		"%s: device %" PRId64 " ran out of trace buffer for %s, which is left out of its "
		"span and Free; profile fewer steps",
		import->profile->path, device->id, hb_duration(dropped_ns).text);
	return hb_range_ns(rest) > 0 ? HB_PUSH(&device->windows, rest) : 0;
}

int hb_xprof_refine_devices(struct hb_xprof_import *import)
{
	static const char drop_text[] = "Trace Buffers Dropped";
	struct hb_profile *profile = import->profile;
	size_t nr_spans = profile->spans.nr;
	range_list drops = { 0 };
	hb_name drop_name;
	int status = 0;

	HB_EACH(lane, &profile->lanes) {
		if (!hb_xprof_is_op_lane(import, lane))
			continue;

		struct nesting *nestings = calloc(lane->nr_spans, sizeof(*nestings));
		status = nestings ? flatten(import, *lane, nestings) : -ENOMEM;
		free(nestings);
		HB_TRY(status);
	}
	if (profile->spans.nr > nr_spans)
		HB_TRY(hb_xprof_index(import));

	HB_TRY(hb_names_intern(&profile->names, drop_text, sizeof(drop_text), &drop_name));
	for (uint32_t i = 0; status == 0 && i < profile->devices.nr; i++)
		status = leave_out_drops(import, i, drop_name, &drops);
	free(drops.items);
	return status;
}
