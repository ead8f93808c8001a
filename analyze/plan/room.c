/*
 * Finds CPUs for a mover. An unbound job covers the whole host, so room often has to be carved out
 * of its masks; every hot thread keeps a CPU that it need not share with another.
 */
#include "analyze/plan/site.h"

/* Loads that differ by less count as equal, which keeps ranges in one piece. */
#define LOAD_STEP 5

/* From the best to the worst. */
enum source {
	FREE,
	SPARED_CORE, /* out of ranges that keep a reserve, and room for their load */
	SHARED,	     /* with other exiles */
	SQUEEZED_CORE,
	SIBLING, /* of a busy thread; from here on, a rule is bent */
	SQUEEZED_CPU,
	BUSY,
};

/* The job's threads that have one mask. */
struct claim {
	struct hb_cpuset cpus;
	int nr_hot;
	int load; /* a hot thread counts in full */
	int fewest;
	int reserve;
};

struct search {
	struct hb_site *site;
	const struct hb_wish *wish;
	bool is_for_job;
	struct hb_cpuset usable;
	struct hb_cpuset hot;
	HB_VEC(struct claim) claims;
};

int hb_fewest_cpus(const struct hb_mover *mover)
{
	return mover->is_leaf ? 1 : (int)hb_min(2, hb_cpuset_count(&mover->cpus));
}

bool hb_is_far(const struct hb_site_rank *rank)
{
	return !hb_cpuset_is_empty(&rank->device_cpus) &&
	       !hb_cpuset_overlap(&rank->device_cpus, &rank->lead->cpus);
}

struct hb_cpuset hb_near_cpus(const struct hb_site *site, const struct hb_mover *mover)
{
	struct hb_cpuset near = !mover->rank ? mover->device_cpus
				: hb_is_far(mover->rank)
					? hb_node_of(site, mover->rank->lead->home_cpu)
					: mover->rank->device_cpus;

	return hb_cpuset_and(&near, &mover->allowed);
}

struct hb_cpuset hb_hot_cpus(const struct hb_site *site)
{
	struct hb_cpuset hot = { 0 };

	HB_EACH(rank, &site->ranks) {
		struct hb_cpuset cpus = hb_rank_cpus(*rank);

		hot = hb_cpuset_or(&hot, &cpus);
	}
	return hot;
}

bool hb_is_in_the_way(const struct hb_wish *wish, const struct hb_mover *mover)
{
	return mover->rank && !mover->is_exiled && mover != wish->mover &&
	       !(wish->is_for_rank && mover->rank == wish->mover->rank);
}

/* For bursts: a quarter of its old range, or most of one that the plan has sized for it. */
static int reserve_of(const struct hb_mover *mover, const struct hb_cpuset *cpus)
{
	const struct hb_site_rank *rank = mover->rank;
	struct hb_cpuset before = hb_cpuset_within(cpus, &rank->device_cpus)
					  ? hb_cpuset_and(&mover->old_cpus, &rank->device_cpus)
					  : mover->old_cpus;

	return mover->share > 0 ? mover->share * 3 / 4 : hb_cpuset_count(&before) / 4;
}

static int add_claim(struct search *search, const struct hb_mover *mover,
		     const struct hb_cpuset *cpus)
{
	struct claim *claim = NULL;

	/* The threads of a rank come together, so the latest claim usually fits. */
	for (size_t i = search->claims.nr; !claim && i-- > 0;) {
		if (hb_cpuset_equal(&search->claims.items[i].cpus, cpus))
			claim = &search->claims.items[i];
	}
	if (!claim) {
		HB_TRY(HB_PUSH(&search->claims, (struct claim){ .cpus = *cpus }));
		claim = HB_LAST(&search->claims);
	}
	claim->load += mover->is_hot ? HB_FULL_LOAD : mover->load;
	if (!mover->is_hot)
		return 0;

	claim->nr_hot++;
	claim->fewest = (int)hb_max(claim->fewest, mover->is_fixed ? hb_cpuset_count(cpus)
								   : hb_fewest_cpus(mover));
	claim->reserve =
		(int)hb_max(claim->reserve, hb_min(reserve_of(mover, cpus), hb_cpuset_count(cpus)));
	return 0;
}

