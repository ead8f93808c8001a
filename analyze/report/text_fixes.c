/* Findings, their advice, and what they would give back. */
#include "analyze/report/page.h"

#include <inttypes.h>

/* What fits a screen; --json has the rest. */
#define MAX_FIXES 3
#define MAX_GAINS 6
#define LABEL_WIDTH 68
/* A later finding that moves nothing is spelt out if it has a fifth of the first one's gain. */
#define NOTABLE_DIVISOR 5

static void print_worst(const struct hb_page *page, const struct hb_finding *finding)
{
	const struct hb_device_report *device = hb_device_of(page, finding);
	struct hb_sentence bubbles = { "" };

	if (finding->worst_bubbles[0].ns == 0) {
		if (hb_range_ns(finding->worst) > 0)
			hb_line(page, 2, "Longest: %s at %s.",
				hb_duration(hb_range_ns(finding->worst)).text,
				hb_viewer_time(page->job, device, finding->worst.start_ns).text);
		return;
	}
	for (size_t i = 0; i < HB_MAX_WORST_BUBBLES && finding->worst_bubbles[i].ns > 0; i++) {
		const struct hb_bubble *bubble =
			&device->bubbles.items[finding->worst_bubbles[i].bubble];

		bubbles = hb_add_item(
			page->lang, bubbles.text,
			hb_tr(page->lang, "#%" PRIu32 " at %s", bubble->number,
			      hb_viewer_time(page->job, device, bubble->range.start_ns).text)
				.text);
	}
	hb_line(page, 2, "Worst bubbles: %s.", bubbles.text);
}

void hb_print_remedy(const struct hb_page *page, const struct hb_finding *finding)
{
	hb_paragraph(page, 2, "%s", hb_describe_chain(page->lang, finding).text);
	hb_paragraph(page, 2, "%s", hb_describe_origin(page->lang, finding).text);
	if (finding->joint_gain_ns > 0)
		hb_paragraph(page, 2, "This fix pays mainly together with the others.");
	hb_paragraph(page, 2, "%s", hb_retell(page->lang, finding->advice).text);
	HB_EACH(command, &finding->commands)
		hb_command(page, *command);
}

static void print_finding(const struct hb_page *page, const struct hb_finding *finding,
			  bool with_verdict)
{
	/* One line, however long, so that it can be quoted and searched for. */
	hb_line(page, 0, "%s",
		hb_join(hb_verdict_of(page->lang, with_verdict ? hb_device_of(page, finding) : NULL)
				.text,
			hb_describe_finding(page->lang, finding).text)
			.text);
	hb_print_remedy(page, finding);
	print_worst(page, finding);
}

bool hb_has_stale_ids(const struct hb_page *page, const struct hb_finding *finding)
{
	if (finding->commands.nr == 0 || !finding->culprit.name)
		return false;

	const struct hb_thread *threads = page->job->trace->threads.items;
	bool is_culprit_gone = finding->culprit_threads.nr == 1 &&
			       threads[finding->culprit.thread].died_ns != HB_UNKNOWN;
	return is_culprit_gone || threads[finding->victim.thread].died_ns != HB_UNKNOWN;
}

bool hb_is_notable(const struct hb_page *page, const struct hb_finding *finding)
{
	const struct hb_finding *first = page->report->findings.items;

	/* The moves of one report depend on each other. */
	if (finding == first || (finding->commands.nr > 0 && finding->culprit.name))
		return true;
	for (const struct hb_finding *earlier = first; earlier < finding; earlier++) {
		/* Another device is introduced by its largest finding, or not at all. */
		if (earlier->cause == finding->cause ||
		    (earlier->device == finding->device && finding->device != first->device))
			return false;
	}
	return hb_max(finding->gain.span_ns, finding->joint_gain_ns) >
	       first->gain.span_ns / NOTABLE_DIVISOR;
}

void hb_print_fixes(const struct hb_page *page, const struct hb_device_report *introduced)
{
	bool has_stale_ids = false;
	int nr_printed = 0;

	HB_EACH(finding, &page->report->findings) {
		if (nr_printed == MAX_FIXES || !hb_is_notable(page, finding))
			continue;
		print_finding(page, finding, hb_device_of(page, finding) != introduced);
		introduced = hb_device_of(page, finding);
		has_stale_ids |= hb_has_stale_ids(page, finding);
		nr_printed++;
	}
	if (has_stale_ids)
		hb_paragraph(page, 2,
			     "Threads ended during the recording: use the ids of their next run.");
}

