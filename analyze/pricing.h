/* Decides which accounts are findings, by what their fixes would give back. */
#pragma once
#include "analyze/explain.h"

/* For the report's last device, once its bubbles are charged to @ledger. */
int hb_price_accounts(const struct hb_walk *walk, struct hb_ledger *ledger,
		      struct hb_report *report);
