/*
 * All moves are decided before any command is written, so that a thread gets the same mask in
 * every finding. A launch thread is pinned to its home. A thread with a wide mask only loses CPUs
 * from it, because its children, such as loader workers, would inherit a pin.
 */
#include "analyze/binding.h"
#include "analyze/placement.h"
#include "analyze/remedy.h"
#include "analyze/roles.h"
#include "analyze/say.h"
#include "analyze/settings.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_SEPARATE_COMMANDS 2
#define MAX_MOVED_CULPRITS 64

struct seat {
	uint32_t thread;
	bool is_wide;
	struct hb_cpuset cpus;
};

struct fix {
	struct hb_finding *finding;
	enum hb_remedy remedy;
	uint32_t moved;
	struct hb_cpuset destination;
	bool is_crowded;
};

struct binder {
	const struct hb_job *job;
	const struct hb_trace *trace;
	const struct hb_report *report;
	struct hb_placement *placement;
	HB_VEC(struct fix) fixes;
	HB_VEC(struct seat) seats; /* of victims, and of the dispatchers that they collide with */
};

static struct seat *seat_of(const struct binder *binder, uint32_t thread)
{
	struct seat *seat = binder->seats.items;

	while (seat->thread != thread)
		seat++;
	return seat;
}

static int add_seat(struct binder *binder, uint32_t thread)
{
	const struct hb_party *dispatcher = hb_find_dispatcher(binder->report, thread);
	struct seat seat = { .thread = thread };

	HB_EACH(known, &binder->seats) {
		if (known->thread == thread)
			return 0;
	}
	HB_TRY(hb_placement_home(binder->placement, thread));
	seat.cpus = hb_placement_mask(binder->placement, thread);
	seat.is_wide = hb_cpuset_count(&seat.cpus) > 1 &&
		       !(dispatcher && dispatcher->role == HB_ROLE_LAUNCH);
	return HB_PUSH(&binder->seats, seat);
}

/* Every seated thread has a home already, so this cannot fail. */
static int home_of(const struct binder *binder, uint32_t thread)
{
	return hb_placement_home(binder->placement, thread);
}

static struct hb_cpuset only(int cpu)
{
	struct hb_cpuset one = { 0 };

	hb_cpuset_add(&one, cpu);
	return one;
}

static struct hb_cpuset cpus_for(const struct binder *binder, uint32_t thread)
{
	const struct seat *seat = seat_of(binder, thread);

	return seat->is_wide && hb_cpuset_count(&seat->cpus) > 0 ? seat->cpus
								 : only(home_of(binder, thread));
}

static void keep_off(struct seat *seat, struct hb_cpuset cpus)
{
	seat->cpus = hb_cpuset_without(&seat->cpus, &cpus);
}

static int settle_victim(struct binder *binder, const struct fix *fix)
{
	const struct hb_finding *finding = fix->finding;

	HB_TRY(add_seat(binder, finding->victim.thread));
	if (fix->remedy == HB_REMEDY_SPREAD)
		return add_seat(binder, fix->moved);
	if (fix->remedy != HB_REMEDY_MOVE_VICTIM)
		return 0;
	keep_off(seat_of(binder, finding->victim.thread), finding->cpus);
	HB_TRY(hb_placement_evacuate(binder->placement, finding->victim.thread, &finding->cpus));
	return 0;
}

/* Two wide masks share out what they have in common. */
static void separate(const struct binder *binder, struct seat *a, struct seat *b)
{
	struct hb_cpuset common = hb_cpuset_and(&a->cpus, &b->cpus);
	struct hb_cpuset lower = { 0 };
	int nr_left = hb_cpuset_count(&common) / 2;

	if (!a->is_wide || !b->is_wide) {
		keep_off(a, only(home_of(binder, b->thread)));
		keep_off(b, only(home_of(binder, a->thread)));
		return;
	}
	HB_EACH_CPU(cpu, &common) {
		if (nr_left-- > 0)
			hb_cpuset_add(&lower, cpu);
	}

	bool is_a_lower = home_of(binder, a->thread) < home_of(binder, b->thread);
	keep_off(is_a_lower ? b : a, lower);
	keep_off(is_a_lower ? a : b, hb_cpuset_without(&common, &lower));
}

static void choose_destination(const struct binder *binder, struct fix *fix)
{
	struct hb_cpuset cpus = hb_placement_elsewhere(binder->placement, fix->moved,
						       home_of(binder, fix->finding->victim.thread),
						       &fix->is_crowded);
	int nr_free = hb_cpuset_count(&cpus);
	int nr_taken = nr_free;

	/* Wide masks give up the destination, so leave them at least half. */
	HB_EACH(seat, &binder->seats) {
		if (seat->is_wide)
			nr_taken = (int)hb_max(
				(nr_free + 3) / 4,
				hb_min((int64_t)fix->finding->culprit_threads.nr, nr_free / 2));
	}
	if (fix->is_crowded || fix->remedy == HB_REMEDY_MOVE_IRQ)
		nr_taken = 1;
	fix->destination = hb_placement_quietest(binder->placement, cpus, nr_taken);
	HB_EACH(seat, &binder->seats)
		keep_off(seat, fix->destination);
}

