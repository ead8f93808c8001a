#include "convert/write/draw_bubbles.h"

#include <stdio.h>

/* A host-bound job has a bubble before every task, and their chains would outweigh the profile. */
#define MAX_CHAINS 1000

struct writer {
	struct hb_drawing *drawing;
	struct hb_canvas *canvas;
	const struct hb_device_report *device;
	uint32_t track;
	const char *title;
	struct hb_map hold_track_by_parent;
	/* Bubbles longer than this get a chain, and the first few that are just this long. */
	int64_t least_chained_ns;
	size_t nr_ties_left;
};

static int compare_longest_first(const void *left, const void *right)
{
	return hb_compare(*(const int64_t *)right, *(const int64_t *)left);
}

static int choose_chains(struct writer *writer)
{
	HB_VEC(int64_t) lengths_ns = { 0 };

	HB_TRY(HB_RESERVE(&lengths_ns, writer->device->bubbles.nr));
	HB_EACH(bubble, &writer->device->bubbles) {
		struct hb_range range = bubble->range;

		if (hb_cut_clip(writer->canvas->cut, &range))
			lengths_ns.items[lengths_ns.nr++] = hb_range_ns(bubble->range);
	}
	if (lengths_ns.nr > MAX_CHAINS) {
		HB_SORT(&lengths_ns, compare_longest_first);
		writer->least_chained_ns = lengths_ns.items[MAX_CHAINS - 1];
		for (size_t i = 0; i < MAX_CHAINS; i++)
			writer->nr_ties_left += lengths_ns.items[i] == writer->least_chained_ns;
	}
	free(lengths_ns.items);
	return 0;
}

static bool takes_chain(struct writer *writer, const struct hb_bubble *bubble)
{
	if (hb_range_ns(bubble->range) != writer->least_chained_ns || writer->nr_ties_left == 0)
		return hb_range_ns(bubble->range) > writer->least_chained_ns;
	writer->nr_ties_left--;
	return true;
}

static bool is_on_thread(const struct hb_hop *hop)
{
	return hop->lane != HB_NONE || hop->thread != HB_NONE;
}

/* "preempted: kubelet" */
static struct hb_label title_of(const struct hb_hop *hop)
{
	const char *detail = hop->culprit ? hop->culprit : hop->op ? hop->op : hop->victim;
	struct hb_label title;

	snprintf(title.text, sizeof(title.text), "%s%s%s", hb_cause_name(hop->cause),
		 detail ? ": " : "", detail ? hb_printable(detail).text : "");
	return title;
}

/* Draws what @hop says over @whole, with the track and arrows of @stroke. */
static int draw_hop(struct writer *writer, const struct hb_hop *hop, struct hb_range whole,
		    struct hb_stroke stroke)
{
	struct hb_label title = title_of(hop);
	char cpu[16];
	const struct hb_note notes[] = {
		{ "victim", hop->victim, true },
		{ "culprit", hop->culprit, true },
		{ "op", hop->op, true },
		{ "cpu", hop->cpu == HB_UNKNOWN_CPU ? NULL : cpu, false },
		hb_note_of_cut(writer->canvas->cut, whole),
	};

	snprintf(cpu, sizeof(cpu), "%d", hop->cpu);
	stroke.range = whole;
	stroke.name = title.text;
	stroke.notes = notes;
	stroke.nr_notes = HB_COUNT(notes);
	return hb_cut_clip(writer->canvas->cut, &stroke.range)
		       ? hb_canvas_slice(writer->canvas, &stroke)
		       : 0;
}

/* A track of its own under the thread, since a hop does not nest with the thread's ops. */
static int find_hold_track(struct writer *writer, const struct hb_hop *hop, uint32_t *out)
{
	uint32_t parent;
	char name[160];

	if (hop->lane != HB_NONE)
		parent = writer->drawing->lanes.items[hop->lane].track;
	else
		HB_TRY(hb_canvas_thread(writer->canvas, hop->thread, &parent));
	*out = hb_map_get(&writer->hold_track_by_parent, parent);
	if (*out != HB_NONE)
		return 0;
	snprintf(name, sizeof(name), "holds up %s", writer->title);
	HB_TRY(hb_canvas_add_child(writer->canvas, parent, name, out));
	return hb_map_put(&writer->hold_track_by_parent, parent, *out);
}

