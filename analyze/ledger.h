/* Adds up charges of time by cause, victim and culprit. */
#pragma once
#include "analyze/roles.h"

/* Who waited for whom, from the thread that launches onwards. */
struct hb_chain {
	struct hb_actor actors[HB_MAX_CHAIN];
	size_t length;
};

/* Charges with equal keys make one finding. Unused members are HB_NONE or HB_NO_NAME. */
struct hb_charge_key {
	enum hb_cause cause;
	struct hb_actor victim;
	hb_name culprit_name; /* in the trace: short-lived threads of one name count as one */
	hb_name work;	      /* in the trace; stands in for culprit_name */
	uint32_t interrupt;
	hb_name op; /* in the profile */
};

struct hb_charge {
	struct hb_charge_key key;
	struct hb_range range;
	uint32_t culprit;
	int cpu;	 /* or HB_UNKNOWN_CPU */
	int64_t episode; /* equal for the pieces of one preemption, sleep or op */
};

struct hb_ledger;

/* Borrows both; @profile may be NULL. Returns NULL without memory. */
struct hb_ledger *hb_ledger_new(const struct hb_job *job, const struct hb_profile *profile);
void hb_ledger_free(struct hb_ledger *ledger);

/* From now on, each bubble that is closed adds its hops to @device. */
void hb_ledger_keep_hops(struct hb_ledger *ledger, struct hb_device_report *device);

/* A victim's charges must come latest first. Empty ones are ignored. */
int hb_ledger_charge(struct hb_ledger *ledger, const struct hb_charge *charge,
		     const struct hb_chain *chain);

/* Names @bubble after the charges since the last call, and adds them to @causes_ns. */
void hb_ledger_close_bubble(struct hb_ledger *ledger, struct hb_bubble *bubble,
			    int64_t causes_ns[HB_NR_CAUSES]);

/* Appends a finding, with no advice yet, for each sum of at least @least_ns. */
int hb_ledger_report(struct hb_ledger *ledger, uint32_t device, int64_t least_ns,
		     struct hb_report *report);

/* The largest sum of the job's own work, or INT64_MAX if there is none. */
int64_t hb_ledger_largest_own_ns(const struct hb_ledger *ledger);
