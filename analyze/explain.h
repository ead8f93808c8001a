/* Explains a stretch of one thread's time, from its ops and its scheduling. */
#pragma once
#include "analyze/activity.h"
#include "analyze/ledger.h"

/* The state of a backward walk. */
struct hb_walk {
	const struct hb_job *job;
	const struct hb_profile *profile; /* this and the next are NULL with a trace alone */
	struct hb_activities *activities;
	struct hb_ledger *ledger;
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

/* Charges all of @range, in which the chain's last thread held things up. It must have a lane. */
int hb_explain_lane(struct hb_walk *walk, struct hb_range range);

/* Charges only the parts of @range in which the chain's last thread was denied its CPU. */
int hb_explain_delays(struct hb_walk *walk, struct hb_range range);

/* Charges @range to no thread. @span names the op, or is HB_NONE. */
int hb_charge_device(struct hb_walk *walk, enum hb_cause cause, struct hb_range range,
		     uint32_t span);
