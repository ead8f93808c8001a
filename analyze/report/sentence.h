/* Findings and devices in words. Names are made safe for a terminal. */
#pragma once
#include "core/job.h"
#include "core/report.h"

struct hb_sentence {
	char text[1024];
};

/* "acl_thread was kept off CPU 90 by dev14_sq_task 29 times, costing 92.8 ms." */
struct hb_sentence hb_describe_finding(const struct hb_finding *finding);
/* The same, up to the comma. */
struct hb_sentence hb_describe_event(const struct hb_finding *finding);

/* "Rank 4", or "Device 0" where the rank is not known. */
struct hb_label hb_device_title(const struct hb_device_report *device);

/* A thread's name; where only a profile knows it, its role and id. */
struct hb_label hb_party_title(const struct hb_party *party);

struct hb_label hb_culprit_title(const struct hb_finding *finding);

/* "python3 waited for pt_pin_memory, which kubelet kept off CPU 3." Empty without a chain. */
struct hb_sentence hb_describe_chain(const struct hb_finding *finding);

/* A finding in a table: "acl_thread by dev14_sq_task". */
struct hb_sentence hb_finding_title(const struct hb_finding *finding);

struct hb_sentence hb_describe_hop(const struct hb_job *job, const struct hb_device_report *device,
				   const struct hb_hop *hop);

/* Where a viewer shows @time_ns, in the output of `convert` for the same inputs. */
int64_t hb_viewer_ns(const struct hb_job *job, const struct hb_device_report *device,
		     int64_t time_ns);
/* The same: "0.431250 s". */
struct hb_label hb_viewer_time(const struct hb_job *job, const struct hb_device_report *device,
			       int64_t time_ns);

enum hb_cause hb_largest_cause(const int64_t causes_ns[HB_NR_CAUSES]);
