/*
 * A value that changes over time. A zeroed track is HB_NONE throughout.
 *
 * Tracks are most of advise's memory, so a change, or mark, takes about 6 bytes: the time since the
 * last mark and the value, each no wider than it needs to be. The byte between two marks, a joint,
 * gives the widths of both, so a track can be read in either direction.
 */
#pragma once
#include "core/base.h"
#include "core/vec.h"

#include <endian.h>
#include <string.h>

/* A stretch with one value. The first starts at INT64_MIN and the last ends at INT64_MAX. */
struct hb_piece {
	struct hb_range range;
	uint32_t value;
};

struct hb_track_joint {
	int64_t time_ns; /* of the mark before it; 0 at offset 0, where there is none */
	size_t offset;
};

struct hb_track {
	/* The last mark is often replaced, so it is packed only when the next one comes. */
	int64_t last_ns;
	uint32_t last_value;
	bool has_marks;
	uint8_t end_form; /* of the last packed mark, so that an append reads no other memory */
	int64_t end_ns;	  /* likewise */
	HB_VEC(uint8_t) bytes; /* up to the last joint; the marks are strictly ascending */
	HB_VEC(struct hb_track_joint) signposts; /* the first in each stretch of bytes */
	struct hb_track_joint cursor; /* where the last look-up ended; makes nearby ones cheap */
};

#define HB_TRACK_BYTES_A_SIGNPOST 256
/* Numbers are read and written as whole words, which may reach this far beyond a joint. */
#define HB_TRACK_SLACK_BYTES 16
#define HB_TRACK_FORM_BITS 4

/* A form's high bits choose 2, 3, 4 or 8 bytes of time, and its low bits 1 to 4 bytes of value. */
static inline size_t hb_form_time_bytes(unsigned form)
{
	return 0x8432U >> (form & 0xc) & 0xf;
}

/* From one joint to the next. */
static inline size_t hb_form_bytes(unsigned form)
{
	return 1 + hb_form_time_bytes(form) + (form & 3) + 1;
}

static inline uint64_t hb_track_number(const uint8_t *at, size_t nr_bytes)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word) & UINT64_MAX >> (64 - 8 * nr_bytes);
}

/* These three have no meaning at the ends of a track. Times wrap, as they may be negative. */
static inline struct hb_track_joint hb_track_joint_after(const struct hb_track *track,
							 struct hb_track_joint joint)
{
	const uint8_t *at = track->bytes.items + joint.offset;
	unsigned form = *at & ((1U << HB_TRACK_FORM_BITS) - 1);

	return (struct hb_track_joint){ (int64_t)((uint64_t)joint.time_ns +
						  hb_track_number(at + 1,
								  hb_form_time_bytes(form))),
					joint.offset + hb_form_bytes(form) };
}

static inline struct hb_track_joint hb_track_joint_before(const struct hb_track *track,
							  struct hb_track_joint joint)
{
	unsigned form = track->bytes.items[joint.offset] >> HB_TRACK_FORM_BITS;
	size_t offset = joint.offset - hb_form_bytes(form);
	uint64_t step_ns =
		hb_track_number(track->bytes.items + offset + 1, hb_form_time_bytes(form));

	return (struct hb_track_joint){ (int64_t)((uint64_t)joint.time_ns - step_ns), offset };
}

static inline uint32_t hb_track_value_before(const struct hb_track *track,
					     struct hb_track_joint joint)
{
	const uint8_t *at = track->bytes.items + joint.offset;
	size_t nr_bytes = (*at >> HB_TRACK_FORM_BITS & 3) + 1U;

	return (uint32_t)hb_track_number(at - nr_bytes, nr_bytes) - 1;
}

/* Removes all marks, and keeps the memory. */
static inline void hb_track_clear(struct hb_track *track)
{
	track->bytes.nr = track->signposts.nr = 0;
	track->has_marks = false;
	track->end_ns = 0;
	track->cursor = (struct hb_track_joint){ 0 };
}

/* Sets the value from @time_ns on, replacing any later marks. Returns 0 or -ENOMEM. */
int hb_track_set(struct hb_track *track, int64_t time_ns, uint32_t value);

/* Passes the values of the marks at and after @time_ns through @change. Returns 0 or -ENOMEM. */
int hb_track_change(struct hb_track *track, int64_t time_ns,
		    uint32_t (*change)(uint32_t value, uint32_t argument), uint32_t argument);

/* Moves the cursor to the joint after the last packed mark that starts before @time_ns. */
void hb_track_seek(struct hb_track *track, int64_t time_ns);

/* Use hb_track_before() or hb_track_from(). */
static inline struct hb_piece hb_track_near_cursor(struct hb_track *track, int64_t time_ns)
{
	if (!track->has_marks)
		return (struct hb_piece){ HB_ALL_TIME, HB_NONE };
	if (time_ns > track->last_ns)
		return (struct hb_piece){ { track->last_ns, INT64_MAX }, track->last_value };

	for (bool has_sought = false;; has_sought = true) {
		struct hb_track_joint joint = track->cursor;
		struct hb_piece piece = { { INT64_MIN, track->last_ns }, HB_NONE };

		if (joint.offset > 0) {
			piece.range.start_ns = joint.time_ns;
			piece.value = hb_track_value_before(track, joint);
		}
		if (joint.offset < track->bytes.nr)
			piece.range.end_ns = hb_track_joint_after(track, joint).time_ns;
		if (has_sought || (piece.range.start_ns < time_ns && time_ns <= piece.range.end_ns))
			return piece;
		hb_track_seek(track, time_ns);
	}
}

/* The piece that holds the nanosecond before @time_ns: the next step of a backward walk. */
static inline struct hb_piece hb_track_before(struct hb_track *track, int64_t time_ns)
{
	if (track->cursor.offset > 0 && track->cursor.time_ns >= time_ns)
		track->cursor = hb_track_joint_before(track, track->cursor);
	return hb_track_near_cursor(track, time_ns);
}

/* The piece that holds @time_ns: the next step of a forward walk. After the last, an empty one. */
struct hb_piece hb_track_from(struct hb_track *track, int64_t time_ns);

/* Declares @piece as each that overlaps @window, in order and not clipped. */
#define HB_EACH_PIECE(piece, track, window)                                   \
	for (struct hb_piece piece = hb_track_from(track, (window).start_ns); \
	     (piece).range.start_ns < (window).end_ns;                        \
	     (piece) = hb_track_from(track, (piece).range.end_ns))

static inline void hb_track_free(struct hb_track *track)
{
	free(track->bytes.items);
	free(track->signposts.items);
	*track = (struct hb_track){ 0 };
}
