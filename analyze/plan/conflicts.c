/* Pairs each victim with what has to move so that a culprit no longer meets it. */
#include "analyze/plan/site.h"
#include "analyze/roles.h"
#include "analyze/spawner.h"

#define INIT_PID 1
#define MAX_ANCESTORS 64
/* What meets a thread on this many CPUs, and on most that it used, comes with it. */
#define FEWEST_FOLLOWED_CPUS 3
/* 16 ranks whose dispatch threads all meet a pool of 256 workers have a fifth of this. */
#define MAX_CONFLICTS_FOR_PEERS 65536

struct hb_cpuset hb_culprit_cpus(const struct hb_site *site, const struct hb_conflict *conflict)
{
	const struct hb_mover *culprit = conflict->culprit;

	/* An IRQ that stays fires where it did, whatever its mask allows. */
	if (culprit && !(culprit->kind == HB_MOVE_IRQ && !culprit->is_exiled))
		return culprit->cpus;
	return site->report->findings.items[conflict->finding].cpus;
}

bool hb_is_settled(const struct hb_site *site, const struct hb_conflict *conflict)
{
	const struct hb_mover *victim = conflict->victim;
	struct hb_cpuset cpus = hb_culprit_cpus(site, conflict);

	if (conflict->remedy == HB_REMEDY_NONE || conflict->remedy == HB_REMEDY_OWN_OVERHEAD)
		return false;
	if (!hb_cpuset_overlap(&victim->cpus, &cpus))
		return true;
	/* Threads that were crowded together no longer meet once each can have a CPU. */
	return conflict->remedy == HB_REMEDY_SPREAD && conflict->culprit->rank == victim->rank &&
	       !hb_cpuset_overlap(&victim->cpus, &site->isolated) &&
	       hb_cpuset_count(&victim->cpus) > hb_cpuset_count(&victim->old_cpus) &&
	       hb_rank_demand(victim->rank, &victim->cpus) <= hb_cpuset_count(&victim->cpus);
}

/* Whatever init or the job's launcher starts later would inherit the narrower mask. */
static bool starts_the_job(const struct hb_site *site, int32_t pid)
{
	HB_EACH(rank, &site->ranks) {
		uint32_t at = (*rank)->lead->thread;

		for (int i = 0; pid && at != HB_NONE && i < MAX_ANCESTORS; i++) {
			int32_t parent_pid = site->trace->threads.items[at].parent_pid;

			if (parent_pid == pid)
				return true;
			at = hb_leader_of(site, parent_pid);
		}
	}
	return pid == INIT_PID;
}

static int add(struct hb_site *site, struct hb_conflict conflict)
{
	struct hb_mover *culprit = conflict.culprit;

	/* Moving an unbound culprit is safe, and trusting that it is pinned is not. */
	if (culprit && culprit->is_assumed && !culprit->is_fixed && !culprit->rank)
		culprit->cpus = culprit->old_cpus = culprit->allowed;
	if (culprit == conflict.victim)
		conflict.remedy = HB_REMEDY_NONE;
	else if (!culprit || culprit->is_fixed)
		conflict.remedy = HB_REMEDY_MOVE_VICTIM;
	else if (culprit->rank && conflict.victim->rank)
		conflict.remedy = HB_REMEDY_SPREAD;
	else
		conflict.remedy = HB_REMEDY_MOVE_CULPRIT;
	return HB_PUSH(&site->conflicts, conflict);
}

/* A worker's name does not say whose queue it serves, but its function may. */
static int add_workqueues(struct hb_site *site, struct hb_conflict conflict, const char *work)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;
	size_t nr_before = site->conflicts.nr;

	for (size_t i = 0;
	     snapshot && work && hb_is_driver_work(work) && i < snapshot->workqueues.nr; i++) {
		const char *name = snapshot->workqueues.items[i].name;

		if (!name || hb_driver_id_in(name) == HB_UNKNOWN)
			continue;
		HB_TRY(hb_workqueue_mover(site, name, &conflict.culprit));
		HB_TRY(add(site, conflict));
	}
	if (site->conflicts.nr > nr_before)
		return 0;
	HB_TRY(hb_workqueue_mover(site, HB_ALL_WORKQUEUES, &conflict.culprit));
	return add(site, conflict);
}

/* A command that ended while the job ran cannot be moved, but what started it may run it again. */
static uint32_t parent_if_ended(const struct hb_site *site, uint32_t index)
{
	const struct hb_thread *threads = site->trace->threads.items;
	uint32_t leader = hb_leader_of(site, threads[index].pid);
	uint32_t parent = hb_leader_of(site, threads[index].parent_pid);

	if (leader == HB_NONE || parent == HB_NONE || threads[leader].died_ns == HB_UNKNOWN ||
	    threads[leader].died_ns >= site->window.end_ns ||
	    (threads[parent].died_ns != HB_UNKNOWN &&
	     threads[parent].died_ns < site->window.end_ns) ||
	    starts_the_job(site, threads[parent].pid) || hb_is_kernel_thread(site->trace, parent))
		return index;
	return parent;
}

