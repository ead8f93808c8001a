/* truth.json: what was planted and what it cost, from the lab's own clocks. See docs/lab.md. */
#include "lateness.h"
#include "mechanism.h"
#include "results.h"

static const char *const role_names[LAB_NR_ROLES] = { "producer", "launch" };

static int64_t free_ns_of(const struct lab_run *run, const struct lab_step *step)
{
	int64_t free_ns = 0;

	LAB_EACH_CALL(call, step)
		free_ns += hb_range_ns(lab_bubble_before(run, call));
	return free_ns;
}

/* Bubbles and bursts are both in time order. */
static int64_t free_ns_during_bursts(const struct lab_run *run, const struct lab_log *log)
{
	int64_t free_ns = 0;

	for (size_t call = 0, burst = 0; call < run->calls.nr && burst < log->nr_bursts;) {
		struct hb_range bubble = lab_bubble_before(run, &run->calls.items[call]);
		struct hb_range time = log->bursts[burst].time;

		free_ns += hb_max(0, hb_range_ns(hb_range_clip(bubble, time)));
		if (bubble.end_ns < time.end_ns)
			call++;
		else
			burst++;
	}
	return free_ns;
}

/* The thread that the fault holds up. It has no name if that is the device, or nothing. */
static struct lab_thread victim_of(const struct lab_run *run, const struct lab_fault *fault)
{
	const struct lab_mechanism *mechanism = fault->scenario->mechanism;
	int meant = (int)fault->options->victim;

	if (mechanism == &lab_slow_start || mechanism == &lab_device_wait)
		return (struct lab_thread){ 0 };
	if (mechanism == &lab_chain)
		return (struct lab_thread){ .name = fault->options->helper,
					    .tid = fault->helper_tid };
	if (mechanism != &lab_intrusion)
		return run->threads[meant];
	/* An intruder can be moved off its victim's CPU. */
	for (int i = 0; i < LAB_NR_ROLES; i++) {
		int role = (meant + i) % LAB_NR_ROLES;

		if (run->options->cpus[role] == fault->cpu)
			return run->threads[role];
	}
	return (struct lab_thread){ 0 };
}

static bool has_struck(const struct lab_run *run, const struct lab_fault *fault)
{
	if (!fault->scenario->cause || fault->is_fixed || fault->log->capacity == 0)
		return false;
	if (fault->scenario->mechanism == &lab_intrusion && !victim_of(run, fault).name)
		return false;
	return !fault->options->culprit || fault->log->nr_bursts > 0;
}

static void open_thread(struct hb_json_writer *json, const char *key, int64_t tid, const char *name)
{
	hb_json_open_object(json, key);
	hb_json_put_integer(json, "tid", tid);
	hb_json_put_string(json, "name", name);
}

static bool is_first_of_its_thread(const struct lab_log *log, const struct lab_burst *burst)
{
	const struct lab_burst *first = log->bursts;

	while (first->tid != burst->tid)
		first++;
	return first == burst;
}

static void put_culprit(struct hb_json_writer *json, const struct lab_fault *fault)
{
	bool is_thread = fault->scenario->mechanism != &lab_interrupts;

	open_thread(json, "culprit", is_thread ? fault->log->bursts[0].tid : HB_UNKNOWN,
		    fault->options->culprit);
	hb_json_open_array(json, "tids");
	LAB_EACH_BURST(burst, fault) {
		if (is_thread && is_first_of_its_thread(fault->log, burst))
			hb_json_put_integer(json, NULL, burst->tid);
	}
	hb_json_close_array(json);
	if (fault->options->parent) {
		open_thread(json, "parent", fault->parent_tid, fault->options->parent);
		hb_json_close_object(json);
	} else {
		hb_json_put_null(json, "parent");
	}
	hb_json_close_object(json);
}

