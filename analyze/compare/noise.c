/* Yuen's test on trimmed means, which with nothing trimmed is Welch's. */
#include "analyze/compare/noise.h"

#include <math.h>

/* Student's t is as good as normal from here on. */
#define MAX_FREEDOM 200

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

void hb_sample_sort(struct hb_sample *sample)
{
	HB_SORT(sample, by_value);
}

struct hb_centre hb_centre_of(const struct hb_sample *sample, size_t nr_trimmed)
{
	size_t end = sample->nr - nr_trimmed;
	double nr_kept = (double)(end - nr_trimmed);
	double kept_sum = 0;
	double clamped_mean = 0;
	double squares = 0;

	for (size_t i = nr_trimmed; i < end; i++)
		kept_sum += sample->items[i];
	/* For the variance, each trimmed value counts as the nearest one that is kept. */
	for (size_t i = 0; i < sample->nr; i++) {
		double value = fmin(fmax(sample->items[i], sample->items[nr_trimmed]),
				    sample->items[end - 1]);
		double deviation = value - clamped_mean;

		clamped_mean += deviation / (double)(i + 1);
		squares += deviation * (value - clamped_mean);
	}
	return (struct hb_centre){ .mean = kept_sum / nr_kept,
				   .variance = squares / nr_kept / (nr_kept - 1),
				   .freedom = nr_kept - 1 };
}

/* P(|T| < sqrt(freedom) * tan(angle)), by the finite series of Abramowitz and Stegun, 26.7.3-4. */
static double student_within(double angle, int freedom)
{
	double term = freedom % 2 ? cos(angle) : 1;
	double sum = 0;

	for (int power = freedom % 2; power <= freedom - 2; power += 2) {
		sum += term;
		term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
	}
	return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double student_limit(double rate, int freedom)
{
	double low = 0;
	double high = M_PI_2;

	for (int i = 0; i < 50; i++)
		*(student_within((low + high) / 2, freedom) < 1 - rate ? &low : &high) =
			(low + high) / 2;
	return sqrt(freedom) * tan(low);
}

double hb_noise_between(struct hb_centre a, struct hb_centre b, double rate)
{
	double variance = a.variance + b.variance;

	if (variance <= 0)
		return 0;

	double freedom =
		variance * variance /
		(a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom);
	return student_limit(rate, (int)fmin(fmax(freedom + 1e-9, 1), MAX_FREEDOM)) *
	       sqrt(variance);
}
