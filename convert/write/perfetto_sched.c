/*
 * Perfetto works out thread states itself, and is silently misled by ties, early wakings and gaps.
 * So this writes what the tracker concluded, in the form from which Perfetto concludes the same.
 */
#include "convert/write/perfetto_sched.h"
#include "convert/write/perfetto_bundle.h"
#include "convert/write/perfetto_cut.h"
#include "convert/write/perfetto_turns.h"

#define PERFETTO_MAX_CPUS 1024
#define PERFETTO_NR_SOFTIRQS 10
#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10

struct cpu {
	HB_VEC(struct hb_pf_ftrace_event) staged;
	uint32_t current;
	bool has_switch; /* Perfetto learns the current thread from the first */
	int64_t current_since_ns;
	int64_t last_ns;
	bool lost_events;
	uint32_t gap_track;
};

struct writer {
	struct hb_pf *pf;
	struct hb_trace *trace;
	struct hb_error *err;
	struct hb_pf_bundler *bundler;
	hb_name idle_name;
	uint32_t gaps_group;
	HB_VEC(int64_t) last_ns_by_thread;
	struct hb_pf_turns silent_turns;
	struct cpu cpus[HB_MAX_CPUS];
};

static int flush(struct writer *writer, int cpu_id)
{
	struct cpu *cpu = &writer->cpus[cpu_id];

	if (cpu->staged.nr == 0 && !cpu->lost_events)
		return 0;
	if (cpu_id >= PERFETTO_MAX_CPUS)
		return hb_fail(writer->err, ERANGE,
			       "%s: has events of CPU %d, and Perfetto shows only 0 to %d; keep "
			       "those with --cpu",
			       writer->trace->path, cpu_id, PERFETTO_MAX_CPUS - 1);
	HB_TRY(hb_pf_bundle(writer->bundler, cpu_id, cpu->staged.items, cpu->staged.nr,
			    cpu->lost_events));
	cpu->staged.nr = 0;
	cpu->lost_events = false;
	return 0;
}

static int make_room(struct writer *writer, int cpu_id)
{
	struct cpu *cpu = &writer->cpus[cpu_id];

	if (cpu->staged.nr >= HB_PF_BUNDLE_EVENTS)
		return flush(writer, cpu_id);
	return HB_RESERVE(&cpu->staged, HB_PF_BUNDLE_EVENTS);
}

/* A macro, so that the event is built in its place: copying one just built stalls the CPU. */
#define STAGE(writer, cpu_id, ...)                                                            \
	({                                                                                    \
		struct cpu *on_ = &(writer)->cpus[cpu_id];                                    \
		int staged_ =                                                                 \
			on_->staged.nr % HB_PF_BUNDLE_EVENTS ? 0 : make_room(writer, cpu_id); \
		if (staged_ == 0)                                                             \
			on_->staged.items[on_->staged.nr++] =                                 \
				(struct hb_pf_ftrace_event){ __VA_ARGS__ };                   \
		staged_;                                                                      \
	})

/* Convert on the way in: a clock that runs slow could undo the 1 ns between two events. */
static int64_t file_ns(const struct writer *writer, int64_t trace_ns)
{
	return trace_ns == HB_UNKNOWN ? HB_UNKNOWN : hb_pf_time_ns(writer->pf, trace_ns);
}

static int32_t tid_of(const struct writer *writer, uint32_t thread)
{
	return writer->trace->threads.items[thread].tid;
}

static hb_name name_of(const struct writer *writer, uint32_t thread)
{
	return thread == HB_IDLE_THREAD ? writer->idle_name
					: writer->trace->threads.items[thread].name;
}

/* A reused tid must be freed, or its lives would merge. */
static int meet_new_threads(struct writer *writer, int cpu_id)
{
	while (writer->last_ns_by_thread.nr < writer->trace->threads.nr) {
		const struct hb_thread *thread =
			&writer->trace->threads.items[writer->last_ns_by_thread.nr];
		int64_t start_ns = hb_pf_life_start_ns(writer->trace, thread);

		HB_TRY(HB_PUSH(&writer->last_ns_by_thread, file_ns(writer, start_ns)));
		if (start_ns != HB_UNKNOWN &&
		    hb_cut_keeps_time(writer->pf->canvas.cut, start_ns - 1))
			HB_TRY(STAGE(writer, cpu_id, .time_ns = file_ns(writer, start_ns) - 1,
				     .kind = HB_PF_FREE, .id = thread->tid,
				     .name = name_of(writer, thread->earlier_life),
				     .prio = HB_PF_DEFAULT_PRIO));
	}
	return 0;
}

static inline int meet_threads(struct writer *writer, int cpu_id)
{
	bool has_new = writer->last_ns_by_thread.nr < writer->trace->threads.nr;

	return has_new ? meet_new_threads(writer, cpu_id) : 0;
}

/* Perfetto reorders events with equal times, so those of one thread or CPU go 1 ns apart. */
static int64_t place_after(struct writer *writer, int64_t time_ns, uint32_t a, uint32_t b)
{
	int64_t *last_ns = writer->last_ns_by_thread.items;

	last_ns[HB_IDLE_THREAD] = INT64_MIN;
	last_ns[a] = last_ns[b] = hb_max(time_ns, hb_max(last_ns[a], last_ns[b]) + 1);
	return last_ns[a];
}

