/* Where a device's Free went. */
#include "analyze/report/page.h"

#include <inttypes.h>

/* What fits a screen; --json has the rest. */
#define MAX_CAUSES 6
#define MAX_LISTED_STEPS 5

static void print_causes(const struct hb_page *page, const struct hb_device_report *device)
{
	int64_t left_ns[HB_NR_CAUSES];
	int64_t rest_ns = device->free_ns;
	int64_t negligible_ns = device->free_ns / 2000; /* would print as 0.0% */

	memcpy(left_ns, device->causes_ns, sizeof(left_ns));
	for (int row = 0; row < MAX_CAUSES && rest_ns > negligible_ns; row++) {
		enum hb_cause largest = hb_largest_cause(left_ns);

		hb_print_row(page, 2, hb_cause_name(largest), left_ns[largest], device->free_ns, 0);
		rest_ns -= left_ns[largest];
		left_ns[largest] = 0;
	}
	if (rest_ns > negligible_ns)
		hb_print_row(page, 2, "other causes", rest_ns, device->free_ns, 0);
	hb_print_row(page, 2, "Free", device->free_ns, device->free_ns,
		     (int64_t)device->bubbles.nr);
}

static void print_steps(const struct hb_page *page, const struct hb_device_report *device)
{
	const struct hb_step *least = device->steps.items;
	const struct hb_step *most = device->steps.items;
	int64_t between_ns = device->free_ns;

	if (device->steps.nr < 2)
		return;
	fputs("  Free by step:", page->out);
	HB_EACH(step, &device->steps) {
		between_ns -= step->free_ns;
		least = step->free_ns < least->free_ns ? step : least;
		most = step->free_ns > most->free_ns ? step : most;
		if (device->steps.nr <= MAX_LISTED_STEPS)
			fprintf(page->out, "%s #%" PRId64 " %s",
				step == device->steps.items ? "" : ",", hb_max(step->number, 0),
				hb_duration(step->free_ns).text);
	}
	if (device->steps.nr > MAX_LISTED_STEPS)
		fprintf(page->out, " from %s (#%" PRId64 ") to %s (#%" PRId64 ") over %zu steps",
			hb_duration(least->free_ns).text, hb_max(least->number, 0),
			hb_duration(most->free_ns).text, hb_max(most->number, 0), device->steps.nr);
	if (between_ns > device->free_ns / 20)
		fprintf(page->out, "; %s between steps", hb_duration(between_ns).text);
	fputc('\n', page->out);
}

static const char *const blind_spots[HB_NR_BLIND_SPOTS] = {
	[HB_BLIND_LOST_EVENTS] = "events were lost; record with a larger buffer",
	[HB_BLIND_OUTSIDE_TRACE] = "it lies outside the trace; record for longer",
	[HB_BLIND_OFF_RECORD] = "a thread ran where the trace does not show it; record all CPUs",
	[HB_BLIND_UNMATCHED_THREAD] = "a thread of the profile is not in the trace",
	[HB_BLIND_WAKER] = "the trace does not show what a sleep was for",
	[HB_BLIND_KERNEL_THREAD] = "a thread waited for a kernel thread's work",
	[HB_BLIND_IDLE_CPU] = "a thread was runnable beside an idle CPU, as under a quota",
	[HB_BLIND_NO_LAUNCH] = "the profile has no launch for a task",
	[HB_BLIND_NO_ENQUEUE] = "the profile has no enqueue for a dequeue",
	[HB_BLIND_DEVICE_CLOCK] = "the device's clock may be off",
	[HB_BLIND_GRAPH_GAP] =
		"graphs have long gaps, so the profile may lack some of their kernels",
};

static void print_reach(const struct hb_page *page, const struct hb_device_report *device)
{
	int64_t unknown_ns = device->causes_ns[HB_CAUSE_UNKNOWN];
	int64_t untraced_ns = device->causes_ns[HB_CAUSE_HOST];

	fprintf(page->out, "  Unknown: %s of Free.", hb_percent(unknown_ns, device->free_ns).text);
	if (untraced_ns > 0)
		fprintf(page->out, " For another %s ('host'), only a trace can give the reason.",
			hb_percent(untraced_ns, device->free_ns).text);
	fputc('\n', page->out);
	for (int spot = 0; spot < HB_NR_BLIND_SPOTS; spot++) {
		int64_t ns = device->unknown_ns[spot];
		bool wants_stacks = (spot == HB_BLIND_WAKER || spot == HB_BLIND_KERNEL_THREAD) &&
				    ns > 0 && !page->job->trace->has_stacks;

		if (ns > unknown_ns / 10 && ns > device->free_ns / 2000)
			fprintf(page->out, "    %6s: %s%s\n", hb_percent(ns, device->free_ns).text,
				blind_spots[spot], wants_stacks ? "; record with --stacks" : "");
	}
}

static void explain_kept_syncs(const struct hb_page *page, const struct hb_device_report *device)
{
	if (device->causes_ns[HB_CAUSE_SYNC] <= device->free_ns / 10 || !hb_is_host_bound(device) ||
	    hb_has_finding(page, device, HB_CAUSE_SYNC))
		return;
	hb_paragraph(
		page, 2,
		"'sync' has no fix here: it ends a step, %sor little would come back without it.",
		device->profile->devices.nr > 1 ? "waits for another device of the process, " : "");
}

void hb_print_breakdown(const struct hb_page *page, const struct hb_device_report *device)
{
	fprintf(page->out, "\nWhere the Free of %s went, in a span of %s:\n",
		hb_device_title(device).text, hb_duration(device->span_ns).text);
	print_causes(page, device);
	explain_kept_syncs(page, device);
	print_steps(page, device);
	if (device->free_ns > 0)
		print_reach(page, device);
}
