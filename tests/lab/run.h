/* One run: what the job is to do, and when it did it. Times are on CLOCK_MONOTONIC_RAW. */
#pragma once
#include "options.h"
#include "program.h"

#include <stdatomic.h>

/* One collective, alike on every rank. */
struct lab_meeting {
	int64_t arrivals_ns[LAB_MAX_RANKS];
	int64_t end_ns;
	int last_rank;
};

static inline int64_t lab_last_arrival_ns(const struct lab_meeting *meeting)
{
	return meeting->arrivals_ns[meeting->last_rank];
}

/* One op on its way to the device. */
struct lab_call {
	struct lab_op op;	     /* with the durations of this call */
	unsigned int faults;	     /* a bit for each that strikes here */
	bool awaits_launch;	     /* the producer goes on only once the queue is empty */
	bool polls;		     /* neither thread sleeps around it */
	int64_t late_start_ns;	     /* added to the device's latency */
	int64_t pause_ns;	     /* of the device, once it could have started the task */
	struct lab_meeting *meeting; /* if it is a collective */

	struct hb_range host; /* holds api, which holds enqueue */
	struct hb_range api;
	struct hb_range enqueue;
	struct hb_range dequeue; /* holds runtime, which holds launch */
	struct hb_range runtime;
	struct hb_range launch;
	struct hb_range task;
};

struct lab_step {
	struct lab_call *calls;
	size_t nr_calls;
	unsigned int faults;  /* of all its calls */
	struct hb_range host; /* ends with sync */
	struct hb_range sync; /* starts once the queue has drained */
};

/* What the producer did between two ops, as far as a profiler shows it. */
struct lab_range {
	enum {
		LAB_RANGE_OP,
		LAB_RANGE_SYNC,
		LAB_RANGE_COPY,
		LAB_RANGE_GC,
	} kind;
	const char *op; /* for LAB_RANGE_OP */
	struct hb_range time;
};

/* One occurrence of a fault. */
struct lab_burst {
	int64_t tid;
	struct hb_range time;
	int64_t meant_ns; /* how long its work or wait should have taken */
	int64_t lost_ns;  /* how much longer it took */
};

/* In shared memory, as intruders write to it. */
struct lab_log {
	atomic_size_t nr_bursts;
	size_t capacity;
	struct lab_burst bursts[];
};

struct lab_fault {
	const struct lab_fault_options *options;
	const struct lab_scenario *scenario;
	unsigned int bit;
	bool is_fixed; /* the job keeps its shape, but the fault never strikes */
	size_t at_op;
	int64_t burst_ns;
	struct lab_log *log;
	void *state; /* the mechanism's */

	/* Set by the mechanism, for the truth. */
	int64_t cpu;	    /* of the intruder or the added threads, or HB_UNKNOWN */
	int64_t parent_tid; /* of short-lived intruders */
	int64_t helper_tid;
	int64_t limit_hits; /* times that the cgroup hit its limit, or HB_UNKNOWN */
	int64_t limited_ns; /* and how long that held it up, by the kernel's account */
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
	int64_t ideal_step_ns;	   /* with no fault and no overhead */
	int64_t ideal_free_ns;	   /* of such a step */
	int64_t ideal_step_cpu_ns; /* of both threads */
	size_t nr_queue_slots;
	size_t stream_depth; /* unfinished tasks at which a launch blocks; 0 for no limit */
	HB_VEC(struct lab_call) calls;
	HB_VEC(struct lab_step) steps;
	HB_VEC(struct lab_meeting) meetings;
	HB_VEC(struct lab_range) ranges;
	HB_VEC(struct lab_fault) faults;
	struct lab_thread threads[LAB_NR_ROLES];
	struct lab_clocks begin;
	struct lab_clocks end;
};

/*
 * Lays out every call ahead, so that the job allocates nothing. Borrows both arguments. Fails with
 * ERANGE if the options ask for too much. Release with lab_run_free(), after a failure too.
 */
int lab_run_plan(struct lab_run *run, const struct lab_options *options,
		 const struct lab_program *program, struct hb_error *err);
void lab_run_free(struct lab_run *run);

void lab_log_burst(const struct lab_fault *fault, struct lab_burst burst);
/* Logs a burst of the calling thread that began at @start_ns and ends now. Returns its time. */
struct hb_range lab_log_burst_since(const struct lab_fault *fault, int64_t start_ns,
				    int64_t meant_ns);
/* Uses a burst's worth of CPU time, and logs that. */
struct hb_range lab_compute_burst(const struct lab_fault *fault);

void lab_add_range(struct lab_run *run, struct lab_range range);

/* The device's idle time before the task of @call. Empty for the first: the window opens there. */
struct hb_range lab_bubble_before(const struct lab_run *run, const struct lab_call *call);

/* When the stream had room for the task of @call; 0 if it always had. */
int64_t lab_stream_room_ns(const struct lab_run *run, const struct lab_call *call);

/* As the vendor's profiler has it: raw time plus this is the time in the profile. */
static inline int64_t lab_profile_offset_ns(const struct lab_run *run)
{
	return run->begin.realtime_ns / HB_NS_PER_US * HB_NS_PER_US - run->begin.raw_ns;
}

#define LAB_EACH_CALL(call, step)                                                              \
	for (struct lab_call *call = (step)->calls; (call) < (step)->calls + (step)->nr_calls; \
	     (call)++)

#define LAB_EACH_BURST(burst, fault)                               \
	for (const struct lab_burst *burst = (fault)->log->bursts; \
	     (burst) < (fault)->log->bursts + (fault)->log->nr_bursts; (burst)++)

static inline size_t lab_log_size(size_t capacity)
{
	return sizeof(struct lab_log) + capacity * sizeof(struct lab_burst);
}
