/* torch_npu's release_thread with nothing to release: it switches constantly and holds nobody up.
 */
#include "helper.h"
#include "mechanism.h"

#include <sys/prctl.h>
#include <sys/select.h>

#define USUAL_TIMER_SLACK_NS (50 * HB_NS_PER_US)

struct poller {
	struct lab_helper thread;
	int64_t slack_ns;
	atomic_bool is_done;
};

static bool poll_until_done(struct lab_helper *thread)
{
	struct poller *poller = thread->fault->state;

	prctl(PR_SET_TIMERSLACK, poller->slack_ns);
	while (!poller->is_done)
		select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 1 });
	return true;
}

static int start(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	struct poller *poller = fault->state;
	struct lab_policy policy = lab_place_helper(fault, run->options, LAB_LAUNCHER);

	if (fault->is_fixed)
		return 0;
	poller->slack_ns = lab_scaled_ns(run->options, USUAL_TIMER_SLACK_NS);
	poller->thread = (struct lab_helper){ .name = fault->options->helper,
					      .cpu = fault->cpu,
					      .policy = policy,
					      .work = poll_until_done,
					      .fault = fault };
	HB_TRY(lab_helper_start(&poller->thread, err));
	fault->helper_tid = poller->thread.tid;
	return 0;
}

static int stop(struct lab_fault *fault, struct hb_error *err)
{
	struct poller *poller = fault->state;

	poller->is_done = true;
	return lab_helper_stop(&poller->thread, err);
}

const struct lab_mechanism lab_poller = {
	.state_size = sizeof(struct poller),
	.start = start,
	.stop = stop,
};
