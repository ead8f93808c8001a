/*
 * Makes a million events a second for three seconds, and prints the rate that it reached. One CPU
 * cannot switch that often, but it can rename a thread, which is an event of the average size.
 */
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

#define NR_MILLISECONDS 3000
#define EVENTS_PER_MS 1000

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(void)
{
	double start_ms = now_ms();

	for (int due_ms = 0; due_ms < NR_MILLISECONDS; due_ms++) {
		while (now_ms() < start_ms + due_ms)
			;
		for (int i = 0; i < EVENTS_PER_MS; i++)
			prctl(PR_SET_NAME, "flood");
	}
	printf("%.0f\n", 1e3 * NR_MILLISECONDS * EVENTS_PER_MS / (now_ms() - start_ms));
	return 0;
}
