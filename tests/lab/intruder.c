#include "intruder.h"
#include "mechanism.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static struct lab_intruder *intruder_of(struct lab_helper *process)
{
	return (struct lab_intruder *)((char *)process - offsetof(struct lab_intruder, process));
}

/* Returns false, without a burst, once the lab is done: the only order is to leave. */
static bool burst_on_cue(const struct lab_intruder *intruder)
{
	struct pollfd waits[] = { { .fd = intruder->process.orders[0], .events = POLLIN },
				  { .fd = intruder->timer_fd, .events = POLLIN } };
	uint64_t nr_cues;

	if (poll(waits, HB_COUNT(waits), -1) < 0 || waits[0].revents)
		return false;
	/* A new cue withdraws one that was not read in time; then poll() reports the new one. */
	if (read(intruder->timer_fd, &nr_cues, sizeof(nr_cues)) < 0)
		return errno == EAGAIN;
	lab_compute_burst(intruder->process.fault);
	return true;
}

/* Each child is forked ahead of its cue, as a fork takes so long that the host would gain a lead.
 */
static bool fork_for_each_burst(struct lab_helper *process)
{
	const struct lab_fault *fault = process->fault;
	struct pollfd order = { .fd = process->orders[0], .events = POLLIN };
	const struct timespec pause = lab_timespec(intruder_of(process)->pause_ns);

	do {
		int wait_status;
		pid_t child = lab_fork_dependent();

		if (child == 0) {
			prctl(PR_SET_NAME, fault->options->culprit);
			burst_on_cue(intruder_of(process));
			_exit(0);
		}
		if (child < 0 || waitpid(child, &wait_status, 0) < 0 || wait_status != 0)
			return false;
		/* The pause lets the victim catch up, lest the next fork be a second fault. */
	} while (ppoll(&order, 1, &pause, NULL) == 0);
	return true;
}

static bool burst_on_each_cue(struct lab_helper *process)
{
	while (burst_on_cue(intruder_of(process)))
		;
	return true;
}

int lab_intruder_start(struct lab_intruder *intruder, struct lab_fault *fault, struct hb_error *err)
{
	const char *parent = fault->options->parent;

	if (fault->is_fixed)
		return 0;
	intruder->process = (struct lab_helper){
		.name = parent ? parent : fault->options->culprit,
		.cpu = fault->cpu,
		.policy = fault->scenario->intruder_policy,
		.is_process = true,
		.work = parent ? fork_for_each_burst : burst_on_each_cue,
		.fault = fault,
	};
	if (fault->scenario->victim_waits_its_turn)
		intruder->process.policy.slice_ns = lab_turn_taking(fault->burst_ns).slice_ns;
	intruder->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	if (intruder->timer_fd < 0)
		return hb_fail(err, errno, "cannot make a timer for %s: %s", intruder->process.name,
			       strerror(errno));
	intruder->has_timer = true;
	HB_TRY(lab_helper_start(&intruder->process, err));
	fault->parent_tid = intruder->process.tid;
	return 0;
}

int lab_intruder_stop(struct lab_intruder *intruder, struct hb_error *err)
{
	if (intruder->has_timer)
		close(intruder->timer_fd);
	return lab_helper_stop(&intruder->process, err);
}

void lab_intruder_cue(const struct lab_intruder *intruder, int64_t delay_ns)
{
	/* Zero would disarm the timer. */
	struct itimerspec once = { .it_value = lab_timespec(hb_max(1, delay_ns)) };

	timerfd_settime(intruder->timer_fd, 0, &once, NULL);
}

static int start(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	struct lab_intruder *intruder = fault->state;

	fault->cpu = fault->options->cpu;
	if (fault->cpu == HB_UNKNOWN)
		fault->cpu = run->options->intruder_cpu;
	if (fault->cpu == HB_UNKNOWN)
		fault->cpu = run->options->cpus[fault->options->victim];
	intruder->pause_ns = run->ideal_step_ns / 4;
	return lab_intruder_start(intruder, fault, err);
}

static void strike(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	(void)job;
	lab_intruder_cue(fault->state, call->op.host_ns / 2);
}

static int stop(struct lab_fault *fault, struct hb_error *err)
{
	return lab_intruder_stop(fault->state, err);
}

const struct lab_mechanism lab_intrusion = {
	.state_size = sizeof(struct lab_intruder),
	.start = start,
	.site = LAB_IN_OP,
	.strike = strike,
	.stop = stop,
};
