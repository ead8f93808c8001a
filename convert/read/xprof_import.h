/* What the parts of the XProf reader share while a profile is being built. */
#pragma once
#include "convert/read/hlo.h"
#include "convert/read/xprof.h"

/* A line of a plane. Until lanes are settled, hb_span.lane is one of these. */
struct hb_xprof_row {
	hb_name plane;
	hb_name name;
	int64_t id;
	uint32_t lane;
	hb_name model; /* of its device */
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

/* Which instruction a device's event ran. */
struct hb_xprof_source {
	uint32_t text; /* what its own text says, in hb_xprof_hlo.ops; or HB_NONE */
	int64_t dcn_group_size;
	/* A GPU's events give these three. */
	hb_name op;
	hb_name module;
	uint64_t program_id;
};

#define HB_XPROF_NO_SOURCE \
	((struct hb_xprof_source){ .text = HB_NONE, .dcn_group_size = HB_UNKNOWN })

/* An event that may be a collective. */
struct hb_xprof_sighting {
	uint32_t row;
	hb_name name;
	int64_t start_ns;
	struct hb_xprof_source source;
};

struct hb_xprof_hlo {
	HB_VEC(struct hb_hlo_op) ops;
	struct hb_map op_by_program; /* and name, for those of a module's protobuf */
	HB_VEC(struct hb_xprof_sighting) sightings;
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
	struct hb_xprof_source source;
};

struct hb_xprof_import {
	struct hb_profile *profile; /* until linked, hb_span.link is in ties */
	struct hb_warnings *warnings;
	bool for_drawing;
	bool is_json;
	int64_t started_wall_ns; /* what the events' times count from, or HB_UNKNOWN */
	HB_VEC(struct hb_xprof_row) rows;
	HB_VEC(struct hb_xprof_ties) ties;
	struct hb_xprof_hlo hlo;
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
/* Sets *@out for hb_xprof_source.text. */
int hb_xprof_add_hlo_text(struct hb_xprof_import *import, struct hb_str text, uint32_t *out);
int hb_xprof_add_hlo_module(struct hb_xprof_import *import, struct hb_str name, uint64_t program_id,
			    struct hb_str proto);
void hb_xprof_hlo_free(struct hb_xprof_hlo *hlo);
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
int hb_xprof_list_collectives(struct hb_xprof_import *import);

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
