/* A trace as tables, for walking backwards through it. */
#pragma once
#include "core/track.h"
#include "core/tracker.h"

/* A state mark holds the state, and above it the CPU, or the waker's kind and index. */
#define HB_STATE_BITS 3
#define HB_STATE_MASK ((1u << HB_STATE_BITS) - 1)
#define HB_WAKER_KIND_BITS 2
#define HB_WAKER_KIND_MASK ((1u << HB_WAKER_KIND_BITS) - 1)

struct hb_thread_tracks {
	struct hb_track states; /* read with hb_timeline_state() */
	struct hb_track work;	/* a kworker's function, as an hb_name */
	/* The hb_name of "direct reclaim", "cgroup reclaim" or "compaction", else HB_NONE. */
	struct hb_track memory;
	struct hb_track wait_sites; /* read with hb_timeline_wait_site() */
};

struct hb_cpu_tracks {
	struct hb_track runs;	    /* threads; HB_NONE where unknown */
	struct hb_track interrupts; /* the innermost */
};

struct hb_timeline {
	struct hb_range kept; /* the tracks are complete only in here */
	HB_VEC(struct hb_thread_tracks) threads;
	struct hb_cpu_tracks cpus[HB_UNKNOWN_CPU + 1];
};

/* A stretch that a thread spent in one state. */
struct hb_stint {
	struct hb_range range;
	enum hb_state state;
	int cpu;	       /* when running or runnable */
	struct hb_waker waker; /* when asleep: what ended the sleep */
};

/* Reads all of @trace and keeps @wanted. Release *@out with hb_timeline_free(). */
int hb_timeline_build(struct hb_trace *trace, struct hb_range wanted, struct hb_timeline **out,
		      struct hb_error *err);
void hb_timeline_free(struct hb_timeline *timeline);

/*
 * Where @thread blocked for the sleep that holds the nanosecond before @time_ns. All zero if it was
 * not asleep, or if the trace does not say.
 */
struct hb_wait_site hb_timeline_wait_site(struct hb_timeline *timeline, uint32_t thread,
					  int64_t time_ns);

/* What a piece of a thread's states means. */
static inline struct hb_stint hb_stint_of(struct hb_piece piece)
{
	struct hb_stint stint = { .range = piece.range, .cpu = HB_UNKNOWN_CPU };
	uint32_t detail = piece.value >> HB_STATE_BITS;

	if (piece.value == HB_NONE)
		return stint;
	stint.state = piece.value & HB_STATE_MASK;
	if (hb_is_asleep(stint.state))
		stint.waker = (struct hb_waker){ detail & HB_WAKER_KIND_MASK,
						 detail >> HB_WAKER_KIND_BITS };
	else
		stint.cpu = (int)detail;
	return stint;
}

/* The stint that holds the nanosecond before @time_ns. */
static inline struct hb_stint hb_timeline_state(struct hb_timeline *timeline, uint32_t thread,
						int64_t time_ns)
{
	return hb_stint_of(hb_track_before(&timeline->threads.items[thread].states, time_ns));
}