static bool moves_culprit(const struct fix *fix)
{
	return fix->remedy == HB_REMEDY_MOVE_CULPRITS || fix->remedy == HB_REMEDY_MOVE_PARENT ||
	       fix->remedy == HB_REMEDY_MOVE_IRQ;
}

/* Victims settle first, so that no culprit is sent to a CPU that one of them will take. */
static int decide(struct binder *binder, struct hb_report *report)
{
	HB_EACH(finding, &report->findings) {
		struct fix fix = { .finding = finding };

		if (finding->cause != HB_CAUSE_PREEMPTED && finding->cause != HB_CAUSE_INTERRUPT)
			continue;
		fix.remedy = hb_choose_remedy(binder->trace, report, finding, &fix.moved);
		HB_TRY(HB_PUSH(&binder->fixes, fix));
		if (fix.remedy != HB_REMEDY_NONE && fix.remedy != HB_REMEDY_OWN_OVERHEAD)
			HB_TRY(settle_victim(binder, &fix));
	}
	HB_EACH(fix, &binder->fixes) {
		if (fix->remedy == HB_REMEDY_SPREAD)
			separate(binder, seat_of(binder, fix->finding->victim.thread),
				 seat_of(binder, fix->moved));
		else if (moves_culprit(fix))
			choose_destination(binder, fix);
	}
	return 0;
}

static int bind_thread(const struct binder *binder, struct hb_finding *finding, uint32_t thread,
		       struct hb_cpuset cpus)
{
	char list[HB_CPULIST_SIZE];

	if (hb_is_unmovable(binder->trace, thread))
		return 0;
	return hb_add_command(finding, "taskset -pc %s %d", hb_cpuset_format(&cpus, list),
			      binder->trace->threads.items[thread].tid);
}

static int bind_seated(const struct binder *binder, struct hb_finding *finding, uint32_t thread)
{
	return bind_thread(binder, finding, thread, cpus_for(binder, thread));
}

static int bind_culprits(const struct binder *binder, const struct fix *fix)
{
	struct hb_finding *finding = fix->finding;
	bool needs_loop = finding->culprit_threads.nr > MAX_SEPARATE_COMMANDS;
	char tids[MAX_MOVED_CULPRITS * sizeof(" 2147483647")] = "";
	char list[HB_CPULIST_SIZE];
	size_t nr_movable = 0;

	HB_EACH(culprit, &finding->culprit_threads) {
		size_t len = strlen(tids);

		if (hb_find_dispatcher(binder->report, *culprit) ||
		    hb_is_unmovable(binder->trace, *culprit))
			continue;
		if (!needs_loop)
			HB_TRY(bind_thread(binder, finding, *culprit, fix->destination));
		else if (nr_movable++ < MAX_MOVED_CULPRITS)
			snprintf(tids + len, sizeof(tids) - len, " %d",
				 binder->trace->threads.items[*culprit].tid);
	}
	if (nr_movable > MAX_MOVED_CULPRITS)
		HB_TRY(hb_say(finding, "%zu more threads need the same move.",
			      nr_movable - MAX_MOVED_CULPRITS));
	if (!needs_loop)
		return 0;
	return hb_add_command(finding, "for tid in%s; do taskset -pc %s $tid; done", tids,
			      hb_cpuset_format(&fix->destination, list));
}

static int write_irq_move(const struct fix *fix)
{
	struct hb_finding *finding = fix->finding;
	char list[HB_CPULIST_SIZE];

	HB_TRY(hb_add_command(finding, "echo %s > /proc/irq/%" PRId64 "/smp_affinity_list",
			      hb_cpuset_format(&fix->destination, list), finding->culprit.irq));
	return hb_say(
		finding,
		"If the kernel refuses this, the IRQ is managed: keep %s off its CPU instead. "
		"Have irqbalance "
		"leave it alone (--banirq=%" PRId64 "), and move it:",
		hb_printable(finding->victim.name).text, finding->culprit.irq);
}

static bool runs_the_job(const struct binder *binder, const char *unit)
{
	HB_EACH(party, &binder->report->dispatchers) {
		const struct hb_snapshot_thread *facts =
			binder->trace->threads.items[party->thread].inherited;

		if (facts && strcmp(hb_unit_of(facts->cgroup).text, unit) == 0)
			return true;
	}
	return false;
}

/* A unit's name is another program's text, so it goes in the words and not in a command. */
static int say_lasting_move(const struct binder *binder, const struct fix *fix)
{
	struct hb_finding *finding = fix->finding;
	struct hb_label unit = hb_unit_of(finding->cgroup);
	char list[HB_CPULIST_SIZE];

	if (unit.text[0] ? runs_the_job(binder, unit.text)
			 : !hb_is_known_service(binder->trace, finding->culprit.thread))
		return 0;
	return hb_say(finding, "For a lasting fix, set CPUAffinity%s%s (or AllowedCPUs) in %s.",
		      moves_culprit(fix) ? "=" : "",
		      moves_culprit(fix)
			      ? hb_printable(hb_cpuset_format(&fix->destination, list)).text
			      : "",
		      unit.text[0] ? unit.text : "the systemd unit that runs it");
}

