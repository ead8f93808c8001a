#include "convert/write/perfetto_cut.h"
#include "convert/write/perfetto_bundle.h"

/* As of the latest call before the cut's end. */
struct task {
	enum hb_state state;
	int cpu;
	int32_t prio;
	bool has_prio;
	int64_t since_ns;      /* moving to another CPU's queue does not change it */
	uint32_t waker;	       /* of a runnable thread; the idle one if no thread woke it */
	bool is_shown_waiting; /* the sink has it as runnable */
	int shown_cpu;
};

struct cutter {
	struct hb_trace *trace;
	const struct hb_cut *cut;
	const struct hb_sched_sink *sink;
	void *self;
	bool keeps_all_cpus;
	bool has_begun;
	HB_VEC(struct task) tasks;
	uint32_t shown[HB_MAX_CPUS]; /* the thread that the sink has on each CPU */
};

static int32_t prio_of(const struct cutter *cutter, uint32_t thread)
{
	const struct task *task = &cutter->tasks.items[thread];

	return task->has_prio ? task->prio : HB_PF_DEFAULT_PRIO;
}

static int make_up_switch(struct cutter *cutter, int cpu, int64_t time_ns, uint32_t prev_state,
			  uint32_t next)
{
	uint32_t prev = cutter->shown[cpu];
	const struct hb_event event = {
		.time_ns = time_ns,
		.cpu = cpu,
		.task.prio = prio_of(cutter, next),
		.prev.prio = prio_of(cutter, prev),
		.prev_state = prev == HB_IDLE_THREAD ? 0 : prev_state,
	};

	cutter->shown[cpu] = next;
	return cutter->sink->switched(cutter->self, &(struct hb_switch){ &event, prev, next });
}

/* Only leaving a CPU gives a thread any state but Runnable, so it gets a turn of a nanosecond. */
static int leave_in_state(struct cutter *cutter, int cpu, int64_t time_ns, uint32_t thread,
			  uint32_t state)
{
	uint32_t current = cutter->shown[cpu];

	cutter->tasks.items[thread].is_shown_waiting = false;
	HB_TRY(make_up_switch(cutter, cpu, time_ns, HB_LEFT_PREEMPTED, thread));
	return make_up_switch(cutter, cpu, time_ns, state, current);
}

/* Shows a wait that began before the cut or on a CPU outside it, once it is known to end on @cpu.
 */
static int show_wait(struct cutter *cutter, uint32_t thread, int cpu)
{
	struct task *task = &cutter->tasks.items[thread];

	if (!hb_is_runnable(task->state) || task->is_shown_waiting)
		return 0;
	task->is_shown_waiting = true;
	task->shown_cpu = cpu;
	return cutter->sink->woke(
		cutter->self,
		&(struct hb_wake){ .time_ns = hb_max(task->since_ns, cutter->cut->range.start_ns),
				   .thread = thread,
				   .bystander = task->waker,
				   .cpu = cpu,
				   .to_cpu = cpu,
				   .prio = prio_of(cutter, thread),
				   .is_early = true });
}

static int begin(struct cutter *cutter)
{
	int64_t start_ns = cutter->cut->range.start_ns;

	cutter->has_begun = true;
	for (uint32_t i = HB_IDLE_THREAD + 1; i < cutter->tasks.nr; i++) {
		const struct task *task = &cutter->tasks.items[i];

		if (task->state == HB_STATE_BLOCKED && hb_cut_keeps_cpu(cutter->cut, task->cpu))
			HB_TRY(leave_in_state(cutter, task->cpu, start_ns, i, HB_LEFT_BLOCKED));
	}
	for (uint32_t i = HB_IDLE_THREAD + 1; i < cutter->tasks.nr; i++) {
		const struct task *task = &cutter->tasks.items[i];

		if (task->state == HB_STATE_RUNNING && hb_cut_keeps_cpu(cutter->cut, task->cpu))
			HB_TRY(make_up_switch(cutter, task->cpu, start_ns, HB_LEFT_SLEEPING, i));
	}
	return 0;
}

/*
 * Returns 1 if a call about *@time_ns is to be passed on, else 0 or a negative errno. What is
 * learnt late of a time before the cut happens at its start.
 */
