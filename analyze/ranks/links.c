/*
 * Finds slow links. Nobody waits for anybody there: the transfer itself takes longer, for the whole
 * group. So it shows only beside other groups that move the same data, or other links of one kind.
 */
#include "analyze/ranks/stages.h"

#define FEWEST_TRANSFERS 3
#define SLOW_GROUP 1.2
/* The links of one device share its memory, so they vary more. */
#define SLOW_WIRE 1.5
#define FEWEST_WIRES 4
#define MOST_LINKS 64

/* A team, or one member's traffic with a peer. */
struct rival {
	uint64_t likeness;
	double usual; /* time for a transfer, or for a byte */
	double brisk; /* the same, at the first quartile */
	uint32_t team;
	uint32_t member;
	const struct hb_traffic *traffic; /* or NULL */
};

struct surveyor {
	struct hb_race *race;
	HB_VEC(struct rival) rivals;
	HB_VEC(double) times_ns;
};

static bool is_same_kind(const struct hb_call_kind *a, const struct hb_call_kind *b)
{
	return a->pattern == b->pattern && a->bytes == b->bytes;
}

/* Groups differ rightly if one stays inside a host, or if another stage has other sizes. */
static uint64_t likeness_of(const struct hb_race *race, const struct hb_team *team,
			    const struct hb_call_kind *kind)
{
	const char *host = race->members[team->members.items[0]].host;
	const char *name = race->members[team->members.items[0]].groups.items[kind->group].name;
	int64_t key[] = { team->is_pair ? 0 : kind->pattern,
			  kind->bytes,
			  (int64_t)team->members.nr,
			  0,
			  0,
			  HB_MAX_RANKS,
			  0,
			  team->name ? 0 : (int64_t)hb_hash_bytes(name, strlen(name)) };

	HB_EACH(member, &team->members) {
		const struct hb_member *facts = &race->members[*member];

		key[3] |= host && facts->host && strcmp(host, facts->host) != 0;
		key[4] += kind->bytes == HB_UNKNOWN ? race->runners[*member].role : 0;
		key[5] = hb_min(key[5], hb_max(facts->rank, 0));
		key[6] = hb_max(key[6], facts->rank);
	}
	/* Without names, any of the usual sizes of a host may put a boundary inside it. */
	for (int64_t size = 4; !host && size <= 16; size *= 2)
		key[3] = key[3] * 2 + (key[5] / size != key[6] / size);
	key[6] -= key[5];
	key[5] = 0;
	return hb_hash_bytes((const char *)key, sizeof(key));
}

/* By the transfers of its largest kind. One that lacks a member has that one's lateness in them. */
static int add_team(struct surveyor *surveyor, uint32_t index)
{
	const struct hb_race *race = surveyor->race;
	const struct hb_team *team = &race->matching->teams.items[index];
	const struct hb_meeting *meetings = &race->matching->meetings.items[team->first_meeting];
	const struct hb_call_kind *largest = NULL;

	if ((int64_t)team->members.nr < team->size || (team->is_pair && !team->name))
		return 0;
	for (uint32_t i = 0; i < team->nr_meetings; i++) {
		const struct hb_call_kind *kind =
			hb_kind_of(race, *hb_arrivals_of(race, &meetings[i]));

		largest = !largest || kind->bytes > largest->bytes ||
					  (kind->bytes == largest->bytes &&
					   kind->pattern < largest->pattern)
				  ? kind
				  : largest;
	}
	surveyor->times_ns.nr = 0;
	for (uint32_t i = 0; i < team->nr_meetings; i++) {
		if (meetings[i].nr_arrivals == team->members.nr &&
		    is_same_kind(hb_kind_of(race, *hb_arrivals_of(race, &meetings[i])), largest))
			HB_TRY(HB_PUSH(&surveyor->times_ns, (double)meetings[i].transfer_ns));
	}
	if (!largest || surveyor->times_ns.nr < FEWEST_TRANSFERS)
		return 0;
	HB_SORT(&surveyor->times_ns, hb_compare_doubles);
	return HB_PUSH(&surveyor->rivals,
		       (struct rival){ likeness_of(race, team, largest),
				       surveyor->times_ns.items[surveyor->times_ns.nr / 2],
				       surveyor->times_ns.items[surveyor->times_ns.nr / 4], index,
				       HB_NONE, NULL });
}

static uint32_t team_of(const struct hb_race *race, uint32_t member, int64_t group)
{
	for (uint32_t i = 0; i < race->members[member].calls.nr; i++) {
		uint32_t meeting = hb_seat_of(race, member)->visits[i].meeting;

		if (meeting != HB_NONE &&
		    hb_kind_of(race, (struct hb_arrival){ member, i })->group == group)
			return race->matching->meetings.items[meeting].team;
	}
	return HB_NONE;
}

