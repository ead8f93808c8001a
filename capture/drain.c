#include "capture/drain.h"
#include "capture/clocks.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A timer, because poll() on these files wakes for every event, or never, before Linux 6.9. */
#define MIN_PAUSE_MS 2
#define MAX_PAUSE_MS 50
/* A quiet CPU may burst at this rate, about 2 million events a second, without filling up. */
#define BURST_BYTES_PER_MS 100000
#define MIN_RECORD_BYTES 12
/* A CPU that was busy just now is looked at in every round, and an idle one less often. */
#define UNSTICK_EVERY_NS (100 * HB_NS_PER_MS)
#define RECENTLY_NS HB_NS_PER_S

struct source {
	int cpu;
	int fd;
	bool is_mid_page; /* part of its current page may have been read */
	int64_t busy_ns;  /* when it last had a full page */
};

struct hb_drain {
	struct hb_drain_options options;
	struct hb_instance *instance;
	int64_t buffer_bytes;
	size_t page_size;
	bool may_stick;
	int stop_fd;
	pthread_t thread;
	bool is_running;
	struct hb_cpuset thread_cpus;
	atomic_bool has_stopped;

	pthread_mutex_t lock; /* for all that follows */
	HB_VEC(struct source) sources;
	struct hb_spool *spool;
	int pipe_fds[2]; /* shared by all CPUs: empty between chunks */
	bool holds_history;
	int64_t unstick_due_ns;
	int status;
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
static int64_t move_full_pages(struct hb_drain *drain, struct source *source, struct hb_error *err)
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
		source->is_mid_page = false;
	}
	return total;
}

/* Returns 1 if there was anything to take. */
static int move_one_page(struct hb_drain *drain, struct source *source, struct hb_error *err)
{
	char *page = drain->spool->buffer;
	ssize_t size = read(source->fd, page, drain->page_size);

	if (size < 0 && !means_empty(errno))
		return fail_to_read(source, err);
	if (size <= 0)
		return 0;
	source->is_mid_page = false;
	memset(page + size, 0, drain->page_size - (size_t)size);
	HB_TRY(hb_spool_append(drain->spool, source->cpu, page, drain->page_size, err));
	return 1;
}

/* Takes every event up to now. Not "until empty", which a busy CPU never is. */
static int catch_up(struct hb_drain *drain, struct source *source, struct hb_error *err)
{
	/* The second turn is for kernels that need unstick(). */
	for (int turn = 0; turn < 2; turn++) {
		int64_t moved = move_full_pages(drain, source, err);

		if (moved < 0)
			return (int)moved;
		HB_TRY(move_one_page(drain, source, err));
	}
	return 0;
}

/*
 * Before Linux 6.1, splice() never gets past a page that was read in part. A splice that does is no
 * sign of a backported fix: that CPU's page may have been just full.
 */
static bool kernel_may_stick(void)
{
	struct utsname system;

	return uname(&system) != 0 || strverscmp(system.release, "6.1") < 0;
}

static int unstick(struct hb_drain *drain, struct source *source, struct hb_error *err)
{
	char file[64];

	snprintf(file, sizeof(file), "per_cpu/cpu%d/stats", source->cpu);

	char *stats = hb_instance_read(drain->instance, file);
	int64_t nr_unread = hb_leading_integer(hb_line_value(stats, "entries:"));
	free(stats);
	return nr_unread > (int64_t)drain->page_size / MIN_RECORD_BYTES
		       ? move_one_page(drain, source, err)
		       : 0;
}

static int rotate_if_due(struct hb_drain *drain, struct hb_error *err)
{
	const struct hb_drain_options *options = &drain->options;
	const struct hb_spool_segment *newest = hb_spool_newest(drain->spool);
	int nr_finished = drain->spool->nr_segments - 1;
	int64_t now_ns = hb_raw_now_ns();

	if (!options->history_ns || drain->holds_history || hb_spool_is_full(drain->spool))
		return 0;
	if (now_ns - newest->start_ns > options->history_ns / nr_finished ||
	    (options->history_bytes && newest->size > options->history_bytes / nr_finished))
		HB_TRY(hb_spool_rotate(drain->spool, now_ns, err));
	/* One round can bring far more than a segment's share. */
	return options->history_bytes ? hb_spool_trim(drain->spool, options->history_bytes, err)
				      : 0;
}

