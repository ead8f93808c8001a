/* Finds the profiles' threads in the trace. */
#pragma once
#include "core/job.h"

/* Sets hb_lane.thread where the match is certain, and warns of dispatch threads that have none. */
int hb_match_threads(struct hb_job *job);
