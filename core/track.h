/* A value that changes over time, at 12 bytes a change. A zeroed track is HB_NONE throughout. */
#pragma once
#include "core/base.h"
#include "core/vec.h"

#define HB_MARKS_AHEAD 6 /* a cache line */

struct hb_mark {
	int64_t start_ns;
	uint32_t value;
} __attribute__((packed, aligned(4)));

struct hb_track {
	HB_VEC(struct hb_mark) marks; /* strictly ascending */
	int64_t latest_ns;	      /* no mark is later; saves a cache miss on each append */
	size_t cursor;		      /* where the last look-up ended; makes nearby ones cheap */
};

/* A stretch with one value. The first starts at INT64_MIN and the last ends at INT64_MAX. */
struct hb_piece {
	struct hb_range range;
	uint32_t value;
};

/* Sets the value from @time_ns on, replacing any later marks. Returns 0 or -ENOMEM. */
static inline int hb_track_set(struct hb_track *track, int64_t time_ns, uint32_t value)
{
	if (time_ns <= track->latest_ns) {
		while (track->marks.nr > 0 && HB_LAST(&track->marks)->start_ns >= time_ns)
			track->marks.nr--;
	}
	track->latest_ns = time_ns;
	/* Hundreds of tracks grow in turn, which defeats the hardware's prefetcher. */
	if (track->marks.nr + HB_MARKS_AHEAD < track->marks.capacity)
		__builtin_prefetch(&track->marks.items[track->marks.nr + HB_MARKS_AHEAD], 1);
	return HB_PUSH(&track->marks, (struct hb_mark){ time_ns, value });
}

/* Sets the cursor to the number of marks that start before @time_ns. */
void hb_track_seek(struct hb_track *track, int64_t time_ns);

/* The piece that holds the nanosecond before @time_ns: the next step of a backward walk. */
static inline struct hb_piece hb_track_before(struct hb_track *track, int64_t time_ns)
{
	const struct hb_mark *marks = track->marks.items;
	size_t nr = track->marks.nr;
	size_t next = track->cursor < nr ? track->cursor : nr;

	next -= next > 0 && marks[next - 1].start_ns >= time_ns;
	track->cursor = next;
	if ((next > 0 && marks[next - 1].start_ns >= time_ns) ||
	    (next < nr && marks[next].start_ns < time_ns)) {
		hb_track_seek(track, time_ns);
		next = track->cursor;
	}
	return (struct hb_piece){
		.range = { next > 0 ? marks[next - 1].start_ns : INT64_MIN,
			   next < nr ? marks[next].start_ns : INT64_MAX },
		.value = next > 0 ? marks[next - 1].value : HB_NONE,
	};
}

static inline void hb_track_free(struct hb_track *track)
{
	HB_VEC_FREE(&track->marks);
}
