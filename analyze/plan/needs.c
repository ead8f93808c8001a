/* Which CPUs the job's hot threads cannot do without. */
#include "analyze/plan/site.h"

/* The job's threads that have one mask. */
struct claim {
	uint32_t next; /* with the same lowest CPU, or HB_NONE */
	int nr_cpus;
	int nr_hot;
	int load; /* a hot thread counts in full */
	int fewest;
	int reserve;
	const struct hb_cpuset *whole;
	const struct hb_cpuset *limit; /* the mask is what these two have in common */
};

struct claims {
	struct hb_site *site;
	HB_VEC(struct claim) all;
	uint32_t first[HB_MAX_CPUS]; /* by lowest CPU */
};

static uint64_t word_of(const struct claim *claim, size_t index)
{
	return claim->whole->words[index] & claim->limit->words[index];
}

static bool lies_within(struct hb_site *site, const struct claim *inner, const struct claim *outer)
{
	uint64_t outside = 0;

	site->effort++;
	for (size_t i = 0; i < site->nr_cpu_words; i++)
		outside |= word_of(inner, i) & ~word_of(outer, i);
	return outside == 0;
}

/* Its lowest CPU that is at least @from, or -1. */
static int next_cpu(const struct hb_site *site, const struct claim *claim, int from)
{
	for (int cpu = from; (size_t)cpu / 64 < site->nr_cpu_words; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = word_of(claim, (size_t)cpu / 64) >> cpu % 64;

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

static int find_or_add(struct claims *claims, struct claim wanted, struct claim **out)
{
	struct hb_site *site = claims->site;
	uint32_t *first = &claims->first[next_cpu(site, &wanted, 0)];

	for (uint32_t i = *first; i < claims->all.nr; i = (*out)->next) {
		*out = &claims->all.items[i];
		if (lies_within(site, *out, &wanted) && lies_within(site, &wanted, *out))
			return 0;
	}
	for (size_t i = 0; i < site->nr_cpu_words; i++)
		wanted.nr_cpus +=
			word_of(&wanted, i) ? __builtin_popcountll(word_of(&wanted, i)) : 0;
	wanted.next = *first;
	*first = (uint32_t)claims->all.nr;
	HB_TRY(HB_PUSH(&claims->all, wanted));
	*out = HB_LAST(&claims->all);
	return 0;
}

/* For bursts: a quarter of its old range, or most of one that the plan has sized for it. */
static int reserve_of(struct hb_site *site, const struct hb_mover *mover, const struct claim *claim)
{
	const struct claim device = { .whole = &mover->rank->device_cpus, .limit = &site->online };

	if (mover->share > 0)
		return mover->share * 3 / 4;
	return (lies_within(site, claim, &device) ? mover->nr_old_near_cpus : mover->nr_old_cpus) /
	       4;
}

/* With @is_near, a mask counts only as far as it is next to its device. */
static int add_claim(struct claims *claims, const struct hb_mover *mover, bool is_near)
{
	struct claim wanted = { .whole = &mover->cpus, .limit = &mover->rank->device_cpus };
	struct claim *claim;

	if (!is_near || next_cpu(claims->site, &wanted, 0) < 0)
		wanted.limit = &claims->site->online;
	HB_TRY(find_or_add(claims, wanted, &claim));
	claim->load += mover->is_hot ? HB_FULL_LOAD : mover->load;
	if (!mover->is_hot)
		return 0;

	claim->nr_hot++;
	claim->fewest = (int)hb_max(claim->fewest,
				    mover->is_fixed ? claim->nr_cpus : hb_fewest_cpus(mover));
	claim->reserve = (int)hb_max(
		claim->reserve, hb_min(reserve_of(claims->site, mover, claim), claim->nr_cpus));
	return 0;
}

static int list_claims(struct claims *claims, const struct hb_wish *wish, bool is_near)
{
	struct hb_site *site = claims->site;

	claims->all.nr = 0;
	for (size_t cpu = 0; cpu < site->nr_cpu_words * 64; cpu++)
		claims->first[cpu] = HB_NONE;
	HB_EACH(rank, &site->ranks) {
		site->effort += (int64_t)(*rank)->distinct.nr;
		HB_EACH(mover, &(*rank)->distinct) {
			if (hb_is_in_the_way(wish, *mover) &&
			    ((*mover)->is_hot || (*mover)->load > 0))
				HB_TRY(add_claim(claims, *mover, is_near));
		}
	}
	return 0;
}

/* Marks the core of @cpu, if the claim has more than @slack of its CPUs. */
static void keep_core(const struct hb_site *site, const struct claim *claim, int cpu, int64_t slack,
		      struct hb_cpuset *needed)
{
	int at = cpu;

	do {
		slack -= hb_cpuset_has(claim->whole, at) && hb_cpuset_has(claim->limit, at);
		at = site->cpus[at].next_sibling;
	} while (at != cpu);
	for (; slack < 0 && !hb_cpuset_has(needed, at); at = site->cpus[at].next_sibling)
		hb_cpuset_add(needed, at);
}

/* The threads whose masks lie within a claim have to fit what is left of it. */
static void add_needs(struct claims *claims, const struct claim *claim, struct hb_needs *needs)
{
	struct hb_site *site = claims->site;
	int nr_hot = 0;
	int load = 0;

	site->effort += claim->nr_cpus;
	for (int cpu = -1; (cpu = next_cpu(site, claim, cpu + 1)) >= 0;) {
		for (uint32_t i = claims->first[cpu]; i != HB_NONE; i = claims->all.items[i].next) {
			const struct claim *inner = &claims->all.items[i];

			if (lies_within(site, inner, claim)) {
				nr_hot += inner->nr_hot;
				load += inner->load;
			}
		}
	}

	int64_t squeezed = hb_max(nr_hot, claim->fewest);
	int64_t spared = hb_max(hb_max(squeezed, claim->reserve),
				(needs->is_optional ? 2 : 1) * load / HB_FULL_LOAD);
	for (int cpu = -1; (cpu = next_cpu(site, claim, cpu + 1)) >= 0;) {
		keep_core(site, claim, cpu, claim->nr_cpus - spared, &needs->spared_cores);
		keep_core(site, claim, cpu, claim->nr_cpus - squeezed, &needs->squeezed_cores);
		if (claim->nr_cpus <= squeezed)
			hb_cpuset_add(&needs->squeezed_cpus, cpu);
	}
}

const struct hb_needs *hb_find_needs(struct hb_site *site, const struct hb_wish *wish)
{
	const struct hb_mover *mover = wish->mover;
	const void *leaver = wish->is_for_rank || !mover->rank ? (const void *)mover->rank : mover;
	struct hb_needs *needs = &site->needs;

	if (needs->version == site->version && needs->leaver == leaver &&
	    needs->is_optional == wish->is_optional)
		return needs;
	*needs = (struct hb_needs){ .version = site->version,
				    .leaver = leaver,
				    .is_optional = wish->is_optional };

	struct claims claims = { .site = site };
	for (int is_near = 0; is_near <= 1; is_near++) {
		if (list_claims(&claims, wish, is_near) < 0)
			site->status = -ENOMEM;
		HB_EACH(claim, &claims.all) {
			if (claim->nr_hot > 0)
				add_needs(&claims, claim, needs);
		}
	}
	free(claims.all.items);
	return needs;
}
