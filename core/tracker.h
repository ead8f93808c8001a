/*
 * The scheduler's state machine. It reads a trace's events once and tells a sink what they mean,
 * so that every consumer agrees on who ran, who waited and who woke whom.
 */
#pragma once
#include "core/trace.h"

/* In place of a CPU number that the trace does not give. */
#define HB_UNKNOWN_CPU HB_MAX_CPUS

enum hb_state {
	HB_STATE_UNKNOWN,
	HB_STATE_RUNNING,
	HB_STATE_PREEMPTED, /* runnable since it left a CPU */
	HB_STATE_WOKEN,	    /* runnable since a wake */
	HB_STATE_SLEEPING,
	HB_STATE_BLOCKED, /* uninterruptible */
	HB_STATE_DEAD,
};

static inline bool hb_is_runnable(enum hb_state state)
{
	return state == HB_STATE_PREEMPTED || state == HB_STATE_WOKEN;
}

static inline bool hb_is_asleep(enum hb_state state)
{
	return state == HB_STATE_SLEEPING || state == HB_STATE_BLOCKED;
}

struct hb_waker {
	enum {
		HB_WAKER_UNKNOWN,
		HB_WAKER_THREAD,
		HB_WAKER_INTERRUPT
	} kind;
	uint32_t index; /* in the trace's threads or interrupts */
};

struct hb_wake {
	int64_t time_ns;
	uint32_t thread;
	uint32_t bystander; /* the thread on the waking CPU, be it the waker or not */
	struct hb_waker waker;
	int32_t cpu;
	int32_t to_cpu;
	int32_t prio;
	enum hb_context context;
	bool is_early; /* came before the switch-out, whose time it has; reported once confirmed */
};

struct hb_switch {
	const struct hb_event *event;
	uint32_t prev;
	uint32_t next;
};

/* The parties to an event that is about to come. The threads are guesses, and may be new. */
struct hb_forecast {
	int cpu;
	int subject_cpu; /* where that will run or queue; may be HB_UNKNOWN_CPU */
	uint32_t current;
	uint32_t subject; /* switched in, or woken */
};

/*
 * Any callback may be NULL; each returns 0 or a negative errno. Some things are learnt late, so a
 * time may lie in the past: the call then replaces what was said from that time on.
 */
struct hb_sched_sink {
	/* A thread's state. @cpu is where it runs or is queued. */
	int (*state)(void *self, uint32_t thread, int64_t time_ns, enum hb_state state, int cpu);
	/* The thread on a CPU, or HB_NONE from the start of a gap. */
	int (*run)(void *self, int cpu, int64_t time_ns, uint32_t thread);
	/* The innermost open interrupt on a CPU, or HB_NONE. */
	int (*innermost)(void *self, int cpu, int64_t time_ns, uint32_t interrupt);
	/* The function that a kworker starts. */
	int (*work)(void *self, uint32_t thread, int64_t time_ns, hb_name function);
	/* The memory stall that a thread is in, or HB_NONE. One with no end is taken back. */
	int (*stall)(void *self, uint32_t thread, int64_t time_ns, hb_name stall);
	/* Where a thread blocked for the sleep that began at @time_ns. */
	int (*blocked)(void *self, uint32_t thread, int64_t time_ns, struct hb_wait_site site);

	/* These come before the calls above that follow from them. */
	int (*switched)(void *self, const struct hb_switch *change);
	int (*woke)(void *self, const struct hb_wake *wake);
	int (*migrated)(void *self, const struct hb_event *event, uint32_t thread);
	/* An interrupt ended. Without @is_paired its exit is missing, and its length unknown. */
	int (*interrupted)(void *self, int cpu, struct hb_range range, uint32_t interrupt,
			   bool is_paired);
	/* A gap on @cpu hides the end of @thread's wait for a CPU. */
	int (*wait_hidden)(void *self, int cpu, int64_t time_ns, uint32_t thread);
	/* A gap ended. */
	int (*gap)(void *self, int cpu, struct hb_range range);

	/* A chance to prefetch, on hosts with so many threads that it pays. */
	void (*expect)(void *self, struct hb_forecast forecast);
};

/*
 * Reads @trace to its end and completes its tables. Fails with no switch or interrupt in it. The
 * calls to @sink may come from another thread, one at a time.
 */
int hb_track_scheduler(struct hb_trace *trace, const struct hb_sched_sink *sink, void *self,
		       struct hb_error *err);
