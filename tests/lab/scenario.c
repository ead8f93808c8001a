#include "mechanism.h"

#include <sched.h>
#include <string.h>

#if defined(__x86_64__) || defined(__i386__)
#define TIMER_INTERRUPT "local_timer"
#elif defined(__aarch64__) || defined(__arm__)
#define TIMER_INTERRUPT "arch_timer"
#else
#define TIMER_INTERRUPT "timer"
#endif

const struct lab_scenario lab_scenarios[] = {
	{
		.name = "healthy",
		.summary = "the host keeps well ahead of the device",
		.mechanism = &lab_nothing,
		/* Each step starts from an idle CPU, which a hypervisor can take 2 ms to wake. */
		.nr_steps = 8,
		.nr_ops = 200,
	},
	{
		.name = "sq-task",
		.summary = "a real-time driver thread preempts the launch thread",
		.cause = "preempted",
		.mechanism = &lab_intrusion,
		.burst_ns = 3200 * HB_NS_PER_US,
		.at_op = 1,
		.culprit = "dev14_sq_task",
		.intruder_policy = { .policy = SCHED_FIFO, .rt_priority = 1 },
		.victim = LAB_LAUNCHER,
	},
	{
		.name = "systemctl",
		.summary = "a script's short-lived children hold the launch thread's CPU",
		.cause = "preempted",
		.mechanism = &lab_intrusion,
		.burst_ns = 3500 * HB_NS_PER_US,
		.at_op = 0,
		.culprit = "systemctl",
		.parent = "monitor.sh",
		.intruder_policy = { .policy = SCHED_OTHER, .nice = -20 },
		.victim = LAB_LAUNCHER,
		.victim_waits_its_turn = true,
	},
	{
		.name = "preempted-producer",
		.summary = "a daemon preempts the producer, and the launch thread starves",
		.cause = "preempted",
		.mechanism = &lab_intrusion,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
		.culprit = "kubelet",
		.intruder_policy = { .policy = SCHED_FIFO, .rt_priority = 1 },
		.victim = LAB_PRODUCER,
	},
	{
		.name = "chain",
		.summary = "a daemon preempts the pin-memory thread, which the producer awaits",
		.cause = "preempted",
		.mechanism = &lab_chain,
		.burst_ns = 4000 * HB_NS_PER_US,
		.placement = LAB_AT_STEP_START,
		.culprit = "kubelet",
		.helper = "pt_data_pin",
		.intruder_policy = { .policy = SCHED_FIFO, .rt_priority = 1 },
	},
	{
		.name = "slow-op",
		.summary = "one op computes for long; no thread is at fault",
		.cause = "host_compute",
		.mechanism = &lab_slow_op,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
		.op = "aten::nonzero",
		.api = "aclnnNonzeroV2",
	},
	{
		.name = "interrupts",
		.summary = "a storm of slow timer interrupts on a CPU of the job",
		.cause = "interrupt",
		.mechanism = &lab_interrupts,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
		.victim = LAB_LAUNCHER,
		.culprit = TIMER_INTERRUPT,
	},
	{
		.name = "churn",
		.summary = "the two threads wake each other for each of many tiny ops",
		.cause = "wakeup",
		.mechanism = &lab_churn,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
	},
	{
		.name = "quota",
		.summary = "a CPU quota below what the job needs (--cgroup)",
		.cause = "throttled",
		.mechanism = &lab_quota,
		.burst_ns = 8000 * HB_NS_PER_US,
		.placement = LAB_AT_STEP_START,
	},
	{
		.name = "mutex",
		.summary = "a running thread of the job holds a mutex",
		.cause = "lock",
		.mechanism = &lab_mutex,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
		.culprit = "hccl_watchdog_t",
	},
	{
		.name = "gil",
		.summary = "a running thread of the job holds a lock with a 5 ms timed wait",
		.cause = "lock",
		.mechanism = &lab_gil,
		.burst_ns = 7000 * HB_NS_PER_US,
		.at_op = 1,
		.culprit = "pt_data_pin",
	},
	{
		.name = "loader",
		.summary = "worker processes take longer over a batch than a step lasts",
		.cause = "input",
		.mechanism = &lab_loader,
		.burst_ns = 5000 * HB_NS_PER_US,
		.placement = LAB_AT_STEP_START,
		.culprit = "pt_data_worker",
	},
	{
		.name = "disk",
		.summary = "an op reads from the disk under --out",
		.cause = "io",
		.mechanism = &lab_disk,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
	},
	{
		.name = "reclaim",
		.summary = "an op allocates at the memory limit (--cgroup)",
		.cause = "memory",
		.mechanism = &lab_reclaim,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
	},
	{
		.name = "sleep",
		.summary = "the producer sleeps between two ops",
		.cause = "sleep",
		.mechanism = &lab_sleep,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
	},
	{
		.name = "sync",
		.summary = "a synchronise in mid-step drains the lead ahead of small ops",
		.cause = "sync",
		.mechanism = &lab_sync,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 28,
		.placement = LAB_WASTES_LEAD,
		.op = "aten::item",
	},
	{
		.name = "copy",
		.summary = "the producer waits for a modelled transfer to the device",
		.cause = "copy",
		.mechanism = &lab_copy,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
		.op = "aten::copy_",
	},
	{
		.name = "queue-full",
		.summary = "a short queue caps the lead ahead of small ops",
		.cause = "queue_full",
		.mechanism = &lab_short_queue,
		.burst_ns = 7000 * HB_NS_PER_US,
		.at_op = 32,
		.placement = LAB_WASTES_LEAD,
	},
	{
		.name = "gc",
		.summary = "the producer collects garbage",
		.cause = "gc",
		.mechanism = &lab_gc,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
	},
	{
		.name = "slow-start",
		.summary = "the idle device is slow to start a launched task",
		.cause = "launch",
		.mechanism = &lab_slow_start,
		.burst_ns = 4000 * HB_NS_PER_US,
		.placement = LAB_AT_STEP_START,
	},
	{
		.name = "device-wait",
		.summary = "the device pauses before a task that it has had for long",
		.cause = "device_wait",
		.mechanism = &lab_device_wait,
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 8,
		.placement = LAB_NEEDS_LEAD,
	},
	{
		.name = "harmless",
		.summary = "decoy: a real-time thread preempts often, but only within the lead",
		.mechanism = &lab_intrusion,
		.burst_ns = 120 * HB_NS_PER_US,
		.placement = LAB_HIDES_IN_LEAD,
		.culprit = "dev3_sq_task",
		.intruder_policy = { .policy = SCHED_FIFO, .rt_priority = 1 },
		.victim = LAB_LAUNCHER,
	},
	{
		.name = "poller",
		.summary = "decoy: a thread of the job polls with a 1 us select()",
		.mechanism = &lab_poller,
		.helper = "release_thread",
	},
	{ 0 },
};

const struct lab_scenario *lab_scenario_named(const char *name)
{
	for (const struct lab_scenario *scenario = lab_scenarios; scenario->name; scenario++) {
		if (strcmp(scenario->name, name) == 0)
			return scenario;
	}
	return NULL;
}

struct lab_policy lab_turn_taking(int64_t burst_ns)
{
	return (struct lab_policy){ .policy = SCHED_BATCH, .slice_ns = 3 * burst_ns };
}
