/* Growable arrays of plain records. A zeroed vector is empty. */
#pragma once
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>

#define HB_VEC(type)                     \
	struct {                         \
		__typeof__(type) *items; \
		size_t nr;               \
		size_t capacity;         \
	}

/* Use HB_RESERVE(). Returns the moved items, or NULL with nothing changed. */
void *hb_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for @wanted items in all. Gives 0 or -ENOMEM. */
#define HB_RESERVE(vec, wanted)                                                                 \
	({                                                                                      \
		int hb_reserved_ = 0;                                                           \
		if (__builtin_expect((wanted) > (vec)->capacity || !(vec)->items, 0)) {         \
			void *hb_moved_ = hb_vec_grow((vec)->items, &(vec)->capacity, (wanted), \
						      sizeof(*(vec)->items));                   \
			if (hb_moved_)                                                          \
				(vec)->items = hb_moved_;                                       \
			else                                                                    \
				hb_reserved_ = -ENOMEM;                                         \
		}                                                                               \
		hb_reserved_;                                                                   \
	})

/* Appends a value, which may move the items. Gives 0 or -ENOMEM. */
#define HB_PUSH(vec, ...)                                        \
	({                                                       \
		int hb_pushed_ = HB_RESERVE(vec, (vec)->nr + 1); \
		if (hb_pushed_ == 0) {                           \
			(vec)->items[(vec)->nr] = (__VA_ARGS__); \
			(vec)->nr++;                             \
		}                                                \
		hb_pushed_;                                      \
	})

/* Appends zeroed items until there are at least @wanted. Gives 0 or -ENOMEM. */
#define HB_EXTEND(vec, wanted)                                                              \
	({                                                                                  \
		size_t hb_wanted_ = (wanted);                                               \
		int hb_extended_ = HB_RESERVE(vec, hb_wanted_);                             \
		if (hb_extended_ == 0 && (vec)->nr < hb_wanted_) {                          \
			__builtin_memset((vec)->items + (vec)->nr, 0,                       \
					 (hb_wanted_ - (vec)->nr) * sizeof(*(vec)->items)); \
			(vec)->nr = hb_wanted_;                                             \
		}                                                                           \
		hb_extended_;                                                               \
	})

#define HB_LAST(vec) (&(vec)->items[(vec)->nr - 1])

/* Declares @item as a pointer to each element. The body must not grow the vector. */
#define HB_EACH(item, vec)                                   \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->nr; (item)++)

#define HB_SORT(vec, compare)                                                           \
	do {                                                                            \
		if ((vec)->nr > 1)                                                      \
			qsort((vec)->items, (vec)->nr, sizeof(*(vec)->items), compare); \
	} while (0)

/*
 * Bisects @nr sorted items. @is_before is an expression in the index @at, and holds for a leading
 * run of them. Gives the length of that run.
 */
#define HB_COUNT_BEFORE(nr, at, is_before)                              \
	({                                                              \
		size_t hb_low_ = 0;                                     \
		for (size_t hb_high_ = (nr); hb_low_ < hb_high_;) {     \
			size_t at = hb_low_ + (hb_high_ - hb_low_) / 2; \
			if (is_before)                                  \
				hb_low_ = at + 1;                       \
			else                                            \
				hb_high_ = at;                          \
		}                                                       \
		hb_low_;                                                \
	})

#define HB_VEC_FREE(vec)                         \
	do {                                     \
		free((vec)->items);              \
		(vec)->items = NULL;             \
		(vec)->nr = (vec)->capacity = 0; \
	} while (0)
