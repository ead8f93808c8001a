/* What to do about each finding. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* Sets the advice of every finding, and commands where binding would help. */
int hb_add_advice(const struct hb_job *job, struct hb_report *report);