/* The first of @hops from @i on that is on a thread and in the cut, or @nr. */
static size_t next_on_thread(const struct writer *writer, const struct hb_hop *hops, size_t nr,
			     size_t i)
{
	for (; i < nr; i++) {
		struct hb_range range = hops[i].range;

		if (is_on_thread(&hops[i]) && hb_cut_clip(writer->canvas->cut, &range))
			break;
	}
	return i;
}

/*
 * Each turn of a thread is one slice, named after its longest hop. The arrow @id, which leaves the
 * bubble, reaches the first; further ones go from turn to turn and on to the task.
 */
static int draw_turns(struct writer *writer, const struct hb_bubble *bubble,
		      const struct hb_hop *hops, uint64_t id)
{
	struct hb_canvas *canvas = writer->canvas;
	size_t nr = bubble->nr_hops;
	bool reaches_task =
		bubble->ended_by != HB_NONE &&
		hb_cut_keeps_time(canvas->cut,
				  writer->drawing->profile->spans.items[bubble->ended_by].start_ns);

	for (size_t i = next_on_thread(writer, hops, nr, 0); i < nr;) {
		const struct hb_hop *longest = &hops[i];
		struct hb_range whole = longest->range;
		uint64_t arriving = id;
		struct hb_stroke stroke = { .arriving = { &arriving, 1 } };

		for (; i < nr && hops[i].lane == longest->lane && hops[i].thread == longest->thread;
		     i++) {
			whole.end_ns = hops[i].range.end_ns;
			if (hb_range_ns(hops[i].range) > hb_range_ns(longest->range))
				longest = &hops[i];
		}
		i = next_on_thread(writer, hops, nr, i);
		if (i < nr || reaches_task) {
			id = ++canvas->nr_arrows;
			stroke.leaving = (struct hb_arrow_ends){ &id, 1 };
		}
		HB_TRY(find_hold_track(writer, longest, &stroke.track));
		HB_TRY(draw_hop(writer, longest, whole, stroke));
	}
	return reaches_task
		       ? HB_PUSH(&writer->drawing->arrows,
				 (struct hb_span_arrow){ bubble->ended_by, HB_ARROW_ARRIVES, id })
		       : 0;
}

static int draw_bubble(struct writer *writer, const struct hb_bubble *bubble)
{
	struct hb_canvas *canvas = writer->canvas;
	struct hb_label share = hb_percent(bubble->cause_ns, hb_range_ns(bubble->range));
	struct hb_label number;
	const struct hb_note notes[] = {
		{ "bubble", number.text, true },      { "victim", bubble->victim, true },
		{ "culprit", bubble->culprit, true }, { "op", bubble->op, true },
		{ "share", share.text, true },	      hb_note_of_cut(canvas->cut, bubble->range),
	};
	struct hb_stroke stroke = {
		.track = writer->track,
		.range = bubble->range,
		.name = hb_cause_name(bubble->cause),
		.notes = notes,
		.nr_notes = HB_COUNT(notes),
	};
	uint64_t id = 0;

	snprintf(number.text, sizeof(number.text), "%u", (unsigned)bubble->number);
	if (!hb_cut_clip(canvas->cut, &stroke.range))
		return 0;
	if (bubble->nr_hops == 0 || !takes_chain(writer, bubble))
		return hb_canvas_slice(canvas, &stroke);

	const struct hb_hop *hops = &writer->device->hops.items[bubble->first_hop];
	if (next_on_thread(writer, hops, bubble->nr_hops, 0) < bubble->nr_hops) {
		id = ++canvas->nr_arrows;
		stroke.leaving = (struct hb_arrow_ends){ &id, 1 };
	}
	HB_TRY(canvas->draw(canvas, &stroke));
	for (size_t i = 0; i < bubble->nr_hops; i++)
		HB_TRY(draw_hop(writer, &hops[i], hops[i].range,
				(struct hb_stroke){ .track = writer->track }));
	HB_TRY(canvas->draw(canvas, &(struct hb_stroke){ .kind = HB_STROKE_END,
							 .track = writer->track,
							 .range = stroke.range }));
	return id ? draw_turns(writer, bubble, hops, id) : 0;
}

int hb_draw_bubbles(struct hb_drawing *drawing, const struct hb_device_report *device,
		    uint32_t track, const char *title)
{
	struct writer writer = { .drawing = drawing,
				 .canvas = drawing->canvas,
				 .device = device,
				 .track = track,
				 .title = title };
	int status = choose_chains(&writer);

	for (size_t i = 0; status == 0 && i < device->bubbles.nr; i++)
		status = draw_bubble(&writer, &device->bubbles.items[i]);
	hb_map_free(&writer.hold_track_by_parent);
	return status;
}
