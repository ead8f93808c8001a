/* Changes to the planned masks, and taking back those that would crowd the job's hot threads. */
#include "analyze/plan/site.h"

/* A largest matching of hot threads to CPUs, by augmenting paths. */
struct seating {
	const struct hb_cpuset *lost;
	struct hb_cpuset taken;
	struct hb_cpuset tried;
	const struct hb_mover *holders[HB_MAX_CPUS];
};

static bool seat(struct seating *seating, const struct hb_mover *mover)
{
	struct hb_cpuset cpus = hb_cpuset_without(&mover->cpus, seating->lost);
	struct hb_cpuset vacant = hb_cpuset_without(&cpus, &seating->taken);
	int chosen = hb_cpuset_next(&vacant, 0);

	for (int cpu = hb_cpuset_next(&cpus, 0); chosen < 0 && cpu >= 0;
	     cpu = hb_cpuset_next(&cpus, cpu + 1)) {
		if (hb_cpuset_has(&seating->tried, cpu))
			continue;
		hb_cpuset_add(&seating->tried, cpu);
		chosen = seat(seating, seating->holders[cpu]) ? cpu : -1;
	}
	if (chosen < 0)
		return false;
	hb_cpuset_add(&seating->taken, chosen);
	seating->holders[chosen] = mover;
	return true;
}

int hb_count_seated(const struct hb_site *site, const struct hb_wish *wish,
		    const struct hb_cpuset *lost)
{
	struct seating seating;
	int count = 0;

	seating.lost = lost;
	seating.taken = (struct hb_cpuset){ 0 };
	HB_EACH(mover, &site->movers) {
		if (!(*mover)->is_hot || (wish && !hb_is_in_the_way(wish, *mover)))
			continue;
		seating.tried = (struct hb_cpuset){ 0 };
		count += seat(&seating, *mover);
	}
	return count;
}

void hb_assign(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *cpus,
	       const char *reason)
{
	struct hb_cpuset allowed = hb_cpuset_and(cpus, &mover->allowed);
	struct hb_past_mask past = { mover,	     mover->cpus,     mover->reason,
				     mover->finding, mover->home_cpu, mover->share };

	if (mover->is_fixed || hb_cpuset_is_empty(&allowed))
		return;
	if (site->nr_trials > 0 && HB_PUSH(&site->history, past) < 0)
		site->status = -ENOMEM;
	mover->cpus = allowed;
	mover->reason = reason;
	mover->finding = site->finding;
	if (!hb_cpuset_has(&allowed, mover->home_cpu))
		mover->home_cpu = hb_cpuset_next(&allowed, 0);
}

void hb_assign_alike(struct hb_site *site, struct hb_mover *mover, const struct hb_cpuset *cpus,
		     const char *reason)
{
	struct hb_cpuset mask = mover->cpus;

	HB_EACH(other, &mover->rank->movers) {
		if (!(*other)->is_exiled && hb_cpuset_equal(&(*other)->cpus, &mask))
			hb_assign(site, *other, cpus, reason);
	}
}

struct hb_trial hb_begin_trial(struct hb_site *site)
{
	site->nr_trials++;
	return (struct hb_trial){ site->history.nr, hb_count_seated(site, NULL, &hb_no_cpus) };
}

bool hb_end_trial(struct hb_site *site, struct hb_trial trial, bool has_worked)
{
	bool is_kept = has_worked && hb_count_seated(site, NULL, &hb_no_cpus) >= trial.nr_seated;

	while (!is_kept && site->history.nr > trial.nr_changes) {
		const struct hb_past_mask *past = &site->history.items[--site->history.nr];

		past->mover->cpus = past->cpus;
		past->mover->reason = past->reason;
		past->mover->finding = past->finding;
		past->mover->home_cpu = past->home_cpu;
		past->mover->share = past->share;
	}
	if (--site->nr_trials == 0)
		site->history.nr = 0;
	return is_kept;
}
