/* What is left to do about the device's clock after convert/drift.c has corrected it. */
#pragma once
#include "analyze/activity.h"
#include "core/error.h"
#include "core/report.h"

/*
 * An idle device starts a task within microseconds of its launch. Marks the bubbles of each
 * second in which it was often idle and never did, and warns: nothing in the profile told a
 * clock that is ahead from slow launches.
 */
void hb_mark_drift(struct hb_device_report *device, const struct hb_activities *activities,
		   struct hb_warnings *warnings);

/*
 * Causes are timed by the host's clock and Free by the device's. Once the bubbles are blamed,
 * gives each one's difference to its largest cause, so that the causes add up to Free.
 */
void hb_settle_drift(struct hb_device_report *device);
