/* The analysis behind `hbtrace collectives`. */
#pragma once
#include "core/collective_stats.h"
#include "core/job.h"

/* Integers may be HB_UNKNOWN. */
struct hb_collective_options {
	int64_t link_kbps;
	int64_t cores_per_host;
	bool reads_all_cores; /* for DCN, where XProf reads the first of each host */
};

/* Adds to the job's warnings. The caller frees @out even on failure. Fails if it finds none. */
int hb_collect_collectives(struct hb_job *job, const struct hb_collective_options *options,
			   struct hb_collective_stats *out, struct hb_error *err);
