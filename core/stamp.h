/* Times as logs print them: mostly local, with no zone, and often with no year. */
#pragma once
#include "core/text.h"

/* A stamp with no year is filed under this one, which has a 29 February. */
#define HB_STAND_IN_YEAR 2000

struct hb_stamp {
	enum hb_stamp_kind {
		HB_STAMP_NONE,
		HB_STAMP_DATED, /* the printed date and time, counted as if they were UTC */
		HB_STAMP_YEARLESS,
		HB_STAMP_EPOCH, /* true UTC, which no local stamp can be compared with */
		HB_STAMP_UPTIME,
	} kind;
	int64_t ns;
};

static inline bool hb_stamp_is_local(struct hb_stamp stamp)
{
	return stamp.kind == HB_STAMP_DATED || stamp.kind == HB_STAMP_YEARLESS;
}

/* Midnight of that day. @year may be HB_UNKNOWN. An impossible date gives HB_STAMP_NONE. */
struct hb_stamp hb_stamp_of_date(int64_t year, int64_t month, int64_t day);

/* @later less @earlier, or HB_UNKNOWN if they are not on one clock. */
int64_t hb_stamp_gap_ns(struct hb_stamp earlier, struct hb_stamp later);

/* Whether @a is known to be more than @margin_ns before @b. */
static inline bool hb_stamp_precedes(struct hb_stamp a, struct hb_stamp b, int64_t margin_ns)
{
	int64_t gap_ns = hb_stamp_gap_ns(a, b);

	return gap_ns != HB_UNKNOWN && gap_ns > margin_ns;
}

/* "2025-03-10 09:40:20", "Mar 10 09:40:20" or "74889 s after boot" */
struct hb_label hb_stamp_text(struct hb_stamp stamp);
