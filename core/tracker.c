#include "core/tracker.h"
#include "core/feed.h"
#include "core/tracker_state.h"

/* sched_switch fires a little before the switch. Generous, for the sake of virtual machines. */
#define MAX_SWITCH_NS HB_NS_PER_MS

/* With more threads than this their state outgrows the cache, and is fetched some events ahead. */
#define MAX_CACHED_THREADS 512
#define EVENTS_AHEAD 16

/* The name is looked up only when its bytes change. */
static inline int note_name(struct tracker *tracker, uint32_t thread, const char *comm)
{
	struct task *task = &tracker->tasks.items[thread];

	if (thread == HB_IDLE_THREAD || memcmp(task->comm, comm, HB_COMM_SIZE) == 0)
		return 0;
	memcpy(task->comm, comm, HB_COMM_SIZE);
	return hb_names_intern(&tracker->trace->names, comm, HB_COMM_SIZE,
			       &tracker->trace->threads.items[thread].name);
}

static inline int find_subject(struct tracker *tracker, const struct hb_event *event, uint32_t *out)
{
	HB_TRY(find_thread(tracker, event->task.tid, out));
	return note_name(tracker, *out, event->task.comm);
}

static int checked_cpu(int32_t cpu)
{
	return cpu >= 0 && cpu < HB_MAX_CPUS ? cpu : HB_UNKNOWN_CPU;
}

static int apply_wake(struct tracker *tracker, const struct hb_wake *wake)
{
	tracker->tasks.items[wake->thread].has_early_wake = false;
	HB_TRY(TELL(tracker, woke, wake));
	return set_state(tracker, wake->thread, wake->time_ns, HB_STATE_WOKEN, wake->to_cpu);
}

/*
 * A waking can reach a thread that is still on its CPU. Either the thread then leaves and is
 * runnable at once, or it never slept and a later sleep is real. The next sign of life decides:
 * if that is not another waking, the early one counted.
 */
static inline int confirm_early_wake(struct tracker *tracker, uint32_t thread)
{
	const struct task *task = &tracker->tasks.items[thread];

	if (!task->has_early_wake || !hb_is_asleep(task->state))
		return 0;

	struct hb_wake *wake = &tracker->details.items[thread].early_wake;
	wake->time_ns = task->since_ns;
	wake->is_early = true;
	return apply_wake(tracker, wake);
}

static enum hb_state state_after(uint32_t leave_state)
{
	if (leave_state == 0 || leave_state & HB_LEFT_PREEMPTED)
		return HB_STATE_PREEMPTED;
	if (leave_state & (HB_LEFT_DEAD | HB_LEFT_ZOMBIE))
		return HB_STATE_DEAD;
	return leave_state & HB_LEFT_BLOCKED ? HB_STATE_BLOCKED : HB_STATE_SLEEPING;
}

/* Reclaim and compaction sleep only uninterruptibly, and a futex wait never does. */
static inline int note_sleep(struct tracker *tracker, uint32_t thread, int64_t time_ns)
{
	struct task *task = &tracker->tasks.items[thread];

	HB_TRY(withdraw_stall(tracker, thread));
	if (!task->in_futex_wait)
		return 0;
	task->in_futex_wait = tracker->has_futex_exits;
	return TELL(tracker, blocked, thread, time_ns,
		    (struct hb_wait_site){ HB_WAIT_FUTEX, HB_NO_NAME });
}

static int on_switch(struct tracker *tracker, const struct hb_event *event)
{
	struct hb_trace *trace = tracker->trace;
	struct cpu *cpu = &tracker->cpus[event->cpu];
	struct hb_switch change = { .event = event, .prev = cpu->current };
	enum hb_state prev_state = state_after(event->prev_state);

	trace->nr_switches++;
	HB_TRY(note_name(tracker, change.prev, event->prev.comm));
	HB_TRY(find_subject(tracker, event, &change.next));
	if (cpu->depth > 0)
		HB_TRY(close_interrupts(tracker, event->cpu, 0, event->time_ns, false));

	const struct task *next = &tracker->tasks.items[change.next];
	HB_TRY(confirm_early_wake(tracker, change.next));
	HB_TRY(drop_unseen_wait(tracker, change.next, event->time_ns));
	if (next->state == HB_STATE_RUNNING && next->cpu != event->cpu)
		HB_TRY(hb_tracker_miss_switch(tracker, next->cpu));
	/* It moved unseen, so we cannot say behind whom it waited. */
	if (hb_is_runnable(next->state) && next->cpu != event->cpu)
		HB_TRY(set_state(tracker, change.next, next->since_ns, next->state,
				 HB_UNKNOWN_CPU));

	HB_TRY(TELL(tracker, switched, &change));
	HB_TRY(set_state(tracker, change.prev, event->time_ns, prev_state, event->cpu));
	cpu->just_left = change.prev;
	cpu->left_asleep = hb_is_asleep(prev_state);
	if (prev_state == HB_STATE_SLEEPING)
		HB_TRY(note_sleep(tracker, change.prev, event->time_ns));
	if (change.prev == HB_IDLE_THREAD)
		trace->oddities[HB_ODD_IDLE_ASLEEP] += prev_state != HB_STATE_PREEMPTED;
	else if (prev_state == HB_STATE_DEAD)
		trace->threads.items[change.prev].died_ns = event->time_ns;
	return put_on_cpu(tracker, change.next, event->cpu, event->time_ns);
}

