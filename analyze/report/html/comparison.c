/* The page of compare. */
#include "analyze/report/comparison.h"
#include "analyze/report/html/document.h"
#include "analyze/report/html/html.h"
#include "analyze/report/html/palette.h"

#include <math.h>

#define MAX_STEPS 100 /* of each run */
/* Smaller causes would show as 0.0% on both sides. */
#define LEAST_SHARE 0.0005

struct sheet {
	struct hb_html *html;
	const struct hb_comparison *comparison;
	const struct hb_device_change *decisive; /* for the verdict */
	HB_VEC(const struct hb_device_change *) rows;
	struct hb_palette palette;
	double largest_share;
};

static double share_of(int64_t part_ns, int64_t whole_ns)
{
	return part_ns > 0 && whole_ns > 0 ? (double)part_ns / (double)whole_ns : 0;
}

static struct hb_label percent(double share)
{
	return hb_label_of("%.1f%%", 100 * share);
}

static struct hb_label points(double change)
{
	return fabs(change) < LEAST_SHARE ? hb_label_of("0.0") : hb_label_of("%+.1f", 100 * change);
}

static struct hb_label free_of(const struct hb_digest_device *device)
{
	return percent(share_of(device->free_ns, device->span_ns));
}

static struct hb_label predicted_free(const struct hb_digest_device *device)
{
	return device->predicted_free_ns >= 0 && device->predicted_span_ns > 0
		       ? hb_percent(device->predicted_free_ns, device->predicted_span_ns)
		       : hb_label_of("-");
}

static struct hb_label time_of(int64_t ns)
{
	return ns > 0 ? hb_duration(ns) : hb_label_of("-");
}

static double free_change(const struct hb_device_change *pair)
{
	return fabs(share_of(pair->after->free_ns, pair->after->span_ns) -
		    share_of(pair->before->free_ns, pair->before->span_ns));
}

/* The ranks of a job share their step time, but not their Free. */
static void put_free_tile(const struct sheet *sheet)
{
	const struct hb_device_change *most = sheet->decisive;

	HB_EACH(pair, &sheet->comparison->devices)
		most = free_change(pair) > free_change(most) ? pair : most;
	hb_html_put_tile(sheet->html,
			 hb_label_of("Free of %s", hb_digest_title(most->before).text).text,
			 free_of(most->before).text, free_of(most->after).text,
			 hb_label_of("predicted: %s", predicted_free(most->before).text).text);
}

static void put_verdict(const struct sheet *sheet)
{
	const struct hb_digest_device *before = sheet->decisive->before;
	const struct hb_digest_device *after = sheet->decisive->after;
	struct hb_label title = hb_digest_title(before);
	struct hb_html *html = sheet->html;

	hb_html_open_verdict(html);
	hb_put(html, "<h1>%s</h1>\n<p><b>%s</b> &middot; %s</p>\n<dl class=tiles>\n",
	       hb_describe_comparison(sheet->comparison).text, title.text,
	       hb_describe_change(sheet->decisive).text);
	if (before->step_ns > 0 && after->step_ns > 0)
		hb_html_put_tile(
			html, hb_label_of("Step time of %s", title.text).text,
			hb_duration(before->step_ns).text, hb_duration(after->step_ns).text,
			hb_label_of("predicted: %s", time_of(before->predicted_step_ns).text).text);
	put_free_tile(sheet);
	hb_put(html, "</dl>\n<p class=note>%s</p>\n",
	       hb_comparison_footnote(sheet->comparison).text);
	hb_html_close_section(html);
}

