/* Puts a job's profiles on the clock of its trace. */
#pragma once
#include "core/job.h"

/*
 * Shifts each profile whose offset can be found, leaving its raw_offset_ns at 0. @offset_ns is the
 * user's own, or HB_UNKNOWN. Needs an open trace, but none of its events.
 */
void hb_clocks_align(struct hb_job *job, int64_t offset_ns);

/*
 * Once the trace is read: fails if it is on another clock and there is no @offset_ns, or if it
 * covers none of the profiles. Warns of those that it misses.
 */
int hb_clocks_check(struct hb_job *job, int64_t offset_ns, struct hb_error *err);
