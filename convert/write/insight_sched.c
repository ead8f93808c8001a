#include "convert/write/insight_sched.h"
#include "convert/write/decimal.h"
#include "convert/write/ended_interrupts.h"
#include "convert/write/insight_names.h"
#include "convert/write/writers.h"
#include "core/tracker.h"

#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define UNKNOWN_PRIO INT32_MIN

struct thread {
	bool runs_on_kept_cpu;
	uint32_t track; /* 0 until its lane has a slice */
	bool has_state;
	enum hb_state state;
	int32_t cpu;
	int64_t since_ns;
	const char *waker;
};

struct cpu {
	uint32_t track;
	uint32_t current; /* or HB_NONE */
	int64_t since_ns;
	int32_t prio;
	const char *work;
	/* Ended, but not written before what encloses them: see write_interrupts(). */
	hb_ended_interrupts interrupts;
	size_t nr_held;
	int32_t next_prio;
};

struct writer {
	struct hb_insight_tables *tables;
	struct hb_insight_names names;
	struct hb_error *err;
	const struct hb_cut *cut;
	const struct hb_trace *trace; /* being read */
	int64_t offset_ns;
	bool doubts_states;
	HB_VEC(struct thread) threads;
	HB_VEC(const char *) texts; /* by the hb_name of trace */
	struct cpu cpus[HB_MAX_CPUS];
};

/* Returns NULL without memory. */
static const char *text_of(struct writer *writer, hb_name name)
{
	if (HB_EXTEND(&writer->texts, (size_t)name + 1) < 0)
		return NULL;
	if (!writer->texts.items[name])
		writer->texts.items[name] = hb_insight_keep_text(
			&writer->names, hb_names_text(&writer->trace->names, name));
	return writer->texts.items[name];
}

static int check_thread(const struct writer *writer, uint32_t thread)
{
	if (thread < writer->threads.nr)
		return 0;
	return hb_fail(writer->err, EAGAIN,
		       "%s: changed while it was read; wait until it is whole, or convert a copy",
		       writer->trace->path);
}

static const struct hb_insight_name *name_of(const struct writer *writer, uint32_t thread)
{
	return &writer->names.threads.items[thread];
}

/* @range is clipped already. */
static int put(struct writer *writer, uint32_t track, struct hb_range range, const char *name,
	       const char *const *args)
{
	if (__builtin_add_overflow(range.start_ns, writer->offset_ns, &range.start_ns) ||
	    __builtin_add_overflow(range.end_ns, writer->offset_ns, &range.end_ns))
		return hb_fail(writer->err, ERANGE,
			       "%s: has times too late for the profile's clock; cut them with --to",
			       writer->trace->path);
	return hb_insight_slice(writer->tables, track, range, name, args);
}

static int put_on_cpu(struct writer *writer, int cpu_id, struct hb_range range, const char *name,
		      const char *const *args)
{
	struct cpu *cpu = &writer->cpus[cpu_id];

	if (!hb_cut_keeps_cpu(writer->cut, cpu_id) || !hb_cut_clip(writer->cut, &range))
		return 0;
	if (!cpu->track) {
		char id[32];

		snprintf(id, sizeof(id), "CPU %03d", cpu_id);
		HB_TRY(hb_insight_lane(writer->tables, HB_INSIGHT_CPUS, id, id, cpu_id,
				       &cpu->track));
	}
	return put(writer, cpu->track, range, name, args);
}

static const char *state_name(const struct writer *writer, enum hb_state state)
{
	if (state == HB_STATE_RUNNING)
		return "Running";
	if (state == HB_STATE_UNKNOWN || writer->doubts_states)
		return "Unknown";
	return hb_is_runnable(state) ? "Runnable" : "Sleeping";
}

