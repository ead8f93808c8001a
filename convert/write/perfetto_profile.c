#include "convert/write/perfetto_profile.h"
#include "convert/write/perfetto_sched.h"
#include "convert/write/perfetto_spans.h"

#include <inttypes.h>

struct layout {
	struct hb_pf *pf;
	struct hb_job *job;
	const struct hb_report *report;
	/* A second descriptor for a tid would split the thread in two. */
	struct hb_map track_by_thread;
	struct hb_map used_ids;

	/* Of the current profile. */
	const struct hb_profile *profile;
	int32_t own_pid; /* for threads that the trace does not have; 0 until needed */
	bool keeps_ids;
	HB_VEC(uint64_t) device_tracks;
	HB_VEC(uint64_t) counter_tracks;
	HB_VEC(struct hb_pf_lane) lanes;
};

/* "Rank 4 NPU 0 counters" */
static int add_process(struct layout *layout, int32_t pid, uint32_t device, const char *suffix,
		       uint64_t *uuid)
{
	const struct hb_profile *profile = layout->profile;
	int64_t id = device == HB_NONE ? HB_UNKNOWN : profile->devices.items[device].id;
	char rank[32] = "";
	char number[32] = "";
	char name[128];

	if (profile->rank != HB_UNKNOWN)
		snprintf(rank, sizeof(rank), "Rank %" PRId64 " ", profile->rank);
	if (id != HB_UNKNOWN)
		snprintf(number, sizeof(number), " %" PRId64, id);
	snprintf(name, sizeof(name), "%s%s%s%s", rank, device == HB_NONE ? "host" : "NPU", number,
		 suffix);
	return hb_pf_process_track(layout->pf, pid, name, uuid);
}

static int write_bubbles(struct layout *layout, const struct hb_device_report *device)
{
	uint64_t track;

	HB_TRY(hb_pf_child_track(layout->pf, layout->device_tracks.items[device->device], "Bubbles",
				 &track));
	HB_EACH(bubble, &device->bubbles) {
		struct hb_label share = hb_percent(bubble->cause_ns, hb_range_ns(bubble->range));
		struct hb_pf_arg args[] = { { "victim", bubble->victim },
					    { "culprit", bubble->culprit },
					    { "op", bubble->op },
					    { "share", share.text } };
		const struct hb_pf_event begin = {
			.type = HB_PF_BEGIN,
			.track = track,
			.time_ns = bubble->range.start_ns,
			.name = hb_cause_name(bubble->cause),
			.args = args,
			.nr_args = HB_COUNT(args),
		};

		HB_TRY(hb_pf_slice(layout->pf, &begin, bubble->range.end_ns));
	}
	return 0;
}

static int write_devices(struct layout *layout)
{
	HB_TRY(HB_EXTEND(&layout->device_tracks, layout->profile->devices.nr));
	for (uint32_t i = 0; i < layout->profile->devices.nr; i++)
		HB_TRY(add_process(layout, hb_pf_make_up_id(layout->pf), i, "",
				   &layout->device_tracks.items[i]));
	HB_EACH(device, &layout->report->devices) {
		if (device->profile == layout->profile)
			HB_TRY(write_bubbles(layout, device));
	}
	return 0;
}

static bool is_free_id(const struct layout *layout, int64_t id)
{
	return id > 0 && id < 1 << 22 && hb_map_get(&layout->used_ids, (uint64_t)id) == HB_NONE;
}

