/* Changes to the planned masks, and taking back those that would crowd the job's hot threads. */
#include "analyze/plan/site.h"

/* The lowest CPU of @mover that is in neither of the sets, or -1. */
static int first_outside(const struct hb_site *site, const struct hb_mover *mover,
			 const struct hb_cpuset *a, const struct hb_cpuset *b)
{
	for (size_t i = 0; i < site->nr_cpu_words; i++) {
		uint64_t rest = mover->cpus.words[i] & ~a->words[i] & ~b->words[i];

		if (rest)
			return (int)i * 64 + __builtin_ctzll(rest);
	}
	return -1;
}

/* Looks for an augmenting path. One that fails changes only what was tried. */
static bool seat(struct hb_seating *seating, const struct hb_mover *mover,
		 const struct hb_cpuset *lost)
{
	int cpu = first_outside(seating->site, mover, lost, &seating->taken);

	seating->site->effort++;
	for (bool is_vacant = cpu >= 0; !is_vacant;) {
		cpu = first_outside(seating->site, mover, lost, &seating->tried);
		if (cpu < 0)
			return false;
		hb_cpuset_add(&seating->tried, cpu);
		is_vacant = seat(seating, seating->holders[cpu], lost);
	}
	hb_cpuset_add(&seating->taken, cpu);
	seating->holders[cpu] = mover;
	return true;
}

void hb_seat_all(struct hb_site *site, const struct hb_wish *wish, struct hb_seating *out)
{
	out->site = site;
	out->nr_seated = 0;
	out->taken = out->tried = hb_no_cpus;
	HB_EACH(rank, &site->ranks) {
		HB_EACH(mover, &(*rank)->hot) {
			/* What led nowhere for one thread leads nowhere for the next. */
			if ((wish && !hb_is_in_the_way(wish, *mover)) ||
			    !seat(out, *mover, &hb_no_cpus))
				continue;
			out->nr_seated++;
			memset(out->tried.words, 0, site->nr_cpu_words * sizeof(*out->tried.words));
		}
	}
}

bool hb_can_spare(struct hb_seating *seating, const struct hb_cpuset *lost)
{
	HB_EACH_CPU(cpu, lost) {
		if (!hb_cpuset_has(&seating->taken, cpu))
			continue;
		seating->tried = hb_no_cpus;
		if (!seat(seating, seating->holders[cpu], lost))
			return false;
		hb_cpuset_remove(&seating->taken, cpu);
	}
	return true;
}

static int count_seated(struct hb_site *site)
{
	struct hb_seating seating;

	hb_seat_all(site, NULL, &seating);
	return seating.nr_seated;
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
	if (mover->rank)
		site->version = ++site->nr_versions;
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

	HB_EACH(other, &mover->rank->distinct) {
		if (!(*other)->is_exiled && hb_cpuset_equal(&(*other)->cpus, &mask))
			hb_assign(site, *other, cpus, reason);
	}
}

struct hb_trial hb_begin_trial(struct hb_site *site)
{
	site->nr_trials++;
	return (struct hb_trial){ site->history.nr, site->version, count_seated(site) };
}

bool hb_end_trial(struct hb_site *site, struct hb_trial trial, bool has_worked)
{
	bool is_kept = has_worked &&
		       (site->version == trial.version || count_seated(site) >= trial.nr_seated);

	while (!is_kept && site->history.nr > trial.nr_changes) {
		const struct hb_past_mask *past = &site->history.items[--site->history.nr];

		past->mover->cpus = past->cpus;
		past->mover->reason = past->reason;
		past->mover->finding = past->finding;
		past->mover->home_cpu = past->home_cpu;
		past->mover->share = past->share;
	}
	if (!is_kept)
		site->version = trial.version;
	if (--site->nr_trials == 0)
		site->history.nr = 0;
	return is_kept;
}