static void put_rows(const void *context, size_t first, size_t end)
{
	static const struct hb_html_column columns[] = {
		{ "", false },
		{ "", false },
		{ "Step time", true },
		{ "Predicted", true },
		{ "Free", true },
		{ "Predicted", true },
		{ "Free by cause, before and after", false },
	};
	static const char *const signs[] = { [HB_VERDICT_SAME] = "=",
					     [HB_VERDICT_BETTER] = "\u2713",
					     [HB_VERDICT_WORSE] = "\u2717" };
	const struct sheet *sheet = context;
	struct hb_html *html = sheet->html;

	hb_html_open_table(html, columns, HB_COUNT(columns));
	for (size_t i = first; i < end; i++) {
		const struct hb_device_change *pair = sheet->rows.items[i];
		const struct hb_digest_device *runs[] = { pair->before, pair->after };

		hb_put(html, "<tr><th>%s", hb_digest_title(pair->before).text);
		if (pair->before->host)
			hb_put(html, " (%s)", hb_printable(pair->before->host).text);
		hb_put(html, "<td><span class=\"tag %s\" title=\"%s\">%s %s</span>",
		       hb_verdict_name(pair->verdict), hb_describe_change(pair).text,
		       pair->is_unclear ? "?" : signs[pair->verdict],
		       hb_verdict_word(pair->verdict, pair->is_unclear));
		hb_put(html, "<td class=n>%s &rarr; %s", time_of(pair->before->step_ns).text,
		       time_of(pair->after->step_ns).text);
		hb_html_put_figure(html, time_of(pair->before->predicted_step_ns).text);
		hb_put(html, "<td class=n>%s &rarr; %s", free_of(pair->before).text,
		       free_of(pair->after).text);
		hb_html_put_figure(html, predicted_free(pair->before).text);
		hb_put(html, "<td class=\"bar pair\">");
		for (size_t run = 0; run < HB_COUNT(runs); run++)
			hb_put_stacked_bar(html, &sheet->palette, &runs[run]->causes,
					   sheet->largest_share * (double)runs[run]->span_ns);
		hb_put(html, "\n");
	}
	hb_html_close_table(html);
}

/* Each cause's share of the span of all devices together. */
static void sum_causes(const struct hb_comparison *comparison, bool is_after,
		       double shares[HB_NR_CAUSES])
{
	double span_ns = 0;

	HB_EACH(pair, &comparison->devices)
		span_ns += (double)hb_max((is_after ? pair->after : pair->before)->span_ns, 1);
	HB_EACH(pair, &comparison->devices) {
		for (int cause = 0; cause < HB_NR_CAUSES; cause++)
			shares[cause] +=
				(double)hb_max(
					(is_after ? pair->after : pair->before)->causes.ns[cause],
					0) /
				span_ns;
	}
}

static void put_causes(const struct sheet *sheet)
{
	static const struct hb_html_column columns[] = {
		{ "Cause", false }, { "Before", true },
		{ "After", true },  { "Change, in points", true },
		{ "", false },	    { "Meaning", false },
	};
	struct hb_html *html = sheet->html;
	double before[HB_NR_CAUSES] = { 0 };
	double after[HB_NR_CAUSES] = { 0 };
	double largest = LEAST_SHARE;

	sum_causes(sheet->comparison, false, before);
	sum_causes(sheet->comparison, true, after);
	for (int cause = 0; cause < HB_NR_CAUSES; cause++)
		largest = fmax(largest, fmax(before[cause], after[cause]));
	hb_html_open_section(html, "causes", "Causes of Free");
	hb_html_open_table(html, columns, HB_COUNT(columns));
	for (int i = 0; i < HB_NR_CAUSES; i++) {
		enum hb_cause cause = sheet->palette.order[i];

		if (before[cause] < LEAST_SHARE && after[cause] < LEAST_SHARE)
			continue;
		hb_put(html, "<tr><th>");
		hb_put_cause(html, &sheet->palette, cause);
		hb_html_put_figure(html, percent(before[cause]).text);
		hb_html_put_figure(html, percent(after[cause]).text);
		hb_html_put_figure(html, points(after[cause] - before[cause]).text);
		hb_put(html, "<td class=\"bar pair\">");
		hb_put_bar(html, sheet->palette.classes[cause], before[cause] / largest);
		hb_put_bar(html, sheet->palette.classes[cause], after[cause] / largest);
		hb_put(html, "<td class=text><small>%s</small>\n",
		       hb_cause_meaning(html->lang, cause));
	}
	hb_html_close_table(html);
	hb_html_close_section(html);
}

struct periods {
	int64_t ns[MAX_STEPS];
	size_t nr;
	size_t nr_left_out;
	int64_t longest_ns;
};

static struct periods periods_of(const struct hb_digest_device *device)
{
	struct periods periods = { .nr = 0 };

	HB_EACH(step, &device->steps) {
		if (step->period_ns > 0 && periods.nr == MAX_STEPS) {
			periods.nr_left_out++;
		} else if (step->period_ns > 0) {
			periods.ns[periods.nr++] = step->period_ns;
			periods.longest_ns = hb_max(periods.longest_ns, step->period_ns);
		}
	}
	return periods;
}

