#include "convert/write/draw_sched.h"
#include "convert/write/decimal.h"
#include "convert/write/ended_interrupts.h"

#include <stdio.h>

/* A state or a run is drawn when the next begins: until then the tracker may take it back. */
struct task {
	enum hb_state state;
	int cpu;
	int64_t since_ns;
	struct hb_waker waker;
	uint32_t track;
};

struct cpu {
	uint32_t current;
	int64_t since_ns;
	uint32_t track;
	uint32_t interrupt_track;
	hb_ended_interrupts interrupts;
	char number[8];
};

struct writer {
	struct hb_canvas *canvas;
	const struct hb_trace *trace;
	bool keeps_all_cpus;
	uint32_t states_group;
	HB_VEC(struct task) tasks;
	struct cpu cpus[HB_MAX_CPUS];
};

/* "python3:100", with the name that the thread ends up with, so that a rename splits nothing. */
static const char *title_of(const struct writer *writer, uint32_t thread, struct hb_label *title)
{
	const struct hb_trace *whole = writer->canvas->job->trace;
	const struct hb_trace *trace = thread < whole->threads.nr ? whole : writer->trace;
	const char *name = hb_thread_name(trace, thread);
	struct hb_decimal tid = hb_decimal_of(trace->threads.items[thread].tid, 1);
	char *at = mempcpy(title->text, name, strnlen(name, sizeof(title->text) - sizeof(tid) - 1));

	*at++ = ':';
	memcpy(at, &tid, sizeof(tid));
	return title->text;
}

static int add_state_track(struct writer *writer, uint32_t thread)
{
	struct hb_canvas *canvas = writer->canvas;
	uint32_t *track = &writer->tasks.items[thread].track;
	uint32_t parent = hb_map_get(&canvas->track_by_thread, thread);
	struct hb_label title;

	if (parent != HB_NONE)
		return hb_canvas_add_child(canvas, parent, "state", track);
	if (writer->states_group == HB_NO_TRACK)
		HB_TRY(hb_canvas_add_group(canvas, "Process Scheduling", &writer->states_group));
	return hb_canvas_add_child(canvas, writer->states_group, title_of(writer, thread, &title),
				   track);
}

static const char *interrupt_name(const struct writer *writer, uint32_t index)
{
	return hb_names_text(&writer->trace->names, writer->trace->interrupts.items[index].name);
}

/* @next_cpu is where the thread goes: a wait with no CPU of its own counts as being there. */
static int draw_state(struct writer *writer, uint32_t thread, int64_t end_ns, int next_cpu)
{
	static const char *const names[] = {
		[HB_STATE_RUNNING] = "Running",
		[HB_STATE_PREEMPTED] = "Runnable (Preempted)",
		[HB_STATE_WOKEN] = "Runnable",
		[HB_STATE_SLEEPING] = "Sleeping",
		[HB_STATE_BLOCKED] = "Uninterruptible Sleep",
		[HB_STATE_DEAD] = NULL,
	};
	const struct hb_cut *cut = writer->canvas->cut;
	const struct task *task = &writer->tasks.items[thread];
	bool has_cpu = task->cpu != HB_UNKNOWN_CPU;
	struct hb_label waker;
	struct hb_note notes[] = {
		{ "cpu",
		  has_cpu && !hb_is_asleep(task->state) ? writer->cpus[task->cpu].number : NULL,
		  false },
		{ "woken by", NULL, true },
	};
	struct hb_stroke stroke = {
		.range = { task->since_ns, end_ns },
		.name = names[task->state],
		.notes = notes,
		.nr_notes = HB_COUNT(notes),
	};

	if (!stroke.name || end_ns <= task->since_ns || !hb_cut_clip(cut, &stroke.range))
		return 0;
	if (!hb_cut_keeps_cpu(cut, has_cpu ? task->cpu : next_cpu) && !writer->keeps_all_cpus)
		return 0;
	if (task->state == HB_STATE_WOKEN && task->waker.kind == HB_WAKER_THREAD)
		notes[1].value = title_of(writer, task->waker.index, &waker);
	if (task->state == HB_STATE_WOKEN && task->waker.kind == HB_WAKER_INTERRUPT)
		notes[1].value = interrupt_name(writer, task->waker.index);
	if (task->track == HB_NO_TRACK)
		HB_TRY(add_state_track(writer, thread));
	stroke.track = task->track;
	return hb_canvas_slice(writer->canvas, &stroke);
}

static int on_state(void *self, uint32_t thread, int64_t time_ns, enum hb_state state, int cpu)
{
	struct writer *writer = self;

	HB_TRY(HB_EXTEND(&writer->tasks, writer->trace->threads.nr));
	HB_TRY(draw_state(writer, thread, time_ns, cpu));

	struct task *task = &writer->tasks.items[thread];
	task->state = state;
	task->cpu = cpu;
	task->since_ns = time_ns;
	return 0;
}