/* A short-lived culprit is moved through its parent, if that is where it has its CPUs from. */
static int find_handle(struct hb_site *site, const struct hb_finding *finding,
		       struct hb_conflict *conflict)
{
	const struct hb_trace *trace = site->trace;
	const struct hb_mover *known = hb_find_mover(site, conflict->thread);
	uint32_t thread = conflict->thread;

	if (!(known && known->rank) &&
	    hb_driver_id_in(hb_thread_name(trace, thread)) == HB_UNKNOWN &&
	    !hb_is_unmovable(trace, thread)) {
		thread = hb_mask_giver(trace, finding, thread);
		thread = thread == conflict->thread ? parent_if_ended(site, thread) : thread;
	}
	if (thread != HB_NONE) {
		int32_t pid = trace->threads.items[thread].pid;

		HB_TRY(hb_outsider_mover(site, thread, &conflict->culprit));
		if (!conflict->culprit->rank)
			conflict->culprit->is_fixed |=
				trace->threads.items[thread].tid == INIT_PID ||
				starts_the_job(site, pid);
		conflict->is_by_parent = thread != conflict->thread;
		if (!conflict->is_by_parent ||
		    (!hb_is_kernel_thread(trace, thread) &&
		     (conflict->culprit->is_assumed ||
		      hb_cpuset_overlap(&conflict->culprit->cpus, &finding->cpus))))
			return 0;
	}
	conflict->is_by_parent = false;
	HB_TRY(hb_thread_mover(site, conflict->thread, &conflict->culprit));
	conflict->culprit->is_fixed = true;
	return 0;
}

static int add_thread(struct hb_site *site, const struct hb_finding *finding,
		      struct hb_conflict conflict)
{
	const struct hb_trace *trace = site->trace;
	const char *name = hb_thread_name(trace, conflict.thread);
	bool is_unmovable = hb_is_unmovable(trace, conflict.thread);
	uint32_t thread = conflict.thread;
	int64_t irq = is_unmovable ? hb_irq_of_thread(name) : HB_UNKNOWN;

	if (trace->snapshot && trace->threads.items[thread].pid == trace->snapshot->recorder_pid) {
		conflict.remedy = HB_REMEDY_OWN_OVERHEAD;
		return HB_PUSH(&site->conflicts, conflict);
	}
	if (is_unmovable && hb_starts_with(name, "kworker/u"))
		return add_workqueues(site, conflict, finding->culprit.work);
	if (irq != HB_UNKNOWN) {
		HB_TRY(hb_irq_mover(site, irq, strchr(name, '-') + 1, &conflict.culprit));
		return add(site, conflict);
	}
	HB_TRY(find_handle(site, finding, &conflict));
	return add(site, conflict);
}

static int list_fired_cpus(struct hb_site *site)
{
	HB_TRY(HB_EXTEND(&site->fired_cpus, site->trace->interrupts.nr));
	HB_EACH_CPU(cpu, &site->trace->cpus) {
		struct hb_track *track = &site->job->timeline->cpus[cpu].interrupts;

		for (int64_t time_ns = INT64_MAX; time_ns != INT64_MIN;) {
			struct hb_piece piece = hb_track_before(track, time_ns);

			if (piece.value != HB_NONE)
				hb_cpuset_add(&site->fired_cpus.items[piece.value], cpu);
			time_ns = piece.range.start_ns;
		}
	}
	return 0;
}

/* Ascend's completion IRQs do their work in a tasklet, on the CPU that took them. */
static int add_tasklet_sources(struct hb_site *site, const struct hb_finding *finding,
			       struct hb_conflict conflict)
{
	if (site->fired_cpus.nr == 0)
		HB_TRY(list_fired_cpus(site));
	HB_EACH(interrupt, &site->trace->interrupts) {
		if (interrupt->kind != HB_INTERRUPT_DEVICE)
			continue;
		HB_TRY(hb_irq_mover(site, interrupt->number,
				    hb_names_text(&site->trace->names, interrupt->name),
				    &conflict.culprit));
		if (conflict.culprit->role == HB_AS_DRIVER &&
		    hb_cpuset_overlap(
			    &site->fired_cpus.items[interrupt - site->trace->interrupts.items],
			    &finding->cpus))
			HB_TRY(add(site, conflict));
	}
	return 0;
}

static int add_interrupt(struct hb_site *site, const struct hb_finding *finding,
			 struct hb_conflict conflict)
{
	const struct hb_interrupt *interrupt = &site->trace->interrupts.items[conflict.interrupt];
	const char *name = hb_names_text(&site->trace->names, interrupt->name);
	size_t nr_before = site->conflicts.nr;

	/* Timers and IPIs follow a busy thread to any CPU. */
	if (hb_is_cpu_local(site->trace, conflict.interrupt))
		return HB_PUSH(&site->conflicts, conflict);
	if (interrupt->kind == HB_INTERRUPT_DEVICE)
		HB_TRY(hb_irq_mover(site, interrupt->number, name, &conflict.culprit));
	else if (strcmp(name, "TASKLET") == 0)
		HB_TRY(add_tasklet_sources(site, finding, conflict));
	return site->conflicts.nr > nr_before ? 0 : add(site, conflict);
}

