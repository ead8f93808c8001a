/* Sets the lines of the text report as headlines, paragraphs and commands. */
#include "analyze/report/html/sheet.h"

static void end_commands(struct hb_prose *prose)
{
	if (prose->is_in_commands)
		hb_put(prose->html,
		       "</pre><button type=button data-done=\"%s\">%s</button></div>\n",
		       hb_word(prose->html->lang, "Copied"), hb_word(prose->html->lang, "Copy"));
	prose->is_in_commands = false;
}

/* A message may be broken by hand, for a terminal. */
static struct hb_sentence unbroken(const char *text)
{
	struct hb_sentence whole = { "" };

	for (const char *line = text; *line; line += *line == '\n') {
		int len = (int)strcspn(line, "\n");
		struct hb_sentence part;

		snprintf(part.text, sizeof(part.text), "%.*s", len, line);
		whole = hb_join(whole.text, part.text);
		line += len;
	}
	return whole;
}

void hb_take_prose(void *sink, enum hb_line_kind kind, const char *text)
{
	struct hb_prose *prose = sink;

	if (!*text)
		return;
	if (kind == HB_LINE_COMMAND) {
		if (!prose->is_in_commands)
			hb_put(prose->html, "<div class=command><pre>%s", text);
		else
			hb_put(prose->html, "\n%s", text);
		prose->is_in_commands = true;
		return;
	}
	end_commands(prose);
	if (kind == HB_LINE_DETAIL) {
		hb_put(prose->html, "<p>%s</p>\n", text);
	} else if (prose->wants_title) {
		hb_put(prose->html, "<h1>%s</h1>\n", text);
		prose->wants_title = false;
	} else {
		hb_put(prose->html, "<p class=lead>%s</p>\n", unbroken(text).text);
	}
}

void hb_end_prose(const struct hb_sheet *sheet)
{
	end_commands(sheet->prose.sink);
}
