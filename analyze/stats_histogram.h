/*
 * Percentiles of durations in bounded memory. Each power of two is cut into 32 buckets, so the
 * middle of a bucket is within 1/64 of anything in it. A zeroed histogram is empty.
 */
#pragma once
#include "analyze/stats.h"

#define HB_BUCKET_BITS 5
#define HB_BUCKETS_PER_OCTAVE (1 << HB_BUCKET_BITS)
/* A thread that waits no more often needs no table, and the others touch theirs seldom. */
#define HB_MAX_UNCOUNTED 31

struct hb_histogram {
	int64_t min_ns;
	int64_t max_ns;
	int64_t max_at_ns;
	struct hb_bucket_table *table; /* or NULL */
	uint16_t nr_uncounted;
	uint16_t uncounted[HB_MAX_UNCOUNTED]; /* the buckets of the latest durations */
};

/* Use hb_histogram_add(). */
int hb_histogram_count(struct hb_histogram *histogram);

/* Octave 0 holds 0 to 31 ns, and octave n from 32 << (n - 1) in steps of 1 << (n - 1). */
static inline uint16_t hb_bucket_of(int64_t ns)
{
	int shift = 63 - HB_BUCKET_BITS - __builtin_clzll((uint64_t)ns | HB_BUCKETS_PER_OCTAVE);

	return (uint16_t)((int64_t)shift * HB_BUCKETS_PER_OCTAVE + (ns >> shift));
}

/* Counts the length of @range, which must not be negative. These two return 0 or -ENOMEM. */
static inline int hb_histogram_add(struct hb_histogram *histogram, struct hb_range range)
{
	int64_t ns = hb_range_ns(range);
	bool is_first = !histogram->table && histogram->nr_uncounted == 0;

	histogram->min_ns = is_first ? ns : hb_min(histogram->min_ns, ns);
	if (is_first || ns > histogram->max_ns) {
		histogram->max_ns = ns;
		histogram->max_at_ns = range.start_ns;
	}
	if (histogram->nr_uncounted == HB_MAX_UNCOUNTED)
		HB_TRY(hb_histogram_count(histogram));
	histogram->uncounted[histogram->nr_uncounted++] = hb_bucket_of(ns);
	return 0;
}

int hb_histogram_merge(struct hb_histogram *into, const struct hb_histogram *from);

struct hb_stats_waits hb_histogram_summary(const struct hb_histogram *histogram);
void hb_histogram_free(struct hb_histogram *histogram);
