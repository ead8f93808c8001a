/* What the lab's own clocks say about time that the job's threads lost. */
#pragma once
#include "run.h"

/* The time in which a thread had work and did none of it: run-queue delay, wakeups and overhead. */
int64_t lab_late_ns(const struct lab_run *run, enum lab_role role);

/* At most this much Free comes from stalls that the lab did not plant. */
int64_t lab_disturbed_ns(const struct lab_run *run);
