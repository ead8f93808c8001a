#include "job.h"
#include "device.h"
#include "mechanism.h"
#include "queue.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* How long torch_npu polls an empty queue under TASK_QUEUE_ENABLE=2. */
#define SPIN_NS HB_NS_PER_MS

struct lab_job {
	struct lab_run *run;
	struct lab_queue queue;
	struct lab_device device;
	pthread_barrier_t launcher_ready;
	int launcher_status;
	struct hb_error *err;
};

static int take_role(struct lab_job *job, enum lab_role role)
{
	const struct lab_options *options = job->run->options;
	struct lab_thread *thread = &job->run->threads[role];
	struct lab_policy patient = { 0 };

	HB_EACH(fault, &job->run->faults) {
		if (fault->scenario->victim_waits_its_turn && fault->options->victim == role)
			patient = lab_turn_taking(fault->burst_ns);
	}
	thread->tid = gettid();
	patient.nice = nice(0);
	return lab_become(thread->name, (int)options->cpus[role], patient.policy ? &patient : NULL,
			  job->err);
}

struct lab_run *lab_job_plan(const struct lab_job *job)
{
	return job->run;
}

static void strike(struct lab_job *job, struct lab_call *call, enum lab_site site,
		   enum lab_role role)
{
	HB_EACH(fault, &job->run->faults) {
		const struct lab_mechanism *mechanism = fault->scenario->mechanism;

		if ((call->faults & fault->bit) && mechanism->strike && mechanism->site == site &&
		    (site != LAB_IN_VICTIM || fault->options->victim == role))
			mechanism->strike(fault, job, call);
	}
}

static int64_t runqueue_ns_since(int64_t before_ns)
{
	int64_t now_ns = lab_runqueue_ns();

	return before_ns == HB_UNKNOWN || now_ns == HB_UNKNOWN ? HB_UNKNOWN : now_ns - before_ns;
}

static void await_stream_room(struct lab_job *job, const struct lab_call *call)
{
	size_t depth = job->run->stream_depth, nr_before = call - job->run->calls.items;

	if (!depth || nr_before < depth)
		return;
	lab_device_settle(&job->device, nr_before - depth + 1);
	lab_sleep_until(lab_stream_room_ns(job->run, call));
}

static void launch(struct lab_job *job, struct lab_call *call)
{
	int64_t prepare_ns = call->op.launch_ns / 3;

	call->dequeue.start_ns = lab_now_ns();
	strike(job, call, LAB_IN_VICTIM, LAB_LAUNCHER);
	call->runtime.start_ns = lab_now_ns();
	lab_compute(prepare_ns);
	call->launch.start_ns = lab_now_ns();
	await_stream_room(job, call);
	lab_compute(call->op.launch_ns - prepare_ns);
	call->launch.end_ns = lab_now_ns();
	lab_device_launch(&job->device);
	call->runtime.end_ns = lab_now_ns();
	call->dequeue.end_ns = lab_now_ns();
}

static int64_t spin_ns(const struct lab_job *job, bool spins)
{
	return spins ? lab_scaled_ns(job->run->options, SPIN_NS) : 0;
}

static void *run_launcher(void *argument)
{
	struct lab_job *job = argument;

	job->launcher_status = take_role(job, LAB_LAUNCHER);
	int64_t runqueue_ns = lab_runqueue_ns();
	pthread_barrier_wait(&job->launcher_ready);

	for (struct lab_call *call = job->run->calls.items;
	     (call = lab_queue_take(&job->queue,
				    spin_ns(job, job->run->options->spins || call->polls)));) {
		launch(job, call);
		lab_queue_release(&job->queue);
		if (call == HB_LAST(&job->run->calls))
			job->run->threads[LAB_LAUNCHER].runqueue_ns =
				runqueue_ns_since(runqueue_ns);
	}
	return NULL;
}

static void produce(struct lab_job *job, struct lab_call *call)
{
	strike(job, call, LAB_BETWEEN_OPS, LAB_PRODUCER);
	call->host.start_ns = lab_now_ns();
	strike(job, call, LAB_IN_OP, LAB_PRODUCER);
	strike(job, call, LAB_IN_VICTIM, LAB_PRODUCER);
	lab_compute(call->op.host_ns);
	call->api.start_ns = lab_now_ns();
	call->enqueue.start_ns = lab_now_ns();
	lab_queue_push(&job->queue, call);
	call->enqueue.end_ns = lab_now_ns();
	call->api.end_ns = lab_now_ns();
	if (call->awaits_launch)
		lab_queue_drain(&job->queue, spin_ns(job, call->polls));
	call->host.end_ns = lab_now_ns();
}

