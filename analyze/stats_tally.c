#include "analyze/stats_tally.h"

static int add_cpus(struct hb_tally *tally, int last)
{
	while (tally->cpus.nr <= (size_t)last) {
		const struct hb_snapshot_cpu *facts =
			hb_snapshot_cpu(tally->trace->snapshot, (int)tally->cpus.nr);

		HB_TRY(HB_PUSH(&tally->cpus,
			       (struct hb_tally_cpu){ .node = facts ? facts->node : HB_UNKNOWN,
						      .current = HB_NONE,
						      .idle_cell = HB_NONE }));
	}
	return 0;
}

static inline int know_cpu(struct hb_tally *tally, int cpu)
{
	return (size_t)cpu < tally->cpus.nr ? 0 : add_cpus(tally, cpu);
}

static inline int know_thread(struct hb_tally *tally, uint32_t thread)
{
	while (tally->threads.nr <= thread)
		HB_TRY(HB_PUSH(&tally->threads, (struct hb_tally_thread){
							.cell = HB_NONE,
							.last_run_cpu = HB_UNKNOWN_CPU,
						}));
	return 0;
}

/* Leaves *@cell alone if it is the right one already. */
static inline int find_cell(struct hb_tally *tally, uint32_t thread, int cpu, uint32_t *cell)
{
	uint64_t key = (uint64_t)thread << 32 | (uint32_t)cpu;

	if (*cell != HB_NONE && tally->cells.items[*cell].cpu == cpu)
		return 0;
	*cell = hb_map_get(&tally->cell_by_place, key);
	if (*cell != HB_NONE)
		return 0;
	*cell = (uint32_t)tally->cells.nr;
	HB_TRY(HB_PUSH(&tally->cells, (struct hb_tally_cell){ .thread = thread, .cpu = cpu }));
	return hb_map_put(&tally->cell_by_place, key, *cell);
}

/* The cell of whatever is on a CPU that is not in a gap. */
static inline int find_current_cell(struct hb_tally *tally, int cpu_id, uint32_t *out)
{
	struct hb_tally_cpu *cpu = &tally->cpus.items[cpu_id];

	if (cpu->current == HB_IDLE_THREAD || cpu->current == HB_NONE) {
		HB_TRY(find_cell(tally, HB_IDLE_THREAD, cpu_id, &cpu->idle_cell));
		*out = cpu->idle_cell;
		return 0;
	}
	*out = tally->threads.items[cpu->current].cell;
	return find_cell(tally, cpu->current, cpu_id, out);
}

static inline void end_state(struct hb_tally *tally, const struct hb_tally_thread *thread,
			     int64_t time_ns, enum hb_state next)
{
	struct hb_stats_usage *usage = &tally->cells.items[thread->cell].usage;
	int64_t ns = time_ns - thread->since_ns;

	switch (thread->state) {
	case HB_STATE_RUNNING:
		usage->running_ns += ns;
		usage->preemptions += next == HB_STATE_PREEMPTED;
		break;
	case HB_STATE_PREEMPTED:
	case HB_STATE_WOKEN:
		usage->runnable_ns += ns;
		break;
	case HB_STATE_BLOCKED:
		usage->blocked_ns += ns;
		usage->sleeping_ns += ns;
		break;
	case HB_STATE_SLEEPING:
		usage->sleeping_ns += ns;
		break;
	case HB_STATE_UNKNOWN:
		usage->unknown_ns += ns;
		break;
	case HB_STATE_DEAD:
		break;
	}
}

static inline int start_running(struct hb_tally *tally, struct hb_tally_thread *thread,
				int64_t time_ns, int cpu_id)
{
	struct hb_stats_usage *usage = &tally->cells.items[thread->cell].usage;
	struct hb_tally_cpu *cpu = &tally->cpus.items[cpu_id];
	struct hb_range wait = { thread->waiting_since_ns, time_ns };

	if (thread->last_run_cpu != cpu_id && thread->last_run_cpu != HB_UNKNOWN_CPU) {
		int64_t old_node = tally->cpus.items[thread->last_run_cpu].node;

		usage->migrations++;
		usage->node_migrations +=
			old_node != cpu->node && old_node != HB_UNKNOWN && cpu->node != HB_UNKNOWN;
	}
	thread->last_run_cpu = cpu_id;
	tally->nr_unseen_wakes += hb_is_asleep(thread->state);
	if (!hb_is_runnable(thread->state))
		return 0;
	HB_TRY(hb_histogram_add(&thread->waits, wait));
	return hb_histogram_add(&cpu->waits, wait);
}