/* Sets *@most_bytes to what the busiest CPU had. */
static int go_round(struct hb_drain *drain, int64_t *most_bytes, struct hb_error *err)
{
	int64_t now_ns = hb_raw_now_ns();
	bool unsticks = now_ns >= drain->unstick_due_ns;

	if (unsticks)
		drain->unstick_due_ns = now_ns + UNSTICK_EVERY_NS;
	HB_EACH(source, &drain->sources) {
		int64_t moved = move_full_pages(drain, source, err);

		if (moved < 0)
			return (int)moved;
		if (moved > 0)
			source->busy_ns = now_ns;
		if (drain->may_stick && source->is_mid_page &&
		    (unsticks || now_ns - source->busy_ns < RECENTLY_NS))
			HB_TRY(unstick(drain, source, err));
		*most_bytes = hb_max(*most_bytes, moved);
	}
	return rotate_if_due(drain, err);
}

static void note_if_stopped(struct hb_drain *drain)
{
	drain->has_stopped = drain->status < 0 || hb_spool_is_full(drain->spool);
}

static void *run(void *argument)
{
	struct hb_drain *drain = argument;
	struct pollfd stop = { .fd = drain->stop_fd, .events = POLLIN };
	int64_t max_pause_ms = hb_min(MAX_PAUSE_MS, drain->buffer_bytes / BURST_BYTES_PER_MS);
	int64_t pause_ms = MIN_PAUSE_MS;

	pthread_setname_np(pthread_self(), "hbtrace-drain");
	while (!drain->has_stopped && poll(&stop, 1, (int)pause_ms) <= 0) {
		int64_t most_bytes = 0;

		pthread_mutex_lock(&drain->lock);
		if (!drain->has_stopped)
			drain->status = go_round(drain, &most_bytes, &drain->error);
		note_if_stopped(drain);
		pthread_mutex_unlock(&drain->lock);

		/* Aim to find the busiest buffer an eighth full, leaving room for a slow disk. */
		int64_t ideal_ms = pause_ms * (drain->buffer_bytes / 8) / (most_bytes + 1);
		pause_ms =
			hb_max(MIN_PAUSE_MS, hb_min(ideal_ms, hb_min(2 * pause_ms, max_pause_ms)));
	}
	return NULL;
}

int hb_drain_add_cpu(struct hb_drain *drain, int cpu, struct hb_error *err)
{
	char file[64];

	snprintf(file, sizeof(file), "per_cpu/cpu%d/trace_pipe_raw", cpu);

	int fd = hb_instance_open(drain->instance, file, err);
	HB_TRY(fd);
	pthread_mutex_lock(&drain->lock);

	int status = HB_PUSH(&drain->sources, (struct source){ .cpu = cpu, .fd = fd });
	pthread_mutex_unlock(&drain->lock);
	if (status == 0)
		return 0;
	close(fd);
	return hb_fail(err, ENOMEM, "no memory");
}

static int open_and_run(struct hb_drain *drain, const struct hb_cpuset *cpus, struct hb_error *err)
{
	drain->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (drain->stop_fd < 0 || pipe2(drain->pipe_fds, O_CLOEXEC) != 0)
		return hb_fail(err, errno, "cannot make a pipe: %s; raise 'ulimit -n'",
			       strerror(errno));
	/* If this is refused, chunks are merely smaller. */
	fcntl(drain->pipe_fds[1], F_SETPIPE_SZ, HB_SPOOL_MAX_CHUNK_BYTES);

	HB_EACH_CPU(cpu, cpus)
		HB_TRY(hb_drain_add_cpu(drain, cpu, err));

	int code = pthread_create(&drain->thread, NULL, run, drain);
	if (code != 0)
		return hb_fail(err, code, "cannot start a thread: %s; raise 'ulimit -u'",
			       strerror(code));
	drain->is_running = true;
	return 0;
}

