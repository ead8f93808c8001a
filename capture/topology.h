/* The machine's part of a snapshot: its identity, CPUs, accelerators, IRQs and workqueues. */
#pragma once
#include "capture/host.h"
#include "core/cpuset.h"
#include "core/snapshot.h"

int hb_topology_online_cpus(struct hb_host *host, struct hb_cpuset *out, struct hb_error *err);

/* Fills the boot id, the CPUs in @online and the accelerators. Call it once. */
int hb_topology_read(struct hb_host *host, const struct hb_cpuset *online,
		     struct hb_snapshot *snapshot);

/* Adds @cpus, which have come online since. */
int hb_topology_add_cpus(struct hb_host *host, const struct hb_cpuset *cpus,
			 struct hb_snapshot *snapshot);

/* Adds the interrupts that have a handler now, and updates those already there. */
int hb_topology_read_irqs(struct hb_host *host, struct hb_snapshot *snapshot);

/* Adds the unbound workqueues that have a mask. Call it once. */
int hb_topology_read_workqueues(struct hb_host *host, struct hb_snapshot *snapshot);
