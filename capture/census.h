/*
 * Follows the host's threads through a recording. Walking all of /proc is too slow to repeat on a
 * large host, so between a walk at each end it reads the newborn, looks again at the young, which
 * is when threads get their names and masks, goes round the job's threads every second, and
 * slowly round the rest.
 */
#pragma once
#include "capture/cgroups.h"
#include "capture/host_ids.h"

/* How often hb_census_poll() wants to be called. */
#define HB_CENSUS_POLL_NS (10 * HB_NS_PER_MS)

struct hb_census {
	struct hb_host *host;
	struct hb_cgroups *cgroups;
	struct hb_snapshot *snapshot;
	struct hb_host_ids *host_ids; /* set it inside a PID namespace; borrowed */
	HB_VEC(struct hb_census_life) lives;
	struct hb_map latest_by_tid;
	HB_VEC(struct hb_census_visit) young;
	int64_t last_tid; /* births have been followed up to this one */
	size_t round_at;  /* the next life of the slow round */
	int64_t next_round_ns;
	HB_VEC(int) job_tids; /* of the job's round */
	size_t nr_job_reads;  /* done in that round */
	int64_t job_round_ns; /* when it began */
	int64_t spare_reads;  /* a token bucket, which bounds the cost of a fork storm */
	int64_t refilled_ns;
	bool visits_all; /* the slow round too takes in bound kernel threads, to see them go */
};

/* Borrows @cgroups, and its host and snapshot. Release with hb_census_free(). */
void hb_census_init(struct hb_census *census, struct hb_cgroups *cgroups);
void hb_census_free(struct hb_census *census);

/* Reads every thread. */
int hb_census_walk(struct hb_census *census);
/* Reads process @pid, and counts it and its descendants as the job. */
int hb_census_add_command(struct hb_census *census, int pid);
/* Does a bounded share of the work. @now_ns is used only for pacing. */
int hb_census_poll(struct hb_census *census, int64_t now_ns);
/*
 * Those of @cpus that no thread of the job is confined to; failing that, those that none is pinned
 * to; else all. A thread that may use all of @cpus claims none, and nor does process @own_pid.
 */
struct hb_cpuset hb_census_spare_cpus(const struct hb_census *census, const struct hb_cpuset *cpus,
				      int own_pid);
/* Drops the threads that were found gone before @before_ns, on the clock of hb_census_poll(). */
int hb_census_forget(struct hb_census *census, int64_t before_ns);
/* Copies the strings in use into the snapshot's pool, which has been replaced. */
int hb_census_keep_strings(struct hb_census *census);
/* Adds the threads and their settings to the snapshot, under the host's ids. */
int hb_census_finish(struct hb_census *census);