static void print_gain(const struct hb_page *page, const struct hb_device_report *device,
		       const char *label, struct hb_gain gain, const char *mark)
{
	struct hb_sentence cut;

	if (hb_columns(label) > LABEL_WIDTH) {
		snprintf(cut.text, sizeof(cut.text), "%.*s...", (int)hb_fit(label, LABEL_WIDTH - 3),
			 label);
		label = cut.text;
	}
	fprintf(page->out, "  %*s %8s%1s %6s", HB_PADDED(-LABEL_WIDTH, label),
		gain.span_ns > 0 ? hb_duration(gain.span_ns).text : "", mark,
		hb_percent(hb_free_after(device, gain), device->span_ns - gain.span_ns).text);
	if (device->steps.nr > 0)
		fprintf(page->out, " %8s", hb_duration(hb_step_ns(device, gain)).text);
	fputc('\n', page->out);
}

static bool has_namesake(const struct hb_page *page, const struct hb_finding *finding)
{
	HB_EACH(other, &page->report->findings) {
		if (other->device == finding->device && other->victim.tid != finding->victim.tid &&
		    other->cause == finding->cause &&
		    strcmp(hb_finding_title(page->lang, other).text,
			   hb_finding_title(page->lang, finding).text) == 0)
			return true;
	}
	return false;
}

const char *hb_gain_mark(const struct hb_finding *finding)
{
	return !finding->is_replayed ? "*" : finding->joint_gain_ns > 0 ? "+" : "";
}

static void print_row(const struct hb_page *page, const struct hb_device_report *device,
		      const struct hb_finding *finding)
{
	struct hb_sentence label = hb_tr(page->lang, "%-12s %s", hb_cause_name(finding->cause),
					 hb_finding_title(page->lang, finding).text);

	if (has_namesake(page, finding))
		label = hb_tr(page->lang, "%s (victim %" PRId64 ")", label.text,
			      finding->victim.tid);
	print_gain(page, device, label.text, finding->gain, hb_gain_mark(finding));
}

void hb_print_gain_notes(const struct hb_page *page, const struct hb_device_report *device,
			 struct hb_gain_notes notes)
{
	int64_t sum_ns = 0;

	HB_EACH(finding, &page->report->findings) {
		if (hb_device_of(page, finding) == device && finding->is_replayed)
			sum_ns += finding->gain.span_ns;
	}
	if (notes.has_own_work)
		hb_paragraph(page, 2,
			     "* The job's own work: not replayed, but priced at the Free charged "
			     "to it.");
	if (notes.has_joint_fix)
		hb_paragraph(page, 2, "+ Pays mainly together with the other fixes.");
	else if (!device->is_among_peers && device->gain.span_ns > sum_ns + sum_ns / 5)
		hb_paragraph(page, 2,
			     "These faults hide each other, so all fixes give back more than their "
			     "sum.");
	if (device->is_among_peers && page->cluster->missing_ranks.nr == 0) {
		if (hb_gains_with_peers(device))
			hb_paragraph(page, 2,
				     "A replayed gain is the whole job's, and 'all fixes' includes "
				     "the fixes of the other ranks.");
	} else if (hb_has_peers(device)) {
		hb_paragraph(page, 2,
			     "These gains are upper bounds: at its collectives, this device also "
			     "has to wait for its peers.");
	}
}

void hb_print_gains(const struct hb_page *page, const struct hb_device_report *device)
{
	uint32_t index = (uint32_t)(device - page->report->devices.items);
	int nr_rows = 0;
	int nr_replayed = 0;
	struct hb_gain_notes notes = { 0 };

	HB_EACH(finding, &page->report->findings) {
		if (finding->device != index)
			continue;
		if (nr_rows == 0) {
			fprintf(page->out, "\n%*s %*s  %6s%*s\n",
				HB_PADDED(-LABEL_WIDTH - 2,
					  hb_word(page->lang, "What each fix would give back:")),
				HB_PADDED(8, hb_word(page->lang, "Gain")), "Free",
				HB_PADDED(device->steps.nr > 0 ? 9 : 0,
					  device->steps.nr > 0 ? hb_word(page->lang, "Step") : ""));
			print_gain(page, device, hb_word(page->lang, "as recorded"),
				   (struct hb_gain){ 0 }, "");
		}
		nr_replayed += finding->is_replayed;
		if (nr_rows++ >= MAX_GAINS)
			continue;
		print_row(page, device, finding);
		notes.has_own_work |= !finding->is_replayed;
		notes.has_joint_fix |= finding->joint_gain_ns > 0;
	}
	if (nr_rows > MAX_GAINS)
		hb_line(page, 2, "and %zu more; --json lists them", (size_t)(nr_rows - MAX_GAINS));
	if (nr_replayed > 1 || (nr_rows > 0 && hb_gains_with_peers(device)))
		print_gain(page, device,
			   hb_word(page->lang, nr_replayed < nr_rows
						       ? "all fixes but the job's own work"
						       : "all fixes"),
			   device->gain, "");
	if (nr_rows > 0)
		hb_print_gain_notes(page, device, notes);
}
