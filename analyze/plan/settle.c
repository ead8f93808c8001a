/* Parts victims from their culprits, the costliest first, each by the smallest move that does. */
#include "analyze/plan/site.h"
#include "analyze/report/sentence.h"
#include "analyze/roles.h"

/* Beside the masks that it looks at. */
#define EFFORT_A_TRY 100
/* All rounds take 33,000 for 16 struck ranks on 640 CPUs, and 4 million among 5,000 busy threads.
 */
#define EFFORT_A_ROUND 4000000

static const struct hb_finding *finding_of(const struct hb_site *site,
					   const struct hb_conflict *conflict)
{
	return &site->report->findings.items[conflict->finding];
}

static const char *reason_for(struct hb_site *site, const struct hb_conflict *conflict)
{
	const struct hb_site_rank *rank = conflict->victim->rank;
	const char *culprit =
		conflict->thread != HB_NONE
			? hb_thread_name(site->trace, conflict->thread)
			: hb_names_text(&site->trace->names,
					site->trace->interrupts.items[conflict->interrupt].name);
	struct hb_label where =
		hb_label_of("%s%s", rank ? " in " : "", rank ? hb_rank_title(rank).text : "");

	if (!conflict->is_leading)
		return hb_site_text(site, "%s also competes with %s%s", hb_printable(culprit).text,
				    hb_printable(conflict->victim->name).text, where.text);

	struct hb_sentence sentence = hb_describe_finding(HB_ENGLISH, finding_of(site, conflict));
	const char *reason = hb_site_text(site, "%.*s%s", (int)strlen(sentence.text) - 1,
					  sentence.text, where.text);

	return conflict->is_by_parent
		       ? hb_site_text(site, "%s, and inherits its parent's CPUs", reason)
		       : reason;
}

/* Whether all hot threads of its rank have its mask. */
static bool moves_together(const struct hb_mover *mover)
{
	HB_EACH(other, &mover->rank->hot) {
		if (!hb_cpuset_equal(&(*other)->cpus, &mover->cpus))
			return false;
	}
	return true;
}

/* Takes @cpus out of the mask of a victim. With @replaces, it gets as many others for them. */
static void withdraw(struct hb_site *site, struct hb_mover *victim, const struct hb_cpuset *cpus,
		     bool replaces, const char *reason)
{
	struct hb_cpuset noisy = hb_cpuset_and(cpus, &site->busy);

	noisy = hb_cores_of(site, &noisy);
	noisy = hb_cpuset_or(&noisy, cpus);

	struct hb_cpuset rest = hb_cpuset_without(&victim->cpus, &noisy);
	int nr_before = hb_cpuset_count(&victim->cpus);
	int nr_needed = victim->is_leaf
				? 1
				: (int)hb_max(hb_fewest_cpus(victim),
					      hb_min(hb_rank_demand(victim->rank, &victim->cpus),
						     nr_before));

	if (replaces && victim->is_leaf) {
		hb_set_apart(site, victim, cpus, reason);
		return;
	}
	if (replaces) {
		struct hb_wish wish = { .mover = victim,
					.count = (int)hb_max(nr_before, 2) - hb_cpuset_count(&rest),
					.avoided = hb_cpuset_or(cpus, &victim->cpus),
					.is_for_rank = hb_cpuset_is_empty(&rest) &&
						       moves_together(victim) };
		struct hb_cpuset more = hb_find_room(site, &wish);

		rest = hb_cpuset_or(&rest, &more);
	}
	if (hb_cpuset_count(&rest) < nr_needed)
		return;
	if (victim->is_leaf)
		hb_assign(site, victim, &rest, reason);
	else
		hb_assign_alike(site, victim, &rest, reason);
}

/* Moves a victim off the CPUs where its culprit stays. */
static void evacuate(struct hb_site *site, struct hb_conflict *conflict, const char *reason)
{
	struct hb_cpuset cpus = hb_culprit_cpus(site, conflict);

	/* Its load was expected to leave. */
	if (conflict->culprit && conflict->culprit->load > HB_BUSY_LOAD * hb_cpuset_count(&cpus))
		site->busy = hb_cpuset_or(&site->busy, &cpus);
	for (int replaces = 0; conflict->victim->rank && replaces <= 1; replaces++) {
		struct hb_trial trial = hb_begin_trial(site);

		withdraw(site, conflict->victim, &cpus, replaces, reason);
		if (hb_end_trial(site, trial, hb_is_settled(site, conflict))) {
			conflict->remedy = HB_REMEDY_MOVE_VICTIM;
			site->hostile = hb_cpuset_or(&site->hostile, &cpus);
			return;
		}
	}
}

