#include "intruder.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* In shared memory. The lab reads it only after the intruder has reported or left. */
struct lab_intruder_log {
	int start_status;
	struct hb_error start_error;
	size_t nr_bursts;
	struct lab_burst bursts[]; /* room for one a step */
};

static pid_t fork_dependent(void)
{
	pid_t parent = getpid();
	pid_t child = fork();

	/* The parent may have died before the request took effect. */
	if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		_exit(1);
	return child;
}

/* Returns false, without a burst, once the lab is done. */
static bool burst_on_cue(const struct lab_intruder *intruder, int64_t burst_ns)
{
	struct pollfd waits[] = { { .fd = intruder->lifeline_fd, .events = POLLIN },
				  { .fd = intruder->timer_fd, .events = POLLIN } };
	uint64_t nr_cues;

	if (poll(waits, HB_COUNT(waits), -1) < 0 || waits[0].revents)
		return false;
	struct lab_burst burst = { getpid(), { .start_ns = lab_now_ns() } };

	/* A new cue withdraws one that was not read in time; then poll() reports the new one. */
	if (read(intruder->timer_fd, &nr_cues, sizeof(nr_cues)) < 0)
		return errno == EAGAIN;
	lab_compute(burst_ns);
	burst.time.end_ns = lab_now_ns();
	intruder->log->bursts[intruder->log->nr_bursts++] = burst;
	return true;
}

/*
 * Each child is forked ahead of its cue, as a fork takes so long that the host would gain a lead.
 * Returns an exit status.
 */
static int fork_for_each_burst(const struct lab_intruder *intruder,
			       const struct lab_options *options)
{
	struct pollfd lifeline = { .fd = intruder->lifeline_fd, .events = POLLIN };
	const struct timespec pause = { options->burst_ns / HB_NS_PER_S,
					options->burst_ns % HB_NS_PER_S };

	do {
		int wait_status;
		pid_t child = fork_dependent();

		if (child == 0) {
			prctl(PR_SET_NAME, options->scenario->intruder);
			burst_on_cue(intruder, options->burst_ns);
			_exit(0);
		}
		if (child < 0 || waitpid(child, &wait_status, 0) < 0 || wait_status != 0)
			return 1;
		/* The pause lets the victim catch up, lest the next fork be a second fault. */
	} while (ppoll(&lifeline, 1, &pause, NULL) == 0);
	return 0;
}

/* Returns an exit status. */
static int intrude(const struct lab_intruder *intruder, const struct lab_options *options)
{
	const struct lab_scenario *scenario = options->scenario;
	const char *name =
		scenario->intruder_parent ? scenario->intruder_parent : scenario->intruder;
	struct lab_policy policy = scenario->intruder_policy;
	struct lab_intruder_log *log = intruder->log;

	if (scenario->victim_waits_its_turn)
		policy.slice_ns = lab_turn_taking(options->burst_ns).slice_ns;
	log->start_status =
		lab_become(name, (int)options->intruder_cpu, &policy, &log->start_error);
	if (write(intruder->lifeline_fd, "", 1) != 1 || log->start_status < 0)
		return 1;
	if (scenario->intruder_parent)
		return fork_for_each_burst(intruder, options);
	while (burst_on_cue(intruder, options->burst_ns))
		;
	return 0;
}

int lab_intruder_start(struct lab_intruder *intruder, const struct lab_options *options,
		       struct hb_error *err)
{
	const char *name = options->scenario->intruder;
	int ends[2];
	char ready;

	*intruder = (struct lab_intruder){ .timer_fd = -1, .lifeline_fd = -1 };
	if (!name || options->burst_ns == 0)
		return 0;

	intruder->log_size = sizeof(*intruder->log) + options->nr_steps * sizeof(struct lab_burst);
	void *log = mmap(NULL, intruder->log_size, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (log == MAP_FAILED)
		return -ENOMEM;
	intruder->log = log;
	intruder->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	if (intruder->timer_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		return hb_fail(err, errno, "cannot prepare for %s: %s", name, strerror(errno));

	pid_t pid = fork_dependent();
	int fork_errno = errno;

	intruder->lifeline_fd = ends[pid == 0];
	close(ends[pid != 0]);
	if (pid == 0)
		_exit(intrude(intruder, options));
	if (pid < 0)
		return hb_fail(err, fork_errno, "cannot fork %s: %s", name, strerror(fork_errno));
	intruder->pid = pid;
	if (read(intruder->lifeline_fd, &ready, 1) != 1)
		return hb_fail(err, ECHILD, "%s died as it started", name);
	if (intruder->log->start_status < 0)
		*err = intruder->log->start_error;
	return intruder->log->start_status;
}

void lab_intruder_cue(const struct lab_intruder *intruder, int64_t delay_ns)
{
	/* Zero would disarm the timer. */
	struct itimerspec once = { .it_value = { delay_ns / HB_NS_PER_S,
						 hb_max(1, delay_ns % HB_NS_PER_S) } };

	timerfd_settime(intruder->timer_fd, 0, &once, NULL);
}

int lab_intruder_stop(struct lab_intruder *intruder, struct lab_run *run, struct hb_error *err)
{
	int wait_status = 0;

	if (intruder->lifeline_fd >= 0)
		close(intruder->lifeline_fd);
	if (intruder->timer_fd >= 0)
		close(intruder->timer_fd);
	if (intruder->pid) {
		waitpid(intruder->pid, &wait_status, 0);
		run->intruder_parent_tid = intruder->pid;
		run->bursts.nr = intruder->log->nr_bursts;
		memcpy(run->bursts.items, intruder->log->bursts,
		       run->bursts.nr * sizeof(struct lab_burst));
	}
	if (intruder->log)
		munmap(intruder->log, intruder->log_size);
	if (wait_status != 0)
		return hb_fail(err, ECHILD, "%s was killed or could not fork; repeat the run",
			       run->options->scenario->intruder);
	return 0;
}
