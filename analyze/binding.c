#include "analyze/binding.h"
#include "analyze/placement.h"
#include "analyze/roles.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define SHORT_LIFE_NS (100 * HB_NS_PER_MS)
#define MAX_MOVED_CULPRITS 8
#define INIT_PID 1

enum remedy {
	NOTHING,
	MOVE_CULPRITS,
	MOVE_PARENT, /* of short-lived culprits, which inherit its mask */
	MOVE_IRQ,
	MOVE_VICTIM,
	SPREAD_DISPATCHERS,
};

struct binder {
	const struct hb_trace *trace;
	const struct hb_report *report;
	struct hb_placement *placement;
};

static const struct hb_thread *thread_at(const struct binder *binder, uint32_t index)
{
	return &binder->trace->threads.items[index];
}

static bool is_dispatcher(const struct binder *binder, uint32_t thread)
{
	HB_EACH(party, &binder->report->dispatchers) {
		if (party->thread == thread)
			return true;
	}
	return false;
}

static bool is_job_process(const struct binder *binder, int32_t pid)
{
	HB_EACH(party, &binder->report->dispatchers) {
		if (thread_at(binder, party->thread)->pid == pid)
			return true;
	}
	return false;
}

static bool is_short_lived(const struct binder *binder, const struct hb_finding *finding)
{
	const struct hb_thread *culprit = thread_at(binder, finding->culprit.thread);

	return culprit->born_ns != HB_UNKNOWN && culprit->died_ns != HB_UNKNOWN &&
	       (finding->culprit_threads.nr > 1 ||
		culprit->died_ns - culprit->born_ns < SHORT_LIFE_NS);
}

/* The nearest ancestor that lived through the births of all culprits, if it is safe to move. */
static uint32_t find_spawner(const struct binder *binder, const struct hb_finding *finding)
{
	const struct hb_thread *culprit = thread_at(binder, finding->culprit.thread);
	struct hb_range births = { culprit->born_ns, culprit->born_ns };

	HB_EACH(each, &finding->culprit_threads) {
		int64_t born_ns = thread_at(binder, *each)->born_ns;

		if (born_ns != HB_UNKNOWN)
			births = (struct hb_range){ hb_min(births.start_ns, born_ns),
						    hb_max(births.end_ns, born_ns) };
	}
	for (uint32_t index = culprit->creator; index != HB_NONE && index != HB_IDLE_THREAD;) {
		const struct hb_thread *ancestor = thread_at(binder, index);

		if (ancestor->born_ns <= births.start_ns &&
		    (ancestor->died_ns == HB_UNKNOWN || ancestor->died_ns > births.end_ns)) {
			/* Whatever init or the job starts later would inherit the narrower mask. */
			bool is_safe = ancestor->tid != INIT_PID && !is_dispatcher(binder, index) &&
				       !hb_is_kernel_thread(binder->trace, index) &&
				       !(ancestor->pid && is_job_process(binder, ancestor->pid));

			return is_safe ? index : HB_NONE;
		}
		index = ancestor->creator;
	}
	return HB_NONE;
}

static enum remedy choose(const struct binder *binder, const struct hb_finding *finding)
{
	if (finding->cause == HB_CAUSE_INTERRUPT) {
		uint32_t index = finding->culprit.interrupt;
		enum hb_interrupt_kind kind = binder->trace->interrupts.items[index].kind;

		/* Timers and IPIs follow a busy thread to any CPU. */
		if (hb_is_cpu_local(binder->trace, index))
			return NOTHING;
		if (kind == HB_INTERRUPT_DEVICE)
			return MOVE_IRQ;
	}
	if (hb_is_unmovable(binder->trace, finding->victim.thread))
		return finding->cause == HB_CAUSE_PREEMPTED &&
				       !hb_is_unmovable(binder->trace, finding->culprit.thread) &&
				       !is_dispatcher(binder, finding->culprit.thread) &&
				       !is_short_lived(binder, finding)
			       ? MOVE_CULPRITS
			       : NOTHING;
	if (finding->cause == HB_CAUSE_INTERRUPT ||
	    hb_is_unmovable(binder->trace, finding->culprit.thread))
		return MOVE_VICTIM;
	if (is_dispatcher(binder, finding->culprit.thread))
		return SPREAD_DISPATCHERS;
	if (is_short_lived(binder, finding))
		return find_spawner(binder, finding) != HB_NONE ? MOVE_PARENT : MOVE_VICTIM;
	return MOVE_CULPRITS;
}

