/*
 * Finds CPUs for a mover. An unbound job covers the whole host, so room often has to be carved out
 * of its masks; every hot thread keeps a CPU that it need not share with another.
 */
#include "analyze/plan/site.h"

/* Loads that differ by less count as equal, which keeps ranges in one piece. */
#define LOAD_STEP 5
/* Listing its candidates takes as long as a look at this many masks. */
#define EFFORT_A_SOURCE 100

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

struct search {
	struct hb_site *site;
	const struct hb_wish *wish;
	bool is_for_job;
	struct hb_cpuset usable;
	struct hb_cpuset hot;
};

int hb_fewest_cpus(const struct hb_mover *mover)
{
	return mover->is_leaf ||
			       hb_cpuset_next(&mover->cpus, hb_cpuset_next(&mover->cpus, 0) + 1) < 0
		       ? 1
		       : 2;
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

/* @wish may be NULL, for all. */
static struct hb_cpuset hot_cpus_in_the_way(const struct hb_site *site, const struct hb_wish *wish)
{
	struct hb_cpuset hot = { 0 };

	HB_EACH(rank, &site->ranks) {
		HB_EACH(mover, &(*rank)->hot) {
			if (wish && !hb_is_in_the_way(wish, *mover))
				continue;
			for (size_t i = 0; i < site->nr_cpu_words; i++)
				hot.words[i] |= (*mover)->cpus.words[i];
		}
	}
	return hot;
}

struct hb_cpuset hb_hot_cpus(const struct hb_site *site)
{
	return hot_cpus_in_the_way(site, NULL);
}

bool hb_is_in_the_way(const struct hb_wish *wish, const struct hb_mover *mover)
{
	return mover->rank && !mover->is_exiled && mover != wish->mover &&
	       !(wish->is_for_rank && mover->rank == wish->mover->rank);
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
	if (search->wish->keeps_ranges || hb_cpuset_is_empty(&cpus))
		return hb_no_cpus;

	const struct hb_needs *needs = hb_find_needs(search->site, search->wish);
	cpus = hb_cpuset_without(&cpus, source == SPARED_CORE	  ? &needs->spared_cores
					: source == SQUEEZED_CORE ? &needs->squeezed_cores
								  : &needs->squeezed_cpus);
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

static void yield(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *cpus,
		  const char *reason)
{
	struct hb_cpuset rest = hb_cpuset_without(&mover->cpus, cpus);
	uint32_t finding = mover->finding;
	const char *first_reason = mover->reason;

	if (hb_cpuset_count(&rest) < hb_fewest_cpus(mover))
		return;
	hb_assign(site, mover, &rest, first_reason ? first_reason : reason);
	if (first_reason)
		mover->finding = finding;
}

/* Takes @cpus out of the masks of those in the way, where enough is left. */
static void clear_off(struct hb_site *site, const struct hb_wish *wish,
		      const struct hb_cpuset *cpus)
{
	const char *reason = reason_to_yield(site, wish->mover);

	HB_EACH(rank, &site->ranks) {
		site->effort += (int64_t)(*rank)->distinct.nr;
		HB_EACH(mover, &(*rank)->distinct) {
			if (hb_is_in_the_way(wish, *mover) &&
			    hb_cpuset_overlap(&(*mover)->cpus, cpus))
				yield(site, *mover, cpus, reason);
		}
	}
}

/* The best of @cpus whose loss unseats no hot thread. Sets *@lost to what the job gives up. */
static int choose(const struct search *search, struct hb_cpuset cpus, bool takes_core, int anchor,
		  struct hb_cpuset *lost)
{
	struct hb_site *site = search->site;
	struct hb_seating seating;
	bool is_seated = false;
	int cpu;

	while ((cpu = best_of(site, &cpus, anchor)) >= 0) {
		*lost = (struct hb_cpuset){ 0 };
		hb_cpuset_add(lost, cpu);
		if (takes_core)
			*lost = hb_cores_of(site, lost);
		if (!hb_cpuset_overlap(lost, &search->hot))
			break;
		if (!is_seated)
			hb_seat_all(site, search->wish, &seating);
		is_seated = true;
		if (hb_can_spare(&seating, lost))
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

		search->site->effort += EFFORT_A_SOURCE;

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
	HB_EACH(rank, &site->ranks)
		site->effort += (int64_t)(*rank)->hot.nr;
	search.hot = hot_cpus_in_the_way(site, wish);
	for (int i = 0; i < wish->count && (anchor = take_one(&search, anchor)) >= 0; i++) {
		hb_cpuset_add(&found, anchor);
		hb_cpuset_remove(&search.usable, anchor);
	}
	return found;
}

/* As hb_find_room(), but gives none and changes nothing unless there are at least @fewest. */
static struct hb_cpuset find_whole_room(struct hb_site *site, const struct hb_wish *wish,
					int fewest)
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

	struct hb_cpuset cpus = find_whole_room(site, &wish, hb_fewest_cpus(mover));
	if (hb_cpuset_is_empty(&cpus))
		return false;

	struct hb_cpuset cores = hb_cores_of(site, &cpus);
	hb_assign(site, mover, &cpus, reason);
	/* The job's other threads may still roam there. */
	HB_EACH(other, &mover->rank->distinct) {
		struct hb_cpuset rest = hb_cpuset_without(&(*other)->cpus, &cores);

		if (hb_cpuset_count(&rest) < hb_fewest_cpus(*other))
			rest = hb_cpuset_without(&(*other)->cpus, &cpus);
		if (!(*other)->is_hot && !hb_cpuset_equal(&rest, &(*other)->cpus) &&
		    hb_cpuset_count(&rest) >= hb_fewest_cpus(*other))
			hb_assign(site, *other, &rest, reason_to_yield(site, mover));
	}
	return true;
}
