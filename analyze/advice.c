#include "analyze/advice.h"
#include "analyze/say.h"
#include "analyze/settings.h"
#include "analyze/sleeps.h"

struct adviser {
	const struct hb_job *job;
	const struct hb_report *report;
	const struct hb_profile *profile; /* or NULL */
	struct hb_finding *finding;
};

static const char *setting(const struct adviser *adviser, const char *name)
{
	return hb_setting(adviser->job, adviser->finding->victim.thread, name);
}

static bool is_set_to(const struct adviser *adviser, const char *name, const char *value)
{
	return setting(adviser, name) && strcmp(setting(adviser, name), value) == 0;
}

/* Only torch_npu has the queue that TASK_QUEUE_ENABLE controls. */
static bool has_task_queue(const struct adviser *adviser)
{
	if (setting(adviser, "TASK_QUEUE_ENABLE"))
		return true;
	for (size_t i = 0; adviser->profile && i < adviser->profile->lanes.nr; i++) {
		if (adviser->profile->lanes.items[i].dequeues)
			return true;
	}
	for (size_t i = 0; !adviser->profile && i < adviser->report->dispatchers.nr; i++) {
		if (adviser->report->dispatchers.items[i].role == HB_ROLE_LAUNCH)
			return true;
	}
	return false;
}

static bool captures_graphs(const struct adviser *adviser)
{
	for (size_t i = 0; adviser->profile && i < adviser->profile->spans.nr; i++) {
		if (adviser->profile->spans.items[i].in_graph)
			return true;
	}
	return false;
}

/* The variable that makes every launch wait for its task, if one is set. */
static const char *blocking_variable(const struct adviser *adviser)
{
	static const char *const names[] = { "ASCEND_LAUNCH_BLOCKING", "CUDA_LAUNCH_BLOCKING",
					     "HIP_LAUNCH_BLOCKING" };

	for (size_t i = 0; i < HB_COUNT(names); i++) {
		if (is_set_to(adviser, names[i], "1"))
			return names[i];
	}
	return NULL;
}

static int advise_churn(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;

	if (finding->sleeps_per_s >= HB_CHURN_PER_S && has_task_queue(adviser) &&
	    !blocking_variable(adviser)) {
		if (is_set_to(adviser, "TASK_QUEUE_ENABLE", "2")) {
			HB_TRY(hb_say(finding, "The dispatch queue is at level 2 already."));
		} else if (captures_graphs(adviser)) {
			HB_TRY(hb_say(finding, "Leave the dispatch queue's level alone: the job "
					       "captures graphs, which fails at level 2."));
		} else {
			HB_TRY(hb_add_command(finding, "export TASK_QUEUE_ENABLE=2"));
			if (hb_has_settings(adviser->job, finding->victim.thread))
				return hb_say(
					finding,
					"Give the launch thread more work between sleeps. This can "
					"raise peak NPU memory and breaks graph capture:");
			return hb_say(finding,
				      "Give the launch thread more work between sleeps. This can "
				      "raise peak NPU memory and breaks graph capture; the trace "
				      "does not say whether it is set already:");
		}
	}
	return hb_say(finding, "Give the thread more work between sleeps, or keep its CPU out of "
			       "deep idle states.");
}

static int advise_quota(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;
	const struct hb_snapshot_cgroup *group =
		hb_limiting_cgroup(adviser->job, finding->victim.thread);
	const char *nr_threads = setting(adviser, "OMP_NUM_THREADS");

	if (group && group->quota_ns > 0 && group->period_ns > 0)
		HB_TRY(hb_say(finding, "cgroup %s may use %.2f CPUs.",
			      hb_printable_path(group->path).text,
			      (double)group->quota_ns / (double)group->period_ns));
	else if (group)
		HB_TRY(hb_say(finding, "The limit was that of cgroup %s.",
			      hb_printable_path(group->path).text));
	HB_TRY(hb_say(finding, "Raise its quota (cpu.max, docker --cpus, or the pod's CPU limit), "
			       "or run fewer busy threads."));
	if (nr_threads)
		HB_TRY(hb_say(finding, "OMP_NUM_THREADS is %s.", hb_printable(nr_threads).text));
	else if (hb_has_settings(adviser->job, finding->victim.thread))
		HB_TRY(hb_say(finding, "OMP_NUM_THREADS is not set, so thread pools are sized for "
				       "the host and not for the quota."));
	return hb_say(finding, "Binding will not help.");
}

static struct hb_wait_site worst_site(const struct adviser *adviser)
{
	const struct hb_finding *finding = adviser->finding;

	if (finding->victim.thread == HB_NONE)
		return (struct hb_wait_site){ 0 };
	return hb_timeline_wait_site(adviser->job->timeline, finding->victim.thread,
				     finding->worst.end_ns);
}

