/* Findings and devices in words. Names are made safe for a terminal. */
#pragma once
#include "core/job.h"
#include "core/report.h"

struct hb_sentence {
	char text[1024];
};

/* "acl_thread was kept off CPU 90 by dev14_sq_task 29 times, costing 92.8 ms." */
struct hb_sentence hb_describe_finding(const struct hb_finding *finding);

/* "Rank 4", or "Device 0" where the rank is not known. */
struct hb_label hb_device_title(const struct hb_device_report *device);

/* A thread's name; where only a profile knows it, its role and id. */
struct hb_label hb_party_title(const struct hb_party *party);

struct hb_label hb_culprit_title(const struct hb_finding *finding);
