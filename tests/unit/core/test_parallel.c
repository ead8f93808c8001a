#include "core/parallel.h"
#include "unit.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define NR_PIECES 1000

static int count_call(void *context, size_t index)
{
	((int *)context)[index]++;
	return 0;
}

TEST(each_index_is_worked_on_once)
{
	static const char *const settings[] = { "1", "2", "7", "999" };

	for (size_t i = 0; i < HB_COUNT(settings); i++) {
		int calls[NR_PIECES + 1] = { 0 };

		setenv("HBTRACE_THREADS", settings[i], 1);
		assert_int_equal(hb_parallel_for(NR_PIECES, count_call, calls), 0);
		for (size_t index = 0; index <= NR_PIECES; index++)
			assert_int_equal(calls[index], index < NR_PIECES);
	}
}

/* No call passes the barrier until four run at once. */
static int fail_together(void *barrier, size_t index)
{
	pthread_barrier_wait(barrier);
	if (hb_parallel_workers() != 1)
		return -EDEADLK;
	return index == 0 ? 0 : index == 1 ? -EIO : -ENOMEM;
}

TEST(the_failure_with_the_lowest_index_wins)
{
	pthread_barrier_t barrier;

	setenv("HBTRACE_THREADS", "4", 1);
	pthread_barrier_init(&barrier, NULL, 4);
	for (int i = 0; i < 20; i++)
		assert_int_equal(hb_parallel_for(4, fail_together, &barrier), -EIO);
	pthread_barrier_destroy(&barrier);
}

TEST(workers_follow_the_setting_or_else_the_mask)
{
	cpu_set_t one;

	setenv("HBTRACE_THREADS", "999", 1);
	assert_int_equal(hb_parallel_workers(), HB_MAX_WORKERS);

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	setenv("HBTRACE_THREADS", "3", 1);
	assert_int_equal(hb_parallel_workers(), 3);
	setenv("HBTRACE_THREADS", "many", 1);
	assert_int_equal(hb_parallel_workers(), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_index_is_worked_on_once),
		cmocka_unit_test(the_failure_with_the_lowest_index_wins),
		cmocka_unit_test(workers_follow_the_setting_or_else_the_mask),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
