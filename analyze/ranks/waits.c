/*
 * Charges each wait to the rank that began it. The last to arrive may be late only because it was
 * itself kept waiting in another group, so that part is handed on to whoever was last there.
 */
#include "analyze/ranks/rerun.h"

#include <math.h>

/* Waiting beside work holds nothing up. */
static int64_t held_ns(const struct hb_race *race, struct hb_arrival arrival)
{
	return hb_min(hb_seat_of(race, arrival.member)->visits[arrival.call].wait_ns,
		      hb_exposed_ns(race, arrival));
}

static bool is_of(const struct hb_race *race, struct hb_arrival arrival, uint32_t team)
{
	const struct hb_meeting *meeting = hb_meeting_of(race, arrival);

	return meeting && meeting->team == team;
}

/*
 * How long other teams held it up since its own last did. A call that ran beside its work, as a
 * bucket of gradients does, has not brought it level. Sets *@first to the call after that.
 */
static int64_t held_since_ns(const struct hb_race *race, struct hb_arrival arrival, uint32_t team,
			     uint32_t *first)
{
	const int most_buckets = 64;
	int64_t total_ns = 0;
	int nr_buckets = 0;

	for (*first = arrival.call; *first > 0; --*first) {
		struct hb_arrival before = { arrival.member, *first - 1 };

		if (!is_of(race, before, team))
			total_ns += held_ns(race, before);
		else if (hb_exposed_ns(race, before) > hb_call_of(race, before)->duration_ns / 2 ||
			 ++nr_buckets == most_buckets)
			break;
	}
	return total_ns;
}

static void settle(const struct hb_race *race, uint32_t index, double *debts_ns)
{
	const struct hb_meeting *meeting = &race->matching->meetings.items[index];
	const struct hb_arrival *arrivals = hb_arrivals_of(race, meeting);
	struct hb_arrival last = { meeting->last, 0 };
	double waits_ns = 0;
	double others_held_ns = 0;
	uint32_t first;

	if (meeting->last == HB_NONE || meeting->nr_arrivals < 2)
		return;
	for (uint32_t i = 0; i < meeting->nr_arrivals; i++) {
		waits_ns += (double)hb_seat_of(race, arrivals[i].member)
				    ->visits[arrivals[i].call]
				    .wait_ns;
		if (arrivals[i].member == last.member)
			last.call = arrivals[i].call;
		else
			others_held_ns +=
				(double)held_since_ns(race, arrivals[i], meeting->team, &first);
	}

	double own_held_ns = (double)held_since_ns(race, last, meeting->team, &first);
	double inherited = fmin(fmax(own_held_ns * (meeting->nr_arrivals - 1) - others_held_ns, 0) /
					fmax(waits_ns, 1),
				1);
	double debt_ns = debts_ns[index] + waits_ns;

	race->cluster->standings.items[last.member].caused_ns +=
		(int64_t)fmin(debt_ns * (1 - inherited), 1e15);
	for (uint32_t call = first; inherited > 0 && call < last.call; call++) {
		int64_t part_ns = held_ns(race, (struct hb_arrival){ last.member, call });

		if (part_ns > 0 &&
		    !is_of(race, (struct hb_arrival){ last.member, call }, meeting->team))
			debts_ns[hb_seat_of(race, last.member)->visits[call].meeting] +=
				debt_ns * inherited * (double)part_ns / own_held_ns;
	}
}

static double waiting_share(const struct hb_race *race)
{
	double all_held_ns = 0;
	double all_ns = 0;

	HB_EACH(member, &race->matching->order) {
		const struct hb_runner *runner = &race->runners[*member];
		const struct hb_call *calls = race->members[*member].calls.items;

		if (runner->to == HB_NONE)
			continue;
		/* The wait in the first call is for the others' profilers to start. */
		for (uint32_t call = runner->from == HB_NONE ? 1 : runner->from + 1;
		     call <= runner->to; call++)
			all_held_ns += (double)held_ns(race, (struct hb_arrival){ *member, call });
		all_ns += (double)(runner->from == HB_NONE
					   ? race->members[*member].span_ns
					   : calls[runner->to].end_ns - calls[runner->from].end_ns);
	}
	return all_ns > 0 ? fmin(all_held_ns / all_ns, 1) : 0;
}

int hb_follow_waits(struct hb_race *race)
{
	double *debts_ns = calloc(race->matching->meetings.nr, sizeof(*debts_ns));

	if (!debts_ns)
		return -ENOMEM;
	for (size_t i = race->rerun->schedule.nr; i-- > 0;) {
		struct hb_arrival call = race->rerun->schedule.items[i];
		uint32_t meeting = hb_seat_of(race, call.member)->visits[call.call].meeting;

		if (meeting != HB_NONE)
			settle(race, meeting, debts_ns);
	}
	free(debts_ns);
	race->cluster->waiting = waiting_share(race);
	return 0;
}
