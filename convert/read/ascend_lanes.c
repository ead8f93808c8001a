/* Turns the JSON's pids and tids into threads, devices and streams, by name and content. */
#include "convert/read/ascend_import.h"
#include "core/ranges.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>

/* Since 2024 a group's pid is os_pid << 10 | sort_index << 5 | device. */
#define OS_PID_SHIFT 10
#define DEVICE_MASK 31
#define ROUNDING_NS 2
#define HARDWARE_GROUP "Ascend Hardware"

static const char *text_of(const struct hb_ascend_import *import, hb_name name)
{
	return hb_names_text(&import->profile->names, name);
}

static bool is_named(const struct hb_ascend_import *import, uint32_t group, const char *name)
{
	return strcmp(text_of(import, import->groups.items[group].name), name) == 0;
}

static bool is_host_group(const struct hb_ascend_import *import, uint32_t group)
{
	static const char *const names[] = { "Python",	       "CANN",	    "Python GC",
					     "OS Runtime API", "MindSpore", "CPU OP" };

	for (size_t i = 0; i < HB_COUNT(names); i++) {
		if (is_named(import, group, names[i]))
			return true;
	}
	/* Level0 leaves the CANN group its label, but no name. */
	return strcmp(text_of(import, import->groups.items[group].label), "CPU") == 0 &&
	       !import->groups.items[group].name;
}

/* MindSpore's summary of the device's tasks by layer of the model. It names no device. */
static bool is_scope_layer(const struct hb_ascend_import *import, uint32_t group)
{
	return is_named(import, group, "Scope Layer");
}

static bool has_group(const struct hb_ascend_import *import, const char *name)
{
	for (uint32_t i = 0; i < import->groups.nr; i++) {
		if (is_named(import, i, name))
			return true;
	}
	return false;
}

/* What a row holds decides too: a cut file may have lost its names, and the vendor changes them. */
static enum hb_lane_kind kind_of(const struct hb_ascend_import *import,
				 const struct hb_ascend_row *row)
{
	const struct hb_ascend_group *group = &import->groups.items[row->group];
	const char *name = text_of(import, row->name);
	bool is_on_cpu = strcmp(text_of(import, group->label), "CPU") == 0 &&
			 !is_scope_layer(import, row->group);

	if (is_host_group(import, row->group) ||
	    (row->has_host_spans && (!group->name || is_on_cpu)))
		return HB_LANE_THREAD;
	if ((hb_starts_with(name, "Group ") && hb_ends_with(name, " Communication")) ||
	    strcmp(name, "Communication Kernel") == 0)
		return HB_LANE_COLLECTIVES;
	if (row->has_tasks && (!group->name || !import->has_hardware_group ||
			       is_named(import, row->group, HARDWARE_GROUP)))
		return HB_LANE_STREAM;
	return HB_LANE_DETAIL;
}

static void find_pid(struct hb_ascend_import *import)
{
	HB_EACH(row, &import->rows) {
		int64_t pid = import->groups.items[row->group].pid;

		if (is_named(import, row->group, "Python") && pid > 0 && pid <= INT32_MAX)
			import->profile->pid = pid;
		else if (import->profile->pid == HB_UNKNOWN && is_host_group(import, row->group) &&
			 row->tid > 0 && pid >> OS_PID_SHIFT == row->tid)
			import->profile->pid = row->tid;
	}
}

static int find_device(struct hb_ascend_import *import, uint32_t group_index, uint32_t *out)
{
	struct hb_profile *profile = import->profile;
	const struct hb_ascend_group *group = &import->groups.items[group_index];
	const char *label = text_of(import, group->label);
	int64_t id = import->device_id;

	if (!(hb_starts_with(label, "NPU ") &&
	      hb_parse_integer(hb_str_of(label + strlen("NPU ")), &id)) &&
	    id == HB_UNKNOWN && group->pid >> OS_PID_SHIFT == profile->pid)
		id = group->pid & DEVICE_MASK;
	if (id == HB_UNKNOWN && profile->devices.nr > 0 && is_scope_layer(import, group_index))
		id = profile->devices.items[0].id;
	return hb_profile_device(profile, id, "NPU", out);
}

