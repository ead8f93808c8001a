/* truth.json: what was planted and what it cost, from the lab's own clocks. See docs/lab.md. */
#include "results.h"

static const char *const role_names[LAB_NR_ROLES] = { "producer", "launch" };

static int64_t free_ns_of(const struct lab_run *run, size_t first_call, size_t nr_calls)
{
	int64_t free_ns = 0;

	for (size_t i = first_call; i < first_call + nr_calls; i++)
		free_ns += hb_range_ns(lab_bubble_before(run, &run->calls.items[i]));
	return free_ns;
}

/* Bubbles and bursts are both in time order. */
static int64_t free_ns_during_bursts(const struct lab_run *run)
{
	int64_t free_ns = 0;

	for (size_t call = 0, burst = 0; call < run->calls.nr && burst < run->bursts.nr;) {
		struct hb_range bubble = lab_bubble_before(run, &run->calls.items[call]);
		struct hb_range time = run->bursts.items[burst].time;

		free_ns += hb_max(0, hb_range_ns(hb_range_clip(bubble, time)));
		if (bubble.end_ns < time.end_ns)
			call++;
		else
			burst++;
	}
	return free_ns;
}

/* The time in which a thread had work and did none of it: run-queue delay, wakeups and overhead. */
static int64_t late_ns_of(const struct lab_run *run, enum lab_role role)
{
	int64_t late_ns = 0, launched_ns = 0;

	HB_EACH(call, &run->calls) {
		if (role == LAB_PRODUCER)
			late_ns += call->api.start_ns - call->host.start_ns - call->op.host_ns -
				   call->extra_ns;
		else
			late_ns += call->dequeue.end_ns -
				   hb_max(launched_ns, call->enqueue.start_ns) - call->op.launch_ns;
		launched_ns = call->dequeue.end_ns;
	}
	for (size_t i = 0; role == LAB_PRODUCER && i < run->steps.nr; i++)
		late_ns += run->steps.items[i].sync.end_ns -
			   run->calls.items[(i + 1) * run->nr_ops - 1].task.end_ns;
	return late_ns;
}

/* The job's thread on the intruder's CPU, or NULL: --intruder-cpu can move it off the victim. */
static const struct lab_thread *victim_of(const struct lab_run *run)
{
	const struct lab_options *options = run->options;

	if (!options->scenario->intruder || run->bursts.nr == 0)
		return NULL;
	for (int i = 0; i < LAB_NR_ROLES; i++) {
		int role = ((int)options->scenario->victim + i) % LAB_NR_ROLES;

		if (options->cpus[role] == options->intruder_cpu)
			return &run->threads[role];
	}
	return NULL;
}

static void open_thread(struct hb_json_writer *json, const char *key, int64_t tid, const char *name)
{
	hb_json_open_object(json, key);
	hb_json_put_integer(json, "tid", tid);
	hb_json_put_string(json, "name", name);
}

static void put_culprit(struct hb_json_writer *json, const struct lab_run *run)
{
	const struct lab_scenario *scenario = run->options->scenario;

	open_thread(json, "culprit", run->bursts.items[0].tid, scenario->intruder);
	hb_json_open_array(json, "tids");
	HB_EACH(burst, &run->bursts) {
		if (burst == run->bursts.items || burst->tid != burst[-1].tid)
			hb_json_put_integer(json, NULL, burst->tid);
	}
	hb_json_close_array(json);
	if (scenario->intruder_parent) {
		open_thread(json, "parent", run->intruder_parent_tid, scenario->intruder_parent);
		hb_json_close_object(json);
	} else {
		hb_json_put_null(json, "parent");
	}
	hb_json_close_object(json);
}

static void put_verdict(struct hb_json_writer *json, const struct lab_run *run)
{
	const struct lab_options *options = run->options;
	const struct lab_thread *victim = victim_of(run);
	const char *op = run->bursts.nr ? options->scenario->slow_op : NULL;

	hb_json_put_string(json, "cause", victim || op ? options->scenario->cause : NULL);
	hb_json_put_string(json, "op", op);
	hb_json_put_integer(json, "cpu", victim ? options->intruder_cpu : HB_UNKNOWN);
	if (victim) {
		open_thread(json, "victim", victim->tid, victim->name);
		hb_json_close_object(json);
		put_culprit(json, run);
	} else {
		hb_json_put_null(json, "victim");
		hb_json_put_null(json, "culprit");
	}
}

static void put_threads(struct hb_json_writer *json, const struct lab_run *run)
{
	hb_json_open_array(json, "threads");
	for (int role = 0; role < LAB_NR_ROLES; role++) {
		const struct lab_thread *thread = &run->threads[role];
		bool has_schedstat = thread->runqueue_ns != HB_UNKNOWN;
		int64_t late_ns = late_ns_of(run, role);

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

static void put_bursts(struct hb_json_writer *json, const struct lab_run *run)
{
	int64_t total_ns = 0;

	HB_EACH(burst, &run->bursts)
		total_ns += hb_range_ns(burst->time);
	hb_json_put_integer(json, "nr_bursts", (int64_t)run->bursts.nr);
	hb_json_put_integer(json, "bursts_ns", total_ns);
	hb_json_open_array(json, "bursts");
	HB_EACH(burst, &run->bursts) {
		hb_json_open_object(json, NULL);
		hb_json_put_integer(json, "tid", burst->tid);
		hb_json_put_integer(json, "start_ns", burst->time.start_ns);
		hb_json_put_integer(json, "end_ns", burst->time.end_ns);
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
}

void lab_write_truth(struct hb_json_writer *json, const struct lab_run *run)
{
	const struct lab_options *options = run->options;
	struct hb_range window = { run->calls.items[0].task.start_ns,
				   HB_LAST(&run->calls)->task.end_ns };

	json->indented_depth = 2;
	hb_json_open_object(json, NULL);
	hb_json_put_integer(json, "schema", 1);
	hb_json_put_string(json, "scenario", options->scenario->name);
	hb_json_put_integer(json, "rank", options->rank);
	hb_json_put_integer(json, "device", options->device);
	hb_json_put_integer(json, "seed", options->seed);
	put_verdict(json, run);

	hb_json_put_integer(json, "profile_offset_ns", lab_profile_offset_ns(run));
	hb_json_put_integer(json, "start_ns", window.start_ns);
	hb_json_put_integer(json, "span_ns", hb_range_ns(window));
	hb_json_put_integer(json, "free_ns", free_ns_of(run, 0, run->calls.nr));
	hb_json_put_integer(json, "planted_free_ns", free_ns_during_bursts(run));
	hb_json_open_array(json, "step_free_ns");
	for (size_t step = 0; step < run->steps.nr; step++)
		hb_json_put_integer(json, NULL, free_ns_of(run, step * run->nr_ops, run->nr_ops));
	hb_json_close_array(json);

	put_threads(json, run);
	put_bursts(json, run);
	hb_json_close_object(json);
}
