/* How far two samples can differ by chance. */
#pragma once
#include "core/vec.h"

/* Start zeroed, fill with HB_PUSH(), sort, and release with HB_VEC_FREE(). */
struct hb_sample {
	double *items;
	size_t nr;
	size_t capacity;
};

/* A sample's middle, and how well it is known. */
struct hb_centre {
	double mean;
	double variance; /* of that mean */
	double freedom;
};

void hb_sample_sort(struct hb_sample *sample);
/* Of a sorted sample without @nr_trimmed values at each end. Two or more must be left. */
struct hb_centre hb_centre_of(const struct hb_sample *sample, size_t nr_trimmed);
/* The difference of two means that chance exceeds, either way, in a share @rate of all tries. */
double hb_noise_between(struct hb_centre a, struct hb_centre b, double rate);
