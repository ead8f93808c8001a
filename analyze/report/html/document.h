/* What every page has: its frame, and the things that its sections are made of. */
#pragma once
#include "analyze/report/html/markup.h"
#include "core/report.h"

/* A table of ranks shows this many at once, and folds away the rest up to the second number. */
#define HB_HTML_FIRST_RANKS 16
#define HB_HTML_MAX_RANKS 1024

/* Leaves the header open, for hb_html_put_subject(). */
void hb_html_begin(struct hb_html *html, const char *title);
/* One thing that the page is about: a host, or an input. */
void hb_html_put_subject(struct hb_html *html, const char *text);
/* Ends the header. */
void hb_html_open_verdict(struct hb_html *html);
void hb_html_end(struct hb_html *html);

void hb_html_open_section(struct hb_html *html, const char *id, const char *title);
void hb_html_close_section(struct hb_html *html);

/* Of a table. A title that is a figure's is set to the right. */
struct hb_html_column {
	const char *title; /* NULL leaves the column out */
	bool is_figure;
};

void hb_html_open_table(struct hb_html *html, const struct hb_html_column *columns, size_t nr);
void hb_html_close_table(struct hb_html *html);
void hb_html_put_figure(struct hb_html *html, const char *text);

/* Folds away @nr things, until hb_html_close_fold(). */
void hb_html_open_fold(struct hb_html *html, size_t nr);
void hb_html_close_fold(struct hb_html *html);

/* Calls @put_rows for the first rows of a table of @nr ranks, and again for those folded away. */
void hb_html_put_ranks(struct hb_html *html, size_t nr,
		       void (*put_rows)(const void *table, size_t first, size_t end),
		       const void *table);

/* One of the figures under the verdict, inside <dl class=tiles>. @after and @note may be empty. */
void hb_html_put_tile(struct hb_html *html, const char *title, const char *before,
		      const char *after, const char *note);

void hb_html_put_warnings(struct hb_html *html, const struct hb_warnings *warnings);
/* Says that @nr of something are not on the page, unless that is 0. */
void hb_html_put_left_out(struct hb_html *html, size_t nr);
