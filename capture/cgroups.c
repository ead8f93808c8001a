#include "capture/cgroups.h"
#include "core/text.h"

#include <stdio.h>

struct hb_cgroup {
	struct hb_snapshot_cgroup row;
	struct hb_snapshot_cgroup aged; /* its counters at the last hb_cgroups_age() */
	bool has_aged;
	bool was_gone; /* then */
	bool has_threads;
	bool has_other_cpuset; /* a thread in or below it is in a cpuset of another path */
};

void hb_cgroups_init(struct hb_cgroups *cgroups, struct hb_host *host, struct hb_snapshot *snapshot)
{
	*cgroups = (struct hb_cgroups){ .host = host, .snapshot = snapshot };
	/* A hybrid host mounts both versions, and the controller is then v1's. */
	cgroups->is_v1 = hb_host_find_mount(host, "cgroup", "cpu", &cgroups->cpu_mount);
	if (!cgroups->is_v1)
		hb_host_find_mount(host, "cgroup2", NULL, &cgroups->cpu_mount);
	cgroups->is_cpuset_v1 =
		hb_host_find_mount(host, "cgroup", "cpuset", &cgroups->cpuset_mount);
	if (!cgroups->is_cpuset_v1)
		hb_host_find_mount(host, "cgroup2", NULL, &cgroups->cpuset_mount);
}

void hb_cgroups_free(struct hb_cgroups *cgroups)
{
	HB_VEC_FREE(&cgroups->groups);
	hb_map_free(&cgroups->by_path);
	hb_map_free(&cgroups->cpusets);
}

/* A container sees only a subtree, and groups outside it cannot be read. */
static const char *read_file(struct hb_host *host, const struct hb_mount *mount, const char *path,
			     const char *file)
{
	size_t root_len = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);

	if (!mount->point[0] || strncmp(path, mount->root, root_len) != 0)
		return NULL;
	path += root_len;
	if ((*path && *path != '/') || hb_cgroup_path_leads_out(path))
		return NULL;
	return hb_host_read(host, "%s%s/%s", mount->point, path, file);
}

static const char *read_cpu_file(struct hb_cgroups *cgroups, const char *path, const char *file)
{
	return read_file(cgroups->host, &cgroups->cpu_mount, path, file);
}

/* Cuts the last component off @path. Returns false at the root, and at "/..", which is above it. */
static bool go_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || !path[1] || hb_cgroup_path_leads_out(slash))
		return false;
	slash[slash == path] = '\0';
	return true;
}

static int64_t us_to_ns(const char *text)
{
	int64_t us = hb_leading_integer(text);

	return us < 0 || us > INT64_MAX / HB_NS_PER_US ? HB_UNKNOWN : us * HB_NS_PER_US;
}

/* Reading a group that has gone changes nothing, so its last values stay. */
static void read_counters(struct hb_cgroups *cgroups, struct hb_snapshot_cgroup *row)
{
	const char *stat = read_cpu_file(cgroups, row->path, "cpu.stat");

	if (!stat)
		return;
	row->nr_throttled_after = hb_leading_integer(hb_line_value(stat, "nr_throttled "));
	row->throttled_after_ns =
		cgroups->is_v1 ? hb_leading_integer(hb_line_value(stat, "throttled_time "))
			       : us_to_ns(hb_line_value(stat, "throttled_usec "));
}

static void read_quota(struct hb_cgroups *cgroups, struct hb_snapshot_cgroup *row)
{
	/* No limit is "-1" in v1 and "max PERIOD" in v2. */
	const char *text =
		read_cpu_file(cgroups, row->path, cgroups->is_v1 ? "cpu.cfs_quota_us" : "cpu.max");

	if (!text)
		return;
	row->quota_ns = us_to_ns(text);
	text = cgroups->is_v1 ? read_cpu_file(cgroups, row->path, "cpu.cfs_period_us")
			      : strchr(text, ' ');
	if (text)
		row->period_ns = us_to_ns(text + (*text == ' '));
}

