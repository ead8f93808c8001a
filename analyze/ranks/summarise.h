/* From one host's report to what its peers need to know of it. */
#pragma once
#include "core/summary.h"

/* Appends a member for each device of @report, in its order. It needs neither afterwards. */
int hb_summarise(const struct hb_job *job, const struct hb_report *report, struct hb_summary *out);

/* The same, but leaves out a member's last calls if they would take it beyond 1 MB in a file. */
int hb_summarise_for_file(const struct hb_job *job, const struct hb_report *report,
			  struct hb_summary *out);

/* A step of those. */
int hb_list_kernels(const struct hb_device_report *device, struct hb_member *member);
