/*
 * Bad bindings of the job itself. Each is noted, and mended only where it can explain Free: a
 * layout that costs nothing is not worth the risk of a change.
 */
#include "analyze/plan/site.h"
#include "analyze/settings.h"

#include <inttypes.h>

#define FAR_PERCENT 50
#define WANDERING_PERCENT 20
#define FEWEST_NODE_CHANGES 4
#define MAX_PINS 4
/* The share of its span that a rank must lose to its own work before it changes node. */
#define SLOW_PERCENT 5

/* How a rank's hot threads spent their time. */
struct habits {
	int64_t total_ns;
	int64_t far_ns;
	int64_t at_home_ns; /* on the node that had the most */
	int64_t nr_node_changes;
	int home_cpu;
};

static struct habits habits_of(struct hb_site *site, const struct hb_site_rank *rank)
{
	struct habits habits = { .home_cpu = rank->lead->home_cpu };
	int64_t by_node_ns[HB_MAX_CPUS] = { 0 };

	HB_EACH(mover, &rank->hot) {
		struct hb_trail trail = hb_follow_thread(site, (*mover)->thread);

		habits.total_ns += trail.total_ns;
		habits.nr_node_changes += trail.nr_node_changes;
		HB_EACH_CPU(cpu, &trail.cpus) {
			int64_t *node_ns = &by_node_ns[site->cpus[cpu].node];

			*node_ns += site->spent_ns[cpu];
			if (*node_ns > habits.at_home_ns) {
				habits.at_home_ns = *node_ns;
				habits.home_cpu = cpu;
			}
			if (!hb_cpuset_has(&rank->device_cpus, cpu))
				habits.far_ns += site->spent_ns[cpu];
		}
	}
	return habits;
}

bool hb_has_fixed_thread(const struct hb_site_rank *rank)
{
	HB_EACH(mover, &rank->hot) {
		if ((*mover)->is_fixed)
			return true;
	}
	return false;
}

int hb_fewest_for_rank(const struct hb_site_rank *rank)
{
	struct hb_cpuset cpus = hb_rank_cpus(rank);

	return (int)hb_min(hb_max((int64_t)rank->hot.nr, 2), hb_cpuset_count(&cpus));
}

void hb_rehouse(struct hb_site *site, struct hb_site_rank *rank, const struct hb_cpuset *cpus,
		const char *reason)
{
	struct hb_cpuset elsewhere = hb_cpuset_without(&site->online, cpus);
	struct hb_mover *pinned[MAX_PINS];
	size_t nr_pinned = 0;

	HB_EACH(mover, &rank->distinct) {
		if ((*mover)->is_leaf && !(*mover)->is_exiled && nr_pinned < MAX_PINS &&
		    !hb_cpuset_overlap(&(*mover)->cpus, &rank->lead->cpus))
			pinned[nr_pinned++] = *mover;
	}
	HB_EACH(mover, &rank->distinct) {
		if ((*mover)->is_exiled || (*mover)->is_fixed ||
		    !hb_cpuset_overlap(cpus, &(*mover)->allowed))
			continue;
		hb_assign(site, *mover, cpus, reason);
		(*mover)->share = hb_cpuset_count(cpus);
	}
	for (size_t i = 0; i < nr_pinned; i++)
		hb_set_apart(site, pinned[i], &elsewhere, reason);
}

/* Whether @cpus hold @rank, beside the ranks that are confined to them already. */
static bool has_room(const struct hb_site *site, const struct hb_site_rank *rank,
		     const struct hb_cpuset *cpus)
{
	int demand = (int)hb_max(hb_rank_demand(rank, &site->online), hb_fewest_for_rank(rank));

	HB_EACH(other, &site->ranks)
		demand += *other == rank ? 0 : hb_rank_demand(*other, cpus);
	return demand <= hb_cpuset_count(cpus);
}

