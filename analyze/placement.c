#include "analyze/placement.h"

struct hb_placement {
	const struct hb_job *job;
	struct hb_cpuset online;
	struct hb_cpuset isolated;
	struct hb_cpuset homes;
	struct hb_map home_by_thread;
	int64_t busy_ns[HB_MAX_CPUS]; /* a CPU that was not recorded counts as half busy */
};

static void measure_load(struct hb_placement *placement)
{
	struct hb_timeline *timeline = placement->job->timeline;

	HB_EACH_CPU(cpu, &placement->online) {
		for (struct hb_range rest = timeline->kept; hb_range_ns(rest) > 0;) {
			struct hb_piece run =
				hb_track_before(&timeline->cpus[cpu].runs, rest.end_ns);
			struct hb_range part = hb_range_clip(run.range, rest);

			if (run.value != HB_IDLE_THREAD)
				placement->busy_ns[cpu] +=
					hb_range_ns(part) / (run.value == HB_NONE ? 2 : 1);
			rest.end_ns = part.start_ns;
		}
	}
}

static void find_cpus(struct hb_placement *placement)
{
	const struct hb_trace *trace = placement->job->trace;
	int nr_cpus = trace->nr_declared_cpus;

	placement->online = trace->cpus;
	if (trace->snapshot && trace->snapshot->cpus.nr > 0) {
		HB_EACH(entry, &trace->snapshot->cpus) {
			if (entry->cpu < 0 || entry->cpu >= HB_MAX_CPUS)
				continue;
			hb_cpuset_add(&placement->online, (int)entry->cpu);
			if (entry->is_isolated)
				hb_cpuset_add(&placement->isolated, (int)entry->cpu);
		}
		return;
	}
	HB_EACH_CPU(cpu, &trace->cpus)
		nr_cpus = (int)hb_max(nr_cpus, cpu + 1);
	for (int cpu = 0; cpu < nr_cpus; cpu++)
		hb_cpuset_add(&placement->online, cpu);
}

struct hb_placement *hb_placement_new(const struct hb_job *job, const struct hb_report *report)
{
	struct hb_placement *placement = calloc(1, sizeof(*placement));

	if (!placement)
		return NULL;
	placement->job = job;
	find_cpus(placement);
	measure_load(placement);
	HB_EACH(party, &report->dispatchers) {
		if (party->role && hb_placement_home(placement, party->thread) < 0) {
			hb_placement_free(placement);
			return NULL;
		}
	}
	return placement;
}

void hb_placement_free(struct hb_placement *placement)
{
	if (placement)
		hb_map_free(&placement->home_by_thread);
	free(placement);
}

/* Narrows *@cpus to @preferred, unless that leaves nothing. */
static void prefer(struct hb_cpuset *cpus, struct hb_cpuset preferred)
{
	preferred = hb_cpuset_and(cpus, &preferred);
	if (hb_cpuset_count(&preferred) > 0)
		*cpus = preferred;
}

/* A mask can be widened, but not beyond the cpuset. */
static struct hb_cpuset allowed_cpus(const struct hb_placement *placement, uint32_t thread)
{
	const struct hb_trace *trace = placement->job->trace;
	const struct hb_snapshot_thread *facts =
		thread == HB_NONE ? NULL : trace->threads.items[thread].inherited;
	const struct hb_snapshot_cgroup *group =
		facts ? hb_snapshot_cgroup(trace->snapshot, facts->cgroup) : NULL;
	struct hb_cpuset allowed = placement->online;
	struct hb_cpuset cpuset;

	if ((facts && hb_cpuset_parse(facts->cpuset, &cpuset)) ||
	    (group && hb_cpuset_parse(group->cpus, &cpuset)))
		prefer(&allowed, cpuset);
	return allowed;
}

struct hb_cpuset hb_placement_elsewhere(const struct hb_placement *placement, uint32_t thread,
					int cpu, bool *is_crowded)
{
	const struct hb_snapshot *snapshot = placement->job->trace->snapshot;
	const struct hb_snapshot_cpu *here = hb_snapshot_cpu(snapshot, cpu);
	struct hb_cpuset cpus = allowed_cpus(placement, thread);
	struct hb_cpuset node = { 0 };
	struct hb_cpuset shared_cores = { 0 };

	hb_cpuset_remove(&cpus, cpu);

	struct hb_cpuset free_cpus = hb_cpuset_without(&cpus, &placement->homes);
	*is_crowded = hb_cpuset_count(&free_cpus) == 0;
	prefer(&cpus, free_cpus);
	if (!here)
		return cpus;

	HB_EACH(entry, &snapshot->cpus) {
		struct hb_cpuset siblings;

		if (entry->cpu < 0 || entry->cpu >= HB_MAX_CPUS)
			continue;
		if (entry->node == here->node)
			hb_cpuset_add(&node, (int)entry->cpu);
		if (hb_cpuset_has(&placement->homes, (int)entry->cpu) &&
		    hb_cpuset_parse(entry->siblings, &siblings))
			shared_cores = hb_cpuset_or(&shared_cores, &siblings);
	}
	prefer(&cpus, hb_cpuset_without(&cpus, &placement->isolated));
	prefer(&cpus, node);
	prefer(&cpus, hb_cpuset_without(&cpus, &shared_cores));
	return cpus;
}

