/* A scene as SVG. It is laid out here, so that page.js has only to move it. */
#include "analyze/report/html/scene.h"

#include <inttypes.h>
#include <math.h>

/* If not all slices fit, those shorter than this part of the window are merged first. */
#define FINEST_DIVISOR 32768
#define MARGIN_DIVISOR 8
/* Until page.js knows the width, a label needs this percentage of it. */
#define LEAST_LABEL_WIDTH 3

struct painter {
	const struct hb_sheet *sheet;
	const struct hb_exhibit *exhibit;
	const struct hb_scene *scene;
	struct hb_html *html;
	struct hb_range view; /* at first */
	int64_t resolution_ns;
	size_t budget_bytes;
};

static double percent_at(const struct painter *painter, int64_t time_ns)
{
	double share =
		(double)(time_ns - painter->view.start_ns) / (double)hb_range_ns(painter->view);

	return 100 * fmin(fmax(share, 0), 1);
}

static void put_times(const struct painter *painter, const char *attribute, struct hb_range range)
{
	hb_put(painter->html, " %s=\"%" PRId64 " %" PRId64 "\"", attribute,
	       range.start_ns - painter->scene->focus.start_ns, hb_range_ns(range));
}

static void put_name(const struct painter *painter, const struct hb_slice *slice)
{
	if (slice->hop)
		hb_put(painter->html, "%s: %s", hb_cause_name(slice->hop->cause),
		       hb_describe_hop(painter->html->lang, painter->sheet->advice->job,
				       painter->exhibit->device, slice->hop)
			       .text);
	else
		hb_put(painter->html, "%s", hb_printable(slice->name).text);
}

/* @slice stands for itself and for @nr_others, which fill @range. */
static void put_slice(const struct painter *painter, const struct hb_slice *slice,
		      struct hb_range range, size_t nr_others)
{
	struct hb_html *html = painter->html;
	double left = percent_at(painter, range.start_ns);
	double width = percent_at(painter, range.end_ns) - left;

	hb_put(html, "<svg class=\"%s%s\" x=%.3f%% width=%.3f%%",
	       slice->is_culprit && !slice->hop ? "culprit" : slice->class,
	       width < LEAST_LABEL_WIDTH ? " tight" : "", left, width);
	put_times(painter, "data-ns", range);
	hb_put(html, "><rect width=100%% height=20 /><text x=5 y=14>");
	if (slice->is_culprit)
		hb_put(html, "&#9670; ");
	put_name(painter, slice);
	if (nr_others > 0)
		hb_put(html, " (+%zu)", nr_others);
	hb_put(html, "</text></svg>");
}

static void put_slices(const struct painter *painter, const struct hb_scene_row *row)
{
	const struct hb_slice *slices = row->slices.items;

	for (size_t first = 0, end; first < row->slices.nr; first = end) {
		struct hb_range range = slices[first].range;
		const struct hb_slice *longest = &slices[first];

		for (end = first + 1;
		     end < row->slices.nr &&
		     slices[end].range.end_ns - range.start_ns < painter->resolution_ns;
		     end++) {
			range.end_ns = slices[end].range.end_ns;
			if (hb_range_ns(slices[end].range) > hb_range_ns(longest->range))
				longest = &slices[end];
		}
		put_slice(painter, longest, range, end - first - 1);
		if (!painter->html->out && painter->html->nr_bytes > painter->budget_bytes)
			return;
	}
}

static void put_edge(const struct painter *painter, int64_t time_ns)
{
	double x = percent_at(painter, time_ns);

	hb_put(painter->html, "<line class=edge x1=%.3f%% x2=%.3f%% y2=20", x, x);
	put_times(painter, "data-ns", (struct hb_range){ time_ns, time_ns });
	hb_put(painter->html, " />");
}

static void put_rows(const struct painter *painter)
{
	HB_EACH(row, &painter->scene->rows) {
		hb_put(painter->html, "<span%s title=\"%s\">%s</span><svg>",
		       row->starts_group ? " class=first" : "", row->title.text, row->title.text);
		put_slices(painter, row);
		put_edge(painter, painter->scene->focus.start_ns);
		put_edge(painter, painter->scene->focus.end_ns);
		hb_put(painter->html, "</svg>\n");
	}
}

