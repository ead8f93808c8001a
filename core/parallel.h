/* Spreads independent pieces of work over the CPUs that this process may use. */
#pragma once
#include "core/base.h"

/* Each worker holds a rank's tables, so more than this would cost more memory than it saves time.
 */
#define HB_MAX_WORKERS 16

/*
 * How many threads are worth starting, from 1 to HB_MAX_WORKERS: the CPUs in the affinity mask,
 * within a container's quota, or else $HBTRACE_THREADS. Inside a loop that is already spread over
 * several threads it is 1. It reads files, so ask once.
 */
unsigned hb_parallel_workers(void);

/*
 * Calls @work for each index below @nr, starting them in order, on up to hb_parallel_workers()
 * threads, of which the caller's is one. No call starts after one has failed. Returns 0, or the
 * failure with the lowest index, as a plain loop would. For the same output on any number of CPUs,
 * let each call write only to a slot of its own, and merge the slots afterwards.
 */
int hb_parallel_for(size_t nr, int (*work)(void *context, size_t index), void *context);
