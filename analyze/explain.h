/* Explains a stretch of one thread's time, from its ops and its scheduling. */
#pragma once
#include "analyze/activity.h"
#include "analyze/ledger.h"

/* Takes a walk's charges, none of them empty. */
struct hb_charge_sink {
	int (*take)(void *self, const struct hb_charge *charge, const struct hb_chain *chain);
	void *self;
};

/* One that charges HB_BOOK_BUBBLES. */
struct hb_charge_sink hb_ledger_sink(struct hb_ledger *ledger);

/* The state of a backward walk. */
struct hb_walk {
	const struct hb_job *job;
	const struct hb_profile *profile; /* this and the next are NULL with a trace alone */
	struct hb_activities *activities;
	struct hb_charge_sink sink;
	bool is_traced;
	struct hb_chain chain;	     /* ends with the thread being explained */
	struct hb_range launch_call; /* the first thread's own work in here is `launch` */
	/* By place in the chain: one long wait can span thousands of bubbles. */
	struct hb_judged_wait {
		uint32_t thread;
		int64_t start_ns;
		enum hb_cause cause;
	} judged[HB_MAX_CHAIN];
};

/* Adds the thread of @lane to the chain, which must have room. */
void hb_walk_enter(struct hb_walk *walk, uint32_t lane);

/* Charges all of @range, in which the chain's last thread held things up. It must have a lane. */
int hb_explain_lane(struct hb_walk *walk, struct hb_range range);

/* The same, on the thread that woke the chain's last one at the end of @range. */
int hb_explain_waker(struct hb_walk *walk, struct hb_range range);

/* Charges only the parts of @range in which the chain's last thread waited for a CPU. */
int hb_explain_delays(struct hb_walk *walk, struct hb_range range, bool with_wakeups);

/* These charge @range to no thread. */
int hb_charge_device(struct hb_walk *walk, enum hb_cause cause, struct hb_range range);
int hb_charge_unknown(struct hb_walk *walk, enum hb_blind_spot spot, struct hb_range range);

/* Charges @range to the copy @task, or to the blocking call that asked for it. */
int hb_charge_copy(struct hb_walk *walk, struct hb_range range, uint32_t task);

/* An empty charge for the loader, GC, synchronise or copy that @lane was in before @time_ns. */
struct hb_charge hb_range_charge(const struct hb_walk *walk, uint32_t lane, int64_t time_ns);