/* Beside a trace or another container, a profile's own ids could belong to other threads. */
static int choose_ids(struct layout *layout)
{
	const struct hb_profile *profile = layout->profile;

	layout->own_pid = 0;
	layout->keeps_ids = !layout->job->trace && is_free_id(layout, profile->pid);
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

static int add_untraced_thread(struct layout *layout, const struct hb_lane *lane, uint64_t *track)
{
	struct hb_pf *pf = layout->pf;

	if (!layout->own_pid) {
		layout->own_pid =
			layout->keeps_ids ? (int32_t)layout->profile->pid : hb_pf_make_up_id(pf);
		HB_TRY(add_process(layout, layout->own_pid, HB_NONE,
				   layout->job->trace ? " threads not in the trace" : "", track));
	}
	return hb_pf_thread_track(
		pf, layout->own_pid, layout->keeps_ids ? (int32_t)lane->tid : hb_pf_make_up_id(pf),
		hb_names_text(&layout->profile->names, lane->name), HB_UNKNOWN, track);
}

static int add_traced_thread(struct layout *layout, uint32_t index, uint64_t *track)
{
	const struct hb_trace *trace = layout->job->trace;
	const struct hb_thread *thread = &trace->threads.items[index];
	uint32_t known = hb_map_get(&layout->track_by_thread, index);

	*track = known;
	if (known != HB_NONE)
		return 0;
	HB_TRY(hb_pf_thread_track(layout->pf, thread->pid ? thread->pid : thread->tid, thread->tid,
				  NULL, hb_pf_life_start_ns(trace, thread), track));
	return hb_map_put(&layout->track_by_thread, index, (uint32_t)*track);
}

static int add_lane(struct layout *layout, const struct hb_lane *lane, struct hb_pf_lane *place)
{
	const struct hb_names *names = &layout->profile->names;
	bool shows_group = lane->kind != HB_LANE_STREAM && lane->group;

	if (lane->kind == HB_LANE_THREAD) {
		HB_TRY(lane->thread == HB_NONE
			       ? add_untraced_thread(layout, lane, &place->track)
			       : add_traced_thread(layout, lane->thread, &place->track));
		place->overflow_parent = place->track;
		snprintf(place->overflow_name, sizeof(place->overflow_name), "overlapping ops");
		return 0;
	}
	snprintf(place->overflow_name, sizeof(place->overflow_name), "%s%s%s",
		 shows_group ? hb_names_text(names, lane->group) : "", shows_group ? ": " : "",
		 hb_names_text(names, lane->name));
	place->overflow_parent = layout->device_tracks.items[lane->device];
	return hb_pf_child_track(layout->pf, place->overflow_parent, place->overflow_name,
				 &place->track);
}

/* There can be hundreds, so they fold away in a group of their own. */
static int write_counters(struct layout *layout)
{
	const struct hb_profile *profile = layout->profile;
	uint64_t host_group = 0;

	memset(layout->device_tracks.items, 0, layout->device_tracks.nr * sizeof(uint64_t));
	HB_TRY(HB_EXTEND(&layout->counter_tracks, profile->counters.nr));
	for (size_t i = 0; i < profile->counters.nr; i++) {
		const struct hb_counter *counter = &profile->counters.items[i];
		uint64_t *parent = counter->device == HB_NONE
					   ? &host_group
					   : &layout->device_tracks.items[counter->device];
		const char *group = hb_names_text(&profile->names, counter->group);
		const char *series = hb_names_text(&profile->names, counter->name);
		bool shows_group = !hb_starts_with(series, group);
		char name[512];

		if (!*parent)
			HB_TRY(add_process(layout, hb_pf_make_up_id(layout->pf), counter->device,
					   " counters", parent));
		snprintf(name, sizeof(name), "%s%s%s", shows_group ? group : "",
			 shows_group ? ": " : "", series);
		HB_TRY(hb_pf_counter_track(layout->pf, *parent, name,
					   &layout->counter_tracks.items[i]));
	}
	HB_EACH(sample, &profile->samples)
		HB_TRY(hb_pf_event(layout->pf,
				   &(struct hb_pf_event){
					   .type = HB_PF_COUNTER,
					   .track = layout->counter_tracks.items[sample->counter],
					   .time_ns = sample->time_ns,
					   .value = sample->value }));
	return 0;
}

static int write_profile(struct layout *layout, const struct hb_profile *profile)
{
	layout->profile = profile;
	HB_TRY(write_devices(layout));
	HB_TRY(choose_ids(layout));
	HB_TRY(HB_EXTEND(&layout->lanes, profile->lanes.nr));
	for (size_t i = 0; i < profile->lanes.nr; i++)
		HB_TRY(add_lane(layout, &profile->lanes.items[i], &layout->lanes.items[i]));
	HB_TRY(hb_pf_write_spans(layout->pf, profile, layout->lanes.items, &layout->job->warnings));
	return write_counters(layout);
}

int hb_pf_write_profiles(struct hb_pf *pf, struct hb_job *job, const struct hb_report *report)
{
	struct layout layout = { .pf = pf, .job = job, .report = report };
	int status = 0;

	for (size_t i = 0; status == 0 && i < job->profiles.nr; i++) {
		const struct hb_profile *profile = job->profiles.items[i];

		/* Drawn on another clock, it would stretch the timeline over decades. */
		if (job->trace && !hb_job_traces(job, profile))
			hb_warn(&job->warnings,
				"%s: is left out of the timeline; convert it by itself",
				profile->path);
		else
			status = write_profile(&layout, profile);
	}
	hb_map_free(&layout.track_by_thread);
	hb_map_free(&layout.used_ids);
	free(layout.device_tracks.items);
	free(layout.counter_tracks.items);
	free(layout.lanes.items);
	return status;
}