static int on_state(void *self, uint32_t index, int64_t time_ns, enum hb_state state, int cpu)
{
	struct hb_tally *tally = self;

	HB_TRY(know_thread(tally, index));

	struct hb_tally_thread *thread = &tally->threads.items[index];
	if (thread->cell != HB_NONE)
		end_state(tally, thread, time_ns, state);
	HB_TRY(find_cell(tally, index, cpu, &thread->cell));
	if (state == HB_STATE_RUNNING)
		HB_TRY(start_running(tally, thread, time_ns, cpu));
	if (!hb_is_runnable(thread->state))
		thread->waiting_since_ns = time_ns;
	thread->state = state;
	thread->since_ns = time_ns;
	return hb_queues_state(&tally->queues, index, time_ns, state, cpu);
}

static inline void end_run(struct hb_tally_cpu *cpu, int64_t time_ns)
{
	if (cpu->current == HB_IDLE_THREAD)
		cpu->idle_ns += time_ns - cpu->since_ns;
	else if (cpu->current != HB_NONE)
		cpu->busy_ns += time_ns - cpu->since_ns;
	cpu->since_ns = time_ns;
}

static int on_run(void *self, int cpu, int64_t time_ns, uint32_t thread)
{
	struct hb_tally *tally = self;

	HB_TRY(know_cpu(tally, cpu));
	end_run(&tally->cpus.items[cpu], time_ns);
	tally->cpus.items[cpu].current = thread;
	return hb_queues_run(&tally->queues, cpu, time_ns, thread);
}

static int on_work(void *self, uint32_t thread, int64_t time_ns, hb_name function)
{
	struct hb_tally *tally = self;

	return hb_queues_work(&tally->queues, thread, time_ns, function);
}

static int on_switch(void *self, const struct hb_switch *change)
{
	struct hb_tally *tally = self;
	uint32_t cell;

	HB_TRY(find_current_cell(tally, change->event->cpu, &cell));
	tally->cells.items[cell].usage.switches++;
	return 0;
}

static int on_wake(void *self, const struct hb_wake *wake)
{
	struct hb_tally *tally = self;

	(void)wake;
	tally->nr_wakes++;
	return 0;
}

/* The depth at which @interrupt is open, or -1. */
static inline int depth_of(const struct hb_tally_cpu *cpu, uint32_t interrupt)
{
	int depth = cpu->depth - 1;

	while (depth >= 0 && cpu->open[depth].interrupt != interrupt)
		depth--;
	return depth;
}

static int on_innermost(void *self, int cpu_id, int64_t time_ns, uint32_t interrupt)
{
	struct hb_tally *tally = self;
	struct hb_tally_cpu *cpu = &tally->cpus.items[cpu_id];
	int depth = depth_of(cpu, interrupt);

	(void)time_ns;
	if (interrupt == HB_NONE || depth >= 0) {
		cpu->depth = depth + 1;
	} else if (cpu->depth < HB_TALLY_MAX_DEPTH) {
		cpu->open[cpu->depth].interrupt = interrupt;
		cpu->open[cpu->depth++].interrupt_ns = cpu->interrupt_ns;
	}
	return 0;
}

static inline uint64_t hit_key(const struct hb_tally_hit *hit)
{
	return (uint64_t)hit->cell << 32 | hit->interrupt;
}

static int add_new_hits(struct hb_tally *tally)
{
	uint32_t indices[HB_TALLY_MAX_NEW_HITS];
	size_t nr = tally->nr_new_hits;

	for (size_t i = 0; i < nr; i++) {
		const struct hb_tally_hit *hit = &tally->new_hits[i];

		indices[i] = hb_map_get(&tally->hit_by_parties, hit_key(hit));
		if (indices[i] == HB_NONE) {
			indices[i] = (uint32_t)tally->hits.nr;
			HB_TRY(HB_PUSH(&tally->hits,
				       (struct hb_tally_hit){ .cell = hit->cell,
							      .interrupt = hit->interrupt }));
			HB_TRY(hb_map_put(&tally->hit_by_parties, hit_key(hit), indices[i]));
		}
		HB_PREFETCH(&tally->hits.items[indices[i]]);
	}
	for (size_t i = 0; i < nr; i++) {
		const struct hb_tally_hit *hit = &tally->new_hits[i];
		struct hb_tally_hit *sum = &tally->hits.items[indices[i]];

		sum->count += hit->count;
		sum->unpaired += hit->unpaired;
		sum->time_ns += hit->time_ns;
		sum->self_ns += hit->self_ns;
		sum->max_ns = hb_max(sum->max_ns, hit->time_ns);
	}
	tally->nr_new_hits = 0;
	return 0;
}

