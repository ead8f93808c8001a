/* Which threads make up each rank. Those that were not profiled need their CPUs just as much. */
#include "analyze/plan/site.h"
#include "analyze/roles.h"

#include <inttypes.h>

/* A thread that lived for less than this share of the window is not worth a move. */
#define BRIEF_LIFE_DIVISOR 10

struct hb_label hb_rank_title(const struct hb_site_rank *rank)
{
	if (rank->number != HB_UNKNOWN)
		return hb_label_of("rank %" PRId64, rank->number);
	return rank->pid ? hb_label_of("process %d", rank->pid) : hb_label_of("the job");
}

struct hb_cpuset hb_rank_cpus(const struct hb_site_rank *rank)
{
	struct hb_cpuset cpus = { 0 };

	HB_EACH(mover, &rank->hot)
		cpus = hb_cpuset_or(&cpus, &(*mover)->cpus);
	return cpus;
}

struct hb_cpuset hb_rank_range(const struct hb_site_rank *rank)
{
	struct hb_cpuset cpus = { 0 };

	HB_EACH(each, &rank->distinct) {
		const struct hb_mover *mover = *each;

		if (mover->is_hot || mover->is_leaf || mover->role == HB_AS_WORKER ||
		    mover->load >= HB_ACTIVE_LOAD)
			cpus = hb_cpuset_or(&cpus, &mover->cpus);
	}
	return cpus;
}

int hb_rank_demand(const struct hb_site_rank *rank, const struct hb_cpuset *cpus)
{
	int load = 0;

	HB_EACH(mover, &rank->distinct) {
		if (hb_cpuset_within(&(*mover)->cpus, cpus))
			load += (*mover)->is_hot ? HB_FULL_LOAD : (*mover)->load;
	}
	/* A few percent of housekeeping do not need a CPU. */
	return (load + HB_FULL_LOAD * 9 / 10) / HB_FULL_LOAD;
}

static struct hb_site_rank *rank_of_process(const struct hb_site *site, int32_t pid)
{
	HB_EACH(rank, &site->ranks) {
		if (pid && (*rank)->pid == pid)
			return *rank;
	}
	return NULL;
}

static int64_t number_in_settings(const struct hb_site *site, int32_t pid)
{
	static const char *const names[] = { "RANK", "RANK_ID" };
	int64_t number;

	for (size_t i = 0; i < HB_COUNT(names); i++) {
		const char *value = hb_snapshot_setting(site->trace->snapshot, pid, names[i]);

		if (value && hb_parse_integer(hb_str_of(value), &number))
			return number;
	}
	return HB_UNKNOWN;
}

static int open_rank(struct hb_site *site, int32_t pid, int64_t number, struct hb_site_rank **out)
{
	*out = rank_of_process(site, pid);
	if (*out)
		return 0;
	HB_TRY(HB_RESERVE(&site->ranks, site->ranks.nr + 1));
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return -ENOMEM;
	(*out)->pid = pid;
	(*out)->number = number != HB_UNKNOWN ? number : number_in_settings(site, pid);
	site->ranks.items[site->ranks.nr++] = *out;
	return 0;
}

/* The first rank and role that a thread is given stay. */
static int enrol(struct hb_site *site, struct hb_site_rank *rank, uint32_t thread,
		 enum hb_move_role role, bool is_hot)
{
	struct hb_mover *mover;

	HB_TRY(hb_thread_mover(site, thread, &mover));
	if (!mover->rank) {
		mover->rank = rank;
		mover->role = role == HB_AS_HELPER ? hb_move_role_by_name(mover->name) : role;
		mover->is_leaf = mover->role == HB_AS_LAUNCH || mover->role == HB_AS_RELEASE;
		HB_TRY(HB_PUSH(&rank->movers, mover));
	}
	mover->is_hot |= is_hot;
	if (!mover->rank->lead ||
	    (mover->role == HB_AS_MAIN && mover->rank->lead->role != HB_AS_MAIN))
		mover->rank->lead = mover;
	return 0;
}

/* A thread that launches with no queue before it runs the program's own code, and is no leaf. */
static enum hb_move_role role_of_lane(const struct hb_profile *profile, const struct hb_lane *lane)
{
	if (lane->tid == profile->pid)
		return HB_AS_MAIN;
	return lane->dequeues ? HB_AS_LAUNCH : HB_AS_HELPER;
}

