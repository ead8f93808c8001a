/* Turns the JSON's pids and tids into threads, devices and streams. */
#include "convert/read/kineto_import.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_real_thread(const struct hb_kineto_row *row)
{
	return row->key.place == HB_KINETO_THREAD && row->has_real_tid &&
	       hb_is_real_tid(row->key.pid) && hb_is_real_tid(row->key.tid);
}

static int describe_thread(struct hb_profile *profile, const struct hb_kineto_row *row,
			   struct hb_lane *lane)
{
	char name[64];

	lane->kind = HB_LANE_THREAD;
	lane->tid = is_real_thread(row) ? row->key.tid : HB_UNKNOWN;
	lane->name = row->name ? row->name : row->key.tid_text;
	if (lane->name)
		return 0;
	if (row->key.tid == HB_UNKNOWN || row->key.pid < 0)
		return hb_names_add(&profile->names, "Profiler", &lane->name);
	snprintf(name, sizeof(name), "Thread %" PRId64 "%s", row->key.tid,
		 is_real_thread(row) ? "" : " (not a tid)");
	return hb_names_add(&profile->names, name, &lane->name);
}

static int describe_stream(struct hb_profile *profile, const struct hb_kineto_row *row,
			   struct hb_lane *lane)
{
	char name[64] = "Device";

	lane->kind = row->key.place == HB_KINETO_STREAM ? HB_LANE_STREAM : HB_LANE_DETAIL;
	lane->tid = row->key.tid;
	if (lane->tid != HB_UNKNOWN)
		snprintf(name, sizeof(name), "Stream %" PRId64, lane->tid);
	if (lane->kind == HB_LANE_DETAIL)
		HB_TRY(hb_names_add(&profile->names,
				    row->key.place == HB_KINETO_SYNCS ? "Syncs" : "Annotations",
				    &lane->group));
	HB_TRY(hb_names_add(&profile->names, name, &lane->name));
	return hb_profile_device(profile, row->key.pid, "GPU", &lane->device);
}

static int add_lane(struct hb_profile *profile, struct hb_kineto_row *row)
{
	struct hb_lane lane = { .device = HB_NONE, .thread = HB_NONE };
	bool is_host = row->key.place == HB_KINETO_THREAD || row->key.place == HB_KINETO_PROFILER;

	HB_TRY(is_host ? describe_thread(profile, row, &lane)
		       : describe_stream(profile, row, &lane));
	row->lane = (uint32_t)profile->lanes.nr;
	return HB_PUSH(&profile->lanes, lane);
}

static int compare_rows(const void *left, const void *right)
{
	const struct hb_kineto_row_key *a = &(*(struct hb_kineto_row *const *)left)->key;
	const struct hb_kineto_row_key *b = &(*(struct hb_kineto_row *const *)right)->key;

	if (a->place != b->place)
		return hb_compare(a->place, b->place);
	if (a->pid != b->pid)
		return hb_compare(a->pid, b->pid);
	return a->tid != b->tid ? hb_compare(a->tid, b->tid) : hb_compare(a->tid_text, b->tid_text);
}

/* In order of their ids, so that the order of the events changes nothing. */
static int add_lanes(struct hb_kineto_import *import)
{
	HB_VEC(struct hb_kineto_row *) used = { 0 };
	int status = 0;

	HB_TRY(HB_RESERVE(&used, import->rows.nr));
	HB_EACH(row, &import->rows) {
		if (row->has_spans)
			used.items[used.nr++] = row;
	}
	HB_SORT(&used, compare_rows);
	for (size_t i = 0; status == 0 && i < used.nr; i++)
		status = add_lane(import->profile, used.items[i]);
	free(used.items);
	return status;
}

static void find_pid(const struct hb_kineto_import *import, struct hb_warnings *warnings)
{
	struct hb_profile *profile = import->profile;

	HB_EACH(row, &import->rows) {
		if (!row->has_spans || !is_real_thread(row) || row->key.pid == profile->pid)
			continue;
		if (profile->pid != HB_UNKNOWN) {
			hb_warn(warnings,
				"%s: holds several processes, whose launches cannot be told apart; "
				"give each process's own file",
				profile->path);
			return;
		}
		profile->pid = row->key.pid;
	}
}

int hb_kineto_settle_lanes(struct hb_kineto_import *import, struct hb_warnings *warnings)
{
	find_pid(import, warnings);
	HB_TRY(add_lanes(import));
	HB_EACH(span, &import->profile->spans)
		span->lane = import->rows.items[span->lane].lane;
	return 0;
}
