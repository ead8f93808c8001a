#include "core/trace.h"

#include <inttypes.h>
#include <stdio.h>

struct hb_trace *hb_trace_new(const char *path)
{
	struct hb_trace *trace = calloc(1, sizeof(*trace));
	uint32_t idle;

	if (!trace)
		return NULL;
	trace->path = hb_names_keep(&trace->names, path);
	if (!trace->path || hb_trace_add_thread(trace, 0, &idle) < 0) {
		hb_trace_free(trace);
		return NULL;
	}
	return trace;
}

static void free_one(struct hb_trace *trace)
{
	if (trace->source)
		trace->source->free(trace->source);
	hb_snapshot_free(trace->snapshot);
	hb_names_free(&trace->names);
	free(trace->threads.items);
	free(trace->interrupts.items);
	free(trace->interrupt_changes.items);
	free(trace->event_types.items);
	hb_map_free(&trace->event_type_by_name);
	hb_map_free(&trace->thread_by_tid);
	hb_map_free(&trace->interrupt_by_number);
	hb_map_free(&trace->name_by_tid);
	hb_map_free(&trace->pid_by_tid);
	hb_map_free(&trace->ns_tid_by_tid);
	free(trace);
}

void hb_trace_free(struct hb_trace *trace)
{
	if (trace && trace->draft)
		free_one(trace->draft);
	if (trace)
		free_one(trace);
}

int hb_trace_add_thread(struct hb_trace *trace, int32_t tid, uint32_t *out)
{
	struct hb_thread thread = {
		.tid = tid,
		.creator = HB_NONE,
		.earlier_life = hb_map_get(&trace->thread_by_tid, (uint32_t)tid),
		.born_ns = HB_UNKNOWN,
		.died_ns = HB_UNKNOWN,
	};

	if (trace->threads.nr > HB_MAX_THREADS) /* the idle task does not count */
		return HB_TOO_MANY_THREADS;
	*out = (uint32_t)trace->threads.nr;
	HB_TRY(HB_PUSH(&trace->threads, thread));
	return hb_map_put(&trace->thread_by_tid, (uint32_t)tid, *out);
}

int hb_trace_learn_interrupt(struct hb_trace *trace, enum hb_interrupt_kind kind, int32_t number,
			     struct hb_str name, uint32_t *out)
{
	static const char *const softirqs[] = { "HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU" };
	uint64_t key = hb_interrupt_key(kind, number);

	*out = hb_map_get(&trace->interrupt_by_number, key);
	if (*out == HB_NONE) {
		*out = (uint32_t)trace->interrupts.nr;
		HB_TRY(HB_PUSH(&trace->interrupts,
			       (struct hb_interrupt){ kind, number, HB_NO_NAME }));
		HB_TRY(hb_map_put(&trace->interrupt_by_number, key, *out));
		HB_TRY(HB_PUSH(&trace->interrupt_changes, *out));
		if (kind == HB_INTERRUPT_SOFT && (uint32_t)number < HB_COUNT(softirqs))
			name = hb_str_of(softirqs[number]);
	}

	hb_name *known = &trace->interrupts.items[*out].name;
	HB_TRY(hb_names_intern(&trace->names, name.text, name.len, known));
	return *known ? HB_PUSH(&trace->interrupt_changes, *out) : 0;
}

int hb_trace_event_type(struct hb_trace *trace, struct hb_str name, uint32_t *out)
{
	struct hb_event_type type = { 0 };

	HB_TRY(hb_names_intern(&trace->names, name.text, name.len, &type.name));
	*out = hb_map_get(&trace->event_type_by_name, type.name);
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)trace->event_types.nr;
	HB_TRY(HB_PUSH(&trace->event_types, type));
	return hb_map_put(&trace->event_type_by_name, type.name, *out);
}

void hb_trace_note_damage(struct hb_trace *trace, const char *unit, int64_t position)
{
	if (trace->oddities[HB_ODD_DAMAGED]++ == 0)
		snprintf(trace->first_damage.text, sizeof(trace->first_damage.text), "%s %" PRId64,
			 unit, position);
}

static bool is_id(int64_t id)
{
	return id > 0 && id <= INT32_MAX;
}

/* Threads that had no event are added too: a profile may name them. */
static int attach_snapshot(struct hb_trace *trace)
{
	HB_EACH(facts, &trace->snapshot->threads) {
		if (!is_id(facts->tid))
			continue;

		uint32_t index = hb_map_get(&trace->thread_by_tid, (uint64_t)facts->tid);
		if (index == HB_NONE)
			HB_TRY(hb_trace_add_thread(trace, (int32_t)facts->tid, &index));

		struct hb_thread *thread = &trace->threads.items[index];
		while (thread->born_ns > facts->seen_ns && thread->earlier_life != HB_NONE)
			thread = &trace->threads.items[thread->earlier_life];
		if (!thread->facts || thread->facts->seen_ns < facts->seen_ns)
			thread->facts = facts;
	}
	return 0;
}

static void inherit(struct hb_thread *thread, const struct hb_thread *creator)
{
	thread->inherited = creator->inherited;
	if (thread->shares_process) {
		thread->pid = creator->pid;
		thread->parent_pid = creator->parent_pid;
	} else if (thread->is_own_process) {
		thread->pid = thread->tid;
		thread->parent_pid = creator->pid;
	}
}