static int write_state(struct writer *writer, uint32_t index, int64_t end_ns)
{
	const struct thread *thread = &writer->threads.items[index];
	const struct hb_insight_name *name = name_of(writer, index);
	uint32_t *track = &writer->threads.items[name->lane].track;
	struct hb_range range = { thread->since_ns, end_ns };
	struct hb_decimal cpu = hb_decimal_of(thread->cpu, 3);

	if (!thread->runs_on_kept_cpu || !thread->has_state || thread->state == HB_STATE_DEAD ||
	    end_ns == thread->since_ns || !hb_cut_clip(writer->cut, &range))
		return 0;
	if (!*track)
		HB_TRY(hb_insight_lane(writer->tables, HB_INSIGHT_THREADS, name->label,
				       hb_insight_title(name).text, 0, track));
	return put(writer, *track, range, state_name(writer, thread->state),
		   ARGS("cpu", thread->cpu == HB_UNKNOWN_CPU ? NULL : cpu.text, "state",
			thread->state == HB_STATE_BLOCKED && !writer->doubts_states ? "D" : NULL,
			"waker", thread->state == HB_STATE_WOKEN ? thread->waker : NULL));
}

static int on_state(void *self, uint32_t index, int64_t time_ns, enum hb_state state, int cpu)
{
	struct writer *writer = self;

	HB_TRY(check_thread(writer, index));
	HB_TRY(write_state(writer, index, time_ns));

	struct thread *thread = &writer->threads.items[index];
	thread->has_state = true;
	thread->state = state;
	thread->cpu = cpu;
	thread->since_ns = time_ns;
	return 0;
}

static int on_wake(void *self, const struct hb_wake *wake)
{
	struct writer *writer = self;

	HB_TRY(check_thread(writer, wake->thread));

	const char **waker = &writer->threads.items[wake->thread].waker;
	*waker = NULL;
	if (wake->waker.kind == HB_WAKER_THREAD)
		*waker = name_of(writer, wake->waker.index)->label;
	else if (wake->waker.kind == HB_WAKER_INTERRUPT)
		*waker = text_of(writer, writer->trace->interrupts.items[wake->waker.index].name);
	return 0;
}

static int write_interrupt(struct writer *writer, int cpu_id,
			   const struct hb_ended_interrupt *interrupt)
{
	const struct hb_interrupt *source = &writer->trace->interrupts.items[interrupt->index];
	const char *task = name_of(writer, writer->cpus[cpu_id].current)->label;
	const char *name = text_of(writer, source->name);
	struct hb_decimal number = hb_decimal_of(source->number, 1);

	if (!name)
		return -ENOMEM;
	if (interrupt->is_soft)
		return put_on_cpu(writer, cpu_id, interrupt->range, "softirq",
				  ARGS("vec", number.text, "action", name, "task", task));
	return put_on_cpu(writer, cpu_id, interrupt->range, "irq",
			  ARGS("irq", number.text, "name", name, "task", task));
}

/* Those that start no later than @held_ns wait for the row of the run that they sit on. */
static int write_interrupts(struct writer *writer, int cpu_id, int64_t held_ns)
{
	struct cpu *cpu = &writer->cpus[cpu_id];

	hb_order_interrupts(&cpu->interrupts, cpu->nr_held);
	while (cpu->nr_held < cpu->interrupts.nr &&
	       cpu->interrupts.items[cpu->nr_held].range.start_ns <= held_ns)
		cpu->nr_held++;
	for (size_t i = cpu->nr_held; i < cpu->interrupts.nr; i++)
		HB_TRY(write_interrupt(writer, cpu_id, &cpu->interrupts.items[i]));
	cpu->interrupts.nr = cpu->nr_held;
	return 0;
}

/* Only whole interrupts are written: one with no exit has no length. */
static int on_interrupted(void *self, int cpu, struct hb_range range, uint32_t index,
			  bool is_paired)
{
	struct writer *writer = self;

	if (!is_paired || !hb_cut_clip(writer->cut, &range))
		return 0;
	return hb_note_interrupt(&writer->cpus[cpu].interrupts, writer->trace, index, range);
}