/* Takes the CPUs of a pinned victim out of its culprit's wider mask. */
static bool keep_off(struct hb_site *site, struct hb_mover *culprit, const struct hb_mover *victim,
		     const char *reason)
{
	struct hb_cpuset cores = hb_cores_of(site, &victim->cpus);
	struct hb_cpuset rest = hb_cpuset_without(&culprit->cpus, &cores);

	if (!hb_cpuset_within(&victim->cpus, &culprit->cpus) || hb_cpuset_is_empty(&rest) ||
	    hb_cpuset_count(&rest) < hb_fewest_cpus(culprit) ||
	    hb_cpuset_count(&rest) <
		    hb_rank_demand(culprit->rank, &culprit->cpus) - (victim->rank == culprit->rank))
		return false;

	struct hb_trial trial = hb_begin_trial(site);
	hb_assign_alike(site, culprit, &rest, reason);
	return hb_end_trial(site, trial, true);
}

static int spread_in_rank(struct hb_site *site, const struct hb_conflict *conflict,
			  const char *reason)
{
	struct hb_mover *victim = conflict->victim;
	struct hb_mover *culprit = conflict->culprit;
	struct hb_site_rank *rank = victim->rank;
	int nr_missing = hb_rank_demand(rank, &victim->cpus) - hb_cpuset_count(&victim->cpus);
	struct hb_mover *apart = victim->is_leaf || !culprit->is_hot	    ? victim
				 : culprit->is_leaf || victim == rank->lead ? culprit
									    : victim;
	const struct hb_mover *other = apart == victim ? culprit : victim;
	/* A thread that has to stay on its one CPU cannot be cleared off it. */
	const struct hb_cpuset *avoided =
		hb_cpuset_count(&other->cpus) <= 2 || other->is_fixed ? &other->cpus : &hb_no_cpus;

	if (keep_off(site, culprit, victim, reason))
		return 0;
	if (nr_missing > (apart->is_leaf ? 1 : 0) && hb_widen_rank(site, victim, reason))
		return 0;
	if (apart != rank->lead && hb_set_apart(site, apart, avoided, reason))
		return 0;
	/* Squeezing busy threads of the job onto fewer CPUs would only move the cost. */
	if (!culprit->is_hot && (nr_missing <= 0 || culprit->load < HB_BUSY_LOAD))
		return hb_exile(site, culprit, &hb_no_cpus, reason);
	return 0;
}

static int spread(struct hb_site *site, const struct hb_conflict *conflict, const char *reason)
{
	struct hb_mover *victim = conflict->victim;
	struct hb_mover *culprit = conflict->culprit;
	struct hb_cpuset others = hb_rank_cpus(culprit->rank);

	if (victim->rank == culprit->rank)
		return spread_in_rank(site, conflict, reason);
	if (hb_cpuset_overlap(&others, &victim->cpus))
		HB_TRY(hb_part_ranks(site, victim->rank, culprit->rank));
	if (hb_is_settled(site, conflict) || keep_off(site, culprit, victim, reason))
		return 0;
	return culprit->is_hot ? 0 : hb_exile(site, culprit, &hb_no_cpus, reason);
}

static void note_tenant(struct hb_site *site, const struct hb_conflict *conflict)
{
	const struct hb_mover *culprit = conflict->culprit;
	const struct hb_mover *victim = conflict->victim;

	if (!culprit || culprit->kind != HB_MOVE_PROCESS || culprit->load < HB_BUSY_LOAD ||
	    !victim->rank || hb_cpuset_equal(&culprit->old_cpus, &site->online) ||
	    hb_cpuset_equal(&victim->old_cpus, &site->online))
		return;

	struct hb_cpuset common = hb_cpuset_and(&culprit->old_cpus, &victim->old_cpus);
	hb_add_note(site, HB_NOTE_SHARED_CORES, victim->rank,
		    hb_site_text(site,
				 "Both %s and the busy process %s (%d) are bound to CPU%s %s.",
				 hb_rank_title(victim->rank).text, hb_printable(culprit->name).text,
				 site->trace->threads.items[culprit->thread].tid,
				 hb_cpuset_count(&common) > 1 ? "s" : "",
				 hb_cpuset_label(&common).text));
}

static int64_t size_of_rank(const struct hb_mover *mover)
{
	return mover && mover->rank ? (int64_t)mover->rank->distinct.nr : 0;
}

static int settle(struct hb_site *site, struct hb_conflict *conflict, int round)
{
	struct hb_mover *victim = conflict->victim;

	note_tenant(site, conflict);
	if (conflict->remedy == HB_REMEDY_NONE || conflict->remedy == HB_REMEDY_OWN_OVERHEAD ||
	    hb_is_settled(site, conflict))
		return 0;
	if (!hb_has_effort_left(site, (int64_t)EFFORT_A_ROUND * (round + 1)))
		return 0;
	conflict->is_tried = true;
	site->effort += EFFORT_A_TRY + 2 * (size_of_rank(victim) + size_of_rank(conflict->culprit));

	const char *reason = reason_for(site, conflict);
	if (conflict->remedy == HB_REMEDY_SPREAD)
		HB_TRY(spread(site, conflict, reason));
	if (conflict->remedy == HB_REMEDY_MOVE_CULPRIT && !conflict->culprit->is_exiled)
		HB_TRY(hb_exile(site, conflict->culprit, victim->rank ? &hb_no_cpus : &victim->cpus,
				reason));

	/* Every CPU has its small kernel chores, so only a culprit that matters is fled from. */
	if (hb_is_settled(site, conflict) || conflict->remedy == HB_REMEDY_SPREAD ||
	    (!conflict->is_leading && finding_of(site, conflict)->nr_other_culprits > 0))
		return 0;
	evacuate(site, conflict, reason);
	return 0;
}