static int put_switch(struct writer *writer, int cpu_id, int64_t time_ns, uint32_t next,
		      int32_t prio, int32_t prev_prio, uint32_t prev_state)
{
	struct cpu *cpu = &writer->cpus[cpu_id];
	uint32_t prev = cpu->current;
	/* Perfetto discards a CPU's first switch if it is compact. */
	bool is_compact = cpu->has_switch;

	HB_TRY(meet_threads(writer, cpu_id));
	cpu->last_ns = place_after(writer, hb_max(time_ns, cpu->last_ns + 1), prev, next);
	cpu->current = next;
	cpu->has_switch = true;
	return STAGE(writer, cpu_id, .time_ns = cpu->last_ns,
		     .kind = is_compact ? HB_PF_COMPACT_SWITCH : HB_PF_SWITCH,
		     .current_tid = is_compact ? 0 : tid_of(writer, prev),
		     .prev_name = is_compact ? HB_NO_NAME : name_of(writer, prev),
		     .prev_prio = prev_prio, .prev_state = prev_state, .id = tid_of(writer, next),
		     .name = name_of(writer, next), .prio = prio);
}

/* At the edge of a gap. Leaving asleep invents no wait, as leaving runnable would. */
static int make_up_switch(struct writer *writer, int cpu_id, int64_t time_ns, uint32_t next)
{
	bool is_idle = writer->cpus[cpu_id].current == HB_IDLE_THREAD;

	return put_switch(writer, cpu_id, time_ns, next, HB_PF_DEFAULT_PRIO, HB_PF_DEFAULT_PRIO,
			  is_idle ? 0 : HB_LEFT_SLEEPING);
}

/* Perfetto takes one bit, and old kernels set several. */
static uint32_t single_state(uint32_t state)
{
	if (state & HB_LEFT_PREEMPTED)
		return HB_LEFT_PREEMPTED;
	if (state & (HB_LEFT_DEAD | HB_LEFT_ZOMBIE))
		state &= HB_LEFT_DEAD | HB_LEFT_ZOMBIE;
	return state & HB_LEFT_IDLE ? HB_LEFT_IDLE : state & -state;
}

static int on_switch(void *self, const struct hb_switch *change)
{
	const struct hb_event *event = change->event;

	return put_switch(self, event->cpu, file_ns(self, event->time_ns), change->next,
			  event->task.prio, event->prev.prio, single_state(event->prev_state));
}

static int on_run(void *self, int cpu_id, int64_t time_ns, uint32_t thread)
{
	struct writer *writer = self;
	struct cpu *cpu = &writer->cpus[cpu_id];

	time_ns = file_ns(writer, time_ns);
	thread = thread == HB_NONE ? HB_IDLE_THREAD : thread;
	if (thread == cpu->current)
		return 0;
	if (cpu->has_switch)
		return make_up_switch(writer, cpu_id, time_ns, thread);
	cpu->current = thread;
	cpu->current_since_ns = time_ns;
	return 0;
}

/* The waits on a CPU with no events are given up in any order, so their turns cannot queue. */
static int rewind_silent_cpu(struct writer *writer, int cpu_id, uint32_t thread, int64_t *time_ns)
{
	HB_TRY(meet_threads(writer, cpu_id));
	writer->cpus[cpu_id].has_switch = false;
	writer->cpus[cpu_id].last_ns = 0;
	*time_ns = hb_max(*time_ns, writer->last_ns_by_thread.items[thread] + 1);
	return hb_pf_take_turn(&writer->silent_turns, cpu_id, writer->trace->threads.nr, time_ns);
}

/* Only a turn on a CPU ends a Runnable state, so give the thread one of a nanosecond. */
static int on_wait_hidden(void *self, int cpu_id, int64_t time_ns, uint32_t thread)
{
	struct writer *writer = self;
	bool is_silent = !hb_cpuset_has(&writer->trace->cpus, cpu_id);

	time_ns = file_ns(writer, time_ns);
	if (is_silent)
		HB_TRY(rewind_silent_cpu(writer, cpu_id, thread, &time_ns));
	HB_TRY(make_up_switch(writer, cpu_id, time_ns, thread));
	writer->cpus[cpu_id].has_switch = !is_silent;
	HB_TRY(make_up_switch(writer, cpu_id, time_ns, HB_IDLE_THREAD));
	writer->cpus[cpu_id].has_switch = !is_silent;
	return 0;
}

