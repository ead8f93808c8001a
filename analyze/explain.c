#include "analyze/explain.h"
#include "analyze/sleeps.h"

/* No scheduler leaves a CPU idle for this long while a thread is queued on it. */
#define IDLE_WHILE_QUEUED_NS HB_NS_PER_MS

/* What the walk knows of the job's thread that it last passed. */
struct context {
	struct hb_activity activity;
	size_t owner;	  /* that thread's place in the chain */
	bool was_blocked; /* some sleep since then was uninterruptible, or for a device */
	bool delays_only;
	bool skips_wakeups;
};

static int explain_states(struct hb_walk *walk, const struct context *context,
			  struct hb_range range);

static struct hb_actor last_actor(const struct hb_walk *walk)
{
	return walk->chain.actors[walk->chain.length - 1];
}

/* Own work on a queue's consumer, while the producer waits for room. */
static struct hb_charge charge_for_backlog(const struct hb_walk *walk,
					   const struct context *context, struct hb_range range)
{
	uint32_t producer = context->activity.blocked_producer;
	struct hb_piece enqueue = hb_track_before(
		hb_tier_track(walk->activities, producer, HB_TIER_BLOCKED), range.end_ns);
	struct hb_charge charge = hb_new_charge(HB_CAUSE_QUEUE_FULL, hb_actor_of(walk, producer),
						range, enqueue.range.start_ns);

	charge.culprit = last_actor(walk);
	hb_set_op(walk, &charge, context->activity.op);
	return charge;
}

/* A cause read from a thread's state gives way to the range that the job's thread is in. */
static int charge_state(struct hb_walk *walk, const struct context *context,
			struct hb_charge charge)
{
	const struct hb_activity *activity = &context->activity;
	bool is_helper = context->owner + 1 < walk->chain.length;

	if (context->delays_only && charge.key.cause != HB_CAUSE_WAKEUP)
		return 0;
	if (activity->cause != HB_CAUSE_UNKNOWN) {
		charge = hb_activity_charge(walk, activity, walk->chain.actors[context->owner],
					    charge.range);
		if (activity->cause == HB_CAUSE_INPUT && is_helper &&
		    !hb_is_kernel_thread(walk->job->trace, last_actor(walk).thread))
			charge.culprit.thread = last_actor(walk).thread;
	} else if (hb_is_own_work(charge.key.cause) && activity->blocked_producer != HB_NONE) {
		charge = charge_for_backlog(walk, context, charge.range);
	}
	return hb_walk_charge(walk, &charge);
}

static int charge_own(struct hb_walk *walk, const struct context *context, enum hb_cause cause,
		      struct hb_range range)
{
	struct hb_charge charge =
		hb_new_charge(cause, last_actor(walk), range, context->activity.since_ns);

	hb_set_op(walk, &charge, context->activity.op);
	return charge_state(walk, context, charge);
}

static int charge_blind(struct hb_walk *walk, const struct context *context,
			enum hb_blind_spot spot, struct hb_range range)
{
	struct hb_charge charge = hb_new_charge(HB_CAUSE_UNKNOWN, last_actor(walk), range, 0);

	charge.key.blind_spot = spot;
	return charge_state(walk, context, charge);
}

/* The trace says nothing of a thread or CPU in @range. */
static int charge_unseen(struct hb_walk *walk, const struct context *context, struct hb_range range)
{
	const struct hb_trace *trace = walk->job->trace;
	int64_t start_ns = hb_min(hb_max(trace->range.start_ns, range.start_ns), range.end_ns);
	int64_t end_ns = hb_max(hb_min(trace->range.end_ns, range.end_ns), start_ns);

	HB_TRY(charge_blind(walk, context, HB_BLIND_OUTSIDE_TRACE,
			    (struct hb_range){ end_ns, range.end_ns }));
	HB_TRY(charge_blind(walk, context,
			    trace->nr_loss_gaps > 0 || trace->lost_its_start ? HB_BLIND_LOST_EVENTS
									     : HB_BLIND_OFF_RECORD,
			    (struct hb_range){ start_ns, end_ns }));
	return charge_blind(walk, context, HB_BLIND_OUTSIDE_TRACE,
			    (struct hb_range){ range.start_ns, start_ns });
}

static int explain_own_work(struct hb_walk *walk, const struct context *context,
			    struct hb_range range)
{
	uint32_t consumer = context->activity.woken_consumer;
	int64_t call_ns =
		walk->chain.length > 1
			? range.end_ns
			: hb_max(hb_min(walk->launch_call.start_ns, range.end_ns), range.start_ns);