static const char *read_cpuset(struct hb_cgroups *cgroups, const char *path)
{
	const struct hb_mount *mount = &cgroups->cpuset_mount;
	const char *cpus;
	char above[PATH_MAX];

	if (cgroups->is_cpuset_v1) {
		cpus = read_file(cgroups->host, mount, path, "cpuset.effective_cpus");
		/* "mount -t cpuset", which cset uses, leaves the prefix out. */
		return cpus ? cpus : read_file(cgroups->host, mount, path, "effective_cpus");
	}
	/* In v2 a group without the controller obeys the nearest one above that has it. */
	snprintf(above, sizeof(above), "%s", path);
	do
		cpus = read_file(cgroups->host, mount, above, "cpuset.cpus.effective");
	while (!cpus && go_up(above));
	return cpus;
}

/* @path is interned. Sets *@cpus to NULL if they are unknown. */
static int look_up_cpuset(struct hb_cgroups *cgroups, const char *path, const char **cpus)
{
	struct hb_names *strings = &cgroups->snapshot->strings;
	hb_name name = hb_map_get(&cgroups->cpusets, (uintptr_t)path);

	if (name == HB_NONE) {
		const char *text = read_cpuset(cgroups, path);

		HB_TRY(hb_names_intern(strings, text ? text : "", text ? strlen(text) : 0, &name));
		HB_TRY(hb_map_put(&cgroups->cpusets, (uintptr_t)path, name));
	}
	*cpus = *hb_names_text(strings, name) ? hb_names_text(strings, name) : NULL;
	return 0;
}

void hb_cgroups_forget_cpusets(struct hb_cgroups *cgroups)
{
	hb_map_free(&cgroups->cpusets);
}

static void read_group(struct hb_cgroups *cgroups, struct hb_snapshot_cgroup *row)
{
	if (!read_cpu_file(cgroups, row->path, "cpu.stat"))
		return;
	read_quota(cgroups, row);
	read_counters(cgroups, row);

	const char *cpus = read_cpuset(cgroups, row->path);
	if (cpus)
		row->cpus = hb_names_keep(&cgroups->snapshot->strings, cpus);
}

static void count_from_here(struct hb_snapshot_cgroup *row)
{
	row->nr_throttled_before = row->nr_throttled_after;
	row->throttled_before_ns = row->throttled_after_ns;
}

static int find_or_add(struct hb_cgroups *cgroups, const char *path, struct hb_cgroup **out)
{
	const char *kept = hb_names_keep(&cgroups->snapshot->strings, path);

	if (!kept)
		return -ENOMEM;

	uint32_t index = hb_map_get(&cgroups->by_path, (uintptr_t)kept);
	if (index == HB_NONE) {
		struct hb_cgroup group = { .row = { .path = kept,
						    .quota_ns = HB_UNKNOWN,
						    .period_ns = HB_UNKNOWN,
						    .nr_throttled_after = HB_UNKNOWN,
						    .throttled_after_ns = HB_UNKNOWN } };

		read_group(cgroups, &group.row);
		count_from_here(&group.row);
		index = (uint32_t)cgroups->groups.nr;
		HB_TRY(HB_PUSH(&cgroups->groups, group));
		HB_TRY(hb_map_put(&cgroups->by_path, (uintptr_t)kept, index));
	}
	*out = &cgroups->groups.items[index];
	return 0;
}

/* Under v1 each controller has a tree of its own, and Slurm and cset use them differently. */
struct membership {
	const char *cpu; /* interned paths, or NULL */
	const char *cpuset;
};

static int keep_path(struct hb_cgroups *cgroups, const char *path, const char **out)
{
	if (!path || *path != '/')
		return 0;
	*out = hb_names_keep(&cgroups->snapshot->strings, path);
	return *out ? 0 : -ENOMEM;
}

