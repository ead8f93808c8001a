/*
 * Times each member's steps as if it ran alone. As recorded, all take equally long: the quick ones
 * wait, and their hosts catch up meanwhile, which hides how long those need.
 */
#include "analyze/ranks/rerun.h"

struct timer {
	struct hb_race *race;
	struct hb_map by_likeness; /* into quickest_ns */
	HB_VEC(int64_t) quickest_ns;
	HB_VEC(int64_t) lengths_ns; /* of one member, by kind */
};

static uint64_t likeness_of(const struct hb_member *member, const struct hb_call_kind *kind)
{
	const int64_t key[] = { hb_is_point_to_point(kind->pattern) ? HB_PATTERN_SEND
								    : kind->pattern,
				kind->bytes, member->groups.items[kind->group].size };

	return hb_hash_bytes((const char *)key, sizeof(key));
}

/* Every member gets the job's quickest transfer, so that a slow link makes none look slow. */
static int find_quickest(struct timer *timer)
{
	const struct hb_race *race = timer->race;

	HB_EACH(meeting, &race->matching->meetings) {
		struct hb_arrival first = *hb_arrivals_of(race, meeting);
		uint64_t likeness =
			likeness_of(&race->members[first.member], hb_kind_of(race, first));
		uint32_t at = hb_map_get(&timer->by_likeness, likeness);

		if (at != HB_NONE) {
			timer->quickest_ns.items[at] =
				hb_min(timer->quickest_ns.items[at], meeting->transfer_ns);
			continue;
		}
		HB_TRY(hb_map_put(&timer->by_likeness, likeness, (uint32_t)timer->quickest_ns.nr));
		HB_TRY(HB_PUSH(&timer->quickest_ns, meeting->transfer_ns));
	}
	return 0;
}

static void find_spare_time(const struct hb_race *race, uint32_t index, const int64_t *lengths_ns)
{
	const struct hb_member *member = &race->members[index];

	for (uint32_t i = 0; i < member->calls.nr; i++) {
		const struct hb_call *call = &member->calls.items[i];
		struct hb_visit visit = hb_seat_of(race, index)->visits[i];
		const struct hb_meeting *meeting =
			hb_meeting_of(race, (struct hb_arrival){ index, i });
		int64_t size =
			meeting ? race->matching->teams.items[meeting->team].size : HB_UNKNOWN;
		bool lacks_peer =
			!meeting || (size == HB_UNKNOWN ? race->cluster->missing_ranks.nr > 0
							: meeting->nr_arrivals < size);

		/* Where a call's own tasks name the peer, the replay has that wait already. */
		if (!lacks_peer || hb_has_no_peer(member, call) || member->awaits.nr > 0)
			continue;
		race->rerun->spare_ns[race->rerun->bases[index] + i] =
			hb_max(call->duration_ns - visit.wait_ns - lengths_ns[call->kind], 0);
		if (meeting)
			race->runners[index].unseen_ns +=
				hb_max(hb_exposed_ns(race, (struct hb_arrival){ index, i }) -
					       visit.wait_ns,
				       0);
	}
}

static int time_member(struct timer *timer, uint32_t index)
{
	struct hb_race *race = timer->race;
	const struct hb_member *member = &race->members[index];

	timer->lengths_ns.nr = 0;
	HB_TRY(HB_RESERVE(&timer->lengths_ns, member->kinds.nr));
	HB_EACH(kind, &member->kinds) {
		uint32_t at = hb_map_get(&timer->by_likeness, likeness_of(member, kind));

		HB_TRY(HB_PUSH(&timer->lengths_ns,
			       at == HB_NONE ? 0 : timer->quickest_ns.items[at]));
	}
	find_spare_time(race, index, timer->lengths_ns.items);

	const int64_t *shifts_ns = hb_rerun_alone(race, index, timer->lengths_ns.items);
	HB_EACH(round, &race->runners[index].rounds) {
		round->solo_ns = shifts_ns[round->last_call] -
				 (round->first_call > 0 ? shifts_ns[round->first_call - 1] : 0);
		for (uint32_t i = round->first_call; i <= round->last_call; i++) {
			const struct hb_call *call = &member->calls.items[i];

			round->work_ns += call->work_ns;
			round->solo_ns += call->work_ns + call->free_ns +
					  hb_exposed_ns(race, (struct hb_arrival){ index, i });
		}
		round->solo_ns = hb_max(round->solo_ns, round->work_ns);
	}
	return 0;
}

int hb_time_solos(struct hb_race *race)
{
	struct timer timer = { .race = race };
	int status = find_quickest(&timer);

	for (uint32_t i = 0; status == 0 && i < race->nr_members; i++)
		status = time_member(&timer, i);
	if (status == 0)
		hb_rerun_set_base(race);
	hb_map_free(&timer.by_likeness);
	free(timer.quickest_ns.items);
	free(timer.lengths_ns.items);
	return status;
}