/* Of two namesakes. */
static bool are_peers(const struct hb_thread *a, const struct hb_thread *b, bool is_worker)
{
	return (a->pid == b->pid || a->parent_pid == b->parent_pid) &&
	       (is_worker || b->has_events) &&
	       (a->facts ? a->facts->cgroup : NULL) == (b->facts ? b->facts->cgroup : NULL);
}

/* One worker of a pool struck, and any other that shares the victim's CPUs will next. */
static int add_peers(struct hb_site *site, const struct hb_finding *finding,
		     struct hb_conflict first)
{
	const struct hb_thread *threads = site->trace->threads.items;
	struct hb_conflict conflict = first;
	struct hb_map is_culprit = { 0 };
	int status = 0;

	if (!first.culprit || first.culprit->is_fixed || first.culprit->is_hot ||
	    first.is_by_parent || first.culprit->thread == HB_NONE || !threads[first.thread].pid)
		return 0;
	if (site->conflicts.nr > MAX_CONFLICTS_FOR_PEERS) {
		site->is_cut_short = true;
		return 0;
	}

	bool is_worker = hb_find_mover(site, first.thread)->role == HB_AS_WORKER;
	HB_EACH(thread, &finding->culprit_threads)
		status = status < 0 ? status : hb_map_put(&is_culprit, *thread, true);
	conflict.is_leading = false;
	HB_EACH_LISTED(peer, &site->namesakes, threads[first.thread].name) {
		conflict.thread = peer;
		if (status < 0 || !are_peers(&threads[first.thread], &threads[peer], is_worker) ||
		    hb_map_get(&is_culprit, peer) != HB_NONE)
			continue;
		status = hb_outsider_mover(site, conflict.thread, &conflict.culprit);
		if (status == 0 && conflict.culprit != first.culprit && !conflict.culprit->is_hot &&
		    !conflict.culprit->is_fixed && conflict.culprit->rank == first.culprit->rank &&
		    !starts_the_job(site, threads[conflict.thread].pid) &&
		    (conflict.culprit->load >= HB_ACTIVE_LOAD ||
		     conflict.culprit->role == HB_AS_WORKER) &&
		    hb_cpuset_overlap(&conflict.culprit->cpus, &conflict.victim->cpus))
			status = add(site, conflict);
	}
	hb_map_free(&is_culprit);
	return status;
}

static int add_finding(struct hb_site *site, uint32_t index)
{
	const struct hb_finding *finding = &site->report->findings.items[index];
	struct hb_conflict conflict = { .finding = index, .thread = HB_NONE, .interrupt = HB_NONE };
	size_t first = site->conflicts.nr;

	HB_TRY(hb_thread_mover(site, finding->victim.thread, &conflict.victim));
	if (finding->cause == HB_CAUSE_PREEMPTED) {
		HB_EACH(thread, &finding->culprit_threads) {
			conflict.thread = *thread;
			conflict.is_leading = *thread == finding->culprit.thread;
			HB_TRY(add_thread(site, finding, conflict));
		}
		if (site->conflicts.nr > first)
			HB_TRY(add_peers(site, finding, site->conflicts.items[first]));
	}
	HB_EACH(interrupt, &finding->culprit_interrupts) {
		conflict.interrupt = *interrupt;
		conflict.is_leading = *interrupt == finding->culprit.interrupt;
		HB_TRY(add_interrupt(site, finding, conflict));
	}

	int nr_met = hb_cpuset_count(&finding->cpus);
	if (nr_met < FEWEST_FOLLOWED_CPUS || 2 * nr_met <= conflict.victim->nr_cpus_used)
		return 0;
	for (size_t i = first; i < site->conflicts.nr; i++) {
		const struct hb_mover *culprit = site->conflicts.items[i].culprit;

		if (!culprit ||
		    (culprit->thread != HB_NONE && culprit->is_fixed &&
		     (culprit->is_assumed || hb_is_unmovable(site->trace, culprit->thread))))
			site->conflicts.items[i].remedy = HB_REMEDY_NONE;
	}
	return 0;
}

int hb_find_conflicts(struct hb_site *site)
{
	for (uint32_t i = 0; i < site->report->findings.nr; i++) {
		const struct hb_finding *finding = &site->report->findings.items[i];

		if (hb_is_collision(finding->cause) && finding->victim.thread != HB_NONE)
			HB_TRY(add_finding(site, i));
	}
	HB_EACH(conflict, &site->conflicts) {
		struct hb_cpuset cpus = hb_culprit_cpus(site, conflict);

		if (conflict->remedy == HB_REMEDY_MOVE_VICTIM && conflict->is_leading &&
		    hb_cpuset_count(&cpus) < FEWEST_FOLLOWED_CPUS)
			site->hostile = hb_cpuset_or(&site->hostile, &cpus);
	}
	return 0;
}
