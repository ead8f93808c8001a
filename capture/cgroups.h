/* Control groups, v1 or v2: their cpusets, their CPU quotas, and how often those ran out. */
#pragma once
#include "capture/host.h"
#include "core/snapshot.h"

struct hb_cgroups {
	struct hb_host *host;
	struct hb_snapshot *snapshot;
	bool is_v1; /* the CPU controller */
	bool is_cpuset_v1;
	bool has_hidden_groups;	   /* threads were seen in groups that our cgroup namespace hides */
	struct hb_mount cpu_mount; /* point is "" when there is none */
	struct hb_mount cpuset_mount;
	HB_VEC(struct hb_cgroup) groups; /* those with threads, and all above them */
	struct hb_map by_path;		 /* keyed on the interned string's address */
	struct hb_map cpusets; /* likewise, from a cpuset's path to the hb_name of its CPUs */
};

/* Borrows both arguments. Release with hb_cgroups_free(). */
void hb_cgroups_init(struct hb_cgroups *cgroups, struct hb_host *host,
		     struct hb_snapshot *snapshot);
void hb_cgroups_free(struct hb_cgroups *cgroups);

/*
 * Sets the cgroup and cpuset of @thread, unless it has gone, and follows that group from now on.
 */
int hb_cgroups_note_thread(struct hb_cgroups *cgroups, struct hb_snapshot_thread *thread);
/* Has each cpuset read again when it is next met: Kubernetes resizes them under running jobs. */
void hb_cgroups_forget_cpusets(struct hb_cgroups *cgroups);

/* Takes the counters as they are now for the "before" values. */
void hb_cgroups_start(struct hb_cgroups *cgroups);
/* Reads the groups with a quota again: a container's group goes when its job ends. */
void hb_cgroups_refresh(struct hb_cgroups *cgroups);
/*
 * For a recording that forgets: the "before" values become those of the previous call, and a group
 * that had gone by then is dropped.
 */
int hb_cgroups_age(struct hb_cgroups *cgroups);
/* Copies the strings in use into the snapshot's pool, which has been replaced. */
int hb_cgroups_keep_strings(struct hb_cgroups *cgroups);
/* Reads all again, and adds those with threads or a quota to the snapshot. */
int hb_cgroups_finish(struct hb_cgroups *cgroups);
