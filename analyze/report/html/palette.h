/* How causes look. There are too many to tell apart, so the largest on a page get a series each. */
#pragma once
#include "analyze/report/html/markup.h"
#include "core/report.h"

/* Start zeroed, weigh what the page shows, and settle. */
struct hb_palette {
	double weights[HB_NR_CAUSES];
	const char *classes[HB_NR_CAUSES]; /* in page.css */
	enum hb_cause order[HB_NR_CAUSES]; /* the largest first */
};

void hb_palette_weigh(struct hb_palette *palette, const struct hb_causes *causes, int64_t whole_ns);
void hb_palette_settle(struct hb_palette *palette);

/* Its swatch and its name. */
void hb_put_cause(struct hb_html *html, const struct hb_palette *palette, enum hb_cause cause);
void hb_put_legend(struct hb_html *html, const struct hb_palette *palette);
/* A line on what it means. */
const char *hb_cause_meaning(enum hb_lang lang, enum hb_cause cause);

/* A bar stands for at least this share of the span, so that next to no Free does not look large. */
#define HB_LEAST_FULL_SHARE 0.1

void hb_put_bar(struct hb_html *html, const char *class, double share);
/* @full_ns would fill it. */
void hb_put_stacked_bar(struct hb_html *html, const struct hb_palette *palette,
			const struct hb_causes *causes, double full_ns);
