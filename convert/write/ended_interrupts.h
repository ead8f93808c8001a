/*
 * Of two slices that start together, a viewer nests the later in the earlier. The tracker tells of
 * the inner interrupt first, so they wait here until the outermost has ended.
 */
#pragma once
#include "core/trace.h"

struct hb_ended_interrupt {
	struct hb_range range;
	uint32_t index; /* in the trace's interrupts */
	bool is_soft;
};

typedef HB_VEC(struct hb_ended_interrupt) hb_ended_interrupts;

int hb_note_interrupt(hb_ended_interrupts *ended, const struct hb_trace *trace, uint32_t index,
		      struct hb_range range);

/* Sorts those from @first on by their start, the outer before the inner. */
void hb_order_interrupts(hb_ended_interrupts *ended, size_t first);