static int64_t finest_resolution_ns(struct painter painter)
{
	int64_t window_ns = hb_range_ns(painter.scene->window);
	struct hb_html gauge;

	for (painter.html = &gauge;;) {
		gauge = (struct hb_html){ .lang = painter.sheet->lang };
		put_rows(&painter);
		if (gauge.nr_bytes <= painter.budget_bytes || painter.resolution_ns > window_ns / 2)
			return painter.resolution_ns;
		painter.resolution_ns =
			hb_max(2 * painter.resolution_ns, window_ns / FINEST_DIVISOR + 1);
	}
}

static void put_tick(const struct painter *painter, int64_t time_ns, const char *label)
{
	double x = percent_at(painter, time_ns);

	hb_put(painter->html,
	       "<line x1=%.3f%% x2=%.3f%% y1=4 y2=20 /><text x=%.3f%% dx=4 y=14>%s</text>", x, x, x,
	       label);
}

static void put_tools(struct hb_html *html)
{
	const struct {
		const char *action;
		const char *face;
		const char *title;
	} buttons[] = {
		{ "in", "+", hb_word(html->lang, "Zoom in") },
		{ "out", "\u2212", hb_word(html->lang, "Zoom out") },
		{ "left", "\u2190", hb_word(html->lang, "Earlier") },
		{ "right", "\u2192", hb_word(html->lang, "Later") },
		{ "home", hb_word(html->lang, "Reset"), hb_word(html->lang, "Reset") },
	};

	hb_put(html, "<div class=tools>");
	for (size_t i = 0; i < HB_COUNT(buttons); i++)
		hb_put(html,
		       "<button type=button value=%s title=\"%s\" aria-label=\"%s\">%s</button>",
		       buttons[i].action, buttons[i].title, buttons[i].title, buttons[i].face);
	hb_put(html, "<span class=note>%s</span></div>\n",
	       hb_word(html->lang, "Drag to move. After a click, the wheel zooms, and so do W and "
				   "S; A and D move."));
}

void hb_put_timeline(const struct hb_sheet *sheet, const struct hb_exhibit *exhibit,
		     const struct hb_scene *scene, size_t budget_bytes)
{
	struct hb_html *html = sheet->html;
	int64_t margin_ns = hb_range_ns(scene->focus) / MARGIN_DIVISOR;
	struct painter painter = {
		.sheet = sheet,
		.exhibit = exhibit,
		.scene = scene,
		.html = html,
		.budget_bytes = budget_bytes,
		.view = { scene->focus.start_ns - margin_ns, scene->focus.end_ns + margin_ns },
	};

	painter.resolution_ns = finest_resolution_ns(painter);
	hb_put(html, "<figure class=timeline");
	put_times(&painter, "data-limits", scene->window);
	put_times(&painter, "data-view", painter.view);
	hb_put(html, ">\n");
	put_tools(html);
	hb_put(html,
	       "<div class=tracks tabindex=0 role=group aria-label=\"%s\"><span></span><svg "
	       "class=axis>",
	       hb_word(sheet->lang, "Timeline"));
	put_tick(&painter, scene->focus.start_ns, "0");
	put_tick(&painter, scene->focus.end_ns, hb_duration(hb_range_ns(scene->focus)).text);
	hb_put(html, "</svg>\n");
	put_rows(&painter);
	hb_put(html, "</div>\n<output>%s</output></figure>\n",
	       hb_word(sheet->lang, "Point at a stretch to see its name and length."));
	if (painter.resolution_ns > 0)
		hb_put_note(html,
			    "Stretches within %s of each other are drawn as the longest of them, "
			    "with the number of the others.",
			    hb_duration(painter.resolution_ns).text);
	if (scene->lacks_rows)
		hb_put_note(html, "Some threads, CPUs or nested ops are left out; 'hbtrace "
				  "convert' shows all.");
}