/* Shows the noise that the verdict allows for. */
static void put_steps(const struct sheet *sheet)
{
	const struct periods runs[] = { periods_of(sheet->decisive->before),
					periods_of(sheet->decisive->after) };
	double longest_ns = (double)hb_max(runs[0].longest_ns, runs[1].longest_ns);
	double width = 100.0 / (double)hb_max(hb_max((int64_t)runs[0].nr, (int64_t)runs[1].nr), 8);
	struct hb_html *html = sheet->html;

	if (runs[0].nr == 0 || runs[1].nr == 0)
		return;
	hb_html_open_section(
		html, "steps",
		hb_label_of("Each step of %s", hb_digest_title(sheet->decisive->before).text).text);
	hb_put(html, "<div class=runs>");
	for (size_t run = 0; run < HB_COUNT(runs); run++) {
		hb_put(html, "<figure><svg class=busy>");
		for (size_t i = 0; i < runs[run].nr; i++) {
			double height = 100 * (double)runs[run].ns[i] / longest_ns;

			hb_put(html,
			       "<rect x=%.3f%% y=%.3f%% width=%.3f%% "
			       "height=%.3f%%><title>%s</title></rect>",
			       width * (double)i, 100 - height, 0.85 * width, height,
			       hb_duration(runs[run].ns[i]).text);
		}
		hb_put(html, "</svg><figcaption><b>%s</b>: up to %s", run ? "After" : "Before",
		       hb_duration(runs[run].longest_ns).text);
		if (runs[run].nr_left_out > 0)
			hb_put(html, "; %zu later steps are left out", runs[run].nr_left_out);
		hb_put(html, "</figcaption></figure>\n");
	}
	hb_put(html, "</div>\n");
	hb_html_close_section(html);
}

static int list_rows(struct sheet *sheet)
{
	static const enum hb_verdict by_urgency[] = { HB_VERDICT_WORSE, HB_VERDICT_BETTER,
						      HB_VERDICT_SAME };

	for (size_t i = 0; i < HB_COUNT(by_urgency); i++) {
		HB_EACH(pair, &sheet->comparison->devices) {
			if (pair->verdict == by_urgency[i])
				HB_TRY(HB_PUSH(&sheet->rows, pair));
		}
	}
	return 0;
}

static void weigh(struct sheet *sheet, const struct hb_digest_device *device)
{
	hb_palette_weigh(&sheet->palette, &device->causes, device->span_ns);
	sheet->largest_share =
		fmax(sheet->largest_share, share_of(device->free_ns, device->span_ns));
}

static void put_page(const struct sheet *sheet, const char *before_path, const char *after_path)
{
	const struct hb_comparison *comparison = sheet->comparison;
	struct hb_html *html = sheet->html;

	hb_html_begin(html,
		      hb_label_of("hbtrace compare: %s",
				  hb_verdict_word(comparison->verdict, comparison->is_unclear))
			      .text);
	hb_html_put_subject(html, "Did the change help?");
	hb_put(html, "<span>%s &rarr; %s</span>", before_path, after_path);
	put_verdict(sheet);
	if (comparison->warnings.lines.nr > 0) {
		hb_html_open_section(html, "doubts", "Warnings");
		hb_html_put_warnings(html, &comparison->warnings);
		hb_html_close_section(html);
	}
	hb_html_open_section(html, "ranks", "Each rank");
	hb_put_legend(html, &sheet->palette);
	hb_html_put_ranks(html, sheet->rows.nr, put_rows, sheet);
	hb_html_close_section(html);
	put_causes(sheet);
	put_steps(sheet);
	hb_html_end(html);
}

int hb_html_write_comparison(const struct hb_comparison *comparison, const char *before_path,
			     const char *after_path, FILE *out)
{
	struct hb_html html = { .out = out, .lang = HB_ENGLISH };
	struct sheet sheet = { .html = &html,
			       .comparison = comparison,
			       .decisive = hb_decisive_change(comparison),
			       .largest_share = HB_LEAST_FULL_SHARE };
	int status = list_rows(&sheet);

	HB_EACH(pair, &comparison->devices) {
		weigh(&sheet, pair->before);
		weigh(&sheet, pair->after);
	}
	hb_palette_settle(&sheet.palette);
	if (status == 0)
		put_page(&sheet, before_path, after_path);
	free(sheet.rows.items);
	return status;
}
