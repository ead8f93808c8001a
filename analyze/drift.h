/* Notices where the device's clock cannot be trusted against the host's. */
#pragma once
#include "core/error.h"
#include "core/report.h"

/*
 * An idle device starts a task within microseconds of its launch. Marks the bubbles of each
 * second in which it was often idle and never did, and warns.
 */
void hb_mark_drift(struct hb_device_report *device, struct hb_warnings *warnings);
