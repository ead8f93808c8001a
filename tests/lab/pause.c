/* Faults in which the producer or the device just takes longer. */
#include "mechanism.h"

const struct lab_mechanism lab_nothing = { 0 };

static void compute(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	(void)job, (void)call;
	lab_compute_burst(fault);
}

const struct lab_mechanism lab_slow_op = { .site = LAB_IN_OP, .strike = compute };

static void collect_garbage(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	(void)call;
	lab_add_range(lab_job_plan(job),
		      (struct lab_range){ LAB_RANGE_GC, NULL, lab_compute_burst(fault) });
}

const struct lab_mechanism lab_gc = { .site = LAB_BETWEEN_OPS, .strike = collect_garbage };

static struct hb_range sleep_for_burst(const struct lab_fault *fault)
{
	int64_t start_ns = lab_now_ns();

	lab_sleep_until(start_ns + fault->burst_ns);
	return lab_log_burst_since(fault, start_ns, fault->burst_ns);
}

static void doze(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	(void)job, (void)call;
	sleep_for_burst(fault);
}

const struct lab_mechanism lab_sleep = { .site = LAB_BETWEEN_OPS, .strike = doze };

static void copy(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	struct lab_run *run = lab_job_plan(job);
	struct hb_range op = { .start_ns = lab_now_ns() };
	struct hb_range transfer = sleep_for_burst(fault);

	(void)call;
	op.end_ns = lab_now_ns();
	lab_add_range(run, (struct lab_range){ LAB_RANGE_OP, fault->scenario->op, op });
	lab_add_range(run, (struct lab_range){ LAB_RANGE_COPY, NULL, transfer });
}

const struct lab_mechanism lab_copy = { .site = LAB_BETWEEN_OPS, .strike = copy };

static void start_late(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	(void)job;
	call->late_start_ns += fault->burst_ns;
}

const struct lab_mechanism lab_slow_start = { .site = LAB_IN_OP, .strike = start_late };

static void pause_device(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	(void)job;
	call->pause_ns += fault->burst_ns;
}

const struct lab_mechanism lab_device_wait = { .site = LAB_IN_OP, .strike = pause_device };