/* With @is_near, a mask counts only as far as it is next to its device. */
static void list_claims(struct search *search, bool is_near)
{
	search->claims.nr = 0;
	HB_EACH(rank, &search->site->ranks) {
		HB_EACH(each, &(*rank)->movers) {
			const struct hb_mover *mover = *each;

			if (!hb_is_in_the_way(search->wish, mover) ||
			    (!mover->is_hot && mover->load == 0))
				continue;

			struct hb_cpuset cpus = mover->cpus;
			if (is_near && hb_cpuset_overlap(&cpus, &(*rank)->device_cpus))
				cpus = hb_cpuset_and(&cpus, &(*rank)->device_cpus);
			if (add_claim(search, mover, &cpus) < 0)
				search->site->status = -ENOMEM;
		}
	}
}

/* How many CPUs it can give up: the threads whose masks lie within it have to fit the rest. */
static int slack_of(const struct search *search, const struct claim *claim, enum source source)
{
	int nr_hot = 0;
	int load = 0;

	HB_EACH(inner, &search->claims) {
		if (hb_cpuset_within(&inner->cpus, &claim->cpus)) {
			nr_hot += inner->nr_hot;
			load += inner->load;
		}
	}

	int64_t kept = hb_max(nr_hot, claim->fewest);
	if (source == SPARED_CORE)
		kept = hb_max(hb_max(kept, claim->reserve),
			      (search->wish->is_optional ? 2 : 1) * load / HB_FULL_LOAD);
	return hb_cpuset_count(&claim->cpus) - (int)kept;
}

static void drop_needed(struct search *search, enum source source, bool is_near,
			struct hb_cpuset *cpus)
{
	const struct hb_site *site = search->site;

	list_claims(search, is_near);
	HB_EACH(claim, &search->claims) {
		int slack = claim->nr_hot > 0 ? slack_of(search, claim, source) : HB_MAX_CPUS;
		struct hb_cpuset candidates = *cpus;

		HB_EACH_CPU(cpu, &candidates) {
			int nr_lost = hb_cpuset_has(&claim->cpus, cpu);

			for (int at = site->cpus[cpu].next_sibling;
			     source != SQUEEZED_CPU && at != cpu; at = site->cpus[at].next_sibling)
				nr_lost += hb_cpuset_has(&claim->cpus, at);
			if (nr_lost > 0 && nr_lost > slack)
				hb_cpuset_remove(cpus, cpu);
		}
	}
}

static struct hb_cpuset candidates_from(struct search *search, enum source source,
					const struct hb_cpuset *area)
{
	const struct hb_site *site = search->site;
	struct hb_cpuset exiles = hb_cpuset_or(&site->refuge, &site->given);
	struct hb_cpuset cpus = hb_cpuset_and(&search->usable, area);
	struct hb_cpuset noisy =
		search->is_for_job ? hb_cpuset_or(&site->busy, &exiles) : site->busy;
	bool carves = source == SPARED_CORE || source == SQUEEZED_CORE || source == SQUEEZED_CPU;

	if (source == SHARED) {
		noisy = hb_cores_of(site, &search->hot);
		cpus = hb_cpuset_without(&cpus, &noisy);
		return hb_cpuset_and(&cpus, &exiles);
	}
	if (source == FREE)
		noisy = hb_cpuset_or(&noisy, &search->hot);
	if (source < SIBLING)
		noisy = hb_cores_of(site, &noisy);
	else if (source != SIBLING)
		noisy = hb_no_cpus;
	cpus = hb_cpuset_without(&cpus, &noisy);
	if (source != SIBLING && source != BUSY)
		cpus = hb_cpuset_without(&cpus, &exiles);
	if (!carves)
		return hb_cpuset_without(&cpus, &search->hot);
	if (search->wish->keeps_ranges)
		return hb_no_cpus;
	for (int is_near = 0; is_near <= 1 && !hb_cpuset_is_empty(&cpus); is_near++)
		drop_needed(search, source, is_near, &cpus);
	return source == SQUEEZED_CPU ? hb_cpuset_and(&cpus, &search->hot) : cpus;
}

