/* Writes HTML in which no string can become markup. The caller checks the stream for errors. */
#pragma once
#include "analyze/report/lang.h"

#include <stdio.h>

struct hb_html {
	FILE *out; /* or NULL, to learn only the size */
	enum hb_lang lang;
	size_t nr_bytes;
};

/*
 * @markup is a literal. Each %s is escaped, for text and for a quoted attribute alike. The only
 * other conversions are %d, %zu, PRId64, %.3f and %%.
 */
void hb_put(struct hb_html *html, const char *markup, ...) HB_PRINTF(2, 3);

/* Translates a message as hb_tr() does, and escapes all of it. */
void hb_put_text(struct hb_html *html, const char *format, ...) HB_PRINTF(2, 3);
/* The same, as a paragraph of small print. */
void hb_put_note(struct hb_html *html, const char *format, ...) HB_PRINTF(2, 3);
