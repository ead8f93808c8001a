#include "run.h"

#define MAX_CALLS 1000000
#define VARIATION_PERCENT 10

static int64_t vary(const struct lab_options *options, int64_t ns, unsigned short random_state[3])
{
	int64_t scaled_ns = lab_scaled_ns(options, ns);
	int64_t permille =
		nrand48(random_state) % (20 * VARIATION_PERCENT + 1) - 10 * VARIATION_PERCENT;

	return scaled_ns + scaled_ns * permille / 1000;
}

static void plant_fault(const struct lab_options *options, struct lab_call *call)
{
	const struct lab_scenario *scenario = options->scenario;

	call->cues_intruder = scenario->intruder != NULL;
	if (scenario->slow_op) {
		call->op.name = scenario->slow_op;
		call->op.api = call->op.kernel = scenario->slow_api;
		call->extra_ns = options->burst_ns;
	}
}

int lab_run_plan(struct lab_run *run, const struct lab_options *options,
		 const struct lab_program *program, struct hb_error *err)
{
	unsigned short random_state[3] = { 0x330e, options->seed & 0xffff, options->seed >> 16 };
	size_t nr_ops = options->nr_ops ? (size_t)options->nr_ops : program->ops.nr;
	size_t nr_steps = options->nr_steps;

	*run = (struct lab_run){ .options = options,
				 .nr_ops = nr_ops,
				 .threads[LAB_PRODUCER].name = "python3",
				 .threads[LAB_LAUNCHER].name = "acl_thread" };
	if (nr_steps * nr_ops > MAX_CALLS)
		return hb_fail(err, E2BIG, "%zu steps of %zu ops exceed %d; lower --steps or --ops",
			       nr_steps, nr_ops, MAX_CALLS);
	HB_TRY(HB_EXTEND(&run->calls, nr_steps * nr_ops));
	HB_TRY(HB_EXTEND(&run->steps, nr_steps));
	HB_TRY(HB_RESERVE(&run->bursts, nr_steps));

	for (size_t i = 0; i < run->calls.nr; i++) {
		struct lab_call *call = &run->calls.items[i];

		call->op = program->ops.items[i % nr_ops % program->ops.nr];
		call->op.host_ns = vary(options, call->op.host_ns, random_state);
		call->op.launch_ns = vary(options, call->op.launch_ns, random_state);
		call->op.device_ns = hb_max(1, vary(options, call->op.device_ns, random_state));
		/* Not in the first step, where a burst before the first task would go uncounted. */
		if (options->burst_ns > 0 && i >= nr_ops && i % nr_ops == options->scenario->at_op)
			plant_fault(options, call);
	}
	return 0;
}

void lab_run_free(struct lab_run *run)
{
	HB_VEC_FREE(&run->calls);
	HB_VEC_FREE(&run->steps);
	HB_VEC_FREE(&run->bursts);
}

struct hb_range lab_bubble_before(const struct lab_run *run, const struct lab_call *call)
{
	int64_t idle_from_ns =
		call == run->calls.items ? call->task.start_ns : call[-1].task.end_ns;

	return (struct hb_range){ idle_from_ns, call->task.start_ns };
}
