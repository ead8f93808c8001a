#include "core/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* More than any kernel is built for; a cpu_set_t holds only 1,024. */
#define MAX_CPUS 16384
/* As the main thread's usually is. Some C libraries give a thread 128 KiB. */
#define STACK_BYTES (8 << 20)

struct loop {
	int (*work)(void *context, size_t index);
	void *context;
	pthread_mutex_t lock; /* guards the rest */
	size_t next;
	size_t end; /* comes down to the lowest index that failed */
	int status;
};

/* Keeps nested loops from multiplying the threads. */
static _Thread_local bool is_worker;

static int64_t allowed_cpus(void)
{
	cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];

	return sched_getaffinity(0, sizeof(mask), mask) == 0 ? CPU_COUNT_S(sizeof(mask), mask) : 1;
}

/* The first two numbers in a file. Those that it lacks are 0. */
static void read_numbers(const char *path, int64_t *first, int64_t *second)
{
	FILE *file = fopen(path, "re");
	char line[64];
	char *rest;

	*first = *second = 0;
	if (!file)
		return;
	if (fgets(line, sizeof(line), file)) {
		*first = strtoll(line, &rest, 10);
		*second = strtoll(rest, NULL, 10);
	}
	fclose(file);
}

/* A container sees its own cgroup at the root of the mount. */
static int64_t quota_cpus(void)
{
	int64_t quota_us;
	int64_t period_us;
	int64_t unused;

	read_numbers("/sys/fs/cgroup/cpu.max", &quota_us, &period_us);
	if (quota_us <= 0) {
		read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota_us, &unused);
		read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period_us, &unused);
	}
	return quota_us > 0 && period_us > 0 ? (quota_us - 1) / period_us + 1 : INT64_MAX;
}

unsigned hb_parallel_workers(void)
{
	if (is_worker)
		return 1;

	const char *setting = getenv("HBTRACE_THREADS");
	int64_t nr = setting ? strtoll(setting, NULL, 10) : 0;
	if (nr <= 0)
		nr = hb_min(allowed_cpus(), quota_cpus());
	return (unsigned)hb_min(nr, HB_MAX_WORKERS);
}

static void *take_turns(void *argument)
{
	struct loop *loop = argument;

	is_worker = true;
	pthread_mutex_lock(&loop->lock);
	while (loop->next < loop->end) {
		size_t index = loop->next++;

		pthread_mutex_unlock(&loop->lock);
		int status = loop->work(loop->context, index);
		pthread_mutex_lock(&loop->lock);

		if (status < 0 && index < loop->end) {
			loop->end = index;
			loop->status = status;
		}
	}
	pthread_mutex_unlock(&loop->lock);
	is_worker = false;
	return NULL;
}

/* Returns how many started. A limit on threads only makes the work slower. */
static size_t start_threads(struct loop *loop, pthread_t *threads, size_t wanted)
{
	pthread_attr_t attributes;
	size_t nr = 0;

	if (pthread_attr_init(&attributes) != 0)
		return 0;
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	while (nr < wanted && pthread_create(&threads[nr], &attributes, take_turns, loop) == 0)
		nr++;
	pthread_attr_destroy(&attributes);
	return nr;
}

int hb_parallel_for(size_t nr, int (*work)(void *context, size_t index), void *context)
{
	size_t nr_workers = nr > 1 ? hb_parallel_workers() : 1;

	if (nr_workers == 1) {
		for (size_t i = 0; i < nr; i++) {
			int status = work(context, i);

			if (status < 0)
				return status;
		}
		return 0;
	}

	struct loop loop = { work, context, PTHREAD_MUTEX_INITIALIZER, .end = nr };
	pthread_t threads[HB_MAX_WORKERS];
	size_t nr_started = start_threads(&loop, threads, (nr < nr_workers ? nr : nr_workers) - 1);

	take_turns(&loop);
	for (size_t i = 0; i < nr_started; i++)
		pthread_join(threads[i], NULL);
	pthread_mutex_destroy(&loop.lock);
	return loop.status;
}
