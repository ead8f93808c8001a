/* One bubble, as a timeline. */
#include "analyze/report/page.h"
#include "analyze/report/report.h"

/* Up to this many parts are all listed. Of more, those too short to fill such a list are summed. */
#define MAX_ROWS 40

static void print_line(const struct hb_page *page, const struct hb_bubble *bubble,
		       struct hb_range range, const char *cause, const char *text)
{
	fprintf(page->out, "  %9s %9s %6s  %-12s  %s\n",
		hb_duration(range.start_ns - bubble->range.start_ns).text,
		hb_duration(hb_range_ns(range)).text,
		hb_percent(hb_range_ns(range), hb_range_ns(bubble->range)).text, cause, text);
}

static void print_short_hops(const struct hb_page *page, const struct hb_bubble *bubble,
			     const struct hb_hop *hops, size_t nr)
{
	struct hb_range range = { hops[0].range.start_ns, hops[nr - 1].range.end_ns };
	int64_t causes_ns[HB_NR_CAUSES] = { 0 };

	for (size_t i = 0; i < nr; i++)
		causes_ns[hops[i].cause] += hb_range_ns(hops[i].range);

	enum hb_cause cause = hb_largest_cause(causes_ns);
	struct hb_sentence text = hb_tr(page->lang, "%zu short parts, %s of them of this cause", nr,
					hb_percent(causes_ns[cause], hb_range_ns(range)).text);
	print_line(page, bubble, range, hb_cause_name(cause), text.text);
}

static void print_hops(const struct hb_page *page, const struct hb_device_report *device,
		       const struct hb_bubble *bubble)
{
	const struct hb_hop *hops = &device->hops.items[bubble->first_hop];
	int64_t least_ns = bubble->nr_hops > MAX_ROWS ? hb_range_ns(bubble->range) / MAX_ROWS : 0;

	fprintf(page->out, "\n  %*s %*s %6s  %*s  %s\n", HB_PADDED(9, hb_word(page->lang, "After")),
		HB_PADDED(9, hb_word(page->lang, "For")), "",
		HB_PADDED(-12, hb_word(page->lang, "Cause")),
		hb_word(page->lang, "What held the device up"));
	for (size_t first = 0, end; first < bubble->nr_hops; first = end) {
		for (end = first + 1; end < bubble->nr_hops &&
				      hb_range_ns(hops[first].range) < least_ns &&
				      hb_range_ns(hops[end].range) < least_ns;)
			end++;
		if (end > first + 1)
			print_short_hops(page, bubble, &hops[first], end - first);
		else
			print_line(
				page, bubble, hops[first].range, hb_cause_name(hops[first].cause),
				hb_describe_hop(page->lang, page->job, device, &hops[first]).text);
	}
}

void hb_report_write_bubble(enum hb_lang lang, const struct hb_job *job,
			    const struct hb_report *report, int64_t number, FILE *out)
{
	const struct hb_page page = { .job = job, .report = report, .out = out, .lang = lang };
	const struct hb_device_report *device;
	const struct hb_bubble *bubble = hb_report_bubble(report, number, &device);

	hb_paragraph(&page, 0, "%s", hb_describe_bubble(lang, job, device, bubble).text);
	print_hops(&page, device, bubble);
	if (bubble->ended_by != HB_NONE) {
		fputc('\n', out);
		hb_line(&page, 0, "Then %s started.",
			hb_printable(hb_span_name(device->profile, bubble->ended_by)).text);
	}
}
