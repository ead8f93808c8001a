/* Chooses the bubbles or delays that get a timeline, and writes each. */
#include "analyze/report/html/scene.h"

#include <inttypes.h>

/* The rest are the longest bubbles, whatever their cause. */
#define MAX_FOR_FINDINGS 6
/* A finding gets a second timeline only for a tenth of the longest bubble, or more. */
#define SLIGHT_DIVISOR 10
#define MAX_PARTS 5
/* The first timelines may have more than their share, as long as the others keep a fair one. */
#define ALL_BYTES 2000000
#define MOST_BYTES 500000
#define LEAST_BYTES 100000

static void choose(struct hb_sheet *sheet, struct hb_exhibit exhibit, size_t limit)
{
	if (sheet->nr_exhibits < limit &&
	    !hb_exhibit_id(sheet, exhibit.bubble, exhibit.finding).text[0])
		sheet->exhibits[sheet->nr_exhibits++] = exhibit;
}

/* Of several hosts, the page looks at one device. */
static bool is_candidate(const struct hb_sheet *sheet, const struct hb_device_report *device)
{
	return !sheet->advice->spans_hosts || device == sheet->device;
}

static struct hb_exhibit longest_after(const struct hb_sheet *sheet, uint32_t number)
{
	struct hb_exhibit longest = { 0 };

	HB_EACH(device, &sheet->advice->report->devices) {
		if (!is_candidate(sheet, device))
			continue;
		HB_EACH(bubble, &device->bubbles) {
			if (bubble->number > number &&
			    (!longest.bubble || bubble->number < longest.bubble->number))
				longest = (struct hb_exhibit){ device, bubble, NULL };
		}
	}
	return longest;
}

static void choose_for_findings(struct hb_sheet *sheet)
{
	const struct hb_bubble *longest = longest_after(sheet, 0).bubble;
	int64_t least_ns = longest ? hb_range_ns(longest->range) / SLIGHT_DIVISOR : 0;

	for (size_t round = 0; round < HB_MAX_WORST_BUBBLES; round++) {
		HB_EACH(finding, &sheet->advice->report->findings) {
			const struct hb_device_report *device =
				hb_device_of(&sheet->prose, finding);
			const struct hb_bubble_share *share = &finding->worst_bubbles[round];

			if (!device && hb_range_ns(finding->worst) > 0 &&
			    finding->victim.thread != HB_NONE)
				choose(sheet, (struct hb_exhibit){ .finding = finding },
				       HB_MAX_EXHIBITS);
			else if (device && share->ns > (round > 0 ? least_ns : 0) &&
				 is_candidate(sheet, device) &&
				 hb_is_notable(&sheet->prose, finding))
				choose(sheet,
				       (struct hb_exhibit){ device,
							    &device->bubbles.items[share->bubble],
							    NULL },
				       MAX_FOR_FINDINGS);
		}
	}
}

/* The first finding's stays in front. */
static int compare_exhibits(const void *left, const void *right)
{
	const struct hb_exhibit *a = left;
	const struct hb_exhibit *b = right;

	return hb_compare(a->bubble->number, b->bubble->number);
}

void hb_choose_exhibits(struct hb_sheet *sheet)
{
	if (!sheet->advice->report)
		return;
	choose_for_findings(sheet);
	for (struct hb_exhibit next = longest_after(sheet, 0);
	     next.bubble && sheet->nr_exhibits < HB_MAX_EXHIBITS;
	     next = longest_after(sheet, next.bubble->number))
		choose(sheet, next, HB_MAX_EXHIBITS);
	if (sheet->device && sheet->nr_exhibits > 1)
		qsort(sheet->exhibits + 1, sheet->nr_exhibits - 1, sizeof(sheet->exhibits[0]),
		      compare_exhibits);
}

struct hb_label hb_exhibit_id(const struct hb_sheet *sheet, const struct hb_bubble *bubble,
			      const struct hb_finding *finding)
{
	for (size_t i = 0; i < sheet->nr_exhibits; i++) {
		if (sheet->exhibits[i].bubble == bubble && sheet->exhibits[i].finding == finding)
			return bubble ? hb_label_of("bubble-%" PRIu32, bubble->number)
				      : hb_label_of("delay-%zu", i + 1);
	}
	return (struct hb_label){ "" };
}

/* The hops that would be described alike, which need not follow each other. */
struct part {
	const struct hb_hop *hop;
	int64_t ns;
};

static int compare_alike(const void *left, const void *right)
{
	const struct hb_hop *a = ((const struct part *)left)->hop;
	const struct hb_hop *b = ((const struct part *)right)->hop;
	const char *const names[][2] = { { a->victim, b->victim },
					 { a->culprit, b->culprit },
					 { a->op, b->op } };
	const int64_t numbers[][2] = { { a->cause, b->cause },
				       { a->lane, b->lane },
				       { a->thread, b->thread },
				       { a->cpu, b->cpu } };
	int order = 0;

	for (size_t i = 0; order == 0 && i < HB_COUNT(numbers); i++)
		order = hb_compare(numbers[i][0], numbers[i][1]);
	for (size_t i = 0; order == 0 && i < HB_COUNT(names); i++)
		order = strcmp(names[i][0] ? names[i][0] : "", names[i][1] ? names[i][1] : "");
	return order;
}

