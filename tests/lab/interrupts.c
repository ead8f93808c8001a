/*
 * Slow interrupts on one CPU, with no device and no setting of the machine. A timer fires on the
 * CPU that armed it, and its handler tells every epoll instance that watches it.
 */
#include "mechanism.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Their product makes a handler take some 200 us. */
#define NR_WATCHERS 96
#define NR_COPIES 96
/* Recent kernels handle a timer that has already expired in the system call that arms it. */
#define DELAY_NS 10000

struct storm {
	int fds[NR_COPIES + NR_WATCHERS]; /* the timer, its copies, the watchers */
	size_t nr_fds;
};

static bool keep(struct storm *storm, int fd)
{
	if (fd >= 0)
		storm->fds[storm->nr_fds++] = fd;
	return fd >= 0;
}

static bool prepare(struct storm *storm)
{
	struct epoll_event readable = { .events = EPOLLIN };

	if (!keep(storm, timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK)))
		return false;
	while (storm->nr_fds < NR_COPIES) {
		if (!keep(storm, dup(storm->fds[0])))
			return false;
	}
	while (storm->nr_fds < HB_COUNT(storm->fds)) {
		int watcher = epoll_create1(0);

		if (!keep(storm, watcher))
			return false;
		for (size_t i = 0; i < NR_COPIES; i++) {
			if (epoll_ctl(watcher, EPOLL_CTL_ADD, storm->fds[i], &readable) < 0)
				return false;
		}
	}
	return true;
}

static int start(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	fault->cpu = run->options->cpus[fault->options->victim];
	if (fault->is_fixed || prepare(fault->state))
		return 0;
	return hb_fail(err, LAB_CANNOT_RUN_HERE, "cannot watch a timer %d times: %s",
		       NR_WATCHERS * NR_COPIES, strerror(errno));
}

static void strike(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	const struct itimerspec soon = { .it_value.tv_nsec = DELAY_NS };
	int timer = ((struct storm *)fault->state)->fds[0];
	int64_t start_ns = lab_now_ns();
	uint64_t nr_expiries;

	(void)job, (void)call;
	while (lab_now_ns() - start_ns < fault->burst_ns) {
		if (timerfd_settime(timer, 0, &soon, NULL) < 0)
			return;
		while (read(timer, &nr_expiries, sizeof(nr_expiries)) < 0 && errno == EAGAIN)
			;
	}
	lab_log_burst_since(fault, start_ns, fault->burst_ns);
}

static int stop(struct lab_fault *fault, struct hb_error *err)
{
	struct storm *storm = fault->state;

	(void)err;
	while (storm->nr_fds > 0)
		close(storm->fds[--storm->nr_fds]);
	return 0;
}

const struct lab_mechanism lab_interrupts = {
	.state_size = sizeof(struct storm),
	.start = start,
	.site = LAB_IN_VICTIM,
	.strike = strike,
	.stop = stop,
};
