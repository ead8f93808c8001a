/*
 * Tracks, slices, arrows and counters, as every timeline viewer has them. The draw_* files walk a
 * job once, and a format supplies the two calls that put the result in its file.
 */
#pragma once
#include "convert/write/cut.h"

/* Tracks are numbered from 1, in the order in which they are added. */
#define HB_NO_TRACK 0

struct hb_canvas_track {
	enum hb_track_kind {
		HB_TRACK_PROCESS,
		HB_TRACK_THREAD,
		HB_TRACK_CHILD,
		HB_TRACK_COUNTER
	} kind;
	const char *name;
	uint32_t parent; /* of a child or a counter */
	int32_t pid;	 /* of a process or a thread */
	int32_t tid;
	uint32_t thread; /* of a thread: its index in the trace, or HB_NONE */
};

#define HB_MAX_NOTES 64

/* An argument of a slice. */
struct hb_note {
	const char *key;
	const char *value; /* NULL leaves it out */
	bool is_name;	   /* stays text even if it looks like a number */
};

/* An arrow leaves one slice and reaches one that begins later, or at once and is drawn later. */
struct hb_arrow_ends {
	uint64_t *ids;
	size_t nr;
};

/* The slices of a track must nest. Draw a parent's begin before its children, and its end after. */
struct hb_stroke {
	enum {
		HB_STROKE_BEGIN,
		HB_STROKE_END,
		HB_STROKE_INSTANT,
		HB_STROKE_SAMPLE
	} kind;
	uint32_t track;
	struct hb_range range; /* the whole slice, for its end too; a sample is at the start */
	const char *name;
	double value;
	const struct hb_note *notes;
	size_t nr_notes; /* at most HB_MAX_NOTES */
	struct hb_arrow_ends leaving;
	struct hb_arrow_ends arriving;
};

/* The first member of a format's own state. Set the first four, and zero the rest. */
struct hb_canvas {
	struct hb_job *job;
	const struct hb_cut *cut;
	int (*add_track)(struct hb_canvas *canvas, uint32_t id,
			 const struct hb_canvas_track *track);
	int (*draw)(struct hb_canvas *canvas, const struct hb_stroke *stroke);

	uint32_t nr_tracks;
	uint64_t nr_arrows;
	int32_t nr_made_up_ids;
	struct hb_map track_by_thread;
};

void hb_canvas_free(struct hb_canvas *canvas);

/* A pid or tid that no Linux task can have. */
int32_t hb_canvas_make_up_id(struct hb_canvas *canvas);

int hb_canvas_add(struct hb_canvas *canvas, struct hb_canvas_track track, uint32_t *out);
/* A process that stands for no real one. */
int hb_canvas_add_group(struct hb_canvas *canvas, const char *name, uint32_t *out);
int hb_canvas_add_child(struct hb_canvas *canvas, uint32_t parent, const char *name, uint32_t *out);
/* Finds or adds the track of a thread in the trace: a second would split the thread in two. */
int hb_canvas_thread(struct hb_canvas *canvas, uint32_t thread, uint32_t *out);

/* Draws @begin and its end. */
int hb_canvas_slice(struct hb_canvas *canvas, const struct hb_stroke *begin);

/* Says which ends of a slice the cut removed. Its value is NULL if neither. */
struct hb_note hb_note_of_cut(const struct hb_cut *cut, struct hb_range whole);

/* Whether the value is an integer that prints back the same, even after a trip through a double. */
bool hb_note_is_number(const struct hb_note *note, int64_t *out);

/* "python3 (Rank 4)", for the process of @thread in the trace. */
struct hb_label hb_process_title(const struct hb_job *job, uint32_t thread);
