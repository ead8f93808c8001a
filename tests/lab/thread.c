#include "thread.h"

#include "core/cpuset.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int64_t lab_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * HB_NS_PER_S + now.tv_nsec;
}

void lab_compute(int64_t cpu_ns)
{
	int64_t done_cpu_ns = lab_clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;

	/*
	 * Reading CPU time is a system call that updates the scheduler's accounts and so invites
	 * preemption. Spin on the vDSO's clock, and ask only how much was lost meanwhile.
	 */
	for (int64_t left_ns = cpu_ns; left_ns > 0;) {
		int64_t until_ns = lab_now_ns() + left_ns;

		while (lab_now_ns() < until_ns)
			;
		left_ns = done_cpu_ns - lab_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
}

void lab_sleep_until(int64_t deadline_ns)
{
	/* The raw clock has no timers, and the one that has may run faster. */
	for (int64_t left_ns; (left_ns = deadline_ns - lab_now_ns()) > 0;)
		nanosleep(&(struct timespec){ left_ns / HB_NS_PER_S, left_ns % HB_NS_PER_S }, NULL);
}

static int set_policy(const struct lab_policy *policy)
{
	/* struct sched_attr, which glibc declares only from 2.41. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr),
		   .policy = policy->policy,
		   .nice = policy->nice,
		   .priority = policy->rt_priority,
		   .runtime_ns = policy->slice_ns };

	return (int)syscall(SYS_sched_setattr, 0, &attr, 0);
}

int lab_become(const char *name, int cpu, const struct lab_policy *policy, struct hb_error *err)
{
	struct hb_cpuset mask = { 0 };

	prctl(PR_SET_NAME, name);
	/* The default slack would add 50 us of Free to every step. */
	prctl(PR_SET_TIMERSLACK, 1);
	hb_cpuset_add(&mask, cpu);
	if (sched_setaffinity(0, sizeof(mask), (cpu_set_t *)&mask) < 0)
		return hb_fail(err, errno,
			       "cannot put %s on CPU %d: %s; choose another with --cpus", name, cpu,
			       strerror(errno));
	if (!policy || set_policy(policy) == 0)
		return 0;
	if (errno == EPERM)
		return hb_fail(err, LAB_CANNOT_RUN_HERE,
			       "not allowed to raise the priority of %s; run as root or with "
			       "CAP_SYS_NICE, or in scripts/guest",
			       name);
	return hb_fail(err, errno, "cannot set the policy of %s: %s", name, strerror(errno));
}

int64_t lab_runqueue_ns(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	int64_t waited_ns, nr_runs;

	if (!file)
		return HB_UNKNOWN;
	int nr_read = fscanf(file, "%*d %" SCNd64 " %" SCNd64, &waited_ns, &nr_runs);
	fclose(file);
	/* With accounting switched off, some kernels print zeros. */
	return nr_read == 2 && nr_runs > 0 ? waited_ns : HB_UNKNOWN;
}
