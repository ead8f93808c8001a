/*
 * A thread is the recorded one only with the same id and start time. Otherwise the job may have
 * restarted, and one new process has to match what the plan knows of the old. Nothing is guessed.
 */
#include "capture/bind/find.h"
#include "capture/settings.h"
#include "core/identity.h"

#include <inttypes.h>

typedef const struct hb_snapshot_thread *live_thread;

struct finder {
	struct hb_live *live;
	const struct hb_plan *plan;
	const struct hb_bind_options *options;
	bool has_rebooted;
	hb_knobs *knobs;
	struct hb_map knob_by_tid;
	size_t move;
	struct hb_warnings *warnings;
	struct hb_error *err;
};

/* What the plan knows of a thread. */
struct description {
	const char *name;
	int64_t tid;
	int64_t ns_tid;
	int64_t pid_namespace;
	int64_t start_ticks;
};

static int check_host(struct finder *finder)
{
	const struct hb_plan_host *host = &finder->plan->host;
	const struct hb_snapshot *now = finder->live->snapshot;
	const char *path = finder->options->plan_path;
	struct hb_cpuset cpus = hb_cpuset_of(host->cpus);

	if (host->boot_id && now->boot_id && strcmp(host->boot_id, now->boot_id) == 0)
		return 0;
	finder->has_rebooted = host->boot_id != NULL;
	if (!host->name && !host->boot_id && finder->options->trusts_host)
		return 0;
	if (!host->name && !host->boot_id)
		return hb_fail(
			finder->err, EINVAL,
			"%s: does not say which host it is for, as its trace did not; if it is "
			"this one, add --this-host",
			path);
	if (!hb_is_same_name(now->host_name, host->name))
		return hb_fail(
			finder->err, EINVAL,
			"%s: is for the host %s, and this is %s; apply it there, or record and "
			"plan on this one",
			path, hb_printable(host->name ? host->name : "of another boot").text,
			hb_printable(now->host_name).text);
	if (finder->has_rebooted && !hb_cpuset_equal(&cpus, &finder->live->online))
		return hb_fail(finder->err, EINVAL,
			       "%s: is for a host with CPUs %s, and this one has %s; record and "
			       "plan again",
			       path, hb_cpuset_label(&cpus).text,
			       hb_cpuset_label(&finder->live->online).text);
	return 0;
}

static bool is_new(const struct finder *finder, live_thread thread)
{
	return finder->has_rebooted || thread->start_ticks > finder->plan->host.last_start_ticks;
}

/* The very thread, or the one that the user names for it. */
static live_thread find_same(const struct finder *finder, const struct description *old)
{
	const struct hb_live *live = finder->live;
	live_thread thread = hb_live_thread(live, old->tid);

	HB_EACH(change, &finder->options->id_changes) {
		if (change->old_id == old->tid)
			return hb_live_thread(live, change->new_id);
	}
	if (finder->has_rebooted)
		return NULL;
	if (!live->has_host_ids && old->pid_namespace == hb_host_pid_namespace(&live->host, "self"))
		thread = hb_live_thread(live, old->ns_tid);
	if (thread && old->start_ticks != HB_UNKNOWN)
		return thread->start_ticks == old->start_ticks ? thread : NULL;
	return thread && hb_is_same_name(thread->name, old->name) &&
			       (finder->plan->host.last_start_ticks == HB_UNKNOWN ||
				!is_new(finder, thread))
		       ? thread
		       : NULL;
}

/* Within one boot, whatever has the old id now has merely been given it again. */
static bool may_succeed(const struct finder *finder, live_thread thread,
			const struct description *old)
{
	return hb_is_same_name(thread->name, old->name) && is_new(finder, thread) &&
	       (finder->has_rebooted || thread->tid != old->tid);
}

static bool has_thread_named(const struct finder *finder, int64_t pid, const char *name)
{
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (thread->pid == pid && hb_is_same_name(thread->name, name))
			return true;
	}
	return false;
}

/* Returns whether @thread leads a process such as @old was, or -ENOMEM. */
static int resembles(const struct finder *finder, live_thread thread,
		     const struct hb_plan_process *old)
{
	struct hb_live *live = finder->live;
	struct hb_label unit = hb_unit_of(old->cgroup);
	const char *lines = NULL;

	if (thread->tid != thread->pid || thread->is_kernel != old->is_kernel ||
	    (live->has_host_ids && old->ns_pid != HB_UNKNOWN &&
	     (old->ns_pid != old->pid) != (thread->ns_pid != thread->pid)) ||
	    (old->witness && !has_thread_named(finder, thread->pid, old->witness)))
		return false;
	if (unit.text[0]) {
		const char *groups =
			hb_host_read(&live->host, "/proc/%" PRId64 "/cgroup", thread->pid);

		if (!groups || !strstr(groups, hb_label_of("/%s", unit.text).text))
			return false;
	}
	live->snapshot->settings.nr = 0;
	HB_TRY(hb_settings_read(&live->host, (int)thread->pid, live->snapshot, &lines));
	HB_TRY(hb_settings_add(live->snapshot, thread, lines));
	return strcmp(hb_rank_settings(live->snapshot, thread->pid).text,
		      old->rank_settings ? old->rank_settings : "") == 0;
}

