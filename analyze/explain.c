#include "analyze/explain.h"

/* No scheduler leaves a CPU idle for this long while a thread is queued on it. */
#define IDLE_WHILE_QUEUED_NS HB_NS_PER_MS

/* What the walk knows of the job's thread that it last passed. */
struct context {
	struct hb_activity activity;
	size_t owner;	  /* that thread's place in the chain */
	bool was_blocked; /* some sleep since then was uninterruptible */
	bool delays_only;
};

static int explain_states(struct hb_walk *walk, const struct context *context,
			  struct hb_range range);

static struct hb_actor last_actor(const struct hb_walk *walk)
{
	return walk->chain.actors[walk->chain.length - 1];
}

static struct hb_charge new_charge(enum hb_cause cause, struct hb_actor victim,
				   struct hb_range range, int64_t episode)
{
	return (struct hb_charge){
		.key = { .cause = cause, .victim = victim, .interrupt = HB_NONE },
		.range = range,
		.culprit = HB_NONE,
		.cpu = HB_UNKNOWN_CPU,
		.episode = episode,
	};
}

static void set_op(const struct hb_walk *walk, struct hb_charge *charge, uint32_t span)
{
	if (span != HB_NONE) {
		charge->key.op = walk->profile->spans.items[span].name;
		charge->episode = span;
	}
}

static void set_culprit(const struct hb_walk *walk, struct hb_charge *charge, uint32_t thread,
			hb_name work)
{
	charge->culprit = thread;
	charge->key.work = work;
	charge->key.culprit_name = work ? HB_NO_NAME : walk->job->trace->threads.items[thread].name;
}

int hb_charge_device(struct hb_walk *walk, enum hb_cause cause, struct hb_range range,
		     uint32_t span)
{
	struct hb_charge charge =
		new_charge(cause, (struct hb_actor){ HB_NONE, HB_NONE }, range, range.end_ns);

	set_op(walk, &charge, span);
	return hb_ledger_charge(walk->ledger, &charge, &walk->chain);
}

/* A cause read from a thread's state gives way to an enclosing loader, GC, synchronise or copy. */
static int charge_state(struct hb_walk *walk, const struct context *context,
			struct hb_charge charge)
{
	if (context->delays_only)
		return 0;
	if (context->activity.cause != HB_CAUSE_UNKNOWN) {
		charge = new_charge(context->activity.cause, walk->chain.actors[context->owner],
				    charge.range, 0);
		set_op(walk, &charge, context->activity.op);
	}
	return hb_ledger_charge(walk->ledger, &charge, &walk->chain);
}

static int charge_plain(struct hb_walk *walk, const struct context *context, enum hb_cause cause,
			struct hb_range range)
{
	struct hb_charge charge =
		new_charge(cause, last_actor(walk), range, context->activity.since_ns);

	if (cause != HB_CAUSE_UNKNOWN)
		set_op(walk, &charge, context->activity.op);
	return charge_state(walk, context, charge);
}

/* The chain's last thread was on a CPU, and no interrupt was on top of it. */
static int explain_work(struct hb_walk *walk, const struct context *context,
			const struct hb_stint *stint, struct hb_range range)
{
	size_t last = walk->chain.length - 1;
	uint32_t thread = last_actor(walk).thread;

	if (last == context->owner) {
		int64_t call_ns = last > 0
					  ? range.end_ns
					  : hb_max(hb_min(walk->launch_call.start_ns, range.end_ns),
						   range.start_ns);

		HB_TRY(charge_plain(walk, context, HB_CAUSE_LAUNCH,
				    (struct hb_range){ call_ns, range.end_ns }));
		return charge_plain(walk, context, HB_CAUSE_HOST_COMPUTE,
				    (struct hb_range){ range.start_ns, call_ns });
	}

	struct hb_charge charge = new_charge(HB_CAUSE_LOCK, walk->chain.actors[last - 1], range,
					     stint->range.start_ns);
	if (hb_is_kernel_thread(walk->job->trace, thread)) {
		charge.key.cause = context->was_blocked ? HB_CAUSE_IO : HB_CAUSE_UNKNOWN;
		charge.key.victim = walk->chain.actors[context->owner];
	} else {
		set_culprit(walk, &charge, thread, HB_NO_NAME);
	}
	return charge_state(walk, context, charge);
}

static int explain_idle_cpu(struct hb_walk *walk, const struct context *context,
			    const struct hb_stint *stint, struct hb_range range)
{
	struct hb_charge charge =
		new_charge(HB_CAUSE_WAKEUP, last_actor(walk), range, stint->range.start_ns);

	charge.cpu = stint->cpu;
	return charge_state(walk, context, charge);
}

