/* A job's tuning variables. People mail recordings, so nothing else of an environment is kept. */
#pragma once
#include "capture/host.h"
#include "core/snapshot.h"

/*
 * Sets *@lines to the tuning variables of process @pid, as "NAME=value\n" each, in the snapshot's
 * strings. Leaves it alone if the environment cannot be seen.
 */
int hb_settings_read(struct hb_host *host, int pid, struct hb_snapshot *snapshot,
		     const char **lines);

/* Adds a row to the snapshot for each of @lines, which may be NULL. */
int hb_settings_add(struct hb_snapshot *snapshot, const struct hb_snapshot_thread *process,
		    const char *lines);
