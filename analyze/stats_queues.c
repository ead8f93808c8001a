#include "analyze/stats_queues.h"

#define LOG_SIZE 512 /* a power of two */
#define MAX_LEAVERS 64

struct run {
	int64_t start_ns;
	uint32_t holder;
};

/* A share of a CPU's latest run, paid before anything showed that the run lasted so long. */
struct leaver {
	uint32_t pair;
	struct hb_range range;
	struct hb_queue_pair before;
};

struct hb_queue_cpu {
	uint64_t first_run; /* these two count from the start, and wrap into log[] */
	uint64_t nr_runs;
	HB_VEC(uint32_t) waiters;
	HB_VEC(struct leaver) leavers;
	struct run log[LOG_SIZE];
};

static inline struct hb_queue_cpu *find_cpu(struct hb_queues *queues, int cpu)
{
	if (!queues->cpus[cpu])
		queues->cpus[cpu] = calloc(1, sizeof(*queues->cpus[cpu]));
	return queues->cpus[cpu];
}

static int add_threads(struct hb_queues *queues, uint32_t last)
{
	while (queues->threads.nr <= last) {
		uint32_t holder = (uint32_t)queues->holders.nr;

		HB_TRY(HB_PUSH(&queues->holders,
			       (struct hb_holder){ (uint32_t)queues->threads.nr, HB_NO_NAME }));
		HB_TRY(HB_PUSH(&queues->threads, (struct hb_queue_thread){ .holder = holder,
									   .own_holder = holder,
									   .first_owed = HB_NONE,
									   .place = HB_NONE }));
	}
	return 0;
}

static inline int know_thread(struct hb_queues *queues, uint32_t thread)
{
	return thread < queues->threads.nr ? 0 : add_threads(queues, thread);
}

static inline uint64_t pair_key(uint32_t victim, uint32_t holder)
{
	return (uint64_t)victim << 32 | holder;
}

static inline int find_pair(struct hb_queues *queues, uint32_t victim, uint32_t holder,
			    uint32_t *out)
{
	*out = hb_map_get(&queues->pair_by_parties, pair_key(victim, holder));
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)queues->pairs.nr;
	HB_TRY(HB_PUSH(&queues->pairs,
		       (struct hb_queue_pair){ .victim = victim, .holder = holder }));
	return hb_map_put(&queues->pair_by_parties, pair_key(victim, holder), *out);
}

static inline void pay(struct hb_queue_pair *pair, int64_t ns, int64_t at_ns, int cpu)
{
	pair->count++;
	pair->time_ns += ns;
	if (ns > pair->max_ns) {
		pair->max_ns = ns;
		pair->max_at_ns = at_ns;
		pair->max_cpu = cpu;
	}
}

/* @index is the pair of a share. */
static inline void book(struct hb_queues *queues, const struct hb_queue_posting *posting,
			uint32_t index)
{
	uint32_t *first_owed = &queues->threads.items[posting->victim].first_owed;

	if (posting->kind == HB_POSTED_SHARE) {
		struct hb_queue_pair *pair = &queues->pairs.items[index];

		if (pair->owed_ns == 0) {
			pair->next_owed = *first_owed;
			*first_owed = index;
		}
		pair->owed_ns += posting->ns;
		return;
	}
	while (*first_owed != HB_NONE) {
		struct hb_queue_pair *pair = &queues->pairs.items[*first_owed];

		if (posting->kind == HB_POSTED_END)
			pay(pair, pair->owed_ns, posting->ns, posting->cpu);
		pair->owed_ns = 0;
		*first_owed = pair->next_owed;
	}
}

int hb_queues_book(struct hb_queues *queues)
{
	const struct hb_queue_posting *postings = queues->postings;
	size_t nr = queues->nr_postings;
	uint32_t pairs[HB_MAX_POSTINGS] = { 0 };

	for (size_t i = 0; i < nr; i++) {
		if (postings[i].kind != HB_POSTED_SHARE)
			continue;
		HB_TRY(find_pair(queues, postings[i].victim, postings[i].holder, &pairs[i]));
		HB_PREFETCH(&queues->pairs.items[pairs[i]]);
	}
	for (size_t i = 0; i < nr; i++)
		book(queues, &postings[i], pairs[i]);
	queues->nr_postings = 0;
	return 0;
}

static inline int post(struct hb_queues *queues, struct hb_queue_posting posting)
{
	if (queues->nr_postings == HB_MAX_POSTINGS)
		HB_TRY(hb_queues_book(queues));
	queues->postings[queues->nr_postings++] = posting;
	return 0;
}

static inline int owe(struct hb_queues *queues, uint32_t victim, uint32_t holder, int64_t ns)
{
	if (ns <= 0)
		return 0;
	/* Woken on its way off the CPU, it can seem to wait behind itself. */
	if (holder != HB_NONE && queues->holders.items[holder].thread == victim)
		holder = HB_NONE;
	hb_map_prefetch(&queues->pair_by_parties, pair_key(victim, holder));
	return post(queues, (struct hb_queue_posting){ HB_POSTED_SHARE, victim, holder, .ns = ns });
}

