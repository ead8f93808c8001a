#include "analyze/ranks/meetings.h"

/* A shorter wait for a peer is the handshake itself. */
#define LEAST_AWAIT_NS (50 * HB_NS_PER_US)

/* Until islands are settled, a seat's island is its parent, and its shifts are to that. */
static uint32_t find_root(struct hb_matching *matching, uint32_t member)
{
	struct hb_seat *seats = matching->seats.items;
	uint32_t root = member;
	int64_t clock_ns = 0;
	int64_t step_shift = 0;

	for (; seats[root].island != root; root = seats[root].island) {
		clock_ns += seats[root].clock_ns;
		step_shift += seats[root].step_shift;
	}
	while (member != root) {
		struct hb_seat old = seats[member];

		seats[member].island = root;
		seats[member].clock_ns = clock_ns;
		seats[member].step_shift = step_shift;
		clock_ns -= old.clock_ns;
		step_shift -= old.step_shift;
		member = old.island;
	}
	return root;
}

static void join_islands(struct hb_matching *matching, uint32_t first,
			 const struct hb_attendance *other)
{
	struct hb_seat *seats = matching->seats.items;
	uint32_t root = find_root(matching, first);
	uint32_t joined = find_root(matching, other->member);

	if (root == joined)
		return;

	int64_t clock_ns =
		other->alignment.clock_ns + seats[first].clock_ns - seats[other->member].clock_ns;
	int64_t step_shift = other->alignment.step_shift + seats[first].step_shift -
			     seats[other->member].step_shift;
	seats[joined].island = root;
	seats[joined].clock_ns = clock_ns;
	seats[joined].step_shift = step_shift;
}

void hb_settle_islands(struct hb_matching *matching)
{
	for (uint32_t i = 0; i < matching->seats.nr; i++)
		find_root(matching, i);
}

static const struct hb_group *group_of(const struct hb_attendance *attendance)
{
	return &attendance->list.member->groups.items[hb_kind_at(attendance->list, 0)->group];
}

/* Where the profile does not list a group's ranks, two members show how they are spaced. */
static void find_ranks(struct hb_team *team, const struct hb_attendance *all, size_t nr)
{
	const struct hb_group *group = group_of(&all[0]);
	int64_t rank = all[0].list.member->rank;
	int64_t place = group->own_place;

	team->first_rank = group->first_rank;
	team->stride = group->stride;
	if (team->first_rank != HB_UNKNOWN || rank == HB_UNKNOWN || place == HB_UNKNOWN)
		return;

	int64_t stride =
		rank == place && (place > 0 || group->size == all[0].list.member->world_size) &&
				group->size != HB_UNKNOWN
			? 1
			: HB_UNKNOWN;
	for (size_t i = 1; i < nr; i++) {
		int64_t other_rank = all[i].list.member->rank;
		int64_t other_place = group_of(&all[i])->own_place;

		if (other_rank == HB_UNKNOWN || other_place == HB_UNKNOWN || other_place == place)
			return;
		if (i == 1)
			stride = (other_rank - rank) / (other_place - place);
		if (stride <= 0 || other_rank - rank != stride * (other_place - place))
			return;
	}
	if (stride != HB_UNKNOWN && rank >= place * stride) {
		team->first_rank = rank - place * stride;
		team->stride = stride;
	}
}

int64_t hb_rank_at(const struct hb_team *team, int64_t place)
{
	if (team->first_rank == HB_UNKNOWN || team->stride == HB_UNKNOWN || place == HB_UNKNOWN ||
	    team->first_rank + place * team->stride >= HB_MAX_RANKS)
		return HB_UNKNOWN;
	return team->first_rank + place * team->stride;
}

static const struct hb_await *await_of(const struct hb_member *member, uint32_t call)
{
	size_t at = HB_COUNT_BEFORE(member->awaits.nr, i, member->awaits.items[i].call < call);

	return at < member->awaits.nr && member->awaits.items[at].call == call
		       ? &member->awaits.items[at]
		       : NULL;
}

static bool attends(const struct hb_matching *matching, const struct hb_meeting *meeting,
		    int64_t place)
{
	for (uint32_t i = 0; i < meeting->nr_arrivals; i++) {
		struct hb_arrival arrival = matching->arrivals.items[meeting->first_arrival + i];
		const struct hb_member *member = &matching->summary->members.items[arrival.member];
		int64_t kind = member->calls.items[arrival.call].kind;

		if (member->groups.items[member->kinds.items[kind].group].own_place == place)
			return true;
	}
	return false;
}

