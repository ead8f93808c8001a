/* Plans which CPUs each thread, IRQ and workqueue of a host should use. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* The CPUs next to a device, as the user gave them. */
struct hb_device_cpus {
	int64_t device;
	struct hb_cpuset cpus;
};

/* Start zeroed. */
struct hb_plan_options {
	bool predicts;		   /* which may take a second replay */
	HB_VEC(const char *) left; /* what must not move: shell patterns of names, or "irq:N" */
	HB_VEC(const char *) only; /* if any, nothing else may */
	HB_VEC(struct hb_device_cpus) devices;
};

/*
 * Fills the report's plan, and gives each `preempted` and `interrupt` finding its share of that as
 * advice. The job must have a timeline.
 */
int hb_make_plan(struct hb_job *job, struct hb_report *report,
		 const struct hb_plan_options *options);
