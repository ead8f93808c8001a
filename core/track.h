/* A value that changes over time, at 12 bytes a change. A zeroed track is HB_NONE throughout. */
#pragma once
#include "core/base.h"
#include "core/vec.h"

struct hb_mark {
	int64_t start_ns;
	uint32_t value;
} __attribute__((packed, aligned(4)));

struct hb_track {
	HB_VEC(struct hb_mark) marks; /* strictly ascending */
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
	while (track->marks.nr > 0 && HB_LAST(&track->marks)->start_ns >= time_ns)
		track->marks.nr--;
	return HB_PUSH(&track->marks, (struct hb_mark){ time_ns, value });
}

/* The piece that holds the nanosecond before @time_ns: the next step of a backward walk. */
struct hb_piece hb_track_before(struct hb_track *track, int64_t time_ns);

static inline void hb_track_free(struct hb_track *track)
{
	HB_VEC_FREE(&track->marks);
}