/* Lines are "ID:CONTROLLERS:PATH". That of v2 names no controllers. */
static int parse_membership(struct hb_cgroups *cgroups, char *lines, struct membership *out)
{
	const char *cpu = NULL;
	const char *cpuset = NULL;
	const char *v2 = NULL;

	for (char *line; (line = strsep(&lines, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");
		if (!line)
			continue;
		if (hb_list_has(controllers, "cpu"))
			cpu = line;
		if (hb_list_has(controllers, "cpuset"))
			cpuset = line;
		if (!*controllers)
			v2 = line;
	}
	HB_TRY(keep_path(cgroups, cpu ? cpu : v2, &out->cpu));
	/* A v1 tree that is not mounted here cannot be read, and v2 does not speak for it. */
	if (cpuset && !cgroups->is_cpuset_v1)
		return 0;
	return keep_path(cgroups, cgroups->is_cpuset_v1 ? cpuset : v2, &out->cpuset);
}

static int follow_group(struct hb_cgroups *cgroups, const char *path, bool has_other_cpuset)
{
	struct hb_cgroup *group;
	char above[PATH_MAX];

	HB_TRY(find_or_add(cgroups, path, &group));
	if (group->has_threads && (group->has_other_cpuset || !has_other_cpuset))
		return 0;
	if (hb_cgroup_path_leads_out(path) && !read_cpu_file(cgroups, path, "cpu.stat"))
		cgroups->has_hidden_groups = true;
	group->has_threads = true;
	group->has_other_cpuset |= has_other_cpuset;
	snprintf(above, sizeof(above), "%s", path);
	while (go_up(above)) {
		HB_TRY(find_or_add(cgroups, above, &group));
		group->has_other_cpuset |= has_other_cpuset;
	}
	return 0;
}

int hb_cgroups_note_thread(struct hb_cgroups *cgroups, struct hb_snapshot_thread *thread)
{
	char *lines = hb_host_read(cgroups->host, "/proc/%d/cgroup", (int)thread->tid);
	struct membership paths = { 0 };

	if (!lines)
		return 0;
	HB_TRY(parse_membership(cgroups, lines, &paths));
	thread->cgroup = paths.cpu;
	thread->cpuset = NULL;
	if (paths.cpuset)
		HB_TRY(look_up_cpuset(cgroups, paths.cpuset, &thread->cpuset));
	return paths.cpu ? follow_group(cgroups, paths.cpu, paths.cpuset != paths.cpu) : 0;
}

void hb_cgroups_start(struct hb_cgroups *cgroups)
{
	HB_EACH(group, &cgroups->groups) {
		read_counters(cgroups, &group->row);
		count_from_here(&group->row);
	}
}

void hb_cgroups_refresh(struct hb_cgroups *cgroups)
{
	hb_cgroups_forget_cpusets(cgroups);
	HB_EACH(group, &cgroups->groups) {
		if (group->row.quota_ns != HB_UNKNOWN)
			read_counters(cgroups, &group->row);
	}
}

static int index_groups(struct hb_cgroups *cgroups)
{
	hb_map_free(&cgroups->by_path);
	for (uint32_t i = 0; i < cgroups->groups.nr; i++)
		HB_TRY(hb_map_put(&cgroups->by_path, (uintptr_t)cgroups->groups.items[i].row.path,
				  i));
	return 0;
}

int hb_cgroups_age(struct hb_cgroups *cgroups)
{
	size_t nr_kept = 0;

	HB_EACH(group, &cgroups->groups) {
		bool is_gone = !read_cpu_file(cgroups, group->row.path, "cpu.stat");

		if (is_gone && group->was_gone)
			continue;
		if (group->has_aged) {
			group->row.nr_throttled_before = group->aged.nr_throttled_after;
			group->row.throttled_before_ns = group->aged.throttled_after_ns;
		}
		read_quota(cgroups, &group->row);
		read_counters(cgroups, &group->row);
		group->aged.nr_throttled_after = group->row.nr_throttled_after;
		group->aged.throttled_after_ns = group->row.throttled_after_ns;
		group->has_aged = true;
		group->was_gone = is_gone;
		cgroups->groups.items[nr_kept++] = *group;
	}
	cgroups->groups.nr = nr_kept;
	return index_groups(cgroups);
}

int hb_cgroups_keep_strings(struct hb_cgroups *cgroups)
{
	hb_cgroups_forget_cpusets(cgroups);
	HB_EACH(group, &cgroups->groups) {
		group->row.path = hb_names_keep(&cgroups->snapshot->strings, group->row.path);
		group->row.cpus = hb_names_keep(&cgroups->snapshot->strings, group->row.cpus);
		if (!group->row.path)
			return -ENOMEM;
	}
	return index_groups(cgroups);
}

int hb_cgroups_finish(struct hb_cgroups *cgroups)
{
	HB_EACH(group, &cgroups->groups) {
		read_group(cgroups, &group->row);
		if (group->has_other_cpuset)
			group->row.cpus = NULL;
		if (group->has_threads || group->row.quota_ns != HB_UNKNOWN)
			HB_TRY(HB_PUSH(&cgroups->snapshot->cgroups, group->row));
	}
	return 0;
}
