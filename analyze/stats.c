#include "analyze/stats.h"
#include "analyze/stats_tally.h"
#include "core/progress.h"

#include <fnmatch.h>

#define NOBODY ((struct hb_stats_who){ NULL, HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN })

struct builder {
	const struct hb_trace *trace;
	const struct hb_tally *tally;
	struct hb_stats *stats;
	uint32_t *row_by_thread; /* in stats->threads, or HB_NONE if it is left out */
	bool keeps_idle;
};

static struct hb_stats_who who_is(const struct hb_trace *trace, uint32_t index)
{
	const struct hb_thread *thread = &trace->threads.items[index];

	if (index == HB_IDLE_THREAD)
		return (struct hb_stats_who){ "<idle>", 0, HB_UNKNOWN, HB_UNKNOWN };
	return (struct hb_stats_who){
		.name = thread->name ? hb_thread_name(trace, index) : NULL,
		.tid = thread->tid,
		.ns_tid = thread->ns_tid && thread->ns_tid != thread->tid ? thread->ns_tid
									  : HB_UNKNOWN,
		.pid = thread->pid > 0 ? thread->pid : HB_UNKNOWN,
	};
}

static bool is_meant(const struct hb_stats_who *who, const char *only)
{
	int64_t id;

	if (!only || (who->name && (!strcmp(only, who->name) || !fnmatch(only, who->name, 0))))
		return true;
	return hb_parse_integer(hb_str_of(only), &id) && id > 0 &&
	       (id == who->tid || id == who->ns_tid || id == who->pid);
}

static int64_t known_cpu(int cpu)
{
	return cpu == HB_UNKNOWN_CPU ? HB_UNKNOWN : cpu;
}

/* Sums over threads and CPUs can pass the limit that keeps one duration safe. */
static void add(int64_t *sum, int64_t part)
{
	if (__builtin_add_overflow(*sum, part, sum))
		*sum = INT64_MAX;
}

static void add_usage(struct hb_stats_usage *sum, const struct hb_stats_usage *part)
{
	add(&sum->running_ns, part->running_ns);
	add(&sum->runnable_ns, part->runnable_ns);
	add(&sum->sleeping_ns, part->sleeping_ns);
	add(&sum->blocked_ns, part->blocked_ns);
	add(&sum->unknown_ns, part->unknown_ns);
	add(&sum->interrupt_ns, part->interrupt_ns);
	sum->switches += part->switches;
	sum->preemptions += part->preemptions;
	sum->migrations += part->migrations;
	sum->node_migrations += part->node_migrations;
	sum->interrupts += part->interrupts;
}

static int add_threads(struct builder *builder, const char *only)
{
	const struct hb_trace *trace = builder->trace;
	struct hb_stats *stats = builder->stats;

	for (uint32_t i = 0; i < trace->threads.nr; i++) {
		struct hb_stats_thread row = { .who = who_is(trace, i), .nr_threads = 1 };

		builder->row_by_thread[i] = HB_NONE;
		if (i == HB_IDLE_THREAD || !trace->threads.items[i].has_events ||
		    !is_meant(&row.who, only))
			continue;
		builder->row_by_thread[i] = (uint32_t)stats->threads.nr;
		row.waits = hb_histogram_summary(&builder->tally->threads.items[i].waits);
		HB_TRY(HB_PUSH(&stats->threads, row));
	}
	HB_EACH(cell, &builder->tally->cells) {
		uint32_t index = builder->row_by_thread[cell->thread];

		if (index == HB_NONE ||
		    !memcmp(&cell->usage, &(struct hb_stats_usage){ 0 }, sizeof(cell->usage)))
			continue;

		struct hb_stats_thread *thread = &stats->threads.items[index];
		add_usage(&thread->usage, &cell->usage);
		HB_TRY(HB_PUSH(&stats->thread_cpus,
			       (struct hb_stats_thread){ .who = thread->who,
							 .cpu = known_cpu(cell->cpu),
							 .usage = cell->usage }));
	}
	return 0;
}

