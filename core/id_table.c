#include "core/id_table.h"
#include "core/sort.h"

static int compare_ids(const void *left, const void *right)
{
	return hb_compare(((const struct hb_id_row *)left)->id,
			  ((const struct hb_id_row *)right)->id);
}

int hb_id_table_seal(struct hb_id_table *table)
{
	return HB_SORT_RUNS(&table->rows, compare_ids);
}

const struct hb_id_row *hb_id_table_find(struct hb_id_table *table, uint32_t id)
{
	const struct hb_id_row *rows = table->rows.items;

	table->near = HB_COUNT_BEFORE_NEAR(table->rows.nr, table->near, i, rows[i].id <= id);
	return table->near > 0 && rows[table->near - 1].id == id ? &rows[table->near - 1] : NULL;
}
