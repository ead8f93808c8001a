/* What the tracker knows of each thread and CPU, and the ways that it changes. Private to it. */
#pragma once
#include "core/tracker.h"

/* A softirq, a hard interrupt on it, and the chained interrupts inside that. */
#define MAX_INTERRUPT_DEPTH 4

/* A CPU with a thread queued on it shows some event sooner than this, if it is recorded. */
#define MAX_SILENT_WAIT_NS HB_NS_PER_MS

#define NR_RECENT_TIDS (1 << 16)

#define TELL(tracker, callback, ...) \
	((tracker)->sink->callback ? (tracker)->sink->callback((tracker)->self, __VA_ARGS__) : 0)

/* At the same index as its hb_thread. All that most events need, in the size of a cache line. */
struct task {
	char comm[HB_COMM_SIZE];
	int64_t since_ns;
	int64_t running_ns;
	int64_t runnable_ns;
	int64_t sleeping_ns;
	int32_t tid;
	enum hb_state state;
	int32_t cpu;
	bool has_history;
	bool has_early_wake;
	bool in_futex_wait;
	bool in_stall;
};

/* The rest of it. */
struct task_details {
	int64_t stall_start_ns;
	struct hb_wake early_wake;
};

struct cpu {
	uint32_t current; /* HB_NONE before the first event, and in a gap */
	int32_t current_tid;
	int64_t last_ns;
	bool in_gap;
	uint32_t just_woken; /* by the previous event here, or HB_NONE */
	uint32_t just_left;  /* until its successor shows itself; else HB_NONE */
	bool left_asleep;
	int depth;
	struct open_interrupt {
		int64_t start_ns;
		uint32_t interrupt;
	} open[MAX_INTERRUPT_DEPTH];
};

struct tracker {
	struct hb_trace *trace;
	const struct hb_sched_sink *sink;
	void *self;
	HB_VEC(struct task) tasks;
	HB_VEC(struct task_details) details;
	HB_VEC(uint32_t) living; /* and those that have died since the last gap */
	bool has_futex_exits;
	struct cpu cpus[HB_MAX_CPUS];
	uint32_t recent[NR_RECENT_TIDS]; /* by a tid's low bits, the thread last seen with them */
};

int hb_tracker_add_thread(struct tracker *tracker, int32_t tid, uint32_t *out);
int hb_tracker_look_up_thread(struct tracker *tracker, int32_t tid, uint32_t *out);
/* What @thread did after @time_ns is hidden by a gap on @cpu_id. */
int hb_tracker_forget(struct tracker *tracker, uint32_t thread, int cpu_id, int64_t time_ns);
/* Nothing is known of a CPU after its last event: any thread that belonged there may have run. */
int hb_tracker_open_gap(struct tracker *tracker, int cpu_id, bool forgets_sleepers);
int hb_tracker_close_gap(struct tracker *tracker, int cpu_id, int64_t time_ns);
int hb_tracker_miss_switch(struct tracker *tracker, int cpu_id);
/* An event shows a thread on a CPU that no switch put there. */
int hb_tracker_adopt(struct tracker *tracker, const struct hb_event *event, int32_t tid);

static inline uint32_t *recent_thread(struct tracker *tracker, int32_t tid)
{
	return &tracker->recent[(uint32_t)tid % NR_RECENT_TIDS];
}

static inline int find_thread(struct tracker *tracker, int32_t tid, uint32_t *out)
{
	*out = *recent_thread(tracker, tid);

	const struct task *task = &tracker->tasks.items[*out];
	return task->tid == tid && task->state != HB_STATE_DEAD
		       ? 0
		       : hb_tracker_look_up_thread(tracker, tid, out);
}

static inline void account(struct task *task, int64_t until_ns)
{
	int64_t length_ns = until_ns - task->since_ns;

	if (task->state == HB_STATE_RUNNING)
		task->running_ns += length_ns;
	else if (hb_is_runnable(task->state))
		task->runnable_ns += length_ns;
	else if (hb_is_asleep(task->state))
		task->sleeping_ns += length_ns;
	task->since_ns = until_ns;
}

static inline int set_state(struct tracker *tracker, uint32_t thread, int64_t time_ns,
			    enum hb_state state, int cpu)
{
	struct task *task = &tracker->tasks.items[thread];

	if (thread == HB_IDLE_THREAD)
		return 0;
	account(task, time_ns);
	task->state = state;
	task->cpu = cpu;
	task->has_history = true;
	return TELL(tracker, state, thread, time_ns, state, cpu);
}

/* Ends the interrupts on a CPU above @depth. The outermost of them is paired if @has_exit. */
static inline int close_interrupts(struct tracker *tracker, int cpu_id, int depth, int64_t time_ns,
				   bool has_exit)
{
	struct cpu *cpu = &tracker->cpus[cpu_id];

	while (cpu->depth > depth) {
		const struct open_interrupt *open = &cpu->open[--cpu->depth];

		HB_TRY(TELL(tracker, interrupted, cpu_id,
			    (struct hb_range){ open->start_ns, time_ns }, open->interrupt,
			    has_exit && cpu->depth == depth));
	}
	return TELL(tracker, innermost, cpu_id, time_ns,
		    depth > 0 ? cpu->open[depth - 1].interrupt : HB_NONE);
}

/* The end of a stall is missing, so it may have been short. */
static inline int withdraw_stall(struct tracker *tracker, uint32_t thread)
{
	struct task *task = &tracker->tasks.items[thread];

	if (!task->in_stall)
		return 0;
	task->in_stall = false;
	return TELL(tracker, stall, thread, tracker->details.items[thread].stall_start_ns, HB_NONE);
}

/* A thread that was sent to a CPU with no events may have run there all along. */
static inline int drop_unseen_wait(struct tracker *tracker, uint32_t thread, int64_t time_ns)
{
	const struct task *task = &tracker->tasks.items[thread];

	if (!hb_is_runnable(task->state) || time_ns - task->since_ns <= MAX_SILENT_WAIT_NS ||
	    task->cpu == HB_UNKNOWN_CPU || hb_cpuset_has(&tracker->trace->cpus, task->cpu))
		return 0;
	return hb_tracker_forget(tracker, thread, task->cpu, task->since_ns);
}

static inline int put_on_cpu(struct tracker *tracker, uint32_t thread, int cpu_id, int64_t time_ns)
{
	struct cpu *cpu = &tracker->cpus[cpu_id];

	tracker->tasks.items[thread].has_early_wake = false;
	cpu->current = thread;
	cpu->current_tid = tracker->tasks.items[thread].tid;
	HB_TRY(TELL(tracker, run, cpu_id, time_ns, thread));
	return set_state(tracker, thread, time_ns, HB_STATE_RUNNING, cpu_id);
}
