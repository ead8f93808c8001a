#include "scenario.h"

#include <sched.h>
#include <string.h>

const struct lab_scenario lab_scenarios[] = {
	{
		.name = "healthy",
		.summary = "the host keeps well ahead of the device",
		/* Each step starts from an idle CPU, which a hypervisor can take 2 ms to wake. */
		.nr_steps = 8,
		.nr_ops = 200,
	},
	{
		.name = "sq-task",
		.summary = "a real-time driver thread preempts the launch thread",
		.cause = "preempted",
		.burst_ns = 3200 * HB_NS_PER_US,
		.at_op = 1,
		.intruder = "dev14_sq_task",
		.intruder_policy = { .policy = SCHED_FIFO, .rt_priority = 1 },
		.victim = LAB_LAUNCHER,
	},
	{
		.name = "systemctl",
		.summary = "a script's short-lived children hold the launch thread's CPU",
		.cause = "preempted",
		.burst_ns = 3500 * HB_NS_PER_US,
		.at_op = 0,
		.intruder = "systemctl",
		.intruder_parent = "monitor.sh",
		.intruder_policy = { .policy = SCHED_OTHER, .nice = -20 },
		.victim = LAB_LAUNCHER,
		.victim_waits_its_turn = true,
	},
	{
		.name = "preempted-producer",
		.summary = "a daemon preempts the producer, and the launch thread starves",
		.cause = "preempted",
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
		.intruder = "kubelet",
		.intruder_policy = { .policy = SCHED_FIFO, .rt_priority = 1 },
		.victim = LAB_PRODUCER,
	},
	{
		.name = "slow-op",
		.summary = "one op computes for long; no thread is at fault",
		.cause = "host_compute",
		.burst_ns = 4000 * HB_NS_PER_US,
		.at_op = 1,
		.slow_op = "aten::nonzero",
		.slow_api = "aclnnNonzeroV2",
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
