/* The job: a producer and a launch thread on the real scheduler, feeding a modelled device. */
#pragma once
#include "run.h"

/* Carries out a planned run, fault included, with the calling thread as the producer. */
int lab_job_run(struct lab_run *run, struct hb_error *err);
