#include "analyze/report/html/markup.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

static void put_bytes(struct hb_html *html, const char *bytes, size_t len)
{
	html->nr_bytes += len;
	if (html->out)
		fwrite(bytes, 1, len, html->out);
}

static void put_escaped(struct hb_html *html, const char *text)
{
	char printable[sizeof(struct hb_sentence)];

	hb_text_escape(printable, sizeof(printable), text, false);
	for (const char *at = printable; *at;) {
		size_t len = strcspn(at, "&<>\"'");

		put_bytes(html, at, len);
		at += len;
		if (*at) {
			const char reference[] = { '&', '#', '0' + *at / 10, '0' + *at % 10, ';' };

			put_bytes(html, reference, sizeof(reference));
			at++;
		}
	}
}

static bool take(const char **markup, const char *conversion)
{
	if (!hb_starts_with(*markup, conversion))
		return false;
	*markup += strlen(conversion);
	return true;
}

void hb_put(struct hb_html *html, const char *markup, ...)
{
	va_list args;

	va_start(args, markup);
	for (;;) {
		size_t len = strcspn(markup, "%");

		put_bytes(html, markup, len);
		markup += len;
		if (!*markup)
			break;
		if (take(&markup, "%s"))
			put_escaped(html, va_arg(args, const char *));
		else if (take(&markup, "%%"))
			put_bytes(html, "%", 1);
		else if (take(&markup, "%d"))
			put_escaped(html, hb_label_of("%d", va_arg(args, int)).text);
		else if (take(&markup, "%zu"))
			put_escaped(html, hb_label_of("%zu", va_arg(args, size_t)).text);
		else if (take(&markup, "%" PRId64))
			put_escaped(html, hb_label_of("%" PRId64, va_arg(args, int64_t)).text);
		else if (take(&markup, "%.3f"))
			put_escaped(html, hb_label_of("%.3f", va_arg(args, double)).text);
		else
			abort(); /* a fault in a literal, which no input can bring about */
	}
	va_end(args);
}

void hb_put_text(struct hb_html *html, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_escaped(html, hb_vtr(html->lang, format, args).text);
	va_end(args);
}

void hb_put_note(struct hb_html *html, const char *format, ...)
{
	va_list args;

	hb_put(html, "<p class=note>");
	va_start(args, format);
	put_escaped(html, hb_vtr(html->lang, format, args).text);
	va_end(args);
	hb_put(html, "</p>\n");
}
