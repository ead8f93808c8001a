/* The analysis behind `hbtrace advise`. */
#pragma once
#include "analyze/plan/plan.h"
#include "analyze/pricing.h"

/*
 * Finds each device's bubbles and their causes, or with a trace alone, who delayed the dispatch
 * threads. Adds to the job's warnings. The caller frees @report even on failure. A profile with no
 * device tasks gives no device.
 */
int hb_analyze(struct hb_job *job, struct hb_report *report);

/* hb_analyze(), a plan, and a fix for each finding. Fails if there is nothing to report on. */
int hb_advise(struct hb_job *job, const struct hb_plan_options *options, struct hb_report *report,
	      struct hb_error *err);

/* Analyses @device again, to learn what @cure gives back. */
int hb_price_cure(struct hb_job *job, const struct hb_device_report *device,
		  const struct hb_cure *cure, struct hb_gain *out);
