/* Faults in how the producer, the launch thread and the device wait for each other. */
#include "mechanism.h"

/* About what two wakeups on idle CPUs take in a virtual machine. */
#define ROUND_TRIP_NS (30 * HB_NS_PER_US)
#define SHORT_QUEUE_SLOTS 3
#define SHALLOW_STREAM_TASKS 3

static struct lab_call small_call(const struct lab_run *run, size_t index)
{
	struct lab_call call = { .op = lab_small_ops[index % LAB_NR_SMALL_OPS] };

	call.op.host_ns = lab_scaled_ns(run->options, call.op.host_ns);
	call.op.launch_ns = lab_scaled_ns(run->options, call.op.launch_ns);
	call.op.device_ns = lab_scaled_ns(run->options, call.op.device_ns);
	return call;
}

/* Ops so small that only the wakeups between them starve the device. The fix is to poll. */
static bool add_round_trip(const struct lab_fault *fault, const struct lab_run *run, size_t index,
			   struct lab_call *out)
{
	*out = small_call(run, index);
	out->awaits_launch = true;
	out->polls = fault->is_fixed;
	return (int64_t)index * hb_max(1, lab_scaled_ns(run->options, ROUND_TRIP_NS)) <
	       fault->burst_ns;
}

const struct lab_mechanism lab_churn = { .add_call = add_round_trip };

/* A stretch in which the host is slower than the device. It is harmless behind a lead. */
static bool add_host_bound_op(const struct lab_fault *fault, const struct lab_run *run,
			      size_t index, struct lab_call *out)
{
	*out = small_call(run, index);
	out->op.host_ns = fault->burst_ns / LAB_NR_SMALL_OPS;
	return index < LAB_NR_SMALL_OPS;
}

static void synchronise(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	struct lab_run *run = lab_job_plan(job);
	int64_t start_ns = lab_now_ns();
	struct hb_range wait = lab_job_synchronise(job);
	int64_t meant_ns = hb_max(0, call[-1].task.end_ns - start_ns);

	lab_add_range(run, (struct lab_range){ LAB_RANGE_OP, fault->scenario->op,
					       lab_log_burst_since(fault, start_ns, meant_ns) });
	lab_add_range(run, (struct lab_range){ LAB_RANGE_SYNC, NULL, wait });
}

const struct lab_mechanism lab_sync = {
	.add_call = add_host_bound_op,
	.site = LAB_BETWEEN_OPS,
	.strike = synchronise,
};

/*
 * A full queue cannot starve the device while it is full. What it does is cap the host's lead, so
 * that a later host-bound stretch shows. The launch thread lags here because the stream is full.
 */
static int shorten_queue(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	(void)err;
	run->stream_depth = SHALLOW_STREAM_TASKS;
	if (!fault->is_fixed)
		run->nr_queue_slots = SHORT_QUEUE_SLOTS;
	return 0;
}

const struct lab_mechanism lab_short_queue = {
	.add_call = add_host_bound_op,
	.start = shorten_queue,
};
