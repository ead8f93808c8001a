/* One run: what the job is to do, and when it did it. Times are on CLOCK_MONOTONIC_RAW. */
#pragma once
#include "options.h"
#include "program.h"

/* One op on its way to the device. */
struct lab_call {
	struct lab_op op; /* with the durations of this call */
	int64_t extra_ns; /* CPU time that a slow op adds */
	bool cues_intruder;

	struct hb_range host; /* holds api, which holds enqueue */
	struct hb_range api;
	struct hb_range enqueue;
	struct hb_range dequeue; /* holds runtime, which holds launch */
	struct hb_range runtime;
	struct hb_range launch;
	struct hb_range task;
};

struct lab_step {
	struct hb_range host; /* ends with sync */
	struct hb_range sync; /* starts once the queue has drained */
};

struct lab_burst {
	int64_t tid;
	struct hb_range time;
};

struct lab_thread {
	const char *name;
	int64_t tid;
	int64_t runqueue_ns; /* or HB_UNKNOWN */
};

struct lab_clocks {
	int64_t raw_ns;
	int64_t monotonic_ns;
	int64_t realtime_ns;
};

struct lab_run {
	const struct lab_options *options;
	size_t nr_ops; /* in a step */
	HB_VEC(struct lab_call) calls;
	HB_VEC(struct lab_step) steps;
	HB_VEC(struct lab_burst) bursts;
	struct lab_thread threads[LAB_NR_ROLES];
	int64_t intruder_parent_tid;
	struct lab_clocks begin;
	struct lab_clocks end;
};

/*
 * Lays out every call ahead, so that the job allocates nothing. Borrows both arguments. Release
 * with lab_run_free(), after a failure too.
 */
int lab_run_plan(struct lab_run *run, const struct lab_options *options,
		 const struct lab_program *program, struct hb_error *err);
void lab_run_free(struct lab_run *run);

/* The device's idle time before the task of @call. Empty for the first: the window opens there. */
struct hb_range lab_bubble_before(const struct lab_run *run, const struct lab_call *call);

/* As the vendor's profiler has it: raw time plus this is the time in the profile. */
static inline int64_t lab_profile_offset_ns(const struct lab_run *run)
{
	return run->begin.realtime_ns / HB_NS_PER_US * HB_NS_PER_US - run->begin.raw_ns;
}
