/* Puts a job's profiles on the clock of its trace. */
#pragma once
#include "core/job.h"

/*
 * Shifts each profile whose offset can be found, leaving its raw_offset_ns at 0. @offset_ns is the
 * user's own, or HB_UNKNOWN. Needs an open trace, but none of its events.
 */
int hb_clocks_align(struct hb_job *job, int64_t offset_ns, struct hb_error *err);

/* Once the trace is read: fails if it covers none of the profiles, and warns of those it misses. */
int hb_clocks_check_overlap(struct hb_job *job, struct hb_error *err);
