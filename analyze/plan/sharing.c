/* Ranks that run on the same CPUs, and how to part them. */
#include "analyze/plan/site.h"

static void note_sharing(struct hb_site *site, const struct hb_site_rank *a,
			 const struct hb_site_rank *b)
{
	struct hb_cpuset cpus = hb_rank_cpus(a);
	struct hb_cpuset others = hb_rank_cpus(b);
	bool is_first = a->number != b->number ? a->number < b->number : a->pid < b->pid;

	cpus = hb_cpuset_and(&cpus, &others);
	hb_add_note(site, HB_NOTE_SHARED_CORES, is_first ? a : b,
		    hb_site_text(site, "Both %s and %s run on CPU%s %s.",
				 hb_rank_title(is_first ? a : b).text,
				 hb_rank_title(is_first ? b : a).text,
				 hb_cpuset_count(&cpus) > 1 ? "s" : "",
				 hb_cpuset_label(&cpus).text));
}

void hb_check_sharing(struct hb_site *site, const struct hb_site_rank *rank)
{
	struct hb_cpuset cpus = hb_rank_cpus(rank);
	const struct hb_site_rank *sharer = NULL;
	int demand = hb_rank_demand(rank, &cpus);

	HB_EACH(other, &site->ranks) {
		int more = *other == rank ? 0 : hb_rank_demand(*other, &cpus);

		demand += more;
		sharer = more > 0 && !sharer ? *other : sharer;
	}
	if (sharer && demand > hb_cpuset_count(&cpus) && !hb_cpuset_equal(&cpus, &site->online))
		note_sharing(site, rank, sharer);
}

/* Moves a whole rank to as many unused CPUs as it had. */
static bool shift(struct hb_site *site, struct hb_site_rank *rank, const char *reason)
{
	struct hb_cpuset before = hb_rank_range(rank);
	struct hb_wish wish = { .mover = rank->lead,
				.count = hb_cpuset_count(&before),
				.is_for_rank = true,
				.is_optional = true,
				.keeps_ranges = true };
	struct hb_cpuset cpus = hb_find_room(site, &wish);

	if (hb_has_fixed_thread(rank) || hb_cpuset_count(&cpus) < wish.count)
		return false;
	hb_rehouse(site, rank, &cpus, reason);
	return true;
}

struct hand {
	int64_t order; /* the narrowest first, then by node */
	struct hb_site_rank *rank;
	struct hb_cpuset turf;
	struct hb_cpuset cpus;
	int demand;
	int fewest;
};

/* @count of @pool, in whole cores and node by node, or fewer if that would pass @most. */
static struct hb_cpuset first_cores(const struct hb_site *site, struct hb_cpuset pool, int count,
				    int most)
{
	struct hb_cpuset cpus = { 0 };
	int nr_taken = 0;

	while (nr_taken < count && !hb_cpuset_is_empty(&pool)) {
		int first = hb_cpuset_next(&pool, 0);

		HB_EACH_CPU(cpu, &pool)
			first = site->cpus[cpu].node < site->cpus[first].node ? cpu : first;
		int at = first;
		do {
			if (hb_cpuset_has(&pool, at) && nr_taken < hb_max(count, most)) {
				hb_cpuset_add(&cpus, at);
				hb_cpuset_remove(&pool, at);
				nr_taken++;
			}
			at = site->cpus[at].next_sibling;
		} while (at != first);
	}
	return cpus;
}

/* Gives hands[0] its share of what is left, against the later ones that depend on the same CPUs. */
static void deal(const struct hb_site *site, struct hand *hands, size_t nr_hands,
		 struct hb_cpuset *dealt)
{
	struct hb_cpuset pool = hb_cpuset_without(&hands->turf, dealt);
	int nr_cpus = hb_cpuset_count(&pool);
	int demand = hands->demand;
	int nr_reserved = 0;

	for (size_t i = 1; i < nr_hands; i++) {
		struct hb_cpuset rest = hb_cpuset_without(&hands[i].turf, dealt);
		struct hb_cpuset common = hb_cpuset_and(&rest, &pool);

		if (2 * hb_cpuset_count(&common) > hb_cpuset_count(&rest)) {
			demand += hands[i].demand;
			nr_reserved += hands[i].fewest;
		}
	}

	int share = (int)hb_min(nr_cpus * hands->demand / demand, nr_cpus - nr_reserved);
	hands->cpus =
		first_cores(site, pool, (int)hb_max(share, hands->fewest), nr_cpus - nr_reserved);
	*dealt = hb_cpuset_or(dealt, &hands->cpus);
}

/* Adds CPUs from outside its turf until it has @count. */
static void top_up(struct hb_site *site, struct hand *hand, int count, bool is_optional,
		   const char *reason)
{
	struct hb_wish wish = { .mover = hand->rank->lead,
				.count = count - hb_cpuset_count(&hand->cpus),
				.avoided = hand->cpus,
				.is_for_rank = true,
				.is_optional = is_optional };
	struct hb_cpuset more = hb_find_room(site, &wish);

	hand->cpus = hb_cpuset_or(&hand->cpus, &more);
	if (!hb_cpuset_is_empty(&more))
		hb_rehouse(site, hand->rank, &hand->cpus, reason);
}

