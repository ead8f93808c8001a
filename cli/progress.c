#include "cli/progress.h"
#include "core/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define TICKS_A_SECOND 4
#define BYTES_A_MB 1000000
#define MAX_COLUMNS 80

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_busy;
static int nr_columns_used;

static void describe(const struct hb_progress *now, long elapsed_s, FILE *out)
{
	fprintf(out, "hbtrace: %s: ", now->doing);
	if (now->nr_items > 1)
		fprintf(out, "%zu of %zu, ", now->nr_items_done, now->nr_items);
	if (now->total_bytes > 0)
		fprintf(out, "%.0f%%, ",
			100.0 * (double)hb_min(now->nr_bytes, now->total_bytes) /
				(double)now->total_bytes);
	else if (now->nr_bytes >= BYTES_A_MB)
		fprintf(out, "%.0f MB, ", (double)now->nr_bytes / BYTES_A_MB);
	fprintf(out, "%ld s", elapsed_s);
}

/* Overwrites with blanks, which needs no escape code. A line that wrapped could not be. */
static void replace_line(const char *text)
{
	struct winsize size = { 0 };
	int nr_columns = (int)strlen(text);

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
		nr_columns = (int)hb_min(nr_columns, size.ws_col - 1);
	dprintf(STDERR_FILENO, "\r%-*.*s\r", nr_columns_used, nr_columns, text);
	nr_columns_used = nr_columns;
}

/* A terminal that is not our own has no answer. */
static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

static void draw(long elapsed_s)
{
	char line[MAX_COLUMNS] = "";
	struct hb_progress now;

	if (!is_busy || is_in_background() || !hb_progress_now(&now))
		return;

	FILE *out = fmemopen(line, sizeof(line) - 1, "w");
	if (!out)
		return;
	describe(&now, elapsed_s, out);
	fclose(out);
	replace_line(line);
}

static void *tick(void *unused)
{
	const struct timespec pause = { .tv_nsec = HB_NS_PER_S / TICKS_A_SECOND };

	for (long nr_ticks = 1; nanosleep(&pause, NULL) == 0; nr_ticks++) {
		pthread_mutex_lock(&lock);
		if (nr_ticks >= TICKS_A_SECOND)
			draw(nr_ticks / TICKS_A_SECOND);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

/* Not before there is work, so that record and bind have no extra thread. */
static void start_ticking(void)
{
	pthread_t thread;
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	if (pthread_create(&thread, NULL, tick, NULL) == 0)
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void listen_to_stages(bool has_stage)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_ticking);
	pthread_mutex_lock(&lock);
	is_busy = has_stage;
	if (nr_columns_used > 0)
		replace_line("");
	pthread_mutex_unlock(&lock);
}

void cli_show_progress(void)
{
	const char *terminal = getenv("TERM");

	if (isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0))
		hb_progress_listen(listen_to_stages);
}