/* The Python and CANN rows of one thread share a lane. */
static int assign_lane(struct hb_ascend_import *import, struct hb_ascend_row *row,
		       struct hb_map *lane_by_tid)
{
	struct hb_profile *profile = import->profile;
	struct hb_lane lane = {
		.kind = kind_of(import, row),
		.name = row->name,
		.group = import->groups.items[row->group].name,
		.device = HB_NONE,
		.tid = row->tid,
		.thread = HB_NONE,
	};
	char name[64];

	row->lane =
		lane.kind == HB_LANE_THREAD ? hb_map_get(lane_by_tid, (uint64_t)row->tid) : HB_NONE;
	if (row->lane != HB_NONE)
		return 0;
	row->lane = (uint32_t)profile->lanes.nr;
	HB_TRY(lane.kind == HB_LANE_THREAD ? hb_map_put(lane_by_tid, (uint64_t)row->tid, row->lane)
					   : find_device(import, row->group, &lane.device));
	if (!lane.name) {
		snprintf(name, sizeof(name), "%s %" PRId64,
			 lane.kind == HB_LANE_STREAM ? "Stream" : "Thread", row->tid);
		HB_TRY(hb_names_intern(&profile->names, name, sizeof(name), &lane.name));
	}
	return HB_PUSH(&profile->lanes, lane);
}

static enum hb_span_kind settled_kind(const struct hb_ascend_import *import,
				      const struct hb_ascend_row *row, const struct hb_span *span)
{
	switch (import->profile->lanes.items[row->lane].kind) {
	case HB_LANE_THREAD:
		if (span->kind != HB_SPAN_OTHER)
			return hb_span_is_task(span) ? HB_SPAN_OTHER : span->kind;
		if (is_named(import, row->group, "Python GC"))
			return HB_SPAN_GC;
		if (is_named(import, row->group, "MindSpore") ||
		    is_named(import, row->group, "CPU OP"))
			return strstr(text_of(import, span->name), "ProfilerStep#") ? HB_SPAN_STEP
										    : HB_SPAN_OP;
		return is_named(import, row->group, "CANN") ? HB_SPAN_API : HB_SPAN_OTHER;
	case HB_LANE_STREAM:
		return hb_span_is_task(span) ? span->kind : HB_SPAN_OTHER;
	case HB_LANE_COLLECTIVES:
		return HB_SPAN_COLLECTIVE;
	default:
		return HB_SPAN_OTHER;
	}
}

/* A window's end and its last task's are rounded apart. What lies between them is no bubble. */
static void snap_window(struct hb_profile *profile, uint32_t device, size_t first, size_t end)
{
	struct hb_range *window = HB_LAST(&profile->devices.items[device].windows);
	int64_t last_ns = 0;

	for (size_t i = first; i < end; i++) {
		const struct hb_span *span = &profile->spans.items[i];

		if (hb_span_is_busy(span) && profile->lanes.items[span->lane].device == device)
			last_ns = hb_max(last_ns, span->end_ns);
	}
	if (last_ns >= window->start_ns && llabs(window->end_ns - last_ns) <= ROUNDING_NS)
		window->end_ns = last_ns;
}

/* Settles the spans of one export, whose window is the extent of its Overlap Analysis. */
static int settle_spans(struct hb_ascend_import *import, size_t first, size_t end)
{
	struct hb_profile *profile = import->profile;
	struct hb_map has_window = { 0 };
	int status = 0;

	for (size_t i = first; status == 0 && i < end; i++) {
		struct hb_span *span = &profile->spans.items[i];
		const struct hb_ascend_row *row = &import->rows.items[span->lane];
		const struct hb_lane *lane = &profile->lanes.items[row->lane];

		span->kind = settled_kind(import, row, span);
		span->lane = row->lane;
		span->in_graph &= hb_span_is_task(span);
		if (lane->kind != HB_LANE_DETAIL ||
		    !is_named(import, row->group, "Overlap Analysis"))
			continue;

		struct hb_device *device = &profile->devices.items[lane->device];
		if (hb_map_get(&has_window, lane->device) != HB_NONE) {
			struct hb_range *window = HB_LAST(&device->windows);

			window->start_ns = hb_min(window->start_ns, span->start_ns);
			window->end_ns = hb_max(window->end_ns, span->end_ns);
		} else {
			status = HB_PUSH(&device->windows,
					 (struct hb_range){ span->start_ns, span->end_ns });
			status = status ? status : hb_map_put(&has_window, lane->device, true);
		}
	}
	for (uint32_t i = 0; status == 0 && i < profile->devices.nr; i++) {
		if (hb_map_get(&has_window, i) != HB_NONE)
			snap_window(profile, i, first, end);
	}
	hb_map_free(&has_window);
	return status;
}