/* What it has now, or else its share of @node among the ranks whose devices are there. */
static int width_on(const struct hb_site *site, const struct hb_site_rank *rank,
		    const struct hb_cpuset *node)
{
	struct hb_cpuset before = hb_rank_range(rank);
	int nr_ranks = 1;

	HB_EACH(other, &site->ranks)
		nr_ranks += *other != rank && hb_cpuset_overlap(&(*other)->device_cpus, node);
	return (int)hb_min(hb_cpuset_count(&before), hb_max(hb_cpuset_count(node) / nr_ranks,
							    hb_rank_demand(rank, &site->online)));
}

/* Averages hide the bursts of a loader or a checkpoint, so no rank goes into a tight spot. */
static bool relocate(struct hb_site *site, struct hb_site_rank *rank, const struct hb_cpuset *node,
		     const char *reason)
{
	struct hb_cpuset cpus = hb_rank_range(rank);
	struct hb_wish wish = { .mover = rank->lead,
				.count = width_on(site, rank, node),
				.avoided = hb_cpuset_without(&site->online, node),
				.is_for_rank = true,
				.is_optional = true };
	int64_t fewest = hb_max(hb_fewest_for_rank(rank), wish.count - wish.count / 4);

	if (hb_has_fixed_thread(rank))
		return false;

	struct hb_trial trial = hb_begin_trial(site);
	cpus = hb_cpuset_and(&cpus, node);
	if (hb_cpuset_count(&cpus) < fewest || !has_room(site, rank, &cpus))
		cpus = hb_find_room(site, &wish);
	hb_rehouse(site, rank, &cpus, reason);
	return hb_end_trial(site, trial, hb_cpuset_count(&cpus) >= fewest);
}

static bool is_slow(const struct hb_site_rank *rank)
{
	return rank->slow_ns > rank->span_ns / 100 * SLOW_PERCENT;
}

static void check_nodes(struct hb_site *site, struct hb_site_rank *rank)
{
	struct habits habits = habits_of(site, rank);
	bool has_device = !hb_cpuset_is_empty(&rank->device_cpus);
	struct hb_cpuset node = has_device ? rank->device_cpus : hb_node_of(site, habits.home_cpu);
	int64_t away_ns = has_device ? habits.far_ns : habits.total_ns - habits.at_home_ns;
	bool wanders = habits.nr_node_changes >= FEWEST_NODE_CHANGES &&
		       away_ns > habits.total_ns / 100 * WANDERING_PERCENT;
	bool is_far = has_device && away_ns > habits.total_ns / 100 * FAR_PERCENT;
	struct hb_label title = hb_rank_title(rank);
	const char *fact;

	if (is_far && !wanders)
		fact = hb_site_text(
			site, "ran %s of the time away from its device, which is on CPUs %s",
			hb_percent(away_ns, habits.total_ns).text, hb_cpuset_label(&node).text);
	else if (wanders)
		fact = hb_site_text(
			site,
			"changed NUMA node %" PRId64 " times, and ran %s of the time away from %s",
			habits.nr_node_changes, hb_percent(away_ns, habits.total_ns).text,
			has_device ? "its device" : "its usual one");
	else
		return;
	hb_add_note(site, wanders ? HB_NOTE_WANDERING : HB_NOTE_FAR, rank,
		    hb_site_text(site, "The dispatch threads of %s %s.", title.text, fact));
	if (!is_slow(rank))
		return;
	if (relocate(site, rank, &node, hb_site_text(site, "%s %s", title.text, fact)))
		hb_add_note(
			site, HB_NOTE_ASSUMED, NULL,
			hb_site_text(
				site,
				"A rank that is kept to one node leaves its memory where it "
				"is until it restarts. The prediction has no gain for that move."));
	else
		hb_add_note(site, HB_NOTE_LEFT, rank,
			    hb_site_text(site, "There is no room for %s on CPUs %s%s.", title.text,
					 hb_cpuset_label(&node).text,
					 hb_cpuset_overlap(&node, &rank->lead->allowed)
						 ? ""
						 : ": its cpuset has none of them"));
}

