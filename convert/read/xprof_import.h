/* What the parts of the XProf reader share while a profile is being built. */
#pragma once
#include "convert/read/xprof.h"

/* A line of a plane. Until lanes are settled, hb_span.lane is one of these. */
struct hb_xprof_row {
	hb_name plane;
	hb_name name;
	int64_t id;
	uint32_t lane;
};

/* The ids by which an event refers to others. Those it lacks are HB_UNKNOWN. */
struct hb_xprof_ties {
	/* Hashes of a type and an id. Work that a producer hands over is done in its consumer. */
	int64_t produces;
	int64_t consumes;
	int64_t correlation_id; /* of a GPU task and its call */
	int64_t run_id;		/* of a TPU module and its call */
	int64_t device_ordinal;
};

/* An event of either form. */
struct hb_xprof_event {
	uint32_t row;
	hb_name name;
	struct hb_range range;
	enum hb_span_kind hint; /* what its stats say that it is, or HB_SPAN_OTHER */
	int64_t step;		/* or HB_UNKNOWN */
	uint32_t args;
	struct hb_xprof_ties ties;
};

struct hb_xprof_import {
	struct hb_profile *profile; /* until linked, hb_span.link is in ties */
	struct hb_warnings *warnings;
	bool for_drawing;
	bool is_json;
	int64_t started_wall_ns; /* what the events' times count from, or HB_UNKNOWN */
	HB_VEC(struct hb_xprof_row) rows;
	HB_VEC(struct hb_xprof_ties) ties;
	uint32_t *parents; /* by span: the innermost one of its lane that holds it, or HB_NONE */
};

enum hb_xprof_plane {
	HB_XPROF_IGNORED,
	HB_XPROF_HOST,
	HB_XPROF_GPU,
	HB_XPROF_TPU,
	HB_XPROF_DEVICE_PART, /* such as a SparseCore */
};

/* Sets *@device_id for a plane of a device. */
enum hb_xprof_plane hb_xprof_plane_of(const char *name, int64_t *device_id);
/* By an event's name. HB_SPAN_OTHER if it is not one that we know. */
enum hb_span_kind hb_xprof_host_kind(const char *name);
/* By a task's name, or its HLO category. */
enum hb_span_kind hb_xprof_task_kind(const char *name);

int hb_xprof_add_row(struct hb_xprof_import *import, struct hb_xprof_row row, struct hb_error *err);
int hb_xprof_add_event(struct hb_xprof_import *import, const struct hb_xprof_event *event);
/* Orders the spans, drops empty lanes and sets parents. Call it again after changing spans. */
int hb_xprof_index(struct hb_xprof_import *import);

/* The steps, in order. One of the first two reads the file. */
int hb_xprof_import_space(struct hb_xprof_import *import, struct hb_error *err);
int hb_xprof_import_json(struct hb_xprof_import *import, struct hb_error *err);
int hb_xprof_settle_lanes(struct hb_xprof_import *import);
int hb_xprof_join_threads(struct hb_xprof_import *import);
int hb_xprof_refine_threads(struct hb_xprof_import *import);
int hb_xprof_refine_devices(struct hb_xprof_import *import);
int hb_xprof_link(struct hb_xprof_import *import);

static inline const char *hb_xprof_text(const struct hb_xprof_import *import, hb_name name)
{
	return hb_names_text(&import->profile->names, name);
}

/* The TPU's line of ops, which is what makes it busy. */
static inline bool hb_xprof_is_op_lane(const struct hb_xprof_import *import,
				       const struct hb_lane *lane)
{
	return lane->kind == HB_LANE_STREAM &&
	       strcmp(hb_xprof_text(import, lane->name), "XLA Ops") == 0;
}
