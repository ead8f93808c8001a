/* Prices the ranks and links that stand out by replaying the job without them. */
#include "analyze/ranks/rerun.h"

#include <math.h>

/* Each takes two replays. The rest keep the cost that their own times suggest. */
#define MOST_PRICED 24

/* One slow rank, or the slow links of one culprit, or one slow link. */
struct fault {
	const struct hb_slow_rank *rank;
	const struct hb_slow_link *link;
};

/* Sends in the two directions are two teams. */
static bool is_same_link(const struct hb_slow_link *a, const struct hb_slow_link *b)
{
	return a->ranks.nr == b->ranks.nr && a->ranks.items[0] != HB_UNKNOWN &&
	       memcmp(a->ranks.items, b->ranks.items, a->ranks.nr * sizeof(*a->ranks.items)) == 0;
}

static bool covers(struct fault fault, const struct hb_slow_link *link)
{
	return fault.link &&
	       (fault.link == link || is_same_link(fault.link, link) ||
		(link->culprit != HB_UNKNOWN && link->culprit == fault.link->culprit));
}

/* A replayed fix takes time out where it was lost. What that leaves comes evenly off the rest. */
static struct hb_change level(const struct hb_race *race, const struct hb_slow_rank *slow)
{
	const struct hb_member *member = &race->members[slow->member];
	struct hb_change change = { .is_levelled = true };
	double extra_ns = (double)(slow->extra_work_ns + slow->extra_free_ns);
	double own_ns = (double)slow->own_ns;

	if (slow->why && slow->why->variant != HB_UNKNOWN) {
		double fixed_ns = own_ns * (double)slow->why->own_recoverable_ns /
				  (double)hb_max(member->computing_ns + member->free_ns, 1);

		change.variant = (int)slow->why->variant;
		extra_ns -= fixed_ns;
		own_ns -= fixed_ns;
	}
	change.trim = extra_ns > 0 && own_ns > extra_ns ? extra_ns / own_ns : 0;
	return change;
}

/* Puts right only @fault, or all but it. */
static int replay(struct hb_race *race, struct fault fault, bool is_alone)
{
	struct hb_rerun *rerun = race->rerun;

	hb_rerun_reset(race);
	HB_EACH(slow, &race->cluster->slow) {
		if ((slow == fault.rank) != is_alone || slow->kind == HB_SLOW_LINK)
			continue;
		if (slow->member == HB_NONE)
			HB_TRY(hb_map_put(&rerun->prompt_ranks, (uint64_t)slow->rank, true));
		else
			rerun->changes[slow->member] = level(race, slow);
	}
	HB_EACH(link, &race->cluster->slow_links) {
		if (covers(fault, link) == is_alone)
			rerun->savings[link->team] =
				fmax(rerun->savings[link->team], 1 - 1 / link->ratio);
	}
	hb_rerun(race);
	return 0;
}

static uint32_t witness_of(const struct hb_race *race, const struct hb_slow_link *link)
{
	return race->matching->teams.items[link->team].members.items[0];
}

/* @toll has the gain from putting all faults right in its cost. */
static int price(struct hb_race *race, struct fault fault, uint32_t witness, struct hb_toll *toll)
{
	HB_TRY(replay(race, fault, false));

	/* As a share of the time that the job would take with this fault alone. */
	double rest = hb_rerun_gain(race, witness);
	toll->cost = rest < 1 ? fmax(toll->cost - rest, 0) / (1 - rest) : 0;
	HB_TRY(replay(race, fault, true));
	toll->gain = hb_rerun_gain(race, witness);
	return 0;
}

static int compare_costs(const void *left, const void *right)
{
	const struct hb_slow_rank *a = left;
	const struct hb_slow_rank *b = right;

	return a->toll.cost != b->toll.cost ? hb_compare_doubles(&b->toll.cost, &a->toll.cost)
					    : hb_compare(a->rank, b->rank);
}

/* With its sends unpaired, a rank's cost shows only in how late it comes to its other groups. */
static double lateness_of(const struct hb_race *race, const struct hb_slow_rank *slow)
{
	const struct hb_runner *runner = &race->runners[slow->member];
	double late_ns = 0;

	HB_EACH(round, &runner->rounds) {
		int64_t most_ns = 0;

		for (uint32_t i = round->first_call; i <= round->last_call; i++) {
			const struct hb_meeting *meeting =
				hb_meeting_of(race, (struct hb_arrival){ slow->member, i });

			if (meeting && meeting->last == slow->member)
				most_ns = hb_max(most_ns, meeting->margin_ns);
		}
		late_ns += (double)most_ns;
	}
	late_ns = fmin(late_ns, (double)(slow->extra_work_ns + slow->extra_free_ns) *
					(double)runner->rounds.nr);
	return fmin(late_ns / (double)race->members[slow->member].span_ns, 1);
}

/* The job is timed from the end of its first step, which may hold one of very few pauses. */
static double whole_run_gain(struct hb_race *race, const struct hb_slow_rank *slow)
{
	hb_rerun_reset(race);
	race->rerun->changes[slow->member].variant = (int)slow->why->variant;
	hb_rerun(race);
	return (double)hb_rerun_span_gain_ns(race, slow->member) /
	       (double)race->members[slow->member].span_ns;
}

