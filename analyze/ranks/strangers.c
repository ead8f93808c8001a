/* Finds slow ranks that have no profile, from the tasks of others that waited for them. */
#include "analyze/ranks/stages.h"

#include <math.h>

static int try_stranger(struct hb_race *race, const struct hb_team *team, int64_t rank)
{
	const struct hb_meeting *meetings = &race->matching->meetings.items[team->first_meeting];
	const struct hb_runner *runner = &race->runners[team->members.items[0]];
	struct hb_slow_rank slow = { .kind = HB_SLOW_UNKNOWN,
				     .member = HB_NONE,
				     .rank = rank,
				     .nr_steps = (int64_t)runner->rounds.nr };
	int64_t span_ns = race->members[team->members.items[0]].span_ns;
	double margins_ns = 0;
	int64_t largest_ns = 0;

	HB_EACH(known, &race->cluster->slow) {
		if (known->rank == rank)
			return 0;
	}
	for (uint32_t i = 0; i < team->nr_meetings; i++) {
		if (meetings[i].last != HB_NONE || meetings[i].last_rank != rank ||
		    meetings[i].margin_ns == 0)
			continue;
		slow.times_last++;
		margins_ns += (double)meetings[i].margin_ns;
		largest_ns = hb_max(largest_ns, meetings[i].margin_ns);
	}
	slow.is_tentative = runner->rounds.nr < 3;
	slow.witness = team->members.items[0];
	slow.toll = (struct hb_toll){ fmin(margins_ns / (double)span_ns, 1), -1 };
	if (slow.times_last < 3 || 2 * slow.times_last < team->nr_meetings ||
	    margins_ns - (double)largest_ns < HB_LEAST_COST * (double)span_ns)
		return 0;
	return HB_PUSH(&race->cluster->slow, slow);
}

int hb_find_strangers(struct hb_race *race)
{
	HB_EACH(team, &race->matching->teams) {
		const struct hb_meeting *meetings =
			&race->matching->meetings.items[team->first_meeting];
		int64_t rank = HB_UNKNOWN;
		size_t lead = 0;

		for (uint32_t i = 0; i < team->nr_meetings; i++) {
			if (meetings[i].last != HB_NONE || meetings[i].last_rank == HB_UNKNOWN)
				continue;
			rank = lead == 0 ? meetings[i].last_rank : rank;
			lead = meetings[i].last_rank == rank ? lead + 1 : lead - 1;
		}
		if (rank != HB_UNKNOWN)
			HB_TRY(try_stranger(race, team, rank));
	}
	return 0;
}
