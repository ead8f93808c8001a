/* The CPU controller's groups, v1 or v2: their quotas, and how often those ran out. */
#pragma once
#include "capture/host.h"
#include "core/snapshot.h"

struct hb_cgroups {
	struct hb_host *host;
	struct hb_snapshot *snapshot;
	bool is_v1;
	struct hb_mount cpu_mount; /* point is "" when there is none */
	struct hb_mount cpuset_mount;
	HB_VEC(struct hb_cgroup) groups; /* those with threads, and all above them */
	struct hb_map by_path;		 /* keyed on the interned string's address */
};

/* Borrows both arguments. Release with hb_cgroups_free(). */
void hb_cgroups_init(struct hb_cgroups *cgroups, struct hb_host *host,
		     struct hb_snapshot *snapshot);
void hb_cgroups_free(struct hb_cgroups *cgroups);

/* Sets *@path to the group of thread @tid, or to NULL, and follows that group from now on. */
int hb_cgroups_note_thread(struct hb_cgroups *cgroups, int tid, const char **path);

/* Takes the counters as they are now for the "before" values. */
void hb_cgroups_start(struct hb_cgroups *cgroups);
/* Reads the groups with a quota again: a container's group goes when its job ends. */
void hb_cgroups_refresh(struct hb_cgroups *cgroups);
/* Reads all again, and adds those with threads or a quota to the snapshot. */
int hb_cgroups_finish(struct hb_cgroups *cgroups);
