/* Boils a device's graph down to how its collectives depend on each other. */
#pragma once
#include "analyze/replay/build.h"

/*
 * Adds to @device the ties that hold with the accounts of @is_fixed taken out. HB_AS_RECORDED comes
 * first, and then the other variants in order.
 */
int hb_add_ties(const struct hb_graph *graph, const struct hb_collective_links *links,
		const bool *is_fixed, int variant, struct hb_device_report *device);
