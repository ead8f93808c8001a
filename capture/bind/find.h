/* Finds what a plan's moves refer to on the host as it is now. */
#pragma once
#include "capture/bind/bind.h"
#include "capture/bind/knob.h"

/*
 * Adds a knob for each thread, IRQ and workqueue, with its CPUs now and as planned, and sets the
 * outcomes' ids. Fails if the plan is for another host, or if it cannot tell what a move means.
 */
int hb_find_knobs(struct hb_live *live, const struct hb_plan *plan,
		  const struct hb_bind_options *options, hb_knobs *knobs,
		  struct hb_move_outcome *outcomes, struct hb_warnings *warnings,
		  struct hb_error *err);

/* The knob of @thread, as planned by @move. */
struct hb_knob hb_knob_of_thread(const struct hb_snapshot_thread *thread,
				 const struct hb_plan *plan, size_t move);
