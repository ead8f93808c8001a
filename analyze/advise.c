#include "analyze/advise.h"
#include "analyze/advice.h"
#include "analyze/blame.h"
#include "analyze/bubbles.h"
#include "analyze/delays.h"
#include "analyze/drift.h"
#include "analyze/queue.h"
#include "core/parallel.h"
#include "core/progress.h"

static int blame_bubbles(struct hb_walk *walk, struct hb_ledger *ledger,
			 struct hb_device_report *device)
{
	for (uint32_t i = (uint32_t)device->bubbles.nr; i-- > 0;) {
		HB_TRY(hb_blame_bubble(walk, device->device, &device->bubbles.items[i]));
		HB_TRY(hb_ledger_close_bubble(ledger, device, i));
	}
	hb_settle_drift(device);
	return 0;
}

static int blame_device(struct hb_job *job, struct hb_activities *activities,
			const struct hb_cure *cure, struct hb_report *report)
{
	struct hb_device_report *device = HB_LAST(&report->devices);
	struct hb_ledger ledger = { .job = job,
				    .profile = device->profile,
				    .keeps_hops = report->for_drawing };
	struct hb_walk walk = {
		.job = job,
		.profile = device->profile,
		.activities = activities,
		.sink = hb_ledger_sink(&ledger),
		.is_traced = device->is_traced,
		.may_lack_graph_nodes = hb_may_lack_graph_nodes(device),
	};
	int status = blame_bubbles(&walk, &ledger, device);

	if (status == 0)
		status = hb_price_accounts(&walk, &ledger, cure, report);
	hb_ledger_free(&ledger);
	return status;
}

static int prepare(struct hb_job *job, struct hb_activities *activities)
{
	HB_TRY(hb_activities_build(activities));
	HB_TRY(hb_find_queues(job, activities));
	HB_TRY(hb_find_full_streams(activities));
	HB_TRY(hb_find_syncs(activities));
	return hb_find_turns(activities);
}

/* Adds the device at @index to the report, unless it has no tasks. */
static int analyze_device(struct hb_job *job, struct hb_activities *activities, uint32_t index,
			  const struct hb_cure *cure, struct hb_report *report)
{
	const struct hb_profile *profile = activities->profile;

	HB_TRY(HB_PUSH(&report->devices, (struct hb_device_report){
						 .profile = profile,
						 .device = index,
						 .is_traced = hb_job_traces(job, profile),
					 }));
	HB_TRY(hb_find_bubbles(HB_LAST(&report->devices)));
	if (HB_LAST(&report->devices)->span_ns == 0) {
		report->devices.nr--;
		return 0;
	}
	HB_TRY(hb_find_steps(HB_LAST(&report->devices), activities));
	hb_mark_drift(HB_LAST(&report->devices), activities, &job->warnings);
	return blame_device(job, activities, cure, report);
}

static int analyze_devices(struct hb_job *job, struct hb_activities *activities,
			   struct hb_report *report)
{
	const struct hb_profile *profile = activities->profile;
	size_t nr_before = report->devices.nr;

	HB_TRY(prepare(job, activities));
	for (uint32_t i = 0; i < profile->devices.nr; i++)
		HB_TRY(analyze_device(job, activities, i, NULL, report));
	if (report->devices.nr == nr_before && !profile->is_from_log)
		hb_warn(&job->warnings, "%s: has no device tasks, so no Free", profile->path);
	return 0;
}

int hb_price_cure(struct hb_job *job, const struct hb_device_report *device,
		  const struct hb_cure *cure, struct hb_gain *out)
{
	struct hb_activities activities = { .profile = device->profile };
	struct hb_report again = { 0 };
	int status = prepare(job, &activities);

	if (status == 0)
		status = analyze_device(job, &activities, device->device, cure, &again);
	*out = again.devices.nr > 0 ? again.devices.items[0].gain : (struct hb_gain){ 0 };
	hb_activities_free(&activities);
	hb_report_free(&again);
	return status;
}

static int add_dispatchers(struct hb_job *job, const struct hb_profile *profile,
			   struct hb_report *report)
{
	for (uint32_t i = 0; i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (hb_lane_dispatches(lane) && lane->thread != HB_NONE)
			HB_TRY(HB_PUSH(
				&report->dispatchers,
				hb_party_of(job, profile, (struct hb_actor){ i, lane->thread })));
	}
	return 0;
}

static bool may_leave_recording(const struct hb_trace *trace, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = trace->threads.items[thread].facts;
	struct hb_cpuset recorded;
	struct hb_cpuset mask;

	if (!facts || !hb_cpuset_parse(facts->cpus, &mask) ||
	    !hb_cpuset_parse(trace->snapshot->recorded_cpus, &recorded))
		return false;
	mask = hb_cpuset_without(&mask, &recorded);
	HB_EACH_CPU(cpu, &mask) {
		if (hb_snapshot_cpu(trace->snapshot, cpu))
			return true;
	}
	return false;
}