static int compare_sizes(const void *left, const void *right)
{
	int order = hb_compare(((const struct part *)right)->ns, ((const struct part *)left)->ns);

	return order ? order : compare_alike(left, right);
}

static int put_parts(const struct hb_sheet *sheet, const struct hb_exhibit *exhibit)
{
	const struct hb_html_column columns[] = {
		{ hb_word(sheet->lang, "Cause"), false },
		{ hb_word(sheet->lang, "Time"), true },
		{ "", true },
		{ hb_word(sheet->lang, "What held the device up"), false },
	};
	const struct hb_bubble *bubble = exhibit->bubble;
	struct hb_html *html = sheet->html;
	int64_t rest_ns = hb_range_ns(bubble->range);
	HB_VEC(struct part) parts = { 0 };

	HB_TRY(HB_EXTEND(&parts, bubble->nr_hops));
	for (size_t i = 0; i < parts.nr; i++) {
		const struct hb_hop *hop = &exhibit->device->hops.items[bubble->first_hop + i];

		parts.items[i] = (struct part){ hop, hb_range_ns(hop->range) };
	}
	HB_SORT(&parts, compare_alike);
	for (size_t i = parts.nr; i-- > 1;) {
		if (compare_alike(&parts.items[i - 1], &parts.items[i]) == 0) {
			parts.items[i - 1].ns += parts.items[i].ns;
			parts.items[i].ns = 0;
		}
	}
	HB_SORT(&parts, compare_sizes);
	hb_html_open_table(html, columns, HB_COUNT(columns));
	for (size_t i = 0; i < parts.nr && i < MAX_PARTS && parts.items[i].ns > 0; i++) {
		const struct part *part = &parts.items[i];

		hb_put(html, "<tr><th>");
		hb_put_cause(html, &sheet->palette, part->hop->cause);
		hb_html_put_figure(html, hb_duration(part->ns).text);
		hb_html_put_figure(html, hb_percent(part->ns, hb_range_ns(bubble->range)).text);
		hb_put(html, "<td class=\"text wide\">%s\n",
		       hb_describe_hop(sheet->lang, sheet->advice->job, exhibit->device, part->hop)
			       .text);
		rest_ns -= part->ns;
	}
	if (rest_ns > 0) {
		hb_put(html, "<tr><th>%s", hb_word(sheet->lang, "smaller parts"));
		hb_html_put_figure(html, hb_duration(rest_ns).text);
		hb_html_put_figure(html, hb_percent(rest_ns, hb_range_ns(bubble->range)).text);
		hb_put(html, "<td>\n");
	}
	hb_html_close_table(html);
	free(parts.items);
	return 0;
}

static void put_title(const struct hb_sheet *sheet, const struct hb_exhibit *exhibit)
{
	const struct hb_job *job = sheet->advice->job;
	const struct hb_finding *finding = exhibit->finding;

	if (exhibit->bubble)
		hb_put(sheet->html, "%s",
		       hb_describe_bubble(sheet->lang, job, exhibit->device, exhibit->bubble).text);
	else
		hb_put_text(sheet->html, "%s: %s, for %s from %s", hb_cause_name(finding->cause),
			    hb_finding_title(sheet->lang, finding).text,
			    hb_duration(hb_range_ns(finding->worst)).text,
			    hb_viewer_time(job, NULL, finding->worst.start_ns).text);
}

static int put_exhibit(const struct hb_sheet *sheet, const struct hb_exhibit *exhibit,
		       size_t budget_bytes)
{
	struct hb_scene scene = { 0 };
	int status = hb_scene_build(sheet, exhibit, &scene);

	hb_put(sheet->html, "<details class=scene id=%s%s><summary>",
	       hb_exhibit_id(sheet, exhibit->bubble, exhibit->finding).text,
	       exhibit == sheet->exhibits ? " open" : "");
	put_title(sheet, exhibit);
	hb_put(sheet->html, "</summary>\n");
	if (status == 0)
		hb_put_timeline(sheet, exhibit, &scene, budget_bytes);
	hb_scene_free(&scene);
	if (status == 0 && exhibit->bubble)
		status = put_parts(sheet, exhibit);
	hb_put(sheet->html, "</details>\n");
	return status;
}

int hb_put_exhibits(const struct hb_sheet *sheet)
{
	size_t start_bytes = sheet->html->nr_bytes;
	size_t nr_bubbles = 0;

	HB_EACH(device, &sheet->advice->report->devices)
		nr_bubbles += is_candidate(sheet, device) ? device->bubbles.nr : 0;
	hb_put_note(sheet->html, "Dashed lines mark the start and the end, and ◆ the culprit.");
	for (size_t i = 0; i < sheet->nr_exhibits; i++) {
		int64_t spare_bytes = ALL_BYTES - (int64_t)(sheet->html->nr_bytes - start_bytes) -
				      LEAST_BYTES * (int64_t)(sheet->nr_exhibits - 1 - i);

		HB_TRY(put_exhibit(sheet, &sheet->exhibits[i],
				   (size_t)hb_min(hb_max(spare_bytes, LEAST_BYTES), MOST_BYTES)));
	}
	if (nr_bubbles > sheet->nr_exhibits)
		hb_put_note(
			sheet->html,
			"Left out: %zu more bubbles. 'hbtrace advise --bubble N' explains any one.",
			nr_bubbles - sheet->nr_exhibits);
	return 0;
}
