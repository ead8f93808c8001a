#include "convert/write/draw_profile.h"
#include "convert/write/draw_bubbles.h"

#include <inttypes.h>
#include <stdio.h>

struct counter {
	uint32_t track;
	const struct hb_counter_sample *last_before_cut;
};

struct layout {
	struct hb_canvas *canvas;
	const struct hb_report *report;
	struct hb_map used_ids;

	/* Of the current profile. */
	struct hb_drawing drawing;
	const struct hb_profile *profile;
	int32_t own_pid; /* for threads that the trace does not have; 0 until needed */
	bool keeps_ids;
	HB_VEC(struct device_tracks {
		uint32_t group;
		uint32_t bubbles;
		uint32_t counters;
	})
	devices;
	HB_VEC(struct counter) counters;
};

/* "Rank 4 NPU 0 counters" */
static struct hb_label title_of(const struct hb_profile *profile, uint32_t device,
				const char *suffix)
{
	int64_t id = device == HB_NONE ? HB_UNKNOWN : profile->devices.items[device].id;
	char rank[32] = "";
	char number[32] = "";
	struct hb_label title;

	if (profile->rank != HB_UNKNOWN)
		snprintf(rank, sizeof(rank), "Rank %" PRId64 " ", profile->rank);
	if (id != HB_UNKNOWN)
		snprintf(number, sizeof(number), " %" PRId64, id);
	snprintf(title.text, sizeof(title.text), "%s%s%s%s", rank,
		 device == HB_NONE ? "host" : profile->devices.items[device].kind, number, suffix);
	return title;
}

/* Bubbles get their track before the streams do, to stand above them. */
static int add_devices(struct layout *layout)
{
	layout->devices.nr = 0;
	HB_TRY(HB_EXTEND(&layout->devices, layout->profile->devices.nr));
	for (uint32_t i = 0; i < layout->profile->devices.nr; i++) {
		struct device_tracks *tracks = &layout->devices.items[i];

		HB_TRY(hb_canvas_add_group(layout->canvas, title_of(layout->profile, i, "").text,
					   &tracks->group));
		HB_TRY(hb_canvas_add_child(layout->canvas, tracks->group, "Bubbles",
					   &tracks->bubbles));
	}
	return 0;
}

static bool is_free_id(const struct layout *layout, int64_t id)
{
	return id > 0 && id < HB_PID_LIMIT &&
	       hb_map_get(&layout->used_ids, (uint64_t)id) == HB_NONE;
}

/* Beside a trace or another container, a profile's own ids could belong to other threads. */
static int choose_ids(struct layout *layout)
{
	const struct hb_profile *profile = layout->profile;

	layout->own_pid = 0;
	layout->keeps_ids = !layout->canvas->job->trace && is_free_id(layout, profile->pid);
	HB_EACH(lane, &profile->lanes)
		layout->keeps_ids &= lane->kind != HB_LANE_THREAD || is_free_id(layout, lane->tid);
	if (!layout->keeps_ids)
		return 0;
	HB_EACH(lane, &profile->lanes) {
		if (lane->kind == HB_LANE_THREAD)
			HB_TRY(hb_map_put(&layout->used_ids, (uint64_t)lane->tid, true));
	}
	return hb_map_put(&layout->used_ids, (uint64_t)profile->pid, true);
}

static int add_untraced_thread(struct layout *layout, const struct hb_lane *lane, uint32_t *track)
{
	struct hb_canvas *canvas = layout->canvas;

	if (!layout->own_pid) {
		struct hb_label title =
			title_of(layout->profile, HB_NONE,
				 canvas->job->trace ? " threads not in the trace" : "");

		layout->own_pid = layout->keeps_ids ? (int32_t)layout->profile->pid
						    : hb_canvas_make_up_id(canvas);
		HB_TRY(hb_canvas_add(canvas,
				     (struct hb_canvas_track){ .kind = HB_TRACK_PROCESS,
							       .name = title.text,
							       .pid = layout->own_pid },
				     track));
	}

	const struct hb_canvas_track thread = {
		.kind = HB_TRACK_THREAD,
		.name = hb_names_text(&layout->profile->names, lane->name),
		.pid = layout->own_pid,
		.tid = layout->keeps_ids ? (int32_t)lane->tid : hb_canvas_make_up_id(canvas),
		.thread = HB_NONE,
	};
	return hb_canvas_add(canvas, thread, track);
}

static int add_lane(struct layout *layout, const struct hb_lane *lane, struct hb_lane_place *place)
{
	const struct hb_names *names = &layout->profile->names;
	bool shows_group = lane->kind != HB_LANE_STREAM && lane->group;

	if (lane->kind == HB_LANE_THREAD) {
		HB_TRY(lane->thread == HB_NONE
			       ? add_untraced_thread(layout, lane, &place->track)
			       : hb_canvas_thread(layout->canvas, lane->thread, &place->track));
		place->overflow_parent = place->track;
		snprintf(place->overflow_name, sizeof(place->overflow_name), "overlapping ops");
		return 0;
	}
	snprintf(place->overflow_name, sizeof(place->overflow_name), "%s%s%s",
		 shows_group ? hb_names_text(names, lane->group) : "", shows_group ? ": " : "",
		 hb_names_text(names, lane->name));
	place->overflow_parent = layout->devices.items[lane->device].group;
	return hb_canvas_add_child(layout->canvas, place->overflow_parent, place->overflow_name,
				   &place->track);
}

