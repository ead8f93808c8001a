#include "analyze/stats_histogram.h"

#define NR_BUCKETS ((64 - HB_BUCKET_BITS) * HB_BUCKETS_PER_OCTAVE)

/* Covers whole octaves, from that of the shortest duration to that of the longest. */
struct hb_bucket_table {
	int first_bucket;
	int end_bucket;
	int64_t counts[];
};

static int64_t middle_ns(int bucket)
{
	int octave = bucket / HB_BUCKETS_PER_OCTAVE;

	if (octave == 0)
		return bucket;

	int64_t step_ns = INT64_C(1) << (octave - 1);
	return (HB_BUCKETS_PER_OCTAVE + bucket % HB_BUCKETS_PER_OCTAVE) * step_ns + step_ns / 2;
}

static bool is_empty(const struct hb_histogram *histogram)
{
	return !histogram->table && histogram->nr_uncounted == 0;
}

static int first_bucket(const struct hb_histogram *histogram)
{
	return hb_bucket_of(histogram->min_ns) & -HB_BUCKETS_PER_OCTAVE;
}

static int end_bucket(const struct hb_histogram *histogram)
{
	return (hb_bucket_of(histogram->max_ns) | (HB_BUCKETS_PER_OCTAVE - 1)) + 1;
}

/* @counts[0] is for the bucket @first. */
static void add_table(const struct hb_bucket_table *table, int64_t *counts, int first)
{
	for (int bucket = table ? table->first_bucket : 0; table && bucket < table->end_bucket;
	     bucket++)
		counts[bucket - first] += table->counts[bucket - table->first_bucket];
}

static void add_uncounted(const struct hb_histogram *histogram, int64_t *counts, int first)
{
	for (int i = 0; i < histogram->nr_uncounted; i++)
		counts[histogram->uncounted[i] - first]++;
}

int hb_histogram_count(struct hb_histogram *histogram)
{
	struct hb_bucket_table *table = histogram->table;
	int first = first_bucket(histogram);
	int end = end_bucket(histogram);

	if (!table || table->first_bucket != first || table->end_bucket != end) {
		table = calloc(1, sizeof(*table) + (size_t)(end - first) * sizeof(int64_t));
		if (!table)
			return -ENOMEM;
		table->first_bucket = first;
		table->end_bucket = end;
		add_table(histogram->table, table->counts, first);
		free(histogram->table);
		histogram->table = table;
	}
	add_uncounted(histogram, table->counts, first);
	histogram->nr_uncounted = 0;
	return 0;
}

int hb_histogram_merge(struct hb_histogram *into, const struct hb_histogram *from)
{
	if (is_empty(from))
		return 0;
	if (is_empty(into) || from->min_ns < into->min_ns)
		into->min_ns = from->min_ns;
	if (is_empty(into) || from->max_ns > into->max_ns) {
		into->max_ns = from->max_ns;
		into->max_at_ns = from->max_at_ns;
	}
	HB_TRY(hb_histogram_count(into));
	add_table(from->table, into->table->counts, into->table->first_bucket);
	add_uncounted(from, into->table->counts, into->table->first_bucket);
	return 0;
}

/* By nearest rank: the shortest duration that @percent of them do not exceed. */
static int64_t percentile_ns(const struct hb_histogram *histogram, const int64_t *counts,
			     int64_t count, int percent)
{
	int64_t rank = (count * percent + 99) / 100;
	int bucket = first_bucket(histogram);

	if (rank == 1)
		return histogram->min_ns;
	if (rank == count)
		return histogram->max_ns;
	for (int end = end_bucket(histogram); bucket + 1 < end && rank > counts[bucket]; bucket++)
		rank -= counts[bucket];
	return hb_max(histogram->min_ns, hb_min(middle_ns(bucket), histogram->max_ns));
}

struct hb_stats_waits hb_histogram_summary(const struct hb_histogram *histogram)
{
	int64_t counts[NR_BUCKETS];
	int first = first_bucket(histogram);
	int end = end_bucket(histogram);
	int64_t count = 0;

	if (is_empty(histogram))
		return (struct hb_stats_waits){ 0,	    HB_UNKNOWN, HB_UNKNOWN,
						HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN };
	memset(counts + first, 0, (size_t)(end - first) * sizeof(*counts));
	add_table(histogram->table, counts, 0);
	add_uncounted(histogram, counts, 0);
	for (int bucket = first; bucket < end; bucket++)
		count += counts[bucket];
	return (struct hb_stats_waits){
		.count = count,
		.p50_ns = percentile_ns(histogram, counts, count, 50),
		.p90_ns = percentile_ns(histogram, counts, count, 90),
		.p99_ns = percentile_ns(histogram, counts, count, 99),
		.max_ns = histogram->max_ns,
		.max_at_ns = histogram->max_at_ns,
	};
}

void hb_histogram_free(struct hb_histogram *histogram)
{
	free(histogram->table);
	*histogram = (struct hb_histogram){ 0 };
}
