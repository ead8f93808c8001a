/* Decides which accounts are findings, by what their fixes would give back. */
#pragma once
#include "analyze/explain.h"

/* Says whether a victim's collisions with a thread, or else with an interrupt, are gone. */
struct hb_cure {
	bool (*ends)(const void *context, uint32_t victim, uint32_t thread, uint32_t interrupt);
	const void *context;
};

/*
 * For the report's last device, once its bubbles are charged to @ledger. With a @cure, it only
 * sets the device's gain, to that of the cure.
 */
int hb_price_accounts(const struct hb_walk *walk, struct hb_ledger *ledger,
		      const struct hb_cure *cure, struct hb_report *report);