int hb_drain_start(struct hb_instance *instance, const struct hb_cpuset *cpus,
		   const struct hb_drain_options *options, struct hb_spool *spool,
		   struct hb_drain **out, struct hb_error *err)
{
	struct hb_drain *drain = calloc(1, sizeof(*drain));

	if (!drain)
		return -ENOMEM;
	drain->options = *options;
	drain->instance = instance;
	drain->spool = spool;
	drain->may_stick = kernel_may_stick();
	drain->buffer_bytes = options->buffer_kb * 1024;
	drain->page_size = (size_t)sysconf(_SC_PAGESIZE);
	drain->pipe_fds[0] = drain->pipe_fds[1] = -1;
	pthread_mutex_init(&drain->lock, NULL);

	int status = open_and_run(drain, cpus, err);
	if (status < 0)
		hb_drain_free(drain);
	else
		*out = drain;
	return status;
}

void hb_drain_move(struct hb_drain *drain, const struct hb_cpuset *cpus)
{
	cpu_set_t mask[HB_MAX_CPUS / CPU_SETSIZE];

	if (hb_cpuset_equal(cpus, &drain->thread_cpus))
		return;
	drain->thread_cpus = *cpus;
	CPU_ZERO_S(sizeof(mask), mask);
	HB_EACH_CPU(cpu, cpus)
		CPU_SET_S(cpu, sizeof(mask), mask);
	pthread_setaffinity_np(drain->thread, sizeof(mask), mask);
	pthread_setaffinity_np(pthread_self(), sizeof(mask), mask);
}

void hb_drain_hold_history(struct hb_drain *drain)
{
	pthread_mutex_lock(&drain->lock);
	drain->holds_history = true;
	pthread_mutex_unlock(&drain->lock);
}

int hb_drain_borrow_view(struct hb_drain *drain, struct hb_spool **view, struct hb_error *err)
{
	pthread_mutex_lock(&drain->lock);
	HB_EACH(source, &drain->sources) {
		if (drain->status == 0)
			drain->status = catch_up(drain, source, &drain->error);
		source->is_mid_page = true;
	}
	note_if_stopped(drain);

	int status = drain->has_stopped ? hb_fail(err, ECANCELED, "%s: recording has had to stop",
						  drain->spool->output_path)
					: hb_spool_view(drain->spool, view);
	pthread_mutex_unlock(&drain->lock);
	return status;
}

void hb_drain_return_view(struct hb_drain *drain, struct hb_spool *view)
{
	hb_spool_free(view);
	pthread_mutex_lock(&drain->lock);
	drain->holds_history = false;
	pthread_mutex_unlock(&drain->lock);
}

bool hb_drain_has_stopped(const struct hb_drain *drain)
{
	return drain->has_stopped;
}

void hb_drain_stop(struct hb_drain *drain)
{
	if (!drain->is_running)
		return;
	eventfd_write(drain->stop_fd, 1);
	pthread_join(drain->thread, NULL);
	drain->is_running = false;
}

int hb_drain_finish(struct hb_drain *drain, struct hb_error *err)
{
	if (drain->status < 0) {
		*err = drain->error;
		return drain->status;
	}
	HB_EACH(source, &drain->sources) {
		int status = catch_up(drain, source, err);

		while (status >= 0 && (status = move_one_page(drain, source, err)) > 0)
			;
		HB_TRY(status);
	}
	return 0;
}

void hb_drain_free(struct hb_drain *drain)
{
	if (!drain)
		return;
	hb_drain_stop(drain);
	HB_EACH(source, &drain->sources)
		close(source->fd);
	HB_VEC_FREE(&drain->sources);
	if (drain->pipe_fds[0] >= 0) {
		close(drain->pipe_fds[0]);
		close(drain->pipe_fds[1]);
	}
	if (drain->stop_fd >= 0)
		close(drain->stop_fd);
	pthread_mutex_destroy(&drain->lock);
	free(drain);
}
