#include "analyze/report/advice_json.h"
#include "analyze/report/cluster.h"
#include "analyze/report/report.h"
#include "analyze/report/sentence.h"
#include "analyze/roles.h"
#include "core/json_writer.h"

static int64_t known_id(int32_t id)
{
	return id > 0 ? id : HB_UNKNOWN;
}

static void put_party_members(struct hb_json_writer *json, const struct hb_job *job,
			      const struct hb_party *party)
{
	const struct hb_thread *thread =
		party->thread == HB_NONE ? NULL : &job->trace->threads.items[party->thread];

	hb_json_put_integer(json, "tid", party->tid);
	hb_json_put_string(json, "name", party->name);
	hb_json_put_integer(json, "ns_tid", party->ns_tid);
	hb_json_put_integer(json, "pid", thread ? known_id(thread->pid) : HB_UNKNOWN);
	hb_json_put_string(json, "role", hb_role_name(party->role));
}

static void put_party(struct hb_json_writer *json, const char *key, const struct hb_job *job,
		      const struct hb_party *party)
{
	if (!party->name) {
		hb_json_put_null(json, key);
		return;
	}
	hb_json_open_object(json, key);
	put_party_members(json, job, party);
	hb_json_close_object(json);
}

static void put_culprit(struct hb_json_writer *json, const struct hb_job *job,
			const struct hb_finding *finding)
{
	if (!finding->culprit.name) {
		hb_json_put_null(json, "culprit");
		return;
	}
	hb_json_open_object(json, "culprit");
	put_party_members(json, job, &finding->culprit);
	hb_json_put_string(json, "work", finding->culprit.work);
	hb_json_put_integer(json, "irq", finding->culprit.irq);
	hb_json_put_string(json, "cgroup", finding->cgroup);
	put_party(json, "parent", job, &finding->parent);
	hb_json_open_array(json, "tids");
	HB_EACH(thread, &finding->culprit_threads)
		hb_json_put_integer(json, NULL, job->trace->threads.items[*thread].tid);
	hb_json_close_array(json);
	hb_json_close_object(json);
}

/* @device is NULL with a trace alone. */
static void put_prediction(struct hb_json_writer *json, const struct hb_device_report *device,
			   struct hb_gain gain)
{
	hb_json_put_integer(json, "recoverable_ns", device ? gain.span_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "own_recoverable_ns",
			    device ? gain.span_ns + gain.wait_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "predicted_free_ns",
			    device ? hb_free_after(device, gain) : HB_UNKNOWN);
	hb_json_put_integer(json, "predicted_span_ns",
			    device ? device->span_ns - gain.span_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "predicted_step_ns",
			    device ? hb_step_ns(device, gain) : HB_UNKNOWN);
}

static void put_bubble_members(struct hb_json_writer *json, const struct hb_job *job,
			       const struct hb_device_report *device,
			       const struct hb_bubble *bubble)
{
	hb_json_put_integer(json, "bubble", bubble->number);
	hb_json_put_integer(json, "start_ns", bubble->range.start_ns);
	hb_json_put_integer(json, "viewer_ns", hb_viewer_ns(job, device, bubble->range.start_ns));
	hb_json_put_integer(json, "duration_ns", hb_range_ns(bubble->range));
}

