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
		hb_print_row(page, 2, hb_word(page->lang, "other causes"), rest_ns, device->free_ns,
			     0);
	hb_print_row(page, 2, "Free", device->free_ns, device->free_ns,
		     (int64_t)device->bubbles.nr);
}

static void print_steps(const struct hb_page *page, const struct hb_device_report *device)
{
	const struct hb_step *least = device->steps.items;
	const struct hb_step *most = device->steps.items;
	int64_t between_ns = device->free_ns;
	struct hb_sentence steps = { "" };

	if (device->steps.nr < 2)
		return;
	HB_EACH(step, &device->steps) {
		between_ns -= step->free_ns;
		least = step->free_ns < least->free_ns ? step : least;
		most = step->free_ns > most->free_ns ? step : most;
		if (device->steps.nr <= MAX_LISTED_STEPS)
			steps = hb_add_item(page->lang, steps.text,
					    hb_label_of("#%" PRId64 " %s", hb_max(step->number, 0),
							hb_duration(step->free_ns).text)
						    .text);
	}
	if (device->steps.nr > MAX_LISTED_STEPS)
		steps = hb_tr(
			page->lang, "from %s (#%" PRId64 ") to %s (#%" PRId64 ") over %zu steps",
			hb_duration(least->free_ns).text, hb_max(least->number, 0),
			hb_duration(most->free_ns).text, hb_max(most->number, 0), device->steps.nr);
	if (between_ns > device->free_ns / 20)
		hb_line(page, 2, "Free by step: %s; %s between steps", steps.text,
			hb_duration(between_ns).text);
	else
		hb_line(page, 2, "Free by step: %s", steps.text);
}

void hb_print_reach(const struct hb_page *page, const struct hb_device_report *device)
{
	int64_t unknown_ns = device->causes_ns[HB_CAUSE_UNKNOWN];
	int64_t untraced_ns = device->causes_ns[HB_CAUSE_HOST];
	struct hb_label unknown = hb_percent(unknown_ns, device->free_ns);

	if (untraced_ns > 0)
		hb_line(page, 2,
			"Unknown: %s of Free. For another %s ('host'), only a trace can give the "
			"reason.",
			unknown.text, hb_percent(untraced_ns, device->free_ns).text);
	else
		hb_line(page, 2, "Unknown: %s of Free.", unknown.text);
	for (int spot = 0; spot < HB_NR_BLIND_SPOTS; spot++) {
		int64_t ns = device->unknown_ns[spot];

		if (ns > unknown_ns / 10 && ns > device->free_ns / 2000)
			hb_line(page, 4, "%6s: %s", hb_percent(ns, device->free_ns).text,
				hb_describe_blind_spot(page->lang, page->job, spot).text);
	}
}

void hb_explain_kept_syncs(const struct hb_page *page, const struct hb_device_report *device)
{
	if (device->causes_ns[HB_CAUSE_SYNC] <= device->free_ns / 10 || !hb_is_host_bound(device) ||
	    hb_has_finding(page, device, HB_CAUSE_SYNC))
		return;
	if (device->profile->devices.nr > 1)
		hb_paragraph(page, 2,
			     "'sync' has no fix here: it ends a step, waits for another device of "
			     "the process, or little would come back without it.");
	else
		hb_paragraph(page, 2,
			     "'sync' has no fix here: it ends a step, or little would come back "
			     "without it.");
}

void hb_print_breakdown(const struct hb_page *page, const struct hb_device_report *device)
{
	fputc('\n', page->out);
	hb_line(page, 0, "Where the Free of %s went, in a span of %s:",
		hb_device_title(page->lang, device).text, hb_duration(device->span_ns).text);
	print_causes(page, device);
	hb_explain_kept_syncs(page, device);
	print_steps(page, device);
	if (device->free_ns > 0)
		hb_print_reach(page, device);
}
