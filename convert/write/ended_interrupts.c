#include "convert/write/ended_interrupts.h"

int hb_note_interrupt(hb_ended_interrupts *ended, const struct hb_trace *trace, uint32_t index,
		      struct hb_range range)
{
	bool is_soft = trace->interrupts.items[index].kind == HB_INTERRUPT_SOFT;

	return HB_PUSH(ended, (struct hb_ended_interrupt){ range, index, is_soft });
}

static int compare_interrupts(const void *left, const void *right)
{
	const struct hb_ended_interrupt *a = left;
	const struct hb_ended_interrupt *b = right;
	int order = hb_compare(a->range.start_ns, b->range.start_ns);

	order = order ?: hb_compare(b->range.end_ns, a->range.end_ns);
	return order ?: hb_compare(b->is_soft, a->is_soft);
}

void hb_order_interrupts(hb_ended_interrupts *ended, size_t first)
{
	if (ended->nr > first + 1)
		qsort(ended->items + first, ended->nr - first, sizeof(*ended->items),
		      compare_interrupts);
}
