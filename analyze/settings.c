#include "analyze/settings.h"

static const struct hb_snapshot_thread *main_thread_of(const struct hb_job *job, uint32_t thread)
{
	if (thread == HB_NONE || !job->trace->snapshot)
		return NULL;
	HB_EACH(facts, &job->trace->snapshot->threads) {
		if (facts->tid == job->trace->threads.items[thread].pid)
			return facts;
	}
	return NULL;
}

bool hb_has_settings(const struct hb_job *job, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = main_thread_of(job, thread);

	return facts && !facts->has_unknown_settings;
}

const char *hb_setting(const struct hb_job *job, uint32_t thread, const char *name)
{
	if (thread == HB_NONE)
		return NULL;
	return hb_snapshot_setting(job->trace->snapshot, job->trace->threads.items[thread].pid,
				   name);
}

const struct hb_snapshot_cgroup *hb_limiting_cgroup(const struct hb_job *job, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = job->trace->threads.items[thread].inherited;
	const struct hb_snapshot_cgroup *innermost = NULL;

	if (!facts || !facts->cgroup)
		return NULL;
	HB_EACH(group, &job->trace->snapshot->cgroups) {
		if (!group->path || group->nr_throttled_after <= group->nr_throttled_before ||
		    !hb_starts_with(facts->cgroup, group->path))
			continue;

		size_t len = strlen(group->path);
		bool holds_it = len <= 1 || facts->cgroup[len] == '\0' || facts->cgroup[len] == '/';
		if (holds_it && (!innermost || len > strlen(innermost->path)))
			innermost = group;
	}
	return innermost;
}
