/* Constants and helpers that every layer uses. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An int64_t value that is not known. JSON spells it null. */
#define HB_UNKNOWN INT64_MIN
/* A uint32_t index that refers to nothing. */
#define HB_NONE UINT32_MAX

#define HB_NS_PER_US INT64_C(1000)
#define HB_NS_PER_MS INT64_C(1000000)
#define HB_NS_PER_S INT64_C(1000000000)
/* Readers refuse later times (the year 2116), so a sum or difference of two cannot overflow. */
#define HB_MAX_TIME_NS (INT64_MAX / 2)

#define HB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HB_CACHE_LINE_BYTES 64
/* Starts to fetch an object of up to two cache lines' size. */
#define HB_PREFETCH(object)                                                  \
	do {                                                                 \
		const char *hb_bytes_ = (const char *)(object);              \
		__builtin_prefetch(hb_bytes_);                               \
		if (sizeof(*(object)) > HB_CACHE_LINE_BYTES)                 \
			__builtin_prefetch(hb_bytes_ + HB_CACHE_LINE_BYTES); \
		__builtin_prefetch(hb_bytes_ + sizeof(*(object)) - 1);       \
	} while (0)
#define HB_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* The half-open interval [start_ns, end_ns). */
struct hb_range {
	int64_t start_ns;
	int64_t end_ns;
};

#define HB_ALL_TIME ((struct hb_range){ INT64_MIN, INT64_MAX })

static inline int64_t hb_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t hb_max(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* -1, 0 or 1, as qsort() wants. */
static inline int hb_compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

/* For qsort(): orders int64_t values, or records that start with one. */
static inline int hb_compare_int64(const void *left, const void *right)
{
	return hb_compare(*(const int64_t *)left, *(const int64_t *)right);
}

/* Zero or negative when the range is empty. */
static inline int64_t hb_range_ns(struct hb_range range)
{
	return range.end_ns - range.start_ns;
}

static inline struct hb_range hb_range_clip(struct hb_range range, struct hb_range limit)
{
	return (struct hb_range){ hb_max(range.start_ns, limit.start_ns),
				  hb_min(range.end_ns, limit.end_ns) };
}