static void put_lagging_consumer(struct hb_json_writer *json, const struct lab_thread *consumer)
{
	open_thread(json, "culprit", consumer->tid, consumer->name);
	hb_json_open_array(json, "tids");
	hb_json_put_integer(json, NULL, consumer->tid);
	hb_json_close_array(json);
	hb_json_put_null(json, "parent");
	hb_json_close_object(json);
}

static void put_verdict(struct hb_json_writer *json, const struct lab_run *run,
			const struct lab_fault *fault)
{
	bool struck = has_struck(run, fault);
	struct lab_thread victim = victim_of(run, fault);

	hb_json_put_string(json, "scenario", fault->scenario->name);
	hb_json_put_string(json, "cause", struck ? fault->scenario->cause : NULL);
	hb_json_put_string(json, "op", struck ? fault->scenario->op : NULL);
	hb_json_put_integer(json, "cpu", struck ? fault->cpu : HB_UNKNOWN);
	if (struck && victim.name) {
		open_thread(json, "victim", victim.tid, victim.name);
		hb_json_close_object(json);
	} else {
		hb_json_put_null(json, "victim");
	}
	if (struck && fault->options->culprit)
		put_culprit(json, fault);
	else if (struck && fault->scenario->mechanism == &lab_short_queue)
		put_lagging_consumer(json, &run->threads[LAB_LAUNCHER]);
	else
		hb_json_put_null(json, "culprit");
}