/* Charges the interrupts on the stint's CPU, and what lies between them by the stint's state. */
static int explain_interrupts(struct hb_walk *walk, const struct context *context,
			      const struct hb_stint *stint, struct hb_range range)
{
	struct hb_track *interrupts = &walk->job->timeline->cpus[stint->cpu].interrupts;

	while (hb_range_ns(range) > 0) {
		struct hb_piece piece = hb_track_before(interrupts, range.end_ns);
		struct hb_range part = hb_range_clip(piece.range, range);

		if (piece.value != HB_NONE) {
			struct hb_charge charge = new_charge(HB_CAUSE_INTERRUPT, last_actor(walk),
							     part, piece.range.start_ns);

			charge.key.interrupt = piece.value;
			charge.cpu = stint->cpu;
			HB_TRY(hb_ledger_charge(walk->ledger, &charge, &walk->chain));
		} else if (!context->delays_only) {
			HB_TRY(stint->state == HB_STATE_RUNNING
				       ? explain_work(walk, context, stint, part)
				       : explain_idle_cpu(walk, context, stint, part));
		}
		range.end_ns = part.start_ns;
	}
	return 0;
}

/* A kworker may run several functions in one turn on the CPU. */
static int charge_preemption(struct hb_walk *walk, int cpu, struct hb_piece run,
			     struct hb_range range)
{
	struct hb_track *work = &walk->job->timeline->threads.items[run.value].work;

	while (hb_range_ns(range) > 0) {
		struct hb_piece piece = hb_track_before(work, range.end_ns);
		struct hb_charge charge =
			new_charge(HB_CAUSE_PREEMPTED, last_actor(walk),
				   hb_range_clip(piece.range, range), run.range.start_ns);

		set_culprit(walk, &charge, run.value,
			    piece.value == HB_NONE ? HB_NO_NAME : piece.value);
		charge.cpu = cpu;
		HB_TRY(hb_ledger_charge(walk->ledger, &charge, &walk->chain));
		range.end_ns = charge.range.start_ns;
	}
	return 0;
}

/*
 * A thread that looks runnable beside a long-idle CPU was not really queued there: it was
 * throttled, or moved where the trace cannot see. Then whatever else ran there is not to blame.
 * Returns the cause of the whole wait in that case, and otherwise HB_CAUSE_PREEMPTED.
 */
static enum hb_cause judge_wait(const struct hb_walk *walk, const struct hb_stint *stint)
{
	const struct hb_trace *trace = walk->job->trace;
	const struct hb_snapshot_thread *facts =
		trace->threads.items[last_actor(walk).thread].inherited;
	struct hb_track *runs = &walk->job->timeline->cpus[stint->cpu].runs;
	struct hb_range wait = hb_range_clip(stint->range, walk->job->timeline->kept);

	for (struct hb_range rest = wait; hb_range_ns(rest) >= IDLE_WHILE_QUEUED_NS;) {
		struct hb_piece run = hb_track_before(runs, rest.end_ns);
		struct hb_range part = hb_range_clip(run.range, rest);

		rest.end_ns = part.start_ns;
		if (run.value != HB_IDLE_THREAD || hb_range_ns(part) < IDLE_WHILE_QUEUED_NS)
			continue;
		if (facts && hb_snapshot_was_throttled(trace->snapshot, facts->cgroup))
			return HB_CAUSE_THROTTLED;
		/* A CPU that was idle already can be this slow to wake, in a virtual machine. */
		if (stint->state != HB_STATE_WOKEN || part.start_ns > wait.start_ns)
			return HB_CAUSE_UNKNOWN;
	}
	return HB_CAUSE_PREEMPTED;
}

static int explain_wait(struct hb_walk *walk, const struct context *context,
			const struct hb_stint *stint, struct hb_range range)
{
	struct hb_track *runs = &walk->job->timeline->cpus[stint->cpu].runs;
	struct hb_judged_wait *judged = &walk->judged[walk->chain.length - 1];

	if (judged->thread != last_actor(walk).thread || judged->start_ns != stint->range.start_ns)
		*judged = (struct hb_judged_wait){ last_actor(walk).thread, stint->range.start_ns,
						   judge_wait(walk, stint) };

	enum hb_cause cause = judged->cause;

	if (cause == HB_CAUSE_THROTTLED) {
		struct hb_charge charge =
			new_charge(cause, last_actor(walk), range, stint->range.start_ns);

		charge.cpu = stint->cpu;
		return hb_ledger_charge(walk->ledger, &charge, &walk->chain);
	}
	while (cause == HB_CAUSE_PREEMPTED && hb_range_ns(range) > 0) {
		struct hb_piece run = hb_track_before(runs, range.end_ns);
		struct hb_range part = hb_range_clip(run.range, range);

		if (run.value == HB_IDLE_THREAD)
			HB_TRY(explain_interrupts(walk, context, stint, part));
		else if (run.value == HB_NONE || run.value == last_actor(walk).thread)
			HB_TRY(charge_plain(walk, context, HB_CAUSE_UNKNOWN, part));
		else
			HB_TRY(charge_preemption(walk, stint->cpu, run, part));
		range.end_ns = part.start_ns;
	}
	return hb_range_ns(range) > 0 ? charge_plain(walk, context, HB_CAUSE_UNKNOWN, range) : 0;
}