HB_PRINTF(2, 3) static int say(struct hb_finding *finding, const char *format, ...)
{
	char sentence[512];
	char *longer;
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	if (asprintf(&longer, "%s%s%s", finding->advice ? finding->advice : "",
		     finding->advice ? " " : "", sentence) < 0)
		return -ENOMEM;
	free(finding->advice);
	finding->advice = longer;
	return 0;
}

/* Adds "@before CPULIST @between ID@after". */
static int add_command(struct hb_finding *finding, const char *before, const struct hb_cpuset *cpus,
		       const char *between, int64_t id, const char *after)
{
	char list[HB_CPULIST_SIZE];
	char *command;

	if (asprintf(&command, "%s %s %s%" PRId64 "%s", before, hb_cpuset_format(cpus, list),
		     between, id, after) < 0)
		return -ENOMEM;

	int status = HB_PUSH(&finding->commands, command);
	if (status < 0)
		free(command);
	return status;
}

static int bind_thread(const struct binder *binder, struct hb_finding *finding, uint32_t thread,
		       const struct hb_cpuset *cpus)
{
	return add_command(finding, "taskset -pc", cpus, "", thread_at(binder, thread)->tid, "");
}

static int pin_thread(const struct binder *binder, struct hb_finding *finding, uint32_t thread,
		      int cpu)
{
	struct hb_cpuset one = { 0 };

	hb_cpuset_add(&one, cpu);
	return bind_thread(binder, finding, thread, &one);
}

/* Keeps the victim off *@elsewhere, which it may shrink to leave the victim room. */
static int fence_victim(const struct binder *binder, struct hb_finding *finding, int home,
			struct hb_cpuset *elsewhere)
{
	uint32_t victim = finding->victim.thread;
	struct hb_cpuset mask = hb_placement_mask(binder->placement, victim);

	if (hb_is_unmovable(binder->trace, victim))
		return 0;
	if (finding->victim.role == HB_ROLE_LAUNCH || hb_cpuset_count(&mask) <= 1)
		return pin_thread(binder, finding, victim, home);

	/* Children of a pinned thread, such as loader workers, would all share its one CPU. */
	*elsewhere = hb_placement_quietest(binder->placement, *elsewhere,
					   (hb_cpuset_count(elsewhere) + 3) / 4);
	mask = hb_cpuset_without(&mask, elsewhere);
	hb_cpuset_add(&mask, home);
	return bind_thread(binder, finding, victim, &mask);
}

static int move_culprits(const struct binder *binder, struct hb_finding *finding,
			 const struct hb_cpuset *elsewhere)
{
	size_t nr_moved = 0;
	size_t nr_left = 0;

	HB_EACH(culprit, &finding->culprit_threads) {
		if (is_dispatcher(binder, *culprit) || hb_is_unmovable(binder->trace, *culprit))
			continue;
		if (nr_moved++ < MAX_MOVED_CULPRITS)
			HB_TRY(bind_thread(binder, finding, *culprit, elsewhere));
		else
			nr_left++;
	}
	return nr_left ? say(finding, "%zu more threads of that name need the same move.", nr_left)
		       : 0;
}

