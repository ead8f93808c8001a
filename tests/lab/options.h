/* The command line. */
#pragma once
#include "scenario.h"

#include <stdio.h>

#define LAB_MAX_FAULTS 4
#define LAB_MAX_WORKERS 8
#define LAB_MAX_RANKS 16

/* One --scenario with its settings. Those not given are HB_UNKNOWN, or the scenario's own. */
struct lab_fault_options {
	const struct lab_scenario *scenario;
	int64_t strength_permille;
	int64_t at_op;
	int64_t first_step;
	int64_t every_nr_steps;
	int64_t cpu;
	int64_t nr_workers;
	enum lab_role victim;
	const char *culprit;
	const char *parent;
	const char *helper;
};

struct lab_options {
	struct lab_fault_options faults[LAB_MAX_FAULTS];
	size_t nr_faults;
	int64_t without; /* the number of a fault to leave out, from 1; or 0 */
	const char *out_dir;
	const char *cgroup_dir;
	const char *job_path;	   /* the file that ranks share; NULL for a job of one */
	const char *playback_path; /* NULL for the built-in ops */
	const char *names[LAB_NR_ROLES];
	int64_t nr_steps;
	int64_t nr_ops; /* in a step; 0 for all of a played-back one */
	int64_t first_op;
	int64_t scale_permille;
	int64_t strength_permille;
	int64_t device_load_permille; /* 0 leaves the kernels' times as they are */
	int64_t cpus[LAB_NR_ROLES];
	int64_t spare_cpu; /* one that the job's two threads do not use, or HB_UNKNOWN */
	int64_t intruder_cpu;
	int64_t nr_ranks;
	int64_t nr_collectives; /* in a step */
	int64_t rank;
	int64_t device;
	int64_t seed;
	bool spins;
	bool holds;
	bool omits_start_info;
	bool is_dry_run;
	bool wants_help;
};

/* Fails with EINVAL on wrong usage. Cuts up, and borrows, the words of @argv. */
int lab_options_parse(int argc, char **argv, struct lab_options *out, struct hb_error *err);
void lab_print_usage(FILE *out);

static inline int64_t lab_scaled_ns(const struct lab_options *options, int64_t ns)
{
	return ns * options->scale_permille / 1000;
}
