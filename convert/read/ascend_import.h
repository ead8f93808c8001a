/* What the parts of the Ascend reader share while a profile is being built. */
#pragma once
#include "convert/read/ascend.h"
#include "convert/read/chrome_event.h"

/* A "pid" of the JSON: a group of lanes. Its name can come after its events. */
struct hb_ascend_group {
	int64_t pid;
	hb_name name;
	hb_name label;
};

/* A "pid" and "tid" of the JSON. Until lanes are settled, hb_span.lane is one of these. */
struct hb_ascend_row {
	uint32_t group;
	int64_t tid;
	hb_name name;
	bool has_tasks;
	bool has_host_spans;
	uint32_t lane;
};

enum hb_ascend_flow_kind {
	HB_ASCEND_FLOW_OTHER,
	HB_ASCEND_FLOW_QUEUE,
	HB_ASCEND_FLOW_LAUNCH,
};

struct hb_ascend_flow_end {
	uint64_t key; /* of category and id */
	int64_t time_ns;
	uint32_t row;
	enum hb_ascend_flow_kind kind;
	bool is_start;
};

struct hb_ascend_import {
	struct hb_profile
		*profile; /* until linked, hb_span.link is a connection or correlation id */
	bool for_drawing;
	int64_t device_id; /* from the directory's name, or HB_UNKNOWN */
	HB_VEC(struct hb_ascend_group) groups;
	HB_VEC(struct hb_ascend_row) rows;
	HB_VEC(struct hb_ascend_flow_end) flow_ends;
	HB_VEC(size_t) export_ends; /* span counts after each export; each has its own window */
	struct hb_map group_by_pid;
	struct hb_map row_by_key;
	struct hb_map counter_by_key; /* until lanes are settled, hb_counter.device is a group */
};

/* The steps, in order. */
int hb_ascend_read_sidecars(struct hb_ascend_import *import, const char *timeline_path,
			    struct hb_warnings *warnings);
int hb_ascend_read_events(struct hb_ascend_import *import, const char *path,
			  struct hb_warnings *warnings, struct hb_error *err);
int hb_ascend_settle_lanes(struct hb_ascend_import *import, struct hb_error *err);
int hb_ascend_link(struct hb_ascend_import *import);
