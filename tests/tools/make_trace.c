/*
 * make-trace OUT EVENTS CPUS [EVENTS_A_BIRTH]
 * Simulates a busy host for the benchmarks, quickly enough for 100 million events. OUT is a
 * trace.dat, or the kernel's text if it ends in ".txt". Prints what it planted, as JSON. That
 * includes some runs of each rank's main and launch thread, for a profile to put its ops in.
 */
#include "core/merge.h"
#include "core/vec.h"
#include "made_trace.h"

#include <inttypes.h>
#include <string.h>

#define THREADS_A_CPU 8
#define FIRST_TID 1000
#define START_NS (1000 * HB_NS_PER_S)
#define IDLE (-1)
/* A rank's launch thread is the first thread of its first CPU, and its main thread of the next. */
#define CPUS_A_RANK 40
#define MAX_NOTED_RUNS 8192
#define SHORTEST_NOTED_RUN_NS 20000

struct thread {
	struct made_task task;
	bool is_asleep;
};

struct cpu {
	struct thread threads[THREADS_A_CPU];
	int current; /* in threads, or IDLE */
	int queue[THREADS_A_CPU];
	int nr_queued;
	int interrupt_step; /* 0 outside one */
	int64_t switched_ns;
	int64_t next_noted_event;
	HB_VEC(struct hb_range) noted_runs;
};

struct host {
	struct made_trace *out;
	struct cpu *cpus;
	int nr_cpus;
	uint64_t random;
	int64_t events_a_noted_run;
	int64_t events_a_birth;
	int64_t next_birth;
	int32_t next_tid;
	int64_t nr_switches;
};

static uint32_t draw(struct host *host, uint32_t limit)
{
	host->random = host->random * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)((host->random >> 32) * limit >> 32);
}

static struct made_task task_of(const struct cpu *cpu, int thread)
{
	return thread == IDLE ? (struct made_task){ "swapper", 0 } : cpu->threads[thread].task;
}

/* Half of all wakes cross to another CPU. Returns false if the chosen thread is awake. */
static bool wake(struct host *host, struct made_place place)
{
	int target = draw(host, 2) ? place.cpu : (int)draw(host, (uint32_t)host->nr_cpus);
	struct cpu *cpu = &host->cpus[target];
	int thread = (int)draw(host, THREADS_A_CPU);

	if (!cpu->threads[thread].is_asleep || cpu->nr_queued > 1)
		return false;
	cpu->threads[thread].is_asleep = false;
	cpu->queue[cpu->nr_queued++] = thread;
	made_waking(host->out, place, cpu->threads[thread].task, target);
	return true;
}

static void note_run(const struct host *host, struct cpu *cpu, int64_t end_ns)
{
	if (end_ns - cpu->switched_ns < SHORTEST_NOTED_RUN_NS ||
	    made_nr_events(host->out) < cpu->next_noted_event)
		return;
	if (HB_PUSH(&cpu->noted_runs, (struct hb_range){ cpu->switched_ns, end_ns }) < 0)
		abort();
	cpu->next_noted_event = made_nr_events(host->out) + host->events_a_noted_run;
}

static void hand_over(struct host *host, struct made_place place)
{
	struct cpu *cpu = &host->cpus[place.cpu];
	int prev = cpu->current;
	bool is_preempted = prev == IDLE || (cpu->nr_queued > 0 && draw(host, 4) == 0);
	bool dies = !is_preempted && prev == THREADS_A_CPU - 1 && host->events_a_birth &&
		    made_nr_events(host->out) >= host->next_birth;

	if (prev == 0 && place.cpu % CPUS_A_RANK < 2 && cpu->switched_ns)
		note_run(host, cpu, place.time_ns);
	cpu->switched_ns = place.time_ns;
	cpu->current = cpu->nr_queued ? cpu->queue[0] : IDLE;
	if (cpu->nr_queued)
		memmove(cpu->queue, cpu->queue + 1, (size_t)--cpu->nr_queued * sizeof(int));
	if (prev != IDLE && is_preempted)
		cpu->queue[cpu->nr_queued++] = prev;
	else if (prev != IDLE)
		cpu->threads[prev].is_asleep = true;
	made_switch(host->out, place,
		    is_preempted ? 'R'
		    : dies	 ? 'X'
				 : 'S',
		    task_of(cpu, cpu->current));
	host->nr_switches++;
	if (dies) {
		cpu->threads[prev].task.tid = host->next_tid++;
		host->next_birth += host->events_a_birth;
	}
}

/* A device interrupt that may wake a thread, and then a softirq. */
static void interrupt(struct host *host, struct made_place place)
{
	struct cpu *cpu = &host->cpus[place.cpu];
	int step = cpu->interrupt_step++;

	place.context = step < 3 ? MADE_IN_HARDIRQ : MADE_IN_SOFTIRQ;
	if (step == 0 || step == 2)
		made_irq(host->out, place, 100 + place.cpu, step == 0);
	else if (step == 1)
		wake(host, place);
	else
		made_softirq(host->out, place, step == 3);
	cpu->interrupt_step %= 5;
}

