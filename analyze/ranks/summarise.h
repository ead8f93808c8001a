/* From one host's report to what its peers need to know of it. */
#pragma once
#include "core/summary.h"

/* Appends a member for each device of @report, in its order. It needs neither afterwards. */
int hb_summarise(const struct hb_job *job, const struct hb_report *report, struct hb_summary *out);

/* Leaves out the last of its calls, if they would take its part of a file beyond 1 MB. */
void hb_trim_member(struct hb_member *member);
