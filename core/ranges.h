/* Sets of times, as arrays of ranges. */
#pragma once
#include "core/base.h"

/* Sorts @ranges, joins those that overlap or touch, and drops empty ones. Returns how many stay. */
size_t hb_ranges_merge(struct hb_range *ranges, size_t nr);

/* How much of @range the sorted and disjoint @ranges cover. */
int64_t hb_ranges_overlap_ns(const struct hb_range *ranges, size_t nr, struct hb_range range);
