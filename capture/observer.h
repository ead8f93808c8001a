/* Keeps the snapshot of the host up to date through a recording, however long that lasts. */
#pragma once
#include "capture/census.h"
#include "capture/clocks.h"

/* Set host.root and warnings, zero the rest, and release with hb_observer_free(). */
struct hb_observer {
	struct hb_host host;
	struct hb_warnings *warnings;
	struct hb_snapshot *snapshot;
	struct hb_cgroups cgroups;
	bool has_warned_of_cgroups;
	struct hb_census census;
	struct hb_clock_log clock_log;
	int64_t cgroups_due_ns;

	int64_t memory_ns; /* what is older may be forgotten; 0 keeps all */
	int64_t forgetting_due_ns;
	struct hb_names first_strings; /* what was read only at the start points into these */
	size_t nr_needed_strings;      /* when they were last counted */
};

/* Describes the host and its threads. Borrows @tracefs_fd until hb_observer_leave_kernel(). */
int hb_observer_open(struct hb_observer *observer, int tracefs_fd, const struct hb_cpuset *online,
		     int64_t memory_ns);
/* Call just before tracing starts. */
int hb_observer_start(struct hb_observer *observer);
/* Call every HB_CENSUS_POLL_NS. */
int hb_observer_poll(struct hb_observer *observer, int64_t now_ns);
/* Completes the snapshot, for a file from its start_ns to now. Polling may go on afterwards. */
int hb_observer_complete(struct hb_observer *observer);
void hb_observer_leave_kernel(struct hb_observer *observer);
void hb_observer_free(struct hb_observer *observer);
