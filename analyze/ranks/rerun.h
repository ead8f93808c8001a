/*
 * Replays all ranks together. It works in shifts, which say how much later than in the recording
 * something happens, so it needs no shared clock, and with nothing changed they are all 0.
 */
#pragma once
#include "analyze/ranks/stages.h"

struct hb_rerun {
	/* Set these, run, and read the gains. hb_rerun_reset() undoes them. */
	struct hb_change *changes;  /* by member */
	double *savings;	    /* by team: the share of its transfers to take out */
	struct hb_map prompt_ranks; /* those with no profile that are no longer last */

	HB_VEC(struct hb_arrival) schedule; /* one arrival of each meeting, and each lone call */
	size_t *bases; /* by member: where its calls begin in the next three, with its end last */
	uint32_t *first_ties;
	int64_t *shifts_ns;
	int64_t *spare_ns; /* of a call beyond its transfer, where a peer that it may await is
			      missing */
	int64_t *base_ns;  /* by member: the shift of its end with only that taken out */
	struct hb_island_time {
		double window_ns;
		double gain_ns;
		double base_ns; /* the gain with nothing changed */
	} * islands;
	size_t work; /* of one run */
};

/* Sets race->rerun, which hb_rerun_free() releases. */
int hb_rerun_prepare(struct hb_race *race);
void hb_rerun_free(struct hb_rerun *rerun);

/*
 * A missing peer would follow the others, so a wait for it must not hold a replay back. Those waits
 * are always taken out, and gains count from the run that this makes once spare_ns is filled.
 */
void hb_rerun_set_base(struct hb_race *race);

void hb_rerun_reset(struct hb_race *race);
void hb_rerun(struct hb_race *race);

/* After a run: the share of its time that the island of @member gained. */
double hb_rerun_gain(const struct hb_race *race, uint32_t member);
/* After a run: how much sooner the run of @member ends. */
int64_t hb_rerun_span_gain_ns(const struct hb_race *race, uint32_t member);

/*
 * Replays @member with no peer to wait for, and each call as long as @lengths_ns has it by kind, or
 * shorter. Returns the shifts of their ends, which last until the next run.
 */
const int64_t *hb_rerun_alone(struct hb_race *race, uint32_t member, const int64_t *lengths_ns);
