/*
 * Which of some spans of one thread is the innermost, at any moment. It is an hb_track of span
 * indices in half the memory, since the times stay in the spans.
 */
#pragma once
#include "core/profile.h"
#include "core/sort.h"
#include "core/track.h"

/* A mark is a span's index, doubled, plus this if it is the span's end and not its start. */
#define HB_NEST_END 1

/* Start with the first two set, add, then end it. */
struct hb_nest {
	const struct hb_span *spans;
	uint32_t *after_end;	/* by span: what its end uncovers; a profile's nests share it */
	HB_VEC(uint32_t) marks; /* at strictly ascending times */
	HB_VEC(uint32_t) open;	/* while spans are added */
	size_t near;		/* where the last look-up ended */
};

/* Takes spans in the profile's order. These two return 0 or -ENOMEM. */
int hb_nest_add(struct hb_nest *nest, uint32_t span);
int hb_nest_end(struct hb_nest *nest);
void hb_nest_free(struct hb_nest *nest);

static inline int64_t hb_nest_mark_ns(const struct hb_nest *nest, size_t at)
{
	uint32_t mark = nest->marks.items[at];
	const struct hb_span *span = &nest->spans[mark / 2];

	return *(mark & HB_NEST_END ? &span->end_ns : &span->start_ns);
}

/* As hb_track_before(). */
static inline struct hb_piece hb_nest_before(struct hb_nest *nest, int64_t time_ns)
{
	struct hb_piece piece = { HB_ALL_TIME, HB_NONE };
	size_t next = HB_COUNT_BEFORE_NEAR(nest->marks.nr, nest->near, i,
					   hb_nest_mark_ns(nest, i) < time_ns);

	nest->near = next - (next > 0);
	if (next < nest->marks.nr)
		piece.range.end_ns = hb_nest_mark_ns(nest, next);
	if (next > 0) {
		uint32_t mark = nest->marks.items[next - 1];

		piece.range.start_ns = hb_nest_mark_ns(nest, next - 1);
		piece.value = mark & HB_NEST_END ? nest->after_end[mark / 2] : mark / 2;
	}
	return piece;
}
