/* Cuts a stream of scheduler events for a viewer that works out thread states itself. */
#pragma once
#include "convert/write/cut.h"

/*
 * As hb_track_scheduler(), but @sink hears only of what is in @cut, and of made-up switches and
 * wakings that put each thread in the right state at its edges. It must have the calls switched,
 * run, wait_hidden, woke, migrated, interrupted and gap; no others are made.
 */
int hb_pf_track_cut(struct hb_trace *trace, const struct hb_cut *cut,
		    const struct hb_sched_sink *sink, void *self, struct hb_error *err);