/* The last to arrive has the shortest call, unless its own tasks show that it waited too. */
static void judge(struct hb_matching *matching, uint32_t index)
{
	struct hb_meeting *meeting = &matching->meetings.items[index];
	const struct hb_member *members = matching->summary->members.items;
	const struct hb_arrival *arrivals = &matching->arrivals.items[meeting->first_arrival];
	const struct hb_arrival *last = arrivals;
	int64_t second_ns = INT64_MAX;

	meeting->transfer_ns = INT64_MAX;
	for (uint32_t i = 0; i < meeting->nr_arrivals; i++) {
		int64_t duration_ns =
			members[arrivals[i].member].calls.items[arrivals[i].call].duration_ns;

		second_ns = hb_min(second_ns, hb_max(duration_ns, meeting->transfer_ns));
		if (duration_ns < meeting->transfer_ns) {
			meeting->transfer_ns = duration_ns;
			last = &arrivals[i];
		}
	}
	meeting->last = last->member;
	meeting->last_rank = members[last->member].rank;
	meeting->margin_ns = meeting->nr_arrivals > 1 ? second_ns - meeting->transfer_ns : 0;

	const struct hb_await *await = await_of(&members[last->member], last->call);
	if (await && await->wait_ns >= LEAST_AWAIT_NS &&
	    !attends(matching, meeting, await->place)) {
		meeting->last = HB_NONE;
		meeting->last_rank =
			hb_rank_at(&matching->teams.items[meeting->team], await->place);
		meeting->margin_ns = hb_max(await->margin_ns, 0);
		meeting->transfer_ns -= await->wait_ns;
	}
	for (uint32_t i = 0; i < meeting->nr_arrivals; i++)
		matching->seats.items[arrivals[i].member]
			.visits[arrivals[i].call] = (struct hb_visit){
			index,
			members[arrivals[i].member].calls.items[arrivals[i].call].duration_ns -
				meeting->transfer_ns
		};
}

static uint32_t place_of(const struct hb_attendance *all, size_t index, size_t at)
{
	return index == 0 ? (uint32_t)at : all[index].alignment.partners[at];
}

/* @meeting_at has a count of arrivals for each call of the first member, and gets its meeting. */
static int add_meetings(struct hb_matching *matching, const struct hb_attendance *all, size_t nr,
			uint32_t *meeting_at)
{
	struct hb_team *team = HB_LAST(&matching->teams);
	size_t nr_arrivals = matching->arrivals.nr;

	for (size_t at = 0; at < all[0].list.nr; at++) {
		uint32_t count = meeting_at[at];

		meeting_at[at] = HB_NONE;
		if (count < 2 && !await_of(all[0].list.member, all[0].list.calls[at]))
			continue;
		if (nr_arrivals + count >= HB_NONE)
			return -ENOMEM;
		meeting_at[at] = (uint32_t)matching->meetings.nr;
		HB_TRY(HB_PUSH(&matching->meetings,
			       (struct hb_meeting){ .team = (uint32_t)matching->teams.nr - 1,
						    .first_arrival = (uint32_t)nr_arrivals }));
		nr_arrivals += count;
		team->nr_meetings++;
	}
	HB_TRY(HB_EXTEND(&matching->arrivals, nr_arrivals));
	for (size_t i = 0; i < nr; i++) {
		for (size_t at = 0; at < all[i].list.nr; at++) {
			uint32_t place = place_of(all, i, at);

			if (place == HB_NONE || meeting_at[place] == HB_NONE)
				continue;

			struct hb_meeting *meeting = &matching->meetings.items[meeting_at[place]];
			matching->arrivals.items[meeting->first_arrival + meeting->nr_arrivals++] =
				(struct hb_arrival){ all[i].member, all[i].list.calls[at] };
		}
	}
	for (uint32_t i = 0; i < team->nr_meetings; i++)
		judge(matching, team->first_meeting + i);
	return 0;
}

int hb_add_team(struct hb_matching *matching, const struct hb_attendance *all, size_t nr,
		bool is_pair)
{
	const struct hb_group *group = group_of(&all[0]);

	if (nr == 1 && all[0].list.member->awaits.nr == 0)
		return 0;
	HB_TRY(HB_PUSH(&matching->teams, (struct hb_team){
						 .name = hb_is_unnamed(group) ? NULL : group->name,
						 .size = is_pair ? 2 : group->size,
						 .is_pair = is_pair,
						 .first_meeting = (uint32_t)matching->meetings.nr,
					 }));
	find_ranks(HB_LAST(&matching->teams), all, nr);
	for (size_t i = 0; i < nr; i++) {
		HB_TRY(HB_PUSH(&HB_LAST(&matching->teams)->members, all[i].member));
		join_islands(matching, all[0].member, &all[i]);
	}

	uint32_t *counts = calloc(all[0].list.nr, sizeof(*counts));
	if (!counts)
		return -ENOMEM;
	for (size_t i = 0; i < nr; i++) {
		for (size_t at = 0; at < all[i].list.nr; at++) {
			if (place_of(all, i, at) != HB_NONE)
				counts[place_of(all, i, at)]++;
		}
	}

	int status = add_meetings(matching, all, nr, counts);
	free(counts);
	return status;
}