static void put_device(struct hb_json_writer *json, const struct hb_job *job,
		       const struct hb_device_report *device)
{
	const struct hb_profile *profile = device->profile;

	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "host", hb_host_of(job, device));
	hb_json_put_integer(json, "rank", profile->rank);
	hb_json_put_integer(json, "device", profile->devices.items[device->device].id);
	hb_json_put_string(json, "profile", profile->path);
	hb_json_put_integer(json, "span_ns", device->span_ns);
	hb_json_put_integer(json, "computing_ns", device->computing_ns);
	hb_json_put_integer(json, "communication_ns", device->communication_ns);
	hb_json_put_integer(json, "exposed_communication_ns", device->exposed_communication_ns);
	hb_json_put_integer(json, "exposed_copy_ns", device->exposed_copy_ns);
	hb_json_put_integer(json, "free_ns", device->free_ns);
	hb_json_put_integer(json, "bubbles", (int64_t)device->bubbles.nr);

	hb_json_open_object(json, "causes");
	for (int cause = 0; cause < HB_NR_CAUSES; cause++) {
		if (device->causes_ns[cause] > 0)
			hb_json_put_integer(json, hb_cause_name(cause), device->causes_ns[cause]);
	}
	hb_json_close_object(json);

	hb_json_open_object(json, "unknown");
	for (int spot = 0; spot < HB_NR_BLIND_SPOTS; spot++) {
		if (device->unknown_ns[spot] > 0)
			hb_json_put_integer(json, hb_blind_spot_name(spot),
					    device->unknown_ns[spot]);
	}
	hb_json_close_object(json);

	hb_json_put_bool(json, "host_bound", hb_is_host_bound(device));
	hb_json_put_bool(json, "has_peers", hb_has_peers(device));
	hb_json_put_integer(json, "replayed_span_ns", device->replayed_span_ns);
	hb_json_put_integer(json, "step_ns", hb_step_ns(device, (struct hb_gain){ 0 }));
	put_prediction(json, device, device->gain);
	hb_json_open_array(json, "steps");
	HB_EACH(step, &device->steps) {
		hb_json_open_object(json, NULL);
		hb_json_put_integer(json, "step", step->number);
		hb_json_put_integer(json, "span_ns", hb_range_ns(step->range));
		hb_json_put_integer(json, "free_ns", step->free_ns);
		hb_json_put_integer(json, "period_ns", hb_period_ns(device, step));
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
	hb_json_open_array(json, "slices");
	for (int i = 0; i < HB_NR_SLICES; i++) {
		hb_json_open_object(json, NULL);
		hb_json_put_integer(json, "span_ns", hb_range_ns(hb_slice_of(device, i)));
		hb_json_put_integer(json, "free_ns", hb_free_in(device, hb_slice_of(device, i)));
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
	hb_json_close_object(json);
}

static int put_finding(struct hb_json_writer *json, const struct hb_job *job,
		       const struct hb_report *report, const struct hb_finding *finding)
{
	const struct hb_device_report *device =
		finding->device == HB_NONE ? NULL : &report->devices.items[finding->device];

	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "cause", hb_cause_name(finding->cause));
	hb_json_put_integer(json, "rank", device ? device->profile->rank : HB_UNKNOWN);
	hb_json_put_integer(json, "device",
			    device ? device->profile->devices.items[device->device].id
				   : HB_UNKNOWN);
	put_party(json, "victim", job, &finding->victim);
	put_culprit(json, job, finding);
	hb_json_put_string(json, "op", finding->op);
	hb_json_open_array(json, "cpus");
	HB_EACH_CPU(cpu, &finding->cpus)
		hb_json_put_integer(json, NULL, cpu);
	hb_json_close_array(json);
	hb_json_put_integer(json, "count", finding->count);
	hb_json_put_integer(json, "free_ns", device ? finding->cost_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "delay_ns", device ? HB_UNKNOWN : finding->cost_ns);
	put_prediction(json, device, finding->gain);
	hb_json_put_bool(json, "replayed", finding->is_replayed);
	hb_json_put_integer(json, "joint_recoverable_ns",
			    finding->joint_gain_ns > 0 ? finding->joint_gain_ns : HB_UNKNOWN);
	hb_json_put_integer(json, "sleeps_per_s", finding->sleeps_per_s);

	hb_json_open_array(json, "worst_bubbles");
	for (size_t i = 0; device && i < HB_MAX_WORST_BUBBLES && finding->worst_bubbles[i].ns > 0;
	     i++) {
		hb_json_open_object(json, NULL);
		put_bubble_members(json, job, device,
				   &device->bubbles.items[finding->worst_bubbles[i].bubble]);
		hb_json_put_integer(json, "free_ns", finding->worst_bubbles[i].ns);
		hb_json_close_object(json);
	}
	hb_json_close_array(json);

	hb_json_open_object(json, "worst");
	hb_json_put_integer(json, "start_ns", finding->worst.start_ns);
	hb_json_put_integer(json, "duration_ns", hb_range_ns(finding->worst));
	hb_json_close_object(json);
	hb_json_open_array(json, "chain");
	for (size_t i = 0; i < finding->chain_length; i++)
		put_party(json, NULL, job, &finding->chain[i]);
	hb_json_close_array(json);

	hb_json_put_string(json, "summary", hb_describe_finding(HB_ENGLISH, finding).text);
	HB_TRY(hb_json_put_advice(json, finding->advice,
				  (const char *const *)finding->commands.items,
				  finding->commands.nr));
	hb_json_open_array(json, "commands");
	HB_EACH(command, &finding->commands)
		hb_json_put_string(json, NULL, *command);
	hb_json_close_array(json);
	hb_json_close_object(json);
	return 0;
}

