#include "capture/host_ids.h"
#include "capture/clocks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define EVENT_DIR "events/sched/sched_process_wait/"
#define COMM_BYTES 16

struct hb_host_ids {
	struct hb_instance *instance;
	int pipe_fd;
};

/* Empties the buffer. Returns the id in its last event, or HB_UNKNOWN. */
static int64_t read_last_id(struct hb_host_ids *ids)
{
	static const char key[] = " pid=";
	int64_t id = HB_UNKNOWN;
	char text[4096];

	for (ssize_t size; (size = read(ids->pipe_fd, text, sizeof(text) - 1)) > 0;) {
		text[size] = '\0';
		for (const char *at = text; (at = strstr(at, key));) {
			at += strlen(key);
			id = hb_leading_integer(at);
		}
	}
	return id > 0 ? id : HB_UNKNOWN;
}

int64_t hb_host_ids_ask(struct hb_host_ids *ids, int tid)
{
	siginfo_t info;

	read_last_id(ids); /* of the supervisor's own waits */
	waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT);
	return read_last_id(ids);
}

/* A filter takes host ids too. So to learn our own, go briefly by a name that nobody else has. */
static int filter_own_events(struct hb_host_ids *ids, struct hb_error *err)
{
	char own_name[COMM_BYTES];
	char unique_name[COMM_BYTES];
	char filter[64];

	snprintf(unique_name, sizeof(unique_name), "hbtrace%08" PRIx32, (uint32_t)hb_raw_now_ns());
	snprintf(filter, sizeof(filter), "comm == \"%s\"", unique_name);
	HB_TRY(hb_instance_write(ids->instance, EVENT_DIR "filter", filter, err));
	HB_TRY(hb_instance_write(ids->instance, EVENT_DIR "enable", "1", err));
	HB_TRY(hb_instance_write(ids->instance, "tracing_on", "1", err));

	prctl(PR_GET_NAME, own_name);
	prctl(PR_SET_NAME, unique_name);
	int64_t own_id = hb_host_ids_ask(ids, getpid());
	prctl(PR_SET_NAME, own_name);
	if (own_id == HB_UNKNOWN)
		return hb_fail(err, ENOTSUP, "waitid() leaves no sched_process_wait event");
	snprintf(filter, sizeof(filter), "common_pid == %" PRId64, own_id);
	return hb_instance_write(ids->instance, EVENT_DIR "filter", filter, err);
}

/* After unshare(1) without --mount-proc it is not, and its ids mean nothing to waitid(). */
static bool is_proc_ours(struct hb_host *host)
{
	const char *ids = hb_line_value(hb_host_read(host, "/proc/self/status"), "NSpid:");

	return !ids || !memchr(ids, '\t', strcspn(ids, "\n"));
}

static int start(struct hb_host_ids *ids, int tracefs_fd, const struct hb_cpuset *online,
		 struct hb_error *err)
{
	HB_TRY(hb_instance_create(tracefs_fd, online, online, 1, &ids->instance, err));
	ids->pipe_fd = hb_instance_open(ids->instance, "trace_pipe", err);
	HB_TRY(ids->pipe_fd);
	return filter_own_events(ids, err);
}

int hb_host_ids_open(struct hb_host *host, int tracefs_fd, const struct hb_cpuset *online,
		     struct hb_host_ids **out, struct hb_error *err)
{
	if (!is_proc_ours(host))
		return hb_fail(err, ENOTSUP, "/proc is that of another PID namespace");

	struct hb_host_ids *ids = calloc(1, sizeof(*ids));
	if (!ids)
		return -ENOMEM;
	ids->pipe_fd = -1;

	int status = start(ids, tracefs_fd, online, err);
	if (status < 0)
		hb_host_ids_close(ids, NULL);
	else
		*out = ids;
	return status;
}

void hb_host_ids_close(struct hb_host_ids *ids, struct hb_warnings *warnings)
{
	if (!ids)
		return;
	if (ids->pipe_fd >= 0)
		close(ids->pipe_fd);
	hb_instance_remove(ids->instance, warnings);
	free(ids);
}
