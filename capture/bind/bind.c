#include "capture/bind/find.h"
#include "capture/bind/journal.h"
#include "core/file.h"
#include "core/place.h"

#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

/* A process that starts threads faster than they can be moved is moved as far as this gets. */
#define MAX_ROUNDS 8
#define MAX_ANCESTORS 64

struct binder {
	const struct hb_bind_options *options;
	struct hb_live live;
	struct hb_journal journal;
	hb_knobs knobs; /* of this run, with the masks from just before it */
	size_t nr_tried;
	struct hb_warnings *warnings;
	struct hb_error *err;
};

int hb_bind_lock(const char *plan_path, struct hb_error *err)
{
	struct stat info = { 0 };
	int path_fd = hb_place_reach(plan_path, &info, err);

	/* Reading says why it is missing, and --undo needs none. */
	if (path_fd < 0)
		return path_fd == -ELOOP ? path_fd : 0;

	int fd = S_ISREG(info.st_mode) ? hb_place_reopen(path_fd) : -1;
	close(path_fd);
	if (!S_ISREG(info.st_mode) && hb_is_stranger(info.st_uid))
		return hb_fail(err, EINVAL,
			       "%s: is no plain file, and is another user's; give the plan itself",
			       plan_path);
	if (fd < 0)
		return 0;
	if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
		return hb_file_pin(plan_path, fd);
	close(fd);
	return hb_fail(err, EBUSY, "%s: another 'hbtrace bind' is at work on it; wait for that",
		       plan_path);
}

static int open_binder(struct binder *binder)
{
	HB_TRY(hb_live_open(&binder->live, binder->err));
	return hb_journal_read(&binder->live, binder->options->state_path, &binder->journal,
			       binder->err);
}

static void close_binder(struct binder *binder)
{
	free(binder->knobs.items);
	hb_journal_free(&binder->journal);
	hb_live_close(&binder->live);
}

static const struct hb_knob *knob_of(const hb_knobs *knobs, const struct hb_snapshot_thread *thread)
{
	HB_EACH(knob, knobs) {
		if (knob->kind == HB_MOVE_THREAD && knob->id == thread->tid &&
		    knob->start_ticks == thread->start_ticks)
			return knob;
	}
	return NULL;
}

/* The moved main thread from which the newer @thread has its mask, or NULL. */
static const struct hb_knob *mask_giver_of(const struct hb_live *live, const hb_knobs *knobs,
					   const struct hb_snapshot_thread *thread,
					   int64_t since_ticks)
{
	struct hb_cpuset mask = hb_cpuset_of(thread->cpus);
	const struct hb_snapshot_thread *at = thread;

	for (int i = 0; at && i < MAX_ANCESTORS; i++) {
		const struct hb_knob *knob = knob_of(knobs, at);
		struct hb_cpuset given = hb_cpuset_of(knob ? knob->cpus : NULL);

		if (knob)
			return at != thread && hb_cpuset_equal(&given, &mask) ? knob : NULL;
		if (at->start_ticks < since_ticks)
			return NULL;
		at = hb_live_thread(live, at->tid == at->pid ? at->parent_pid : at->pid);
	}
	return NULL;
}

/* Fails with -ESRCH if it is gone. */
static int restore_one(struct binder *binder, const struct hb_knob *knob, struct hb_error *err)
{
	struct hb_cpuset old = hb_cpuset_of(knob->old_cpus);
	struct hb_cpuset planned = hb_cpuset_of(knob->cpus);
	struct hb_cpuset now;

	HB_TRY(hb_knob_read(&binder->live, knob, &now, err));
	if (binder->nr_tried == 0 && !hb_cpuset_equal(&now, &old) &&
	    !hb_cpuset_equal(&now, &planned))
		hb_warn(binder->warnings,
			"%s: something else had moved it to CPUs %s since; that is undone too",
			hb_knob_title(knob).text, hb_cpuset_label(&now).text);

	int status = hb_knob_set(&binder->live, knob, knob->old_cpus, err);
	if (knob->kind != HB_MOVE_THREAD || (status != -ERANGE && status != -EINVAL))
		return status;
	hb_warn(binder->warnings, "%s: its cpuset no longer has all of its old CPUs, %s",
		hb_knob_title(knob).text, hb_cpuset_label(&old).text);
	return 0;
}

