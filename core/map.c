#include "core/map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

uint64_t hb_hash_bytes(const char *bytes, size_t len)
{
	uint64_t hash = hb_hash_u64(len);
	uint64_t word;

	for (; len >= sizeof(word); bytes += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = hb_hash_u64(hash ^ word);
	}
	for (word = 0; len > 0; len--)
		word = word << 8 | (uint8_t)bytes[len - 1];
	return hb_hash_u64(hash ^ word);
}

static int grow(struct hb_map *map)
{
	struct hb_map grown = { .capacity = map->capacity ? map->capacity * 2 : 16, .nr = map->nr };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	for (size_t i = 0; i < grown.capacity; i++)
		grown.slots[i].value = HB_NONE;
	for (size_t i = 0; i < map->capacity; i++) {
		if (map->slots[i].value != HB_NONE)
			*hb_map_probe(&grown, map->slots[i].key) = map->slots[i];
	}
	free(map->slots);
	*map = grown;
	return 0;
}

int hb_map_put(struct hb_map *map, uint64_t key, uint32_t value)
{
	if (map->nr * 2 >= map->capacity && grow(map) < 0)
		return -ENOMEM;

	struct hb_map_slot *slot = hb_map_probe(map, key);
	map->nr += slot->value == HB_NONE;
	*slot = (struct hb_map_slot){ key, value };
	return 0;
}

void hb_map_free(struct hb_map *map)
{
	free(map->slots);
	*map = (struct hb_map){ 0 };
}
