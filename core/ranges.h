/* Sets of times, as arrays of ranges. */
#pragma once
#include "core/base.h"

/* Sorts @ranges, joins those that overlap or touch, and drops empty ones. Returns how many stay. */
size_t hb_ranges_merge(struct hb_range *ranges, size_t nr);
