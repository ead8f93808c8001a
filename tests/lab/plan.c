/* Lays out a run: its calls, and where and for how long each fault strikes. */
#include "mechanism.h"
#include "queue.h"

#include "core/text.h"

#include <sys/mman.h>

#define MAX_CALLS 1000000
#define VARIATION_PERCENT 10
/* The step for which the scenarios' bursts are sized. */
#define USUAL_STEP_NS (16 * HB_NS_PER_MS)
/* A lead that no wakeup uses up. */
#define SAFE_LEAD_NS HB_NS_PER_MS
/* What a preemption costs its victim beyond the burst, at most. */
#define SWITCHING_NS (100 * HB_NS_PER_US)
/* A real-time intruder shuts everything else out of its CPU, so no option may make it long. */
#define MAX_REAL_TIME_BURST_NS (500 * HB_NS_PER_MS)
#define MAX_REAL_TIME_TOTAL_NS (5 * HB_NS_PER_S)
#define MAX_RANGES_A_STRIKE 2

/* An op of the step that the job repeats, on an ideal machine with no fault. */
struct slot {
	struct lab_op op;
	int64_t begun_ns; /* when the producer comes to it */
	int64_t launched_ns;
	int64_t queued_ns;   /* how long its task waits for the device */
	int64_t lead_ns;     /* the delay of this op that leaves the step's end where it is */
	unsigned int decoys; /* a bit for each that strikes here */
};

struct plan {
	struct lab_run *run;
	HB_VEC(struct slot) slots;
	unsigned short random_state[3];
};

static double share(int64_t permille)
{
	return (double)permille / 1000;
}

static int64_t times(int64_t ns, double factor)
{
	double product = (double)ns * factor;

	/* Sums over MAX_CALLS must not overflow. */
	return product < 1e12 ? (int64_t)product : 1000 * HB_NS_PER_S;
}

static struct lab_op scaled(const struct lab_options *options, struct lab_op op)
{
	op.host_ns = lab_scaled_ns(options, op.host_ns);
	op.launch_ns = lab_scaled_ns(options, op.launch_ns);
	op.device_ns = lab_scaled_ns(options, op.device_ns);
	return op;
}

static int fill_slots(struct plan *plan, const struct lab_program *program)
{
	const struct lab_options *options = plan->run->options;
	size_t nr_ops = options->nr_ops ? (size_t)options->nr_ops : program->ops.nr;
	int64_t host_ns = 0, device_ns = 1;

	for (size_t i = 0; i < nr_ops; i++) {
		struct lab_op op = scaled(
			options, program->ops.items[(options->first_op + i) % program->ops.nr]);

		host_ns += op.host_ns;
		device_ns += op.device_ns;
		HB_TRY(HB_PUSH(&plan->slots, (struct slot){ .op = op }));
	}
	if (!options->device_load_permille)
		return 0;
	double stretch = share(options->device_load_permille) * (double)host_ns / (double)device_ns;

	HB_EACH(slot, &plan->slots)
		slot->op.device_ns = times(slot->op.device_ns, stretch);
	return 0;
}

static void find_leads(struct plan *plan)
{
	int64_t enqueued_ns = 0, launched_ns = 0, done_ns = 0;

	HB_EACH(slot, &plan->slots) {
		slot->begun_ns = enqueued_ns;
		enqueued_ns += slot->op.host_ns;
		launched_ns = hb_max(launched_ns, enqueued_ns) + slot->op.launch_ns;
		slot->launched_ns = launched_ns;
		slot->queued_ns = done_ns - launched_ns;
		plan->run->ideal_free_ns += hb_max(0, -slot->queued_ns);
		done_ns = hb_max(done_ns, launched_ns) + slot->op.device_ns;
		slot->lead_ns = -launched_ns; /* until the latest start is known */
		plan->run->ideal_step_cpu_ns += slot->op.host_ns + slot->op.launch_ns;
	}
	plan->run->ideal_step_ns = done_ns;

	int64_t latest_start_ns = done_ns, lead_ns = INT64_MAX;

	for (size_t i = plan->slots.nr; i-- > 0;) {
		struct slot *slot = &plan->slots.items[i];

		latest_start_ns -= slot->op.device_ns;
		slot->lead_ns = lead_ns = hb_min(lead_ns, slot->lead_ns + latest_start_ns);
	}
}

