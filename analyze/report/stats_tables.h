/* The columns of each table, so that text, CSV and JSON cannot disagree. */
#pragma once
#include "analyze/report/stats.h"

struct hb_column {
	const char *key;     /* in CSV and JSON; NULL ends a list */
	const char *heading; /* on a screen; NULL leaves it out there */
	enum {
		HB_COLUMN_TEXT,
		HB_COLUMN_NUMBER,
		HB_COLUMN_DURATION
	} kind;
	size_t offset;
};

struct hb_table {
	const char *key;
	const char *title;
	const struct hb_column *columns;
	const void *rows;
	size_t row_size;
	size_t nr_rows;
};

struct hb_table hb_stats_table(const struct hb_stats *stats, enum hb_stats_view view);
const char *hb_stats_view_word(enum hb_stats_view view);
/* The whole trace's figures, as a table of one row. */
struct hb_table hb_stats_totals(const struct hb_stats *stats);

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