bool hb_widen_rank(struct hb_site *site, struct hb_mover *crowded, const char *reason)
{
	struct hb_wish wish = { .mover = crowded, .avoided = crowded->cpus };
	int nr_missing =
		hb_rank_demand(crowded->rank, &crowded->cpus) - hb_cpuset_count(&crowded->cpus);

	if (crowded->is_fixed || nr_missing <= 0 ||
	    hb_cpuset_within(&crowded->cpus, &site->isolated))
		return false;
	wish.count = nr_missing;

	struct hb_cpuset more = hb_find_room(site, &wish);
	struct hb_cpuset cpus = hb_cpuset_or(&crowded->cpus, &more);
	if (!hb_cpuset_is_empty(&more))
		hb_assign_alike(site, crowded, &cpus, reason);
	return hb_cpuset_count(&more) == nr_missing;
}

static const char *pinning_variable(const struct hb_site *site, const struct hb_site_rank *rank)
{
	static const char *const names[] = { "OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "KMP_AFFINITY",
					     "OMP_PLACES" };
	static const char *const off[] = { "[Ff][Aa][Ll][Ss][Ee]", "*none*", "*disabled*", "",
					   NULL };

	for (size_t i = 0; i < HB_COUNT(names); i++) {
		const char *value = hb_setting(site->job, rank->lead->thread, names[i]);

		if (value)
			return hb_matches_any(off, value) ? NULL : names[i];
	}
	return NULL;
}

static void check_inheritance(struct hb_site *site, struct hb_site_rank *rank)
{
	const struct hb_cpuset *mask = &rank->lead->cpus;
	const char *variable = pinning_variable(site, rank);
	struct hb_cpuset core = { 0 };
	int nr_heirs = 0;

	hb_cpuset_add(&core, rank->lead->home_cpu);
	core = hb_cores_of(site, &core);
	HB_EACH(mover, &rank->distinct)
		nr_heirs += *mover != rank->lead && hb_cpuset_equal(&(*mover)->cpus, mask) &&
			    ((*mover)->is_hot || (*mover)->load >= HB_ACTIVE_LOAD);
	if (rank->lead->is_assumed || !hb_cpuset_within(mask, &core) ||
	    nr_heirs < (variable ? 1 : 2) || hb_rank_demand(rank, mask) <= hb_cpuset_count(mask) ||
	    hb_cpuset_within(&rank->lead->allowed, mask))
		return;

	const char *fact =
		hb_site_text(site,
			     "%s pinned the main thread of %s to CPU %s, and %d more "
			     "busy thread%s inherited that",
			     variable ? variable : "Something", hb_rank_title(rank).text,
			     hb_cpuset_label(mask).text, nr_heirs, nr_heirs == 1 ? "" : "s");
	hb_add_note(site, HB_NOTE_INHERITED_MASK, rank,
		    hb_site_text(site, "%s.%s", fact,
				 variable ? " Unset it, or it pins them again at the next launch."
					  : ""));
	if (rank->is_struck || is_slow(rank))
		hb_widen_rank(site, rank->lead, fact);
}

static void check_isolation(struct hb_site *site, const struct hb_site_rank *rank)
{
	const struct hb_cpuset *mask = &rank->lead->cpus;

	if (hb_cpuset_count(mask) > 1 && hb_cpuset_within(mask, &site->isolated) &&
	    hb_rank_demand(rank, mask) > 1)
		hb_add_note(site, HB_NOTE_ISOLATED_RANGE, rank,
			    hb_site_text(
				    site,
				    "The range of %s, %s, is on isolated CPUs. The kernel does not "
				    "spread threads over those, so they pile up on one.",
				    hb_rank_title(rank).text, hb_cpuset_label(mask).text));
}

int hb_mend_layout(struct hb_site *site)
{
	HB_EACH(rank, &site->ranks) {
		hb_check_sharing(site, *rank);
		check_isolation(site, *rank);
	}
	HB_EACH(rank, &site->ranks)
		check_inheritance(site, *rank);
	HB_EACH(rank, &site->ranks)
		check_nodes(site, *rank);
	return site->status;
}