static void put_threads(struct hb_json_writer *json, const struct lab_run *run)
{
	hb_json_open_array(json, "threads");
	for (int role = 0; role < LAB_NR_ROLES; role++) {
		const struct lab_thread *thread = &run->threads[role];
		bool has_schedstat = thread->runqueue_ns != HB_UNKNOWN;
		int64_t late_ns = lab_late_ns(run, role);

		open_thread(json, NULL, thread->tid, thread->name);
		hb_json_put_string(json, "role", role_names[role]);
		hb_json_put_integer(json, "cpu", run->options->cpus[role]);
		hb_json_put_integer(json, "runqueue_ns",
				    has_schedstat ? thread->runqueue_ns : late_ns);
		hb_json_put_string(json, "runqueue_source",
				   has_schedstat ? "schedstat" : "late_ns");
		hb_json_put_integer(json, "late_ns", late_ns);
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
}

static void put_totals(struct hb_json_writer *json, const struct lab_run *run,
		       const struct lab_fault *fault)
{
	int64_t total_ns = 0, meant_ns = 0, lost_ns = 0;

	LAB_EACH_BURST(burst, fault) {
		total_ns += hb_range_ns(burst->time);
		meant_ns += burst->meant_ns;
		lost_ns += burst->lost_ns;
	}
	hb_json_put_integer(json, "planted_free_ns", free_ns_during_bursts(run, fault->log));
	hb_json_put_integer(json, "nr_bursts", (int64_t)fault->log->nr_bursts);
	hb_json_put_integer(json, "bursts_ns", total_ns);
	hb_json_put_integer(json, "meant_ns", meant_ns);
	hb_json_put_integer(json, "lost_ns", lost_ns);
}

static void put_fault(struct hb_json_writer *json, const struct lab_run *run,
		      const struct lab_fault *fault)
{
	hb_json_open_object(json, NULL);
	put_verdict(json, run, fault);
	put_totals(json, run, fault);
	hb_json_put_integer(json, "at_op", (int64_t)fault->at_op);
	hb_json_put_integer(json, "burst_ns", fault->burst_ns);
	hb_json_put_integer(json, "helper_tid", fault->helper_tid ? fault->helper_tid : HB_UNKNOWN);
	hb_json_put_integer(json, "limit_hits", fault->limit_hits);
	hb_json_put_integer(json, "limited_ns", fault->limited_ns);
	hb_json_open_array(json, "bursts");
	LAB_EACH_BURST(burst, fault) {
		hb_json_open_object(json, NULL);
		hb_json_put_integer(json, "tid", burst->tid);
		hb_json_put_integer(json, "start_ns", burst->time.start_ns);
		hb_json_put_integer(json, "end_ns", burst->time.end_ns);
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
	hb_json_close_object(json);
}

static void put_collectives(struct hb_json_writer *json, const struct lab_run *run)
{
	int64_t rank = run->options->rank, waited_ns = 0, times_last = 0;

	hb_json_open_array(json, "collectives");
	HB_EACH(meeting, &run->meetings) {
		hb_json_open_object(json, NULL);
		hb_json_put_integer(json, "last_rank", meeting->last_rank);
		hb_json_put_integer(json, "arrival_ns", meeting->arrivals_ns[rank]);
		hb_json_put_integer(json, "end_ns", meeting->end_ns);
		hb_json_close_object(json);
		waited_ns += lab_last_arrival_ns(meeting) - meeting->arrivals_ns[rank];
		times_last += meeting->last_rank == rank;
	}
	hb_json_close_array(json);
	hb_json_put_integer(json, "ranks", run->options->nr_ranks);
	hb_json_put_integer(json, "waited_ns", waited_ns);
	hb_json_put_integer(json, "times_last", times_last);
}

void lab_write_truth(struct hb_json_writer *json, const struct lab_run *run)
{
	const struct lab_options *options = run->options;
	struct hb_range window = { run->calls.items[0].task.start_ns,
				   HB_LAST(&run->calls)->task.end_ns };
	int64_t free_ns = 0;
	bool is_throttled = false;

	HB_EACH(step, &run->steps)
		free_ns += free_ns_of(run, step);
	HB_EACH(fault, &run->faults)
		is_throttled |= fault->scenario->mechanism == &lab_quota && !fault->is_fixed;

	json->indented_depth = 2;
	hb_json_open_object(json, NULL);
	hb_json_put_integer(json, "schema", 1);
	hb_json_put_integer(json, "rank", options->rank);
	hb_json_put_integer(json, "device", options->device);
	hb_json_put_integer(json, "seed", options->seed);
	put_verdict(json, run, run->faults.items);
	put_totals(json, run, run->faults.items);

	hb_json_put_integer(json, "profile_offset_ns", lab_profile_offset_ns(run));
	hb_json_put_integer(json, "start_ns", window.start_ns);
	hb_json_put_integer(json, "span_ns", hb_range_ns(window));
	hb_json_put_integer(json, "free_ns", free_ns);
	/* The lab's clocks cannot tell throttling from a disturbance. */
	hb_json_put_integer(json, "disturbed_ns",
			    is_throttled ? HB_UNKNOWN : lab_disturbed_ns(run));
	hb_json_open_array(json, "step_free_ns");
	HB_EACH(step, &run->steps)
		hb_json_put_integer(json, NULL, free_ns_of(run, step));
	hb_json_close_array(json);

	if (run->meetings.nr)
		put_collectives(json, run);
	put_threads(json, run);
	hb_json_open_array(json, "faults");
	HB_EACH(fault, &run->faults)
		put_fault(json, run, fault);
	hb_json_close_array(json);
	hb_json_close_object(json);
}

void lab_write_plan(struct hb_json_writer *json, const struct lab_run *run)
{
	hb_json_open_object(json, NULL);
	hb_json_put_integer(json, "schema", 1);
	hb_json_put_integer(json, "ideal_step_ns", run->ideal_step_ns);
	hb_json_put_integer(json, "ideal_free_ns", run->ideal_free_ns);
	hb_json_open_array(json, "faults");
	HB_EACH(fault, &run->faults) {
		hb_json_open_object(json, NULL);
		hb_json_put_integer(json, "at_op", (int64_t)fault->at_op);
		hb_json_put_integer(json, "burst_ns", fault->burst_ns);
		hb_json_put_integer(json, "nr_strikes", (int64_t)fault->log->capacity);
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
	hb_json_close_object(json);
}