/* Goes on after a failure, and returns the first. */
static int restore(struct binder *binder, const hb_knobs *knobs, int64_t since_ticks,
		   struct hb_undo_tally *tally, struct hb_error *err)
{
	struct hb_error why;
	int first = 0;

	for (size_t i = knobs->nr; i-- > 0;) {
		const struct hb_knob *knob = &knobs->items[i];
		int status = restore_one(binder, knob, &why);

		tally->nr_restored += status == 0;
		tally->nr_gone += status == -ESRCH;
		if (status < 0 && status != -ESRCH && first == 0) {
			first = status;
			*err = why;
		} else if (status < 0 && status != -ESRCH) {
			hb_warn(binder->warnings, "%s", why.message);
		}
	}
	HB_TRY(hb_live_list_threads(&binder->live));
	HB_EACH(thread, &binder->live.snapshot->threads) {
		const struct hb_knob *giver =
			thread->start_ticks < since_ticks
				? NULL
				: mask_giver_of(&binder->live, knobs, thread, since_ticks);
		struct hb_knob heir = { .kind = HB_MOVE_THREAD,
					.name = thread->name,
					.id = thread->tid,
					.start_ticks = thread->start_ticks };
		int status =
			giver ? hb_knob_set(&binder->live, &heir, giver->old_cpus, &why) : -ESRCH;

		tally->nr_heirs += status == 0;
		if (status < 0 && status != -ESRCH)
			hb_warn(binder->warnings, "%s", why.message);
	}
	return first;
}

/* Threads that a moved process started meanwhile may have the old mask. */
static int add_latecomers(struct binder *binder, const struct hb_plan *plan)
{
	struct hb_map move_by_pid = { 0 };
	int status = hb_live_list_threads(&binder->live);

	HB_EACH(knob, &binder->knobs) {
		if (status == 0 && plan->moves.items[knob->move].kind == HB_MOVE_PROCESS)
			status =
				hb_map_put(&move_by_pid, (uint64_t)knob->pid, (uint32_t)knob->move);
	}
	HB_EACH(thread, &binder->live.snapshot->threads) {
		uint32_t move = hb_map_get(&move_by_pid, (uint64_t)thread->pid);
		const struct hb_snapshot_thread *leader =
			hb_live_thread(&binder->live, thread->pid);

		if (status < 0 || move == HB_NONE || !thread->cpus ||
		    knob_of(&binder->knobs, thread) || !leader || !knob_of(&binder->knobs, leader))
			continue;
		if (strcmp(thread->cpus, plan->moves.items[move].cpus) != 0)
			status = HB_PUSH(&binder->knobs, hb_knob_of_thread(thread, plan, move));
	}
	hb_map_free(&move_by_pid);
	return status;
}

/* A thread that has its mask from an earlier apply goes back to what that replaced. */
static int save(struct binder *binder, struct hb_knob knob)
{
	const struct hb_snapshot_thread *thread =
		knob.kind == HB_MOVE_THREAD ? hb_live_thread(&binder->live, knob.id) : NULL;
	const struct hb_knob *giver = thread ? mask_giver_of(&binder->live, &binder->journal.masks,
							     thread, binder->journal.applied_ticks)
					     : NULL;

	if (giver)
		knob.old_cpus = giver->old_cpus;
	return hb_journal_add(&binder->journal, &knob);
}

static int set_knobs(struct binder *binder, const struct hb_plan *plan,
		     struct hb_move_outcome *outcomes)
{
	for (int round = 0; round < MAX_ROUNDS && binder->nr_tried < binder->knobs.nr; round++) {
		for (size_t i = binder->nr_tried; i < binder->knobs.nr; i++)
			HB_TRY(save(binder, binder->knobs.items[i]));
		HB_TRY(hb_journal_write(binder->options->state_path, &binder->journal,
					binder->err));
		while (binder->nr_tried < binder->knobs.nr) {
			const struct hb_knob *knob = &binder->knobs.items[binder->nr_tried++];
			int status = hb_knob_set(&binder->live, knob, knob->cpus, binder->err);

			if (status == 0)
				outcomes[knob->move].status = HB_OUTCOME_DONE;
			else if (status != -ESRCH)
				return status;
		}
		HB_TRY(add_latecomers(binder, plan));
	}
	return 0;
}

