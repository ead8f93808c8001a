/* The job: a producer and a launch thread on the real scheduler, feeding a modelled device. */
#pragma once
#include "run.h"

struct lab_job;

/* Carries out a planned run, faults included, with the calling thread as the producer. */
int lab_job_run(struct lab_run *run, struct hb_error *err);

struct lab_run *lab_job_plan(const struct lab_job *job);

/*
 * For the producer: waits for the queue to drain, then for the device. Returns the second wait,
 * which is all that the vendor's profiler shows.
 */
struct hb_range lab_job_synchronise(struct lab_job *job);
