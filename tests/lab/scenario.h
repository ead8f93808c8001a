/* The faults and decoys that can be planted. */
#pragma once
#include "thread.h"

enum lab_role {
	LAB_PRODUCER,
	LAB_LAUNCHER,
	LAB_NR_ROLES,
};

/* Where in a step a fault may strike, and how the host's lead there changes its burst. */
enum lab_placement {
	LAB_OUTLASTS_LEAD, /* anywhere; the burst grows by the lead */
	LAB_AT_STEP_START,
	LAB_WASTES_LEAD,  /* small ops follow, whose host time the lead would have hidden */
	LAB_NEEDS_LEAD,	  /* at the first op from there on that is launched well in time */
	LAB_HIDES_IN_LEAD /* at every op where the lead covers it */
};

struct lab_scenario {
	const char *name;
	const char *summary;
	const char *cause; /* what a right analysis finds; NULL for a decoy */
	const struct lab_mechanism *mechanism;
	int64_t burst_ns; /* before scaling */
	size_t at_op;
	enum lab_placement placement;
	enum lab_role victim;

	int64_t nr_steps; /* 0 for the usual number, as is the next */
	int64_t nr_ops;

	const char *op;	     /* the profile's name for the op at fault */
	const char *api;     /* if set, the op at_op takes both names */
	const char *culprit; /* a thread, process or interrupt */
	const char *parent;  /* of an intruder that is forked anew for each burst */
	const char *helper;  /* a thread of the job through which the victim is reached */
	struct lab_policy intruder_policy;
	bool victim_waits_its_turn; /* see lab_turn_taking() */
};

/* Ends with an entry that has no name. */
extern const struct lab_scenario lab_scenarios[];

/* Returns NULL if there is none. */
const struct lab_scenario *lab_scenario_named(const char *name);

/*
 * The policy for a victim of an intruder that is not real-time. Both fair schedulers let a thread
 * that mostly sleeps cut in, even on nice -20; under SCHED_BATCH it waits for the intruder's slice
 * to end. EEVDF protects only the shortest slice on the CPU, so both need one longer than a burst.
 */
struct lab_policy lab_turn_taking(int64_t burst_ns);