static int add_profiled_rank(struct hb_site *site, const struct hb_device_report *device,
			     struct hb_site_rank **out)
{
	const struct hb_profile *profile = device->profile;

	*out = NULL;
	HB_EACH(lane, &profile->lanes) {
		if (!device->is_traced || !hb_lane_dispatches(lane) || lane->thread == HB_NONE)
			continue;
		if (!*out && hb_find_mover(site, lane->thread))
			*out = hb_find_mover(site, lane->thread)->rank;
		if (!*out)
			HB_TRY(open_rank(site, site->trace->threads.items[lane->thread].pid,
					 profile->rank, out));
		HB_TRY(enrol(site, *out, lane->thread, role_of_lane(profile, lane), true));
	}
	HB_EACH(lane, &profile->lanes) {
		if (*out && lane->thread != HB_NONE)
			HB_TRY(enrol(site, *out, lane->thread, role_of_lane(profile, lane), false));
	}
	return 0;
}

/* Without process ids, all such threads count as one rank. */
static int add_unprofiled_thread(struct hb_site *site, uint32_t thread, bool is_hot,
				 struct hb_site_rank **nameless)
{
	int32_t pid = site->trace->threads.items[thread].pid;
	uint32_t leader = hb_leader_of(site, pid);
	struct hb_site_rank *rank = pid ? rank_of_process(site, pid) : *nameless;
	bool is_new = !rank;

	if (hb_find_mover(site, thread))
		return 0;
	if (is_new)
		HB_TRY(open_rank(site, pid, HB_UNKNOWN, &rank));
	if (!pid)
		*nameless = rank;
	if (is_new && leader != HB_NONE)
		HB_TRY(enrol(site, rank, leader, HB_AS_MAIN, true));
	return enrol(site, rank, thread, HB_AS_HELPER, is_hot || !rank->lead);
}

static bool lived_in_window(const struct hb_site *site, const struct hb_thread *thread)
{
	struct hb_range life = { thread->born_ns,
				 thread->died_ns == HB_UNKNOWN ? HB_MAX_TIME_NS : thread->died_ns };

	return hb_range_ns(hb_range_clip(life, site->window)) >
	       hb_range_ns(site->window) / BRIEF_LIFE_DIVISOR;
}

static const char *rank_setting_of(const struct hb_site *site, int32_t pid)
{
	const char *value = hb_snapshot_setting(site->trace->snapshot, pid, "LOCAL_RANK");

	return value ? value : hb_snapshot_setting(site->trace->snapshot, pid, "RANK");
}

/* Whether it leads a process like a known rank, with a rank number of its own. */
static bool is_peer(const struct hb_site *site, const struct hb_thread *thread)
{
	uint32_t parent = hb_leader_of(site, thread->parent_pid);
	bool has_rank_name = false;

	if (thread->tid != thread->pid)
		return false;
	HB_EACH(rank, &site->ranks)
		has_rank_name |=
			site->trace->threads.items[(*rank)->lead->thread].name == thread->name;
	return has_rank_name && rank_setting_of(site, thread->pid) &&
	       (parent == HB_NONE || site->trace->threads.items[parent].name != thread->name ||
		rank_setting_of(site, thread->parent_pid) != rank_setting_of(site, thread->pid));
}

static int add_unprofiled_ranks(struct hb_site *site)
{
	struct hb_site_rank *nameless = NULL;

	HB_EACH(party, &site->report->dispatchers)
		HB_TRY(add_unprofiled_thread(site, party->thread, true, &nameless));
	for (uint32_t i = HB_IDLE_THREAD + 1; i < site->trace->threads.nr; i++) {
		const struct hb_thread *thread = &site->trace->threads.items[i];
		const char *name = hb_thread_name(site->trace, i);
		uint32_t leader = hb_leader_of(site, thread->pid);
		bool is_awake =
			thread->has_events ||
			(leader != HB_NONE && site->trace->threads.items[leader].has_events);

		if (is_awake && lived_in_window(site, thread) &&
		    (hb_marks_a_rank(name) || is_peer(site, thread)))
			HB_TRY(add_unprofiled_thread(site, i,
						     thread->has_events &&
							     hb_role_by_name(name) != HB_ROLE_NONE,
						     &nameless));
	}
	return 0;
}

