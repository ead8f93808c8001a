/* Walks a bubble backwards: along the device's streams, to a launch, and through the queue. */
#pragma once
#include "analyze/explain.h"

/* Charges exactly the whole of @bubble to the walk's sink. */
int hb_blame_bubble(struct hb_walk *walk, uint32_t device, const struct hb_bubble *bubble);

/* Whether long gaps inside graphs suggest that the profiler missed some of their tasks. */
bool hb_may_lack_graph_nodes(const struct hb_device_report *device);
