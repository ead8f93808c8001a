/* What a trace alone can tell: who kept the dispatch threads off their CPUs. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* Sets the report's dispatchers and findings. */
int hb_find_delays(const struct hb_job *job, struct hb_report *report);
