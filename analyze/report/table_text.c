#include "analyze/report/table.h"

#include <inttypes.h>

#define MAX_COLUMNS 32
/* Leaves the widest table inside 100 columns. */
#define MAX_TEXT_WIDTH 28

static struct hb_label number_label(int64_t number)
{
	struct hb_label label = { "-" };

	if (number != HB_UNKNOWN)
		snprintf(label.text, sizeof(label.text), "%" PRId64, number);
	return label;
}

static struct hb_label duration_label(int64_t ns)
{
	return ns == HB_UNKNOWN || ns == 0 ? number_label(ns) : hb_duration(ns);
}

static struct hb_label bytes_label(int64_t bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
	double size = (double)bytes;
	size_t unit = 0;

	if (bytes == HB_UNKNOWN)
		return number_label(bytes);
	for (; size >= 999.5 && unit + 1 < HB_COUNT(units); unit++)
		size /= 1000;
	return hb_label_of("%.3g %s", size, units[unit]);
}

static struct hb_label millionths_label(int64_t millionths)
{
	return millionths == HB_UNKNOWN ? number_label(millionths) : hb_rounded(millionths);
}

/* Takes characters from U+3000 on for wide ones, as Chinese is. */
static int width_at(const char *text)
{
	uint8_t byte = (uint8_t)*text;

	return (byte & 0xc0) == 0x80 ? 0 : byte >= 0xe3 ? 2 : 1;
}

static int width_of(const char *text)
{
	int width = 0;

	while (*text)
		width += width_at(text++);
	return width;
}

static struct hb_label shorten(struct hb_label label)
{
	char *at = label.text;

	if (width_of(at) <= MAX_TEXT_WIDTH)
		return label;
	for (int width = 0; (width += width_at(at)) <= MAX_TEXT_WIDTH - 3;)
		at++;
	memcpy(at, "...", sizeof("..."));
	return label;
}

static struct hb_label cell_label(const struct hb_table *table, size_t row,
				  const struct hb_column *column)
{
	if (column->label)
		return shorten(column->label((const char *)table->rows + row * table->row_size));
	if (column->kind == HB_COLUMN_NUMBER)
		return number_label(hb_table_number(table, row, column));
	if (column->kind == HB_COLUMN_DURATION)
		return duration_label(hb_table_number(table, row, column));
	if (column->kind == HB_COLUMN_BYTES)
		return bytes_label(hb_table_number(table, row, column));
	if (column->kind == HB_COLUMN_MILLIONTHS)
		return millionths_label(hb_table_number(table, row, column));
	return shorten(hb_printable(hb_table_text(table, row, column) ?: "-"));
}

static void print_cell(const struct hb_column *column, int width, const char *text, FILE *out)
{
	int padding = (int)hb_max(width - width_of(text), 0);

	if (column->kind == HB_COLUMN_TEXT)
		fprintf(out, "  %s%*s", text, padding, "");
	else
		fprintf(out, "  %*s%s", padding, "", text);
}

void hb_table_write_text(const struct hb_table *table, size_t nr_rows, FILE *out)
{
	const struct hb_column *shown[MAX_COLUMNS];
	int widths[MAX_COLUMNS];
	size_t nr_shown = 0;

	for (const struct hb_column *column = table->columns; column->key; column++) {
		if (!column->heading)
			continue;

		int width = width_of(column->heading);
		for (size_t row = 0; row < nr_rows; row++)
			width = (int)hb_max(width, width_of(cell_label(table, row, column).text));
		widths[nr_shown] = width;
		shown[nr_shown++] = column;
	}
	/* No line ends with spaces. */
	if (nr_shown > 0 && shown[nr_shown - 1]->kind == HB_COLUMN_TEXT)
		widths[nr_shown - 1] = 0;
	for (size_t i = 0; i < nr_shown; i++)
		print_cell(shown[i], widths[i], shown[i]->heading, out);
	fputc('\n', out);
	for (size_t row = 0; row < nr_rows; row++) {
		for (size_t i = 0; i < nr_shown; i++)
			print_cell(shown[i], widths[i], cell_label(table, row, shown[i]).text, out);
		fputc('\n', out);
	}
}
