/* The verdict of triage, for people and for scripts. */
#pragma once
#include "analyze/triage/triage.h"

#include <stdio.h>

/* @lists_phases shows every phase of every MindSpore process, and not the longest of one. */
void hb_triage_write_text(const struct hb_evidence *evidence, const struct hb_triage *triage,
			  bool lists_phases, FILE *out);
void hb_triage_write_json(const struct hb_evidence *evidence, const struct hb_triage *triage,
			  FILE *out);
