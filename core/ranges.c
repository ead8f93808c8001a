#include "core/ranges.h"
#include "core/sort.h"

#include <stdlib.h>

static int compare_starts(const void *left, const void *right)
{
	return hb_compare(((const struct hb_range *)left)->start_ns,
			  ((const struct hb_range *)right)->start_ns);
}

size_t hb_ranges_merge(struct hb_range *ranges, size_t nr)
{
	size_t kept = 0;

	if (hb_sort_runs(ranges, nr, sizeof(*ranges), compare_starts) < 0)
		qsort(ranges, nr, sizeof(*ranges), compare_starts);
	for (size_t i = 0; i < nr; i++) {
		if (hb_range_ns(ranges[i]) <= 0)
			continue;
		if (kept > 0 && ranges[i].start_ns <= ranges[kept - 1].end_ns)
			ranges[kept - 1].end_ns = hb_max(ranges[kept - 1].end_ns, ranges[i].end_ns);
		else
			ranges[kept++] = ranges[i];
	}
	return kept;
}

int64_t hb_ranges_overlap_ns(const struct hb_range *ranges, size_t nr, struct hb_range range)
{
	int64_t overlap_ns = 0;

	for (size_t at = HB_COUNT_BEFORE(nr, i, ranges[i].end_ns <= range.start_ns);
	     at < nr && ranges[at].start_ns < range.end_ns; at++)
		overlap_ns += hb_range_ns(hb_range_clip(ranges[at], range));
	return overlap_ns;
}