/* The quietest, and of those the nearest to @anchor. */
static int best_of(const struct hb_site *site, const struct hb_cpuset *cpus, int anchor)
{
	int64_t best_cost = INT64_MAX;
	int best = -1;

	HB_EACH_CPU(cpu, cpus) {
		int64_t cost = (int64_t)(site->cpus[cpu].load / LOAD_STEP) * HB_MAX_CPUS +
			       abs(cpu - anchor);

		if (cost < best_cost) {
			best_cost = cost;
			best = cpu;
		}
	}
	return best;
}

static const char *reason_to_yield(struct hb_site *site, const struct hb_mover *mover)
{
	return hb_site_text(
		site, "makes room for %s%s%s",
		mover->kind == HB_MOVE_WORKQUEUE ? "kworkers" : hb_printable(mover->name).text,
		mover->rank ? " of " : "", mover->rank ? hb_rank_title(mover->rank).text : "");
}

/* Takes @cpus out of the masks of those in the way, where enough is left. */
static void clear_off(struct hb_site *site, const struct hb_wish *wish,
		      const struct hb_cpuset *cpus)
{
	const char *reason = reason_to_yield(site, wish->mover);

	HB_EACH(each, &site->movers) {
		struct hb_mover *mover = *each;

		if (!hb_is_in_the_way(wish, mover) || !hb_cpuset_overlap(&mover->cpus, cpus))
			continue;

		struct hb_cpuset rest = hb_cpuset_without(&mover->cpus, cpus);
		uint32_t finding = mover->finding;
		const char *first_reason = mover->reason;

		if (hb_cpuset_count(&rest) < hb_fewest_cpus(mover))
			continue;
		hb_assign(site, mover, &rest, first_reason ? first_reason : reason);
		if (first_reason)
			mover->finding = finding;
	}
}

/* The best of @cpus whose loss unseats no hot thread. Sets *@lost to what the job gives up. */
static int choose(const struct search *search, struct hb_cpuset cpus, bool takes_core, int anchor,
		  struct hb_cpuset *lost)
{
	const struct hb_site *site = search->site;
	int cpu;

	while ((cpu = best_of(site, &cpus, anchor)) >= 0) {
		*lost = (struct hb_cpuset){ 0 };
		hb_cpuset_add(lost, cpu);
		if (takes_core)
			*lost = hb_cores_of(site, lost);
		if (!hb_cpuset_overlap(lost, &search->hot) ||
		    hb_count_seated(site, search->wish, lost) ==
			    hb_count_seated(site, search->wish, &hb_no_cpus))
			break;
		cpus = hb_cpuset_without(&cpus, lost);
	}
	return cpu;
}

static int take_from(struct search *search, enum source first, enum source last,
		     const struct hb_cpuset *area, int anchor)
{
	for (enum source source = first; source <= last; source++) {
		if (search->wish->is_optional && source > SPARED_CORE)
			break;

		struct hb_cpuset lost;
		int cpu = choose(search, candidates_from(search, source, area),
				 source == SPARED_CORE || source == SQUEEZED_CORE, anchor, &lost);

		if (cpu < 0)
			continue;
		if (hb_cpuset_overlap(&lost, &search->hot)) {
			clear_off(search->site, search->wish, &lost);
			search->hot = hb_cpuset_without(&search->hot, &lost);
		}
		return cpu;
	}
	return -1;
}