	if (consumer != HB_NONE)
		return charge_state(walk, context,
				    hb_new_charge(HB_CAUSE_WAKEUP, hb_actor_of(walk, consumer),
						  range, context->activity.since_ns));
	HB_TRY(charge_own(walk, context, HB_CAUSE_LAUNCH,
			  (struct hb_range){ call_ns, range.end_ns }));
	return charge_own(walk, context, HB_CAUSE_HOST_COMPUTE,
			  (struct hb_range){ range.start_ns, call_ns });
}

static int explain_helper_work(struct hb_walk *walk, const struct context *context,
			       const struct hb_stint *stint, struct hb_range range)
{
	uint32_t thread = last_actor(walk).thread;
	struct hb_charge charge =
		hb_new_charge(HB_CAUSE_LOCK, walk->chain.actors[walk->chain.length - 2], range,
			      stint->range.start_ns);

	if (!hb_is_kernel_thread(walk->job->trace, thread)) {
		hb_set_culprit(walk, &charge, thread, HB_NO_NAME);
	} else if (context->was_blocked) {
		charge.key.cause = HB_CAUSE_IO;
		charge.key.victim = walk->chain.actors[context->owner];
	} else {
		return charge_blind(walk, context, HB_BLIND_KERNEL_THREAD, range);
	}
	hb_set_op(walk, &charge, context->activity.op);
	return charge_state(walk, context, charge);
}

/* The chain's last thread was on a CPU, and no interrupt was on top of it. */
static int explain_work(struct hb_walk *walk, const struct context *context,
			const struct hb_stint *stint, struct hb_range range)
{
	struct hb_track *stalls =
		&walk->job->timeline->threads.items[last_actor(walk).thread].memory;

	while (!context->delays_only && hb_range_ns(range) > 0) {
		struct hb_piece stall = hb_track_before(stalls, range.end_ns);
		struct hb_range part = hb_range_clip(stall.range, range);

		if (stall.value != HB_NONE) {
			struct hb_charge charge = hb_new_charge(HB_CAUSE_MEMORY, last_actor(walk),
								part, stall.range.start_ns);

			hb_set_op(walk, &charge, context->activity.op);
			HB_TRY(charge_state(walk, context, charge));
		} else if (walk->chain.length - 1 == context->owner) {
			HB_TRY(explain_own_work(walk, context, part));
		} else {
			HB_TRY(explain_helper_work(walk, context, stint, part));
		}
		range.end_ns = part.start_ns;
	}
	return 0;
}

static int explain_idle_cpu(struct hb_walk *walk, const struct context *context,
			    const struct hb_stint *stint, struct hb_range range)
{
	struct hb_charge charge =
		hb_new_charge(HB_CAUSE_WAKEUP, last_actor(walk), range, stint->range.start_ns);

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

		/* An idle CPU's own timers and IPIs are how it wakes. */
		if (piece.value != HB_NONE && (stint->state == HB_STATE_RUNNING ||
					       !hb_is_cpu_local(walk->job->trace, piece.value))) {
			struct hb_charge charge = hb_new_charge(
				HB_CAUSE_INTERRUPT, last_actor(walk), part, piece.range.start_ns);

			charge.key.interrupt = piece.value;
			charge.cpu = stint->cpu;
			HB_TRY(hb_walk_charge(walk, &charge));
		} else if (!context->skips_wakeups) {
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
			hb_new_charge(HB_CAUSE_PREEMPTED, last_actor(walk),
				      hb_range_clip(piece.range, range), run.range.start_ns);

		hb_set_culprit(walk, &charge, run.value,
			       piece.value == HB_NONE ? HB_NO_NAME : piece.value);
		charge.cpu = cpu;
		HB_TRY(hb_walk_charge(walk, &charge));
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
			hb_new_charge(cause, last_actor(walk), range, stint->range.start_ns);

		charge.cpu = stint->cpu;
		return hb_walk_charge(walk, &charge);
	}
	while (cause == HB_CAUSE_PREEMPTED && hb_range_ns(range) > 0) {
		struct hb_piece run = hb_track_before(runs, range.end_ns);
		struct hb_range part = hb_range_clip(run.range, range);

		if (run.value == HB_IDLE_THREAD)
			HB_TRY(explain_interrupts(walk, context, stint, part));
		else if (run.value == HB_NONE || run.value == last_actor(walk).thread)
			HB_TRY(charge_unseen(walk, context, part));
		else
			HB_TRY(charge_preemption(walk, stint->cpu, run, part));
		range.end_ns = part.start_ns;
	}
	return hb_range_ns(range) > 0 ? charge_blind(walk, context, HB_BLIND_IDLE_CPU, range) : 0;
}