/* What else the reader should know before the commands. */
static int say_background(const struct binder *binder, const struct fix *fix)
{
	struct hb_finding *finding = fix->finding;
	const char *omp_bind = hb_setting(binder->job, finding->victim.thread, "OMP_PROC_BIND");
	const struct hb_thread *threads = binder->trace->threads.items;

	if (finding->cause != HB_CAUSE_PREEMPTED)
		return 0;
	if (hb_is_real_time(binder->trace, finding->culprit.thread))
		HB_TRY(hb_say(finding, "%s is a real-time thread, which no nice value holds back.",
			      hb_printable(finding->culprit.name).text));
	if (omp_bind && strcasecmp(omp_bind, "false") != 0 &&
	    threads[finding->culprit.thread].pid == threads[finding->victim.thread].pid)
		HB_TRY(hb_say(finding, "OMP_PROC_BIND is set: it pins the main thread, and threads "
				       "started later inherit the pin. Try without it."));
	return say_lasting_move(binder, fix);
}

static int write_culprit_move(const struct binder *binder, const struct fix *fix)
{
	struct hb_finding *finding = fix->finding;

	if (hb_cpuset_count(&fix->destination) == 0)
		return hb_say(
			finding,
			"It may use no other CPU, so binding will not help until it has more.");
	if (fix->is_crowded)
		HB_TRY(hb_say(finding, "Every other CPU runs a thread of the job, so this may only "
				       "move the cost."));
	if (fix->remedy == HB_REMEDY_MOVE_IRQ)
		return write_irq_move(fix);

	HB_TRY(say_background(binder, fix));
	HB_TRY(bind_seated(binder, finding, finding->victim.thread));
	if (fix->remedy == HB_REMEDY_MOVE_PARENT) {
		HB_TRY(bind_thread(binder, finding, fix->moved, fix->destination));
		HB_TRY(hb_say(finding, "%s starts it each time and passes on its CPUs.",
			      hb_printable(hb_thread_name(binder->trace, fix->moved)).text));
	} else {
		HB_TRY(bind_culprits(binder, fix));
	}
	return hb_say(finding, "Put them on different CPUs:");
}

static bool intersect(struct hb_cpuset a, struct hb_cpuset b)
{
	a = hb_cpuset_and(&a, &b);
	return hb_cpuset_count(&a) > 0;
}

static int write_victim_move(const struct binder *binder, struct hb_finding *finding)
{
	struct hb_cpuset cpus = cpus_for(binder, finding->victim.thread);

	if (intersect(cpus, finding->cpus))
		return hb_say(finding, "It cannot be moved, and no spare CPU is free of it, so "
				       "binding will not help.");
	if (!intersect(cpus, binder->trace->cpus))
		HB_TRY(hb_say(finding, "The trace does not show how busy the other CPUs are."));
	HB_TRY(bind_seated(binder, finding, finding->victim.thread));
	return hb_say(finding, "It cannot be moved for good, so move %s away from it:",
		      hb_printable(finding->victim.name).text);
}

static int write_spread(const struct binder *binder, const struct fix *fix)
{
	struct hb_finding *finding = fix->finding;

	if (intersect(cpus_for(binder, finding->victim.thread), cpus_for(binder, fix->moved)))
		return hb_say(finding, "The job needs both threads, and there is no spare CPU for "
				       "either: give the job more CPUs.");
	HB_TRY(bind_seated(binder, finding, finding->victim.thread));
	HB_TRY(bind_seated(binder, finding, fix->moved));
	return hb_say(finding, "The job needs both threads. Put them on different CPUs:");
}

static int write_fix(const struct binder *binder, const struct fix *fix)
{
	switch (fix->remedy) {
	case HB_REMEDY_NONE:
		return hb_say(
			fix->finding,
			"It comes with any CPU that the thread uses, so binding will not help.");
	case HB_REMEDY_OWN_OVERHEAD:
		return hb_say(fix->finding,
			      "That is the recorder, so it ends with the recording. Start 'hbtrace "
			      "record' under taskset, on CPUs that the job does not use.");
	case HB_REMEDY_MOVE_VICTIM:
		HB_TRY(say_background(binder, fix));
		return write_victim_move(binder, fix->finding);
	case HB_REMEDY_SPREAD:
		HB_TRY(say_background(binder, fix));
		return write_spread(binder, fix);
	default:
		return write_culprit_move(binder, fix);
	}
}

int hb_advise_binding(const struct hb_job *job, struct hb_report *report)
{
	struct binder binder = { .job = job,
				 .trace = job->trace,
				 .report = report,
				 .placement = hb_placement_new(job, report) };
	int status = binder.placement ? decide(&binder, report) : -ENOMEM;

	for (size_t i = 0; status == 0 && i < binder.fixes.nr; i++)
		status = write_fix(&binder, &binder.fixes.items[i]);
	hb_placement_free(binder.placement);
	free(binder.fixes.items);
	free(binder.seats.items);
	return status;
}
