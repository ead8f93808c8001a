#include "core/vec.h"

#include <stdint.h>

void *hb_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	/* Tables refer to each other by uint32_t index. */
	if (wanted >= UINT32_MAX)
		return NULL;

	size_t grown = *capacity + *capacity / 2 + 8;
	if (grown < wanted)
		grown = wanted;

	void *moved = reallocarray(items, grown, item_size);
	if (moved)
		*capacity = grown;
	return moved;
}