static int price_ranks(struct hb_race *race, const double *gains)
{
	HB_EACH(slow, &race->cluster->slow) {
		double own_cost = slow->toll.cost;

		slow->toll.cost = gains[slow->witness];
		if (slow < race->cluster->slow.items + MOST_PRICED)
			HB_TRY(price(race, (struct fault){ slow, NULL }, slow->witness,
				     &slow->toll));
		if (slow->member != HB_NONE && race->runners[slow->member].is_cut_off) {
			double lateness = lateness_of(race, slow);

			if (slow->toll.cost < lateness)
				slow->toll = (struct hb_toll){ lateness, -1 };
		}
		if (slow->toll.gain >= 0 && slow->toll.cost < HB_LEAST_COST && slow->why &&
		    hb_is_repeated_delay(slow->why))
			slow->toll.cost = fmax(slow->toll.cost, whole_run_gain(race, slow));
		/* In one step, the rest of its lateness may be that its profiler started late. */
		if (slow->toll.gain < 0 || slow->is_tentative) {
			slow->toll.cost = fmin(slow->toll.cost, own_cost);
			slow->toll.gain = fmin(slow->toll.gain, own_cost);
		}
	}
	return 0;
}

static int price_links(struct hb_race *race, const double *gains)
{
	HB_EACH(link, &race->cluster->slow_links) {
		struct hb_slow_link *first = race->cluster->slow_links.items;

		while (!covers((struct fault){ NULL, first }, link))
			first++;
		link->toll = first == link ? (struct hb_toll){ gains[witness_of(race, link)], -1 }
					   : first->toll;
		if (first == link)
			HB_TRY(price(race, (struct fault){ NULL, link }, witness_of(race, link),
				     &link->toll));
	}
	return 0;
}

/* A small lateness may be nothing beside that of a missing rank, which would look like transfer. */
static bool may_be_dwarfed(const struct hb_race *race, const struct hb_slow_rank *slow)
{
	return slow->member != HB_NONE &&
	       (double)race->runners[slow->member].unseen_ns >
		       4 * slow->toll.cost * (double)race->members[slow->member].span_ns;
}

static void drop_cheap(struct hb_race *race)
{
	struct hb_cluster *cluster = race->cluster;
	size_t nr_kept = 0;

	HB_EACH(slow, &cluster->slow) {
		if (!may_be_dwarfed(race, slow) &&
		    slow->toll.cost >=
			    (slow->is_tentative ? HB_LEAST_TENTATIVE_COST : HB_LEAST_COST))
			cluster->slow.items[nr_kept++] = *slow;
		else if (!slow->is_tentative && slow->rank != HB_UNKNOWN &&
			 cluster->cheap_rank == HB_UNKNOWN && slow->toll.cost < HB_LEAST_COST &&
			 (double)(slow->extra_work_ns + slow->extra_free_ns) >
				 HB_LEAST_TENTATIVE_COST * (double)slow->own_ns)
			cluster->cheap_rank = slow->rank;
	}
	cluster->slow.nr = nr_kept;
	nr_kept = 0;
	HB_EACH(link, &cluster->slow_links) {
		if (link->toll.cost >= HB_LEAST_COST)
			cluster->slow_links.items[nr_kept++] = *link;
		else
			free(link->ranks.items);
	}
	cluster->slow_links.nr = nr_kept;
}

static void drop_repeats(struct hb_cluster *cluster)
{
	size_t nr_kept = 0;

	HB_EACH(link, &cluster->slow_links) {
		size_t at = 0;

		while (at < nr_kept && !is_same_link(&cluster->slow_links.items[at], link))
			at++;
		if (at == nr_kept)
			cluster->slow_links.items[nr_kept++] = *link;
		else
			free(link->ranks.items);
	}
	cluster->slow_links.nr = nr_kept;
}

static int add_culprit(struct hb_race *race, const struct hb_slow_link *link)
{
	struct hb_slow_rank slow = { .kind = HB_SLOW_LINK,
				     .member = HB_NONE,
				     .rank = link->culprit,
				     .witness = witness_of(race, link),
				     .toll = link->toll };

	HB_EACH(known, &race->cluster->slow) {
		if (known->rank == link->culprit)
			return 0;
	}
	for (uint32_t i = 0; i < race->nr_members; i++) {
		if (race->members[i].rank == link->culprit && hb_is_matched(race, i))
			slow.member = i;
	}
	return HB_PUSH(&race->cluster->slow, slow);
}

/* Fills @gains, by member, and the cluster's own: that of the island which gains the most. */
static int put_all_right(struct hb_race *race, double *gains)
{
	HB_TRY(replay(race, (struct fault){ 0 }, false));
	race->cluster->gain = 0;
	for (uint32_t i = 0; i < race->nr_members; i++) {
		gains[i] = hb_rerun_gain(race, i);
		race->cluster->gain = fmax(race->cluster->gain, gains[i]);
	}
	return 0;
}

static int price_all(struct hb_race *race, double *gains)
{
	struct hb_cluster *cluster = race->cluster;
	double most = 0;

	HB_SORT(&cluster->slow, compare_costs);
	HB_TRY(put_all_right(race, gains));
	HB_TRY(price_ranks(race, gains));
	HB_TRY(price_links(race, gains));
	drop_cheap(race);
	HB_TRY(put_all_right(race, gains));
	drop_repeats(cluster);
	HB_EACH(link, &cluster->slow_links) {
		most += link->toll.cost;
		if (link->culprit != HB_UNKNOWN)
			HB_TRY(add_culprit(race, link));
	}
	HB_EACH(slow, &cluster->slow) {
		most += slow->is_tentative ? slow->toll.cost : 1;
		if (slow->toll.gain < 0)
			cluster->gain = fmax(cluster->gain, slow->toll.cost);
	}
	cluster->gain = fmin(cluster->gain, most);
	HB_SORT(&cluster->slow, compare_costs);
	return 0;
}

int hb_price_suspects(struct hb_race *race)
{
	if (race->cluster->slow.nr == 0 && race->cluster->slow_links.nr == 0)
		return 0;

	double *gains = calloc(race->nr_members, sizeof(*gains));
	int status = gains ? price_all(race, gains) : -ENOMEM;

	free(gains);
	return status;
}