/* Shares out what is left of @victim's wait, up to @until_ns. */
static inline int share(struct hb_queues *queues, uint32_t victim, int64_t until_ns)
{
	struct hb_queue_thread *thread = &queues->threads.items[victim];
	const struct hb_queue_cpu *cpu = queues->cpus[thread->cpu];
	int64_t from_ns = thread->shared_until_ns;

	thread->shared_until_ns = hb_max(from_ns, until_ns);
	for (uint64_t i = cpu->nr_runs; i > cpu->first_run && until_ns > from_ns; i--) {
		const struct run *run = &cpu->log[(i - 1) % LOG_SIZE];
		int64_t start_ns = hb_max(run->start_ns, from_ns);

		HB_TRY(owe(queues, victim, run->holder, until_ns - start_ns));
		until_ns = hb_min(until_ns, start_ns);
	}
	return owe(queues, victim, HB_NONE, until_ns - from_ns);
}

/* Pays the shares of @victim's wait, or with @is_void forgets them. */
static inline int settle(struct hb_queues *queues, uint32_t victim, bool is_void)
{
	const struct hb_queue_thread *thread = &queues->threads.items[victim];

	return post(queues,
		    (struct hb_queue_posting){ is_void ? HB_POSTED_VOID : HB_POSTED_END, victim,
					       .cpu = thread->cpu, .ns = thread->since_ns });
}

/* Another CPU told of this wait's end; its own may yet report that it had lost events by then. */
static int note_leaver(struct hb_queues *queues, uint32_t victim, int64_t time_ns)
{
	const struct hb_queue_thread *thread = &queues->threads.items[victim];
	struct hb_queue_cpu *cpu = queues->cpus[thread->cpu];

	if (cpu->nr_runs == 0)
		return 0;

	const struct run *run = &cpu->log[(cpu->nr_runs - 1) % LOG_SIZE];
	struct leaver leaver = { .range = { hb_max(run->start_ns, thread->since_ns), time_ns } };
	if (hb_range_ns(leaver.range) <= 0 || run->holder == HB_NONE ||
	    queues->holders.items[run->holder].thread == victim)
		return 0;
	HB_TRY(hb_queues_book(queues));
	HB_TRY(find_pair(queues, victim, run->holder, &leaver.pair));
	leaver.before = queues->pairs.items[leaver.pair];
	if (cpu->leavers.nr == MAX_LEAVERS)
		memmove(cpu->leavers.items, cpu->leavers.items + 1,
			--cpu->leavers.nr * sizeof(leaver));
	return HB_PUSH(&cpu->leavers, leaver);
}

/* Takes back what was paid for time after @gap_ns. */
static int refund_leavers(struct hb_queues *queues, int cpu_id, int64_t gap_ns)
{
	struct hb_queue_cpu *cpu = queues->cpus[cpu_id];

	HB_TRY(hb_queues_book(queues));
	while (cpu->leavers.nr > 0) {
		const struct leaver *leaver = &cpu->leavers.items[--cpu->leavers.nr];
		struct hb_queue_pair *pair = &queues->pairs.items[leaver->pair];
		int64_t from_ns = hb_max(gap_ns, leaver->range.start_ns);
		int64_t hidden_ns = leaver->range.end_ns - from_ns;
		int64_t kept_ns = leaver->before.owed_ns - hidden_ns;
		uint32_t unknown;

		if (hidden_ns <= 0)
			continue;
		pair->time_ns -= hidden_ns;
		pair->count -= kept_ns == 0;
		if (pair->max_cpu == cpu_id && pair->max_ns == leaver->before.owed_ns) {
			pair->max_ns = hb_max(kept_ns, leaver->before.max_ns);
			if (kept_ns <= leaver->before.max_ns) {
				pair->max_at_ns = leaver->before.max_at_ns;
				pair->max_cpu = leaver->before.max_cpu;
			}
		}
		HB_TRY(find_pair(queues, pair->victim, HB_NONE, &unknown));
		pay(&queues->pairs.items[unknown], hidden_ns, from_ns, cpu_id);
	}
	return 0;
}

static inline int log_run(struct hb_queues *queues, int cpu_id, int64_t time_ns, uint32_t holder)
{
	struct hb_queue_cpu *cpu = find_cpu(queues, cpu_id);

	if (!cpu)
		return -ENOMEM;
	if (holder == HB_NONE)
		HB_TRY(refund_leavers(queues, cpu_id, time_ns));
	cpu->leavers.nr = 0;
	if (cpu->nr_runs - cpu->first_run == LOG_SIZE) {
		uint64_t kept = cpu->first_run + LOG_SIZE / 2;

		HB_EACH(waiter, &cpu->waiters)
			HB_TRY(share(queues, *waiter, cpu->log[kept % LOG_SIZE].start_ns));
		cpu->first_run = kept;
	}
	cpu->log[cpu->nr_runs++ % LOG_SIZE] = (struct run){ time_ns, holder };
	return 0;
}

