/* A kernel stack for each task that blocks. */
#pragma once
#include "capture/instance.h"

/*
 * Call on a stopped, empty instance, before its events are enabled. Returns 1, 0 if this kernel
 * cannot put stacks into an instance, or a negative errno.
 */
int hb_stacks_enable(struct hb_instance *instance, const struct hb_cpuset *cpus,
		     const struct hb_cpuset *online, struct hb_error *err);