/* @waits and @row_by_name are zeroed scratch space, indexed by name. */
static int sum_names(struct builder *builder, struct hb_histogram *waits, uint32_t *row_by_name)
{
	const struct hb_trace *trace = builder->trace;
	struct hb_stats *stats = builder->stats;

	for (uint32_t i = 0; i < trace->threads.nr; i++) {
		hb_name name = trace->threads.items[i].name;

		if (builder->row_by_thread[i] == HB_NONE)
			continue;
		if (row_by_name[name] == 0) {
			HB_TRY(HB_PUSH(&stats->names,
				       (struct hb_stats_thread){ .who = who_is(trace, i) }));
			row_by_name[name] = (uint32_t)stats->names.nr;
		}

		struct hb_stats_thread *row = &stats->names.items[row_by_name[name] - 1];
		row->nr_threads++;
		add_usage(&row->usage, &stats->threads.items[builder->row_by_thread[i]].usage);
		HB_TRY(hb_histogram_merge(&waits[name], &builder->tally->threads.items[i].waits));
	}
	for (size_t name = 0; name <= trace->names.texts.nr; name++) {
		if (row_by_name[name])
			stats->names.items[row_by_name[name] - 1].waits =
				hb_histogram_summary(&waits[name]);
	}
	return 0;
}

static int add_names(struct builder *builder)
{
	size_t nr_names = builder->trace->names.texts.nr + 1;
	struct hb_histogram *waits = calloc(nr_names, sizeof(*waits));
	uint32_t *row_by_name = calloc(nr_names, sizeof(*row_by_name));
	int status = waits && row_by_name ? sum_names(builder, waits, row_by_name) : -ENOMEM;

	for (size_t name = 0; waits && name < nr_names; name++)
		hb_histogram_free(&waits[name]);
	free(waits);
	free(row_by_name);
	return status;
}

static int add_cpus(struct builder *builder)
{
	const struct hb_tally *tally = builder->tally;
	struct hb_stats *stats = builder->stats;
	struct hb_histogram all_waits = { 0 };
	size_t nr_kept = 0;
	int status = 0;

	HB_TRY(HB_EXTEND(&stats->cpus, tally->cpus.nr));
	HB_EACH(cell, &tally->cells) {
		add_usage(&stats->usage, &cell->usage);
		if ((size_t)cell->cpu < stats->cpus.nr)
			add_usage(&stats->cpus.items[cell->cpu].usage, &cell->usage);
	}
	for (size_t i = 0; status == 0 && i < tally->cpus.nr; i++) {
		const struct hb_tally_cpu *cpu = &tally->cpus.items[i];
		struct hb_stats_cpu row = {
			.cpu = (int64_t)i,
			.node = cpu->node,
			.busy_ns = cpu->busy_ns,
			.idle_ns = cpu->idle_ns,
			.unknown_ns =
				hb_range_ns(builder->trace->range) - cpu->busy_ns - cpu->idle_ns,
			.gap_ns = cpu->gap_ns,
			.gaps = cpu->gaps,
			.usage = stats->cpus.items[i].usage,
			.waits = hb_histogram_summary(&cpu->waits),
		};

		if (hb_cpuset_has(&builder->trace->cpus, (int)i) || cpu->gaps > 0)
			stats->cpus.items[nr_kept++] = row;
		stats->gaps += cpu->gaps;
		add(&stats->gap_ns, cpu->gap_ns);
		status = hb_histogram_merge(&all_waits, &cpu->waits);
	}
	stats->cpus.nr = nr_kept;
	stats->waits = hb_histogram_summary(&all_waits);
	hb_histogram_free(&all_waits);
	return status;
}

static void add_hit(struct hb_stats_interrupt *row, const struct hb_tally_hit *hit)
{
	row->count += hit->count;
	row->unpaired += hit->unpaired;
	add(&row->time_ns, hit->time_ns);
	add(&row->self_ns, hit->self_ns);
	row->max_ns = hb_max(row->max_ns, hit->max_ns);
}

