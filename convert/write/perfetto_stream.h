/* Perfetto's packets, tracks and track events. All times are on one timeline, with no clock ids. */
#pragma once
#include "core/error.h"
#include "core/names.h"

#include <perfetto.pb-c.h>
#include <stdio.h>

/* Start with only the file set, and release with hb_pf_free(). */
struct hb_pf {
	FILE *file; /* the caller checks it for errors */
	HB_VEC(uint8_t) packed;
	struct hb_names strings;
	HB_VEC(uint8_t) tables_of_string; /* by id: a bit for each table that has been sent it */
	uint64_t nr_tracks;
	uint64_t nr_flows;
	int32_t nr_made_up_ids;
};

void hb_pf_free(struct hb_pf *pf);

int hb_pf_packet(struct hb_pf *pf, Pf__TracePacket *packet);

/* A pid or tid that no Linux task can have. */
int32_t hb_pf_make_up_id(struct hb_pf *pf);

/* Each sets *@uuid to a new track. */
int hb_pf_process_track(struct hb_pf *pf, int32_t pid, const char *name, uint64_t *uuid);
/* @name is NULL to keep the kernel's. @since_ns is HB_UNKNOWN unless the tid had an earlier life.
 */
int hb_pf_thread_track(struct hb_pf *pf, int32_t pid, int32_t tid, const char *name,
		       int64_t since_ns, uint64_t *uuid);
int hb_pf_child_track(struct hb_pf *pf, uint64_t parent, const char *name, uint64_t *uuid);
int hb_pf_counter_track(struct hb_pf *pf, uint64_t parent, const char *name, uint64_t *uuid);

#define HB_PF_MAX_ARGS 64

struct hb_pf_event {
	enum {
		HB_PF_BEGIN = 1,
		HB_PF_END,
		HB_PF_INSTANT,
		HB_PF_COUNTER
	} type;
	uint64_t track;
	int64_t time_ns;
	const char *name;
	double value;
	struct hb_pf_arg {
		const char *key;
		const char *value; /* written as an integer if it is one; NULL leaves the argument
				      out */
	} * args;
	size_t nr_args; /* at most HB_PF_MAX_ARGS */
	uint64_t *flows;
	size_t nr_flows;
	uint64_t *ending_flows;
	size_t nr_ending_flows;
};

int hb_pf_event(struct hb_pf *pf, const struct hb_pf_event *event);

/* Writes @begin, and its end at @end_ns. */
int hb_pf_slice(struct hb_pf *pf, const struct hb_pf_event *begin, int64_t end_ns);
