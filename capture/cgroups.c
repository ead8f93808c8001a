#include "capture/cgroups.h"
#include "core/text.h"

#include <stdio.h>

struct hb_cgroup {
	struct hb_snapshot_cgroup row;
	bool has_threads;
};

void hb_cgroups_init(struct hb_cgroups *cgroups, struct hb_host *host, struct hb_snapshot *snapshot)
{
	*cgroups = (struct hb_cgroups){ .host = host, .snapshot = snapshot };
	/* A hybrid host mounts both versions, and the controller is then v1's. */
	cgroups->is_v1 = hb_host_find_mount(host, "cgroup", "cpu", &cgroups->cpu_mount);
	if (cgroups->is_v1)
		hb_host_find_mount(host, "cgroup", "cpuset", &cgroups->cpuset_mount);
	else if (hb_host_find_mount(host, "cgroup2", NULL, &cgroups->cpu_mount))
		cgroups->cpuset_mount = cgroups->cpu_mount;
}

void hb_cgroups_free(struct hb_cgroups *cgroups)
{
	HB_VEC_FREE(&cgroups->groups);
	hb_map_free(&cgroups->by_path);
}

/* A container sees only a subtree, and groups outside it cannot be read. */
static const char *read_file(struct hb_host *host, const struct hb_mount *mount, const char *path,
			     const char *file)
{
	size_t root_len = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);

	if (!mount->point[0] || strncmp(path, mount->root, root_len) != 0)
		return NULL;
	path += root_len;
	if ((*path && *path != '/') || hb_starts_with(path, "/.."))
		return NULL;
	return hb_host_read(host, "%s%s/%s", mount->point, path, file);
}

static const char *read_cpu_file(struct hb_cgroups *cgroups, const char *path, const char *file)
{
	return read_file(cgroups->host, &cgroups->cpu_mount, path, file);
}

/* Cuts the last component off @path. Returns false at the root. */
static bool go_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || !path[1])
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

static void read_cpuset(struct hb_cgroups *cgroups, struct hb_snapshot_cgroup *row)
{
	const char *file = cgroups->is_v1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective";
	const char *cpus;
	char path[PATH_MAX];

	/* In v2 a group without the controller obeys the nearest one above that has it. */
	snprintf(path, sizeof(path), "%s", row->path);
	do
		cpus = read_file(cgroups->host, &cgroups->cpuset_mount, path, file);
	while (!cpus && !cgroups->is_v1 && go_up(path));
	if (cpus)
		row->cpus = hb_names_keep(&cgroups->snapshot->strings, cpus);
}

static void read_group(struct hb_cgroups *cgroups, struct hb_snapshot_cgroup *row)
{
	if (!read_cpu_file(cgroups, row->path, "cpu.stat"))
		return;
	read_quota(cgroups, row);
	read_cpuset(cgroups, row);
	read_counters(cgroups, row);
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

/* Lines are "ID:CONTROLLERS:PATH". That of v2 names no controllers. */
static const char *cpu_controller_path(char *lines)
{
	const char *v2_path = NULL;

	for (char *line; (line = strsep(&lines, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");
		if (line && hb_list_has(controllers, "cpu"))
			return line;
		if (line && !*controllers)
			v2_path = line;
	}
	return v2_path;
}

int hb_cgroups_note_thread(struct hb_cgroups *cgroups, int tid, const char **path)
{
	const char *found =
		cpu_controller_path(hb_host_read(cgroups->host, "/proc/%d/cgroup", tid));
	struct hb_cgroup *group;
	char copy[PATH_MAX];

	*path = NULL;
	if (!found || *found != '/')
		return 0;
	snprintf(copy, sizeof(copy), "%s", found);
	HB_TRY(find_or_add(cgroups, copy, &group));
	*path = group->row.path;
	if (group->has_threads)
		return 0;
	group->has_threads = true;
	while (go_up(copy))
		HB_TRY(find_or_add(cgroups, copy, &group));
	return 0;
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
	HB_EACH(group, &cgroups->groups) {
		if (group->row.quota_ns != HB_UNKNOWN)
			read_counters(cgroups, &group->row);
	}
}

int hb_cgroups_finish(struct hb_cgroups *cgroups)
{
	HB_EACH(group, &cgroups->groups) {
		read_group(cgroups, &group->row);
		if (group->has_threads || group->row.quota_ns != HB_UNKNOWN)
			HB_TRY(HB_PUSH(&cgroups->snapshot->cgroups, group->row));
	}
	return 0;
}
