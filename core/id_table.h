/*
 * From ids to indices, where ids count up and are asked for in much the same order. It takes a
 * quarter of an hb_map's memory or less, and seldom misses the cache. Start zeroed, add, then seal.
 */
#pragma once
#include "core/base.h"
#include "core/vec.h"

struct hb_id_table {
	HB_VEC(struct hb_id_row {
		uint32_t id;
		uint32_t value;
	})
	rows;	     /* once sealed: by id, then as they were added */
	size_t near; /* where the last look-up ended */
};

/* These two return 0 or -ENOMEM. */
static inline int hb_id_table_add(struct hb_id_table *table, uint32_t id, uint32_t value)
{
	return HB_PUSH(&table->rows, (struct hb_id_row){ id, value });
}

int hb_id_table_seal(struct hb_id_table *table);

/* The row that was added last with @id, or NULL. */
const struct hb_id_row *hb_id_table_find(struct hb_id_table *table, uint32_t id);

/* Its value, or HB_NONE. */
static inline uint32_t hb_id_table_get(struct hb_id_table *table, uint32_t id)
{
	const struct hb_id_row *row = hb_id_table_find(table, id);

	return row ? row->value : HB_NONE;
}

static inline void hb_id_table_free(struct hb_id_table *table)
{
	HB_VEC_FREE(&table->rows);
}