/* Says where the longest wait was, or which flag would show that. */
static int name_site(const struct adviser *adviser, const char *hint)
{
	const struct hb_trace *trace = adviser->job->trace;
	hb_name function = worst_site(adviser).function;

	if (function)
		return hb_say(adviser->finding, "Its longest wait was in the kernel's %s.",
			      hb_printable(hb_names_text(&trace->names, function)).text);
	if (trace && !trace->has_stacks)
		return hb_say(adviser->finding, "%s", hint);
	return 0;
}

static int advise_lock(const struct adviser *adviser)
{
	const struct hb_thread *threads = adviser->job->trace->threads.items;
	struct hb_finding *finding = adviser->finding;
	int32_t pid = threads[finding->victim.thread].pid;
	int32_t culprit_pid = threads[finding->culprit.thread].pid;
	bool is_futex = worst_site(adviser).kind == HB_WAIT_FUTEX;

	HB_TRY(hb_say(finding, "The other thread was running, so binding will not help."));
	if (pid && culprit_pid && pid != culprit_pid) {
		HB_TRY(hb_say(finding, "It belongs to another process: make it faster, or do not "
				       "wait for it in the step."));
		return name_site(adviser,
				 HB_N("To learn what connects the two, record with --stacks."));
	}
	HB_TRY(hb_say(
		finding,
		"If both run Python, this is the GIL: move that thread's work to a process."));
	HB_TRY(hb_say(finding, is_futex
				       ? "Otherwise shorten its hold on the lock, which is a futex."
				       : "Otherwise shorten its hold on the lock or result that "
					 "this one waits for."));
	if (adviser->job->trace->has_futex_events)
		return 0;
	return hb_say(finding, "To tell a lock from a pipe, record with --futex.");
}

static int advise_sleep(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;
	const struct hb_trace *trace = adviser->job->trace;

	if (worst_site(adviser).kind == HB_WAIT_FUTEX)
		return hb_say(finding, "A wait for a lock or condition ran into its time-out. Have "
				       "the other side signal it. Binding will not help.");
	HB_TRY(hb_say(finding, "Look for a sleep or polling in the step. Binding will not help."));
	if (trace->has_futex_events || trace->has_stacks)
		return 0;
	return hb_say(finding,
		      "A lock wait that times out looks the same; to tell, record with --futex.");
}

static int advise_io(const struct adviser *adviser)
{
	HB_TRY(hb_say(adviser->finding, "Move the disk or network access out of the step, or to "
					"another thread. Binding will not help."));
	return name_site(adviser, HB_N("To learn which access it is, record with --stacks."));
}

static int advise_input(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;

	if (finding->culprit.name)
		HB_TRY(hb_say(finding,
			      "Raise the loader's num_workers (%zu worked on these batches), or "
			      "make a batch cheaper to load.",
			      finding->culprit_threads.nr));
	else if (finding->op && strstr(finding->op, "SingleProcess"))
		HB_TRY(hb_say(finding,
			      "The loader has no workers, so this thread loads each batch itself. "
			      "Set num_workers to 4 or more, with pin_memory=True."));
	else
		HB_TRY(hb_say(finding, "Give the data loader more workers (num_workers), or make a "
				       "batch cheaper to load."));
	return finding->victim.thread == HB_NONE ? 0 : hb_say(finding, "Binding will not help.");
}

static bool is_pytorch(const struct adviser *adviser)
{
	for (uint32_t i = 0; i < adviser->profile->spans.nr; i++) {
		if (hb_starts_with(hb_span_name(adviser->profile, i), "aten::"))
			return true;
	}
	return false;
}

static bool is_copy_op(const char *op)
{
	return op && (!strcmp(op, "aten::copy_") || !strcmp(op, "aten::_to_copy") ||
		      !strcmp(op, "aten::to"));
}

static int advise_sync(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;

	HB_TRY(hb_say(finding, "The host waits for the device, and so loses its lead."));
	if (is_copy_op(finding->op))
		HB_TRY(hb_say(finding, "Upload from pinned memory with non_blocking=True, and put "
				       "reads from the device off to the step's end."));
	else if (finding->op)
		HB_TRY(hb_say(finding, "Remove %s, or synchronise only once a step.",
			      hb_printable(finding->op).text));
	else
		HB_TRY(hb_say(finding, "Remove the synchronise, or synchronise only once a step."));
	return hb_say(finding, "Binding will not help.");
}

static int advise_copy(const struct adviser *adviser)
{
	const struct hb_device_report *device =
		&adviser->report->devices.items[adviser->finding->device];

	if (strcmp(device->profile->devices.items[device->device].kind, "TPU") == 0)
		return hb_say(adviser->finding,
			      "Start the transfer a step ahead so that it overlaps computing, or "
			      "move less data. Binding will not help.");
	if (is_pytorch(adviser))
		return hb_say(adviser->finding,
			      "Use pinned memory and non_blocking=True, and copy on a stream of "
			      "its own so that it overlaps computing. Binding will not help.");
	return hb_say(adviser->finding, "Use pinned memory, and copy on a stream of its own so "
					"that it overlaps computing. Binding will not help.");
}

