/* The faults that can be planted. */
#pragma once
#include "thread.h"

enum lab_role {
	LAB_PRODUCER,
	LAB_LAUNCHER,
	LAB_NR_ROLES,
};

/* A fault is one burst of computing in each step, by an intruder or by an op of the job. */
struct lab_scenario {
	const char *name;
	const char *summary;
	const char *cause; /* what a right analysis finds; NULL without a fault */
	int64_t burst_ns;  /* of CPU time, before scaling */
	size_t at_op; /* each op before this one adds to the lead that the burst must outlast */

	int64_t nr_steps; /* 0 for the usual number, as is the next */
	int64_t nr_ops;

	const char *slow_op; /* the op at_op takes this name, and the burst as its own work */
	const char *slow_api;

	const char *intruder;	     /* a process on the victim's CPU */
	const char *intruder_parent; /* if set, it forks a new intruder for each burst */
	struct lab_policy intruder_policy;
	enum lab_role victim;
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