struct hb_range lab_job_synchronise(struct lab_job *job)
{
	lab_queue_drain(&job->queue, 0);

	int64_t start_ns = lab_now_ns();

	lab_sleep_until(lab_device_done_ns(&job->device));
	return (struct hb_range){ start_ns, lab_now_ns() };
}

static struct lab_clocks read_clocks(void)
{
	struct lab_clocks best = { 0 };
	int64_t best_spread_ns = INT64_MAX;

	/* A preemption between two readings would shift the profile against the recorder's clocks.
	 */
	for (int attempt = 0; attempt < 5; attempt++) {
		int64_t before_ns = lab_now_ns();
		int64_t realtime_ns = lab_clock_ns(CLOCK_REALTIME);
		int64_t spread_ns = lab_now_ns() - before_ns;

		if (spread_ns < best_spread_ns) {
			best_spread_ns = spread_ns;
			best = (struct lab_clocks){ before_ns + spread_ns / 2,
						    lab_clock_ns(CLOCK_MONOTONIC), realtime_ns };
		}
	}
	return best;
}

static void run_producer(struct lab_job *job)
{
	struct lab_run *run = job->run;
	int64_t runqueue_ns = lab_runqueue_ns();

	run->begin = read_clocks();
	HB_EACH(step, &run->steps) {
		step->host.start_ns = lab_now_ns();
		HB_EACH(fault, &run->faults) {
			if (fault->scenario->mechanism->begin_step)
				fault->scenario->mechanism->begin_step(fault, job, step);
		}
		LAB_EACH_CALL(call, step)
			produce(job, call);
		step->sync = lab_job_synchronise(job);
		step->host.end_ns = lab_now_ns();
	}
	run->end = read_clocks();
	run->threads[LAB_PRODUCER].runqueue_ns = runqueue_ns_since(runqueue_ns);
}

/* Gives `hbtrace bind` its turn: a real job runs for hours, and this one for a second. */
static void hold(void)
{
	puts("hblab: holding");
	fflush(stdout);
	for (int byte = 0; byte != '\n' && byte != EOF;)
		byte = getchar();
}

static int run_threads(struct lab_job *job)
{
	pthread_t launcher;

	HB_TRY(take_role(job, LAB_PRODUCER));
	int code = pthread_create(&launcher, NULL, run_launcher, job);
	if (code)
		return hb_fail(job->err, code, "cannot start the launch thread: %s",
			       strerror(code));
	pthread_barrier_wait(&job->launcher_ready);

	int status = job->launcher_status;

	if (status == 0 && job->run->options->holds)
		hold();
	if (status == 0)
		status = lab_peers_start(job->device.peers, job->err);
	if (status == 0)
		run_producer(job);
	lab_queue_push(&job->queue, NULL);
	pthread_join(launcher, NULL);
	return status < 0 ? status : job->device.status;
}

static int run_job(struct lab_run *run, struct lab_peers *peers, struct hb_error *err)
{
	struct lab_job job = { .run = run,
			       .device = { .run = run, .peers = peers, .err = err },
			       .err = err };
	int status = lab_queue_open(&job.queue, run->nr_queue_slots, err);

	pthread_barrier_init(&job.launcher_ready, NULL, LAB_NR_ROLES);
	if (status == 0)
		status = run_threads(&job);
	pthread_barrier_destroy(&job.launcher_ready);
	lab_queue_close(&job.queue);
	return status;
}

static int start_faults(struct lab_run *run, struct hb_error *err)
{
	HB_EACH(fault, &run->faults) {
		const struct lab_mechanism *mechanism = fault->scenario->mechanism;

		if (mechanism->state_size && !(fault->state = calloc(1, mechanism->state_size)))
			return -ENOMEM;
		if (mechanism->start)
			HB_TRY(mechanism->start(fault, run, err));
	}
	return 0;
}

int lab_job_run(struct lab_run *run, struct hb_error *err)
{
	struct hb_error later_error;
	struct lab_peers peers = { 0 };
	int status = lab_peers_open(&peers, run->options, err);

	if (status == 0)
		status = start_faults(run, err);
	if (status == 0)
		status = run_job(run, &peers, err);
	lab_peers_close(&peers);
	HB_EACH(fault, &run->faults) {
		const struct lab_mechanism *mechanism = fault->scenario->mechanism;

		if (fault->state && status == 0)
			status = mechanism->stop(fault, err);
		else if (fault->state)
			mechanism->stop(fault, &later_error);
		free(fault->state);
		fault->state = NULL;
	}
	return status;
}
