/*
 * Sends culprits away from the job. Each is first given one CPU, so that the costliest are served
 * when there are few. Once all are placed, programs get as wide a range as can be spared.
 */
#include "analyze/plan/site.h"

/* An x86 CPU has about 200 vectors for all devices together. */
#define IRQS_PER_CPU 64
#define HEADROOM_PERCENT 150
/* The share of its old range that an exile keeps, if the job can spare that. */
#define PROGRAM_DIVISOR 8
#define WORKER_DIVISOR 2
/* Twice what it takes to house 1,300 busy programs on 640 CPUs. */
#define MAX_EFFORT 64000000

/* A driver thread or a device's IRQs would delay others of their kind. */
static bool wants_own_cpu(const struct hb_mover *mover)
{
	return mover->kind == HB_MOVE_IRQ ||
	       (mover->kind == HB_MOVE_THREAD && mover->role == HB_AS_DRIVER);
}

static void send(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *cpus,
		 const char *reason)
{
	hb_assign(site, mover, cpus, reason);
	mover->is_exiled = true;
}

static bool have_one_owner(const struct hb_snapshot_irq *a, const struct hb_snapshot_irq *b)
{
	return a && a->accelerator && a->accelerator == b->accelerator && b->irq >= 0 &&
	       b->irq <= INT_MAX;
}

/* The device may raise any of them next time. */
static int send_other_irqs(struct hb_site *site, const struct hb_mover *first,
			   const struct hb_cpuset *cpus)
{
	const char *reason = hb_site_text(site, "goes with the other IRQs of device %s",
					  hb_printable(first->irq_facts->accelerator).text);
	struct hb_cpuset hot = hb_hot_cpus(site);

	HB_EACH(irq, &site->trace->snapshot->irqs) {
		struct hb_mover *mover;

		if (!have_one_owner(first->irq_facts, irq))
			continue;
		HB_TRY(hb_irq_mover(site, irq->irq, "", &mover));
		if (!mover->is_fixed && !mover->is_exiled && hb_cpuset_overlap(&mover->cpus, &hot))
			send(site, mover, cpus, reason);
	}
	return 0;
}

static int count_irqs(const struct hb_site *site, const struct hb_mover *mover)
{
	int count = 0;

	for (size_t i = 0; mover->irq_facts && i < site->trace->snapshot->irqs.nr; i++)
		count += have_one_owner(mover->irq_facts, &site->trace->snapshot->irqs.items[i]);
	return count;
}

/* The part of the refuge that suits it. */
static struct hb_cpuset refuge_for(const struct hb_site *site, const struct hb_mover *mover)
{
	struct hb_cpuset near = hb_near_cpus(site, mover);

	return hb_cpuset_and(&site->refuge, hb_cpuset_is_empty(&near) ? &mover->allowed : &near);
}

int hb_exile(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *avoided,
	     const char *reason)
{
	int nr_irqs = count_irqs(site, mover);
	struct hb_wish wish = { .mover = mover,
				.count = 1 + (int)hb_max(nr_irqs - 1, 0) / IRQS_PER_CPU,
				.avoided = *avoided };
	struct hb_cpuset *pool = wants_own_cpu(mover) ? &site->given : &site->refuge;
	struct hb_cpuset cpus = refuge_for(site, mover);

	if (mover->is_fixed)
		return 0;
	cpus = hb_cpuset_without(&cpus, avoided);
	if (wants_own_cpu(mover) || hb_cpuset_is_empty(&cpus))
		cpus = hb_find_room(site, &wish);
	if (hb_cpuset_is_empty(&cpus))
		return 0;
	*pool = hb_cpuset_or(pool, &cpus);
	mover->allowed = hb_cpuset_without(&mover->allowed, avoided);
	send(site, mover, &cpus, reason);
	return nr_irqs > 0 ? send_other_irqs(site, mover, &cpus) : 0;
}

/* Narrows *@cpus to those outside @unwanted, unless that leaves none. */
static void avoid(struct hb_cpuset *cpus, const struct hb_cpuset *unwanted)
{
	if (!hb_cpuset_within(cpus, unwanted))
		*cpus = hb_cpuset_without(cpus, unwanted);
}

/* The refuge, and what nobody needs of its old mask and of its new node. */
static struct hb_cpuset range_for(const struct hb_site *site, const struct hb_mover *mover)
{
	struct hb_cpuset hot = hb_hot_cpus(site);
	struct hb_cpuset hot_cores = hb_cores_of(site, &hot);
	struct hb_cpuset near = hb_near_cpus(site, mover);
	struct hb_cpuset taken = hb_cores_of(site, &site->busy);
	struct hb_cpuset cpus = hb_node_of(site, mover->home_cpu);
	struct hb_cpuset refuge = refuge_for(site, mover);

