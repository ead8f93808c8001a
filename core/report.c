#include "core/report.h"

const char *hb_cause_name(enum hb_cause cause)
{
	static const char *const names[HB_NR_CAUSES] = {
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

	return names[cause];
}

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

void hb_finding_free(struct hb_finding *finding)
{
	HB_EACH(command, &finding->commands)
		free(*command);
	free(finding->commands.items);
	free(finding->culprit_threads.items);
	free(finding->advice);
}

void hb_report_free(struct hb_report *report)
{
	HB_EACH(device, &report->devices) {
		free(device->bubbles.items);
		free(device->hops.items);
		free(device->steps.items);
	}
	HB_EACH(finding, &report->findings)
		hb_finding_free(finding);
	free(report->devices.items);
	free(report->findings.items);
	free(report->dispatchers.items);
	*report = (struct hb_report){ 0 };
}