static int add_interrupts(struct builder *builder)
{
	static const char *const kinds[] = {
		[HB_INTERRUPT_DEVICE] = "irq",
		[HB_INTERRUPT_VECTOR] = "vector",
		[HB_INTERRUPT_SOFT] = "softirq",
	};
	const struct hb_trace *trace = builder->trace;
	struct hb_stats *stats = builder->stats;
	size_t nr_kept = 0;

	HB_EACH(source, &trace->interrupts) {
		const char *name = source->name ? hb_names_text(&trace->names, source->name) : NULL;

		HB_TRY(HB_PUSH(&stats->interrupts,
			       (struct hb_stats_interrupt){ .kind = kinds[source->kind],
							    .name = name,
							    .number = source->number }));
	}
	HB_EACH(hit, &builder->tally->hits) {
		const struct hb_tally_cell *cell = &builder->tally->cells.items[hit->cell];
		struct hb_stats_interrupt *total = &stats->interrupts.items[hit->interrupt];
		struct hb_stats_interrupt row = { .victim = who_is(trace, cell->thread),
						  .cpu = cell->cpu,
						  .kind = total->kind,
						  .name = total->name,
						  .number = total->number };

		add_hit(total, hit);
		add_hit(&row, hit);
		if (cell->thread == HB_IDLE_THREAD
			    ? builder->keeps_idle
			    : builder->row_by_thread[cell->thread] != HB_NONE)
			HB_TRY(HB_PUSH(&stats->victims, row));
	}
	HB_EACH(row, &stats->interrupts) {
		if (row->count + row->unpaired > 0)
			stats->interrupts.items[nr_kept++] = *row;
	}
	stats->interrupts.nr = nr_kept;
	return 0;
}

static int add_delays(struct builder *builder)
{
	const struct hb_trace *trace = builder->trace;
	const struct hb_queues *queues = &builder->tally->queues;

	HB_EACH(pair, &queues->pairs) {
		const struct hb_holder *holder =
			pair->holder == HB_NONE ? NULL : &queues->holders.items[pair->holder];
		struct hb_stats_delay row = {
			.victim = who_is(trace, pair->victim),
			.cause = holder ? "wakeup" : "unknown",
			.culprit = NOBODY,
			.count = pair->count,
			.time_ns = pair->time_ns,
			.max_ns = pair->max_ns,
			.max_at_ns = pair->max_at_ns,
			.max_cpu = known_cpu(pair->max_cpu),
		};

		if (holder && holder->thread != HB_IDLE_THREAD) {
			row.cause = "preempted";
			row.culprit = who_is(trace, holder->thread);
			row.work = holder->work ? hb_names_text(&trace->names, holder->work) : NULL;
		}
		if (pair->time_ns > 0 && builder->row_by_thread[pair->victim] != HB_NONE)
			HB_TRY(HB_PUSH(&builder->stats->delays, row));
	}
	return 0;
}

static int compare_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

/* By the time that they wanted a CPU. */
static int compare_threads(const void *left, const void *right)
{
	const struct hb_stats_thread *a = left;
	const struct hb_stats_thread *b = right;
	int64_t a_ns = a->usage.running_ns;
	int64_t b_ns = b->usage.running_ns;

	add(&a_ns, a->usage.runnable_ns);
	add(&b_ns, b->usage.runnable_ns);
	return hb_compare(b_ns, a_ns) ?: hb_compare(a->who.tid, b->who.tid) ?:
		       hb_compare(a->cpu, b->cpu);
}

/* By how long threads queued there. */
static int compare_cpus(const void *left, const void *right)
{
	const struct hb_stats_cpu *a = left;
	const struct hb_stats_cpu *b = right;

	return hb_compare(b->usage.runnable_ns, a->usage.runnable_ns) ?: hb_compare(a->cpu, b->cpu);
}

/* One that lands on an idle CPU costs no thread anything, and comes last. */
static int compare_interrupts(const void *left, const void *right)
{
	const struct hb_stats_interrupt *a = left;
	const struct hb_stats_interrupt *b = right;
	int order = hb_compare(a->victim.tid == 0, b->victim.tid == 0);

	order = order ?: hb_compare(b->self_ns, a->self_ns);
	order = order ?: hb_compare(a->victim.tid, b->victim.tid);
	order = order ?: hb_compare(a->cpu, b->cpu);
	return order ?: strcmp(a->kind, b->kind) ?: hb_compare(a->number, b->number);
}

/* By total: the longest single wait is often noise. */
static int compare_delays(const void *left, const void *right)
{
	const struct hb_stats_delay *a = left;
	const struct hb_stats_delay *b = right;
	int order = hb_compare(b->time_ns, a->time_ns);

	order = order ?: hb_compare(a->victim.tid, b->victim.tid);
	order = order ?: hb_compare(a->culprit.tid, b->culprit.tid);
	return order ?: strcmp(a->cause, b->cause) ?: compare_text(a->work, b->work);
}

