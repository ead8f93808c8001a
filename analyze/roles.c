#include "analyze/roles.h"

#include <fnmatch.h>

static const struct {
	const char *pattern;
	enum hb_role role;
} role_names[] = {
	{ "acl_thread", HB_ROLE_LAUNCH },
	{ "ACL_thread", HB_ROLE_LAUNCH },
	{ "pt_autograd_*", HB_ROLE_PRODUCER },
};

/* For traces with no snapshot, which has the kernel's own flags. */
static const char *const unmovable_names[] = { "kworker/*", "ksoftirqd/*", "migration/*",
					       "cpuhp/*",   "watchdog/*",  "rcuc/*",
					       "ktimers/*", "irq/*",	   NULL };
static const char *const other_kernel_names[] = { "rcu_*",  "kswapd*",	    "kcompactd*",
						  "jbd2/*", "dev*_sq_task", NULL };

static const char *const timer_interrupts[] = { "local_timer", "arch_timer", "TIMER", "HRTIMER",
						NULL };
static const char *const io_interrupts[] = { "BLOCK",	       "NET_RX",   "NET_TX",
					     "IRQ_POLL",       "nvme*",	   "virtio*-req*",
					     "virtio*-input*", "ahci*",	   "ata_*",
					     "megasas*",       "mpt3sas*", "hisi_sas*",
					     "mlx5_comp*",     "*-TxRx-*", NULL };
static const char *const memory_daemons[] = { "kswapd*", "kcompactd*", "khugepaged", NULL };
static const char *const service_names[] = { "systemd*",   "systemctl",	    "kubelet",
					     "containerd", "dockerd",	    "irqbalance",
					     "rsyslogd",   "auditd",	    "cron",
					     "crond",	   "node_exporter", NULL };

static const char *const local_interrupts[] = { "IPI", "SCHED", "RCU", "arm-pmu", NULL };

static bool matches_any(const char *const *patterns, const char *name)
{
	for (; *patterns; patterns++) {
		if (fnmatch(*patterns, name, 0) == 0)
			return true;
	}
	return false;
}

enum hb_role hb_role_by_name(const char *name)
{
	for (size_t i = 0; i < HB_COUNT(role_names); i++) {
		if (fnmatch(role_names[i].pattern, name, 0) == 0)
			return role_names[i].role;
	}
	return HB_ROLE_NONE;
}

bool hb_is_unmovable(const struct hb_trace *trace, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = trace->threads.items[thread].facts;

	return facts ? facts->is_unmovable
		     : matches_any(unmovable_names, hb_thread_name(trace, thread));
}

bool hb_is_kernel_thread(const struct hb_trace *trace, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = trace->threads.items[thread].facts;

	return facts ? facts->is_kernel
		     : hb_is_unmovable(trace, thread) ||
			       matches_any(other_kernel_names, hb_thread_name(trace, thread));
}

bool hb_is_memory_daemon(const struct hb_trace *trace, uint32_t thread)
{
	return hb_is_kernel_thread(trace, thread) &&
	       matches_any(memory_daemons, hb_thread_name(trace, thread));
}

bool hb_is_known_service(const struct hb_trace *trace, uint32_t thread)
{
	return matches_any(service_names, hb_thread_name(trace, thread));
}

bool hb_is_real_time(const struct hb_trace *trace, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = trace->threads.items[thread].facts;

	return (facts && facts->rt_priority > 0) ||
	       fnmatch("dev*_sq_task", hb_thread_name(trace, thread), 0) == 0;
}

static const char *interrupt_name(const struct hb_trace *trace, uint32_t interrupt)
{
	return hb_names_text(&trace->names, trace->interrupts.items[interrupt].name);
}

bool hb_is_cpu_local(const struct hb_trace *trace, uint32_t interrupt)
{
	const char *name = interrupt_name(trace, interrupt);

	return trace->interrupts.items[interrupt].kind == HB_INTERRUPT_VECTOR ||
	       matches_any(timer_interrupts, name) || matches_any(local_interrupts, name);
}

enum hb_cause hb_cause_of_wake(const struct hb_trace *trace, uint32_t interrupt)
{
	const char *name = interrupt_name(trace, interrupt);

	if (matches_any(timer_interrupts, name))
		return HB_CAUSE_SLEEP;
	return matches_any(io_interrupts, name) ? HB_CAUSE_IO : HB_CAUSE_UNKNOWN;
}

/* Taken from what the thread did, since a new thread inherits its creator's name. */
static enum hb_role role_of_lane(const struct hb_profile *profile, const struct hb_lane *lane)
{
	if (!hb_lane_dispatches(lane))
		return HB_ROLE_NONE;
	if (lane->tid == profile->pid)
		return HB_ROLE_MAIN;
	return lane->dequeues || !lane->enqueues ? HB_ROLE_LAUNCH : HB_ROLE_PRODUCER;
}

struct hb_party hb_party_of(const struct hb_job *job, const struct hb_profile *profile,
			    struct hb_actor actor)
{
	struct hb_party party = HB_NOBODY;

	if (actor.lane != HB_NONE) {
		const struct hb_lane *lane = &profile->lanes.items[actor.lane];

		party.name = hb_names_text(&profile->names, lane->name);
		party.role = role_of_lane(profile, lane);
		party.tid = lane->tid;
	}
	if (actor.thread != HB_NONE) {
		const struct hb_thread *thread = &job->trace->threads.items[actor.thread];

		if (thread->name || !party.name)
			party.name = hb_thread_name(job->trace, actor.thread);
		party.thread = actor.thread;
		party.tid = thread->tid;
		if (thread->ns_tid && thread->ns_tid != thread->tid)
			party.ns_tid = thread->ns_tid;
	}
	return party;
}
