/* Short-lived culprits, and what starts them. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* These take a finding whose culprit is a thread. */
bool hb_is_short_lived(const struct hb_trace *trace, const struct hb_finding *finding);
/* The nearest ancestor that lived through the births of all culprits, or HB_NONE. */
uint32_t hb_find_spawner(const struct hb_trace *trace, const struct hb_finding *finding);

/* Whose mask decides where the next such @culprit runs: its own, an ancestor's, or HB_NONE. */
uint32_t hb_mask_giver(const struct hb_trace *trace, const struct hb_finding *finding,
		       uint32_t culprit);
