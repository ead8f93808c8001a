/* The rare changes: a new thread, and the gaps that lost events leave. */
#include "core/tracker_state.h"

int hb_tracker_add_thread(struct tracker *tracker, int32_t tid, uint32_t *out)
{
	HB_TRY(hb_trace_add_thread(tracker->trace, tid, out));
	HB_TRY(HB_EXTEND(&tracker->tasks, *out + 1));
	tracker->trace->threads.items[*out].has_events = true;
	tracker->tasks.items[*out].tid = tid;
	*recent_thread(tracker, tid) = *out;
	HB_TRY(HB_PUSH(&tracker->living, *out));
	return HB_EXTEND(&tracker->details, *out + 1);
}

int hb_tracker_look_up_thread(struct tracker *tracker, int32_t tid, uint32_t *out)
{
	*out = hb_map_get(&tracker->trace->thread_by_tid, (uint32_t)tid);
	if (*out == HB_NONE || tracker->tasks.items[*out].state == HB_STATE_DEAD)
		return hb_tracker_add_thread(tracker, tid, out);
	*recent_thread(tracker, tid) = *out;
	return 0;
}

int hb_tracker_forget(struct tracker *tracker, uint32_t thread, int cpu_id, int64_t time_ns)
{
	struct task *task = &tracker->tasks.items[thread];

	time_ns = hb_max(time_ns, task->since_ns);
	task->has_early_wake = task->in_futex_wait = false;
	HB_TRY(withdraw_stall(tracker, thread));
	if (hb_is_runnable(task->state))
		HB_TRY(TELL(tracker, wait_hidden, cpu_id, time_ns, thread));
	return set_state(tracker, thread, time_ns, HB_STATE_UNKNOWN, HB_UNKNOWN_CPU);
}

int hb_tracker_open_gap(struct tracker *tracker, int cpu_id, bool forgets_sleepers)
{
	struct cpu *cpu = &tracker->cpus[cpu_id];

	cpu->in_gap = true;
	if (cpu->current == HB_NONE)
		return 0;
	cpu->current = cpu->just_woken = cpu->just_left = HB_NONE;
	if (cpu->depth > 0)
		HB_TRY(close_interrupts(tracker, cpu_id, 0, cpu->last_ns, false));
	HB_TRY(TELL(tracker, run, cpu_id, cpu->last_ns, HB_NONE));

	size_t nr_listed = tracker->living.nr;
	tracker->living.nr = 0;
	for (size_t i = 0; i < nr_listed; i++) {
		uint32_t thread = tracker->living.items[i];
		const struct task *task = &tracker->tasks.items[thread];

		if (task->state != HB_STATE_DEAD)
			tracker->living.items[tracker->living.nr++] = thread;
		if (task->cpu == cpu_id &&
		    (task->state == HB_STATE_RUNNING || hb_is_runnable(task->state) ||
		     (forgets_sleepers && hb_is_asleep(task->state))))
			HB_TRY(hb_tracker_forget(tracker, thread, cpu_id, cpu->last_ns));
	}
	return 0;
}

int hb_tracker_close_gap(struct tracker *tracker, int cpu_id, int64_t time_ns)
{
	struct cpu *cpu = &tracker->cpus[cpu_id];

	if (!cpu->in_gap)
		return 0;
	cpu->in_gap = false;
	return TELL(
		tracker, gap, cpu_id,
		(struct hb_range){ hb_max(cpu->last_ns, tracker->trace->range.start_ns), time_ns });
}

int hb_tracker_miss_switch(struct tracker *tracker, int cpu_id)
{
	tracker->trace->oddities[HB_ODD_MISSING_SWITCH]++;
	return hb_tracker_open_gap(tracker, cpu_id, false);
}

int hb_tracker_adopt(struct tracker *tracker, const struct hb_event *event, int32_t tid)
{
	struct hb_trace *trace = tracker->trace;
	struct cpu *cpu = &tracker->cpus[event->cpu];
	uint32_t thread;

	if (cpu->current != HB_NONE)
		HB_TRY(hb_tracker_miss_switch(tracker, event->cpu));
	HB_TRY(find_thread(tracker, tid, &thread));
	HB_TRY(drop_unseen_wait(tracker, thread, event->time_ns));

	const struct task *task = &tracker->tasks.items[thread];
	if (task->state == HB_STATE_RUNNING)
		HB_TRY(hb_tracker_miss_switch(tracker, task->cpu));
	else if (task->state != HB_STATE_UNKNOWN)
		HB_TRY(hb_tracker_forget(tracker, thread, event->cpu, cpu->last_ns));

	/* Had it come onto the CPU since tracing began, there would be a switch. */
	bool ran_from_start = !cpu->in_gap && !trace->lost_its_start && !task->has_history;
	hb_cpuset_add(&trace->cpus, event->cpu);
	HB_TRY(hb_tracker_close_gap(tracker, event->cpu, event->time_ns));
	return put_on_cpu(tracker, thread, event->cpu,
			  ran_from_start ? trace->range.start_ns : event->time_ns);
}
