#include "core/snapshot.h"

#include <stdio.h>
#include <string.h>

struct hb_snapshot *hb_snapshot_new(void)
{
	struct hb_snapshot *snapshot = calloc(1, sizeof(*snapshot));

	if (snapshot) {
		snapshot->start_ns = snapshot->stop_ns = HB_UNKNOWN;
		snapshot->recorder_pid = snapshot->command_pid = HB_UNKNOWN;
	}
	return snapshot;
}

void hb_snapshot_free(struct hb_snapshot *snapshot)
{
	if (!snapshot)
		return;
	free(snapshot->clock_pairs.items);
	free(snapshot->threads.items);
	free(snapshot->cpus.items);
	free(snapshot->accelerators.items);
	free(snapshot->irqs.items);
	free(snapshot->workqueues.items);
	free(snapshot->cgroups.items);
	free(snapshot->losses.items);
	free(snapshot->settings.items);
	free(snapshot->missing_events.items);
	hb_names_free(&snapshot->strings);
	free(snapshot);
}

const struct hb_snapshot_cpu *hb_snapshot_cpu(const struct hb_snapshot *snapshot, int cpu)
{
	if (!snapshot)
		return NULL;
	HB_EACH(entry, &snapshot->cpus) {
		if (entry->cpu == cpu)
			return entry;
	}
	return NULL;
}

const struct hb_snapshot_cgroup *hb_snapshot_cgroup(const struct hb_snapshot *snapshot,
						    const char *path)
{
	if (!snapshot || !path)
		return NULL;
	HB_EACH(group, &snapshot->cgroups) {
		if (group->path && strcmp(group->path, path) == 0)
			return group;
	}
	return NULL;
}

const char *hb_snapshot_setting(const struct hb_snapshot *snapshot, int64_t pid, const char *name)
{
	if (!snapshot)
		return NULL;
	HB_EACH(setting, &snapshot->settings) {
		if (setting->pid == pid && setting->name && strcmp(setting->name, name) == 0)
			return setting->value;
	}
	return NULL;
}

/* Equal strings of one snapshot have one address. */
int64_t hb_snapshot_irq_ordinal(const struct hb_snapshot *snapshot,
				const struct hb_snapshot_irq *irq)
{
	int64_t ordinal = 0;

	for (const struct hb_snapshot_irq *other = snapshot->irqs.items; other < irq; other++)
		ordinal += other->name == irq->name && other->accelerator == irq->accelerator;
	return ordinal;
}

bool hb_cgroup_path_leads_out(const char *path)
{
	return strcmp(path, "/..") == 0 || strncmp(path, "/../", strlen("/../")) == 0;
}

static bool contains(const char *outer, const char *path)
{
	size_t len = strcmp(outer, "/") == 0 ? 0 : strlen(outer);

	return strncmp(outer, path, len) == 0 && (path[len] == '/' || path[len] == '\0') &&
	       !hb_cgroup_path_leads_out(path + len);
}

bool hb_snapshot_was_throttled(const struct hb_snapshot *snapshot, const char *path)
{
	if (!snapshot || !path)
		return false;
	HB_EACH(group, &snapshot->cgroups) {
		if (group->path && contains(group->path, path) &&
		    group->nr_throttled_after > hb_max(group->nr_throttled_before, 0))
			return true;
	}
	return false;
}

char *hb_workqueue_path(const char *name, char out[PATH_MAX])
{
	bool is_all = strcmp(name, HB_ALL_WORKQUEUES) == 0;

	snprintf(out, PATH_MAX, HB_WORKQUEUE_DIR "/%s%scpumask", is_all ? "" : name,
		 is_all ? "" : "/");
	return out;
}
