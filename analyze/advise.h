/* The analysis behind `hbtrace advise`. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/*
 * Finds each device's bubbles and their causes, or with a trace alone, who delayed the dispatch
 * threads. Adds to the job's warnings. The caller frees @report even on failure. A profile with no
 * device tasks gives no device.
 */
int hb_analyze(struct hb_job *job, struct hb_report *report);

/* hb_analyze() and a fix for each finding. Fails if there is nothing to report on. */
int hb_advise(struct hb_job *job, struct hb_report *report, struct hb_error *err);
