#include "analyze/drift.h"
#include "core/text.h"

#define STRETCH_NS HB_NS_PER_S
#define MIN_LAUNCHES 8
#define MIN_WITNESSES 2
#define MIN_FREE_DIVISOR 10
#define PROMPT_START_NS (50 * HB_NS_PER_US)

/* The shortest time from a launch to the end of a bubble, or HB_UNKNOWN with too little to go on.
 */
static int64_t shortest_delay_ns(const struct hb_profile *profile, const struct hb_bubble *first,
				 const struct hb_bubble *last)
{
	int64_t shortest_ns = INT64_MAX;
	int64_t free_ns = 0;
	int nr_launches = 0;

	for (const struct hb_bubble *bubble = first; bubble <= last; bubble++) {
		uint32_t link = bubble->ended_by == HB_NONE
					? HB_NONE
					: profile->spans.items[bubble->ended_by].link;

		if (link == HB_NONE)
			continue;
		shortest_ns =
			hb_min(shortest_ns,
			       bubble->range.end_ns - profile->launches.items[link].call.end_ns);
		free_ns += hb_range_ns(bubble->range);
		nr_launches++;
	}
	if (nr_launches < MIN_LAUNCHES ||
	    free_ns < (last->range.end_ns - first->range.start_ns) / MIN_FREE_DIVISOR)
		return HB_UNKNOWN;
	return shortest_ns;
}

/*
 * A clock that is ahead would make a synchronise seem to return before the device is done. One that
 * returns just after a bubble begins shows that most of @delay_ns is real.
 */
static bool is_disproved(const struct hb_activities *activities, const struct hb_bubble *bubbles,
			 size_t nr, int64_t delay_ns)
{
	size_t nr_witnesses = 0;

	HB_EACH(index, &activities->syncs) {
		const struct hb_span *sync = &activities->profile->spans.items[*index];
		size_t low = 0;

		for (size_t high = nr; low + 1 < high;) {
			size_t middle = low + (high - low) / 2;

			*(bubbles[middle].range.start_ns <= sync->end_ns ? &low : &high) = middle;
		}

		struct hb_range idle = bubbles[low].range;
		nr_witnesses +=
			sync->kind == HB_SPAN_SYNC && sync->start_ns < idle.start_ns &&
			sync->end_ns >= idle.start_ns &&
			sync->end_ns - idle.start_ns < hb_min(delay_ns, hb_range_ns(idle)) / 4;
	}
	return nr_witnesses >= MIN_WITNESSES;
}

void hb_mark_drift(struct hb_device_report *device, const struct hb_activities *activities,
		   struct hb_warnings *warnings)
{
	struct hb_bubble *bubbles = device->bubbles.items;
	int64_t worst_ns = 0;

	for (size_t first = 0, end; first < device->bubbles.nr; first = end) {
		for (end = first + 1;
		     end < device->bubbles.nr &&
		     bubbles[end].range.start_ns - bubbles[first].range.start_ns < STRETCH_NS;)
			end++;

		int64_t delay_ns =
			shortest_delay_ns(device->profile, &bubbles[first], &bubbles[end - 1]);
		if (delay_ns > PROMPT_START_NS &&
		    is_disproved(activities, &bubbles[first], end - first, delay_ns))
			continue;
		worst_ns = hb_max(worst_ns, delay_ns);
		for (size_t i = first; i < end; i++)
			bubbles[i].is_clock_suspect = delay_ns > PROMPT_START_NS;
	}
	if (worst_ns > PROMPT_START_NS)
		hb_warn(warnings,
			"%s: even when idle, the device started no task sooner than %s after its "
			"launch. Its clock may be ahead, so that wait counts as unknown; a profile "
			"that records a synchronise in each step would tell",
			device->profile->path, hb_duration(worst_ns).text);
}

void hb_settle_drift(struct hb_device_report *device)
{
	HB_EACH(bubble, &device->bubbles)
		device->causes_ns[bubble->cause] +=
			hb_device_elapsed_ns(hb_clock_of(device), bubble->range) -
			hb_range_ns(bubble->range);

	int64_t *largest_ns = device->unknown_ns;
	int64_t rest_ns = device->causes_ns[HB_CAUSE_UNKNOWN];
	for (int spot = 0; spot < HB_NR_BLIND_SPOTS; spot++) {
		rest_ns -= device->unknown_ns[spot];
		if (device->unknown_ns[spot] > *largest_ns)
			largest_ns = &device->unknown_ns[spot];
	}
	*largest_ns += rest_ns;
}
