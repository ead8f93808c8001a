#include "analyze/stats_histogram.h"

/* Octave 0 holds 0 to 31 ns, and octave n from 32 << (n - 1) in steps of 1 << (n - 1). */
static inline size_t octave_of(int64_t ns)
{
	return ns < HB_BUCKETS_PER_OCTAVE
		       ? 0
		       : (size_t)(64 - HB_BUCKET_BITS - __builtin_clzll((uint64_t)ns));
}

static int64_t middle_ns(size_t octave, int bucket)
{
	if (octave == 0)
		return bucket;

	int64_t step_ns = INT64_C(1) << (octave - 1);
	return (HB_BUCKETS_PER_OCTAVE + bucket) * step_ns + step_ns / 2;
}

/* Returns NULL without memory. */
static inline int64_t *buckets_of(struct hb_histogram *histogram, size_t octave)
{
	if (octave >= histogram->octaves.nr && HB_EXTEND(&histogram->octaves, octave + 1) < 0)
		return NULL;

	int64_t **buckets = &histogram->octaves.items[octave];
	if (!*buckets)
		*buckets = calloc(HB_BUCKETS_PER_OCTAVE, sizeof(**buckets));
	return *buckets;
}

static inline void widen(struct hb_histogram *histogram, int64_t min_ns, int64_t max_ns,
			 int64_t max_at_ns)
{
	if (histogram->count == 0 || min_ns < histogram->min_ns)
		histogram->min_ns = min_ns;
	if (histogram->count == 0 || max_ns > histogram->max_ns) {
		histogram->max_ns = max_ns;
		histogram->max_at_ns = max_at_ns;
	}
}

int hb_histogram_add(struct hb_histogram *histogram, struct hb_range range)
{
	int64_t ns = hb_range_ns(range);
	size_t octave = octave_of(ns);
	int64_t *buckets = buckets_of(histogram, octave);

	if (!buckets)
		return -ENOMEM;
	buckets[(octave ? ns >> (octave - 1) : ns) & (HB_BUCKETS_PER_OCTAVE - 1)]++;
	widen(histogram, ns, ns, range.start_ns);
	histogram->count++;
	return 0;
}

int hb_histogram_merge(struct hb_histogram *into, const struct hb_histogram *from)
{
	if (from->count == 0)
		return 0;
	for (size_t octave = 0; octave < from->octaves.nr; octave++) {
		if (!from->octaves.items[octave])
			continue;

		int64_t *buckets = buckets_of(into, octave);
		if (!buckets)
			return -ENOMEM;
		for (int bucket = 0; bucket < HB_BUCKETS_PER_OCTAVE; bucket++)
			buckets[bucket] += from->octaves.items[octave][bucket];
	}
	widen(into, from->min_ns, from->max_ns, from->max_at_ns);
	into->count += from->count;
	return 0;
}

/* By nearest rank: the shortest duration that @percent of them do not exceed. */
static int64_t percentile_ns(const struct hb_histogram *histogram, int percent)
{
	int64_t rank = (histogram->count * percent + 99) / 100;

	if (rank == 1)
		return histogram->min_ns;
	if (rank == histogram->count)
		return histogram->max_ns;
	for (size_t octave = 0; octave < histogram->octaves.nr; octave++) {
		const int64_t *buckets = histogram->octaves.items[octave];

		for (int bucket = 0; buckets && bucket < HB_BUCKETS_PER_OCTAVE; bucket++) {
			rank -= buckets[bucket];
			if (rank <= 0)
				return hb_max(histogram->min_ns,
					      hb_min(middle_ns(octave, bucket), histogram->max_ns));
		}
	}
	return histogram->max_ns;
}

struct hb_stats_waits hb_histogram_summary(const struct hb_histogram *histogram)
{
	if (histogram->count == 0)
		return (struct hb_stats_waits){ 0,	    HB_UNKNOWN, HB_UNKNOWN,
						HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN };
	return (struct hb_stats_waits){
		.count = histogram->count,
		.p50_ns = percentile_ns(histogram, 50),
		.p90_ns = percentile_ns(histogram, 90),
		.p99_ns = percentile_ns(histogram, 99),
		.max_ns = histogram->max_ns,
		.max_at_ns = histogram->max_at_ns,
	};
}

void hb_histogram_free(struct hb_histogram *histogram)
{
	HB_EACH(buckets, &histogram->octaves)
		free(*buckets);
	free(histogram->octaves.items);
	*histogram = (struct hb_histogram){ 0 };
}
