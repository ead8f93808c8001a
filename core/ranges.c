#include "core/ranges.h"

#include <stdlib.h>

static int compare_starts(const void *left, const void *right)
{
	return hb_compare(((const struct hb_range *)left)->start_ns,
			  ((const struct hb_range *)right)->start_ns);
}

size_t hb_ranges_merge(struct hb_range *ranges, size_t nr)
{
	size_t kept = 0;

	if (nr > 1)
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
