/* Each finding as a row with its gain, which unfolds to its fix. */
#include "analyze/report/cluster.h"
#include "analyze/report/html/sheet.h"

#include <inttypes.h>

#define FIRST_FINDINGS 6
#define MAX_FINDINGS 24
#define MAX_UNFOLDED 3
#define NR_FIGURES 3

struct row {
	enum hb_cause cause;
	struct hb_label owner; /* empty where there is one device */
	struct hb_sentence title;
	int64_t gain_ns;
	const char *mark;
	struct hb_label figures[NR_FIGURES - 1]; /* after the gain */
	bool is_unfolded;
};

static void put_line(struct hb_html *html, const char *class, const char *title, const char *first,
		     const char *second, const char *third)
{
	hb_put(html,
	       "<div class=\"finding-heads %s\"><span>%s</span><span class=n>%s</span>"
	       "<span class=n>%s</span><span class=n>%s</span></div>\n",
	       class, title, first, second, third);
}

static size_t nr_listed(size_t nr_findings)
{
	return nr_findings < MAX_FINDINGS ? nr_findings : MAX_FINDINGS;
}

static void fold_from(const struct hb_sheet *sheet, size_t index, size_t nr_findings)
{
	if (index == FIRST_FINDINGS)
		hb_html_open_fold(sheet->html, nr_listed(nr_findings) - FIRST_FINDINGS);
}

static void end_list(const struct hb_sheet *sheet, size_t nr_findings)
{
	hb_html_put_left_out(sheet->html, nr_findings - nr_listed(nr_findings));
	if (nr_findings > FIRST_FINDINGS)
		hb_html_close_fold(sheet->html);
}

static void open_row(const struct hb_sheet *sheet, const struct row *row, int64_t largest_ns)
{
	struct hb_html *html = sheet->html;

	hb_put(html, "<details class=finding%s><summary><span class=title>",
	       row->is_unfolded ? " open" : "");
	hb_put_cause(html, &sheet->palette, row->cause);
	if (row->owner.text[0])
		hb_put(html, " &middot; %s", row->owner.text);
	hb_put(html, " &middot; %s</span>", row->title.text);
	hb_put_bar(html, sheet->palette.classes[row->cause],
		   (double)row->gain_ns / (double)hb_max(largest_ns, 1));
	hb_put(html,
	       "<b class=n>%s%s</b><span class=n>%s</span><span class=n>%s</span></summary>\n<div>",
	       row->gain_ns > 0 ? hb_duration(row->gain_ns).text : "0", row->mark,
	       row->figures[0].text, row->figures[1].text);
}

static void close_row(const struct hb_sheet *sheet)
{
	hb_end_prose(sheet);
	hb_put(sheet->html, "</div></details>\n");
}

static struct hb_label time_or_blank(int64_t ns)
{
	return ns == HB_UNKNOWN ? (struct hb_label){ "" } : hb_duration(ns);
}

static struct hb_label free_after(const struct hb_device_report *device, struct hb_gain gain)
{
	return hb_percent(hb_free_after(device, gain), device->span_ns - gain.span_ns);
}

static void put_place(const struct hb_sheet *sheet, struct hb_label id, const char *text)
{
	if (id.text[0])
		hb_put(sheet->html, " <a href=#%s>%s</a>", id.text, text);
	else
		hb_put(sheet->html, " %s", text);
}

static void put_worst(const struct hb_sheet *sheet, const struct hb_finding *finding)
{
	const struct hb_device_report *device = hb_device_of(&sheet->prose, finding);

	if (finding->worst_bubbles[0].ns == 0 && hb_range_ns(finding->worst) <= 0)
		return;
	hb_put(sheet->html, "<p class=note>%s",
	       finding->worst_bubbles[0].ns > 0 ? hb_word(sheet->lang, "Worst bubbles:")
						: hb_word(sheet->lang, "Longest:"));
	if (finding->worst_bubbles[0].ns == 0)
		put_place(sheet, hb_exhibit_id(sheet, NULL, finding),
			  hb_duration(hb_range_ns(finding->worst)).text);
	for (size_t i = 0; i < HB_MAX_WORST_BUBBLES && finding->worst_bubbles[i].ns > 0; i++) {
		const struct hb_bubble *bubble =
			&device->bubbles.items[finding->worst_bubbles[i].bubble];

		hb_put(sheet->html, "%s", i > 0 ? "," : "");
		put_place(sheet, hb_exhibit_id(sheet, bubble, NULL),
			  hb_label_of("#%" PRIu32 " (%s)", bubble->number,
				      hb_duration(hb_range_ns(bubble->range)).text)
				  .text);
	}
	hb_put(sheet->html, "</p>\n");
}

static int64_t worth_ns(const struct hb_finding *finding)
{
	return finding->device == HB_NONE ? finding->cost_ns : finding->gain.span_ns;
}

