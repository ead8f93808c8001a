#include "analyze/report/table.h"

void hb_table_put_row(struct hb_json_writer *json, const char *key, const struct hb_table *table,
		      size_t row)
{
	hb_json_open_object(json, key);
	for (const struct hb_column *column = table->columns; column->key; column++) {
		if (column->kind == HB_COLUMN_TEXT)
			hb_json_put_string(json, column->key, hb_table_text(table, row, column));
		else if (column->kind == HB_COLUMN_MILLIONTHS)
			hb_json_put_millionths(json, column->key,
					       hb_table_number(table, row, column));
		else
			hb_json_put_integer(json, column->key, hb_table_number(table, row, column));
	}
	hb_json_close_object(json);
}

void hb_table_put_rows(struct hb_json_writer *json, const struct hb_table *table)
{
	hb_json_open_array(json, table->key);
	for (size_t row = 0; row < table->nr_rows; row++)
		hb_table_put_row(json, NULL, table, row);
	hb_json_close_array(json);
}

void hb_put_warnings(struct hb_json_writer *json, const struct hb_warnings *warnings)
{
	hb_json_put_warnings(json, warnings);
}
