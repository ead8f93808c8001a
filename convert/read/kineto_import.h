/* What the parts of the Kineto reader share while a profile is being built. */
#pragma once
#include "convert/read/chrome_event.h"
#include "core/id_table.h"

/* Kineto draws several things on one pid and tid, and only an event's category tells them apart. */
enum hb_kineto_place {
	HB_KINETO_THREAD,
	HB_KINETO_STREAM,
	HB_KINETO_ANNOTATIONS, /* the host's ranges, projected onto a stream */
	HB_KINETO_SYNCS,       /* the host's synchronising calls, shown beside a stream */
	HB_KINETO_PROFILER,    /* the profiler's own extent and overhead */
};

struct hb_kineto_class {
	enum hb_kineto_place place;
	enum hb_span_kind kind;
};

struct hb_kineto_row_key {
	int64_t place;
	int64_t pid; /* or the device */
	int64_t tid; /* or the stream */
	hb_name pid_text;
	hb_name tid_text;
};

/* Until lanes are settled, hb_span.lane is one of these. */
struct hb_kineto_row {
	struct hb_kineto_row_key key;
	hb_name name;
	bool has_spans;
	bool has_real_tid; /* something other than a CUDA call was seen on it */
	uint32_t lane;
};

/* A stream was told to wait for an event. Calls are known by their correlation ids. */
struct hb_kineto_wait {
	uint32_t row; /* of the waiting stream */
	uint32_t recording_row;
	uint32_t call_id;
	uint32_t recording_call_id;
};

/* An end of an arrow from a forward op to its backward op. */
struct hb_kineto_flow_end {
	uint64_t id;
	int64_t time_ns;
	uint32_t row;
	bool is_start;
};

struct hb_kineto_import {
	struct hb_profile *profile; /* until linked, hb_span.link is a correlation id */
	bool for_drawing;
	int64_t base_ns; /* what the times count from, or HB_UNKNOWN */
	HB_VEC(struct hb_kineto_row) rows;
	HB_VEC(struct hb_kineto_wait) waits;
	HB_VEC(struct hb_kineto_flow_end) flow_ends;
	HB_VEC(struct hb_kineto_class) classes;
	struct hb_map row_by_hash;
	struct hb_map class_by_names;
	struct hb_map counter_by_name;
	struct hb_id_table call_by_id; /* a span; see hb_kineto_index_calls() */
};

/* What a span is. @pid_text is "" if the pid is a number. */
struct hb_kineto_class hb_kineto_classify(const char *category, const char *name,
					  const char *pid_text);

/* Whether the call named @call, which overlapped the transfer named @copy, had to wait for it. */
bool hb_kineto_copy_blocks(const char *call, const char *copy, bool outlasted_copy);

int hb_kineto_add_collective(struct hb_profile *profile, const struct hb_span *span,
			     const struct hb_chrome_event *event);

/* Fills call_by_id, for the spans in their present order. */
int hb_kineto_index_calls(struct hb_kineto_import *import);

/* The steps, in order. hb_profile_index() comes before the last. */
int hb_kineto_read_events(struct hb_kineto_import *import, struct hb_warnings *warnings,
			  struct hb_error *err);
int hb_kineto_settle_lanes(struct hb_kineto_import *import, struct hb_warnings *warnings);
int hb_kineto_place_waits(struct hb_kineto_import *import);
int hb_kineto_link(struct hb_kineto_import *import);