static void put_finding(const struct hb_sheet *sheet, const struct hb_finding *finding,
			bool is_unfolded)
{
	const struct hb_page *page = &sheet->prose;
	const struct hb_device_report *device = hb_device_of(page, finding);
	struct row row = { .cause = finding->cause,
			   .title = hb_finding_title(sheet->lang, finding),
			   .gain_ns = worth_ns(finding),
			   .mark = device ? hb_gain_mark(finding) : "",
			   .is_unfolded = is_unfolded };

	if (device) {
		row.figures[0] = free_after(device, finding->gain);
		row.figures[1] = time_or_blank(hb_step_ns(device, finding->gain));
	} else {
		row.figures[0] = hb_percent(finding->cost_ns, hb_range_ns(page->job->trace->range));
		row.figures[1] = hb_label_of("%" PRId64, finding->count);
	}
	if (page->report->devices.nr > 1)
		row.owner = hb_device_title(sheet->lang, device);
	open_row(sheet, &row, worth_ns(page->report->findings.items));
	hb_line(page, 2, "%s", hb_describe_finding(sheet->lang, finding).text);
	hb_print_remedy(page, finding);
	if (hb_has_stale_ids(page, finding))
		hb_line(page, 2,
			"Threads ended during the recording: use the ids of their next run.");
	hb_end_prose(sheet);
	put_worst(sheet, finding);
	close_row(sheet);
}

static void put_total(const struct hb_sheet *sheet, const char *title, struct hb_gain gain)
{
	const struct hb_device_report *device = sheet->device;

	put_line(sheet->html, "total",
		 hb_nr_members(sheet) > 1
			 ? hb_label_of("%s: %s", hb_device_title(sheet->lang, device).text, title)
				   .text
			 : title,
		 gain.span_ns > 0 ? hb_duration(gain.span_ns).text : "",
		 free_after(device, gain).text, time_or_blank(hb_step_ns(device, gain)).text);
}

static void put_host_findings(const struct hb_sheet *sheet)
{
	const struct hb_report *report = sheet->advice->report;
	const struct hb_device_report *device = sheet->device;
	struct hb_gain_notes notes = { 0 };
	size_t nr_unfolded = 0;
	size_t nr = 0;

	if (device) {
		put_line(sheet->html, "", hb_word(sheet->lang, "What each fix would give back:"),
			 hb_word(sheet->lang, "Gain"), "Free",
			 device->steps.nr > 0 ? hb_word(sheet->lang, "Step") : "");
		put_total(sheet, hb_word(sheet->lang, "as recorded"), (struct hb_gain){ 0 });
	} else {
		put_line(sheet->html, "", "", hb_word(sheet->lang, "Delay"),
			 hb_word(sheet->lang, "Share"), hb_word(sheet->lang, "Times"));
	}
	for (; nr < nr_listed(report->findings.nr); nr++) {
		const struct hb_finding *finding = &report->findings.items[nr];
		bool is_unfolded =
			nr_unfolded < MAX_UNFOLDED && hb_is_notable(&sheet->prose, finding);

		fold_from(sheet, nr, report->findings.nr);
		put_finding(sheet, finding, is_unfolded);
		nr_unfolded += is_unfolded;
		notes.has_own_work |= !finding->is_replayed;
		notes.has_joint_fix |= finding->joint_gain_ns > 0;
	}
	end_list(sheet, report->findings.nr);
	if (device && ((nr > 1 && device->gain.span_ns > 0) || hb_gains_with_peers(device)))
		put_total(sheet,
			  notes.has_own_work
				  ? hb_word(sheet->lang, "all fixes but the job's own work")
				  : hb_word(sheet->lang, "all fixes"),
			  device->gain);
	if (!device)
		return;
	hb_put(sheet->html, "<div class=note>");
	hb_print_gain_notes(&sheet->prose, device, notes);
	hb_put(sheet->html, "</div>\n");
}

static void put_job_findings(const struct hb_sheet *sheet)
{
	const struct hb_cluster *cluster = sheet->advice->cluster;
	bool has_bound = false;
	size_t nr = 0;

	put_line(sheet->html, "", hb_word(sheet->lang, "What each fix would give back:"),
		 hb_word(sheet->lang, "To the job"), hb_word(sheet->lang, "To its rank"),
		 cluster->step_ns == HB_UNKNOWN ? "" : hb_word(sheet->lang, "Step"));
	for (; nr < nr_listed(cluster->findings.nr); nr++) {
		const struct hb_job_finding *entry = &cluster->findings.items[nr];
		struct row row = {
			.cause = entry->brief->cause,
			.owner = hb_member_title(sheet->lang, hb_member_at(sheet, entry->member)),
			.gain_ns = entry->gain.span_ns,
			.mark = entry->gain.is_replayed ? "" : "*",
			.figures = { hb_duration(entry->brief->own_recoverable_ns),
				     time_or_blank(hb_job_step_ns(cluster, entry->gain.share)) },
			/* The verdict has the fix of a slow rank. */
			.is_unfolded = nr == 0 && cluster->slow.nr == 0,
		};

		row.title = hb_retell(sheet->lang, entry->brief->event);
		fold_from(sheet, nr, cluster->findings.nr);
		open_row(sheet, &row, cluster->findings.items[0].gain.span_ns);
		hb_print_job_finding(&sheet->prose, entry);
		close_row(sheet);
		has_bound |= !entry->gain.is_replayed;
	}
	end_list(sheet, cluster->findings.nr);
	if (has_bound)
		hb_put_note(sheet->html, "* At most: the job was not replayed with this fix.");
}

int hb_put_findings(const struct hb_sheet *sheet)
{
	if (sheet->advice->spans_hosts)
		put_job_findings(sheet);
	else
		put_host_findings(sheet);
	return 0;
}