static int on_innermost(void *self, int cpu, int64_t time_ns, uint32_t interrupt)
{
	struct writer *writer = self;

	(void)time_ns;
	if (interrupt != HB_NONE)
		return 0;
	return write_interrupts(writer, cpu,
				hb_max(writer->cpus[cpu].since_ns, writer->cut->range.start_ns));
}

static int end_run(struct writer *writer, int cpu_id, int64_t time_ns, const char *end_state)
{
	struct cpu *cpu = &writer->cpus[cpu_id];
	struct hb_decimal prio = hb_decimal_of(cpu->prio, 1);

	if (cpu->current != HB_NONE && cpu->current != HB_IDLE_THREAD) {
		const struct hb_insight_name *name = name_of(writer, cpu->current);
		char runtime[sizeof(struct hb_decimal) + sizeof(" [ns]")];

		memcpy(stpcpy(runtime, hb_decimal_of(time_ns - cpu->since_ns, 1).text), " [ns]",
		       sizeof(" [ns]"));
		HB_TRY(put_on_cpu(writer, cpu_id, (struct hb_range){ cpu->since_ns, time_ns },
				  name->label,
				  ARGS("host_pid", hb_decimal_of(name->host_id, 1).text,
				       "total_runtime", runtime, "end_state", end_state, "prio",
				       cpu->prio == UNKNOWN_PRIO ? "unknown" : prio.text, "work",
				       cpu->work)));
	}
	cpu->nr_held = 0;
	HB_TRY(write_interrupts(writer, cpu_id, INT64_MIN));
	cpu->current = HB_NONE;
	cpu->work = NULL;
	return 0;
}

static int on_run(void *self, int cpu_id, int64_t time_ns, uint32_t thread)
{
	struct writer *writer = self;
	struct cpu *cpu = &writer->cpus[cpu_id];

	if (thread != HB_NONE)
		HB_TRY(check_thread(writer, thread));
	HB_TRY(end_run(writer, cpu_id, time_ns, "unknown"));
	cpu->current = thread;
	cpu->since_ns = time_ns;
	cpu->prio = cpu->next_prio;
	cpu->next_prio = UNKNOWN_PRIO;
	return 0;
}

static int on_work(void *self, uint32_t thread, int64_t time_ns, hb_name function)
{
	struct writer *writer = self;

	(void)time_ns;
	if (thread == HB_IDLE_THREAD || function == HB_NO_NAME)
		return 0;

	const char **work = &writer->cpus[writer->threads.items[thread].cpu].work;
	const char *text = text_of(writer, function);
	*work = *work && *work != text ? "several" : text;
	return text ? 0 : -ENOMEM;
}

static const char *leave_letter(const struct writer *writer, uint32_t state)
{
	static const struct {
		uint32_t bit;
		const char *letter;
	} letters[] = {
		{ HB_LEFT_PREEMPTED, "R+" }, { HB_LEFT_DEAD, "X" },    { HB_LEFT_ZOMBIE, "Z" },
		{ HB_LEFT_IDLE, "I" },	     { HB_LEFT_BLOCKED, "D" }, { HB_LEFT_STOPPED, "T" },
		{ HB_LEFT_TRACED, "t" },     { HB_LEFT_PARKED, "P" },
	};

	if (writer->doubts_states)
		return "unknown";
	for (size_t i = 0; i < HB_COUNT(letters); i++) {
		if (state & letters[i].bit)
			return letters[i].letter;
	}
	return state ? "S" : "R";
}

