/* Adds up charges of time by cause, victim and culprit. */
#pragma once
#include "analyze/roles.h"

/* Who waited for whom, from the thread that launches onwards. */
struct hb_chain {
	struct hb_actor actors[HB_MAX_CHAIN];
	size_t length;
};

/* Charges with equal keys share an account. Unused members are HB_NONE, HB_NO_NAME or 0. */
struct hb_charge_key {
	enum hb_cause cause;
	struct hb_actor victim;
	hb_name culprit_name; /* in the trace: short-lived threads of one name count as one */
	hb_name work;	      /* in the trace; stands in for culprit_name */
	uint32_t interrupt;
	hb_name op;	     /* in the profile; only for causes that are fixed op by op */
	uint16_t blind_spot; /* of `unknown` */
	uint8_t ends_step;   /* of `sync` */
	uint8_t caps_lead;   /* of `queue_full`: the wait for room, and not the consumer's work */
};

struct hb_charge {
	struct hb_charge_key key;
	struct hb_range range;
	struct hb_actor culprit;
	hb_name op;
	int cpu;	 /* or HB_UNKNOWN_CPU */
	int64_t episode; /* equal for the pieces of one preemption, sleep or op */
};

enum hb_book {
	HB_BOOK_BUBBLES, /* Free; with a trace alone, any delay */
	HB_BOOK_PATH,	 /* the critical path, which also runs where the device is busy */
	HB_BOOK_HOLDS,	 /* synchronises and waits for room, whose links the replay can drop */
	HB_NR_BOOKS,
};

struct hb_tally {
	int64_t total_ns;
	int64_t count;
	int64_t last_episode;
	struct hb_range episode_range; /* the run of adjoining charges that came last */
	struct hb_range worst;
	struct hb_chain worst_chain;
};

struct hb_account {
	struct hb_charge_key key;
	struct hb_tally books[HB_NR_BOOKS];
	struct hb_cpuset cpus;
	struct hb_bubble_share worst_bubbles[HB_MAX_WORST_BUBBLES];
	uint32_t culprit_lane;
	uint32_t pool; /* the account that stands for this one: at first, itself */
	size_t nr_pooled;

	int64_t open_ns; /* in the open bubble */
	struct hb_charge longest_open;
};

/* An account's time by culprit thread, or by op. */
struct hb_shares {
	HB_VEC(struct hb_share {
		uint32_t account;
		uint32_t holder;
		int64_t ns;
	})
	rows;
	struct hb_map row_by_key;
};

/* Start with only the first three set, and release with hb_ledger_free(). */
struct hb_ledger {
	const struct hb_job *job;
	const struct hb_profile *profile; /* may be NULL */
	bool keeps_hops;
	HB_VEC(struct hb_account) accounts;
	struct hb_map account_by_hash;
	struct hb_shares culprits;
	struct hb_shares ops;

	HB_VEC(uint32_t) open_accounts;	 /* those charged in the open bubble */
	HB_VEC(struct hb_hop) open_hops; /* latest first */
};

void hb_ledger_free(struct hb_ledger *ledger);

/* Finds or opens an account. */
int hb_ledger_account(struct hb_ledger *ledger, const struct hb_charge_key *key, uint32_t *out);

/* A victim's charges must come latest first. */
int hb_ledger_charge(struct hb_ledger *ledger, enum hb_book book, const struct hb_charge *charge,
		     const struct hb_chain *chain);

/* Names a bubble of @device after the charges since the last call, and adds them to its sums. */
int hb_ledger_close_bubble(struct hb_ledger *ledger, struct hb_device_report *device,
			   uint32_t bubble);

/* Keeps the largest few. */
void hb_note_bubble_share(struct hb_account *account, struct hb_bubble_share share);

/* Whether a fix could take such time out of the run. */
static inline bool hb_is_removable(const struct hb_charge_key *key)
{
	return key->caps_lead ||
	       (!hb_is_own_work(key->cause) && key->cause != HB_CAUSE_UNKNOWN && !key->ends_step);
}

/* Whether each op has an account of its own, and not a share of one. */
static inline bool hb_is_split_by_op(enum hb_cause cause)
{
	return cause == HB_CAUSE_HOST_COMPUTE || cause == HB_CAUSE_HOST ||
	       cause == HB_CAUSE_LAUNCH || cause == HB_CAUSE_SYNC || cause == HB_CAUSE_COPY;
}

static inline int64_t hb_account_weight_ns(const struct hb_account *account)
{
	return hb_max(account->books[HB_BOOK_BUBBLES].total_ns,
		      account->books[HB_BOOK_PATH].total_ns);
}

static inline bool hb_holds_host(const struct hb_account *account)
{
	return account->books[HB_BOOK_HOLDS].count > 0;
}