static int on_wake(void *self, const struct hb_wake *wake)
{
	struct writer *writer = self;

	HB_TRY(HB_EXTEND(&writer->tasks, writer->trace->threads.nr));
	writer->tasks.items[wake->thread].waker = wake->waker;
	return 0;
}

static int draw_on(struct writer *writer, uint32_t track, struct hb_stroke stroke)
{
	stroke.track = track;
	if (track == HB_NO_TRACK || !hb_cut_clip(writer->canvas->cut, &stroke.range))
		return 0;
	return hb_canvas_slice(writer->canvas, &stroke);
}

static int on_run(void *self, int cpu_id, int64_t time_ns, uint32_t thread)
{
	struct writer *writer = self;
	struct cpu *cpu = &writer->cpus[cpu_id];
	struct hb_stroke stroke = { .range = { cpu->since_ns, time_ns } };
	struct hb_label title;

	if (cpu->current != HB_IDLE_THREAD && time_ns > cpu->since_ns) {
		stroke.name = title_of(writer, cpu->current, &title);
		HB_TRY(draw_on(writer, cpu->track, stroke));
	}
	cpu->current = thread == HB_NONE ? HB_IDLE_THREAD : thread;
	cpu->since_ns = time_ns;
	return 0;
}

static int on_interrupted(void *self, int cpu, struct hb_range range, uint32_t index,
			  bool is_paired)
{
	struct writer *writer = self;

	if (!is_paired || !hb_cut_clip(writer->canvas->cut, &range))
		return 0;
	return hb_note_interrupt(&writer->cpus[cpu].interrupts, writer->trace, index, range);
}

static int on_innermost(void *self, int cpu_id, int64_t time_ns, uint32_t innermost)
{
	struct writer *writer = self;
	struct cpu *cpu = &writer->cpus[cpu_id];

	(void)time_ns;
	if (innermost != HB_NONE)
		return 0;
	hb_order_interrupts(&cpu->interrupts, 0);
	HB_EACH(each, &cpu->interrupts) {
		const struct hb_note kind = { "kind", each->is_soft ? "softirq" : "irq", true };

		HB_TRY(draw_on(writer, cpu->interrupt_track,
			       (struct hb_stroke){ .range = each->range,
						   .name = interrupt_name(writer, each->index),
						   .notes = &kind,
						   .nr_notes = 1 }));
	}
	cpu->interrupts.nr = 0;
	return 0;
}

static int on_gap(void *self, int cpu, struct hb_range range)
{
	struct writer *writer = self;

	if (hb_range_ns(range) <= 0)
		return 0;
	return draw_on(writer, writer->cpus[cpu].track,
		       (struct hb_stroke){ .range = range, .name = "events lost" });
}

static int add_cpu_tracks(struct writer *writer)
{
	struct hb_canvas *canvas = writer->canvas;
	const struct hb_trace *whole = canvas->job->trace;
	struct hb_cpuset kept = hb_cpuset_and(&whole->cpus, &canvas->cut->cpus);
	uint32_t group;
	char name[32];

	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		snprintf(writer->cpus[cpu].number, sizeof(writer->cpus[cpu].number), "%d", cpu);
	HB_TRY(hb_canvas_add_group(canvas, "CPU Scheduling", &group));
	HB_EACH_CPU(cpu, &kept) {
		snprintf(name, sizeof(name), "CPU %03d", cpu);
		HB_TRY(hb_canvas_add_child(canvas, group, name, &writer->cpus[cpu].track));
		snprintf(name, sizeof(name), "CPU %03d interrupts", cpu);
		if (whole->interrupts.nr > 0)
			HB_TRY(hb_canvas_add_child(canvas, group, name,
						   &writer->cpus[cpu].interrupt_track));
	}
	return 0;
}

static int draw_all(struct writer *writer, struct hb_trace *trace, struct hb_error *err)
{
	static const struct hb_sched_sink sink = {
		.state = on_state,
		.run = on_run,
		.innermost = on_innermost,
		.woke = on_wake,
		.interrupted = on_interrupted,
		.gap = on_gap,
	};

	HB_TRY(add_cpu_tracks(writer));
	HB_TRY(hb_track_scheduler(trace, &sink, writer, err));
	HB_EACH_CPU(cpu, &trace->cpus) {
		HB_TRY(on_run(writer, cpu, trace->range.end_ns, HB_NONE));
		HB_TRY(on_innermost(writer, cpu, trace->range.end_ns, HB_NONE));
	}
	return 0;
}

int hb_draw_scheduler(struct hb_canvas *canvas, struct hb_trace *trace, struct hb_error *err)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return -ENOMEM;
	writer->canvas = canvas;
	writer->trace = trace;
	writer->keeps_all_cpus = hb_cut_keeps_all_cpus(canvas->cut);

	int status = draw_all(writer, trace, err);
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		free(writer->cpus[cpu].interrupts.items);
	free(writer->tasks.items);
	free(writer);
	return status;
}
