#include "core/sort.h"

/* Narrows the values down a byte at a time, from the highest in which they differ. */
int64_t hb_select(int64_t *values, size_t nr, size_t place)
{
	for (;;) {
		size_t counts[UINT8_MAX + 1] = { 0 };
		int64_t least = values[0];
		int64_t most = values[0];

		for (size_t i = 1; i < nr; i++) {
			least = hb_min(least, values[i]);
			most = hb_max(most, values[i]);
		}
		if (least == most)
			return least;

		int shift = (int)hb_max(56 - __builtin_clzll((uint64_t)most - (uint64_t)least), 0);
		for (size_t i = 0; i < nr; i++)
			counts[((uint64_t)values[i] - (uint64_t)least) >> shift]++;

		size_t bucket = 0;
		while (place >= counts[bucket])
			place -= counts[bucket++];

		size_t nr_kept = 0;
		for (size_t i = 0; i < nr; i++) {
			int64_t value = values[i];

			values[nr_kept] = value;
			nr_kept += ((uint64_t)value - (uint64_t)least) >> shift == bucket;
		}
		nr = nr_kept;
	}
}

static void deal_by_byte(const struct hb_keyed *from, struct hb_keyed *to, size_t nr, int shift)
{
	size_t next[UINT8_MAX + 1] = { 0 };

	for (size_t i = 0; i < nr; i++)
		next[(uint8_t)(from[i].key >> shift)]++;
	for (size_t i = 0, start = 0; i < HB_COUNT(next); i++) {
		start += next[i];
		next[i] = start - next[i];
	}
	for (size_t i = 0; i < nr; i++)
		to[next[(uint8_t)(from[i].key >> shift)]++] = from[i];
}

int hb_sort_keyed(struct hb_keyed *rows, size_t nr)
{
	uint64_t differing = 0;

	for (size_t i = 1; i < nr; i++)
		differing |= rows[i].key ^ rows[0].key;
	if (!differing)
		return 0;

	struct hb_keyed *spare = calloc(nr, sizeof(*spare));
	bool is_in_spare = false;
	if (!spare)
		return -ENOMEM;
	for (int shift = 0; shift < 64; shift += 8) {
		if ((uint8_t)(differing >> shift) == 0)
			continue;
		deal_by_byte(is_in_spare ? spare : rows, is_in_spare ? rows : spare, nr, shift);
		is_in_spare = !is_in_spare;
	}
	if (is_in_spare)
		memcpy(rows, spare, nr * sizeof(*rows));
	free(spare);
	return 0;
}
