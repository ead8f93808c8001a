#include "analyze/report/page.h"

#include <inttypes.h>
#include <stdarg.h>

#define WIDTH 100

void hb_paragraph(const struct hb_page *page, int indent, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (const char *line = text; *line;) {
		size_t room = (size_t)(WIDTH - indent);
		const char *space = strlen(line) > room ? memrchr(line, ' ', room + 1) : NULL;
		size_t len = space ? (size_t)(space - line) : strlen(line);

		fprintf(page->out, "%*s%.*s\n", indent, "", (int)len, line);
		line += len + (space != NULL);
	}
}

struct hb_sentence hb_verdict_of(const struct hb_device_report *device)
{
	struct hb_sentence sentence = { "" };

	if (device)
		snprintf(sentence.text, sizeof(sentence.text), "%s: Free %s. ",
			 hb_device_title(device).text,
			 hb_percent(device->free_ns, device->span_ns).text);
	return sentence;
}

void hb_print_row(const struct hb_page *page, int indent, const char *label, int64_t ns,
		  int64_t whole_ns, int64_t count)
{
	enum {
		LABEL_WIDTH = 64
	};

	fprintf(page->out, "%*s%-*s %8s %6s", indent, "", LABEL_WIDTH - indent, label,
		hb_duration(ns).text, hb_percent(ns, whole_ns).text);
	if (count > 0)
		fprintf(page->out, " %6" PRId64 "x", count);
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