/* As in msprof: the profiler's own markers and kernels of no operator do not count. */
static bool widens_window(const struct hb_ascend_import *import, const struct hb_span *span)
{
	static const char *const ignored[] = {
		"PROFILING_ENABLE", "PROFILING_DISABLE", "FFTS_PLUS",	   "KERNEL_AICORE",
		"KERNEL_AIVEC",	    "KERNEL_MIX_AIC",	 "KERNEL_MIX_AIV",
	};

	for (size_t i = 0; span->kind == HB_SPAN_CONTROL && i < HB_COUNT(ignored); i++) {
		if (strcmp(text_of(import, span->name), ignored[i]) == 0)
			return false;
	}
	return hb_span_is_task(span);
}

static int add_wide_window(struct hb_ascend_import *import, uint32_t device)
{
	struct hb_profile *profile = import->profile;
	struct hb_range window = { HB_MAX_TIME_NS, 0 };

	HB_EACH(span, &profile->spans) {
		if (profile->lanes.items[span->lane].device == device &&
		    widens_window(import, span)) {
			window.start_ns = hb_min(window.start_ns, span->start_ns);
			window.end_ns = hb_max(window.end_ns, span->end_ns);
		}
	}
	return HB_PUSH(&profile->devices.items[device].windows, window);
}

static int settle_counters(struct hb_ascend_import *import)
{
	HB_EACH(counter, &import->profile->counters) {
		uint32_t group = counter->device;

		counter->group = import->groups.items[group].name;
		counter->device = HB_NONE;
		if (hb_starts_with(text_of(import, import->groups.items[group].label), "NPU"))
			HB_TRY(find_device(import, group, &counter->device));
	}
	return 0;
}

static bool is_ascend(const struct hb_ascend_import *import)
{
	HB_EACH(row, &import->rows) {
		if (row->has_tasks || is_host_group(import, row->group))
			return true;
	}
	return false;
}

int hb_ascend_settle_lanes(struct hb_ascend_import *import, struct hb_error *err)
{
	struct hb_profile *profile = import->profile;
	struct hb_map lane_by_tid = { 0 };
	size_t first = 0;
	int status = 0;

	if (profile->spans.nr == 0 || !is_ascend(import))
		return hb_fail(err, EINVAL,
			       "%s: holds no Ascend tasks or ops; hbtrace reads the timeline or "
			       "database that torch_npu, MindSpore or msprof exports",
			       profile->path);
	import->has_hardware_group = has_group(import, HARDWARE_GROUP);
	find_pid(import);
	for (int is_last_pass = 0; is_last_pass < 2; is_last_pass++) {
		HB_EACH(row, &import->rows) {
			if (status == 0 && is_scope_layer(import, row->group) == is_last_pass)
				status = assign_lane(import, row, &lane_by_tid);
		}
	}
	hb_map_free(&lane_by_tid);
	HB_TRY(status);

	HB_EACH(end, &import->export_ends) {
		HB_TRY(settle_spans(import, first, *end));
		first = *end;
	}
	for (uint32_t i = 0; i < profile->devices.nr; i++) {
		struct hb_device *device = &profile->devices.items[i];

		if (device->windows.nr == 0 && import->has_wide_window)
			HB_TRY(add_wide_window(import, i));
		device->windows.nr = hb_ranges_merge(device->windows.items, device->windows.nr);
	}
	return settle_counters(import);
}
