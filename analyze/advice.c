#include "analyze/advice.h"
#include "analyze/binding.h"

#include <stdio.h>

static const char *const by_cause[HB_NR_CAUSES] = {
	[HB_CAUSE_THROTTLED] =
		"Raise the cgroup's CPU quota, or run fewer threads. Binding will not help.",
	[HB_CAUSE_WAKEUP] =
		"The thread sleeps often and its CPU is slow to wake. Give it more work "
		"between sleeps, or keep that CPU out of deep idle states.",
	[HB_CAUSE_LOCK] = "The other thread was running, so binding will not help. Look for a "
			  "lock, the GIL, a pipe or a result that this thread waits for.",
	[HB_CAUSE_INPUT] = "Give the data loader more workers, or less work a batch.",
	[HB_CAUSE_IO] = "Move the disk or network access out of the step. Binding will not help.",
	[HB_CAUSE_SLEEP] = "Look for a sleep or polling in the step. A timed wait for a lock, such "
			   "as the GIL, looks the same.",
	[HB_CAUSE_SYNC] =
		"The host waited for the device and lost its lead. Remove or postpone the "
		"synchronise if you can. Binding will not help.",
	[HB_CAUSE_COPY] =
		"Use pinned memory and non_blocking=True, and copy on a stream of its own so "
		"that it overlaps computing. Binding will not help.",
	[HB_CAUSE_GC] =
		"Call gc.freeze() after start-up, or collect between steps. Binding will not help.",
	[HB_CAUSE_HOST_COMPUTE] =
		"This is the job's own work on the CPU, so binding will not help. Make "
		"it cheaper, or give the device more work for each op.",
	[HB_CAUSE_LAUNCH] =
		"This is the runtime's cost for each task. Launch fewer, larger tasks, by "
		"fusing ops or capturing a graph.",
	[HB_CAUSE_HOST] =
		"The profile cannot tell slow code from a thread that was kept off its CPU. Run "
		"'hbtrace record' while you profile, and give advise both.",
};

static const char guessed_advice[] =
	"If this thread is part of your job, give advise the job's profile "
	"too, to learn what the delay cost and how to bind it.";

int hb_add_advice(const struct hb_job *job, struct hb_report *report)
{
	if (job->timeline && !report->dispatchers_are_guessed)
		HB_TRY(hb_advise_binding(job, report));
	HB_EACH(finding, &report->findings) {
		if (!finding->advice)
			finding->advice = strdup(by_cause[finding->cause] ? by_cause[finding->cause]
									  : guessed_advice);
		if (!finding->advice)
			return -ENOMEM;
	}
	return 0;
}