static struct hb_waker find_waker(const struct tracker *tracker, const struct hb_event *event)
{
	const struct hb_trace *trace = tracker->trace;
	const struct cpu *cpu = &tracker->cpus[event->cpu];
	const struct hb_waker unknown = { HB_WAKER_UNKNOWN, 0 };

	/* sched_wakeup may fire on the target's CPU, under any task. */
	if (event->kind == HB_EVENT_WAKEUP)
		return unknown;
	if (event->context != HB_CONTEXT_TASK && cpu->depth > 0) {
		uint32_t interrupt = cpu->open[cpu->depth - 1].interrupt;
		bool is_soft = trace->interrupts.items[interrupt].kind == HB_INTERRUPT_SOFT;

		/* An untraced hard interrupt can sit on top of a softirq. */
		if (is_soft && event->context == HB_CONTEXT_HARDIRQ)
			return unknown;
		return (struct hb_waker){ HB_WAKER_INTERRUPT, interrupt };
	}

	/* With no flags, only a trace that shows interrupts can rule one out. */
	bool in_task = event->context == HB_CONTEXT_TASK ||
		       (event->context == HB_CONTEXT_UNKNOWN && trace->interrupts.nr > 0);
	if (!in_task || cpu->current == HB_IDLE_THREAD)
		return unknown;
	return (struct hb_waker){ HB_WAKER_THREAD, cpu->current };
}

static int on_wake(struct tracker *tracker, const struct hb_event *event)
{
	struct cpu *cpu = &tracker->cpus[event->cpu];
	struct hb_wake wake = {
		.time_ns = event->time_ns,
		.bystander = cpu->current,
		.waker = find_waker(tracker, event),
		.cpu = event->cpu,
		.to_cpu = checked_cpu(event->to_cpu),
		.prio = event->task.prio,
		.context = event->context,
	};

	HB_TRY(find_subject(tracker, event, &wake.thread));
	if (wake.thread == HB_IDLE_THREAD)
		return 0;
	if (event->kind == HB_EVENT_WAKEUP)
		HB_TRY(confirm_early_wake(tracker, wake.thread));
	HB_TRY(drop_unseen_wait(tracker, wake.thread, event->time_ns));

	struct task *task = &tracker->tasks.items[wake.thread];
	if (task->state == HB_STATE_RUNNING) {
		/* A sched_wakeup while it is still on the CPU means that it never slept. */
		task->has_early_wake = event->kind == HB_EVENT_WAKING;
		tracker->details.items[wake.thread].early_wake = wake;
		return 0;
	}
	if (!hb_is_runnable(task->state)) {
		cpu->just_woken = wake.thread;
		return apply_wake(tracker, &wake);
	}
	/* sched_wakeup names the CPU that was chosen; sched_waking only the last one. */
	if (event->kind == HB_EVENT_WAKEUP && task->state == HB_STATE_WOKEN)
		return set_state(tracker, wake.thread, task->since_ns, task->state, wake.to_cpu);
	/* It was preempted on its way to sleep, and is runnable already. */
	return 0;
}

static int on_migrate(struct tracker *tracker, const struct hb_event *event, uint32_t just_woken)
{
	uint32_t thread;

	HB_TRY(find_subject(tracker, event, &thread));
	HB_TRY(TELL(tracker, migrated, event, thread));

	struct task *task = &tracker->tasks.items[thread];
	bool is_placement = thread == just_woken || hb_is_asleep(task->state);
	HB_TRY(confirm_early_wake(tracker, thread));
	HB_TRY(drop_unseen_wait(tracker, thread, event->time_ns));
	if (!hb_is_runnable(task->state))
		return 0;
	/* A wake that chose another CPU never queued on the old one. */
	return set_state(tracker, thread, is_placement ? task->since_ns : event->time_ns,
			 task->state, checked_cpu(event->to_cpu));
}

