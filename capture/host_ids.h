/*
 * Inside a PID namespace, /proc hides the ids that events carry. But the sched_process_wait event
 * gives the host's id of whichever thread a waitid() names, even if that call then fails.
 */
#pragma once
#include "capture/host.h"
#include "capture/instance.h"

struct hb_host_ids;

/*
 * Borrows @tracefs_fd for an instance of its own, so that the questions stay out of the recording.
 * Only the calling thread may use *@out. Release it with hb_host_ids_close().
 */
int hb_host_ids_open(struct hb_host *host, int tracefs_fd, const struct hb_cpuset *online,
		     struct hb_host_ids **out, struct hb_error *err);
/* Takes NULL. */
void hb_host_ids_close(struct hb_host_ids *ids, struct hb_warnings *warnings);

/* The host's id of our namespace's thread @tid, or HB_UNKNOWN if there is none. */
int64_t hb_host_ids_ask(struct hb_host_ids *ids, int tid);
