/* The host's CPUs and their load, and the plan's notes. */
#include "analyze/plan/site.h"
#include "analyze/roles.h"

#include <stdarg.h>
#include <stdio.h>

/* Ranks last among quiet CPUs, and is not busy. */
#define UNRECORDED_LOAD HB_BUSY_LOAD
bool hb_has_effort_left(struct hb_site *site, int64_t limit)
{
	site->is_cut_short |= site->effort >= limit;
	return site->effort < limit;
}

const char *hb_site_text(struct hb_site *site, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	const char *kept = hb_names_keep(&site->plan->strings, text);
	if (!kept)
		site->status = -ENOMEM;
	return kept ? kept : "";
}

void hb_add_note(struct hb_site *site, enum hb_note_kind kind, const struct hb_site_rank *rank,
		 const char *text)
{
	struct hb_plan_note note = { kind, rank ? rank->number : HB_UNKNOWN, text };

	HB_EACH(known, &site->plan->notes) {
		if (known->text == text)
			return;
	}
	if (HB_PUSH(&site->plan->notes, note) < 0)
		site->status = -ENOMEM;
}

struct hb_cpuset hb_cores_of(const struct hb_site *site, const struct hb_cpuset *cpus)
{
	struct hb_cpuset cores = { 0 };

	HB_EACH_CPU(cpu, cpus) {
		for (int at = cpu; !hb_cpuset_has(&cores, at); at = site->cpus[at].next_sibling)
			hb_cpuset_add(&cores, at);
	}
	return cores;
}

struct hb_cpuset hb_node_of(const struct hb_site *site, int cpu)
{
	struct hb_cpuset node = { 0 };

	HB_EACH_CPU(other, &site->online) {
		if (site->cpus[other].node == site->cpus[cpu].node)
			hb_cpuset_add(&node, other);
	}
	return node;
}

static void read_topology(struct hb_site *site)
{
	HB_EACH(entry, &site->trace->snapshot->cpus) {
		if (entry->cpu < 0 || entry->cpu >= HB_MAX_CPUS ||
		    hb_cpuset_has(&site->online, (int)entry->cpu))
			continue;

		int cpu = (int)entry->cpu;
		struct hb_cpuset siblings = hb_cpuset_of(entry->siblings);

		siblings = hb_cpuset_and(&siblings, &site->online);
		if (!hb_cpuset_is_empty(&siblings)) {
			struct hb_site_cpu *earlier = &site->cpus[hb_cpuset_next(&siblings, 0)];

			site->cpus[cpu].next_sibling = earlier->next_sibling;
			earlier->next_sibling = cpu;
		}
		site->cpus[cpu].node = (int)hb_min(hb_max(entry->node, 0), HB_MAX_CPUS - 1);
		hb_cpuset_add(&site->online, cpu);
		if (entry->is_isolated)
			hb_cpuset_add(&site->isolated, cpu);
	}
}

static void guess_topology(struct hb_site *site)
{
	int nr_cpus = (int)hb_min(site->trace->nr_declared_cpus, HB_MAX_CPUS);

	HB_EACH_CPU(cpu, &site->trace->cpus)
		nr_cpus = (int)hb_max(nr_cpus, cpu + 1);
	for (int cpu = 0; cpu < hb_max(nr_cpus, 1); cpu++)
		hb_cpuset_add(&site->online, cpu);
	hb_add_note(
		site, HB_NOTE_ASSUMED, NULL,
		hb_site_text(site,
			     "The trace has no host snapshot; 'hbtrace record' saves one. So the "
			     "host is taken to have CPUs %s, on one NUMA node, with no SMT "
			     "siblings and no cpusets. A thread that ran on one CPU is taken to "
			     "be pinned there, and any other to be unbound.",
			     hb_cpuset_label(&site->online).text));
}

void hb_survey_cpus(struct hb_site *site)
{
	site->window = hb_range_clip(site->job->timeline->kept, site->trace->range);
	site->window.end_ns = hb_max(site->window.end_ns, site->window.start_ns + 1);
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		site->cpus[cpu].next_sibling = cpu;
	site->recorded = site->trace->cpus;
	if (site->trace->snapshot) {
		hb_cpuset_parse(site->trace->snapshot->recorded_cpus, &site->recorded);
		read_topology(site);
	}
	if (hb_cpuset_is_empty(&site->online))
		guess_topology(site);
	HB_EACH_CPU(cpu, &site->online)
		site->nr_cpu_words = (size_t)cpu / 64 + 1;
}

int hb_survey_threads(struct hb_site *site)
{
	for (uint32_t i = (uint32_t)site->trace->threads.nr; i-- > HB_IDLE_THREAD + 1;) {
		const struct hb_thread *thread = &site->trace->threads.items[i];

		HB_TRY(hb_lists_prepend(&site->processes, (uint32_t)thread->pid, i));
		if (thread->died_ns == HB_UNKNOWN || thread->died_ns >= site->window.end_ns)
			HB_TRY(hb_lists_prepend(&site->namesakes, thread->name, i));
	}
	return 0;
}