static void hide_in_lead(struct plan *plan, const struct lab_fault *fault)
{
	const struct lab_options *options = plan->run->options;
	int64_t cost_ns = fault->burst_ns + lab_scaled_ns(options, SWITCHING_NS);
	int64_t needed_ns = lab_scaled_ns(options, SAFE_LEAD_NS) + cost_ns;

	for (size_t i = fault->at_op, struck = 0; i < plan->slots.nr; i++) {
		/* The producer sets a burst off, but the launch thread may still be at an earlier
		 * op. */
		while (struck < i && plan->slots.items[struck].launched_ns + cost_ns <
					     plan->slots.items[i].begun_ns)
			struck++;
		if (plan->slots.items[struck].lead_ns >= needed_ns) {
			plan->slots.items[i].decoys |= fault->bit;
			needed_ns += cost_ns;
		}
	}
}

static void place(struct plan *plan, struct lab_fault *fault)
{
	const struct lab_options *options = plan->run->options;
	const struct slot *slots = plan->slots.items;
	size_t last = plan->slots.nr - 1;
	bool is_moved = fault->options->at_op != HB_UNKNOWN;
	double scale = options->playback_path ? (double)plan->run->ideal_step_ns / USUAL_STEP_NS
					      : share(options->scale_permille);

	fault->at_op = is_moved ? (size_t)fault->options->at_op : fault->scenario->at_op;
	if (fault->at_op > last)
		fault->at_op = last;
	fault->burst_ns =
		times(fault->scenario->burst_ns, scale * share(options->strength_permille) *
							 share(fault->options->strength_permille));
	switch (fault->scenario->placement) {
	case LAB_OUTLASTS_LEAD:
		if (is_moved || options->playback_path)
			fault->burst_ns += slots[fault->at_op].lead_ns;
		break;
	case LAB_WASTES_LEAD:
		fault->burst_ns = hb_min(fault->burst_ns, slots[fault->at_op].lead_ns * 3 / 4);
		break;
	case LAB_NEEDS_LEAD:
		while (fault->at_op < last &&
		       slots[fault->at_op].queued_ns < lab_scaled_ns(options, SAFE_LEAD_NS))
			fault->at_op++;
		break;
	case LAB_HIDES_IN_LEAD:
		hide_in_lead(plan, fault);
		break;
	case LAB_AT_STEP_START:
		break;
	}
}

static int add_fault(struct plan *plan, size_t index)
{
	const struct lab_options *options = plan->run->options;
	const struct lab_fault_options *chosen = &options->faults[index];
	struct lab_fault fault = {
		.options = chosen,
		.scenario = chosen->scenario,
		.bit = 1U << index,
		.is_fixed = options->without == (int64_t)index + 1 ||
			    options->strength_permille == 0 || chosen->strength_permille == 0,
		.cpu = HB_UNKNOWN,
		.limit_hits = HB_UNKNOWN,
		.limited_ns = HB_UNKNOWN,
	};

	place(plan, &fault);
	return HB_PUSH(&plan->run->faults, fault);
}

static int64_t vary(struct plan *plan, int64_t ns)
{
	int64_t permille =
		nrand48(plan->random_state) % (20 * VARIATION_PERCENT + 1) - 10 * VARIATION_PERCENT;

	return ns + ns * permille / 1000;
}

static int add_call(struct plan *plan, struct lab_call call)
{
	if (plan->run->calls.nr == MAX_CALLS)
		return -E2BIG;
	call.op.host_ns = vary(plan, call.op.host_ns);
	call.op.launch_ns = vary(plan, call.op.launch_ns);
	call.op.device_ns = hb_max(1, vary(plan, call.op.device_ns));
	return HB_PUSH(&plan->run->calls, call);
}

static bool is_due(const struct lab_fault *fault, const struct plan *plan, int64_t step, size_t op)
{
	const struct lab_fault_options *chosen = fault->options;

	if (step < chosen->first_step || (step - chosen->first_step) % chosen->every_nr_steps != 0)
		return false;
	if (fault->scenario->placement == LAB_HIDES_IN_LEAD)
		return plan->slots.items[op].decoys & fault->bit;
	return op == fault->at_op;
}

/* A fixed fault adds the same ops, so that the seed gives both runs the same durations. */
static int add_op(struct plan *plan, int64_t step, size_t op)
{
	struct lab_call own = { .op = plan->slots.items[op].op };

	HB_EACH(fault, &plan->run->faults) {
		const struct lab_scenario *scenario = fault->scenario;
		unsigned int strikes = fault->is_fixed ? 0 : fault->bit;
		struct lab_call added;

		if (!is_due(fault, plan, step, op))
			continue;
		for (size_t i = 0; scenario->mechanism->add_call &&
				   scenario->mechanism->add_call(fault, plan->run, i, &added);
		     i++, strikes = 0) {
			added.faults = strikes;
			HB_TRY(add_call(plan, added));
		}
		own.faults |= strikes;
		if (strikes && scenario->api) {
			own.op.name = scenario->op;
			own.op.api = own.op.kernel = scenario->api;
		}
	}
	return add_call(plan, own);
}