int hb_trace_complete_threads(struct hb_trace *trace)
{
	if (trace->snapshot)
		HB_TRY(attach_snapshot(trace));

	/* A creator comes before what it created. */
	for (size_t i = HB_IDLE_THREAD + 1; i < trace->threads.nr; i++) {
		struct hb_thread *thread = &trace->threads.items[i];
		const struct hb_snapshot_thread *facts = thread->facts;
		uint32_t hinted_pid = hb_map_get(&trace->pid_by_tid, (uint32_t)thread->tid);
		uint32_t hinted_name = hb_map_get(&trace->name_by_tid, (uint32_t)thread->tid);
		uint32_t ns_tid = hb_map_get(&trace->ns_tid_by_tid, (uint32_t)thread->tid);

		if (ns_tid != HB_NONE)
			thread->ns_tid = (int32_t)ns_tid;
		if (thread->creator != HB_NONE)
			inherit(thread, &trace->threads.items[thread->creator]);
		if (!thread->pid && hinted_pid != HB_NONE)
			thread->pid = (int32_t)hinted_pid;
		if (facts) {
			thread->inherited = facts;
			thread->ns_tid = is_id(facts->ns_tid) ? (int32_t)facts->ns_tid : 0;
			thread->ns_pid = is_id(facts->ns_pid) ? (int32_t)facts->ns_pid : 0;
			if (is_id(facts->pid))
				thread->pid = (int32_t)facts->pid;
			/* The creator is the true parent; /proc shows init for an orphan. */
			if (!thread->parent_pid && is_id(facts->parent_pid))
				thread->parent_pid = (int32_t)facts->parent_pid;
		}
		if (!thread->name && facts && facts->name)
			HB_TRY(hb_names_add(&trace->names, facts->name, &thread->name));
		if (!thread->name && hinted_name != HB_NONE)
			thread->name = hinted_name;
	}
	return 0;
}

int hb_trace_require_switches(const struct hb_trace *trace, struct hb_error *err)
{
	if (trace->nr_switches > 0)
		return 0;
	if (trace->oddities[HB_ODD_DAMAGED] > 0)
		return hb_fail(
			err, ENODATA,
			"%s: holds no readable sched_switch event; the first unreadable part "
			"is at %s. hbtrace reads a whole trace.dat, or the unchanged text of "
			"the kernel, trace-cmd report or perf script",
			trace->path, trace->first_damage.text);
	return hb_fail(err, ENODATA,
		       "%s: holds no sched_switch event; make a trace with 'hbtrace record'",
		       trace->path);
}

static void warn_of_loss(const struct hb_trace *trace, struct hb_warnings *warnings)
{
	static const char advice[] = "time that they hide counts as unknown. Record again with a "
				     "larger --buffer-kb";

	if (trace->nr_lost_events > 0)
		hb_warn(warnings, "%s: the kernel lost %" PRId64 " events; %s", trace->path,
			trace->nr_lost_events, advice);
	else if (trace->nr_loss_gaps > 0 && trace->oddities[HB_ODD_DAMAGED] > 0)
		hb_warn(warnings,
			"%s: events are missing in %" PRId64
			" places; time that they hide counts as unknown",
			trace->path, trace->nr_loss_gaps);
	else if (trace->nr_loss_gaps > 0)
		hb_warn(warnings, "%s: the kernel lost events in %" PRId64 " places; %s",
			trace->path, trace->nr_loss_gaps, advice);
}

void hb_trace_warn(const struct hb_trace *trace, struct hb_warnings *warnings)
{
	static const char *const descriptions[HB_NR_ODDITIES] = {
		[HB_ODD_DAMAGED] = "damaged or unreadable parts were skipped",
		[HB_ODD_MISSING_SWITCH] =
			"a CPU changed tasks with no sched_switch; the time before "
			"each change counts as unknown",
		[HB_ODD_TIME_BACKWARDS] =
			"events out of time order were given the time of the event "
			"before them",
		[HB_ODD_IDLE_ASLEEP] = "the idle task went to sleep, as on Linux 4.15 to 4.19.8, "
				       "which misreport task states; all waits count as unknown",
		[HB_ODD_WORKER_IN_DOUBT] =
			"task states were shifted by one bit, as on Linux 4.15 to 4.19.8, and are "
			"corrected. But there an idle kernel worker looks preempted, so its "
			"preemptions count as sleeps",
	};

	if (trace->nr_switches == 0)
		hb_warn(warnings, "%s: holds no sched_switch event, so only interrupts are timed",
			trace->path);
	warn_of_loss(trace, warnings);
	for (int oddity = 0; oddity < HB_NR_ODDITIES; oddity++) {
		bool has_place = oddity == HB_ODD_DAMAGED;

		if (trace->oddities[oddity] > 0)
			hb_warn(warnings, "%s: %s (%" PRId64 " in all%s%s)", trace->path,
				descriptions[oddity], trace->oddities[oddity],
				has_place ? ", the first at " : "",
				has_place ? trace->first_damage.text : "");
	}
	if (!trace->snapshot)
		return;
	HB_EACH(event, &trace->snapshot->missing_events) {
		if (event->name)
			hb_warn(warnings, "%s: the recorded kernel has no %s event", trace->path,
				event->name);
	}
}

int64_t hb_trace_wall_offset_ns(const struct hb_trace *trace)
{
	if (!trace->snapshot || trace->snapshot->clock_pairs.nr == 0)
		return HB_UNKNOWN;

	const struct hb_clock_pair *pair = &trace->snapshot->clock_pairs.items[0];
	return pair->raw_ns >= 0 && pair->realtime_ns >= 0 ? pair->realtime_ns - pair->raw_ns
							   : HB_UNKNOWN;
}