/* Returns whether each rank got enough. */
static bool share_out(struct hb_site *site, struct hand *hands, size_t nr_hands, const char *reason)
{
	struct hb_cpuset dealt = { 0 };

	for (size_t i = 0; i < nr_hands; i++)
		deal(site, &hands[i], nr_hands - i, &dealt);
	for (size_t i = 0; i < nr_hands; i++) {
		struct hb_cpuset before = hb_rank_cpus(hands[i].rank);

		if (!hb_cpuset_equal(&before, &hands[i].cpus))
			hb_rehouse(site, hands[i].rank, &hands[i].cpus, reason);
	}
	for (int is_optional = 0; is_optional <= 1; is_optional++) {
		for (struct hand *hand = hands; hand < hands + nr_hands; hand++) {
			/* An earlier rank may have taken some. */
			if (!hb_cpuset_is_empty(&hand->cpus))
				hand->cpus = hb_rank_cpus(hand->rank);
			top_up(site, hand, is_optional ? hand->demand : hand->fewest, is_optional,
			       reason);
			if (!is_optional && hb_cpuset_count(&hand->cpus) < hand->fewest)
				return false;
		}
	}
	return true;
}

/* A rank with a far wider range than the other's only has to give those CPUs up. */
static bool give_way(struct hb_site *site, struct hb_site_rank *wide,
		     const struct hb_site_rank *narrow, const char *reason)
{
	struct hb_cpuset before = hb_rank_cpus(wide);
	struct hb_cpuset cores = hb_rank_cpus(narrow);

	cores = hb_cores_of(site, &cores);

	struct hb_cpuset rest = hb_cpuset_without(&before, &cores);
	struct hb_cpuset near = hb_cpuset_and(&rest, &wide->device_cpus);
	int demand = (int)hb_max(hb_rank_demand(wide, &site->online), 2);
	if (2 * hb_cpuset_count(&rest) < hb_cpuset_count(&before) ||
	    hb_cpuset_count(&rest) < demand ||
	    (hb_cpuset_overlap(&before, &wide->device_cpus) && hb_cpuset_count(&near) < demand))
		return false;

	struct hb_trial trial = hb_begin_trial(site);
	HB_EACH(mover, &wide->distinct) {
		rest = hb_cpuset_without(&(*mover)->cpus, &cores);
		if (hb_cpuset_overlap(&(*mover)->cpus, &cores) &&
		    hb_cpuset_count(&rest) >= hb_fewest_cpus(*mover))
			hb_assign(site, *mover, &rest, reason);
	}
	rest = hb_rank_cpus(wide);
	return hb_end_trial(site, trial, !hb_cpuset_overlap(&rest, &cores));
}

static struct hand hand_of(const struct hb_site *site, struct hb_site_rank *rank)
{
	struct hand hand = { .rank = rank,
			     .turf = hb_rank_cpus(rank),
			     .fewest = hb_fewest_for_rank(rank),
			     .demand = (int)hb_max(hb_rank_demand(rank, &site->online),
						   hb_fewest_for_rank(rank)) };
	struct hb_cpuset near = hb_cpuset_and(&hand.turf, &rank->device_cpus);

	if (hb_cpuset_count(&near) >= hand.fewest)
		hand.turf = near;
	hand.turf = hb_cpuset_and(&hand.turf, &rank->lead->allowed);
	hand.order = ((int64_t)hb_cpuset_count(&hand.turf) * HB_MAX_CPUS +
		      site->cpus[rank->lead->home_cpu].node) *
			     HB_MAX_CPUS +
		     rank->lead->home_cpu;
	return hand;
}

int hb_part_ranks(struct hb_site *site, struct hb_site_rank *victim, struct hb_site_rank *culprit)
{
	const char *reason = hb_site_text(site, "%s and %s took CPUs from each other",
					  hb_rank_title(victim).text, hb_rank_title(culprit).text);
	struct hb_cpuset cpus = hb_rank_cpus(victim);
	struct hb_cpuset others = hb_rank_cpus(culprit);
	HB_VEC(struct hand) hands = { 0 };
	int status = 0;

	if (!hb_cpuset_equal(&cpus, &site->online) && !hb_cpuset_equal(&others, &site->online))
		note_sharing(site, victim, culprit);
	if (give_way(site, culprit, victim, reason) || give_way(site, victim, culprit, reason) ||
	    shift(site, culprit, reason) || shift(site, victim, reason) ||
	    hb_has_fixed_thread(victim) || hb_has_fixed_thread(culprit))
		return 0;
	cpus = hb_cpuset_or(&cpus, &others);
	HB_EACH(rank, &site->ranks) {
		others = hb_rank_cpus(*rank);
		if (status == 0 && hb_cpuset_overlap(&others, &cpus) && !hb_has_fixed_thread(*rank))
			status = HB_PUSH(&hands, hand_of(site, *rank));
	}
	HB_SORT(&hands, hb_compare_int64);

	struct hb_trial trial = hb_begin_trial(site);
	reason = hb_site_text(site, "%s, so all ranks on their CPUs get a share each", reason);
	hb_end_trial(site, trial, status == 0 && share_out(site, hands.items, hands.nr, reason));
	free(hands.items);
	return status;
}
