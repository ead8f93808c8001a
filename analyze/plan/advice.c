/* Words each collision's share of the plan, so that the commands of one report agree. */
#include "analyze/plan/site.h"
#include "analyze/report/sentence.h"
#include "analyze/roles.h"
#include "analyze/say.h"
#include "analyze/settings.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_COMMANDS 4
#define FEWEST_IN_LOOP 3
#define MAX_IN_LOOP 64

struct fix {
	struct hb_site *site;
	struct hb_finding *finding;
	const struct hb_conflict *leading;
	bool *is_needed;	   /* by move */
	struct hb_lists conflicts; /* these two by finding */
	struct hb_lists movers;
};

static void need(const struct fix *fix, const struct hb_mover *mover)
{
	/* The moves of a rank are all needed, or none. */
	if (!mover || mover->move == HB_NONE || fix->is_needed[mover->move])
		return;
	fix->is_needed[mover->move] = true;
	/* A move of a whole process would undo the pins inside it. */
	for (size_t i = 0; mover->rank && i < mover->rank->movers.nr; i++) {
		const struct hb_mover *other = mover->rank->movers.items[i];

		if (other->move != HB_NONE)
			fix->is_needed[other->move] = true;
	}
}

static bool are_alike(const struct hb_move *a, const struct hb_move *b)
{
	return a->kind == b->kind && a->cpus == b->cpus;
}

static int add_workqueue_command(const struct fix *fix, const struct hb_move *move)
{
	struct hb_cpuset cpus = hb_cpuset_of(move->cpus);
	char mask[HB_CPULIST_SIZE];
	char path[PATH_MAX];

	/* It is the constant for all of them, or a driver's name that hb_driver_id_in() took. */
	return hb_add_command(fix->finding, "echo %s > %s", hb_cpuset_format_mask(&cpus, mask),
			      hb_workqueue_path(move->name, path));
}

/* One line for the needed move at @first and for those after it that are alike. */
static int add_command(const struct fix *fix, size_t first)
{
	const struct hb_plan *plan = fix->site->plan;
	const struct hb_move *move = &plan->moves.items[first];
	const char *flags = move->kind == HB_MOVE_PROCESS ? "-apc" : "-pc";
	char ids[MAX_IN_LOOP * sizeof(" 2147483647")] = "";
	size_t members[MAX_IN_LOOP];
	size_t nr = 0;

	fix->is_needed[first] = false;
	if (move->kind == HB_MOVE_WORKQUEUE)
		return add_workqueue_command(fix, move);
	for (size_t i = first; i < plan->moves.nr && nr < MAX_IN_LOOP; i++) {
		if ((i == first || fix->is_needed[i]) && are_alike(move, &plan->moves.items[i]))
			members[nr++] = i;
	}
	if (nr < FEWEST_IN_LOOP)
		return move->kind == HB_MOVE_IRQ
			       ? hb_add_command(fix->finding,
						"echo %s > /proc/irq/%" PRId64 "/smp_affinity_list",
						move->cpus, move->irq)
			       : hb_add_command(fix->finding, "taskset %s %s %" PRId64, flags,
						move->cpus, move->tid);
	for (size_t i = 0; i < nr; i++) {
		const struct hb_move *member = &plan->moves.items[members[i]];

		snprintf(ids + strlen(ids), sizeof(ids) - strlen(ids), " %" PRId64,
			 move->kind == HB_MOVE_IRQ ? member->irq : member->tid);
		fix->is_needed[members[i]] = false;
	}
	if (move->kind == HB_MOVE_IRQ)
		return hb_add_command(
			fix->finding,
			"for irq in%s; do echo %s > /proc/irq/$irq/smp_affinity_list; done", ids,
			move->cpus);
	return hb_add_command(fix->finding, "for tid in%s; do taskset %s %s $tid; done", ids, flags,
			      move->cpus);
}

