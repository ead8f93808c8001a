#include "capture/crew.h"
#include "capture/clocks.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PAUSE_MS 2
#define NR_JOIN_ATTEMPTS 2500

struct report {
	enum {
		REPORT_RUNNING,
		REPORT_DUMP,
		REPORT_DONE
	} kind;
	pid_t own_pid; /* shows whether the next means the same to the recorder */
	pid_t command_pid;
	int64_t time_ns;
};

static struct sockaddr_un address_of(const char *key)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "hbtrace-record-%u-%" PRIx64,
		 geteuid(), hb_hash_bytes(key, strlen(key)));
	return address;
}

static socklen_t length_of(const struct sockaddr_un *address)
{
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   strlen(address->sun_path + 1));
}

/* Returns a descriptor or a negative errno. */
static int open_socket(const struct sockaddr_un *address, bool listens)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const struct sockaddr *name = (const struct sockaddr *)address;

	if (fd < 0)
		return -errno;
	if (listens ? bind(fd, name, length_of(address)) == 0 && listen(fd, SOMAXCONN) == 0
		    : connect(fd, name, length_of(address)) == 0)
		return fd;

	int code = errno;
	close(fd);
	return -code;
}

/* Anyone can take an abstract name or connect to one, so both ends check the other's user. */
static bool is_own_user(int fd, pid_t *pid)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	bool is_known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;

	*pid = peer.pid;
	return is_known && peer.uid == geteuid();
}

static int try_to_join(const struct sockaddr_un *address, int *listener_fd)
{
	int listener = open_socket(address, true);

	if (listener < 0 && listener != -EADDRINUSE)
		return listener;

	int fd = open_socket(address, false);
	if (fd < 0 && listener >= 0)
		close(listener);
	*listener_fd = fd < 0 || listener < 0 ? -1 : listener;
	return fd;
}

int hb_crew_join(const char *key, int *task_fd, int *listener_fd, struct hb_error *err)
{
	struct sockaddr_un address = address_of(key);
	int fd = try_to_join(&address, listener_fd);
	pid_t pid;

	/* The first task has the name, but does not listen yet; or its queue is full. */
	for (int i = 0; i < NR_JOIN_ATTEMPTS && (fd == -ECONNREFUSED || fd == -EAGAIN); i++) {
		poll(NULL, 0, PAUSE_MS);
		fd = try_to_join(&address, listener_fd);
	}
	if (fd < 0)
		return hb_fail(err, -fd,
			       "cannot reach this host's recorder at the socket @%s: %s; put %%r "
			       "in -o to give each task its own",
			       address.sun_path + 1, strerror(-fd));
	if (*listener_fd < 0 && !is_own_user(fd, &pid)) {
		close(fd);
		return hb_fail(err, EPERM,
			       "the socket @%s, where this host's tasks meet, is held by another "
			       "user's process %d; give -o another name",
			       address.sun_path + 1, (int)pid);
	}
	*task_fd = fd;
	return 0;
}

int hb_crew_pair(int *task_fd, int *recorder_fd, struct hb_error *err)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) != 0)
		return hb_fail(err, errno, "cannot make a socket: %s; raise 'ulimit -n'",
			       strerror(errno));
	*task_fd = fds[0];
	*recorder_fd = fds[1];
	return 0;
}

/* A peer that closed with our messages unread shows as one reset, ahead of its last words. */
static ssize_t receive(int fd, void *message, size_t size)
{
	ssize_t got = recv(fd, message, size, 0);

	return got < 0 && errno == ECONNRESET ? recv(fd, message, size, 0) : got;
}

enum hb_crew_news hb_crew_hear(int task_fd)
{
	uint8_t news;
	ssize_t got = receive(task_fd, &news, sizeof(news));

	if (got < 0 && errno == EAGAIN)
		return HB_CREW_NONE;
	return got > 0 && news < HB_CREW_VANISHED ? news : HB_CREW_VANISHED;
}

void hb_crew_report_running(int task_fd, pid_t command_pid)
{
	const struct report report = { REPORT_RUNNING, getpid(), command_pid, 0 };

	send(task_fd, &report, sizeof(report), MSG_NOSIGNAL);
}

void hb_crew_ask_for_dump(int task_fd)
{
	const struct report report = { .kind = REPORT_DUMP, .time_ns = hb_raw_now_ns() };

	send(task_fd, &report, sizeof(report), MSG_NOSIGNAL);
}