static int advise_queue(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;

	if (finding->is_replayed)
		return hb_say(finding,
			      "The host can get only one queue of tasks ahead, which is too little "
			      "to hide the host-bound part that follows. Launch fewer, larger "
			      "tasks, by fusing ops or capturing a graph. Binding will not help.");
	HB_TRY(hb_say(finding, "The launch thread is slower than the thread that feeds it. Launch "
			       "fewer, larger tasks, by fusing ops or capturing a graph."));
	if (is_set_to(adviser, "TASK_QUEUE_ENABLE", "2"))
		HB_TRY(hb_say(finding, "TASK_QUEUE_ENABLE=2 adds to its work, so try 1."));
	return finding->victim.thread == HB_NONE ? 0 : hb_say(finding, "Binding will not help.");
}

static int advise_device(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;

	if (!hb_is_host_bound(&adviser->report->devices.items[finding->device]))
		HB_TRY(hb_say(finding, "The job is not host bound."));
	return hb_say(finding, "These tasks were launched in time, so binding will not help. Look "
			       "for waits between streams, or fuse small tasks.");
}

static const struct {
	const char *text;
	int (*advise)(const struct adviser *adviser);
} by_cause[HB_NR_CAUSES] = {
	[HB_CAUSE_THROTTLED] = { .advise = advise_quota },
	[HB_CAUSE_WAKEUP] = { .advise = advise_churn },
	[HB_CAUSE_LOCK] = { .advise = advise_lock },
	[HB_CAUSE_INPUT] = { .advise = advise_input },
	[HB_CAUSE_IO] = { .advise = advise_io },
	[HB_CAUSE_MEMORY] = { .text = HB_N(
				      "Raise the memory limit, or free memory on this NUMA node; "
				      "allocate buffers once and not in each step. Binding to "
				      "other CPUs will not help.") },
	[HB_CAUSE_SLEEP] = { .advise = advise_sleep },
	[HB_CAUSE_SYNC] = { .advise = advise_sync },
	[HB_CAUSE_COPY] = { .advise = advise_copy },
	[HB_CAUSE_QUEUE_FULL] = { .advise = advise_queue },
	[HB_CAUSE_GC] = { .text = HB_N("Call gc.freeze() after start-up, or collect between steps. "
				       "Binding will not help.") },
	[HB_CAUSE_HOST_COMPUTE] = { .text = HB_N(
					    "This is the job's own work on the CPU, so binding "
					    "will not help. Make it cheaper, or give the device "
					    "more work for each op.") },
	[HB_CAUSE_LAUNCH] = { .text = HB_N(
				      "This is the runtime's cost for each task. Launch fewer, "
				      "larger tasks, by fusing ops or capturing a graph. Binding "
				      "will not help.") },
	[HB_CAUSE_DEVICE_WAIT] = { .advise = advise_device },
	[HB_CAUSE_HOST] = { .text = HB_N(
				    "The profile cannot tell slow code from a thread that was kept "
				    "off its CPU. Run 'hbtrace record' while you profile, and give "
				    "advise both.") },
};

static bool blames_recorder(const struct adviser *adviser)
{
	const struct hb_trace *trace = adviser->job->trace;
	uint32_t culprit = adviser->finding->culprit.thread;

	return culprit != HB_NONE && trace->snapshot &&
	       trace->threads.items[culprit].pid == trace->snapshot->recorder_pid;
}

static int advise(const struct adviser *adviser)
{
	struct hb_finding *finding = adviser->finding;
	bool is_per_launch = finding->cause == HB_CAUSE_SYNC || finding->cause == HB_CAUSE_WAKEUP ||
			     finding->cause == HB_CAUSE_LAUNCH ||
			     finding->cause == HB_CAUSE_HOST_COMPUTE;

	if (finding->cause == HB_CAUSE_PREEMPTED && blames_recorder(adviser))
		return hb_say(finding, HB_RECORDER_ADVICE);
	if (is_per_launch && blocking_variable(adviser))
		HB_TRY(hb_say(finding,
			      "First unset %s, which makes every launch wait for its task.",
			      blocking_variable(adviser)));
	if (finding->slow_call)
		HB_TRY(hb_say(finding,
			      "Its longest stretch has %s inside the runtime's %s; if that is "
			      "warm-up, profile later steps.",
			      hb_duration(finding->slow_call_ns).text,
			      hb_printable(finding->slow_call).text));
	if (by_cause[finding->cause].advise)
		return by_cause[finding->cause].advise(adviser);
	if (by_cause[finding->cause].text)
		return hb_say(finding, "%s", by_cause[finding->cause].text);
	return hb_say(finding, "If this thread is part of your job, give advise the job's profile "
			       "too, to learn what the delay cost and how to bind it.");
}

int hb_add_advice(const struct hb_job *job, struct hb_report *report)
{
	HB_EACH(finding, &report->findings) {
		const struct adviser adviser = {
			job, report,
			finding->device == HB_NONE ? NULL
						   : report->devices.items[finding->device].profile,
			finding
		};

		if (!finding->advice)
			HB_TRY(advise(&adviser));
	}
	return 0;
}
