#include "core/report.h"

const char *const hb_cause_names[HB_NR_CAUSES + 1] = {
	[HB_CAUSE_PREEMPTED] = "preempted",
	[HB_CAUSE_INTERRUPT] = "interrupt",
	[HB_CAUSE_THROTTLED] = "throttled",
	[HB_CAUSE_WAKEUP] = "wakeup",
	[HB_CAUSE_LOCK] = "lock",
	[HB_CAUSE_INPUT] = "input",
	[HB_CAUSE_IO] = "io",
	[HB_CAUSE_MEMORY] = "memory",
	[HB_CAUSE_SLEEP] = "sleep",
	[HB_CAUSE_SYNC] = "sync",
	[HB_CAUSE_COPY] = "copy",
	[HB_CAUSE_QUEUE_FULL] = "queue_full",
	[HB_CAUSE_GC] = "gc",
	[HB_CAUSE_HOST_COMPUTE] = "host_compute",
	[HB_CAUSE_LAUNCH] = "launch",
	[HB_CAUSE_DEVICE_WAIT] = "device_wait",
	[HB_CAUSE_HOST] = "host",
	[HB_CAUSE_UNKNOWN] = "unknown",
};

const char *hb_blind_spot_name(enum hb_blind_spot spot)
{
	static const char *const names[HB_NR_BLIND_SPOTS] = {
		[HB_BLIND_LOST_EVENTS] = "lost_events",
		[HB_BLIND_OUTSIDE_TRACE] = "outside_trace",
		[HB_BLIND_OFF_RECORD] = "off_record",
		[HB_BLIND_UNMATCHED_THREAD] = "unmatched_thread",
		[HB_BLIND_WAKER] = "waker",
		[HB_BLIND_KERNEL_THREAD] = "kernel_thread",
		[HB_BLIND_IDLE_CPU] = "idle_cpu",
		[HB_BLIND_NO_LAUNCH] = "no_launch",
		[HB_BLIND_NO_ENQUEUE] = "no_enqueue",
		[HB_BLIND_DEVICE_CLOCK] = "device_clock",
		[HB_BLIND_GRAPH_GAP] = "graph_gap",
	};

	return names[spot];
}

const char *hb_role_name(enum hb_role role)
{
	static const char *const names[] = {
		[HB_ROLE_MAIN] = "main",
		[HB_ROLE_PRODUCER] = "producer",
		[HB_ROLE_LAUNCH] = "launch",
	};

	return names[role];
}

const struct hb_bubble *hb_report_bubble(const struct hb_report *report, int64_t number,
					 const struct hb_device_report **device)
{
	HB_EACH(candidate, &report->devices) {
		*device = candidate;
		HB_EACH(bubble, &candidate->bubbles) {
			if (bubble->number == number)
				return bubble;
		}
	}
	return NULL;
}

int64_t hb_period_ns(const struct hb_device_report *device, const struct hb_step *step)
{
	if (step == device->steps.items || step->done_ns == HB_UNKNOWN ||
	    step[-1].done_ns == HB_UNKNOWN)
		return HB_UNKNOWN;
	/* A profiler's schedule may have left out the steps between two. */
	if (step->number != HB_UNKNOWN && step[-1].number != HB_UNKNOWN &&
	    step->number - 1 > step[-1].number)
		return HB_UNKNOWN;
	return step->done_ns - step[-1].done_ns;
}

struct hb_range hb_slice_of(const struct hb_device_report *device, int index)
{
	int64_t each_ns = hb_range_ns(device->extent) / HB_NR_SLICES;
	int64_t start_ns = device->extent.start_ns + index * each_ns;

	return (struct hb_range){ start_ns, index + 1 < HB_NR_SLICES ? start_ns + each_ns
								     : device->extent.end_ns };
}

int64_t hb_free_in(const struct hb_device_report *device, struct hb_range range)
{
	const struct hb_bubble *bubbles = device->bubbles.items;
	int64_t free_ns = 0;

	for (size_t at = HB_COUNT_BEFORE(device->bubbles.nr, i,
					 bubbles[i].range.end_ns <= range.start_ns);
	     at < device->bubbles.nr && bubbles[at].range.start_ns < range.end_ns; at++)
		free_ns += hb_range_ns(hb_range_clip(bubbles[at].range, range));
	return free_ns;
}

const char *hb_host_of(const struct hb_job *job, const struct hb_device_report *device)
{
	if (!device->profile->host_name && device->is_traced && job->trace->snapshot)
		return job->trace->snapshot->host_name;
	return device->profile->host_name;
}

static int compare_findings(const void *left, const void *right)
{
	const struct hb_finding *a = left;
	const struct hb_finding *b = right;

	if (a->gain.span_ns != b->gain.span_ns)
		return hb_compare(b->gain.span_ns, a->gain.span_ns);
	if (a->cost_ns != b->cost_ns)
		return hb_compare(b->cost_ns, a->cost_ns);
	return a->device != b->device ? hb_compare(a->device, b->device)
				      : hb_compare(a->worst.start_ns, b->worst.start_ns);
}

void hb_sort_findings(struct hb_report *report)
{
	HB_SORT(&report->findings, compare_findings);
}

void hb_finding_free(struct hb_finding *finding)
{
	HB_EACH(command, &finding->commands)
		free(*command);
	free(finding->commands.items);
	free(finding->culprit_threads.items);
	free(finding->culprit_interrupts.items);
	free(finding->advice);
}

void hb_report_free(struct hb_report *report)
{
	HB_EACH(device, &report->devices) {
		free(device->bubbles.items);
		free(device->hops.items);
		free(device->steps.items);
		free(device->ties.items);
	}
	HB_EACH(finding, &report->findings)
		hb_finding_free(finding);
	free(report->devices.items);
	free(report->findings.items);
	free(report->dispatchers.items);
	hb_plan_free(&report->plan);
	*report = (struct hb_report){ 0 };
}
