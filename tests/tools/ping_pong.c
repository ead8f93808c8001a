/*
 * Makes scheduler events fast, for benchmarks: two threads on one CPU hand a byte back and forth.
 * They have a job's names, so that advise must examine every one of their waits.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int requests[2];
static int replies[2];

static void *answer(void *unused)
{
	char byte;

	prctl(PR_SET_NAME, "acl_thread");
	while (read(requests[0], &byte, 1) == 1 && write(replies[1], &byte, 1) == 1)
		;
	return unused;
}

int main(int argc, char **argv)
{
	long nr_rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	char byte = 0;
	pthread_t thread;
	cpu_set_t here;

	if (nr_rounds <= 0) {
		fputs("usage: ping-pong ROUNDS\n", stderr);
		return 2;
	}

	int cpu = sched_getcpu();
	CPU_ZERO(&here);
	CPU_SET(cpu, &here);
	if (sched_setaffinity(0, sizeof(here), &here) != 0 || pipe(requests) != 0 ||
	    pipe(replies) != 0 || pthread_create(&thread, NULL, answer, NULL) != 0) {
		perror("ping-pong");
		return 1;
	}
	while (nr_rounds > 0 && write(requests[1], &byte, 1) == 1 &&
	       read(replies[0], &byte, 1) == 1)
		nr_rounds--;
	close(requests[1]);
	pthread_join(thread, NULL);
	return nr_rounds > 0;
}
