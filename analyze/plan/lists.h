/* The indices of a table's rows, listed by a key. Zeroed, it is empty. */
#pragma once
#include "core/error.h"
#include "core/map.h"
#include "core/vec.h"

struct hb_lists {
	struct hb_map first_by_key;
	HB_VEC(uint32_t) next; /* by index; HB_NONE ends a list */
};

#define HB_EACH_LISTED(index, lists, key)                                                  \
	for (uint32_t index = hb_map_get(&(lists)->first_by_key, key); (index) != HB_NONE; \
	     (index) = (lists)->next.items[index])

/* Returns 0 or -ENOMEM. */
static inline int hb_lists_prepend(struct hb_lists *lists, uint64_t key, uint32_t index)
{
	HB_TRY(HB_EXTEND(&lists->next, (size_t)index + 1));
	lists->next.items[index] = hb_map_get(&lists->first_by_key, key);
	return hb_map_put(&lists->first_by_key, key, index);
}

static inline void hb_lists_free(struct hb_lists *lists)
{
	hb_map_free(&lists->first_by_key);
	HB_VEC_FREE(&lists->next);
}
