/* The command line. */
#pragma once
#include "scenario.h"

#include <stdio.h>

struct lab_options {
	const struct lab_scenario *scenario;
	const char *out_dir;
	const char *playback_path; /* NULL for the built-in ops */
	int64_t nr_steps;
	int64_t nr_ops; /* in a step; 0 for all of a played-back one */
	int64_t scale_permille;
	int64_t burst_ns; /* with strength and scale applied; 0 without a fault */
	int64_t cpus[LAB_NR_ROLES];
	int64_t intruder_cpu;
	int64_t rank;
	int64_t device;
	int64_t seed;
	bool spins;
	bool omits_start_info;
	bool wants_help;
};

/* Fails with EINVAL on wrong usage. */
int lab_options_parse(int argc, char **argv, struct lab_options *out, struct hb_error *err);
void lab_print_usage(FILE *out);

static inline int64_t lab_scaled_ns(const struct lab_options *options, int64_t ns)
{
	return ns * options->scale_permille / 1000;
}
