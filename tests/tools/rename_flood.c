/*
 * Makes events at a given rate for three seconds, and prints the rate that it reached. A rename is
 * an event of the average size, and much cheaper to cause than a switch.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#define NR_TICKS 3000
#define TICK_NS 1000000
#define NS_PER_S 1000000000

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

int main(int argc, char **argv)
{
	long events_per_ms = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	int64_t start_ns = now_ns();

	if (events_per_ms <= 0) {
		fputs("usage: rename-flood EVENTS_PER_MS\n", stderr);
		return 2;
	}
	for (int64_t tick = 0; tick < NR_TICKS; tick++) {
		int64_t due_ns = start_ns + tick * TICK_NS;

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due_ns / NS_PER_S, due_ns % NS_PER_S }, NULL);
		for (long i = 0; i < events_per_ms; i++)
			prctl(PR_SET_NAME, "flood");
	}
	printf("%.0f\n",
	       (double)events_per_ms * NR_TICKS * NS_PER_S / (double)(now_ns() - start_ns));
	return 0;
}
