#include "job.h"
#include "intruder.h"
#include "queue.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* From the end of a launch to the start of its task on an idle device, as in real profiles. */
#define DEVICE_LATENCY_NS (4 * HB_NS_PER_US)
/* How long torch_npu polls an empty queue under TASK_QUEUE_ENABLE=2. */
#define SPIN_NS HB_NS_PER_MS

struct job {
	struct lab_run *run;
	struct lab_queue queue;
	struct lab_intruder intruder;
	int64_t device_free_ns; /* the whole model of the device: when its last task ends */
	pthread_barrier_t launcher_ready;
	int launcher_status;
	struct hb_error *err;
};

static int take_role(struct job *job, enum lab_role role)
{
	const struct lab_options *options = job->run->options;
	const struct lab_scenario *scenario = options->scenario;
	struct lab_thread *thread = &job->run->threads[role];
	struct lab_policy patient = lab_turn_taking(options->burst_ns);
	bool is_patient = scenario->victim_waits_its_turn && scenario->victim == role;

	thread->tid = gettid();
	patient.nice = nice(0);
	return lab_become(thread->name, (int)options->cpus[role], is_patient ? &patient : NULL,
			  job->err);
}

static int64_t runqueue_ns_since(int64_t before_ns)
{
	int64_t now_ns = lab_runqueue_ns();

	return before_ns == HB_UNKNOWN || now_ns == HB_UNKNOWN ? HB_UNKNOWN : now_ns - before_ns;
}

static void launch(struct job *job, struct lab_call *call)
{
	int64_t prepare_ns = call->op.launch_ns / 3;

	call->dequeue.start_ns = lab_now_ns();
	call->runtime.start_ns = lab_now_ns();
	lab_compute(prepare_ns);
	call->launch.start_ns = lab_now_ns();
	lab_compute(call->op.launch_ns - prepare_ns);
	call->launch.end_ns = lab_now_ns();

	int64_t arrival_ns =
		call->launch.end_ns + lab_scaled_ns(job->run->options, DEVICE_LATENCY_NS);
	call->task.start_ns = hb_max(arrival_ns, job->device_free_ns);
	call->task.end_ns = job->device_free_ns = call->task.start_ns + call->op.device_ns;

	call->runtime.end_ns = lab_now_ns();
	call->dequeue.end_ns = lab_now_ns();
}

static void *run_launcher(void *argument)
{
	struct job *job = argument;

	job->launcher_status = take_role(job, LAB_LAUNCHER);
	int64_t runqueue_ns = lab_runqueue_ns();
	pthread_barrier_wait(&job->launcher_ready);

	for (struct lab_call *call; (call = lab_queue_take(&job->queue));) {
		launch(job, call);
		lab_queue_release(&job->queue);
		if (call == HB_LAST(&job->run->calls))
			job->run->threads[LAB_LAUNCHER].runqueue_ns =
				runqueue_ns_since(runqueue_ns);
	}
	return NULL;
}

static void produce(struct job *job, struct lab_call *call)
{
	struct lab_run *run = job->run;

	call->host.start_ns = lab_now_ns();
	if (call->cues_intruder)
		lab_intruder_cue(&job->intruder, call->op.host_ns / 2);
	if (call->extra_ns) {
		lab_compute(call->extra_ns);
		run->bursts.items[run->bursts.nr++] =
			(struct lab_burst){ run->threads[LAB_PRODUCER].tid,
					    { call->host.start_ns, lab_now_ns() } };
	}
	lab_compute(call->op.host_ns);
	call->api.start_ns = lab_now_ns();
	call->enqueue.start_ns = lab_now_ns();
	lab_queue_push(&job->queue, call);
	call->enqueue.end_ns = lab_now_ns();
	call->api.end_ns = lab_now_ns();
	call->host.end_ns = lab_now_ns();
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

static void run_producer(struct job *job)
{
	struct lab_run *run = job->run;
	struct lab_call *call = run->calls.items;
	int64_t runqueue_ns = lab_runqueue_ns();

	run->begin = read_clocks();
	HB_EACH(step, &run->steps) {
		step->host.start_ns = lab_now_ns();
		for (size_t i = 0; i < run->nr_ops; i++)
			produce(job, call++);
		lab_queue_drain(&job->queue);
		step->sync.start_ns = lab_now_ns();
		lab_sleep_until(job->device_free_ns);
		step->sync.end_ns = lab_now_ns();
		step->host.end_ns = lab_now_ns();
	}
	run->end = read_clocks();
	run->threads[LAB_PRODUCER].runqueue_ns = runqueue_ns_since(runqueue_ns);
}

static int run_threads(struct job *job)
{
	pthread_t launcher;

	HB_TRY(take_role(job, LAB_PRODUCER));
	int code = pthread_create(&launcher, NULL, run_launcher, job);
	if (code)
		return hb_fail(job->err, code, "cannot start the launch thread: %s",
			       strerror(code));
	pthread_barrier_wait(&job->launcher_ready);
	if (job->launcher_status == 0)
		run_producer(job);
	lab_queue_push(&job->queue, NULL);
	pthread_join(launcher, NULL);
	return job->launcher_status;
}

int lab_job_run(struct lab_run *run, struct hb_error *err)
{
	const struct lab_options *options = run->options;
	struct job job = { .run = run, .err = err };
	struct hb_error second_error;
	int status = lab_intruder_start(&job.intruder, options, err);

	if (status == 0) {
		pthread_barrier_init(&job.launcher_ready, NULL, LAB_NR_ROLES);
		status = lab_queue_open(&job.queue,
					options->spins ? lab_scaled_ns(options, SPIN_NS) : 0, err);
		if (status == 0)
			status = run_threads(&job);
		lab_queue_close(&job.queue);
		pthread_barrier_destroy(&job.launcher_ready);
	}
	int stop_status = lab_intruder_stop(&job.intruder, run, status ? &second_error : err);
	return status ? status : stop_status;
}
