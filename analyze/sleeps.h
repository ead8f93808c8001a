/* What a thread was waiting for while it slept. */
#pragma once
#include "analyze/roles.h"

struct hb_sleep {
	uint32_t waker;	     /* the thread that it waited for, or HB_NONE */
	enum hb_cause cause; /* what the sleep itself shows; may be unknown */
};

/* @stint is a sleep of @actor. @profile may be NULL if that has no lane. */
struct hb_sleep hb_read_sleep(const struct hb_job *job, const struct hb_profile *profile,
			      struct hb_actor actor, const struct hb_stint *stint);

/* The lane of @thread, if it takes part in getting work onto a device; else HB_NONE. */
uint32_t hb_dispatch_lane(const struct hb_profile *profile, uint32_t thread);

/* Sleeping this often is churn. */
#define HB_CHURN_PER_S 1000

/* How often @thread went to sleep, over the part of @range in which the trace has it alive. */
int64_t hb_sleeps_per_s(const struct hb_job *job, uint32_t thread, struct hb_range range);
