/* Runs a device's recording again with some delays taken out. */
#pragma once
#include "analyze/explain.h"

struct hb_replay;

/*
 * Rebuilds the run of @device. Opens an account in @ledger for each delay in it, and charges those
 * on the critical path to HB_BOOK_PATH. Release *@out with hb_replay_free().
 * One made @for_ties charges nothing, and serves only hb_replay_add_ties(). If nothing will be
 * taken out of it, @ledger may be NULL.
 */
int hb_replay_new(const struct hb_walk *walk, const struct hb_device_report *device,
		  struct hb_ledger *ledger, bool for_ties, struct hb_replay **out);
void hb_replay_free(struct hb_replay *replay);

/* Takes out the delays of the accounts that @is_fixed marks; it has an entry for each. */
struct hb_gain hb_replay_run(struct hb_replay *replay, const bool *is_fixed);

/* Likewise, but leaves the collectives' ends open: see struct hb_tie. Add the variants in order. */
int hb_replay_add_ties(const struct hb_replay *replay, const bool *is_fixed, int variant,
		       struct hb_device_report *device);
