/* The running sums behind hb_stats, kept by thread index while the events stream past. */
#pragma once
#include "analyze/stats_histogram.h"
#include "analyze/stats_queues.h"

#define HB_TALLY_MAX_DEPTH 8
#define HB_TALLY_NR_FORECASTS 8
#define HB_TALLY_MAX_NEW_HITS 32

/* One thread on one CPU, which may be HB_UNKNOWN_CPU. */
struct hb_tally_cell {
	uint32_t thread;
	int32_t cpu;
	struct hb_stats_usage usage;
};

/* One interrupt on top of one cell. */
struct hb_tally_hit {
	uint32_t cell;
	uint32_t interrupt;
	int64_t count;
	int64_t unpaired;
	int64_t time_ns;
	int64_t self_ns;
	int64_t max_ns;
};

struct hb_tally_thread {
	int64_t since_ns;
	int64_t waiting_since_ns;
	enum hb_state state;
	uint32_t cell;	      /* that of its state, or HB_NONE before the first */
	int32_t last_run_cpu; /* or HB_UNKNOWN_CPU */
	struct hb_histogram waits;
};

struct hb_tally_cpu {
	int64_t node;
	int64_t since_ns;
	uint32_t current; /* a thread, or HB_NONE */
	uint32_t idle_cell;
	int64_t busy_ns;
	int64_t idle_ns;
	int64_t gap_ns;
	int64_t gaps;
	int64_t interrupt_ns;
	struct hb_histogram waits;
	int depth;
	struct {
		uint32_t interrupt;
		int64_t interrupt_ns; /* the CPU's, when this one began */
	} open[HB_TALLY_MAX_DEPTH];
};

/* Start zeroed. */
struct hb_tally {
	const struct hb_trace *trace;
	HB_VEC(struct hb_tally_thread) threads;
	HB_VEC(struct hb_tally_cpu) cpus;
	HB_VEC(struct hb_tally_cell) cells;
	HB_VEC(struct hb_tally_hit) hits;
	/* Single ones, added to the rest in batches so that their cache misses overlap. */
	struct hb_tally_hit new_hits[HB_TALLY_MAX_NEW_HITS];
	size_t nr_new_hits;
	struct hb_map cell_by_place;
	struct hb_map hit_by_parties;
	struct hb_queues queues;
	struct hb_forecast forecasts[HB_TALLY_NR_FORECASTS];
	size_t nr_forecasts;
	int64_t nr_wakes;
	int64_t nr_unseen_wakes; /* a sleeper ran with no wake before it */
};

/* Reads @trace to its end. Release @tally with hb_tally_free(), on failure too. */
int hb_tally_trace(struct hb_trace *trace, struct hb_tally *tally, struct hb_error *err);
void hb_tally_free(struct hb_tally *tally);