static int on_wake(void *self, const struct hb_wake *wake)
{
	struct writer *writer = self;
	struct cpu *cpu = &writer->cpus[wake->cpu];
	bool is_compact = cpu->has_switch && !wake->is_early;
	int64_t time_ns = file_ns(writer, wake->time_ns);

	if (is_compact)
		time_ns = hb_max(time_ns, cpu->last_ns + 1);
	HB_TRY(meet_threads(writer, wake->cpu));
	time_ns = place_after(writer, time_ns, wake->thread, wake->thread);
	if (is_compact)
		cpu->last_ns = time_ns;
	return STAGE(writer, wake->cpu, .time_ns = time_ns,
		     .kind = is_compact ? HB_PF_COMPACT_WAKING : HB_PF_WAKING,
		     .current_tid = tid_of(writer, wake->bystander),
		     .id = tid_of(writer, wake->thread), .name = name_of(writer, wake->thread),
		     .prio = wake->prio, .to_cpu = wake->to_cpu,
		     .flags = wake->context == HB_CONTEXT_HARDIRQ   ? FLAG_HARDIRQ
			      : wake->context == HB_CONTEXT_SOFTIRQ ? FLAG_SOFTIRQ
								    : 0);
}

static int on_migrate(void *self, const struct hb_event *event, uint32_t thread)
{
	struct writer *writer = self;

	return STAGE(writer, event->cpu, .time_ns = file_ns(self, event->time_ns),
		     .kind = HB_PF_MIGRATE, .current_tid = event->tid, .id = event->task.tid,
		     .name = name_of(self, thread), .prio = event->task.prio,
		     .from_cpu = event->from_cpu, .to_cpu = event->to_cpu);
}

/* Only whole interrupts are written: later ones would nest inside one that never ends. */
static int on_interrupted(void *self, int cpu_id, struct hb_range range, uint32_t index,
			  bool is_paired)
{
	struct writer *writer = self;
	const struct hb_interrupt *interrupt = &writer->trace->interrupts.items[index];
	bool is_soft = interrupt->kind == HB_INTERRUPT_SOFT;

	if (!is_paired || (is_soft && (uint32_t)interrupt->number >= PERFETTO_NR_SOFTIRQS))
		return 0;
	return STAGE(writer, cpu_id, .time_ns = file_ns(writer, range.start_ns),
		     .exit_ns = file_ns(writer, range.end_ns),
		     .kind = is_soft ? HB_PF_SOFTIRQ : HB_PF_IRQ,
		     .current_tid = tid_of(writer, writer->cpus[cpu_id].current),
		     .id = interrupt->number, .name = interrupt->name);
}

/* On its CPU's track a gap looks idle, so it gets a slice of its own. */
static int on_gap(void *self, int cpu_id, struct hb_range range)
{
	struct writer *writer = self;
	struct cpu *cpu = &writer->cpus[cpu_id];
	struct hb_canvas *canvas = &writer->pf->canvas;
	char name[32];

	cpu->lost_events |= writer->trace->nr_loss_gaps > 0;
	if (hb_range_ns(range) <= 0)
		return 0;
	if (writer->gaps_group == HB_NO_TRACK)
		HB_TRY(hb_canvas_add_group(canvas, "Gaps in the trace", &writer->gaps_group));
	if (cpu->gap_track == HB_NO_TRACK) {
		snprintf(name, sizeof(name), "CPU %d", cpu_id);
		HB_TRY(hb_canvas_add_child(canvas, writer->gaps_group, name, &cpu->gap_track));
	}
	return hb_canvas_slice(canvas, &(struct hb_stroke){ .track = cpu->gap_track,
							    .range = range,
							    .name = "events lost" });
}

/* A pinned thread can keep its CPU for a whole trace, which would leave that track empty. */
static int finish_cpu(struct writer *writer, int cpu_id)
{
	const struct cpu *cpu = &writer->cpus[cpu_id];

	if (!cpu->has_switch && cpu->current != HB_IDLE_THREAD)
		HB_TRY(STAGE(writer, cpu_id, .time_ns = cpu->current_since_ns, .kind = HB_PF_SWITCH,
			     .id = tid_of(writer, cpu->current),
			     .name = name_of(writer, cpu->current), .prio = HB_PF_DEFAULT_PRIO,
			     .prev_name = writer->idle_name, .prev_prio = HB_PF_DEFAULT_PRIO));
	return flush(writer, cpu_id);
}

static int write_all(struct writer *writer)
{
	static const struct hb_sched_sink sink = {
		.switched = on_switch,
		.run = on_run,
		.wait_hidden = on_wait_hidden,
		.woke = on_wake,
		.migrated = on_migrate,
		.interrupted = on_interrupted,
		.gap = on_gap,
	};

	writer->bundler = hb_pf_bundler_new(writer->pf, &writer->trace->names);
	if (!writer->bundler)
		return -ENOMEM;
	HB_TRY(hb_names_add(&writer->trace->names, "swapper", &writer->idle_name));
	HB_TRY(hb_pf_track_cut(writer->trace, writer->pf->canvas.cut, &sink, writer, writer->err));
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		HB_TRY(finish_cpu(writer, cpu));
	return 0;
}

int hb_pf_write_scheduler(struct hb_pf *pf, struct hb_trace *trace, struct hb_error *err)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return -ENOMEM;
	writer->pf = pf;
	writer->trace = trace;
	writer->err = err;

	int status = write_all(writer);
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		free(writer->cpus[cpu].staged.items);
	free(writer->last_ns_by_thread.items);
	hb_pf_turns_free(&writer->silent_turns);
	hb_pf_bundler_free(writer->bundler);
	free(writer);
	return status;
}
