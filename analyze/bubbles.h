/* Free, by the vendor's rules: in all, bubble by bubble, and step by step. */
#pragma once
#include "analyze/activity.h"

/* Sets the totals and bubbles of @device, whose profile and device are set. */
int hb_find_bubbles(struct hb_device_report *device);

/* Sets the steps of @device, from its bubbles. */
int hb_find_steps(struct hb_device_report *device, struct hb_activities *activities);
/* Once every device has its bubbles. */
int hb_number_bubbles(struct hb_report *report);