static int on_birth(struct tracker *tracker, const struct hb_event *event)
{
	struct hb_trace *trace = tracker->trace;
	uint32_t index = hb_map_get(&trace->thread_by_tid, (uint32_t)event->task.tid);

	if (index == HB_IDLE_THREAD)
		return 0;
	/* task_newtask and sched_process_fork announce the same birth. */
	if (index == HB_NONE || tracker->tasks.items[index].has_history) {
		HB_TRY(hb_tracker_add_thread(tracker, event->task.tid, &index));
		trace->threads.items[index].born_ns = event->time_ns;
		trace->threads.items[index].creator = tracker->cpus[event->cpu].current;
	}
	trace->threads.items[index].shares_process |= event->born_as == HB_BORN_THREAD;
	trace->threads.items[index].is_own_process |= event->born_as == HB_BORN_PROCESS;
	return note_name(tracker, index, event->task.comm);
}

/* The depth at which @interrupt is open, or -1. */
static int depth_of(const struct cpu *cpu, uint32_t interrupt)
{
	int depth = cpu->depth - 1;

	while (depth >= 0 && cpu->open[depth].interrupt != interrupt)
		depth--;
	return depth;
}

/* Newer arm64 kernels report each IPI twice: as an IRQ named "IPI", and inside it as ipi_entry. */
static bool repeats_open_ipi(const struct hb_trace *trace, const struct cpu *cpu,
			     uint32_t interrupt)
{
	if (cpu->depth == 0 || trace->interrupts.items[interrupt].kind != HB_INTERRUPT_VECTOR)
		return false;

	hb_name outer = trace->interrupts.items[cpu->open[cpu->depth - 1].interrupt].name;
	return outer && strcmp(hb_names_text(&trace->names, outer), "IPI") == 0;
}

static int on_interrupt_entry(struct tracker *tracker, const struct hb_event *event)
{
	struct cpu *cpu = &tracker->cpus[event->cpu];

	if (repeats_open_ipi(tracker->trace, cpu, event->interrupt))
		return 0;

	bool is_soft = tracker->trace->interrupts.items[event->interrupt].kind == HB_INTERRUPT_SOFT;
	/* A softirq starts inside nothing, and nothing inside itself: those exits are missing. */
	int stale_depth =
		is_soft || cpu->depth == MAX_INTERRUPT_DEPTH ? 0 : depth_of(cpu, event->interrupt);

	if (stale_depth >= 0 && stale_depth < cpu->depth)
		HB_TRY(close_interrupts(tracker, event->cpu, stale_depth, event->time_ns, false));
	cpu->open[cpu->depth++] = (struct open_interrupt){ event->time_ns, event->interrupt };
	return TELL(tracker, innermost, event->cpu, event->time_ns, event->interrupt);
}

static int on_interrupt_exit(struct tracker *tracker, const struct hb_event *event)
{
	int depth = depth_of(&tracker->cpus[event->cpu], event->interrupt);

	/* Its entry came before the trace began, or in a gap. */
	if (depth < 0)
		return 0;
	return close_interrupts(tracker, event->cpu, depth, event->time_ns, true);
}

static int on_stall(struct tracker *tracker, const struct hb_event *event, uint32_t thread)
{
	struct task *task = &tracker->tasks.items[thread];

	if (event->kind == HB_EVENT_STALL_END) {
		if (!task->in_stall)
			return 0;
		task->in_stall = false;
		return TELL(tracker, stall, thread, event->time_ns, HB_NONE);
	}
	/* Stalls do not nest. */
	HB_TRY(withdraw_stall(tracker, thread));
	task->in_stall = true;
	tracker->details.items[thread].stall_start_ns = event->time_ns;
	return TELL(tracker, stall, thread, event->time_ns, event->stall);
}

static int on_futex(struct tracker *tracker, const struct hb_event *event, uint32_t thread)
{
	tracker->trace->has_futex_events = true;
	tracker->has_futex_exits |= event->kind == HB_EVENT_FUTEX_EXIT;
	tracker->tasks.items[thread].in_futex_wait = event->kind == HB_EVENT_FUTEX_WAIT;
	return withdraw_stall(tracker, thread);
}

