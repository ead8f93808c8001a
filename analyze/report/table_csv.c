#include "analyze/report/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

/* "mar-1" and "Sept 2" become dates. */
static bool looks_like_date(const char *text)
{
	static const char *const months[] = { "january",   "february", "march",	   "april",
					      "may",	   "june",     "july",	   "august",
					      "september", "october",  "november", "december" };
	size_t len = strcspn(text, "0123456789 -/.,");

	if (len < 3 || !text[len] || text[len + strspn(text + len, "0123456789 -/.,")])
		return false;
	for (size_t i = 0; i < HB_COUNT(months); i++) {
		if (!strncasecmp(text, months[i], len))
			return true;
	}
	return false;
}

/* Quotes do not stop a spreadsheet from taking a cell for a formula, a number or a date. */
static bool needs_text_mark(const char *text)
{
	unsigned char first = (unsigned char)text[0];
	bool is_word = isalpha(first) || first == '_' || first == '<' || first == '\0';

	/* Locales add full-width signs and digits, and currency signs. */
	return !is_word || !strcasecmp(text, "true") || !strcasecmp(text, "false") ||
	       looks_like_date(text);
}

static void put_text(const char *raw, FILE *out)
{
	char text[1024];

	hb_text_escape(text, sizeof(text), raw, false);
	fputs(needs_text_mark(text) ? "\"'" : "\"", out);
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fputc('"', out);
}

static void put_cell(const struct hb_table *table, size_t row, const struct hb_column *column,
		     FILE *out)
{
	if (column->kind == HB_COLUMN_TEXT) {
		if (hb_table_text(table, row, column))
			put_text(hb_table_text(table, row, column), out);
	} else if (hb_table_number(table, row, column) == HB_UNKNOWN) {
		return;
	} else if (column->kind == HB_COLUMN_MILLIONTHS) {
		fputs(hb_millionths(hb_table_number(table, row, column)).text, out);
	} else {
		fprintf(out, "%" PRId64, hb_table_number(table, row, column));
	}
}

void hb_table_write_csv(const struct hb_table *table, size_t nr_rows, FILE *out)
{
	for (const struct hb_column *column = table->columns; column->key; column++)
		fprintf(out, "%s%c", column->key, column[1].key ? ',' : '\n');
	for (size_t row = 0; row < nr_rows; row++) {
		for (const struct hb_column *column = table->columns; column->key; column++) {
			put_cell(table, row, column, out);
			fputc(column[1].key ? ',' : '\n', out);
		}
	}
}