static uint32_t dispatch_lane_of(const struct hb_profile *profile, uint32_t thread)
{
	for (uint32_t i = 0; i < profile->lanes.nr; i++) {
		if (profile->lanes.items[i].thread == thread &&
		    hb_lane_dispatches(&profile->lanes.items[i]))
			return i;
	}
	return HB_NONE;
}

static int explain_waker(struct hb_walk *walk, const struct context *context, uint32_t waker,
			 struct hb_range range)
{
	uint32_t lane = dispatch_lane_of(walk->profile, waker);

	walk->chain.actors[walk->chain.length++] = (struct hb_actor){ lane, waker };
	/* Main waits for autograd and for the queue to drain: that is the program's own work. */
	int status = lane != HB_NONE && context->activity.cause == HB_CAUSE_UNKNOWN
			     ? hb_explain_lane(walk, range)
			     : explain_states(walk, context, range);
	walk->chain.length--;
	return status;
}

static int explain_sleep(struct hb_walk *walk, const struct context *outer,
			 const struct hb_stint *stint, struct hb_range range)
{
	const struct hb_trace *trace = walk->job->trace;
	struct context context = *outer;
	enum hb_cause cause = HB_CAUSE_UNKNOWN;

	context.was_blocked |= stint->state == HB_STATE_BLOCKED;
	if (stint->waker.kind == HB_WAKER_THREAD && walk->chain.length < HB_MAX_CHAIN)
		return explain_waker(walk, &context, stint->waker.index, range);
	if (stint->waker.kind == HB_WAKER_INTERRUPT) {
		cause = hb_cause_of_wake(trace, stint->waker.index);
		if (cause == HB_CAUSE_UNKNOWN && context.was_blocked)
			cause = HB_CAUSE_IO;
	}

	struct hb_charge charge = new_charge(cause, last_actor(walk), range, stint->range.start_ns);
	/* A kworker sleeps between jobs; it is our thread that waited. */
	if (hb_is_kernel_thread(trace, last_actor(walk).thread))
		charge.key.victim = walk->chain.actors[context.owner];
	if (cause != HB_CAUSE_UNKNOWN && context.owner == walk->chain.length - 1)
		set_op(walk, &charge, context.activity.op);
	return charge_state(walk, &context, charge);
}

/*
 * The profile can show a thread at work where the trace has it off the CPU: it ran where nothing
 * was recorded. Near the edges, that is only clock error.
 */
static bool is_contradicted(const struct hb_walk *walk, const struct hb_stint *stint)
{
	uint32_t lane = last_actor(walk).lane;

	if (lane == HB_NONE || stint->state == HB_STATE_RUNNING || stint->state == HB_STATE_UNKNOWN)
		return false;

	struct hb_range range = hb_range_clip(stint->range, walk->job->trace->range);
	int64_t margin_ns = hb_max(HB_CLOCK_SLACK_NS, hb_range_ns(range) / 10);
	return hb_lane_seek(walk->profile, lane, range.start_ns + margin_ns) <
	       hb_lane_seek(walk->profile, lane, range.end_ns - margin_ns);
}

static int explain_states(struct hb_walk *walk, const struct context *context,
			  struct hb_range range)
{
	while (hb_range_ns(range) > 0) {
		struct hb_stint stint = hb_timeline_state(walk->job->timeline,
							  last_actor(walk).thread, range.end_ns);
		struct hb_range part = hb_range_clip(stint.range, range);

		if (is_contradicted(walk, &stint))
			stint.state = HB_STATE_UNKNOWN;
		if (stint.state == HB_STATE_RUNNING)
			HB_TRY(explain_interrupts(walk, context, &stint, part));
		else if (hb_is_runnable(stint.state))
			HB_TRY(explain_wait(walk, context, &stint, part));
		else if (hb_is_asleep(stint.state) && !context->delays_only)
			HB_TRY(explain_sleep(walk, context, &stint, part));
		else if (!context->delays_only)
			HB_TRY(charge_plain(walk, context, HB_CAUSE_UNKNOWN, part));
		range.end_ns = part.start_ns;
	}
	return 0;
}

int hb_explain_lane(struct hb_walk *walk, struct hb_range range)
{
	struct hb_actor actor = last_actor(walk);

	while (hb_range_ns(range) > 0) {
		struct context context = {
			.activity = hb_activity_before(walk->activities, actor.lane, range.end_ns),
			.owner = walk->chain.length - 1,
		};
		struct hb_range part = { hb_max(context.activity.since_ns, range.start_ns),
					 range.end_ns };

		if (actor.thread != HB_NONE)
			HB_TRY(explain_states(walk, &context, part));
		else
			HB_TRY(charge_plain(walk, &context,
					    walk->is_traced ? HB_CAUSE_UNKNOWN : HB_CAUSE_HOST,
					    part));
		range.end_ns = part.start_ns;
	}
	return 0;
}

int hb_explain_delays(struct hb_walk *walk, struct hb_range range)
{
	const struct context context = {
		.activity = { .op = HB_NONE, .cause = HB_CAUSE_UNKNOWN },
		.delays_only = true,
	};

	return explain_states(walk, &context, range);
}