static int on_switch(void *self, const struct hb_switch *change)
{
	struct writer *writer = self;
	const struct hb_event *event = change->event;
	const char *letter = leave_letter(writer, event->prev_state);

	HB_TRY(check_thread(writer, change->next));
	writer->cpus[event->cpu].prio = event->prev.prio;
	writer->cpus[event->cpu].next_prio = event->task.prio;
	HB_TRY(end_run(writer, event->cpu, event->time_ns, letter));

	const struct hb_insight_name *prev = name_of(writer, change->prev);
	const struct hb_insight_name *next = name_of(writer, change->next);
	struct hb_decimal prev_prio = hb_decimal_of(event->prev.prio, 1);
	struct hb_decimal next_prio = hb_decimal_of(event->task.prio, 1);
	/* Insight counts a preemption for "R" alone, and hides the idle task by "swapper". */
	return put_on_cpu(writer, event->cpu, (struct hb_range){ event->time_ns, event->time_ns },
			  "sched_switch",
			  ARGS("prev_comm", change->prev == HB_IDLE_THREAD ? "swapper" : prev->comm,
			       "prev_pid", hb_insight_id(prev), "prev_prio", prev_prio.text,
			       "prev_state", letter[0] == 'R' ? "R" : letter, "next_comm",
			       change->next == HB_IDLE_THREAD ? "swapper" : next->comm, "next_pid",
			       hb_insight_id(next), "next_prio", next_prio.text));
}

/* An empty stretch of a CPU's lane means idle, so a gap needs a slice. */
static int on_gap(void *self, int cpu, struct hb_range range)
{
	return hb_range_ns(range) > 0 ? put_on_cpu(self, cpu, range, "events lost", ARGS(NULL)) : 0;
}

static int write_slices(void *self, struct hb_trace *trace, struct hb_error *err)
{
	static const struct hb_sched_sink sink = {
		.state = on_state,
		.run = on_run,
		.innermost = on_innermost,
		.work = on_work,
		.switched = on_switch,
		.woke = on_wake,
		.interrupted = on_interrupted,
		.gap = on_gap,
	};
	struct writer *writer = self;

	writer->trace = trace;
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		writer->cpus[cpu] = (struct cpu){ .current = HB_NONE, .next_prio = UNKNOWN_PRIO };
	HB_TRY(hb_track_scheduler(trace, &sink, writer, err));
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		HB_TRY(end_run(writer, cpu, trace->range.end_ns, "unknown"));
	return 0;
}

static int survey_run(void *self, int cpu, int64_t time_ns, uint32_t thread)
{
	struct writer *writer = self;

	(void)time_ns;
	if (thread == HB_NONE || !hb_cut_keeps_cpu(writer->cut, cpu))
		return 0;
	HB_TRY(HB_EXTEND(&writer->threads, (size_t)thread + 1));
	writer->threads.items[thread].runs_on_kept_cpu = true;
	return 0;
}

static int survey(void *self, struct hb_trace *trace, struct hb_error *err)
{
	return hb_track_scheduler(trace, &(struct hb_sched_sink){ .run = survey_run }, self, err);
}

static int write_all(struct writer *writer, struct hb_job *job, struct hb_error *err)
{
	bool keeps_all_cpus = hb_cut_keeps_all_cpus(writer->cut);

	if (job->trace->nr_events == 0 || !keeps_all_cpus)
		HB_TRY(hb_with_unread_trace(job, survey, writer, err));
	HB_TRY(HB_EXTEND(&writer->threads, job->trace->threads.nr));
	HB_EACH(thread, &writer->threads)
		thread->runs_on_kept_cpu |= keeps_all_cpus;
	writer->doubts_states = job->trace->oddities[HB_ODD_IDLE_ASLEEP] > 0;
	HB_TRY(hb_insight_name_threads(&writer->names, job->trace));
	writer->threads.nr = job->trace->threads.nr;
	return hb_with_unread_trace(job, write_slices, writer, err);
}

int hb_insight_write_scheduler(struct hb_insight_tables *tables, struct hb_job *job,
			       const struct hb_cut *cut, int64_t offset_ns, struct hb_error *err)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return -ENOMEM;
	writer->tables = tables;
	writer->err = err;
	writer->cut = cut;
	writer->offset_ns = offset_ns;

	int status = write_all(writer, job, err);
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		free(writer->cpus[cpu].interrupts.items);
	hb_insight_names_free(&writer->names);
	free(writer->threads.items);
	free(writer->texts.items);
	free(writer);
	return status;
}