/* Spread evenly over the step, with the last at its end. */
static int add_collectives_after(struct plan *plan, size_t op)
{
	struct lab_run *run = plan->run;
	size_t nr_a_step = (size_t)run->options->nr_collectives;
	size_t nr_due = (op + 1) * nr_a_step / plan->slots.nr - op * nr_a_step / plan->slots.nr;

	for (size_t i = 0; i < nr_due; i++) {
		HB_TRY(HB_PUSH(&run->meetings, (struct lab_meeting){ 0 }));
		HB_TRY(add_call(plan, (struct lab_call){ .op = scaled(run->options, lab_all_reduce),
							 .meeting = HB_LAST(&run->meetings) }));
	}
	return 0;
}

static int add_steps(struct plan *plan)
{
	struct lab_run *run = plan->run;
	int64_t nr_meetings = run->options->nr_steps * run->options->nr_collectives;

	if (nr_meetings > MAX_CALLS)
		return -E2BIG;
	/* Calls point at them, so they must not move. */
	HB_TRY(HB_RESERVE(&run->meetings, (size_t)nr_meetings));
	for (int64_t step = 0; step < run->options->nr_steps; step++) {
		size_t nr_before = run->calls.nr;

		for (size_t op = 0; op < plan->slots.nr; op++) {
			HB_TRY(add_op(plan, step, op));
			HB_TRY(add_collectives_after(plan, op));
		}
		HB_TRY(HB_PUSH(&run->steps,
			       (struct lab_step){ .nr_calls = run->calls.nr - nr_before }));
	}

	struct lab_call *calls = run->calls.items;

	HB_EACH(step, &run->steps) {
		step->calls = calls;
		calls += step->nr_calls;
		LAB_EACH_CALL(call, step)
			step->faults |= call->faults;
	}
	return HB_RESERVE(&run->ranges, run->steps.nr * run->faults.nr * MAX_RANGES_A_STRIKE);
}

static int open_logs(struct lab_run *run, struct hb_error *err)
{
	int64_t real_time_ns = 0;

	HB_EACH(fault, &run->faults) {
		size_t nr_strikes = 0;

		HB_EACH(call, &run->calls)
			nr_strikes += (call->faults & fault->bit) != 0;
		if (fault->scenario->intruder_policy.rt_priority) {
			real_time_ns += fault->burst_ns * (int64_t)nr_strikes;
			if (fault->burst_ns > MAX_REAL_TIME_BURST_NS ||
			    real_time_ns > MAX_REAL_TIME_TOTAL_NS)
				return hb_fail(err, ERANGE,
					       "%s is real-time, and may run %s at once and %s in "
					       "all; lower --steps, --strength or --time-scale",
					       fault->options->culprit,
					       hb_duration(MAX_REAL_TIME_BURST_NS).text,
					       hb_duration(MAX_REAL_TIME_TOTAL_NS).text);
		}
		void *log = mmap(NULL, lab_log_size(nr_strikes), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		if (log == MAP_FAILED)
			return -ENOMEM;
		fault->log = log;
		fault->log->capacity = nr_strikes;
	}
	return 0;
}

static int lay_out(struct plan *plan, const struct lab_program *program, struct hb_error *err)
{
	HB_TRY(fill_slots(plan, program));
	if (!plan->slots.items)
		return hb_fail(err, ENODATA, "the program has no ops");
	find_leads(plan);
	for (size_t i = 0; i < plan->run->options->nr_faults; i++)
		HB_TRY(add_fault(plan, i));

	int status = add_steps(plan);

	if (status == -E2BIG)
		return hb_fail(err, ERANGE, "the run exceeds %d ops; lower --steps or --ops",
			       MAX_CALLS);
	return status < 0 ? status : open_logs(plan->run, err);
}

int lab_run_plan(struct lab_run *run, const struct lab_options *options,
		 const struct lab_program *program, struct hb_error *err)
{
	struct plan plan = {
		.run = run,
		.random_state = { 0x330e, options->seed & 0xffff, options->seed >> 16 },
	};

	*run = (struct lab_run){ .options = options, .nr_queue_slots = LAB_QUEUE_SLOTS - 1 };
	for (int role = 0; role < LAB_NR_ROLES; role++)
		run->threads[role].name = options->names[role];

	int status = lay_out(&plan, program, err);

	HB_VEC_FREE(&plan.slots);
	return status;
}