static int admit(struct cutter *cutter, int64_t *time_ns)
{
	HB_TRY(HB_EXTEND(&cutter->tasks, cutter->trace->threads.nr));
	if (!cutter->has_begun && *time_ns >= cutter->cut->range.start_ns)
		HB_TRY(begin(cutter));
	*time_ns = hb_max(*time_ns, cutter->cut->range.start_ns);
	return cutter->has_begun && *time_ns < cutter->cut->range.end_ns;
}

static int on_state(void *self, uint32_t thread, int64_t time_ns, enum hb_state state, int cpu)
{
	struct cutter *cutter = self;

	HB_TRY(admit(cutter, &time_ns));
	if (time_ns >= cutter->cut->range.end_ns)
		return 0;

	struct task *task = &cutter->tasks.items[thread];
	/* The trace ends, in the middle of a wait. */
	if (state == HB_STATE_UNKNOWN && cutter->has_begun &&
	    hb_cut_keeps_cpu(cutter->cut, task->cpu))
		HB_TRY(show_wait(cutter, thread, task->cpu));
	if (!hb_is_runnable(state) || !hb_is_runnable(task->state))
		task->since_ns = time_ns;
	if (!hb_is_runnable(state))
		task->waker = HB_IDLE_THREAD;
	task->state = state;
	/* A wait that turns out to have ended on another CPU has no CPU from its start on. */
	if (cpu != HB_UNKNOWN_CPU || !hb_is_runnable(task->state) || !cutter->keeps_all_cpus)
		task->cpu = cpu;
	return 0;
}

static int on_switch(void *self, const struct hb_switch *change)
{
	struct cutter *cutter = self;
	const struct hb_event *event = change->event;
	int64_t time_ns = event->time_ns;
	int status = admit(cutter, &time_ns);

	if (status < 0)
		return status;

	struct task *prev = &cutter->tasks.items[change->prev];
	struct task *next = &cutter->tasks.items[change->next];
	next->prio = event->task.prio;
	next->has_prio = true;
	if (!hb_cut_keeps_cpu(cutter->cut, event->cpu))
		return status && next->is_shown_waiting
			       ? leave_in_state(cutter, next->shown_cpu, time_ns, change->next,
						HB_LEFT_SLEEPING)
			       : 0;
	if (cutter->has_begun)
		HB_TRY(show_wait(cutter, change->next, event->cpu));
	if (!status)
		return 0;

	prev->is_shown_waiting = change->prev != HB_IDLE_THREAD &&
				 (event->prev_state == 0 || event->prev_state & HB_LEFT_PREEMPTED);
	prev->shown_cpu = event->cpu;
	next->is_shown_waiting = false;
	cutter->shown[event->cpu] = change->next;
	return cutter->sink->switched(cutter->self, change);
}

static int on_run(void *self, int cpu, int64_t time_ns, uint32_t thread)
{
	struct cutter *cutter = self;
	int status = admit(cutter, &time_ns);

	thread = thread == HB_NONE ? HB_IDLE_THREAD : thread;
	if (status <= 0 || !hb_cut_keeps_cpu(cutter->cut, cpu) || thread == cutter->shown[cpu])
		return hb_min(status, 0);
	return make_up_switch(cutter, cpu, time_ns, HB_LEFT_SLEEPING, thread);
}

static int on_wait_hidden(void *self, int cpu, int64_t time_ns, uint32_t thread)
{
	struct cutter *cutter = self;
	int status = admit(cutter, &time_ns);

	if (status < 0 || time_ns >= cutter->cut->range.end_ns)
		return hb_min(status, 0);

	struct task *task = &cutter->tasks.items[thread];
	if (hb_cut_keeps_cpu(cutter->cut, cpu) && time_ns > task->since_ns)
		HB_TRY(show_wait(cutter, thread, cpu));
	task->state = HB_STATE_UNKNOWN;
	return task->is_shown_waiting
		       ? leave_in_state(cutter, task->shown_cpu, time_ns, thread, HB_LEFT_SLEEPING)
		       : 0;
}