/* Returns whether @thread is a mere fork of a namesake, as a loader worker is, or -ENOMEM. */
static int is_mere_fork(const struct finder *finder, live_thread thread,
			const struct hb_plan_process *old)
{
	live_thread parent = hb_live_thread(finder->live, thread->parent_pid);

	if (old->witness || !parent || strcmp(parent->name, thread->name) != 0)
		return false;
	if (!old->is_fork)
		return true;
	return old->rank_settings ? resembles(finder, parent, old) : false;
}

/* Another program can be left where it is. Half a job's moves could be worse than none. */
static int doubt(const struct finder *finder, const struct description *old, live_thread *example,
		 size_t nr_candidates)
{
	struct hb_error what;

	hb_error_set(
		&what,
		"%s: move %zu: %s (%" PRId64 ") has ended, and %zu newer one%s, such as %" PRId64
		", may or may not have taken its place; say which with --pid %" PRId64 "=NEW",
		finder->options->plan_path, finder->move + 1, hb_printable(old->name).text,
		old->tid, nr_candidates, nr_candidates == 1 ? "" : "s", (*example)->tid, old->tid);
	*example = NULL;
	if (finder->plan->moves.items[finder->move].role != HB_AS_OTHER)
		return hb_fail(finder->err, EINVAL, "%s, or add --skip %zu. Nothing was changed",
			       what.message, finder->move + 1);
	hb_warn(finder->warnings, "%s", what.message);
	return 0;
}

static struct description describe_process(const struct hb_plan_process *process)
{
	return (struct description){ process->name ? process->name : "", process->pid,
				     process->ns_pid, process->pid_namespace,
				     process->start_ticks };
}

/* Whether the plan has another process that a successor of @process would resemble as well. */
static bool has_twin(const struct finder *finder, const struct hb_plan_process *process,
		     bool by_mask)
{
	HB_EACH(other, &finder->plan->processes) {
		struct description old = describe_process(other);

		if (other != process && other->name == process->name &&
		    other->rank_settings == process->rank_settings &&
		    other->witness == process->witness && other->worker_of == process->worker_of &&
		    strcmp(hb_unit_of(other->cgroup).text, hb_unit_of(process->cgroup).text) == 0 &&
		    (!by_mask || other->cpus == process->cpus) && !find_same(finder, &old))
			return true;
	}
	return false;
}

/* Sets *@out to its main thread, or to NULL if it has ended and nothing resembles it. */
static int find_process(const struct finder *finder, const struct hb_plan_process *process,
			live_thread *out)
{
	struct description old = describe_process(process);
	bool is_distinct = process->witness || process->rank_settings ||
			   hb_unit_of(process->cgroup).text[0] || !hb_is_common_name(old.name);
	live_thread same_mask = NULL;
	size_t nr_same_mask = 0;
	size_t nr_alike = 0;

	*out = find_same(finder, &old);
	if (*out || process->worker_of != HB_UNKNOWN)
		return 0;
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (!may_succeed(finder, thread, &old))
			continue;

		int is_fork = is_mere_fork(finder, thread, process);
		int is_alike =
			is_fork ? (int)hb_min(is_fork, 0) : resembles(finder, thread, process);

		HB_TRY(is_alike);
		if (!is_alike)
			continue;
		*out = thread;
		nr_alike++;
		if (hb_is_same_name(thread->cpus, process->cpus)) {
			same_mask = thread;
			nr_same_mask++;
		}
	}
	if (nr_alike == 0 || (is_distinct && nr_alike == 1 && !has_twin(finder, process, false)))
		return 0;
	/* Ranks with no settings, started as before, still differ in where they were put. */
	if (!is_distinct || nr_same_mask != 1 || has_twin(finder, process, true))
		return doubt(finder, &old, out, nr_alike);
	*out = same_mask;
	return 0;
}

