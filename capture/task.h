/* What /proc says about one thread. */
#pragma once
#include "capture/host.h"
#include "core/snapshot.h"

/*
 * Fills all of *@out but its cgroup, with ids as this /proc numbers them and text kept in
 * @strings. Returns 1, 0 if there is no such thread, or -ENOMEM.
 */
int hb_task_read(struct hb_host *host, int tid, struct hb_names *strings,
		 struct hb_snapshot_thread *out, bool *is_exiting);