static void put_bad_bindings(struct hb_json_writer *json, const struct hb_plan *plan)
{
	hb_json_open_array(json, "bad_bindings");
	HB_EACH(note, &plan->notes) {
		if (!hb_is_bad_binding(note))
			continue;
		hb_json_open_object(json, NULL);
		hb_json_put_string(json, "kind", hb_note_kind_names[note->kind]);
		hb_json_put_integer(json, "rank", note->rank);
		hb_json_put_string(json, "text", note->text);
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
}

static void put_trace(struct hb_json_writer *json, const struct hb_job *job,
		      const struct hb_report *report)
{
	const struct hb_trace *trace = job->trace;

	if (!trace) {
		hb_json_put_null(json, "trace");
		return;
	}
	hb_json_open_object(json, "trace");
	hb_json_put_string(json, "path", trace->path);
	hb_json_put_string(json, "host", trace->snapshot ? trace->snapshot->host_name : NULL);
	hb_json_put_integer(json, "first_ns", trace->range.start_ns);
	hb_json_put_integer(json, "last_ns", trace->range.end_ns);
	hb_json_put_integer(json, "cpus", hb_cpuset_count(&trace->cpus));
	hb_json_put_integer(json, "events", trace->nr_events);
	hb_json_put_integer(json, "switches", trace->nr_switches);
	hb_json_put_integer(json, "lost_events",
			    trace->nr_lost_events || !trace->nr_loss_gaps ? trace->nr_lost_events
									  : HB_UNKNOWN);
	hb_json_open_array(json, "threads");
	HB_EACH(party, &report->dispatchers) {
		const struct hb_thread *thread = &trace->threads.items[party->thread];

		hb_json_open_object(json, NULL);
		put_party_members(json, job, party);
		hb_json_put_integer(json, "running_ns", thread->running_ns);
		hb_json_put_integer(json, "runnable_ns", thread->runnable_ns);
		hb_json_put_integer(json, "sleeping_ns", thread->sleeping_ns);
		hb_json_close_object(json);
	}
	hb_json_close_array(json);
	hb_json_close_object(json);
}

int hb_report_write_json(const struct hb_job *job, const struct hb_report *report,
			 const struct hb_cluster *cluster, FILE *out)
{
	struct hb_json_writer json = { .file = out, .indented_depth = 3 };

	hb_json_open_object(&json, NULL);
	hb_json_put_integer(&json, "schema", HB_REPORT_VERSION);
	hb_json_open_array(&json, "devices");
	HB_EACH(device, &report->devices)
		put_device(&json, job, device);
	hb_json_close_array(&json);

	hb_json_open_array(&json, "findings");
	HB_EACH(finding, &report->findings)
		HB_TRY(put_finding(&json, job, report, finding));
	hb_json_close_array(&json);

	hb_cluster_put_json(cluster, &json);
	put_bad_bindings(&json, &report->plan);
	put_trace(&json, job, report);

	hb_json_put_bool(&json, "incomplete", job->warnings.is_profile_incomplete);
	hb_json_put_warnings(&json, &job->warnings);
	hb_json_close_object(&json);
	return 0;
}

static void put_hop(struct hb_json_writer *json, const struct hb_job *job,
		    const struct hb_device_report *device, const struct hb_hop *hop)
{
	struct hb_party holder =
		hb_party_of(job, device->profile, (struct hb_actor){ hop->lane, hop->thread });

	hb_json_open_object(json, NULL);
	hb_json_put_integer(json, "start_ns", hop->range.start_ns);
	hb_json_put_integer(json, "duration_ns", hb_range_ns(hop->range));
	hb_json_put_string(json, "cause", hb_cause_name(hop->cause));
	put_party(json, "thread", job, &holder);
	hb_json_put_string(json, "victim", hop->victim);
	hb_json_put_string(json, "culprit", hop->culprit);
	hb_json_put_string(json, "op", hop->op);
	hb_json_put_integer(json, "cpu", hop->cpu == HB_UNKNOWN_CPU ? HB_UNKNOWN : hop->cpu);
	hb_json_close_object(json);
}

void hb_report_write_bubble_json(const struct hb_job *job, const struct hb_report *report,
				 int64_t number, FILE *out)
{
	struct hb_json_writer json = { .file = out, .indented_depth = 2 };
	const struct hb_device_report *device;
	const struct hb_bubble *bubble = hb_report_bubble(report, number, &device);

	hb_json_open_object(&json, NULL);
	hb_json_put_integer(&json, "schema", HB_REPORT_VERSION);
	hb_json_put_integer(&json, "rank", device->profile->rank);
	hb_json_put_integer(&json, "device", device->profile->devices.items[device->device].id);
	put_bubble_members(&json, job, device, bubble);
	hb_json_put_string(&json, "cause", hb_cause_name(bubble->cause));
	hb_json_open_array(&json, "parts");
	for (size_t i = 0; i < bubble->nr_hops; i++)
		put_hop(&json, job, device, &device->hops.items[bubble->first_hop + i]);
	hb_json_close_array(&json);
	hb_json_close_object(&json);
}
