/* Turns the planned masks into the fewest moves, with what it takes to find their threads again. */
#include "analyze/plan/site.h"
#include "analyze/roles.h"
#include "core/identity.h"

/* USER_HZ, on every architecture that Linux servers use. */
#define NS_PER_TICK (HB_NS_PER_S / 100)

static int64_t known_id(int32_t id)
{
	return id > 0 ? id : HB_UNKNOWN;
}

static int keep(struct hb_site *site, const char *text, const char **out)
{
	*out = text && *text ? hb_names_keep(&site->plan->strings, text) : NULL;
	return *out || !text || !*text ? 0 : -ENOMEM;
}

static const struct hb_thread *thread_of(const struct hb_site *site, const struct hb_mover *mover)
{
	return &site->trace->threads.items[mover->thread];
}

static const char *witness_of(const struct hb_site_rank *rank)
{
	const char *witness = NULL;

	HB_EACH(mover, &rank->movers) {
		if ((*mover)->role == HB_AS_LAUNCH && strcmp((*mover)->name, rank->lead->name) != 0)
			return (*mover)->name;
		if (!witness && hb_marks_a_rank((*mover)->name))
			witness = (*mover)->name;
	}
	return witness;
}

static int add_process(struct hb_site *site, const struct hb_mover *mover)
{
	int32_t pid = thread_of(site, mover)->pid;
	uint32_t leader = hb_leader_of(site, pid);

	if (leader == HB_NONE || hb_plan_process(site->plan, pid))
		return 0;

	const struct hb_snapshot_thread *facts = site->trace->threads.items[leader].facts;
	uint32_t parent = hb_leader_of(site, site->trace->threads.items[leader].parent_pid);
	const struct hb_site_rank *rank = mover->rank;
	bool is_worker = rank && rank->pid && rank->pid != pid;
	struct hb_plan_process process = {
		.pid = pid,
		.name = hb_thread_name(site->trace, leader),
		.ns_pid = facts ? facts->ns_pid : HB_UNKNOWN,
		.pid_namespace = facts ? facts->pid_namespace : HB_UNKNOWN,
		.start_ticks = facts ? facts->start_ticks : HB_UNKNOWN,
		.cpus = facts ? facts->cpus : NULL,
		.worker_of = is_worker ? rank->pid : HB_UNKNOWN,
		.witness = rank && !is_worker ? witness_of(rank) : NULL,
		.cgroup = facts ? facts->cgroup : NULL,
		.is_fork = parent != HB_NONE && site->trace->threads.items[parent].name ==
							site->trace->threads.items[leader].name,
		.is_kernel = hb_is_kernel_thread(site->trace, leader),
	};

	HB_TRY(keep(site, hb_rank_settings(site->trace->snapshot, pid).text,
		    &process.rank_settings));
	return HB_PUSH(&site->plan->processes, process);
}

static bool has_moved(const struct hb_mover *mover)
{
	return mover->reason &&
	       (mover->is_assumed || !hb_cpuset_equal(&mover->cpus, &mover->old_cpus));
}

static bool is_beside_busy_thread(const struct hb_site *site, const struct hb_mover *mover,
				  const struct hb_cpuset *placed)
{
	struct hb_cpuset cores = hb_cores_of(site, placed);
	struct hb_cpuset own = { 0 };

	HB_EACH(rank, &site->ranks) {
		HB_EACH(other, &(*rank)->hot) {
			if (hb_cpuset_overlap(&(*other)->cpus, &cores) &&
			    !hb_cpuset_overlap(&(*other)->cpus, &mover->cpus) &&
			    (mover->is_exiled || *rank != mover->rank || mover->is_leaf))
				return true;
		}
	}
	/* It may itself be what kept its old CPUs busy. */
	if (mover->is_exiled && mover->load >= HB_BUSY_LOAD)
		own = mover->old_cpus;
	cores = hb_cpuset_without(&site->busy, &own);
	cores = hb_cores_of(site, &cores);
	return hb_cpuset_within(placed, &cores);
}

static const char *compromise_of(struct hb_site *site, const struct hb_mover *mover)
{
	const struct hb_cpuset *device =
		mover->rank ? &mover->rank->device_cpus : &mover->device_cpus;
	struct hb_cpuset gained =
		mover->is_exiled ? mover->cpus : hb_cpuset_without(&mover->cpus, &mover->old_cpus);
	bool is_placed = !hb_cpuset_is_empty(&gained) || hb_cpuset_count(&mover->cpus) == 1;
	bool is_squeezed =
		mover->is_exiled && mover->load > HB_FULL_LOAD * hb_cpuset_count(&mover->cpus);
	const char *flaws[] = {
		!hb_cpuset_is_empty(device) && !hb_cpuset_within(&gained, device)
			? (mover->rank && hb_is_far(mover->rank)
				   ? "it stays with its rank, away from its device's NUMA node"
				   : "it is away from its device's NUMA node, for want of CPUs")
			: NULL,
		is_placed && (mover->is_hot || mover->is_exiled) &&
				is_beside_busy_thread(site, mover,
						      hb_cpuset_is_empty(&gained) ? &mover->cpus
										  : &gained)
			? "it shares a core with a busy thread, for want of CPUs"
			: NULL,
		is_squeezed ? "it gets fewer CPUs than it was using" : NULL,
		!mover->rank && hb_starts_programs(mover->name)
			? "what it starts later inherits these CPUs"
			: NULL,
		mover->is_exiled && mover->role == HB_AS_WORKER
			? "workers that start later have the main thread's CPUs, so keep them "
			  "persistent"
			: NULL,
	};
	const char *text = NULL;

	for (size_t i = 0; i < HB_COUNT(flaws); i++) {
		if (flaws[i])
			text = text ? hb_site_text(site, "%s; and %s", text, flaws[i])
				    : hb_site_text(site, "%s", flaws[i]);
	}
	return text;
}

