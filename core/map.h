/* A hash table from uint64_t keys to uint32_t indices. A zeroed map is empty. */
#pragma once
#include "core/base.h"

struct hb_map_slot {
	uint64_t key;
	uint32_t value; /* HB_NONE in a free slot */
};

struct hb_map {
	struct hb_map_slot *slots;
	size_t capacity; /* a power of two, at least twice nr */
	size_t nr;
};

static inline uint64_t hb_hash_u64(uint64_t key)
{
	key = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return key ^ key >> 29;
}

static inline uint64_t hb_hash_pair(uint64_t a, uint64_t b)
{
	return hb_hash_u64(hb_hash_u64(a + 1) + b);
}

uint64_t hb_hash_bytes(const char *bytes, size_t len);

static inline struct hb_map_slot *hb_map_probe(const struct hb_map *map, uint64_t key)
{
	size_t at = hb_hash_u64(key) & (map->capacity - 1);

	while (map->slots[at].value != HB_NONE && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

/* Returns HB_NONE when @key is absent. */
static inline uint32_t hb_map_get(const struct hb_map *map, uint64_t key)
{
	return map->nr ? hb_map_probe(map, key)->value : HB_NONE;
}

/* Starts to fetch what a look-up of @key will read. */
static inline void hb_map_prefetch(const struct hb_map *map, uint64_t key)
{
	if (map->nr)
		__builtin_prefetch(&map->slots[hb_hash_u64(key) & (map->capacity - 1)]);
}

/* Adds or replaces. @value must not be HB_NONE. Returns 0 or -ENOMEM. */
int hb_map_put(struct hb_map *map, uint64_t key, uint32_t value);
void hb_map_free(struct hb_map *map);
