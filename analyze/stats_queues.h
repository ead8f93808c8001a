/*
 * Who held the CPU while each thread waited for it.
 *
 * A wait can turn out to have begun earlier, or on another CPU, so it is shared out only when it
 * ends, from a short log of that CPU's runs. Before a log drops runs, those still waiting there
 * are given their shares on account.
 */
#pragma once
#include "core/tracker.h"

/* What can hold a CPU: a thread, or a kworker in one work function. */
struct hb_holder {
	uint32_t thread;
	hb_name work;
};

struct hb_queue_pair {
	uint32_t victim;
	uint32_t holder; /* in hb_queues.holders, or HB_NONE if it is not known */
	int64_t count;
	int64_t time_ns;
	int64_t max_ns;
	int64_t max_at_ns;
	int32_t max_cpu;
	uint32_t next_owed; /* the victim's next pair with a share of its present wait */
	int64_t owed_ns;
};

struct hb_queue_thread {
	int64_t since_ns; /* the start of its wait on this CPU */
	int64_t shared_until_ns;
	uint32_t holder; /* what it is called on a CPU now */
	uint32_t own_holder;
	uint32_t first_owed;
	uint32_t place; /* among its CPU's waiters, or HB_NONE */
	int32_t cpu;
};

#define HB_MAX_POSTINGS 128

/* A share of a wait, or the wait's end. Pairs are too many for a cache, so these go in batches. */
struct hb_queue_posting {
	enum {
		HB_POSTED_SHARE,
		HB_POSTED_END,
		HB_POSTED_VOID
	} kind;
	uint32_t victim;
	uint32_t holder; /* of a share */
	int32_t cpu;	 /* of an end */
	int64_t ns;	 /* a share's length, or when the wait that ends began */
};

/* Start zeroed. Every call returns 0 or -ENOMEM. */
struct hb_queues {
	HB_VEC(struct hb_queue_pair) pairs;
	HB_VEC(struct hb_holder) holders;

	struct hb_map pair_by_parties;
	struct hb_map holder_by_work;
	HB_VEC(struct hb_queue_thread) threads;
	struct hb_queue_posting postings[HB_MAX_POSTINGS];
	size_t nr_postings;
	struct hb_queue_cpu *cpus[HB_UNKNOWN_CPU + 1];
};

/* As the tracker's callbacks of the same names. */
int hb_queues_run(struct hb_queues *queues, int cpu, int64_t time_ns, uint32_t thread);
int hb_queues_work(struct hb_queues *queues, uint32_t index, int64_t time_ns, hb_name function);
int hb_queues_state(struct hb_queues *queues, uint32_t index, int64_t time_ns, enum hb_state state,
		    int cpu_id);

/* Brings the pairs up to date. */
int hb_queues_book(struct hb_queues *queues);

/* Prefetches for @forecast, and more deeply for the one that was given a little @sooner. */
void hb_queues_expect(const struct hb_queues *queues, struct hb_forecast forecast,
		      struct hb_forecast sooner);

void hb_queues_free(struct hb_queues *queues);
