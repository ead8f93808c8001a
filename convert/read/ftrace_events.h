/* What the binary and the text form of ftrace have in common: event names and state letters. */
#pragma once
#include "core/trace.h"

struct hb_ftrace_meaning {
	enum hb_event_kind kind;
	enum hb_interrupt_kind interrupt_kind;
	struct hb_str vector_name; /* "local_timer" for local_timer_entry */
	const char *stall;	   /* "compaction" for mm_compaction_begin */
};

/* An event we make no use of is HB_EVENT_OTHER, and every futex call HB_EVENT_FUTEX_WAIT. */
struct hb_ftrace_meaning hb_ftrace_meaning(struct hb_str event_name);

/* Turns "S", "D|K" or "R+" into enum hb_leave_state. Returns false for anything else. */
bool hb_ftrace_parse_state(struct hb_str letters, uint32_t *out);

/* Turns a prev_state that was printed as a number, by any kernel, into enum hb_leave_state. */
uint32_t hb_ftrace_state_of_number(uint64_t number, const struct hb_event_task *task);

/* Use hb_ftrace_settle_state(). */
void hb_ftrace_settle_old_state(struct hb_event *event);

/* Turns what only an old kernel would say of a switch's prev into today's single state. */
static inline void hb_ftrace_settle_state(struct hb_event *event)
{
	uint32_t state = event->prev_state;

	if (state & (state - 1) || state == HB_LEFT_TRACED)
		hb_ftrace_settle_old_state(event);
}

bool hb_ftrace_futex_waits(uint64_t op);

#define HB_FTRACE_PROFILE_CLOCK "mono_raw"

/* Whether a trace_clock counts something else than nanoseconds. */
bool hb_ftrace_clock_is_counter(const char *clock);

/* CLONE_THREAD, which is the same on every architecture. */
#define HB_FTRACE_CLONE_THREAD 0x10000

/* Sets a task's name from @len bytes, cut to what the kernel keeps. */
static inline void hb_ftrace_set_comm(struct hb_event_task *task, const char *name, size_t len)
{
	memset(task->comm, 0, HB_COMM_SIZE);
	memcpy(task->comm, name, len < HB_COMM_SIZE ? len : HB_COMM_SIZE);
}

/*
 * Time never runs backwards for the tracker, so one damaged time in the future would spoil all that
 * follows. It shows by a leap from the time before it, which the time after it takes back.
 */
static inline bool hb_ftrace_time_leaps(uint64_t before_ns, uint64_t time_ns)
{
	return time_ns > before_ns && time_ns - before_ns > (uint64_t)HB_NS_PER_MS;
}

/* @after_ns is 0 if it is not known. */
static inline bool hb_ftrace_time_returns(uint64_t before_ns, uint64_t time_ns, uint64_t after_ns)
{
	return after_ns > 0 && after_ns >= before_ns && hb_ftrace_time_leaps(after_ns, time_ns);
}