static bool is_moved_alike(const struct hb_site *site, const struct hb_mover *mover,
			   uint32_t thread)
{
	const struct hb_mover *other = hb_find_mover_as(site, mover->kind, thread);

	return other && has_moved(other) && hb_cpuset_equal(&other->cpus, &mover->cpus);
}

/* Whether a move of everything with its name would take along more than the plan does. */
static bool has_namesakes(const struct hb_site *site, const struct hb_mover *mover)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;

	if (mover->role != HB_AS_OTHER)
		return false;
	for (size_t i = 0; mover->irq_facts && i < snapshot->irqs.nr; i++) {
		if (snapshot->irqs.items[i].name == mover->irq_facts->name &&
		    snapshot->irqs.items[i].irq != mover->irq)
			return true;
	}
	if (mover->thread == HB_NONE)
		return false;
	HB_EACH_LISTED(i, &site->namesakes, thread_of(site, mover)->name) {
		const struct hb_thread *other = &site->trace->threads.items[i];

		if (other->died_ns == HB_UNKNOWN &&
		    (mover->kind == HB_MOVE_THREAD || other->tid == other->pid) &&
		    !is_moved_alike(site, mover, i))
			return true;
	}
	return false;
}

static int add_move(struct hb_site *site, struct hb_mover *mover, enum hb_move_kind kind)
{
	struct hb_move move = {
		.kind = kind,
		.name = mover->name,
		.tid = HB_UNKNOWN,
		.irq = mover->irq,
		.reason =
			mover->reason ? mover->reason : "stays where it was when its process moves",
		.compromise = has_moved(mover) ? compromise_of(site, mover) : NULL,
		.role = mover->role,
		.rank = mover->rank ? mover->rank->number : HB_UNKNOWN,
		.pid = HB_UNKNOWN,
		.ns_tid = HB_UNKNOWN,
		.start_ticks = HB_UNKNOWN,
		.ordinal = HB_UNKNOWN,
		.has_namesakes = has_namesakes(site, mover),
	};

	HB_TRY(hb_cpuset_keep(&mover->cpus, &site->plan->strings, &move.cpus));
	if (!mover->is_assumed)
		HB_TRY(hb_cpuset_keep(&mover->old_cpus, &site->plan->strings, &move.old_cpus));
	if (mover->irq_facts) {
		move.accelerator = mover->irq_facts->accelerator;
		move.ordinal = hb_snapshot_irq_ordinal(site->trace->snapshot, mover->irq_facts);
	}
	if (mover->thread != HB_NONE) {
		const struct hb_thread *thread = thread_of(site, mover);

		move.tid = thread->tid;
		move.pid = known_id(thread->pid);
		move.ns_tid = known_id(thread->ns_tid);
		move.start_ticks = thread->facts ? thread->facts->start_ticks : HB_UNKNOWN;
		HB_TRY(add_process(site, mover));
	}
	mover->move = (uint32_t)site->plan->moves.nr;
	return HB_PUSH(&site->plan->moves, move);
}

/* Whether moving the whole process of @leader, and then its exceptions, takes fewer moves. */
static bool moves_whole(const struct hb_site *site, const struct hb_mover *leader)
{
	int balance = 0;

	if (!has_moved(leader) || thread_of(site, leader)->tid != thread_of(site, leader)->pid)
		return false;
	HB_EACH(each, &leader->rank->movers) {
		const struct hb_mover *mover = *each;
		bool follows = hb_cpuset_equal(&mover->cpus, &leader->cpus);

		if (thread_of(site, mover)->pid != thread_of(site, leader)->pid)
			continue;
		if (mover->is_fixed || (mover->is_assumed && !has_moved(mover)))
			return false;
		balance += follows ? has_moved(mover) : -!has_moved(mover);
	}
	return balance > 0;
}

