/* Sorting and searching for long tables that are mostly in order, as a profile's are. */
#pragma once
#include "core/base.h"
#include "core/vec.h"

#include <string.h>

/* Each use gets a copy with the item's size and the comparison built in. */
#define HB_SORT_INLINE static inline __attribute__((always_inline))
#define HB_SORT_MAX_ITEM_BYTES 64
#define HB_SORT_LEAST_RUN 16

typedef int (*hb_comparer)(const void *left, const void *right);

/* Returns the end of the ordered run from @start, having lengthened a short one by insertion. */
HB_SORT_INLINE size_t hb_sort_take_run(char *items, size_t start, size_t nr, size_t size,
				       hb_comparer compare)
{
	size_t end = start + 1;

	for (; end < nr; end++) {
		int64_t held[HB_SORT_MAX_ITEM_BYTES / sizeof(int64_t)];
		char *at = items + end * size;

		if (compare(at - size, at) <= 0)
			continue;
		if (end - start >= HB_SORT_LEAST_RUN)
			break;
		memcpy(held, at, size);
		do {
			memcpy(at, at - size, size);
			at -= size;
		} while (at > items + start * size && compare(at - size, held) > 0);
		memcpy(at, held, size);
	}
	return end;
}

struct hb_sort_spare {
	char *items;
	size_t capacity;
};

/* Merges from the back, so only those that move are touched, and only the later run is copied. */
HB_SORT_INLINE int hb_sort_merge(char *items, size_t nr_left, size_t nr_right, size_t size,
				 hb_comparer compare, struct hb_sort_spare *spare)
{
	char *left = items + nr_left * size;
	size_t nr = HB_COUNT_BEFORE(nr_right, i, compare(left - size, left + i * size) > 0);

	if (nr == 0)
		return 0;
	if (nr > spare->capacity) {
		free(spare->items);
		*spare = (struct hb_sort_spare){ reallocarray(NULL, nr, size), nr };
		if (!spare->items)
			return -ENOMEM;
	}
	memcpy(spare->items, left, nr * size);

	char *right = spare->items + nr * size;
	for (char *out = left + nr * size; right > spare->items;) {
		out -= size;
		if (left > items && compare(left - size, right - size) > 0)
			memcpy(out, left -= size, size);
		else
			memcpy(out, right -= size, size);
	}
	return 0;
}

/* A stable merge sort of the runs that are there already. Returns 0 or -ENOMEM. */
HB_SORT_INLINE int hb_sort_runs(void *table, size_t nr, size_t size, hb_comparer compare)
{
	/* Each waiting run is over twice as long as the next. */
	size_t starts[8 * sizeof(size_t)];
	struct hb_sort_spare spare = { 0 };
	char *items = table;
	size_t nr_waiting = 0;
	int status = 0;

	for (size_t start = 0, end; status == 0 && start < nr; start = end) {
		end = hb_sort_take_run(items, start, nr, size, compare);
		while (status == 0 && nr_waiting > 0 &&
		       (end == nr || (start - starts[nr_waiting - 1]) / 2 <= end - start)) {
			size_t first = starts[--nr_waiting];

			status = hb_sort_merge(items + first * size, start - first, end - start,
					       size, compare, &spare);
			start = first;
		}
		starts[nr_waiting++] = start;
	}
	free(spare.items);
	return status;
}

/* As HB_SORT(), but stable, and linear on a few ordered runs. Gives 0 or -ENOMEM. */
#define HB_SORT_RUNS(vec, compare)                                                          \
	({                                                                                  \
		_Static_assert(sizeof(*(vec)->items) <= HB_SORT_MAX_ITEM_BYTES, "too big"); \
		hb_sort_runs((vec)->items, (vec)->nr, sizeof(*(vec)->items), compare);      \
	})

/* As HB_COUNT_BEFORE(), in a few steps if the answer is close to @near. */
#define HB_COUNT_BEFORE_NEAR(nr, near, at, is_before)                                        \
	({                                                                                   \
		size_t hb_high_ = (nr);                                                      \
		size_t hb_low_ = 0;                                                          \
		size_t hb_next_ = (near) < hb_high_ ? (near) : hb_high_ - 1;                 \
		for (size_t hb_step_ = 1; hb_low_ < hb_high_;) {                             \
			size_t at = hb_next_;                                                \
			if (is_before) {                                                     \
				hb_low_ = at + 1;                                            \
				hb_next_ = at + hb_step_;                                    \
			} else {                                                             \
				hb_high_ = at;                                               \
				hb_next_ = at - hb_step_;                                    \
			}                                                                    \
			/* Galloping ends at the first overshoot; a step of 0 never fits. */ \
			hb_step_ *= 2;                                                       \
			if (hb_next_ < hb_low_ || hb_next_ >= hb_high_) {                    \
				hb_step_ = 0;                                                \
				hb_next_ = hb_low_ + (hb_high_ - hb_low_) / 2;               \
			}                                                                    \
		}                                                                            \
		hb_low_;                                                                     \
	})

/* The value that sorting would put at @place, which is below @nr. Overwrites @values. */
int64_t hb_select(int64_t *values, size_t nr, size_t place);

struct hb_keyed {
	uint64_t key;
	uint64_t value;
};

/* A stable sort in linear time, for rows in no order at all. Returns 0 or -ENOMEM. */
int hb_sort_keyed(struct hb_keyed *rows, size_t nr);
