/* Which of a slow host's findings sets it apart from its peers. */
#include "analyze/ranks/stages.h"

#include <math.h>

static int64_t lost_to_ns(const struct hb_member *member, enum hb_cause cause)
{
	int64_t total_ns = 0;

	HB_EACH(brief, &member->findings)
		total_ns += brief->cause == cause ? brief->own_recoverable_ns : 0;
	return hb_max(total_ns, member->causes.ns[cause]);
}

struct hb_rivals hb_rivals_in(const struct hb_race *race, uint32_t member, enum hb_cause cause,
			      bool in_its_role)
{
	int64_t own_ns = lost_to_ns(&race->members[member], cause);
	struct hb_rivals sum = { 0 };
	double nr = 0;

	for (size_t i = 0; i < race->nr_members; i++) {
		if (i == member ||
		    (in_its_role ? race->runners[i].role != race->runners[member].role
				 : hb_seat_of(race, i)->island != hb_seat_of(race, member)->island))
			continue;

		int64_t lost_ns = lost_to_ns(&race->members[i], cause);
		sum.mean_ns += (double)lost_ns;
		sum.share_alike += lost_ns >= own_ns / 3;
		nr++;
	}
	return (struct hb_rivals){ sum.mean_ns / fmax(nr, 1), sum.share_alike / fmax(nr, 1) };
}

/* Dropping a synchronise or a full queue would hide any other fault, so its gain explains nothing.
 */
static bool is_delay(const struct hb_brief *brief)
{
	return brief->variant != HB_UNKNOWN && brief->cause != HB_CAUSE_SYNC &&
	       brief->cause != HB_CAUSE_COPY && brief->cause != HB_CAUSE_QUEUE_FULL;
}

bool hb_is_repeated_delay(const struct hb_brief *brief)
{
	return is_delay(brief) && brief->count >= 2 &&
	       (double)brief->longest_ns < (double)brief->own_recoverable_ns * 0.7;
}

/* Its peers may share its largest finding. What makes it slow is the one that they lack. */
const struct hb_brief *hb_explain_lateness(const struct hb_race *race, uint32_t index,
					   double extra_ns)
{
	const struct hb_brief *best = NULL;
	double best_ns = extra_ns / 5;

	HB_EACH(brief, &race->members[index].findings) {
		double own_ns = (double)(is_delay(brief) ? brief->own_recoverable_ns
							 : hb_min(brief->own_recoverable_ns,
								  brief->free_ns)) -
				hb_rivals_in(race, index, brief->cause, true).mean_ns;

		if (own_ns > best_ns) {
			best = brief;
			best_ns = own_ns;
		}
	}
	return best;
}