	cpus = hb_cpuset_without(&cpus, &taken);
	cpus = hb_cpuset_or(&cpus, &mover->old_cpus);
	cpus = hb_cpuset_and(&cpus, hb_cpuset_is_empty(&near) ? &mover->allowed : &near);
	cpus = hb_cpuset_without(&cpus, &hot_cores);
	cpus = hb_cpuset_without(&cpus, &site->given);
	cpus = hb_cpuset_without(&cpus, &site->isolated);
	cpus = hb_cpuset_or(&cpus, &refuge);
	cpus = hb_cpuset_or(&cpus, &mover->cpus);
	/* Later moves may have freed a whole core elsewhere. */
	if (hb_cpuset_within(&cpus, &hot_cores)) {
		struct hb_cpuset others = hb_cpuset_without(
			hb_cpuset_is_empty(&near) ? &mover->allowed : &near, &taken);

		others = hb_cpuset_without(&others, &site->isolated);
		others = hb_cpuset_without(&others, &hot_cores);
		avoid(&others, &site->given);
		cpus = hb_cpuset_or(&cpus, &others);
	}
	avoid(&cpus, &hot_cores);
	return cpus;
}

static bool spreads(const struct hb_mover *mover)
{
	return mover->is_exiled && !wants_own_cpu(mover);
}

/* Even a light program has bursts, and passes its mask on. */
static int width_for(const struct hb_site *site, const struct hb_mover *mover, int load)
{
	struct hb_cpuset near = hb_near_cpus(site, mover);
	struct hb_cpuset before = hb_cpuset_and(
		&mover->old_cpus, hb_cpuset_is_empty(&near) ? &mover->allowed : &near);
	int share = hb_cpuset_count(&before) /
		    (mover->role == HB_AS_WORKER ? WORKER_DIVISOR : PROGRAM_DIVISOR);

	return mover->is_leaf
		       ? 1
		       : (int)hb_max(hb_max(share, 2), (load + HB_FULL_LOAD - 1) / HB_FULL_LOAD);
}

/*
 * Takes from each node of its old mask in turn, so that no node of the job is drained. Returns
 * whether its range is now wide enough.
 */
static bool enlarge_refuge(struct hb_site *site, const struct hb_mover *mover, int width)
{
	struct hb_cpuset range = range_for(site, mover);
	struct hb_cpuset open = mover->old_cpus;
	struct hb_cpuset round = hb_no_cpus;

	for (int count = hb_cpuset_count(&range); count < width && !hb_cpuset_is_empty(&open);) {
		if (hb_cpuset_is_empty(&round))
			round = open;

		struct hb_cpuset node = hb_node_of(site, hb_cpuset_next(&round, 0));
		struct hb_wish wish = { .mover = mover, .count = 1, .is_optional = true };

		wish.avoided = hb_cpuset_without(&site->online, &node);
		wish.avoided = hb_cpuset_or(&wish.avoided, &range);

		struct hb_cpuset more = hb_find_room(site, &wish);
		site->refuge = hb_cpuset_or(&site->refuge, &more);
		round = hb_cpuset_without(&round, &node);
		if (hb_cpuset_is_empty(&more))
			open = hb_cpuset_without(&open, &node);
		range = range_for(site, mover);
		range = hb_cpuset_or(&range, &more);
		count = hb_cpuset_count(&range);
	}
	return !hb_cpuset_is_empty(&open);
}

static bool seek_same_cpus(const struct hb_mover *a, const struct hb_mover *b)
{
	return a->rank == b->rank && a->role == b->role &&
	       hb_cpuset_equal(&a->old_cpus, &b->old_cpus) &&
	       hb_cpuset_equal(&a->allowed, &b->allowed) &&
	       hb_cpuset_equal(&a->device_cpus, &b->device_cpus);
}

void hb_spread_exiles(struct hb_site *site)
{
	const struct hb_mover *refused = NULL; /* the last for which the job could spare no more */
	int load = 0;

	HB_EACH(mover, &site->movers) {
		if (!spreads(*mover))
			continue;
		load += (*mover)->load * HEADROOM_PERCENT / HB_FULL_LOAD;
		site->finding = (*mover)->finding;
		if (!(refused && seek_same_cpus(refused, *mover)) &&
		    hb_has_effort_left(site, MAX_EFFORT) &&
		    !enlarge_refuge(site, *mover, width_for(site, *mover, load)))
			refused = *mover;
	}
	HB_EACH(mover, &site->movers) {
		if (spreads(*mover))
			(*mover)->cpus = range_for(site, *mover);
	}
	site->finding = HB_NONE;
}
