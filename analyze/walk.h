/* The state of a backward walk, and the charges that it makes. */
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

struct hb_walk {
	const struct hb_job *job;
	const struct hb_profile *profile; /* this and the next are NULL with a trace alone */
	struct hb_activities *activities;
	struct hb_charge_sink sink;
	bool is_traced;
	bool may_lack_graph_nodes;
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

struct hb_actor hb_actor_of(const struct hb_walk *walk, uint32_t lane);

/* One with no culprit, op or CPU. Charges of one @episode count as one occurrence. */
struct hb_charge hb_new_charge(enum hb_cause cause, struct hb_actor victim, struct hb_range range,
			       int64_t episode);
void hb_set_op(const struct hb_walk *walk, struct hb_charge *charge, uint32_t span);
void hb_set_culprit(const struct hb_walk *walk, struct hb_charge *charge, uint32_t thread,
		    hb_name work);

/* One for the cause of @activity, which must have one. */
struct hb_charge hb_activity_charge(const struct hb_walk *walk, const struct hb_activity *activity,
				    struct hb_actor actor, struct hb_range range);

/* Hands @charge to the walk's sink, unless it is empty. */
int hb_walk_charge(struct hb_walk *walk, const struct hb_charge *charge);

/* These charge @range to no thread. */
int hb_charge_device(struct hb_walk *walk, enum hb_cause cause, struct hb_range range);
int hb_charge_unknown(struct hb_walk *walk, enum hb_blind_spot spot, struct hb_range range);

/* Charges @range to the copy @task, or to the blocking call that asked for it. */
int hb_charge_copy(struct hb_walk *walk, struct hb_range range, uint32_t task);

/* A charge for the loader, GC, synchronise or copy that @lane was in, up to @time_ns. */
struct hb_charge hb_range_charge(const struct hb_walk *walk, uint32_t lane, int64_t time_ns);