static int add_rank_moves(struct hb_site *site, const struct hb_site_rank *rank)
{
	HB_TRY(add_process(site, rank->lead));
	HB_EACH(mover, &rank->movers) {
		if (moves_whole(site, *mover))
			HB_TRY(add_move(site, *mover, HB_MOVE_PROCESS));
	}
	HB_EACH(each, &rank->movers) {
		struct hb_mover *mover = *each;
		const struct hb_mover *leader =
			hb_find_mover(site, hb_leader_of(site, thread_of(site, mover)->pid));
		bool is_swept = leader && leader->move != HB_NONE &&
				site->plan->moves.items[leader->move].kind == HB_MOVE_PROCESS;

		if (is_swept && hb_cpuset_equal(&mover->cpus, &leader->cpus))
			mover->move = leader->move;
		else if (is_swept || has_moved(mover))
			HB_TRY(add_move(site, mover, HB_MOVE_THREAD));
	}
	return 0;
}

/* The plan counts on the guessed mask of a victim, so it makes that true where a pin is safe. */
static void hold_guessed_victims(struct hb_site *site)
{
	HB_EACH(conflict, &site->conflicts) {
		struct hb_mover *victim = conflict->victim;

		site->finding = conflict->finding;
		if (victim->is_assumed && victim->is_leaf && !victim->reason &&
		    hb_is_settled(site, conflict))
			hb_assign(site, victim, &victim->cpus,
				  "holds it to the one CPU that it ran on");
	}
	site->finding = HB_NONE;
}

static int describe_host(struct hb_site *site)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;
	struct hb_plan *plan = site->plan;
	struct hb_cpuset rest = site->online;

	plan->host.name = snapshot ? snapshot->host_name : NULL;
	plan->host.boot_id = snapshot ? snapshot->boot_id : NULL;
	plan->host.last_start_ticks =
		snapshot ? HB_UNKNOWN : site->trace->range.end_ns / NS_PER_TICK + 1;
	for (size_t i = 0; snapshot && i < snapshot->threads.nr; i++)
		plan->host.last_start_ticks =
			hb_max(plan->host.last_start_ticks, snapshot->threads.items[i].start_ticks);
	HB_EACH(device, &site->report->devices) {
		if (!plan->host.name && device->is_traced)
			plan->host.name = device->profile->host_name;
	}
	HB_TRY(hb_cpuset_keep(&site->online, &plan->strings, &plan->host.cpus));
	HB_TRY(hb_cpuset_keep(&site->isolated, &plan->strings, &plan->host.isolated_cpus));
	for (int cpu; (cpu = hb_cpuset_next(&rest, 0)) >= 0;) {
		struct hb_cpuset cpus = hb_node_of(site, cpu);
		struct hb_plan_node node = { .node = site->cpus[cpu].node };

		HB_TRY(hb_cpuset_keep(&cpus, &plan->strings, &node.cpus));
		HB_TRY(HB_PUSH(&plan->nodes, node));
		rest = hb_cpuset_without(&rest, &cpus);
	}
	return 0;
}

static int describe_ranks(struct hb_site *site)
{
	for (size_t i = 0; i < site->rows.nr; i++) {
		const struct hb_site_rank *rank = site->rows.items[i].rank;
		struct hb_plan_rank *row = &site->plan->ranks.items[i];
		struct hb_cpuset cpus = hb_rank_cpus(rank);
		struct hb_cpuset before = { 0 };
		bool is_moved = false;

		HB_EACH(mover, &rank->movers) {
			if ((*mover)->is_hot)
				before = hb_cpuset_or(&before, &(*mover)->old_cpus);
			is_moved |= has_moved(*mover);
		}
		HB_TRY(hb_cpuset_keep(&before, &site->plan->strings, &row->old_cpus));
		HB_TRY(hb_cpuset_keep(&cpus, &site->plan->strings, &row->cpus));
		if (is_moved && !row->device_cpus && site->plan->nodes.nr > 1)
			hb_add_note(
				site, HB_NOTE_ASSUMED, NULL,
				hb_site_text(
					site,
					"The recording does not show the NUMA node of every "
					"rank's device, so those ranks stay near where they "
					"ran. Give --device-cpus from 'npu-smi info -t topo' or "
					"'nvidia-smi topo -m'."));
	}
	return 0;
}

static void note_unrecorded_cpus(struct hb_site *site)
{
	HB_EACH(mover, &site->movers) {
		struct hb_cpuset gained = hb_cpuset_without(&(*mover)->cpus, &(*mover)->old_cpus);

		if (!hb_cpuset_within(&gained, &site->recorded))
			hb_add_note(
				site, HB_NOTE_ASSUMED, NULL,
				hb_site_text(site,
					     "The plan uses CPUs that the trace does not show, and "
					     "takes them to be idle."));
	}
}

int hb_list_moves(struct hb_site *site)
{
	hold_guessed_victims(site);
	HB_TRY(describe_host(site));
	HB_TRY(describe_ranks(site));
	HB_EACH(rank, &site->ranks)
		HB_TRY(add_rank_moves(site, *rank));
	HB_EACH(mover, &site->movers) {
		if (!(*mover)->rank && has_moved(*mover))
			HB_TRY(add_move(site, *mover, (*mover)->kind));
	}
	note_unrecorded_cpus(site);
	return site->status;
}
