/* Says what the comparison of ranks could not see. */
#include "analyze/ranks/stages.h"

#include <inttypes.h>

int hb_find_missing(struct hb_race *race)
{
	int64_t size = 0;
	int64_t next = 0;

	for (size_t i = 0; i < race->nr_members; i++) {
		if (race->members[i].rank == HB_UNKNOWN)
			return 0;
		size = hb_max(size, hb_max(race->members[i].world_size, race->members[i].rank + 1));
	}
	HB_EACH(team, &race->matching->teams) {
		if (team->size > 0)
			size = hb_max(size, hb_rank_at(team, team->size - 1) + 1);
	}
	HB_EACH(member, &race->matching->order) {
		for (; next < race->members[*member].rank; next++)
			HB_TRY(HB_PUSH(&race->cluster->missing_ranks, next));
		next = race->members[*member].rank + 1;
	}
	for (; next < size; next++)
		HB_TRY(HB_PUSH(&race->cluster->missing_ranks, next));
	return 0;
}

typedef HB_VEC(int64_t) rank_list;

struct gaps {
	rank_list unmatched;
	rank_list cut;
	struct hb_range starts; /* of the labels of first rounds */
	rank_list cut_off;
};

static int survey(const struct hb_race *race, uint32_t index, struct gaps *gaps)
{
	const struct hb_member *member = &race->members[index];
	const struct hb_runner *runner = &race->runners[index];

	if (hb_seat_of(race, index)->is_left_out)
		return 0;
	HB_EACH(call, &member->calls) {
		if (!hb_is_matched(race, index) && !hb_has_no_peer(member, call))
			return HB_PUSH(&gaps->unmatched, member->rank);
	}
	if (member->cut_calls > 0)
		HB_TRY(HB_PUSH(&gaps->cut, member->rank));
	if (runner->rounds.nr > 0) {
		gaps->starts.start_ns =
			hb_min(gaps->starts.start_ns, runner->rounds.items[0].label);
		gaps->starts.end_ns = hb_max(gaps->starts.end_ns, runner->rounds.items[0].label);
	}
	return runner->is_cut_off ? HB_PUSH(&gaps->cut_off, member->rank) : 0;
}

static void warn(const struct hb_race *race, const struct gaps *gaps)
{
	const struct hb_cluster *cluster = race->cluster;

	if (gaps->unmatched.nr > 1 || (gaps->unmatched.nr > 0 && hb_has_meetings(cluster)))
		hb_warn(race->warnings,
			"%s: no collective ends together with another rank's, so nothing was "
			"compared; "
			"give profiles of the same steps of one run, and of whole groups",
			hb_describe_ranks(gaps->unmatched.items, gaps->unmatched.nr).text);
	if (!hb_has_meetings(cluster) || race->nr_members == 1)
		return;
	if (cluster->missing_ranks.nr > 0)
		hb_warn(race->warnings,
			"%s: no profile or summary was given; a slow rank among them can go unseen",
			hb_describe_ranks(cluster->missing_ranks.items, cluster->missing_ranks.nr)
				.text);
	if (gaps->starts.end_ns > gaps->starts.start_ns && cluster->step_ns != HB_UNKNOWN)
		hb_warn(race->warnings,
			"the ranks' captures start up to %" PRId64 " steps apart; all have %" PRId64
			" in common",
			hb_range_ns(gaps->starts), cluster->nr_steps);
	if (gaps->cut.nr > 0)
		hb_warn(race->warnings,
			"%s: too many collectives for a summary, so only the first were compared; "
			"profile fewer steps",
			hb_describe_ranks(gaps->cut.items, gaps->cut.nr).text);
	if (gaps->cut_off.nr > 0)
		hb_warn(race->warnings,
			"%s: many sends and receives have no partner, so costs there are rough; "
			"give every stage's profile, from a PyTorch that names "
			"groups, or from Ascend's Level1",
			hb_describe_ranks(gaps->cut_off.items, gaps->cut_off.nr).text);
}

int hb_check_coverage(struct hb_race *race)
{
	struct gaps gaps = { .starts = { INT64_MAX, INT64_MIN } };
	int status = 0;

	HB_EACH(member, &race->matching->order)
		status = status ? status : survey(race, *member, &gaps);
	if (status == 0)
		warn(race, &gaps);
	free(gaps.unmatched.items);
	free(gaps.cut.items);
	free(gaps.cut_off.items);
	return status;
}

struct hb_label hb_describe_ranks(const int64_t *ranks, size_t nr)
{
	const size_t most_len = 60;
	struct hb_label label = hb_label_of(nr == 1 ? "rank " : "ranks ");

	if (nr > 0 && ranks[0] == HB_UNKNOWN)
		return hb_label_of("%zu device%s", nr, nr == 1 ? "" : "s");
	for (size_t first = 0, last = 0; first < nr; first = ++last) {
		if (strlen(label.text) > most_len)
			return hb_label_of("%s and %zu more", label.text, nr - first);
		while (last + 1 < nr && ranks[last + 1] - ranks[last] <= 1)
			last++;
		label = hb_label_of("%s%s%" PRId64, label.text, first > 0 ? "," : "", ranks[first]);
		if (ranks[last] > ranks[first])
			label = hb_label_of("%s-%" PRId64, label.text, ranks[last]);
	}
	return label;
}
