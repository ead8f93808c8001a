#include "analyze/roles.h"

#include <fnmatch.h>

static const struct known_thread {
	const char *pattern;
	enum hb_role role;
	enum hb_move_role move_role;
	bool marks_a_rank;
} known_threads[] = {
	{ "acl_thread", HB_ROLE_LAUNCH, HB_AS_LAUNCH, true },
	{ "ACL_thread", HB_ROLE_LAUNCH, HB_AS_LAUNCH, true },
	{ "pt_autograd_*", HB_ROLE_PRODUCER, HB_AS_AUTOGRAD, true },
	{ "release_thread", HB_ROLE_NONE, HB_AS_RELEASE, false },
	{ "Release_thread", HB_ROLE_NONE, HB_AS_RELEASE, false },
	{ "cuda-EvtHandlr", HB_ROLE_NONE, HB_AS_HELPER, true },
	{ "pt_data_worker", HB_ROLE_NONE, HB_AS_WORKER, false },
	{ "*", HB_ROLE_NONE, HB_AS_HELPER, false },
};

/* For kernels that do not mark their files read-only. */
static const char *const managed_irqs[] = { "nvme*q[1-9]*",   "virtio*-req*", "mpt3sas*-msix*",
					    "megasas*-msix*", "hisi_sas* cq", NULL };

/* For traces with no snapshot, which has the kernel's own flags. The last is a queue's rescuer. */
static const char *const unmovable_names[] = { "kworker/*", "ksoftirqd/*", "migration/*",
					       "cpuhp/*",   "watchdog/*",  "rcuc/*",
					       "ktimers/*", "irq/*",	   "dev*_sq_????_w*",
					       NULL };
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

static const struct known_thread *look_up(const char *name)
{
	size_t i = 0;

	while (i + 1 < HB_COUNT(known_threads) && fnmatch(known_threads[i].pattern, name, 0) != 0)
		i++;
	return &known_threads[i];
}

enum hb_role hb_role_by_name(const char *name)
{
	return look_up(name)->role;
}

enum hb_move_role hb_move_role_by_name(const char *name)
{
	return look_up(name)->move_role;
}

bool hb_marks_a_rank(const char *name)
{
	return look_up(name)->marks_a_rank;
}

/* The number after @prefix, if one of @rests follows it. */
static int64_t number_between(const char *name, const char *prefix, const char *const *rests)
{
	int64_t number;

	if (!hb_starts_with(name, prefix))
		return HB_UNKNOWN;

	struct hb_str digits = hb_digits_at(name + strlen(prefix));
	return hb_matches_any(rests, digits.text + digits.len) &&
			       hb_parse_integer(digits, &number) && number <= INT32_MAX
		       ? number
		       : HB_UNKNOWN;
}

int64_t hb_driver_id_in(const char *name)
{
	return number_between(name, "dev",
			      (const char *[]){ "_sq_task", "_sq_send_wq", "_sq_fair_wq", NULL });
}

bool hb_is_driver_work(const char *function)
{
	return hb_starts_with(function, "trs_sq_");
}

bool hb_is_driver_irq(const char *name)
{
	return hb_matches_any(
		(const char *[]){ "*cq_update_irq*", "*sq_send_trigger_irq*", "trs-mbox-*", NULL },
		name);
}

int64_t hb_irq_of_thread(const char *name)
{
	return number_between(name, "irq/", (const char *[]){ "-*", NULL });
}

bool hb_is_managed_irq(const char *name)
{
	return hb_matches_any(managed_irqs, name);
}

bool hb_is_unmovable(const struct hb_trace *trace, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = trace->threads.items[thread].facts;

	return facts ? facts->is_unmovable
		     : hb_matches_any(unmovable_names, hb_thread_name(trace, thread));
}

bool hb_is_kernel_thread(const struct hb_trace *trace, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = trace->threads.items[thread].facts;

	return facts ? facts->is_kernel
		     : hb_is_unmovable(trace, thread) ||
			       hb_matches_any(other_kernel_names, hb_thread_name(trace, thread));
}

bool hb_is_memory_daemon(const struct hb_trace *trace, uint32_t thread)
{
	return hb_is_kernel_thread(trace, thread) &&
	       hb_matches_any(memory_daemons, hb_thread_name(trace, thread));
}

bool hb_is_known_service(const struct hb_trace *trace, uint32_t thread)
{
	return hb_matches_any(service_names, hb_thread_name(trace, thread));
}

bool hb_is_real_time(const struct hb_trace *trace, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = trace->threads.items[thread].facts;

	return (facts && facts->rt_priority > 0) ||
	       fnmatch("dev[0-9]*_sq_task", hb_thread_name(trace, thread), 0) == 0;
}

static const char *interrupt_name(const struct hb_trace *trace, uint32_t interrupt)
{
	return hb_names_text(&trace->names, trace->interrupts.items[interrupt].name);
}

bool hb_is_cpu_local(const struct hb_trace *trace, uint32_t interrupt)
{
	const char *name = interrupt_name(trace, interrupt);

	return trace->interrupts.items[interrupt].kind == HB_INTERRUPT_VECTOR ||
	       hb_matches_any(timer_interrupts, name) || hb_matches_any(local_interrupts, name);
}

enum hb_cause hb_cause_of_wake(const struct hb_trace *trace, uint32_t interrupt)
{
	const char *name = interrupt_name(trace, interrupt);

	if (hb_matches_any(timer_interrupts, name))
		return HB_CAUSE_SLEEP;
	return hb_matches_any(io_interrupts, name) ? HB_CAUSE_IO : HB_CAUSE_UNKNOWN;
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