static void act(struct host *host, int cpu_id, int64_t time_ns)
{
	struct cpu *cpu = &host->cpus[cpu_id];
	struct made_place place = { time_ns, cpu_id, MADE_IN_TASK, task_of(cpu, cpu->current) };
	uint32_t roll = draw(host, 100);

	if (cpu->interrupt_step || roll < 6 || (cpu->current == IDLE && !cpu->nr_queued))
		interrupt(host, place);
	else if (cpu->current == IDLE || roll < 30 || !wake(host, place))
		hand_over(host, place);
}

static void populate(struct host *host)
{
	static const char *const names[THREADS_A_CPU] = {
		"python3",     "pt_data_worker", "pt_autograd_0", "kworker/u16:3",
		"ksoftirqd/1", "release_thread", "containerd",	  "sh",
	};

	host->next_tid = FIRST_TID;
	for (int i = 0; i < host->nr_cpus; i++) {
		free(host->cpus[i].noted_runs.items);
		host->cpus[i] = (struct cpu){ 0 };
		for (int k = 0; k < THREADS_A_CPU; k++) {
			const char *name = k == 0 && i % CPUS_A_RANK == 0 ? "acl_thread" : names[k];

			host->cpus[i].threads[k] =
				(struct thread){ { name, host->next_tid++ }, .is_asleep = k > 0 };
		}
	}
}

/* Returns the time of the last action. */
static int64_t simulate(struct host *host, int64_t nr_events)
{
	struct hb_merge merge = { 0 };
	int64_t time_ns = START_NS;

	if (hb_merge_start(&merge, (size_t)host->nr_cpus) < 0)
		abort();
	host->random = 1;
	host->nr_switches = 0;
	host->next_birth = host->events_a_birth;
	host->events_a_noted_run = nr_events / MAX_NOTED_RUNS;
	populate(host);
	for (int cpu = 0; cpu < host->nr_cpus; cpu++)
		hb_merge_set(&merge, (size_t)cpu, START_NS + draw(host, 50000));
	while (made_nr_events(host->out) < nr_events) {
		struct hb_merge_entry first = hb_merge_first(&merge);
		int cpu = (int)first.stream;

		time_ns = first.time_ns;
		act(host, cpu, time_ns);
		/* Mostly microseconds, now and then a long run. */
		uint32_t scale_ns = host->cpus[cpu].interrupt_step ? 4000 : 2000U << draw(host, 9);
		hb_merge_set(&merge, first.stream, time_ns + 1000 + draw(host, scale_ns));
	}
	hb_merge_free(&merge);
	return time_ns;
}

static void print_thread(const char *role, const struct cpu *cpu)
{
	printf("\"%s\": {\"tid\": %d, \"runs_ns\": [", role, cpu->threads[0].task.tid);
	HB_EACH(run, &cpu->noted_runs)
		printf("%s[%" PRId64 ", %" PRId64 "]", run == cpu->noted_runs.items ? "" : ", ",
		       run->start_ns, run->end_ns);
	fputs("]}", stdout);
}

static void print_ranks(const struct host *host)
{
	for (int cpu = 0; cpu + 1 < host->nr_cpus; cpu += CPUS_A_RANK) {
		fputs(cpu ? ",\n{" : "\n{", stdout);
		print_thread("launch", &host->cpus[cpu]);
		fputs(", ", stdout);
		print_thread("main", &host->cpus[cpu + 1]);
		fputs("}", stdout);
	}
}

int main(int argc, char **argv)
{
	int64_t nr_events = argc > 3 ? strtoll(argv[2], NULL, 10) : 0;
	struct host host = { .nr_cpus = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0,
			     .events_a_birth = argc > 4 ? strtoll(argv[4], NULL, 10) : 0 };
	int64_t end_ns;

	if (nr_events <= 0 || host.nr_cpus <= 0) {
		fputs("usage: make-trace OUT EVENTS CPUS [EVENTS_A_BIRTH]\n", stderr);
		return 2;
	}
	host.cpus = calloc((size_t)host.nr_cpus, sizeof(*host.cpus));
	host.out = made_open(argv[1], host.nr_cpus);
	if (!host.cpus)
		abort();
	do
		end_ns = simulate(&host, nr_events);
	while (made_needs_second_pass(host.out));
	made_close(host.out);
	printf("{\"events\": %" PRId64 ", \"switches\": %" PRId64 ", \"start_ns\": %" PRId64
	       ", \"end_ns\": %" PRId64 ", \"launch_tid\": %d, \"ranks\": [",
	       nr_events, host.nr_switches, START_NS, end_ns, FIRST_TID);
	print_ranks(&host);
	puts("]}");
	for (int cpu = 0; cpu < host.nr_cpus; cpu++)
		free(host.cpus[cpu].noted_runs.items);
	free(host.cpus);
	return 0;
}
