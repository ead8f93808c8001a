/*
 * Finds out which speakers are one process. A line may give a pid, a global rank, a local rank or
 * nothing, and lines that give two of these join the others up. Speakers that contradict each other
 * stay apart, and so do those that could be either of two.
 */
#pragma once
#include "core/evidence.h"

/* Leaves the evidence as its header describes it. Returns 0 or -ENOMEM. */
int hb_identify(struct hb_evidence *evidence);
/* Its last step. */
void hb_order_evidence(struct hb_evidence *evidence);
