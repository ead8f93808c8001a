/* Finds a profile's threads in the trace where ids do not: by when they were on a CPU. */
#pragma once
#include "core/job.h"

/*
 * Sets hb_lane.thread on lanes that have none, where only one thread can be meant. Lanes that have
 * one tell which process it is. Returns how many it set, or -ENOMEM.
 */
int hb_match_by_timing(const struct hb_job *job, struct hb_profile *profile);
