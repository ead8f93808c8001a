/* What the parts of the Ascend reader share while a profile is being built. */
#pragma once
#include "convert/read/ascend.h"

/* The model id of a task that is in no graph. */
#define HB_ASCEND_NO_MODEL UINT32_MAX

/*
 * A "pid" of the JSON: a group of lanes. Its name can come after its events. The database reader
 * makes up the groups and names that the JSON of the same run would have.
 */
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
	HB_ASCEND_FLOW_PIPELINE, /* between MindSpore's threads */
	HB_ASCEND_FLOW_LAUNCH,
};

struct hb_ascend_flow_end {
	uint64_t key; /* of category and id */
	int64_t time_ns;
	uint32_t row;
	enum hb_ascend_flow_kind kind : 8;
	bool is_start;
};

/* The database lists the tasks that compute. In the JSON, their type and name must tell. */
enum hb_ascend_task_role {
	HB_ASCEND_ROLE_UNKNOWN,
	HB_ASCEND_OPERATOR,
	HB_ASCEND_NO_OPERATOR,
};

/* A span as either form gives it. An id that it lacks is negative. */
struct hb_ascend_span {
	int64_t pid;
	int64_t tid;
	struct hb_range range;
	hb_name name;
	const char *category;  /* of a host span */
	const char *task_type; /* NULL unless it is a device's task */
	enum hb_ascend_task_role role;
	int64_t connection_id;
	int64_t correlation_id;
	int64_t model_id;
};

/* A task on one of a collective's planes. A place is a rank within the group. */
struct hb_ascend_part {
	struct hb_range range;
	enum {
		HB_ASCEND_PART_OTHER,
		HB_ASCEND_PART_WAIT,
		HB_ASCEND_PART_COPY, /* these two move data between devices */
		HB_ASCEND_PART_RDMA,
	} kind;
	uint32_t row;  /* of its plane, or of its group's collectives */
	uint32_t lane; /* of those collectives, once lanes are settled */
	int64_t plane;
	int64_t own_place;
	int64_t place; /* of the peer */
	int64_t bytes;
	const char *medium; /* in the profile's names */
};

struct hb_ascend_import {
	struct hb_profile
		*profile; /* until linked, hb_span.link is a connection or correlation id */
	bool for_drawing;
	bool has_calls; /* of CANN, which Level0 strips from the JSON */
	bool has_steps;
	bool has_iterations;
	bool has_hardware_group; /* by that name; without one, tasks count in any group */
	bool has_wide_window;	 /* without an Overlap Analysis, copies and waits extend it */
	int64_t device_id;	 /* from the directory's name, or HB_UNKNOWN */
	HB_VEC(struct hb_ascend_group) groups;
	HB_VEC(struct hb_ascend_row) rows;
	HB_VEC(struct hb_ascend_flow_end) flow_ends;
	HB_VEC(struct hb_ascend_part) parts;
	HB_VEC(size_t) export_ends; /* span counts after each export; each has its own window */
	struct hb_map group_by_pid;
	struct hb_map row_by_key;
	struct hb_map counter_by_key; /* until lanes are settled, hb_counter.device is a group */
};

/* As hb_paths_match(), and also takes a match that is there only as .gz or .zst. */
int hb_ascend_match(struct hb_paths *paths, const char *directory, const char *pattern);
/* The number of a file such as "msprof_slice_2_TIME.json", or HB_UNKNOWN. */
int64_t hb_ascend_slice_number(const char *path);

/* Each gives an index, adding what is new. Rows and spans may be refused with -EBADMSG. */
int hb_ascend_find_group(struct hb_ascend_import *import, int64_t pid, uint32_t *out);
int hb_ascend_find_row(struct hb_ascend_import *import, int64_t pid, int64_t tid, uint32_t *out);
int hb_ascend_add_span(struct hb_ascend_import *import, const struct hb_ascend_span *source);

/* Notes that the span added last, if it is a collective, has @count elements of @type (or NULL). */
int hb_ascend_add_collective(struct hb_ascend_import *import, int64_t count, const char *type);
/* Takes @part with no kind or lane yet. */
int hb_ascend_add_part(struct hb_ascend_import *import, const char *type,
		       struct hb_ascend_part part);

/* The steps, in order. */
int hb_ascend_read_sidecars(struct hb_ascend_import *import, const char *timeline_path,
			    struct hb_warnings *warnings);
int hb_ascend_read_events(struct hb_ascend_import *import, const char *path,
			  struct hb_warnings *warnings, struct hb_error *err);
int hb_ascend_read_tables(struct hb_ascend_import *import, const char *path,
			  struct hb_warnings *warnings, struct hb_error *err);
/* Adds to a JSON timeline the CANN calls of the database beside it. */
int hb_ascend_read_calls(struct hb_ascend_import *import, const char *path,
			 struct hb_warnings *warnings, struct hb_error *err);
int hb_ascend_settle_lanes(struct hb_ascend_import *import, struct hb_error *err);
int hb_ascend_link(struct hb_ascend_import *import);
int hb_ascend_list_collectives(struct hb_ascend_import *import);
