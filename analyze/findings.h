/* Turns a ledger's accounts into findings. */
#pragma once
#include "analyze/ledger.h"

/*
 * Merges accounts that one fix covers: all throttling, all churn, and for each victim the
 * preemptions, or the interrupts, that are each below @least_ns. Nothing may be charged afterwards.
 */
int hb_pool_accounts(struct hb_ledger *ledger, int64_t least_ns);

/* Appends the finding of account @index, with no gain or advice. @device may be HB_NONE. */
int hb_add_finding(const struct hb_ledger *ledger, uint32_t index, uint32_t device,
		   struct hb_report *report);
