/* Walks a bubble backwards: along the device's streams, to a launch, and through the queue. */
#pragma once
#include "analyze/explain.h"

/* Charges exactly the whole of @bubble to the walk's sink. */
int hb_blame_bubble(struct hb_walk *walk, uint32_t device, const struct hb_bubble *bubble);
