/* Faults on the way of a batch: slow worker processes, and a preempted pin-memory thread. */
#include "intruder.h"
#include "mechanism.h"

#include <sched.h>

#define LOADER_RANGE "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
#define QUICK_BATCH_NS (100 * HB_NS_PER_US)
#define PINNING_NS (100 * HB_NS_PER_US)
/* The intruder's head start on the pin-memory thread. */
#define CUE_AHEAD_NS (50 * HB_NS_PER_US)

/* An order is CPU time to use; the reply is how much longer that took. */
static bool work_on_order(struct lab_helper *helper)
{
	for (int64_t cpu_ns; lab_helper_await_order(helper, &cpu_ns);) {
		int64_t start_ns = lab_now_ns();

		lab_compute(cpu_ns);
		lab_helper_reply(helper, hb_max(0, lab_now_ns() - start_ns - cpu_ns));
	}
	return true;
}

struct loader {
	struct lab_helper workers[LAB_MAX_WORKERS];
	int64_t job_cpu_ns; /* when the last batch was ordered */
};

static struct lab_helper *worker_for(const struct lab_fault *fault, size_t step)
{
	return &((struct loader *)fault->state)->workers[step % fault->options->nr_workers];
}

/* A batch is loaded during the step before its own, so a slow one has to outlast that step. */
static int64_t batch_ns(const struct lab_fault *fault, const struct lab_run *run, size_t step)
{
	if (run->steps.items[step].faults & fault->bit)
		return run->ideal_step_ns + fault->burst_ns;
	return lab_scaled_ns(run->options, QUICK_BATCH_NS);
}

static int start_loader(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	struct lab_policy policy = lab_place_helper(fault, run->options, LAB_LAUNCHER);

	for (int64_t i = 0; i < fault->options->nr_workers; i++) {
		*worker_for(fault, i) = (struct lab_helper){ .name = fault->options->culprit,
							     .cpu = fault->cpu,
							     .policy = policy,
							     .is_process = true,
							     .work = work_on_order };
		HB_TRY(lab_helper_start(worker_for(fault, i), err));
	}
	lab_helper_order(worker_for(fault, 0), batch_ns(fault, run, 0));
	return 0;
}

/* Workers yield to the job by design, so up to this much of their lateness is no disturbance. */
static int64_t job_cpu_ns_since_last(struct loader *loader)
{
	int64_t before_ns = loader->job_cpu_ns;

	loader->job_cpu_ns = lab_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	return loader->job_cpu_ns - before_ns;
}

/* One batch is under way at a time, so that workers on one CPU do not preempt each other. */
static void next_batch(struct lab_fault *fault, struct lab_job *job, struct lab_step *step)
{
	struct lab_run *run = lab_job_plan(job);
	size_t index = step - run->steps.items;
	const struct lab_helper *worker = worker_for(fault, index);
	struct hb_range time = { .start_ns = lab_now_ns() };
	int64_t lost_ns = lab_helper_await_reply(worker);

	lost_ns = hb_max(0, lost_ns - job_cpu_ns_since_last(fault->state));
	if (index + 1 < run->steps.nr)
		lab_helper_order(worker_for(fault, index + 1), batch_ns(fault, run, index + 1));
	time.end_ns = lab_now_ns();
	lab_add_range(run, (struct lab_range){ LAB_RANGE_OP, LOADER_RANGE, time });
	if (step->faults & fault->bit)
		lab_log_burst(fault, (struct lab_burst){ worker->tid, time,
							 batch_ns(fault, run, index), lost_ns });
}

static int stop_loader(struct lab_fault *fault, struct hb_error *err)
{
	int status = 0;

	for (int64_t i = 0; i < fault->options->nr_workers; i++) {
		if (lab_helper_stop(worker_for(fault, i), err) < 0)
			status = -ECHILD;
	}
	return status;
}

const struct lab_mechanism lab_loader = {
	.state_size = sizeof(struct loader),
	.start = start_loader,
	.begin_step = next_batch,
	.stop = stop_loader,
};

struct chain {
	struct lab_helper pinner;
	struct lab_intruder intruder;
};

static int start_chain(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	struct chain *chain = fault->state;
	/* The launch thread has nothing to do while the producer waits. */
	struct lab_policy policy = lab_place_helper(fault, run->options, LAB_LAUNCHER);

	/* Its work is so short that it need not yield. */
	policy.policy = SCHED_OTHER;
	chain->pinner = (struct lab_helper){ .name = fault->options->helper,
					     .cpu = fault->cpu,
					     .policy = policy,
					     .work = work_on_order };
	HB_TRY(lab_intruder_start(&chain->intruder, fault, err));
	HB_TRY(lab_helper_start(&chain->pinner, err));
	fault->helper_tid = chain->pinner.tid;
	return 0;
}

static void next_pinned_batch(struct lab_fault *fault, struct lab_job *job, struct lab_step *step)
{
	struct lab_run *run = lab_job_plan(job);
	struct chain *chain = fault->state;
	struct hb_range time = { .start_ns = lab_now_ns() };

	if (step->faults & fault->bit)
		lab_intruder_cue(&chain->intruder, 0);
	lab_compute(lab_scaled_ns(run->options, CUE_AHEAD_NS));
	lab_helper_order(&chain->pinner, lab_scaled_ns(run->options, PINNING_NS));
	lab_helper_await_reply(&chain->pinner);
	time.end_ns = lab_now_ns();
	lab_add_range(run, (struct lab_range){ LAB_RANGE_OP, LOADER_RANGE, time });
}

static int stop_chain(struct lab_fault *fault, struct hb_error *err)
{
	struct chain *chain = fault->state;
	int status = lab_helper_stop(&chain->pinner, err);

	HB_TRY(lab_intruder_stop(&chain->intruder, err));
	return status;
}

const struct lab_mechanism lab_chain = {
	.state_size = sizeof(struct chain),
	.start = start_chain,
	.begin_step = next_pinned_batch,
	.stop = stop_chain,
};
