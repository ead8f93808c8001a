/* A trace as Insight's slices: a lane for each CPU, and one for each thread. */
#pragma once
#include "convert/write/cut.h"
#include "convert/write/insight_tables.h"

/*
 * Reads the job's trace twice: first for the names that threads end up with, and to see where they
 * run. Adds @offset_ns to every time.
 */
int hb_insight_write_scheduler(struct hb_insight_tables *tables, struct hb_job *job,
			       const struct hb_cut *cut, int64_t offset_ns, struct hb_error *err);