void hb_crew_report_done(int task_fd)
{
	const struct report report = { .kind = REPORT_DONE };

	send(task_fd, &report, sizeof(report), MSG_NOSIGNAL);
}

static void tell(const struct hb_crew_task *task, enum hb_crew_news news)
{
	if (task->fd >= 0)
		send(task->fd, &(uint8_t){ news }, 1, MSG_NOSIGNAL);
}

int hb_crew_add(struct hb_crew *crew, int fd, pid_t pid)
{
	return HB_PUSH(&crew->tasks, (struct hb_crew_task){ .fd = fd, .pid = pid });
}

static int admit(struct hb_crew *crew)
{
	while (crew->listener_fd >= 0) {
		HB_TRY(HB_RESERVE(&crew->tasks, crew->tasks.nr + 1));

		struct hb_crew_task task = { .fd = accept4(crew->listener_fd, NULL, NULL,
							   SOCK_CLOEXEC | SOCK_NONBLOCK) };
		if (task.fd < 0)
			return 0;
		if (!is_own_user(task.fd, &task.pid)) {
			close(task.fd);
			continue;
		}
		crew->tasks.items[crew->tasks.nr++] = task;
		if (crew->has_started)
			tell(&task, HB_CREW_STARTED);
	}
	return 0;
}

static int listen_to(struct hb_crew *crew, struct hb_crew_task *task)
{
	struct report report;
	ssize_t got;

	while ((got = receive(task->fd, &report, sizeof(report))) == sizeof(report)) {
		if (report.kind == REPORT_DONE) {
			task->is_done = true;
			if (!hb_crew_is_done(crew))
				tell(task, HB_CREW_OTHERS_REMAIN);
			continue;
		}
		if (report.kind == REPORT_DUMP) {
			if (!crew->dump_asked_ns)
				crew->dump_asked_ns = report.time_ns;
			continue;
		}
		crew->has_run = true;
		if (report.command_pid > 0 && report.own_pid == task->pid)
			HB_TRY(HB_PUSH(&crew->new_commands, report.command_pid));
	}
	if (got >= 0 || errno != EAGAIN) {
		close(task->fd);
		*task = (struct hb_crew_task){ .fd = -1, .is_done = true };
	}
	return 0;
}

int hb_crew_serve(struct hb_crew *crew)
{
	HB_TRY(admit(crew));
	HB_EACH(task, &crew->tasks) {
		if (task->fd >= 0)
			HB_TRY(listen_to(crew, task));
	}
	return 0;
}

bool hb_crew_is_done(const struct hb_crew *crew)
{
	HB_EACH(task, &crew->tasks) {
		if (!task->is_done)
			return false;
	}
	return true;
}

int hb_crew_check_stop(struct hb_crew *crew, const struct hb_supervisor *supervisor,
		       struct hb_error *err)
{
	HB_TRY(hb_crew_serve(crew));
	HB_TRY(hb_supervisor_check_stop(supervisor, err));
	if (hb_crew_is_done(crew))
		return hb_fail(err, ECANCELED, "%s before recording began; nothing was written",
			       crew->listener_fd < 0 ? "stopped" : "every task left");
	return 0;
}

int hb_crew_gather(struct hb_crew *crew, size_t nr_tasks, int64_t timeout_ns,
		   const struct hb_supervisor *supervisor, struct hb_error *err)
{
	int64_t deadline_ns = hb_raw_now_ns() + timeout_ns;

	for (;; poll(NULL, 0, PAUSE_MS)) {
		HB_TRY(hb_crew_check_stop(crew, supervisor, err));
		if (crew->tasks.nr >= nr_tasks || hb_raw_now_ns() >= deadline_ns)
			return 0;
	}
}

void hb_crew_start(struct hb_crew *crew)
{
	crew->has_started = true;
	HB_EACH(task, &crew->tasks)
		tell(task, HB_CREW_STARTED);
}

void hb_crew_dismiss(struct hb_crew *crew, bool is_saved)
{
	/* One that came while the file was written runs unrecorded, rather than replace it. */
	crew->has_started = is_saved;
	admit(crew);
	/* Before they hear of it, so that their next recording finds the name free. */
	if (crew->listener_fd >= 0)
		close(crew->listener_fd);
	HB_EACH(task, &crew->tasks) {
		tell(task, is_saved ? HB_CREW_SAVED : HB_CREW_FAILED);
		if (task->fd >= 0)
			close(task->fd);
	}
	HB_VEC_FREE(&crew->tasks);
	HB_VEC_FREE(&crew->new_commands);
}
