/* The calling thread's clocks, work, sleep and scheduling. */
#pragma once
#include "core/error.h"

#include <time.h>

/* A function fails with this errno when the machine or the user's privileges rule a run out. */
#define LAB_CANNOT_RUN_HERE ENOTSUP

struct lab_policy {
	int policy; /* SCHED_* */
	int nice;
	int rt_priority;
	int64_t slice_ns; /* 0 for the default; heeded from Linux 6.12, up to 100 ms */
};

int64_t lab_clock_ns(clockid_t clock);

/* Every time in the lab is on this clock, as are the vendor's profiles. */
static inline int64_t lab_now_ns(void)
{
	return lab_clock_ns(CLOCK_MONOTONIC_RAW);
}

static inline struct timespec lab_timespec(int64_t ns)
{
	return (struct timespec){ ns / HB_NS_PER_S, ns % HB_NS_PER_S };
}

/* Uses this much CPU time, however long that takes. */
void lab_compute(int64_t cpu_ns);
void lab_sleep_until(int64_t deadline_ns);

/* Names the thread and pins it. A NULL @policy keeps the inherited one. */
int lab_become(const char *name, int cpu, const struct lab_policy *policy, struct hb_error *err);

/* The kernel's count of the time spent runnable but not running, or HB_UNKNOWN. */
int64_t lab_runqueue_ns(void);