struct hb_cpuset hb_placement_quietest(const struct hb_placement *placement, struct hb_cpuset cpus,
				       int count)
{
	struct hb_cpuset chosen = { 0 };

	for (int quietest; count > 0 && (quietest = hb_cpuset_next(&cpus, 0)) >= 0; count--) {
		HB_EACH_CPU(cpu, &cpus) {
			if (placement->busy_ns[cpu] < placement->busy_ns[quietest])
				quietest = cpu;
		}
		hb_cpuset_add(&chosen, quietest);
		hb_cpuset_remove(&cpus, quietest);
	}
	return chosen;
}

/* The CPU on which @thread ran or waited longest. Adds all that it ran on to @used. */
static int favourite_cpu(const struct hb_placement *placement, uint32_t thread,
			 struct hb_cpuset *used)
{
	struct hb_timeline *timeline = placement->job->timeline;
	const struct hb_track *states = &timeline->threads.items[thread].states;
	int64_t end_ns = timeline->kept.end_ns;
	int64_t spent_ns[HB_MAX_CPUS] = { 0 };
	int favourite = hb_cpuset_next(&placement->online, 0);

	for (size_t i = states->marks.nr; i-- > 0;) {
		const struct hb_mark *mark = &states->marks.items[i];
		struct hb_stint stint =
			hb_stint_of((struct hb_piece){ { mark->start_ns, end_ns }, mark->value });
		int64_t spell_ns = hb_range_ns(hb_range_clip(stint.range, timeline->kept));

		end_ns = mark->start_ns;
		if (spell_ns <= 0 || stint.cpu == HB_UNKNOWN_CPU ||
		    !(stint.state == HB_STATE_RUNNING || hb_is_runnable(stint.state)))
			continue;
		hb_cpuset_add(used, stint.cpu);
		spent_ns[stint.cpu] += spell_ns;
		if (spent_ns[stint.cpu] > spent_ns[favourite])
			favourite = stint.cpu;
	}
	return favourite;
}

struct hb_cpuset hb_placement_mask(const struct hb_placement *placement, uint32_t thread)
{
	const struct hb_snapshot_thread *facts = placement->job->trace->threads.items[thread].facts;
	struct hb_cpuset mask = { 0 };

	if (facts && hb_cpuset_parse(facts->cpus, &mask))
		return hb_cpuset_and(&mask, &placement->online);
	favourite_cpu(placement, thread, &mask);
	return hb_cpuset_count(&mask) == 1 ? mask : allowed_cpus(placement, thread);
}

static int set_home(struct hb_placement *placement, uint32_t thread, int cpu)
{
	hb_cpuset_add(&placement->homes, cpu);
	HB_TRY(hb_map_put(&placement->home_by_thread, thread, (uint32_t)cpu));
	return cpu;
}

/* A quiet CPU near @cpu that is nobody's home, best one outside @avoided; or else @cpu itself. */
static int find_spare(const struct hb_placement *placement, uint32_t thread, int cpu,
		      const struct hb_cpuset *avoided)
{
	bool is_crowded;
	struct hb_cpuset cpus = hb_placement_elsewhere(placement, thread, cpu, &is_crowded);

	prefer(&cpus, hb_cpuset_without(&cpus, avoided));
	prefer(&cpus, placement->job->trace->cpus); /* the load of the others is not known */
	cpus = hb_placement_quietest(placement, cpus, 1);
	return is_crowded ? cpu : hb_cpuset_next(&cpus, 0);
}

int hb_placement_home(struct hb_placement *placement, uint32_t thread)
{
	uint32_t home = hb_map_get(&placement->home_by_thread, thread);
	struct hb_cpuset used = { 0 };

	if (home != HB_NONE)
		return (int)home;

	int cpu = favourite_cpu(placement, thread, &used);
	if (hb_cpuset_has(&placement->homes, cpu))
		cpu = find_spare(placement, thread, cpu, &placement->homes);
	return set_home(placement, thread, cpu);
}

int hb_placement_evacuate(struct hb_placement *placement, uint32_t thread,
			  const struct hb_cpuset *avoided)
{
	int cpu = hb_placement_home(placement, thread);

	if (cpu < 0 || !hb_cpuset_has(avoided, cpu))
		return cpu;
	/* The old home stays taken: what drove the thread away is still there. */
	return set_home(placement, thread, find_spare(placement, thread, cpu, avoided));
}