struct hb_knob hb_knob_of_thread(const struct hb_snapshot_thread *thread,
				 const struct hb_plan *plan, size_t move)
{
	return (struct hb_knob){ HB_MOVE_THREAD,
				 thread->name,
				 thread->tid,
				 thread->pid,
				 thread->start_ticks,
				 thread->cpus,
				 plan->moves.items[move].cpus,
				 move };
}

/* A later move of the same thread replaces an earlier one, so it is set only once. */
static int add_thread(struct finder *finder, live_thread thread)
{
	struct hb_knob knob = hb_knob_of_thread(thread, finder->plan, finder->move);
	uint32_t known = hb_map_get(&finder->knob_by_tid, (uint64_t)thread->tid);

	if (thread->is_unmovable)
		return hb_fail(
			finder->err, EINVAL,
			"%s: move %zu: the kernel lets nobody move %s. Nothing was changed; plan "
			"again with --leave and its name, or add --skip %zu",
			finder->options->plan_path, finder->move + 1, hb_knob_title(&knob).text,
			finder->move + 1);
	if (!thread->cpus)
		return 0;
	if (known != HB_NONE) {
		finder->knobs->items[known] = knob;
		return 0;
	}
	HB_TRY(hb_map_put(&finder->knob_by_tid, (uint64_t)thread->tid,
			  (uint32_t)finder->knobs->nr));
	return HB_PUSH(finder->knobs, knob);
}

static int add_process(struct finder *finder, int64_t pid)
{
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (thread->pid == pid)
			HB_TRY(add_thread(finder, thread));
	}
	return 0;
}

/* Workers come and go with each epoch, so those of today stand in for one that has ended. */
static int add_workers(struct finder *finder, const struct hb_plan_process *old, int64_t *id)
{
	const struct hb_plan_process *rank = hb_plan_process(finder->plan, old->worker_of);
	struct description worker = describe_process(old);
	live_thread parent = NULL;

	if (rank)
		HB_TRY(find_process(finder, rank, &parent));
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (!parent || thread->tid != thread->pid || thread->parent_pid != parent->pid ||
		    !may_succeed(finder, thread, &worker) ||
		    (rank->witness && has_thread_named(finder, thread->pid, rank->witness)))
			continue;
		*id = thread->tid;
		HB_TRY(add_process(finder, thread->pid));
	}
	return 0;
}

/* By its name, among the threads of @leader's process, or of the host if that is NULL. */
static int find_successor(const struct finder *finder, const struct description *old,
			  live_thread leader, live_thread *out)
{
	size_t nr_alike = 0;

	HB_EACH(thread, &finder->live->snapshot->threads) {
		if ((!leader || (thread->pid == leader->pid && thread != leader)) &&
		    may_succeed(finder, thread, old)) {
			*out = thread;
			nr_alike++;
		}
	}
	if (nr_alike > 1 || (nr_alike == 1 && !leader && hb_is_common_name(old->name)))
		return doubt(finder, old, out, nr_alike);
	return 0;
}

/* A rank starts these a while after it starts itself. */
static int await_thread(const struct finder *finder, const struct hb_move *move, live_thread leader)
{
	if (move->role != HB_AS_LAUNCH && move->role != HB_AS_AUTOGRAD &&
	    move->role != HB_AS_RELEASE)
		return 0;
	return hb_fail(finder->err, EAGAIN,
		       "%s: move %zu: process %" PRId64
		       " has not started %s yet. Nothing was changed; apply the plan "
		       "once the job has made a step, or add --skip %zu",
		       finder->options->plan_path, finder->move + 1, leader->pid,
		       hb_printable(move->name).text, finder->move + 1);
}

static int find_threads(struct finder *finder, const struct hb_move *move, int64_t *id)
{
	const struct hb_plan_process *process = hb_plan_process(finder->plan, move->pid);
	struct description old = { move->name, move->tid, move->ns_tid,
				   process ? process->pid_namespace : HB_UNKNOWN,
				   move->start_ticks };
	live_thread thread = find_same(finder, &old);
	live_thread leader = NULL;

	if (!thread && process && process->worker_of != HB_UNKNOWN)
		return move->tid == move->pid ? add_workers(finder, process, id) : 0;
	if (!thread && process)
		HB_TRY(find_process(finder, process, &leader));
	if (leader && move->tid == move->pid)
		thread = leader;
	else if (!thread && (!process || (leader && leader->start_ticks != process->start_ticks)))
		HB_TRY(find_successor(finder, &old, leader, &thread));
	if (!thread)
		return leader && leader->start_ticks != process->start_ticks
			       ? await_thread(finder, move, leader)
			       : 0;
	*id = thread->tid;
	return move->kind == HB_MOVE_PROCESS ? add_process(finder, thread->pid)
					     : add_thread(finder, thread);
}