static int explain_waker(struct hb_walk *walk, const struct context *context, uint32_t waker,
			 struct hb_range range)
{
	uint32_t lane = hb_dispatch_lane(walk->profile, waker);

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
	struct hb_sleep sleep = hb_read_sleep(walk->job, walk->profile, last_actor(walk), stint);
	struct context context = *outer;

	context.was_blocked |= stint->state == HB_STATE_BLOCKED || sleep.cause == HB_CAUSE_IO;
	if (sleep.waker != HB_NONE && walk->chain.length < HB_MAX_CHAIN)
		return explain_waker(walk, &context, sleep.waker, range);
	if (sleep.cause == HB_CAUSE_UNKNOWN && context.was_blocked &&
	    stint->waker.kind == HB_WAKER_INTERRUPT)
		sleep.cause = HB_CAUSE_IO;
	if (sleep.cause == HB_CAUSE_UNKNOWN)
		return stint->range.end_ns > walk->job->trace->range.end_ns
			       ? charge_blind(walk, &context, HB_BLIND_OUTSIDE_TRACE, range)
			       : charge_blind(walk, &context, HB_BLIND_WAKER, range);

	struct hb_charge charge =
		hb_new_charge(sleep.cause, last_actor(walk), range, stint->range.start_ns);
	/* A kworker sleeps between jobs; it is our thread that waited. */
	if (hb_is_kernel_thread(walk->job->trace, last_actor(walk).thread))
		charge.key.victim = walk->chain.actors[context.owner];
	if (charge.key.victim.thread == walk->chain.actors[context.owner].thread)
		hb_set_op(walk, &charge, context.activity.op);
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
			HB_TRY(charge_blind(walk, context, HB_BLIND_OFF_RECORD, part));
		else if (stint.state == HB_STATE_RUNNING)
			HB_TRY(explain_interrupts(walk, context, &stint, part));
		else if (hb_is_runnable(stint.state))
			HB_TRY(explain_wait(walk, context, &stint, part));
		else if (hb_is_asleep(stint.state) && !context->delays_only)
			HB_TRY(explain_sleep(walk, context, &stint, part));
		else if (!context->delays_only)
			HB_TRY(charge_unseen(walk, context, part));
		range.end_ns = part.start_ns;
	}
	return 0;
}

static bool can_enter(const struct hb_walk *walk, uint32_t lane)
{
	for (size_t i = 0; i < walk->chain.length; i++) {
		if (walk->chain.actors[i].lane == lane)
			return false;
	}
	return lane != HB_NONE && walk->chain.length < HB_MAX_CHAIN;
}

static int explain_untraced(struct hb_walk *walk, const struct context *context,
			    struct hb_range range)
{
	if (can_enter(walk, context->activity.working_lane)) {
		hb_walk_enter(walk, context->activity.working_lane);

		int status = hb_explain_lane(walk, range);
		walk->chain.length--;
		return status;
	}
	return walk->is_traced ? charge_blind(walk, context, HB_BLIND_UNMATCHED_THREAD, range)
			       : charge_own(walk, context, HB_CAUSE_HOST, range);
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
			HB_TRY(explain_untraced(walk, &context, part));
		range.end_ns = part.start_ns;
	}
	return 0;
}

int hb_explain_waker(struct hb_walk *walk, struct hb_range range)
{
	struct hb_actor actor = last_actor(walk);
	struct hb_stint sleep = hb_timeline_state(walk->job->timeline, actor.thread, range.end_ns);
	const struct context context = {
		.activity = hb_activity_before(walk->activities, actor.lane, range.end_ns),
		.owner = walk->chain.length - 1,
		.was_blocked = sleep.state == HB_STATE_BLOCKED,
	};

	return sleep.waker.kind == HB_WAKER_THREAD
		       ? explain_waker(walk, &context, sleep.waker.index, range)
		       : 0;
}

int hb_explain_delays(struct hb_walk *walk, struct hb_range range, bool with_wakeups)
{
	const struct context context = {
		.activity = HB_NO_ACTIVITY,
		.delays_only = true,
		.skips_wakeups = !with_wakeups,
	};

	return explain_states(walk, &context, range);
}
