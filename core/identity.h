/* What tells a process from others of its name, in one run and in the next. */
#pragma once
#include "core/snapshot.h"
#include "core/text.h"

/* The variables that give the rank and the devices of process @pid: "LOCAL_RANK=1 RANK=9". */
struct hb_label hb_rank_settings(const struct hb_snapshot *snapshot, int64_t pid);

/* The systemd unit in a cgroup's path, such as "kubelet.service"; empty if it has none. */
struct hb_label hb_unit_of(const char *cgroup);

/* The Docker container's id in a cgroup's path; empty if it has none. */
struct hb_label hb_container_of(const char *cgroup);

/* Whether unrelated programs go by this name, as interpreters and shells do. */
bool hb_is_common_name(const char *name);

/* Whether a program or a systemd unit of this name starts others, and so perhaps the next job. */
bool hb_starts_programs(const char *name);

/* Whether two names are one host's, with or without its domain. Either may be NULL. */
bool hb_is_same_host(const char *a, const char *b);