static bool is_same_irq(const struct finder *finder, const struct hb_snapshot_irq *irq,
			const struct hb_move *move)
{
	if (!hb_is_same_name(irq->name, move->name))
		return false;
	if (move->ordinal == HB_UNKNOWN)
		return irq->irq == move->irq;
	return (move->accelerator ? hb_is_same_name(irq->accelerator, move->accelerator)
				  : !irq->accelerator) &&
	       hb_snapshot_irq_ordinal(finder->live->snapshot, irq) == move->ordinal;
}

/* IRQ numbers are given out again when a driver is loaded. */
static int find_file(struct finder *finder, const struct hb_move *move, int64_t *id)
{
	struct hb_knob knob = { move->kind, move->name, HB_UNKNOWN, HB_UNKNOWN,
				HB_UNKNOWN, NULL,	move->cpus, finder->move };
	struct hb_cpuset cpus;

	HB_EACH(irq, &finder->live->snapshot->irqs) {
		if (move->kind == HB_MOVE_IRQ && knob.id == HB_UNKNOWN &&
		    is_same_irq(finder, irq, move))
			knob.id = irq->irq;
	}
	if (move->kind == HB_MOVE_IRQ && knob.id == HB_UNKNOWN)
		return 0;

	int status = hb_knob_read(finder->live, &knob, &cpus, finder->err);
	if (status < 0)
		return status == -ESRCH ? 0 : status;
	*id = hb_max(knob.id, 0);
	HB_TRY(hb_cpuset_keep(&cpus, &finder->live->snapshot->strings, &knob.old_cpus));
	return HB_PUSH(finder->knobs, knob);
}

static int find_move(struct finder *finder, struct hb_move_outcome *outcome)
{
	const struct hb_move *move = &finder->plan->moves.items[finder->move];
	struct hb_cpuset offline = hb_cpuset_of(move->cpus);

	*outcome = (struct hb_move_outcome){ HB_OUTCOME_GONE, HB_UNKNOWN };
	HB_EACH(number, &finder->options->skipped) {
		if (*number == (int64_t)finder->move + 1) {
			outcome->status = HB_OUTCOME_SKIPPED;
			return 0;
		}
	}
	offline = hb_cpuset_without(&offline, &finder->live->online);
	if (!hb_cpuset_is_empty(&offline))
		return hb_fail(finder->err, EINVAL,
			       "%s: move %zu: CPU %s is not online. Nothing was changed; record "
			       "and plan again",
			       finder->options->plan_path, finder->move + 1,
			       hb_cpuset_label(&offline).text);
	return hb_moves_threads(move) ? find_threads(finder, move, &outcome->id)
				      : find_file(finder, move, &outcome->id);
}

/* NULL if the plan has no such id. */
static const char *name_in(const struct hb_plan *plan, int64_t id)
{
	HB_EACH(move, &plan->moves) {
		if (hb_moves_threads(move) && move->tid == id)
			return move->name;
	}
	return hb_plan_process(plan, id) ? hb_plan_process(plan, id)->name : NULL;
}

/* A mistyped id would move a stranger. */
static int check_id_changes(const struct finder *finder)
{
	HB_EACH(change, &finder->options->id_changes) {
		const char *name = name_in(finder->plan, change->old_id);
		live_thread thread = hb_live_thread(finder->live, change->new_id);

		if (!name)
			return hb_fail(finder->err, EINVAL,
				       "%s: has no id %" PRId64 "; --pid takes OLD=NEW",
				       finder->options->plan_path, change->old_id);
		if (!thread || !hb_is_same_name(thread->name, name))
			return hb_fail(
				finder->err, ESRCH,
				"--pid %" PRId64 "=%" PRId64
				": no %s has that id. Nothing was changed; look it up with ps",
				change->old_id, change->new_id, hb_printable(name).text);
	}
	return 0;
}

int hb_find_knobs(struct hb_live *live, const struct hb_plan *plan,
		  const struct hb_bind_options *options, hb_knobs *knobs,
		  struct hb_move_outcome *outcomes, struct hb_warnings *warnings,
		  struct hb_error *err)
{
	struct finder finder = { .live = live,
				 .plan = plan,
				 .options = options,
				 .knobs = knobs,
				 .warnings = warnings,
				 .err = err };
	int status = check_host(&finder);

	if (status == 0)
		status = hb_live_list_threads(live);
	if (status == 0)
		status = check_id_changes(&finder);
	for (; status == 0 && finder.move < plan->moves.nr; finder.move++)
		status = find_move(&finder, &outcomes[finder.move]);
	hb_map_free(&finder.knob_by_tid);
	return status;
}
