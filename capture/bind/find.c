#include "capture/bind/find.h"
#include "capture/bind/finder.h"

#include <inttypes.h>

static int check_host(struct hb_finder *finder)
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
	if (hb_starts_with(now->host_name, "localhost") && !finder->options->trusts_host)
		return hb_fail(finder->err, EINVAL,
			       "%s: is for a host named %s, as many are; if it is this one, add "
			       "--this-host",
			       path, hb_printable(now->host_name).text);
	if (finder->has_rebooted && !hb_cpuset_equal(&cpus, &finder->live->online))
		return hb_fail(finder->err, EINVAL,
			       "%s: is for a host with CPUs %s, and this one has %s; record and "
			       "plan again",
			       path, hb_cpuset_label(&cpus).text,
			       hb_cpuset_label(&finder->live->online).text);
	return 0;
}

struct hb_knob hb_knob_of_thread(const struct hb_snapshot_thread *thread,
				 const struct hb_plan *plan, size_t move)
{
	return (struct hb_knob){ .kind = HB_MOVE_THREAD,
				 .name = thread->name,
				 .id = thread->tid,
				 .pid = thread->pid,
				 .start_ticks = thread->start_ticks,
				 .old_cpus = thread->cpus,
				 .cpus = plan->moves.items[move].cpus,
				 .move = move };
}

/* A later move of the same thread replaces an earlier one, so it is set only once. */
static int add_thread(struct hb_finder *finder, const struct hb_snapshot_thread *thread)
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

static int add_process(struct hb_finder *finder, int64_t pid)
{
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (thread->pid == pid)
			HB_TRY(add_thread(finder, thread));
	}
	return 0;
}

/* Workers come and go with each epoch, so those of today stand in for one that has ended. */
static int add_workers(struct hb_finder *finder, const struct hb_plan_process *old, int64_t *id)
{
	const struct hb_plan_process *rank = hb_plan_process(finder->plan, old->worker_of);
	struct hb_description worker = hb_describe_process(old);
	const struct hb_snapshot_thread *parent = NULL;

	if (rank)
		HB_TRY(hb_find_process(finder, rank, &parent));
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (!parent || thread->tid != thread->pid || thread->parent_pid != parent->pid ||
		    !hb_may_succeed(finder, thread, &worker) ||
		    (rank->witness && hb_has_thread_named(finder, thread->pid, rank->witness)))
			continue;
		*id = thread->tid;
		HB_TRY(add_process(finder, thread->pid));
	}
	return 0;
}

/* A rank starts these a while after it starts itself. */
static int await_thread(const struct hb_finder *finder, const struct hb_move *move,
			const struct hb_snapshot_thread *leader)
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

static int find_threads(struct hb_finder *finder, const struct hb_move *move, int64_t *id)
{
	const struct hb_plan_process *process = hb_plan_process(finder->plan, move->pid);
	struct hb_description old = { move->name, move->tid, move->ns_tid,
				      process ? process->pid_namespace : HB_UNKNOWN,
				      move->start_ticks };
	const struct hb_snapshot_thread *thread = hb_find_same(finder, &old);
	const struct hb_snapshot_thread *leader = NULL;

	if (!thread && process && process->worker_of != HB_UNKNOWN)
		return move->tid == move->pid ? add_workers(finder, process, id) : 0;
	if (!thread && process)
		HB_TRY(hb_find_process(finder, process, &leader));
	if (leader && move->tid == move->pid)
		thread = leader;
	else if (!thread && (!process || (leader && leader->start_ticks != process->start_ticks)))
		HB_TRY(hb_find_successor(finder, &old, leader, &thread));
	if (!thread)
		return leader && leader->start_ticks != process->start_ticks
			       ? await_thread(finder, move, leader)
			       : 0;
	*id = thread->tid;
	return move->kind == HB_MOVE_PROCESS ? add_process(finder, thread->pid)
					     : add_thread(finder, thread);
}

static bool is_same_irq(const struct hb_finder *finder, const struct hb_snapshot_irq *irq,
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
static int find_file(struct hb_finder *finder, const struct hb_move *move, int64_t *id)
{
	struct hb_knob knob = { .kind = move->kind,
				.name = move->name,
				.id = HB_UNKNOWN,
				.pid = HB_UNKNOWN,
				.start_ticks = HB_UNKNOWN,
				.cpus = move->cpus,
				.move = finder->move };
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

static int find_move(struct hb_finder *finder, struct hb_move_outcome *outcome)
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
static int check_id_changes(const struct hb_finder *finder)
{
	HB_EACH(change, &finder->options->id_changes) {
		const char *name = name_in(finder->plan, change->old_id);
		const struct hb_snapshot_thread *thread =
			hb_live_thread(finder->live, change->new_id);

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
	struct hb_finder finder = { .live = live,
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