/* There can be hundreds, so they fold away in a group of their own. */
static int add_counters(struct layout *layout)
{
	const struct hb_profile *profile = layout->profile;
	uint32_t host_group = HB_NO_TRACK;

	layout->counters.nr = 0;
	HB_TRY(HB_EXTEND(&layout->counters, profile->counters.nr));
	for (size_t i = 0; i < profile->counters.nr; i++) {
		const struct hb_counter *counter = &profile->counters.items[i];
		uint32_t *parent = counter->device == HB_NONE
					   ? &host_group
					   : &layout->devices.items[counter->device].counters;
		const char *group = hb_names_text(&profile->names, counter->group);
		const char *series = hb_names_text(&profile->names, counter->name);
		bool shows_group = !hb_starts_with(series, group);
		char name[512];

		if (*parent == HB_NO_TRACK)
			HB_TRY(hb_canvas_add_group(
				layout->canvas,
				title_of(profile, counter->device, " counters").text, parent));
		snprintf(name, sizeof(name), "%s%s%s", shows_group ? group : "",
			 shows_group ? ": " : "", series);
		HB_TRY(hb_canvas_add(layout->canvas,
				     (struct hb_canvas_track){ .kind = HB_TRACK_COUNTER,
							       .name = name,
							       .parent = *parent },
				     &layout->counters.items[i].track));
	}
	return 0;
}

static int draw_sample(struct hb_canvas *canvas, uint32_t track, int64_t time_ns, double value)
{
	return canvas->draw(canvas, &(struct hb_stroke){ .kind = HB_STROKE_SAMPLE,
							 .track = track,
							 .range = { time_ns, time_ns },
							 .value = value });
}

/* A counter holds its value, so the last sample before the cut is drawn at its start. */
static int draw_samples(struct layout *layout)
{
	struct hb_canvas *canvas = layout->canvas;
	int64_t start_ns = canvas->cut->range.start_ns;

	HB_EACH(sample, &layout->profile->samples) {
		struct counter *counter = &layout->counters.items[sample->counter];

		if (sample->time_ns > start_ns && sample->time_ns < canvas->cut->range.end_ns)
			HB_TRY(draw_sample(canvas, counter->track, sample->time_ns, sample->value));
		else if (sample->time_ns <= start_ns &&
			 (!counter->last_before_cut ||
			  counter->last_before_cut->time_ns <= sample->time_ns))
			counter->last_before_cut = sample;
	}
	HB_EACH(counter, &layout->counters) {
		if (counter->last_before_cut)
			HB_TRY(draw_sample(canvas, counter->track, start_ns,
					   counter->last_before_cut->value));
	}
	return 0;
}

static int draw_profile(struct layout *layout, const struct hb_profile *profile)
{
	struct hb_drawing *drawing = &layout->drawing;

	layout->profile = drawing->profile = profile;
	drawing->arrows.nr = 0;
	HB_TRY(add_devices(layout));
	HB_TRY(choose_ids(layout));
	HB_TRY(HB_EXTEND(&drawing->lanes, profile->lanes.nr));
	for (size_t i = 0; i < profile->lanes.nr; i++)
		HB_TRY(add_lane(layout, &profile->lanes.items[i], &drawing->lanes.items[i]));
	HB_EACH(device, &layout->report->devices) {
		if (device->profile == profile)
			HB_TRY(hb_draw_bubbles(drawing, device,
					       layout->devices.items[device->device].bubbles,
					       title_of(profile, device->device, "").text));
	}
	HB_TRY(hb_draw_spans(drawing));
	HB_TRY(add_counters(layout));
	return draw_samples(layout);
}

int hb_draw_profiles(struct hb_canvas *canvas, const struct hb_report *report)
{
	struct layout layout = { .canvas = canvas, .report = report, .drawing.canvas = canvas };
	struct hb_job *job = canvas->job;
	int status = 0;

	for (size_t i = 0; status == 0 && i < job->profiles.nr; i++) {
		const struct hb_profile *profile = job->profiles.items[i];
		struct hb_range range = profile->range;

		if (!hb_cut_keeps_profile(canvas->cut, profile))
			continue;
		if (!hb_is_on_timeline(job, profile))
			hb_warn(&job->warnings,
				"%s: is left out of the timeline; convert it by itself",
				profile->path);
		else if (hb_cut_clip(canvas->cut, &range))
			status = draw_profile(&layout, profile);
	}
	hb_map_free(&layout.used_ids);
	free(layout.devices.items);
	free(layout.counters.items);
	free(layout.drawing.lanes.items);
	free(layout.drawing.arrows.items);
	return status;
}