static int add_wires(struct surveyor *surveyor, uint32_t member)
{
	const struct hb_race *race = surveyor->race;

	HB_EACH(traffic, &race->members[member].traffic) {
		uint32_t team = team_of(race, member, traffic->group);
		double pace = (double)traffic->busy_ns / (double)hb_max(traffic->bytes, 1);

		if (team != HB_NONE)
			HB_TRY(HB_PUSH(&surveyor->rivals,
				       (struct rival){ hb_hash_bytes(traffic->medium,
								     strlen(traffic->medium)) +
							       team,
						       pace, pace, team, member, traffic }));
	}
	return 0;
}

static int compare_rivals(const void *left, const void *right)
{
	const struct rival *a = left;
	const struct rival *b = right;

	if (a->likeness != b->likeness)
		return a->likeness > b->likeness ? 1 : -1;
	return a->usual != b->usual ? hb_compare_doubles(&a->usual, &b->usual)
				    : hb_compare(a->team, b->team);
}

static int list_ranks(const struct hb_race *race, const struct rival *rival,
		      struct hb_slow_link *link)
{
	const struct hb_team *team = &race->matching->teams.items[rival->team];

	if (rival->traffic) {
		HB_TRY(HB_PUSH(&link->ranks, race->members[rival->member].rank));
		HB_TRY(HB_PUSH(&link->ranks, hb_rank_at(team, rival->traffic->place)));
	} else {
		HB_EACH(member, &team->members)
			HB_TRY(HB_PUSH(&link->ranks, race->members[*member].rank));
	}
	HB_SORT(&link->ranks, hb_compare_int64);
	return 0;
}

static int add_link(struct hb_race *race, const struct rival *rival, double ratio)
{
	struct hb_cluster *cluster = race->cluster;

	HB_TRY(HB_PUSH(
		&cluster->slow_links,
		(struct hb_slow_link){ .team = rival->team,
				       .medium = rival->traffic ? rival->traffic->medium : NULL,
				       .ratio = ratio,
				       .culprit = HB_UNKNOWN }));
	return list_ranks(race, rival, HB_LAST(&cluster->slow_links));
}

static int find_links(struct surveyor *surveyor)
{
	struct hb_race *race = surveyor->race;

	for (uint32_t i = 0; i < race->matching->teams.nr; i++)
		HB_TRY(add_team(surveyor, i));
	HB_EACH(member, &race->matching->order)
		HB_TRY(add_wires(surveyor, *member));
	HB_SORT(&surveyor->rivals, compare_rivals);

	const struct rival *all = surveyor->rivals.items;
	for (size_t first = 0, end = 0; first < surveyor->rivals.nr; first = end) {
		while (end < surveyor->rivals.nr && all[end].likeness == all[first].likeness)
			end++;

		double usual = all[first + (end - first - 1) / 2].usual;
		double least = usual * (all[first].traffic ? SLOW_WIRE : SLOW_GROUP);
		if (usual <= 0 || (all[first].traffic && end - first < FEWEST_WIRES))
			continue;
		for (size_t i = end; i-- > first && all[i].usual > least &&
				     race->cluster->slow_links.nr < MOST_LINKS;) {
			if (all[i].brisk > (usual + least) / 2)
				HB_TRY(add_link(race, &all[i], all[i].usual / usual));
		}
	}
	return 0;
}

static bool holds(const struct hb_slow_link *link, int64_t rank)
{
	return bsearch(&rank, link->ranks.items, link->ranks.nr, sizeof(rank), hb_compare_int64);
}

/* Whether the slow links that hold @rank have no other rank in common. */
static bool is_crossing(const struct hb_cluster *cluster, const struct hb_slow_link *first,
			int64_t rank)
{
	HB_EACH(other, &first->ranks) {
		bool is_everywhere = *other != rank;

		HB_EACH(link, &cluster->slow_links)
			is_everywhere &= !holds(link, rank) || holds(link, *other);
		if (is_everywhere)
			return false;
	}
	return rank != HB_UNKNOWN;
}

/* Where one link has two such ranks, many are slow, and the crossings mean nothing. */
static void find_culprit(const struct hb_cluster *cluster, struct hb_slow_link *link)
{
	size_t nr_crossings = 0;

	for (size_t i = 0; link->ranks.nr > 1 && i < link->ranks.nr && nr_crossings < 2; i++) {
		if (is_crossing(cluster, link, link->ranks.items[i]))
			link->culprit = nr_crossings++ == 0 ? link->ranks.items[i] : HB_UNKNOWN;
	}
}

int hb_find_slow_links(struct hb_race *race)
{
	struct surveyor surveyor = { .race = race };
	int status = find_links(&surveyor);

	free(surveyor.rivals.items);
	free(surveyor.times_ns.items);
	HB_TRY(status);
	HB_EACH(link, &race->cluster->slow_links)
		find_culprit(race->cluster, link);
	return 0;
}
