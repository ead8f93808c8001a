/*
 * Percentiles of durations in bounded memory. Each power of two is cut into 32 buckets, so the
 * middle of a bucket is within 1/64 of anything in it. A zeroed histogram is empty.
 */
#pragma once
#include "analyze/stats.h"

#define HB_BUCKET_BITS 5
#define HB_BUCKETS_PER_OCTAVE (1 << HB_BUCKET_BITS)

struct hb_histogram {
	int64_t count;
	int64_t min_ns;
	int64_t max_ns;
	int64_t max_at_ns;
	HB_VEC(int64_t *) octaves; /* NULL where nothing fell */
};

/* Counts the length of @range, which must not be negative. These two return 0 or -ENOMEM. */
int hb_histogram_add(struct hb_histogram *histogram, struct hb_range range);
int hb_histogram_merge(struct hb_histogram *into, const struct hb_histogram *from);

struct hb_stats_waits hb_histogram_summary(const struct hb_histogram *histogram);
void hb_histogram_free(struct hb_histogram *histogram);
