/* Finds the profiles' threads in the trace. */
#pragma once
#include "core/job.h"

/*
 * Sets hb_lane.thread where the match is certain, by id or else by timing. Warns of the latter,
 * of clocks that do not fit, and of dispatch threads that have no match.
 */
int hb_match_threads(struct hb_job *job, bool has_users_offset);