/* Such a thread goes wherever its rank's range goes, so it leaves no load behind. */
static bool follows_rank(const struct hb_mover *mover)
{
	return mover->rank &&
	       (mover->is_hot || hb_cpuset_within(&mover->rank->lead->old_cpus, &mover->old_cpus));
}

/* The time in which @track has a value, but for the threads in @is_skipped, which may be NULL. */
static int64_t covered_ns(const struct hb_site *site, struct hb_track *track,
			  const bool *is_skipped)
{
	int64_t total_ns = 0;

	HB_EACH_PIECE(run, track, site->window) {
		if (run.value != HB_NONE && !(is_skipped && is_skipped[run.value]))
			total_ns += hb_max(hb_range_ns(hb_range_clip(run.range, site->window)), 0);
	}
	return total_ns;
}

/* Even a light real-time thread stops whatever is put beside it. */
static void mark_hostile(struct hb_site *site)
{
	for (uint32_t i = HB_IDLE_THREAD + 1; i < site->trace->threads.nr; i++) {
		const struct hb_thread *thread = &site->trace->threads.items[i];

		if (!thread->has_events || !thread->facts || thread->facts->is_unmovable ||
		    !hb_is_real_time(site->trace, i))
			continue;

		struct hb_cpuset mask = hb_cpuset_of(thread->facts->cpus);
		if (hb_cpuset_count(&mask) == 1)
			site->hostile = hb_cpuset_or(&site->hostile, &mask);
	}
}

/* Their load goes where the plan sends them. */
static void skip_roaming_culprits(const struct hb_site *site, bool *is_skipped)
{
	const struct hb_thread *threads = site->trace->threads.items;

	HB_EACH(conflict, &site->conflicts) {
		const struct hb_mover *culprit = conflict->culprit;

		if (conflict->remedy != HB_REMEDY_MOVE_CULPRIT || culprit->thread == HB_NONE ||
		    is_skipped[culprit->thread] || hb_cpuset_count(&culprit->cpus) <= 2)
			continue;
		is_skipped[culprit->thread] = true;
		if (culprit->kind != HB_MOVE_PROCESS)
			continue;
		HB_EACH_LISTED(i, &site->processes, (uint32_t)threads[culprit->thread].pid)
			is_skipped[i] = true;
	}
}

/* A binder gives release threads, workers and IRQs CPUs of their own, however idle those look. */
static void mark_set_aside(struct hb_site *site)
{
	const struct hb_snapshot *snapshot = site->trace->snapshot;
	struct hb_cpuset hot = hb_hot_cpus(site);

	HB_EACH(each, &site->movers) {
		const struct hb_mover *mover = *each;

		if (mover->rank && !mover->is_assumed && !hb_cpuset_overlap(&mover->cpus, &hot) &&
		    (mover->is_leaf || mover->load >= HB_ACTIVE_LOAD) &&
		    hb_cpuset_count(&mover->cpus) <= hb_max(hb_cpuset_count(&site->online) / 4, 1))
			site->busy = hb_cpuset_or(&site->busy, &mover->cpus);
	}
	for (size_t i = 0; snapshot && i < snapshot->irqs.nr; i++) {
		const struct hb_snapshot_irq *irq = &snapshot->irqs.items[i];
		struct hb_cpuset cpus = hb_cpuset_of(irq->accelerator ? irq->cpus : NULL);

		if (hb_cpuset_count(&cpus) == 1 && !hb_cpuset_overlap(&cpus, &hot))
			site->given = hb_cpuset_or(&site->given, &cpus);
	}
}

void hb_survey_load(struct hb_site *site)
{
	bool *is_skipped = calloc(site->trace->threads.nr, sizeof(bool));

	if (!is_skipped) {
		site->status = -ENOMEM;
		return;
	}
	is_skipped[HB_IDLE_THREAD] = true;
	HB_EACH(mover, &site->movers) {
		if (follows_rank(*mover))
			is_skipped[(*mover)->thread] = true;
	}
	skip_roaming_culprits(site, is_skipped);
	HB_EACH_CPU(cpu, &site->online) {
		struct hb_cpu_tracks *tracks = &site->job->timeline->cpus[cpu];
		int64_t used_ns = covered_ns(site, &tracks->runs, is_skipped) +
				  covered_ns(site, &tracks->interrupts, NULL);

		site->cpus[cpu].load = hb_cpuset_has(&site->recorded, cpu)
					       ? (int)(HB_FULL_LOAD * (double)used_ns /
						       (double)hb_range_ns(site->window))
					       : UNRECORDED_LOAD;
		if (site->cpus[cpu].load > HB_BUSY_LOAD)
			hb_cpuset_add(&site->busy, cpu);
	}
	free(is_skipped);
	mark_hostile(site);
	mark_set_aside(site);
}
