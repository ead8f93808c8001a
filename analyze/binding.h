/* Fixes that move threads and interrupts to other CPUs. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* Sets the advice and commands of every `preempted` and `interrupt` finding. */
int hb_advise_binding(const struct hb_job *job, struct hb_report *report);