/* Whether @event comes from the task that has just been switched out, on its way off the CPU. */
static bool is_parting(const struct tracker *tracker, const struct hb_event *event)
{
	const struct cpu *cpu = &tracker->cpus[event->cpu];

	return cpu->just_left != HB_NONE && tracker->tasks.items[cpu->just_left].tid == event->tid;
}

static int on_stack(struct tracker *tracker, const struct hb_event *event)
{
	const struct cpu *cpu = &tracker->cpus[event->cpu];

	if (!is_parting(tracker, event))
		return 0;
	tracker->trace->has_stacks = true;
	if (!cpu->left_asleep || (event->site.kind == HB_WAIT_UNKNOWN && !event->site.function))
		return 0;

	struct hb_wait_site site = event->site;
	if (site.kind == HB_WAIT_UNKNOWN && tracker->tasks.items[cpu->just_left].in_futex_wait)
		return 0;
	return TELL(tracker, blocked, cpu->just_left, cpu->last_ns, site);
}

static inline int on_event(struct tracker *tracker, const struct hb_event *event)
{
	struct hb_trace *trace = tracker->trace;
	struct cpu *cpu = &tracker->cpus[event->cpu];
	struct hb_event corrected;
	uint32_t thread;

	if (event->kind == HB_EVENT_LOSS) {
		trace->nr_loss_gaps++;
		if (__builtin_add_overflow(trace->nr_lost_events, event->nr_lost,
					   &trace->nr_lost_events))
			trace->nr_lost_events = INT64_MAX;
		return hb_tracker_open_gap(tracker, event->cpu, true);
	}
	if (event->kind == HB_EVENT_CALL_CHAIN)
		return on_stack(tracker, event);

	trace->event_types.items[event->type].count++;
	if (trace->nr_events++ == 0)
		trace->range.start_ns = event->time_ns;
	if (event->time_ns < trace->range.end_ns) {
		trace->oddities[HB_ODD_TIME_BACKWARDS]++;
		corrected = *event;
		corrected.time_ns = trace->range.end_ns;
		event = &corrected;
	}
	trace->range.end_ns = event->time_ns;

	if (event->kind == HB_EVENT_STACK)
		return on_stack(tracker, event);
	if (event->kind == HB_EVENT_ASIDE)
		return 0;

	int32_t tid = event->kind == HB_EVENT_SWITCH ? event->prev.tid : event->tid;
	if (cpu->current == HB_NONE || cpu->current_tid != tid) {
		if (event->kind == HB_EVENT_OTHER && is_parting(tracker, event) &&
		    event->time_ns - cpu->last_ns < MAX_SWITCH_NS)
			return 0;
		HB_TRY(hb_tracker_adopt(tracker, event, tid));
	}
	cpu->last_ns = event->time_ns;

	uint32_t just_woken = cpu->just_woken;
	cpu->just_woken = cpu->just_left = HB_NONE;

	switch (event->kind) {
	case HB_EVENT_SWITCH:
		return on_switch(tracker, event);
	case HB_EVENT_WAKING:
	case HB_EVENT_WAKEUP:
	case HB_EVENT_WAKEUP_NEW:
		return on_wake(tracker, event);
	case HB_EVENT_MIGRATE:
		return on_migrate(tracker, event, just_woken);
	case HB_EVENT_BIRTH:
		return on_birth(tracker, event);
	case HB_EVENT_RENAME:
		return find_subject(tracker, event, &thread);
	case HB_EVENT_INTERRUPT_ENTRY:
		return on_interrupt_entry(tracker, event);
	case HB_EVENT_INTERRUPT_EXIT:
		return on_interrupt_exit(tracker, event);
	case HB_EVENT_WORK:
		return TELL(tracker, work, cpu->current, event->time_ns, event->work_function);
	case HB_EVENT_STALL_BEGIN:
	case HB_EVENT_STALL_END:
		return on_stall(tracker, event, cpu->current);
	case HB_EVENT_FUTEX_WAIT:
	case HB_EVENT_FUTEX_OTHER:
	case HB_EVENT_FUTEX_EXIT:
		return on_futex(tracker, event, cpu->current);
	default:
		return 0;
	}
}