/* Half of the moves could be worse than none, so a long list is left to `bind`. */
static int add_commands(const struct fix *fix, const char *introduction)
{
	const struct hb_site *site = fix->site;
	uint32_t index = fix->leading->finding;
	size_t nr_needed = 0;

	memset(fix->is_needed, 0, site->plan->moves.nr * sizeof(bool));
	HB_EACH_LISTED(i, &fix->conflicts, index) {
		const struct hb_conflict *conflict = &site->conflicts.items[i];

		if (hb_is_settled(site, conflict)) {
			need(fix, conflict->victim);
			need(fix, conflict->culprit);
		}
	}
	HB_EACH_LISTED(i, &fix->movers, index)
		need(fix, site->movers.items[i]);
	for (size_t i = 0; i < site->plan->moves.nr; i++)
		nr_needed += fix->is_needed[i];
	for (size_t i = 0; i < site->plan->moves.nr && fix->finding->commands.nr <= MAX_COMMANDS;
	     i++) {
		if (fix->is_needed[i])
			HB_TRY(add_command(fix, i));
	}
	if (nr_needed == 0)
		return hb_say(fix->finding,
			      "By the end of the recording they were on different CPUs.");
	if (fix->finding->commands.nr <= MAX_COMMANDS)
		return hb_say(fix->finding, "%s:", introduction);
	while (fix->finding->commands.nr > 0)
		free(fix->finding->commands.items[--fix->finding->commands.nr]);
	HB_TRY(hb_say(fix->finding, "%s.", introduction));
	return hb_say(fix->finding,
		      "That takes %zu moves: run this again with --plan FILE, and then 'hbtrace "
		      "bind FILE'.",
		      nr_needed);
}

static bool runs_the_job(const struct hb_site *site, const char *unit)
{
	HB_EACH(rank, &site->ranks) {
		const struct hb_snapshot_thread *facts =
			site->trace->threads.items[(*rank)->lead->thread].inherited;

		if (facts && strcmp(hb_unit_of(facts->cgroup).text, unit) == 0)
			return true;
	}
	return false;
}

/* A unit's name is another program's text, so it goes in the words and not in a command. */
static int say_lasting_move(const struct fix *fix)
{
	const struct hb_mover *culprit = fix->leading->culprit;
	struct hb_label unit = hb_unit_of(fix->finding->cgroup);
	bool is_moved = culprit && culprit->is_exiled;

	if (unit.text[0] ? runs_the_job(fix->site, unit.text)
			 : !hb_is_known_service(fix->site->trace, fix->finding->culprit.thread))
		return 0;

	struct hb_label setting =
		is_moved ? hb_label_of("CPUAffinity=%s", hb_cpuset_label(&culprit->cpus).text)
			 : hb_label_of("CPUAffinity");
	if (unit.text[0])
		return hb_say(fix->finding, "For a lasting fix, set %s (or AllowedCPUs) in %s.",
			      setting.text, unit.text);
	return hb_say(
		fix->finding,
		"For a lasting fix, set %s (or AllowedCPUs) in the systemd unit that runs it.",
		setting.text);
}

/* What else the reader should know before the commands. */
static int say_background(const struct fix *fix)
{
	const struct hb_site *site = fix->site;
	struct hb_finding *finding = fix->finding;
	const char *omp_bind = hb_setting(site->job, finding->victim.thread, "OMP_PROC_BIND");
	const struct hb_thread *threads = site->trace->threads.items;

	if (finding->cause != HB_CAUSE_PREEMPTED)
		return 0;
	if (hb_is_real_time(site->trace, finding->culprit.thread))
		HB_TRY(hb_say(finding, "%s is a real-time thread, which no nice value holds back.",
			      hb_printable(finding->culprit.name).text));
	if (omp_bind && strcasecmp(omp_bind, "false") != 0 &&
	    threads[finding->culprit.thread].pid == threads[finding->victim.thread].pid)
		HB_TRY(hb_say(finding, "OMP_PROC_BIND is set: it pins the main thread, and threads "
				       "started later inherit the pin. Try without it."));
	return hb_is_settled(site, fix->leading) ? say_lasting_move(fix) : 0;
}

