#include "analyze/report/page.h"

#include <inttypes.h>
#include <stdarg.h>

#define WIDTH 100

static bool hand_over(const struct hb_page *page, int indent, const char *text)
{
	if (page->take_line)
		page->take_line(page->sink, indent == 0 ? HB_LINE_HEADLINE : HB_LINE_DETAIL, text);
	return page->take_line;
}

void hb_paragraph(const struct hb_page *page, int indent, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct hb_sentence paragraph = hb_vtr(page->lang, format, args);
	va_end(args);
	if (hand_over(page, indent, paragraph.text))
		return;
	for (const char *line = paragraph.text; *line;) {
		size_t len = hb_break_line(line, WIDTH - indent);

		fprintf(page->out, "%*s%.*s\n", indent, "", (int)len, line);
		line += len + (line[len] == ' ');
	}
}

void hb_line(const struct hb_page *page, int indent, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct hb_sentence line = hb_vtr(page->lang, format, args);
	va_end(args);
	if (!hand_over(page, indent, line.text))
		fprintf(page->out, "%*s%s\n", indent, "", line.text);
}

void hb_command(const struct hb_page *page, const char *line)
{
	if (page->take_line)
		page->take_line(page->sink, HB_LINE_COMMAND, line);
	else
		fprintf(page->out, "    %s\n", line);
}

void hb_blank_line(const struct hb_page *page)
{
	if (!page->take_line)
		fputc('\n', page->out);
}

struct hb_sentence hb_verdict_of(enum hb_lang lang, const struct hb_device_report *device)
{
	if (!device)
		return (struct hb_sentence){ "" };
	return hb_tr(lang, "%s: Free %s.", hb_device_title(lang, device).text,
		     hb_percent(device->free_ns, device->span_ns).text);
}

void hb_print_row(const struct hb_page *page, int indent, const char *label, int64_t ns,
		  int64_t whole_ns, int64_t count)
{
	enum {
		LABEL_WIDTH = 64
	};

	fprintf(page->out, "%*s%*s %8s %6s", indent, "", HB_PADDED(indent - LABEL_WIDTH, label),
		hb_duration(ns).text, hb_percent(ns, whole_ns).text);
	if (count > 0)
		fprintf(page->out, " %*s",
			HB_PADDED(7, hb_tr(page->lang, "%" PRId64 "x", count).text));
	fputc('\n', page->out);
}

bool hb_has_finding(const struct hb_page *page, const struct hb_device_report *device,
		    enum hb_cause cause)
{
	HB_EACH(finding, &page->report->findings) {
		if (hb_device_of(page, finding) == device && finding->cause == cause)
			return true;
	}
	return false;
}