/* Page flags often cannot hold a count; the recorder saved the kernel's own. */
static void count_recorded_loss(struct hb_trace *trace)
{
	int64_t nr_lost = 0;

	HB_EACH(loss, &trace->snapshot->losses) {
		const int64_t counts[] = { loss->overrun, loss->commit_overrun,
					   loss->dropped_events };

		for (size_t i = 0; i < HB_COUNT(counts); i++) {
			if (counts[i] > 0 && counts[i] < INT64_MAX - nr_lost)
				nr_lost += counts[i];
		}
	}
	trace->nr_lost_events = hb_max(trace->nr_lost_events, nr_lost);
}

static int finish(struct tracker *tracker, struct hb_error *err)
{
	struct hb_trace *trace = tracker->trace;

	/* Interrupts alone can still be counted and timed. */
	if (trace->interrupts.nr == 0 || trace->oddities[HB_ODD_DAMAGED] > 0)
		HB_TRY(hb_trace_require_switches(trace, err));
	if (trace->nr_switches == 0)
		trace->oddities[HB_ODD_MISSING_SWITCH] = 0;

	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++) {
		HB_TRY(hb_tracker_close_gap(tracker, cpu, trace->range.end_ns));
		if (tracker->cpus[cpu].depth > 0)
			HB_TRY(close_interrupts(tracker, cpu, 0, trace->range.end_ns, false));
	}
	for (uint32_t thread = HB_IDLE_THREAD + 1; thread < tracker->tasks.nr; thread++) {
		HB_TRY(withdraw_stall(tracker, thread));
		HB_TRY(drop_unseen_wait(tracker, thread, trace->range.end_ns));
		HB_TRY(set_state(tracker, thread, trace->range.end_ns, HB_STATE_UNKNOWN,
				 HB_UNKNOWN_CPU));
		trace->threads.items[thread].running_ns = tracker->tasks.items[thread].running_ns;
		trace->threads.items[thread].runnable_ns = tracker->tasks.items[thread].runnable_ns;
		trace->threads.items[thread].sleeping_ns = tracker->tasks.items[thread].sleeping_ns;
	}
	trace->nr_lost_events = hb_max(trace->nr_lost_events, trace->nr_lost_by_stats);
	if (trace->snapshot)
		count_recorded_loss(trace);
	return hb_trace_complete_threads(trace);
}

/* A wrong guess at the threads costs only time. */
static inline void expect(struct tracker *tracker, const struct hb_event *event)
{
	struct hb_forecast forecast = { .cpu = event->cpu,
					.subject_cpu = event->kind == HB_EVENT_WAKING
							       ? checked_cpu(event->to_cpu)
							       : event->cpu,
					.current = *recent_thread(tracker, event->tid),
					.subject = *recent_thread(tracker, event->task.tid) };

	HB_PREFETCH(&tracker->cpus[event->cpu]);
	HB_PREFETCH(&tracker->tasks.items[forecast.current]);
	HB_PREFETCH(&tracker->tasks.items[forecast.subject]);
	if (tracker->sink->expect)
		tracker->sink->expect(tracker->self, forecast);
}

static int on_events(void *self, const struct hb_event *events, size_t nr)
{
	struct tracker *tracker = self;
	bool looks_ahead = tracker->tasks.nr > MAX_CACHED_THREADS;

	for (size_t i = 0; i < nr; i++) {
		if (looks_ahead && i + EVENTS_AHEAD < nr)
			expect(tracker, &events[i + EVENTS_AHEAD]);
		HB_TRY(on_event(tracker, &events[i]));
	}
	return 0;
}

static int track(struct tracker *tracker, struct hb_error *err)
{
	for (struct cpu *cpu = tracker->cpus; cpu < tracker->cpus + HB_MAX_CPUS; cpu++)
		cpu->current = cpu->just_woken = cpu->just_left = HB_NONE;
	HB_TRY(HB_EXTEND(&tracker->tasks, tracker->trace->threads.nr));
	HB_TRY(HB_EXTEND(&tracker->details, tracker->trace->threads.nr));
	HB_TRY(hb_feed(tracker->trace, on_events, tracker, err));
	return finish(tracker, err);
}

int hb_track_scheduler(struct hb_trace *trace, const struct hb_sched_sink *sink, void *self,
		       struct hb_error *err)
{
	struct tracker *tracker = calloc(1, sizeof(*tracker));

	if (!tracker)
		return -ENOMEM;
	tracker->trace = trace;
	tracker->sink = sink;
	tracker->self = self;

	int status = hb_explain_limit(track(tracker, err), trace->path, err);
	free(tracker->tasks.items);
	free(tracker->details.items);
	free(tracker->living.items);
	free(tracker);
	return status;
}