static int on_wake(void *self, const struct hb_wake *wake)
{
	struct cutter *cutter = self;
	int64_t time_ns = wake->time_ns;
	int status = admit(cutter, &time_ns);

	if (status < 0 || time_ns >= cutter->cut->range.end_ns)
		return hb_min(status, 0);

	struct task *task = &cutter->tasks.items[wake->thread];
	task->waker = wake->waker.kind == HB_WAKER_THREAD ? wake->waker.index : HB_IDLE_THREAD;
	/* With some CPUs left out, only the thread's next turn tells whether the wait belongs. */
	if (!status || !cutter->keeps_all_cpus || time_ns != wake->time_ns)
		return 0;
	task->is_shown_waiting = true;
	task->shown_cpu = wake->to_cpu == HB_UNKNOWN_CPU ? wake->cpu : wake->to_cpu;
	return cutter->sink->woke(cutter->self, wake);
}

static int on_migrate(void *self, const struct hb_event *event, uint32_t thread)
{
	struct cutter *cutter = self;

	if (!hb_cut_keeps_cpu(cutter->cut, event->cpu) ||
	    !hb_cut_keeps_time(cutter->cut, event->time_ns))
		return 0;
	return cutter->sink->migrated(cutter->self, event, thread);
}

static int on_interrupted(void *self, int cpu, struct hb_range range, uint32_t interrupt,
			  bool is_paired)
{
	struct cutter *cutter = self;

	if (!hb_cut_keeps_cpu(cutter->cut, cpu) || !hb_cut_clip(cutter->cut, &range))
		return 0;
	return cutter->sink->interrupted(cutter->self, cpu, range, interrupt, is_paired);
}

static int on_gap(void *self, int cpu, struct hb_range range)
{
	struct cutter *cutter = self;

	if (!hb_cut_keeps_cpu(cutter->cut, cpu) || !hb_cut_clip(cutter->cut, &range))
		return 0;
	return cutter->sink->gap(cutter->self, cpu, range);
}

/* Perfetto gives no length to a state that nothing ends. */
static int finish(struct cutter *cutter)
{
	int64_t end_ns = cutter->cut->range.end_ns;

	if (!cutter->has_begun || end_ns > cutter->trace->range.end_ns)
		return 0;
	HB_EACH_CPU(cpu, &cutter->trace->cpus) {
		if (cutter->shown[cpu] != HB_IDLE_THREAD)
			HB_TRY(make_up_switch(cutter, cpu, end_ns, HB_LEFT_SLEEPING,
					      HB_IDLE_THREAD));
	}
	for (uint32_t i = HB_IDLE_THREAD + 1; i < cutter->tasks.nr; i++) {
		const struct task *task = &cutter->tasks.items[i];

		if (hb_cut_keeps_cpu(cutter->cut, task->cpu))
			HB_TRY(show_wait(cutter, i, task->cpu));
		if (task->is_shown_waiting)
			HB_TRY(leave_in_state(cutter, task->shown_cpu, end_ns, i,
					      HB_LEFT_SLEEPING));
	}
	return 0;
}

int hb_pf_track_cut(struct hb_trace *trace, const struct hb_cut *cut,
		    const struct hb_sched_sink *sink, void *self, struct hb_error *err)
{
	static const struct hb_sched_sink filter = {
		.state = on_state,
		.switched = on_switch,
		.run = on_run,
		.wait_hidden = on_wait_hidden,
		.woke = on_wake,
		.migrated = on_migrate,
		.interrupted = on_interrupted,
		.gap = on_gap,
	};
	bool keeps_all_cpus = hb_cut_keeps_all_cpus(cut);

	if (keeps_all_cpus && cut->range.start_ns == INT64_MIN && cut->range.end_ns == INT64_MAX)
		return hb_track_scheduler(trace, sink, self, err);

	struct cutter *cutter = calloc(1, sizeof(*cutter));
	if (!cutter)
		return -ENOMEM;
	cutter->trace = trace;
	cutter->cut = cut;
	cutter->sink = sink;
	cutter->self = self;
	cutter->keeps_all_cpus = keeps_all_cpus;

	int status = hb_track_scheduler(trace, &filter, cutter, err);
	if (status == 0)
		status = finish(cutter);
	free(cutter->tasks.items);
	free(cutter);
	return status;
}
