#include "capture/stacks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRIGGER_FILE "events/sched/sched_switch/trigger"
/* States S and D. Preempted tasks and idle kworkers have neither bit. */
#define TRIGGER "stacktrace if prev_state & 3"
#define TRIAL_SLEEP_US 1000

/*
 * Before Linux 5.17, and the stable kernels that took its fix, the trigger writes to the top-level
 * buffer whichever instance has it. Distributions backport, so try it: block once, and look.
 */
static int gets_own_stack(struct hb_instance *instance, struct hb_error *err)
{
	HB_TRY(hb_instance_write(instance, "tracing_on", "1", err));
	usleep(TRIAL_SLEEP_US);
	HB_TRY(hb_instance_write(instance, "tracing_on", "0", err));

	char *text = hb_instance_read(instance, "trace");
	bool has_stack = text && strstr(text, "<stack trace>");
	free(text);
	HB_TRY(hb_instance_write(instance, "trace", "\n", err));
	return has_stack;
}

int hb_stacks_enable(struct hb_instance *instance, const struct hb_cpuset *cpus,
		     const struct hb_cpuset *online, struct hb_error *err)
{
	struct hb_error ignored;

	if (hb_instance_write(instance, TRIGGER_FILE, TRIGGER, &ignored) < 0)
		return 0;
	HB_TRY(hb_instance_set_cpus(instance, online, err));

	int works = gets_own_stack(instance, err);
	HB_TRY(works);
	HB_TRY(hb_instance_set_cpus(instance, cpus, err));
	if (!works)
		HB_TRY(hb_instance_write(instance, TRIGGER_FILE, "!" TRIGGER, err));
	return works;
}
