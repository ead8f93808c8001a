/*
 * A thread is the recorded one only with the same id and start time. Otherwise the job may have
 * restarted, and one new process has to match what the plan knows of the old. Nothing is guessed.
 */
#include "capture/bind/finder.h"
#include "capture/settings.h"
#include "core/identity.h"

#include <inttypes.h>

static bool is_new(const struct hb_finder *finder, const struct hb_snapshot_thread *thread)
{
	return finder->has_rebooted || thread->start_ticks > finder->plan->host.last_start_ticks;
}

const struct hb_snapshot_thread *hb_find_same(const struct hb_finder *finder,
					      const struct hb_description *old)
{
	const struct hb_live *live = finder->live;
	const struct hb_snapshot_thread *thread = hb_live_thread(live, old->tid);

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

bool hb_may_succeed(const struct hb_finder *finder, const struct hb_snapshot_thread *thread,
		    const struct hb_description *old)
{
	return hb_is_same_name(thread->name, old->name) && is_new(finder, thread) &&
	       (finder->has_rebooted || thread->tid != old->tid);
}

bool hb_has_thread_named(const struct hb_finder *finder, int64_t pid, const char *name)
{
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (thread->pid == pid && hb_is_same_name(thread->name, name))
			return true;
	}
	return false;
}

/* Returns whether @thread leads a process such as @old was, or -ENOMEM. */
static int resembles(const struct hb_finder *finder, const struct hb_snapshot_thread *thread,
		     const struct hb_plan_process *old)
{
	struct hb_live *live = finder->live;
	struct hb_label unit = hb_unit_of(old->cgroup);
	const char *lines = NULL;

	if (thread->tid != thread->pid || thread->is_kernel != old->is_kernel ||
	    (live->has_host_ids && old->ns_pid != HB_UNKNOWN &&
	     (old->ns_pid != old->pid) != (thread->ns_pid != thread->pid)) ||
	    (old->witness && !hb_has_thread_named(finder, thread->pid, old->witness)))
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
static int is_mere_fork(const struct hb_finder *finder, const struct hb_snapshot_thread *thread,
			const struct hb_plan_process *old)
{
	const struct hb_snapshot_thread *parent = hb_live_thread(finder->live, thread->parent_pid);

	if (old->witness || !parent || strcmp(parent->name, thread->name) != 0)
		return false;
	if (!old->is_fork)
		return true;
	return old->rank_settings ? resembles(finder, parent, old) : false;
}

/* Another program can be left where it is. Half a job's moves could be worse than none. */
static int doubt(const struct hb_finder *finder, const struct hb_description *old,
		 const struct hb_snapshot_thread **example, size_t nr_candidates)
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

struct hb_description hb_describe_process(const struct hb_plan_process *process)
{
	return (struct hb_description){ process->name ? process->name : "", process->pid,
					process->ns_pid, process->pid_namespace,
					process->start_ticks };
}

/* Whether the plan has another process that a successor of @process would resemble as well. */
static bool has_twin(const struct hb_finder *finder, const struct hb_plan_process *process,
		     bool by_mask)
{
	HB_EACH(other, &finder->plan->processes) {
		struct hb_description old = hb_describe_process(other);

		if (other != process && other->name == process->name &&
		    other->rank_settings == process->rank_settings &&
		    other->witness == process->witness && other->worker_of == process->worker_of &&
		    strcmp(hb_unit_of(other->cgroup).text, hb_unit_of(process->cgroup).text) == 0 &&
		    (!by_mask || other->cpus == process->cpus) && !hb_find_same(finder, &old))
			return true;
	}
	return false;
}

int hb_find_process(const struct hb_finder *finder, const struct hb_plan_process *process,
		    const struct hb_snapshot_thread **out)
{
	struct hb_description old = hb_describe_process(process);
	bool is_distinct = process->witness || process->rank_settings ||
			   hb_unit_of(process->cgroup).text[0] || !hb_is_common_name(old.name);
	const struct hb_snapshot_thread *same_mask = NULL;
	size_t nr_same_mask = 0;
	size_t nr_alike = 0;

	*out = hb_find_same(finder, &old);
	if (*out || process->worker_of != HB_UNKNOWN)
		return 0;
	HB_EACH(thread, &finder->live->snapshot->threads) {
		if (!hb_may_succeed(finder, thread, &old))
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

int hb_find_successor(const struct hb_finder *finder, const struct hb_description *old,
		      const struct hb_snapshot_thread *leader,
		      const struct hb_snapshot_thread **out)
{
	size_t nr_alike = 0;

	HB_EACH(thread, &finder->live->snapshot->threads) {
		if ((!leader || (thread->pid == leader->pid && thread != leader)) &&
		    hb_may_succeed(finder, thread, old)) {
			*out = thread;
			nr_alike++;
		}
	}
	if (nr_alike > 1 || (nr_alike == 1 && !leader && hb_is_common_name(old->name)))
		return doubt(finder, old, out, nr_alike);
	return 0;
}
