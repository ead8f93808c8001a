/*
 * Finds the members that have the same work, and so can be compared. That is all of an island,
 * unless it is a pipeline: then it is those of one stage, which the groups within a stage connect.
 */
#include "analyze/ranks/stages.h"

struct node {
	uint32_t pipeline; /* these two are parents in a forest */
	uint32_t stage;
	uint32_t seen_in; /* of a pipeline's root: the last team that had one of its members, plus 1
			   */
	uint32_t nr_on_island;
	uint32_t nr_in_stage;
	bool has_stages; /* of an island */
};

static uint32_t *parent_of(struct node *nodes, uint32_t at, bool is_stage)
{
	return is_stage ? &nodes[at].stage : &nodes[at].pipeline;
}

static uint32_t root_of(struct node *nodes, uint32_t at, bool is_stage)
{
	for (uint32_t *parent; *(parent = parent_of(nodes, at, is_stage)) != at; at = *parent)
		*parent = *parent_of(nodes, *parent, is_stage);
	return at;
}

static void unite(struct node *nodes, const struct hb_team *team, bool is_stage)
{
	HB_EACH(member, &team->members)
		*parent_of(nodes, root_of(nodes, *member, is_stage), is_stage) =
			root_of(nodes, team->members.items[0], is_stage);
}

static bool crosses_stages(const struct hb_race *race, struct node *nodes, uint32_t index)
{
	const struct hb_team *team = &race->matching->teams.items[index];

	HB_EACH(member, &team->members) {
		struct node *pipeline = &nodes[root_of(nodes, *member, false)];

		if (pipeline->seen_in == index + 1)
			return true;
		pipeline->seen_in = index + 1;
	}
	return false;
}

/* A group of nearly all ranks, beside smaller ones, is the whole job's. */
static bool spans_island(const struct hb_race *race, const struct node *nodes,
			 const struct hb_team *team)
{
	uint32_t nr = nodes[hb_seat_of(race, team->members.items[0])->island].nr_on_island;

	return team->members.nr > nr - nr / 4 - 1;
}

/* Sends that every member of a group takes part in are an all-to-all, and no pipeline. */
static bool survey_sends(const struct hb_race *race, uint32_t member)
{
	const struct hb_member *facts = &race->members[member];
	size_t nr_lone = 0;
	size_t nr_paired = 0;

	for (uint32_t i = 0; i < facts->calls.nr; i++) {
		uint32_t meeting = hb_seat_of(race, member)->visits[i].meeting;

		if (hb_has_no_peer(facts, &facts->calls.items[i]) ||
		    !hb_is_point_to_point(
			    hb_kind_of(race, (struct hb_arrival){ member, i })->pattern))
			continue;
		nr_lone += meeting == HB_NONE;
		nr_paired +=
			meeting != HB_NONE &&
			race->matching->teams.items[race->matching->meetings.items[meeting].team]
				.is_pair;
	}
	race->runners[member].is_cut_off =
		nr_lone > nr_paired / 2 + 1 && nr_lone > facts->calls.nr / 20;
	return nr_paired > 0 || race->runners[member].is_cut_off;
}

static void connect(const struct hb_race *race, struct node *nodes)
{
	const struct hb_matching *matching = race->matching;

	for (uint32_t i = 0; i < race->nr_members; i++) {
		nodes[i].pipeline = nodes[i].stage = i;
		nodes[hb_seat_of(race, i)->island].nr_on_island++;
		nodes[hb_seat_of(race, i)->island].has_stages |= survey_sends(race, i);
	}
	HB_EACH(team, &matching->teams) {
		if (team->is_pair && team->name)
			unite(nodes, team, false);
	}
	for (uint32_t i = 0; i < matching->teams.nr; i++) {
		const struct hb_team *team = &matching->teams.items[i];

		if (!team->is_pair && !spans_island(race, nodes, team) &&
		    !crosses_stages(race, nodes, i))
			unite(nodes, team, true);
	}
	for (uint32_t i = 0; i < race->nr_members; i++)
		nodes[root_of(nodes, i, true)].nr_in_stage++;
}

int hb_find_roles(struct hb_race *race)
{
	struct node *nodes = calloc(race->nr_members, sizeof(*nodes));

	if (!nodes)
		return -ENOMEM;
	connect(race, nodes);
	for (uint32_t i = 0; i < race->nr_members; i++) {
		uint32_t island = hb_seat_of(race, i)->island;
		uint32_t stage = root_of(nodes, i, true);
		bool is_staged = nodes[island].has_stages;

		race->runners[i].is_in_pipeline = is_staged;
		race->runners[i].nr_twins = nodes[stage].nr_in_stage;
		race->runners[i].role = is_staged && nodes[stage].nr_in_stage > 1
						? stage
						: (uint32_t)race->nr_members + island;
	}
	free(nodes);
	return 0;
}