static int take_one(struct search *search, int anchor)
{
	const struct hb_mover *mover = search->wish->mover;
	const struct hb_cpuset *all = &search->site->online;
	struct hb_cpuset near = search->wish->is_for_rank
					? hb_cpuset_and(&mover->rank->device_cpus, &mover->allowed)
					: hb_near_cpus(search->site, mover);
	bool has_device = !hb_cpuset_is_empty(&near);

	if (!has_device)
		near = hb_node_of(search->site, mover->home_cpu);

	int cpu = take_from(search, FREE, FREE, &near, anchor);
	/* Another program would rather change node than have the job changed for it. */
	if (cpu < 0 && !mover->rank && mover->role == HB_AS_OTHER)
		cpu = take_from(search, FREE, FREE, all, anchor);
	if (cpu < 0)
		cpu = take_from(search, SPARED_CORE, SQUEEZED_CORE, &near, anchor);
	if (cpu < 0 && !has_device)
		cpu = take_from(search, FREE, SQUEEZED_CORE, all, anchor);
	if (cpu < 0)
		cpu = take_from(search, SIBLING, SQUEEZED_CPU, &near, anchor);
	if (cpu >= 0 || (has_device && (mover->rank || search->wish->is_optional)))
		return cpu;
	return take_from(search, FREE, search->is_for_job ? SQUEEZED_CPU : BUSY, all, anchor);
}

struct hb_cpuset hb_find_room(struct hb_site *site, const struct hb_wish *wish)
{
	struct search search = { .site = site,
				 .wish = wish,
				 .is_for_job = wish->mover->is_hot || wish->is_for_rank };
	/* Isolated CPUs are somebody's: a rank that lives on them stays, and nothing else comes. */
	struct hb_cpuset barred =
		wish->mover->is_hot && hb_cpuset_within(&wish->mover->old_cpus, &site->isolated)
			? hb_cpuset_without(&site->online, &site->isolated)
			: site->isolated;
	const struct hb_cpuset *unfit[] = { &site->hostile, &site->busy, &site->refuge,
					    &site->given };
	struct hb_cpuset found = { 0 };
	int anchor = wish->mover->home_cpu;

	for (size_t i = 0; search.is_for_job && i < HB_COUNT(unfit); i++)
		barred = hb_cpuset_or(&barred, unfit[i]);
	barred = hb_cpuset_or(&barred, &wish->avoided);
	search.usable = hb_cpuset_without(&wish->mover->allowed, &barred);
	HB_EACH(mover, &site->movers) {
		if ((*mover)->is_hot && hb_is_in_the_way(wish, *mover))
			search.hot = hb_cpuset_or(&search.hot, &(*mover)->cpus);
	}
	for (int i = 0; i < wish->count && (anchor = take_one(&search, anchor)) >= 0; i++) {
		hb_cpuset_add(&found, anchor);
		hb_cpuset_remove(&search.usable, anchor);
	}
	free(search.claims.items);
	return found;
}

struct hb_cpuset hb_find_whole_room(struct hb_site *site, const struct hb_wish *wish, int fewest)
{
	struct hb_trial trial = hb_begin_trial(site);
	struct hb_cpuset found = hb_find_room(site, wish);

	return hb_end_trial(site, trial, hb_cpuset_count(&found) >= fewest) ? found : hb_no_cpus;
}

bool hb_set_apart(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *avoided,
		  const char *reason)
{
	struct hb_wish wish = { .mover = mover,
				.count = mover->is_leaf ? 1 : 2,
				.avoided = *avoided };

	if (mover->is_fixed)
		return false;

	struct hb_cpuset cpus = hb_find_whole_room(site, &wish, hb_fewest_cpus(mover));
	if (hb_cpuset_is_empty(&cpus))
		return false;

	struct hb_cpuset cores = hb_cores_of(site, &cpus);
	hb_assign(site, mover, &cpus, reason);
	/* The job's other threads may still roam there. */
	HB_EACH(other, &mover->rank->movers) {
		struct hb_cpuset rest = hb_cpuset_without(&(*other)->cpus, &cores);

		if (hb_cpuset_count(&rest) < hb_fewest_cpus(*other))
			rest = hb_cpuset_without(&(*other)->cpus, &cpus);
		if (!(*other)->is_hot && !hb_cpuset_equal(&rest, &(*other)->cpus) &&
		    hb_cpuset_count(&rest) >= hb_fewest_cpus(*other))
			hb_assign(site, *other, &rest, reason_to_yield(site, mover));
	}
	return true;
}