static int on_interrupt(void *self, int cpu_id, struct hb_range range, uint32_t interrupt,
			bool is_paired)
{
	struct hb_tally *tally = self;
	struct hb_tally_cpu *cpu = &tally->cpus.items[cpu_id];
	uint32_t cell;

	HB_TRY(find_current_cell(tally, cpu_id, &cell));
	if (tally->nr_new_hits == HB_TALLY_MAX_NEW_HITS)
		HB_TRY(add_new_hits(tally));

	struct hb_tally_hit *hit = &tally->new_hits[tally->nr_new_hits++];
	*hit = (struct hb_tally_hit){ cell, interrupt, .count = is_paired, .unpaired = !is_paired };
	hb_map_prefetch(&tally->hit_by_parties, hit_key(hit));
	if (!is_paired)
		return 0;

	int depth = depth_of(cpu, interrupt);
	int64_t nested_ns = depth < 0 ? 0 : cpu->interrupt_ns - cpu->open[depth].interrupt_ns;
	hit->time_ns = hb_range_ns(range);
	hit->self_ns = hit->time_ns - nested_ns;
	cpu->interrupt_ns += hit->self_ns;
	tally->cells.items[cell].usage.interrupts++;
	tally->cells.items[cell].usage.interrupt_ns += hit->self_ns;
	return 0;
}

static int on_gap(void *self, int cpu, struct hb_range range)
{
	struct hb_tally *tally = self;

	HB_TRY(know_cpu(tally, cpu));
	tally->cpus.items[cpu].gaps++;
	tally->cpus.items[cpu].gap_ns += hb_range_ns(range);
	return 0;
}

/* A cell is found through its thread, so it is fetched when that has had time to arrive. */
static void expect(void *self, struct hb_forecast forecast)
{
	struct hb_tally *tally = self;
	const struct hb_tally_thread *threads = tally->threads.items;
	struct hb_forecast *slot = &tally->forecasts[tally->nr_forecasts++ % HB_TALLY_NR_FORECASTS];
	struct hb_forecast sooner = *slot;

	if (forecast.current >= tally->threads.nr || forecast.subject >= tally->threads.nr ||
	    (size_t)forecast.cpu >= tally->cpus.nr)
		return;
	*slot = forecast;
	HB_PREFETCH(&tally->cpus.items[forecast.cpu].waits);
	__builtin_prefetch(&tally->cpus.items[forecast.cpu].since_ns);
	__builtin_prefetch(tally->cpus.items[forecast.cpu].open);
	__builtin_prefetch(&threads[forecast.current]);
	HB_PREFETCH(&threads[forecast.subject]);
	if (threads[sooner.current].cell != HB_NONE)
		HB_PREFETCH(&tally->cells.items[threads[sooner.current].cell]);
	if (threads[sooner.subject].cell != HB_NONE)
		HB_PREFETCH(&tally->cells.items[threads[sooner.subject].cell]);
	hb_queues_expect(&tally->queues, forecast, sooner);
}

int hb_tally_trace(struct hb_trace *trace, struct hb_tally *tally, struct hb_error *err)
{
	static const struct hb_sched_sink sink = {
		.state = on_state,
		.run = on_run,
		.innermost = on_innermost,
		.work = on_work,
		.switched = on_switch,
		.woke = on_wake,
		.interrupted = on_interrupt,
		.gap = on_gap,
		.expect = expect,
	};

	tally->trace = trace;
	HB_TRY(hb_track_scheduler(trace, &sink, tally, err));
	HB_TRY(add_new_hits(tally));
	HB_TRY(hb_queues_book(&tally->queues));
	HB_EACH(cpu, &tally->cpus)
		end_run(cpu, trace->range.end_ns);
	return know_thread(tally, (uint32_t)trace->threads.nr - 1);
}

void hb_tally_free(struct hb_tally *tally)
{
	HB_EACH(thread, &tally->threads)
		hb_histogram_free(&thread->waits);
	HB_EACH(cpu, &tally->cpus)
		hb_histogram_free(&cpu->waits);
	free(tally->threads.items);
	free(tally->cpus.items);
	free(tally->cells.items);
	free(tally->hits.items);
	hb_map_free(&tally->cell_by_place);
	hb_map_free(&tally->hit_by_parties);
	hb_queues_free(&tally->queues);
}
