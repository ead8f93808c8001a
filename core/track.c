#include "core/track.h"

/* Gallops from the cursor, then bisects. */
void hb_track_seek(struct hb_track *track, int64_t time_ns)
{
	const struct hb_mark *marks = track->marks.items;
	size_t nr = track->marks.nr;
	size_t low = track->cursor < nr ? track->cursor : nr;
	size_t high = low;

	for (size_t step = 1; low > 0 && marks[low - 1].start_ns >= time_ns; step *= 2) {
		high = low - 1;
		low = low > step ? low - step : 0;
	}
	for (size_t step = 1; high < nr && marks[high].start_ns < time_ns; step *= 2) {
		low = high + 1;
		high = nr - high > step ? high + step : nr;
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (marks[middle].start_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	track->cursor = low;
}