static void warn_of_blind_spots(struct hb_job *job, const struct hb_report *report)
{
	const struct hb_trace *trace = job->trace;

	HB_EACH(device, &report->devices) {
		int64_t outside_ns = 0;

		for (size_t i = 0; device->is_traced && i < device->bubbles.nr; i++) {
			struct hb_range range = device->bubbles.items[i].range;

			outside_ns += hb_range_ns(range) -
				      hb_max(hb_range_ns(hb_range_clip(range, trace->range)), 0);
		}
		if (outside_ns > device->free_ns / 100)
			hb_warn(&job->warnings,
				"%s: %s of its Free lies outside the trace, which cannot explain "
				"it; "
				"start recording before the profiler, and stop after it",
				device->profile->path,
				hb_percent(outside_ns, device->free_ns).text);
	}
	HB_EACH(party, &report->dispatchers) {
		const struct hb_snapshot_thread *facts =
			trace->threads.items[party->thread].inherited;

		if (party->role && facts &&
		    hb_snapshot_was_throttled(trace->snapshot, facts->cgroup))
			hb_warn(&job->warnings,
				"cgroup %s ran out of CPU quota during the recording; on a busy "
				"CPU that "
				"looks like preemption, so raise the quota before you bind "
				"anything",
				facts->cgroup);
		if (party->role && may_leave_recording(trace, party->thread))
			hb_warn(&job->warnings,
				"%s may run on CPUs that were not recorded, where the trace cannot "
				"follow it; record without --cpu",
				party->name);
	}
}

/* Ranks are analysed at once, each into a report and warnings of its own. */
struct rank_work {
	struct hb_job job; /* borrows all but its warnings */
	struct hb_report report;
};

/* A look-up moves a track's cursor, so each rank needs its own. The marks are shared. */
static struct hb_timeline *copy_cursors(const struct hb_timeline *timeline)
{
	size_t threads_bytes = timeline->threads.nr * sizeof(*timeline->threads.items);
	struct hb_timeline *copy = malloc(sizeof(*copy) + threads_bytes);

	if (!copy)
		return NULL;
	*copy = *timeline;
	copy->threads.items = memcpy(copy + 1, timeline->threads.items, threads_bytes);
	return copy;
}

static int analyze_rank(void *ranks, size_t index)
{
	struct rank_work *rank = (struct rank_work *)ranks + index;
	struct hb_job *job = &rank->job;
	struct hb_activities activities = { .profile = job->profiles.items[index] };

	if (job->timeline && !(job->timeline = copy_cursors(job->timeline)))
		return -ENOMEM;

	int status = analyze_devices(job, &activities, &rank->report);
	hb_activities_free(&activities);
	free(job->timeline);
	hb_progress_add_item();
	return status;
}

static int move_results(struct hb_report *from, struct hb_report *to)
{
	HB_TRY(HB_RESERVE(&to->devices, to->devices.nr + from->devices.nr));
	HB_TRY(HB_RESERVE(&to->findings, to->findings.nr + from->findings.nr));
	HB_EACH(finding, &from->findings) {
		finding->device += (uint32_t)to->devices.nr;
		to->findings.items[to->findings.nr++] = *finding;
	}
	HB_EACH(device, &from->devices)
		to->devices.items[to->devices.nr++] = *device;
	from->findings.nr = from->devices.nr = 0;
	return 0;
}

static int analyze_ranks(struct hb_job *job, struct hb_report *report)
{
	struct rank_work *ranks = calloc(job->profiles.nr + 1, sizeof(*ranks));

	if (!ranks)
		return -ENOMEM;
	for (size_t i = 0; i < job->profiles.nr; i++) {
		ranks[i].job = *job;
		ranks[i].job.warnings = (struct hb_warnings){ 0 };
		ranks[i].report.for_drawing = report->for_drawing;
		ranks[i].report.for_peers = report->for_peers;
	}

	int status = hb_parallel_for(job->profiles.nr, analyze_rank, ranks);
	for (size_t i = 0; i < job->profiles.nr; i++) {
		hb_warnings_move(&ranks[i].job.warnings, &job->warnings);
		if (status == 0)
			status = move_results(&ranks[i].report, report);
		hb_report_free(&ranks[i].report);
	}
	free(ranks);
	return status;
}

int hb_analyze(struct hb_job *job, struct hb_report *report)
{
	HB_PROGRESS("analysing", .nr_items = job->profiles.nr);
	HB_TRY(analyze_ranks(job, report));
	HB_EACH(profile, &job->profiles)
		HB_TRY(add_dispatchers(job, *profile, report));
	if (job->profiles.nr == 0 && job->timeline)
		HB_TRY(hb_find_delays(job, report));
	HB_TRY(hb_number_bubbles(report));
	warn_of_blind_spots(job, report);

	hb_sort_findings(report);
	return 0;
}

int hb_advise(struct hb_job *job, const struct hb_plan_options *options, struct hb_report *report,
	      struct hb_error *err)
{
	HB_PROGRESS("analysing");
	HB_TRY(hb_analyze(job, report));
	if (job->profiles.nr > 0 && report->devices.nr == 0)
		return hb_fail(err, ENODATA,
			       "%s: has no device tasks; profile a run on an accelerator, with "
			       "device tracing on (in PyTorch, ProfilerActivity.NPU or CUDA), and "
			       "check that the export finished",
			       job->profiles.items[0]->path);
	if (job->timeline)
		HB_TRY(hb_make_plan(job, report, options));
	return hb_add_advice(job, report);
}