int hb_queues_run(struct hb_queues *queues, int cpu, int64_t time_ns, uint32_t thread)
{
	if (thread == HB_NONE)
		return log_run(queues, cpu, time_ns, HB_NONE);
	HB_TRY(know_thread(queues, thread));
	return log_run(queues, cpu, time_ns, queues->threads.items[thread].holder);
}

int hb_queues_work(struct hb_queues *queues, uint32_t index, int64_t time_ns, hb_name function)
{
	uint64_t key = (uint64_t)index << 32 | function;
	uint32_t holder = hb_map_get(&queues->holder_by_work, key);

	if (index == HB_IDLE_THREAD || function == HB_NO_NAME)
		return 0;
	HB_TRY(know_thread(queues, index));
	if (holder == HB_NONE) {
		holder = (uint32_t)queues->holders.nr;
		HB_TRY(HB_PUSH(&queues->holders, (struct hb_holder){ index, function }));
		HB_TRY(hb_map_put(&queues->holder_by_work, key, holder));
	}

	struct hb_queue_thread *thread = &queues->threads.items[index];
	thread->holder = holder;
	return log_run(queues, thread->cpu, time_ns, holder);
}

static inline int end_wait(struct hb_queues *queues, uint32_t index, int64_t time_ns)
{
	struct hb_queue_thread *thread = &queues->threads.items[index];
	struct hb_queue_cpu *cpu = queues->cpus[thread->cpu];
	/* The tracker has changed its mind about where the thread waited. */
	bool is_revised = time_ns < thread->shared_until_ns;

	if (is_revised) {
		HB_TRY(settle(queues, index, true));
		thread->shared_until_ns = thread->since_ns;
	}
	HB_TRY(share(queues, index, time_ns));
	HB_TRY(note_leaver(queues, index, time_ns));
	HB_TRY(settle(queues, index, false));

	uint32_t moved = cpu->waiters.items[--cpu->waiters.nr];
	cpu->waiters.items[thread->place] = moved;
	queues->threads.items[moved].place = thread->place;
	thread->place = HB_NONE;
	return 0;
}

int hb_queues_state(struct hb_queues *queues, uint32_t index, int64_t time_ns, enum hb_state state,
		    int cpu_id)
{
	HB_TRY(know_thread(queues, index));

	struct hb_queue_thread *thread = &queues->threads.items[index];
	if (thread->place != HB_NONE)
		HB_TRY(end_wait(queues, index, time_ns));
	thread->cpu = cpu_id;
	/* No event ends a work function, but a kworker with nothing to do sleeps. */
	if (state == HB_STATE_SLEEPING || state == HB_STATE_UNKNOWN)
		thread->holder = thread->own_holder;
	if (!hb_is_runnable(state))
		return 0;

	struct hb_queue_cpu *cpu = find_cpu(queues, cpu_id);
	if (!cpu)
		return -ENOMEM;
	HB_TRY(HB_PUSH(&cpu->waiters, index));
	thread->place = (uint32_t)cpu->waiters.nr - 1;
	thread->since_ns = thread->shared_until_ns = time_ns;
	return 0;
}

void hb_queues_expect(const struct hb_queues *queues, struct hb_forecast forecast,
		      struct hb_forecast sooner)
{
	const struct hb_queue_cpu *cpu = queues->cpus[sooner.subject_cpu];

	if (forecast.current >= queues->threads.nr || forecast.subject >= queues->threads.nr)
		return;
	__builtin_prefetch(queues->cpus[forecast.subject_cpu]);
	HB_PREFETCH(&queues->threads.items[forecast.current]);
	HB_PREFETCH(&queues->threads.items[forecast.subject]);
	if (cpu) {
		__builtin_prefetch(&cpu->log[cpu->nr_runs % LOG_SIZE]);
		__builtin_prefetch(&cpu->log[(cpu->nr_runs - 3) % LOG_SIZE]);
		__builtin_prefetch(cpu->waiters.items);
	}
}

void hb_queues_free(struct hb_queues *queues)
{
	for (size_t i = 0; i < HB_COUNT(queues->cpus); i++) {
		if (!queues->cpus[i])
			continue;
		free(queues->cpus[i]->waiters.items);
		free(queues->cpus[i]->leavers.items);
		free(queues->cpus[i]);
	}
	free(queues->pairs.items);
	free(queues->holders.items);
	free(queues->threads.items);
	hb_map_free(&queues->pair_by_parties);
	hb_map_free(&queues->holder_by_work);
}
