#include "capture/drain.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A timer, because poll() on these files wakes for every event, or never, before Linux 6.9. */
#define MIN_PAUSE_MS 2
#define MAX_PAUSE_MS 50

struct source {
	int cpu;
	int fd;
};

struct hb_drain {
	HB_VEC(struct source) sources;
	struct hb_spool *spool;
	int64_t buffer_bytes;
	int pipe_fds[2]; /* shared by all CPUs: empty between chunks */
	int stop_fd;
	pthread_t thread;
	bool is_running;
	atomic_int status;
	struct hb_error error;
};

/* ENODEV is a CPU that has gone offline. */
static bool means_empty(int code)
{
	return code == EAGAIN || code == ENODEV;
}

static int fail_to_read(const struct source *source, struct hb_error *err)
{
	return hb_fail(err, errno,
		       "tracefs: cannot read per_cpu/cpu%d/trace_pipe_raw: %s; dmesg may say why",
		       source->cpu, strerror(errno));
}

/* Returns the bytes moved. It stops after one bufferful, so a busy CPU cannot starve the rest. */
static int64_t move_full_pages(struct hb_drain *drain, const struct source *source,
			       struct hb_error *err)
{
	int64_t total = 0;

	while (total < drain->buffer_bytes) {
		ssize_t size = splice(source->fd, NULL, drain->pipe_fds[1], NULL,
				      HB_SPOOL_MAX_CHUNK_BYTES, SPLICE_F_MOVE | SPLICE_F_NONBLOCK);

		if (size < 0 && !means_empty(errno))
			return fail_to_read(source, err);
		if (size <= 0)
			break;
		HB_TRY(hb_spool_append_from_pipe(drain->spool, source->cpu, drain->pipe_fds[0],
						 (size_t)size, err));
		total += size;
	}
	return total;
}

static int move_last_pages(struct hb_drain *drain, const struct source *source,
			   struct hb_error *err)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	char *page = drain->spool->buffer;
	int64_t moved = move_full_pages(drain, source, err);

	if (moved < 0)
		return (int)moved;
	for (;;) {
		ssize_t size = read(source->fd, page, page_size);

		if (size < 0 && !means_empty(errno))
			return fail_to_read(source, err);
		if (size <= 0)
			return 0;
		memset(page + size, 0, page_size - (size_t)size);
		HB_TRY(hb_spool_append(drain->spool, source->cpu, page, page_size, err));
	}
}

static void *run(void *argument)
{
	struct hb_drain *drain = argument;
	struct pollfd stop = { .fd = drain->stop_fd, .events = POLLIN };
	int64_t pause_ms = MIN_PAUSE_MS;

	pthread_setname_np(pthread_self(), "hbtrace-drain");
	while (poll(&stop, 1, (int)pause_ms) <= 0) {
		int64_t most_bytes = 0;

		HB_EACH(source, &drain->sources) {
			int64_t moved = move_full_pages(drain, source, &drain->error);

			if (moved < 0) {
				drain->status = (int)moved;
				return NULL;
			}
			most_bytes = hb_max(most_bytes, moved);
		}
		/* Aim to find the busiest buffer an eighth full, which leaves room for a slow disk.
		 */
		int64_t ideal_ms = pause_ms * (drain->buffer_bytes / 8) / (most_bytes + 1);
		pause_ms =
			hb_max(MIN_PAUSE_MS, hb_min(ideal_ms, hb_min(2 * pause_ms, MAX_PAUSE_MS)));
	}
	return NULL;
}

static int open_and_run(struct hb_drain *drain, struct hb_instance *instance,
			const struct hb_cpuset *cpus, struct hb_error *err)
{
	char file[64];

	drain->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (drain->stop_fd < 0 || pipe2(drain->pipe_fds, O_CLOEXEC) != 0)
		return hb_fail(err, errno, "cannot make a pipe: %s; raise 'ulimit -n'",
			       strerror(errno));
	/* If this is refused, chunks are merely smaller. */
	fcntl(drain->pipe_fds[1], F_SETPIPE_SZ, HB_SPOOL_MAX_CHUNK_BYTES);

	HB_TRY(HB_RESERVE(&drain->sources, (size_t)hb_cpuset_count(cpus)));
	HB_EACH_CPU(cpu, cpus) {
		snprintf(file, sizeof(file), "per_cpu/cpu%d/trace_pipe_raw", cpu);

		int fd = hb_instance_open(instance, file, err);
		HB_TRY(fd);
		drain->sources.items[drain->sources.nr++] = (struct source){ cpu, fd };
	}

	int code = pthread_create(&drain->thread, NULL, run, drain);
	if (code != 0)
		return hb_fail(err, code, "cannot start a thread: %s; raise 'ulimit -u'",
			       strerror(code));
	drain->is_running = true;
	return 0;
}

int hb_drain_start(struct hb_instance *instance, const struct hb_cpuset *cpus, int64_t buffer_kb,
		   struct hb_spool *spool, struct hb_drain **out, struct hb_error *err)
{
	struct hb_drain *drain = calloc(1, sizeof(*drain));

	if (!drain)
		return -ENOMEM;
	drain->spool = spool;
	drain->buffer_bytes = buffer_kb * 1024;
	drain->pipe_fds[0] = drain->pipe_fds[1] = -1;

	int status = open_and_run(drain, instance, cpus, err);
	if (status < 0)
		hb_drain_free(drain);
	else
		*out = drain;
	return status;
}

bool hb_drain_has_failed(const struct hb_drain *drain)
{
	return drain->status < 0;
}

static void end_thread(struct hb_drain *drain)
{
	if (!drain->is_running)
		return;
	eventfd_write(drain->stop_fd, 1);
	pthread_join(drain->thread, NULL);
	drain->is_running = false;
}

int hb_drain_finish(struct hb_drain *drain, struct hb_error *err)
{
	end_thread(drain);
	if (drain->status < 0) {
		*err = drain->error;
		return drain->status;
	}
	HB_EACH(source, &drain->sources)
		HB_TRY(move_last_pages(drain, source, err));
	return 0;
}

void hb_drain_free(struct hb_drain *drain)
{
	if (!drain)
		return;
	end_thread(drain);
	HB_EACH(source, &drain->sources)
		close(source->fd);
	HB_VEC_FREE(&drain->sources);
	if (drain->pipe_fds[0] >= 0) {
		close(drain->pipe_fds[0]);
		close(drain->pipe_fds[1]);
	}
	if (drain->stop_fd >= 0)
		close(drain->stop_fd);
	free(drain);
}