/* A fork keeps its parent's name until it runs another program. */
static struct hb_site_rank *rank_of_worker(const struct hb_site *site,
					   const struct hb_thread *thread)
{
	struct hb_site_rank *rank = rank_of_process(site, thread->parent_pid);
	uint32_t leader = hb_leader_of(site, thread->pid);

	if (!rank || leader == HB_NONE)
		return NULL;

	const char *name = hb_thread_name(site->trace, leader);
	return hb_move_role_by_name(name) == HB_AS_WORKER || strcmp(name, rank->lead->name) == 0
		       ? rank
		       : NULL;
}

static int add_members(struct hb_site *site)
{
	for (uint32_t i = HB_IDLE_THREAD + 1; i < site->trace->threads.nr; i++) {
		const struct hb_thread *thread = &site->trace->threads.items[i];
		struct hb_site_rank *rank = rank_of_process(site, thread->pid);

		if (!lived_in_window(site, thread))
			continue;
		if (rank)
			HB_TRY(enrol(site, rank, i,
				     thread->tid == thread->pid ? HB_AS_MAIN : HB_AS_HELPER,
				     false));
		else if ((rank = rank_of_worker(site, thread)))
			HB_TRY(enrol(site, rank, i, HB_AS_WORKER, false));
	}
	return 0;
}

static struct hb_site_rank *rank_of_finding(const struct hb_site *site,
					    const struct hb_finding *finding)
{
	if (finding->device != HB_NONE)
		return site->rank_of_device.items[finding->device];

	const struct hb_mover *victim = hb_find_mover(site, finding->victim.thread);
	return victim ? victim->rank : NULL;
}

/* Whether @thread may be of @rank, as far as the trace tells. */
static bool may_belong(const struct hb_site *site, const struct hb_site_rank *rank, uint32_t index)
{
	const struct hb_thread *thread = &site->trace->threads.items[index];

	return !hb_is_kernel_thread(site->trace, index) &&
	       (!thread->pid || !rank->pid || thread->pid == rank->pid ||
		thread->parent_pid == rank->pid);
}

static int add_finding_threads(struct hb_site *site, const struct hb_finding *finding)
{
	struct hb_site_rank *rank = rank_of_finding(site, finding);
	bool is_collision = hb_is_collision(finding->cause);

	if (!rank)
		return 0;
	rank->is_struck |= is_collision;
	if (finding->device != HB_NONE &&
	    (finding->cause == HB_CAUSE_HOST_COMPUTE || finding->cause == HB_CAUSE_LAUNCH)) {
		rank->slow_ns += finding->gain.span_ns;
		rank->span_ns = site->report->devices.items[finding->device].span_ns;
	}
	if (is_collision && finding->victim.thread != HB_NONE &&
	    may_belong(site, rank, finding->victim.thread)) {
		int32_t pid = site->trace->threads.items[finding->victim.thread].pid;

		HB_TRY(enrol(site, rank, finding->victim.thread,
			     pid && pid != rank->pid ? HB_AS_WORKER : HB_AS_HELPER, true));
	}
	HB_EACH(thread, &finding->culprit_threads) {
		if (finding->cause == HB_CAUSE_INPUT && may_belong(site, rank, *thread))
			HB_TRY(enrol(site, rank, *thread, HB_AS_WORKER, false));
	}
	return 0;
}

int hb_survey_ranks(struct hb_site *site)
{
	HB_EACH(device, &site->report->devices) {
		struct hb_site_rank *rank;

		HB_TRY(add_profiled_rank(site, device, &rank));
		HB_TRY(HB_PUSH(&site->rank_of_device, rank));
	}
	HB_TRY(add_unprofiled_ranks(site));
	HB_TRY(add_members(site));
	HB_EACH(finding, &site->report->findings)
		HB_TRY(add_finding_threads(site, finding));

	HB_EACH(thread, &site->trace->threads) {
		struct hb_mover *creator = hb_find_mover(site, thread->creator);

		if (creator && creator->rank)
			creator->is_leaf = false;
	}
	return 0;
}