static int say_settled(const struct fix *fix)
{
	const struct hb_conflict *conflict = fix->leading;
	const struct hb_mover *culprit = conflict->culprit;

	HB_TRY(say_background(fix));
	if (conflict->remedy == HB_REMEDY_MOVE_VICTIM)
		return add_commands(fix,
				    hb_tr(HB_ENGLISH,
					  culprit && culprit->is_barred
						  ? "It is not to be moved, so move %s away from it"
						  : "It cannot be moved, so move %s away from it",
					  hb_printable(fix->finding->victim.name).text)
					    .text);
	if (conflict->remedy == HB_REMEDY_MOVE_CULPRIT && !culprit->is_exiled)
		return add_commands(fix, HB_N("Put them on different CPUs"));
	if (conflict->is_by_parent)
		HB_TRY(hb_say(fix->finding, "%s starts it each time and passes on its CPUs.",
			      hb_printable(culprit->name).text));
	if (conflict->remedy == HB_REMEDY_SPREAD)
		HB_TRY(hb_say(fix->finding, "The job needs both threads."));
	if (culprit->kind == HB_MOVE_WORKQUEUE)
		return add_commands(
			fix,
			HB_N("A kworker goes where its workqueue's mask lets it, so narrow that"));
	if (culprit->kind != HB_MOVE_IRQ)
		return add_commands(fix, HB_N("Put them on different CPUs"));
	HB_TRY(hb_say(
		fix->finding,
		"If the kernel refuses the move, the IRQ is managed: with --leave irq:%" PRId64
		", %s is moved instead.",
		culprit->irq, hb_printable(fix->finding->victim.name).text));
	return add_commands(fix, hb_tr(HB_ENGLISH,
				       "Have irqbalance leave it alone (--banirq=%" PRId64
				       "), and move it",
				       culprit->irq)
					 .text);
}

static const char *why_left(const struct hb_conflict *conflict)
{
	bool is_barred =
		conflict->victim->is_barred || (conflict->culprit && conflict->culprit->is_barred);

	if (is_barred && conflict->remedy != HB_REMEDY_NONE &&
	    conflict->remedy != HB_REMEDY_OWN_OVERHEAD)
		return HB_N("No move that --leave and --only allow would end it.");
	switch (conflict->remedy) {
	case HB_REMEDY_NONE:
		return HB_N(
			"It comes with any CPU that the thread uses, so binding will not help.");
	case HB_REMEDY_OWN_OVERHEAD:
		return HB_RECORDER_ADVICE;
	case HB_REMEDY_MOVE_VICTIM:
		return HB_N("It cannot be moved, and no spare CPU is free of it, so binding will "
			    "not help.");
	case HB_REMEDY_SPREAD:
		return HB_N("The job needs both threads, and there is no spare CPU for either: "
			    "give the job more CPUs.");
	default:
		return HB_N("The job needs every CPU that either of them may use, so binding will "
			    "not help until one of them has another.");
	}
}

static int advise(const struct fix *fix)
{
	struct hb_site *site = fix->site;
	const struct hb_conflict *conflict = fix->leading;

	if (hb_is_settled(site, conflict))
		return say_settled(fix);
	if (conflict->remedy != HB_REMEDY_NONE && conflict->remedy != HB_REMEDY_OWN_OVERHEAD)
		HB_TRY(say_background(fix));
	if (site->is_cut_short && !conflict->is_tried && conflict->remedy > HB_REMEDY_OWN_OVERHEAD)
		return hb_say(
			fix->finding,
			"The plan leaves this for later: there are too many costlier collisions.");

	const struct hb_site_rank *rank = conflict->victim->rank;
	const char *fact = hb_site_text(
		site, "In %s, %s", rank ? hb_rank_title(rank).text : HB_N("a helper of the job"),
		hb_describe_finding(HB_ENGLISH, fix->finding).text);

	hb_add_note(site, HB_NOTE_LEFT, rank,
		    hb_site_text(site, "%s %s", fact, why_left(conflict)));
	return hb_say(fix->finding, "%s", why_left(conflict));
}

static int advise_all(struct fix *fix)
{
	struct hb_site *site = fix->site;

	for (uint32_t i = 0; i < site->conflicts.nr; i++)
		HB_TRY(hb_lists_prepend(&fix->conflicts, site->conflicts.items[i].finding, i));
	for (uint32_t i = 0; i < site->movers.nr; i++)
		HB_TRY(hb_lists_prepend(&fix->movers, site->movers.items[i]->finding, i));
	HB_EACH(conflict, &site->conflicts) {
		fix->finding = &site->report->findings.items[conflict->finding];
		fix->leading = conflict;
		if (conflict->is_leading && !fix->finding->advice)
			HB_TRY(advise(fix));
	}
	return site->status;
}

int hb_advise_binding(struct hb_site *site)
{
	struct fix fix = { .site = site,
			   .is_needed = calloc(site->plan->moves.nr + 1, sizeof(bool)) };
	int status = fix.is_needed ? advise_all(&fix) : -ENOMEM;

	free(fix.is_needed);
	hb_lists_free(&fix.conflicts);
	hb_lists_free(&fix.movers);
	return status;
}