static int move_away(const struct binder *binder, struct hb_finding *finding, enum remedy remedy,
		     int home)
{
	uint32_t moved =
		remedy == MOVE_PARENT ? find_spawner(binder, finding) : finding->culprit.thread;
	bool is_crowded;
	struct hb_cpuset elsewhere =
		hb_placement_elsewhere(binder->placement, moved, home, &is_crowded);

	if (hb_cpuset_count(&elsewhere) == 0)
		return say(finding,
			   "It may use no other CPU, so binding will not help until it has more.");
	if (is_crowded || remedy == MOVE_IRQ)
		elsewhere = hb_placement_quietest(binder->placement, elsewhere, 1);
	if (is_crowded)
		HB_TRY(say(finding,
			   "Every other CPU runs a thread of the job, so this only moves the "
			   "cost; more CPUs would remove it."));
	HB_TRY(fence_victim(binder, finding, home, &elsewhere));

	if (remedy == MOVE_IRQ) {
		HB_TRY(add_command(finding, "echo", &elsewhere, "> /proc/irq/",
				   finding->culprit.irq, "/smp_affinity_list"));
		return say(finding,
			   "Keep irqbalance off this IRQ (--banirq=%" PRId64
			   "), and move it; if the "
			   "kernel refuses, it is a managed IRQ, so move the thread:",
			   finding->culprit.irq);
	}
	if (remedy == MOVE_PARENT) {
		HB_TRY(bind_thread(binder, finding, moved, &elsewhere));
		return say(finding,
			   "%s starts it each time and passes on its CPUs. Put them on different "
			   "CPUs:",
			   hb_printable(hb_thread_name(binder->trace, moved)).text);
	}
	HB_TRY(move_culprits(binder, finding, &elsewhere));
	return say(finding, "Put them on different CPUs:");
}

static int move_victim(const struct binder *binder, struct hb_finding *finding, int home)
{
	if (hb_cpuset_has(&finding->cpus, home))
		return say(finding,
			   "It cannot be moved, and no spare CPU is free of it, so binding will "
			   "not help.");
	HB_TRY(pin_thread(binder, finding, finding->victim.thread, home));
	return say(finding, "It cannot be moved for good, so move %s to a quiet CPU:",
		   hb_printable(finding->victim.name).text);
}

static int spread(const struct binder *binder, struct hb_finding *finding, int home)
{
	int other = hb_placement_home(binder->placement, finding->culprit.thread);

	HB_TRY(other);
	if (other == home)
		return say(finding,
			   "Both are dispatch threads, and there is no spare CPU for either: give "
			   "the job more CPUs.");
	HB_TRY(pin_thread(binder, finding, finding->victim.thread, home));
	HB_TRY(pin_thread(binder, finding, finding->culprit.thread, other));
	return say(finding, "Both are dispatch threads. Put them on different CPUs:");
}

static int advise(const struct binder *binder, struct hb_finding *finding)
{
	enum remedy remedy = choose(binder, finding);

	if (remedy == NOTHING)
		return say(finding,
			   "It comes with any CPU that the thread uses, so binding will not help.");

	int home = hb_placement_home(binder->placement, finding->victim.thread);
	HB_TRY(home);
	if (remedy == MOVE_VICTIM)
		return move_victim(binder, finding, home);
	return remedy == SPREAD_DISPATCHERS ? spread(binder, finding, home)
					    : move_away(binder, finding, remedy, home);
}

static bool is_about_cpus(const struct hb_finding *finding)
{
	return finding->cause == HB_CAUSE_PREEMPTED || finding->cause == HB_CAUSE_INTERRUPT;
}

static int advise_all(const struct binder *binder, struct hb_report *report)
{
	/* Victims settle first, so that no culprit is sent to a CPU that one of them will take. */
	HB_EACH(finding, &report->findings) {
		if (is_about_cpus(finding) && choose(binder, finding) == MOVE_VICTIM)
			HB_TRY(hb_placement_evacuate(binder->placement, finding->victim.thread,
						     &finding->cpus));
		else if (is_about_cpus(finding))
			HB_TRY(hb_placement_home(binder->placement, finding->victim.thread));
	}
	HB_EACH(finding, &report->findings) {
		if (is_about_cpus(finding))
			HB_TRY(advise(binder, finding));
	}
	return 0;
}

int hb_advise_binding(const struct hb_job *job, struct hb_report *report)
{
	struct binder binder = { job->trace, report, hb_placement_new(job, report) };
	int status = binder.placement ? advise_all(&binder, report) : -ENOMEM;

	hb_placement_free(binder.placement);
	return status;
}
