/*
 * What a recording says about its host, besides the events. Integers that are not known are
 * HB_UNKNOWN, and strings NULL. Sets of CPUs are kernel lists ("0-3,8"). Times named *_ns are on
 * CLOCK_MONOTONIC_RAW unless the name says otherwise.
 */
#pragma once
#include "core/error.h"
#include "core/names.h"

#include <limits.h>

struct hb_clock_pair {
	int64_t raw_ns;
	int64_t realtime_ns;
};

/* One life of one thread, as /proc last showed it. */
struct hb_snapshot_thread {
	int64_t tid; /* this and the next two are the host's */
	int64_t pid;
	int64_t parent_pid;
	int64_t ns_tid; /* in the thread's own PID namespace; equal to tid outside containers */
	int64_t ns_pid;
	int64_t pid_namespace; /* inode */
	int64_t start_ticks;   /* field 22 of stat: tells two lives of a tid apart */
	int64_t seen_ns;       /* a moment at which it was alive */
	int64_t policy;	       /* SCHED_* */
	int64_t rt_priority;
	int64_t nice;
	const char *name;
	const char *cpus;
	const char *cgroup; /* the path of an hb_snapshot_cgroup */
	const char *cpuset; /* the CPUs that its own cpuset allows: no mask can go beyond them */
	bool is_kernel;
	bool is_unmovable;	   /* PF_NO_SETAFFINITY */
	bool has_unknown_settings; /* on a main thread: its environment was wiped or unreadable */
};

struct hb_snapshot_cpu {
	int64_t cpu; /* online ones only */
	int64_t node;
	int64_t package;
	int64_t core;
	const char *siblings; /* SMT threads of its core, itself included */
	const char *cluster;
	bool is_isolated;
};

struct hb_snapshot_accelerator {
	const char *address; /* PCI, "0000:c1:00.0" */
	int64_t vendor_id;
	int64_t device_id;
	int64_t class_id;
	int64_t node;
	const char *local_cpus;
	int64_t driver_id; /* the N of dev<N>_sq_task, where an Ascend driver tells it */
};

struct hb_snapshot_irq {
	int64_t irq;
	const char *name;
	const char *cpus;
	const char *effective_cpus;
	const char *accelerator; /* the address of the one that owns it */
	bool is_unmovable;	 /* managed by the kernel; older ones do not show this */
};

/* Stands for the mask that limits every unbound workqueue. */
#define HB_ALL_WORKQUEUES "*"
#define HB_WORKQUEUE_DIR "/sys/devices/virtual/workqueue"

/* The file that holds the mask of the workqueue @name. Returns @out. */
char *hb_workqueue_path(const char *name, char out[PATH_MAX]);

/* An unbound workqueue whose mask is in sysfs. */
struct hb_snapshot_workqueue {
	const char *name;
	const char *cpus;
};

/* A group of the CPU controller. Counters were read at the start and at the end. */
struct hb_snapshot_cgroup {
	const char *path;
	const char *cpus; /* its effective cpuset; unknown if its threads have others (v1) */
	int64_t quota_ns; /* unknown when there is no limit */
	int64_t period_ns;
	int64_t nr_throttled_before;
	int64_t nr_throttled_after;
	int64_t throttled_before_ns;
	int64_t throttled_after_ns;
};

/* The kernel's counters for one recorded CPU. */
struct hb_snapshot_loss {
	int64_t cpu;
	int64_t overrun;
	int64_t commit_overrun;
	int64_t dropped_events;
};

/* A tuning variable in a process's environment. */
struct hb_snapshot_setting {
	int64_t pid;
	int64_t ns_pid;
	const char *name;
	const char *value;
};

struct hb_snapshot_missing_event {
	const char *name; /* "system:event" */
};

struct hb_snapshot {
	const char *recorder_version;
	const char *host_name;
	const char *boot_id;
	const char *kernel_release;
	const char *machine;
	const char *recorded_cpus;
	int64_t start_ns; /* tracing was on from here to stop_ns */
	int64_t stop_ns;
	int64_t recorder_pid; /* the host's, as is the next */
	int64_t command_pid;
	bool has_host_ids;	/* false if a recorder in a PID namespace could not learn them */
	bool is_from_container; /* so threads lists only those of that PID namespace */
	bool has_futexes;	/* recorded with --futex */
	bool has_stacks;	/* and with --stacks */

	HB_VEC(struct hb_clock_pair) clock_pairs;
	HB_VEC(struct hb_snapshot_thread) threads;
	HB_VEC(struct hb_snapshot_cpu) cpus;
	HB_VEC(struct hb_snapshot_accelerator) accelerators;
	HB_VEC(struct hb_snapshot_irq) irqs;
	HB_VEC(struct hb_snapshot_workqueue) workqueues;
	HB_VEC(struct hb_snapshot_cgroup) cgroups;
	HB_VEC(struct hb_snapshot_loss) losses;
	HB_VEC(struct hb_snapshot_setting) settings;
	HB_VEC(struct hb_snapshot_missing_event) missing_events;

	struct hb_names strings; /* owns every string above: see hb_names_keep() */
};

/* Returns an empty snapshot to release with hb_snapshot_free(), or NULL without memory. */
struct hb_snapshot *hb_snapshot_new(void);
void hb_snapshot_free(struct hb_snapshot *snapshot);

/* These take a NULL snapshot, and return NULL when there is no such entry. */
const struct hb_snapshot_cpu *hb_snapshot_cpu(const struct hb_snapshot *snapshot, int cpu);
const struct hb_snapshot_cgroup *hb_snapshot_cgroup(const struct hb_snapshot *snapshot,
						    const char *path);
const char *hb_snapshot_setting(const struct hb_snapshot *snapshot, int64_t pid, const char *name);

/* How many earlier IRQs have the name and the owner of @irq. */
int64_t hb_snapshot_irq_ordinal(const struct hb_snapshot *snapshot,
				const struct hb_snapshot_irq *irq);

/* Whether @path starts with "/..", as that of a group outside the cgroup namespace does. */
bool hb_cgroup_path_leads_out(const char *path);

/* Whether the quota of the group at @path, or of one above it, ran out during the recording. */
bool hb_snapshot_was_throttled(const struct hb_snapshot *snapshot, const char *path);
