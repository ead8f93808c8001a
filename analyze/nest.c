#include "analyze/nest.h"
#include "core/error.h"

static int64_t last_mark_ns(const struct hb_nest *nest)
{
	return hb_nest_mark_ns(nest, nest->marks.nr - 1);
}

/* Spans need not nest: one that ended beneath a later span just drops out. */
static int close_until(struct hb_nest *nest, int64_t time_ns)
{
	while (nest->open.nr > 0 && nest->spans[*HB_LAST(&nest->open)].end_ns <= time_ns) {
		uint32_t span = nest->open.items[--nest->open.nr];

		/* A mark at the same time gives way. One at a later time is an end, and stays. */
		if (nest->spans[span].end_ns < last_mark_ns(nest))
			span = *HB_LAST(&nest->marks) / 2;
		nest->marks.nr -= nest->spans[span].end_ns == last_mark_ns(nest);
		HB_TRY(HB_PUSH(&nest->marks, 2 * span + HB_NEST_END));
		nest->after_end[span] = nest->open.nr > 0 ? *HB_LAST(&nest->open) : HB_NONE;
	}
	return 0;
}

int hb_nest_add(struct hb_nest *nest, uint32_t span)
{
	int64_t start_ns = nest->spans[span].start_ns;

	if (span > UINT32_MAX / 2)
		return -ENOMEM;
	if (nest->spans[span].end_ns < start_ns)
		return 0;
	HB_TRY(close_until(nest, start_ns));
	nest->marks.nr -= nest->marks.nr > 0 && last_mark_ns(nest) == start_ns;
	HB_TRY(HB_PUSH(&nest->marks, 2 * span));
	return HB_PUSH(&nest->open, span);
}

int hb_nest_end(struct hb_nest *nest)
{
	int status = close_until(nest, INT64_MAX);

	HB_VEC_FREE(&nest->open);
	return status;
}

void hb_nest_free(struct hb_nest *nest)
{
	HB_VEC_FREE(&nest->marks);
	HB_VEC_FREE(&nest->open);
}