struct doubts {
	bool of_runs;
	bool of_states;
	bool of_nodes;
};

static void doubt(struct doubts doubts, struct hb_stats_usage *usage, struct hb_stats_waits *waits)
{
	if (doubts.of_nodes)
		usage->node_migrations = HB_UNKNOWN;
	if (doubts.of_runs)
		usage->running_ns = usage->unknown_ns = usage->switches = HB_UNKNOWN;
	if (!doubts.of_states)
		return;
	usage->runnable_ns = usage->sleeping_ns = usage->blocked_ns = HB_UNKNOWN;
	usage->preemptions = HB_UNKNOWN;
	*waits = hb_histogram_summary(&(struct hb_histogram){ 0 });
	waits->count = HB_UNKNOWN;
}

/* What the trace cannot show must not pass for zero. */
static void mark_unknowns(struct hb_stats *stats)
{
	struct doubts doubts = { .of_runs = stats->trace->nr_switches == 0 };

	doubts.of_states = doubts.of_runs || stats->trace->oddities[HB_ODD_IDLE_ASLEEP] > 0;
	HB_EACH(cpu, &stats->cpus) {
		doubts.of_nodes |= cpu->node == HB_UNKNOWN;
		if (doubts.of_runs)
			cpu->busy_ns = cpu->idle_ns = cpu->unknown_ns = HB_UNKNOWN;
	}
	HB_EACH(cpu, &stats->cpus)
		doubt(doubts, &cpu->usage, &cpu->waits);
	HB_EACH(row, &stats->names)
		doubt(doubts, &row->usage, &row->waits);
	HB_EACH(row, &stats->threads)
		doubt(doubts, &row->usage, &row->waits);
	HB_EACH(row, &stats->thread_cpus)
		doubt(doubts, &row->usage, &row->waits);
	doubt(doubts, &stats->usage, &stats->waits);
	if (doubts.of_states)
		stats->delays.nr = 0;
}

static int build(struct builder *builder, const char *only, struct hb_error *err)
{
	struct hb_stats *stats = builder->stats;

	HB_TRY(add_threads(builder, only));
	if (only && stats->threads.nr == 0)
		return hb_fail(
			err, ENOENT,
			"%s: no thread has the name or id '%s'; '--by name' lists the names, "
			"which the kernel cuts to 15 bytes",
			builder->trace->path, only);
	HB_TRY(add_names(builder));
	HB_TRY(add_cpus(builder));
	HB_TRY(add_interrupts(builder));
	HB_TRY(add_delays(builder));
	HB_SORT(&stats->names, compare_threads);
	HB_SORT(&stats->threads, compare_threads);
	HB_SORT(&stats->thread_cpus, compare_threads);
	HB_SORT(&stats->cpus, compare_cpus);
	HB_SORT(&stats->interrupts, compare_interrupts);
	HB_SORT(&stats->victims, compare_interrupts);
	HB_SORT(&stats->delays, compare_delays);
	mark_unknowns(stats);
	return 0;
}

int hb_stats_collect(struct hb_trace *trace, const char *only, struct hb_stats *stats,
		     struct hb_warnings *warnings, struct hb_error *err)
{
	HB_PROGRESS("adding up");
	struct hb_tally tally = { 0 };
	struct builder builder = { trace, &tally, stats, .keeps_idle = !only };
	int status = hb_tally_trace(trace, &tally, err);

	stats->trace = trace;
	if (status == 0) {
		hb_trace_warn(trace, warnings);
		if (tally.nr_wakes == 0 && tally.nr_unseen_wakes > 0)
			hb_warn(warnings,
				"%s: holds no wake event, so the wait for a CPU after a sleep "
				"counts "
				"as sleeping. Record sched_waking too",
				trace->path);
		builder.row_by_thread = calloc(trace->threads.nr, sizeof(*builder.row_by_thread));
		status = builder.row_by_thread ? build(&builder, only, err) : -ENOMEM;
	}
	free(builder.row_by_thread);
	hb_tally_free(&tally);
	return status;
}

void hb_stats_free(struct hb_stats *stats)
{
	free(stats->names.items);
	free(stats->threads.items);
	free(stats->thread_cpus.items);
	free(stats->cpus.items);
	free(stats->interrupts.items);
	free(stats->victims.items);
	free(stats->delays.items);
	*stats = (struct hb_stats){ 0 };
}
