/* Rows of records, described once and written as text, CSV or JSON. */
#pragma once
#include "core/error.h"
#include "core/json_writer.h"
#include "core/text.h"

struct hb_column {
	const char *key;     /* in CSV and JSON; NULL ends a list */
	const char *heading; /* on a screen; NULL leaves it out there */
	enum {
		HB_COLUMN_TEXT,
		HB_COLUMN_NUMBER,
		HB_COLUMN_DURATION,
		HB_COLUMN_BYTES,
		HB_COLUMN_MILLIONTHS, /* written as a decimal */
	} kind;
	size_t offset;
	struct hb_label (*label)(const void *row); /* optional: what a screen shows instead */
};

/* For a list of columns. Define ROW as the record's type. */
/* clang-format off */
#define HB_COLUMN(kind, key, heading, member) \
	{ key, heading, HB_COLUMN_##kind, offsetof(ROW, member), NULL }
/* clang-format on */

struct hb_table {
	const char *key;
	const char *title;
	const struct hb_column *columns;
	const void *rows;
	size_t row_size;
	size_t nr_rows;
};

/* These two write the headings and the first @nr_rows rows, of which there must be as many. */
void hb_table_write_text(const struct hb_table *table, size_t nr_rows, FILE *out);
void hb_table_write_csv(const struct hb_table *table, size_t nr_rows, FILE *out);

/* One row as an object, and all as an array under the table's key. */
void hb_table_put_row(struct hb_json_writer *json, const char *key, const struct hb_table *table,
		      size_t row);
void hb_table_put_rows(struct hb_json_writer *json, const struct hb_table *table);
void hb_put_warnings(struct hb_json_writer *json, const struct hb_warnings *warnings);

static inline const void *hb_table_cell(const struct hb_table *table, size_t row,
					const struct hb_column *column)
{
	return (const char *)table->rows + row * table->row_size + column->offset;
}

static inline const char *hb_table_text(const struct hb_table *table, size_t row,
					const struct hb_column *column)
{
	return *(const char *const *)hb_table_cell(table, row, column);
}

static inline int64_t hb_table_number(const struct hb_table *table, size_t row,
				      const struct hb_column *column)
{
	return *(const int64_t *)hb_table_cell(table, row, column);
}