/* The CPUs of hot threads that a driver struck, or that are newly pinned and cannot dodge one. */
static struct hb_cpuset exposed_cpus(const struct hb_site *site, uint32_t *finding)
{
	struct hb_cpuset cpus = { 0 };

	*finding = HB_NONE;
	HB_EACH(conflict, &site->conflicts) {
		if (conflict->culprit && conflict->culprit->role == HB_AS_DRIVER &&
		    conflict->culprit->kind != HB_MOVE_IRQ && conflict->victim->rank &&
		    hb_is_settled(site, conflict)) {
			cpus = hb_cpuset_or(&cpus, &conflict->victim->cpus);
			*finding = *finding == HB_NONE ? conflict->finding : *finding;
		}
	}
	HB_EACH(each, &site->movers) {
		const struct hb_mover *mover = *each;

		if (mover->is_hot && hb_cpuset_count(&mover->cpus) == 1 &&
		    !hb_cpuset_equal(&mover->cpus, &mover->old_cpus)) {
			cpus = hb_cpuset_or(&cpus, &mover->cpus);
			*finding = *finding == HB_NONE ? mover->finding : *finding;
		}
	}
	return cpus;
}

static int exile_if_exposed(struct hb_site *site, struct hb_mover *mover)
{
	struct hb_cpuset exposed = exposed_cpus(site, &site->finding);

	if (mover->is_exiled || !hb_cpuset_overlap(&mover->cpus, &exposed))
		return 0;
	return hb_exile(site, mover, &hb_no_cpus,
			"the driver's other threads could preempt the job on the same CPUs");
}

/* Any device's driver threads can land on any CPU, so moving the one that struck is not enough. */
static int exile_other_drivers(struct hb_site *site)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;
	struct hb_mover *mover;

	for (uint32_t i = HB_IDLE_THREAD + 1; i < site->trace->threads.nr; i++) {
		if (hb_driver_id_in(hb_thread_name(site->trace, i)) == HB_UNKNOWN)
			continue;
		HB_TRY(hb_thread_mover(site, i, &mover));
		HB_TRY(exile_if_exposed(site, mover));
	}
	for (size_t i = 0; snapshot && i < snapshot->workqueues.nr; i++) {
		const char *name = snapshot->workqueues.items[i].name;

		if (!name || hb_driver_id_in(name) == HB_UNKNOWN)
			continue;
		HB_TRY(hb_workqueue_mover(site, name, &mover));
		HB_TRY(exile_if_exposed(site, mover));
	}
	return 0;
}

/* A culprit that strikes several threads is worth all of their findings. */
static int weigh_conflicts(struct hb_site *site)
{
	struct hb_map seen = { 0 };
	int status = 0;

	HB_EACH(conflict, &site->conflicts) {
		const struct hb_finding *finding = finding_of(site, conflict);
		uint64_t key = (uintptr_t)conflict->culprit;

		if (status < 0 || !conflict->culprit || !conflict->is_leading ||
		    hb_map_get(&seen, key) == conflict->finding)
			continue;
		conflict->culprit->harm_ns +=
			finding->device == HB_NONE
				? finding->cost_ns
				: hb_max(finding->gain.span_ns, finding->joint_gain_ns);
		status = hb_map_put(&seen, key, conflict->finding);
	}
	hb_map_free(&seen);
	return status;
}

static int compare_conflicts(const void *left, const void *right)
{
	const struct hb_conflict *a = left;
	const struct hb_conflict *b = right;
	int by_harm = hb_compare(b->culprit ? b->culprit->harm_ns : 0,
				 a->culprit ? a->culprit->harm_ns : 0);

	return by_harm ? by_harm : hb_compare(a->number, b->number);
}

int hb_settle_conflicts(struct hb_site *site)
{
	HB_TRY(weigh_conflicts(site));
	HB_EACH(conflict, &site->conflicts)
		conflict->number = (uint32_t)(conflict - site->conflicts.items);
	HB_SORT(&site->conflicts, compare_conflicts);
	/*
	 * Victims that have to flee go first: that takes no CPU from anybody, and may leave other
	 * culprits behind. The last round is for what later moves made possible, or undid.
	 */
	for (int round = 0; round < 3; round++) {
		HB_EACH(conflict, &site->conflicts) {
			site->finding = conflict->finding;
			if (round > 0 || conflict->remedy == HB_REMEDY_MOVE_VICTIM)
				HB_TRY(settle(site, conflict, round));
		}
	}
	HB_TRY(exile_other_drivers(site));
	site->finding = HB_NONE;
	return site->status;
}
