/* Findings and devices in words. Names are made safe for a terminal. */
#pragma once
#include "analyze/report/lang.h"
#include "core/job.h"
#include "core/report.h"

/* "acl_thread was kept off CPU 90 by dev14_sq_task 29 times, costing 92.8 ms." */
struct hb_sentence hb_describe_finding(enum hb_lang lang, const struct hb_finding *finding);
/* The same, up to the comma. */
struct hb_sentence hb_describe_event(enum hb_lang lang, const struct hb_finding *finding);

/* "Rank 4", or "Device 0" where the rank is not known. */
struct hb_label hb_device_title(enum hb_lang lang, const struct hb_device_report *device);
struct hb_label hb_rank_or_device(enum hb_lang lang, int64_t rank, int64_t device);

/* A thread's name; where only a profile knows it, its role and id. */
struct hb_label hb_party_title(enum hb_lang lang, const struct hb_party *party);

/* "python3 waited for pt_pin_memory, which kubelet kept off CPU 3." Empty without a chain. */
struct hb_sentence hb_describe_chain(enum hb_lang lang, const struct hb_finding *finding);

/* "cron (tid 9) started these 4 short-lived processes." Empty for other culprits. */
struct hb_sentence hb_describe_origin(enum hb_lang lang, const struct hb_finding *finding);

/* A finding in a table: "acl_thread by dev14_sq_task". */
struct hb_sentence hb_finding_title(enum hb_lang lang, const struct hb_finding *finding);

struct hb_sentence hb_describe_hop(enum hb_lang lang, const struct hb_job *job,
				   const struct hb_device_report *device, const struct hb_hop *hop);

/* "Bubble 1: Rank 4 sat idle for 41.3 ms, from 0.408337 s. 99.0% of it is 'preempted'." */
struct hb_sentence hb_describe_bubble(enum hb_lang lang, const struct hb_job *job,
				      const struct hb_device_report *device,
				      const struct hb_bubble *bubble);

/* "events were lost; record with a larger buffer" */
struct hb_sentence hb_describe_blind_spot(enum hb_lang lang, const struct hb_job *job,
					  enum hb_blind_spot spot);

/* Where a viewer shows @time_ns, in the output of `convert` for the same inputs. */
int64_t hb_viewer_ns(const struct hb_job *job, const struct hb_device_report *device,
		     int64_t time_ns);
/* The same: "0.431250 s". */
struct hb_label hb_viewer_time(const struct hb_job *job, const struct hb_device_report *device,
			       int64_t time_ns);

enum hb_cause hb_largest_cause(const int64_t causes_ns[HB_NR_CAUSES]);
