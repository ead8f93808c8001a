/* Turns planes and lines into threads, devices and streams, and gives each span a first kind. */
#include "convert/read/xprof_import.h"

#include <inttypes.h>
#include <stdio.h>

struct settler {
	struct hb_xprof_import *import;
	struct hb_profile *profile;
	struct hb_map device_by_key;
	struct hb_map host_kind_by_name;
	struct hb_map task_kind_by_name;
};

/*
 * A line is "NAME" or "NAME/ID". Some builds give the thread's real id, and others a hash. JSON
 * cuts that hash to 32 bits, which may look real, but leaves the name alone.
 */
static int describe_thread(struct hb_xprof_import *import, const struct hb_xprof_row *row,
			   struct hb_lane *lane)
{
	const char *name = hb_xprof_text(import, row->name);
	const char *slash = strrchr(name, '/');
	int64_t named_id = row->id;
	bool names_id = slash && slash > name && hb_parse_integer(hb_str_of(slash + 1), &named_id);

	if (!hb_is_real_tid(row->id) || named_id != row->id) {
		lane->tid = HB_UNKNOWN;
		return 0;
	}
	return names_id ? hb_names_intern(&import->profile->names, name, (size_t)(slash - name),
					  &lane->name)
			: 0;
}

static int find_device(struct settler *settler, enum hb_xprof_plane plane, int64_t id,
		       uint32_t *out)
{
	*out = hb_map_get(&settler->device_by_key, (uint64_t)id);
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)settler->profile->devices.nr;
	HB_TRY(hb_map_put(&settler->device_by_key, (uint64_t)id, *out));
	return HB_PUSH(
		&settler->profile->devices,
		(struct hb_device){ .id = id, .kind = plane == HB_XPROF_GPU ? "GPU" : "TPU" });
}

static int assign_lane(struct settler *settler, struct hb_xprof_row *row)
{
	struct hb_xprof_import *import = settler->import;
	const char *name = hb_xprof_text(import, row->name);
	int64_t device_id = HB_UNKNOWN;
	enum hb_xprof_plane plane =
		hb_xprof_plane_of(hb_xprof_text(import, row->plane), &device_id);
	struct hb_lane lane = {
		.kind = plane == HB_XPROF_HOST ? HB_LANE_THREAD : HB_LANE_DETAIL,
		.name = row->name,
		.group = plane == HB_XPROF_DEVICE_PART ? row->plane : HB_NO_NAME,
		.device = HB_NONE,
		.tid = row->id,
		.thread = HB_NONE,
	};
	char fallback[64];

	row->lane = plane == HB_XPROF_IGNORED ? HB_NONE : (uint32_t)settler->profile->lanes.nr;
	if (row->lane == HB_NONE)
		return 0;
	/* A device's other lines are derived from these, or are not its own work. */
	if ((plane == HB_XPROF_TPU && strcmp(name, "XLA Ops") == 0) ||
	    (plane == HB_XPROF_GPU && hb_starts_with(name, "Stream #")))
		lane.kind = HB_LANE_STREAM;
	HB_TRY(plane == HB_XPROF_HOST ? describe_thread(import, row, &lane)
				      : find_device(settler, plane, device_id, &lane.device));
	if (row->model && lane.device != HB_NONE)
		settler->profile->devices.items[lane.device].model =
			hb_xprof_text(import, row->model);
	if (!lane.name) {
		snprintf(fallback, sizeof(fallback), "%s %" PRId64,
			 plane == HB_XPROF_HOST ? "Thread" : "Line", row->id);
		HB_TRY(hb_names_intern(&settler->profile->names, fallback, sizeof(fallback),
				       &lane.name));
	}
	return HB_PUSH(&settler->profile->lanes, lane);
}

/* Returns the kind, or -ENOMEM. */
static int kind_by_name(struct settler *settler, bool on_host, hb_name name)
{
	struct hb_map *known = on_host ? &settler->host_kind_by_name : &settler->task_kind_by_name;
	uint32_t kind = hb_map_get(known, name);

	if (kind == HB_NONE) {
		const char *text = hb_xprof_text(settler->import, name);

		kind = on_host ? hb_xprof_host_kind(text) : hb_xprof_task_kind(text);
		HB_TRY(hb_map_put(known, name, kind));
	}
	return (int)kind;
}

static int host_kind(struct settler *settler, const struct hb_span *span)
{
	if (span->kind == HB_SPAN_STEP || span->kind == HB_SPAN_LOADER)
		return span->kind;

	int kind = kind_by_name(settler, true, span->name);
	/* A launch call can be named after its kernel, which can be named anything. */
	if (kind >= 0 && kind != HB_SPAN_SYNC && kind != HB_SPAN_BLOCKING_COPY &&
	    span->link != HB_NONE &&
	    settler->import->ties.items[span->link].correlation_id != HB_UNKNOWN)
		return HB_SPAN_API;
	return kind;
}

static int task_kind(struct settler *settler, const struct hb_span *span)
{
	const struct hb_lane *lane = &settler->profile->lanes.items[span->lane];
	int kind = hb_span_is_task(span) ? span->kind : kind_by_name(settler, false, span->name);

	if (kind == HB_SPAN_COPY && hb_xprof_is_op_lane(settler->import, lane))
		return HB_SPAN_COMPUTE;
	return kind;
}

static int settle(struct settler *settler)
{
	struct hb_profile *profile = settler->profile;
	size_t kept = 0;

	HB_EACH(row, &settler->import->rows)
		HB_TRY(assign_lane(settler, row));
	HB_EACH(span, &profile->spans) {
		uint32_t lane = settler->import->rows.items[span->lane].lane;
		int kind = HB_SPAN_OTHER;

		if (lane == HB_NONE)
			continue;
		span->lane = lane;
		if (profile->lanes.items[lane].kind == HB_LANE_THREAD)
			kind = host_kind(settler, span);
		else if (profile->lanes.items[lane].kind == HB_LANE_STREAM)
			kind = task_kind(settler, span);
		HB_TRY(kind);
		span->kind = (uint32_t)kind;
		span->is_busy_copy = kind == HB_SPAN_COPY;
		profile->spans.items[kept++] = *span;
	}
	profile->spans.nr = kept;
	return hb_xprof_index(settler->import);
}

int hb_xprof_settle_lanes(struct hb_xprof_import *import)
{
	struct settler settler = { .import = import, .profile = import->profile };
	int status = settle(&settler);

	hb_map_free(&settler.device_by_key);
	hb_map_free(&settler.host_kind_by_name);
	hb_map_free(&settler.task_kind_by_name);
	return status;
}
