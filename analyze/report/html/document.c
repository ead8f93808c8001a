#include "analyze/report/html/document.h"
#include "analyze/report/html/assets.h"
#include "analyze/report/html/html.h"

#define MAX_WARNINGS 50

/* What lies over the colour of each series, in a tile of 8 by 8. */
static const struct {
	const char *id;
	const char *path;
} patterns[] = {
	{ "p0", "M0 0" },
	{ "p1", "M-2 2l4-4M0 8l8-8M6 10l4-4" },
	{ "p2", "M1 2h2M5 6h2" },
	{ "p3", "M-2 6l4 4M0 0l8 8M6-2l4 4" },
	{ "p4", "M0 2h8M0 6h8" },
	{ "p5", "M0 4h8M4 0v8" },
	{ "unexplained", "M0 0l8 8M0 8l8-8" },
	{ "idle", "M3 4h2" },
	{ "waiting", "M2 0v8M6 0v8" },
};

void hb_html_begin(struct hb_html *html, const char *title)
{
	hb_put(html,
	       HB_DOCTYPE
	       ">\n<html lang=\"%s\">\n<head>\n<meta charset=utf-8>\n"
	       "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
	       "style-src 'sha256-%s'; script-src 'sha256-%s'; img-src data:; "
	       "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n"
	       "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
	       "<link rel=icon href=\"data:,\">\n" /* or a browser asks for one */
	       "<title>%s</title>\n",
	       hb_lang_tag(html->lang), hb_page_css.sha256, hb_page_js.sha256, title);
	fprintf(html->out, "<style>%s</style>\n", hb_page_css.text);
	hb_put(html, "</head>\n<body>\n<svg class=patterns width=0 height=0 aria-hidden=true>\n");
	for (size_t i = 0; i < HB_COUNT(patterns); i++)
		hb_put(html,
		       "<pattern id=%s width=8 height=8 patternUnits=userSpaceOnUse>"
		       "<rect width=8 height=8 /><path d=\"%s\"/></pattern>\n",
		       patterns[i].id, patterns[i].path);
	hb_put(html, "</svg>\n<header><b>hbtrace</b>");
}

void hb_html_put_subject(struct hb_html *html, const char *text)
{
	hb_put(html, "<span>%s</span>", text);
}

void hb_html_open_verdict(struct hb_html *html)
{
	hb_put(html, "</header>\n<main>\n<section id=verdict>\n");
}

void hb_html_end(struct hb_html *html)
{
	hb_put(html, "</main>\n<footer>hbtrace " HB_VERSION ". %s</footer>\n",
	       hb_word(html->lang, "Free is the time in which a device had nothing to run, and a "
				   "bubble is one stretch of it."));
	fprintf(html->out, "<script>%s</script>\n</body>\n</html>\n", hb_page_js.text);
}

void hb_html_open_section(struct hb_html *html, const char *id, const char *title)
{
	hb_put(html, "<section id=%s>\n<h2>%s</h2>\n", id, title);
}

void hb_html_close_section(struct hb_html *html)
{
	hb_put(html, "</section>\n");
}

void hb_html_open_table(struct hb_html *html, const struct hb_html_column *columns, size_t nr)
{
	hb_put(html, "<div class=scrolls><table class=rows><thead><tr>");
	for (size_t i = 0; i < nr; i++) {
		if (columns[i].title)
			hb_put(html, "<th%s>%s", columns[i].is_figure ? " class=n" : "",
			       columns[i].title);
	}
	hb_put(html, "<tbody>\n");
}

void hb_html_close_table(struct hb_html *html)
{
	hb_put(html, "</table></div>\n");
}

void hb_html_put_figure(struct hb_html *html, const char *text)
{
	hb_put(html, "<td class=n>%s", text);
}

void hb_html_open_fold(struct hb_html *html, size_t nr)
{
	hb_put(html, "<details class=more><summary>");
	hb_put_text(html, "%zu more", nr);
	hb_put(html, "</summary>\n");
}

void hb_html_close_fold(struct hb_html *html)
{
	hb_put(html, "</details>\n");
}

void hb_html_put_ranks(struct hb_html *html, size_t nr,
		       void (*put_rows)(const void *table, size_t first, size_t end),
		       const void *table)
{
	size_t nr_listed = nr < HB_HTML_MAX_RANKS ? nr : HB_HTML_MAX_RANKS;

	put_rows(table, 0, nr < HB_HTML_FIRST_RANKS ? nr : HB_HTML_FIRST_RANKS);
	if (nr <= HB_HTML_FIRST_RANKS)
		return;
	hb_html_open_fold(html, nr_listed - HB_HTML_FIRST_RANKS);
	put_rows(table, HB_HTML_FIRST_RANKS, nr_listed);
	hb_html_close_fold(html);
	hb_html_put_left_out(html, nr - nr_listed);
}

void hb_html_put_tile(struct hb_html *html, const char *title, const char *before,
		      const char *after, const char *note)
{
	hb_put(html, "<div><dt>%s<dd>%s", title, before);
	if (*after)
		hb_put(html, " &rarr; %s", after);
	hb_put(html, " <small>%s</small></div>\n", note);
}

void hb_html_put_warnings(struct hb_html *html, const struct hb_warnings *warnings)
{
	size_t nr = warnings->lines.nr < MAX_WARNINGS ? warnings->lines.nr : MAX_WARNINGS;

	hb_put(html, "<ul class=warnings>\n");
	for (size_t i = 0; i < nr; i++)
		hb_put(html, "<li>%s\n", hb_retell(html->lang, warnings->lines.items[i]).text);
	hb_put(html, "</ul>\n");
	hb_html_put_left_out(html, warnings->lines.nr - nr);
}

void hb_html_put_left_out(struct hb_html *html, size_t nr)
{
	if (nr > 0)
		hb_put_note(html, "Left out: %zu more, which --json lists.", nr);
}