/* @nr_earlier masks in the journal are from an earlier apply, which stays in force. */
static int roll_back(struct binder *binder, int status, size_t nr_earlier)
{
	struct hb_error cause = *binder->err;
	struct hb_error why = { "out of memory" };
	struct hb_undo_tally tally = { 0 };

	binder->knobs.nr = binder->nr_tried;
	if (binder->nr_tried == 0)
		return status;
	if (restore(binder, &binder->knobs, binder->live.opened_ticks, &tally, &why) < 0)
		return hb_fail(
			binder->err, -status,
			"%s.\nNot all could be put back: %s. The old masks are in %s; try --undo",
			cause.message, why.message, binder->options->state_path);
	binder->journal.masks.nr = nr_earlier;
	if (hb_journal_write(binder->options->state_path, &binder->journal, &why) < 0)
		hb_warn(binder->warnings, "%s", why.message);
	return hb_fail(binder->err, -status, "%s.\nEverything was put back as it was.",
		       cause.message);
}

static void warn_of_irqs(struct binder *binder)
{
	bool moves_irqs = false;

	HB_EACH(knob, &binder->knobs) {
		struct hb_cpuset wanted = hb_cpuset_of(knob->cpus);

		if (knob->kind != HB_MOVE_IRQ)
			continue;
		moves_irqs = true;

		struct hb_cpuset effective = hb_cpuset_of(
			hb_host_read(&binder->live.host,
				     "/proc/irq/%" PRId64 "/effective_affinity_list", knob->id));
		if (!hb_cpuset_within(&effective, &wanted))
			hb_warn(binder->warnings,
				"an IRQ has its new mask, but changes its CPU only when it next "
				"fires; see effective_affinity_list in /proc/irq");
	}
	HB_EACH(thread, &binder->live.snapshot->threads) {
		if (moves_irqs && strcmp(thread->name, "irqbalance") == 0)
			hb_warn(binder->warnings,
				"irqbalance is running, and may move the IRQs back within "
				"seconds; --emit irqbalance gives the settings that stop that");
	}
}

static int apply(struct binder *binder, const struct hb_plan *plan,
		 struct hb_move_outcome *outcomes)
{
	HB_TRY(open_binder(binder));
	HB_TRY(hb_find_knobs(&binder->live, plan, binder->options, &binder->knobs, outcomes,
			     binder->warnings, binder->err));

	size_t nr_earlier = binder->journal.masks.nr;
	int status = set_knobs(binder, plan, outcomes);
	if (status < 0)
		return roll_back(binder, status, nr_earlier);
	warn_of_irqs(binder);
	return 0;
}

int hb_bind_apply(const struct hb_plan *plan, const struct hb_bind_options *options,
		  struct hb_move_outcome *outcomes, struct hb_warnings *warnings,
		  struct hb_error *err)
{
	struct binder binder = { .options = options, .warnings = warnings, .err = err };
	int status = apply(&binder, plan, outcomes);

	close_binder(&binder);
	return status;
}

static int undo(struct binder *binder, struct hb_undo_tally *tally)
{
	struct hb_journal *journal = &binder->journal;
	struct hb_error why = { "out of memory" };

	HB_TRY(open_binder(binder));
	if (access(binder->options->plan_path, F_OK) != 0 &&
	    access(binder->options->state_path, F_OK) != 0)
		return hb_fail(
			binder->err, ENOENT,
			"%s: there is no such plan, and no %s; give the plan that was applied",
			binder->options->plan_path, binder->options->state_path);

	int status = restore(binder, &journal->masks, journal->applied_ticks, tally, &why);
	if (status < 0)
		return hb_fail(
			binder->err, -status,
			"%s.\nThe others are back, and %s is kept so that you can try again.",
			why.message, binder->options->state_path);
	journal->masks.nr = 0;
	return hb_journal_write(binder->options->state_path, journal, binder->err);
}

int hb_bind_undo(const struct hb_bind_options *options, struct hb_undo_tally *out,
		 struct hb_warnings *warnings, struct hb_error *err)
{
	struct binder binder = { .options = options, .warnings = warnings, .err = err };

	*out = (struct hb_undo_tally){ 0 };

	int status = undo(&binder, out);
	close_binder(&binder);
	return status;
}
