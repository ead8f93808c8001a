#include "capture/bind/knob.h"
#include "capture/task.h"
#include "capture/topology.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Ids from the /proc of another PID namespace would mean other threads to the system calls. */
static int check_proc(struct hb_error *err)
{
	char self[32] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    hb_leading_integer(self) != getpid())
		return hb_fail(err, ENOENT,
			       "/proc: is not that of this PID namespace; run this on the host");
	return 0;
}

int hb_live_open(struct hb_live *live, struct hb_error *err)
{
	struct utsname names;
	struct timespec uptime;
	int64_t ticks_per_s = sysconf(_SC_CLK_TCK);

	live->host.root = "";
	live->snapshot = hb_snapshot_new();
	if (!live->snapshot)
		return -ENOMEM;
	HB_TRY(check_proc(err));
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	live->opened_ticks =
		uptime.tv_sec * ticks_per_s + uptime.tv_nsec * ticks_per_s / HB_NS_PER_S;
	live->has_host_ids = hb_host_has_host_ids(&live->host);
	live->snapshot->host_name =
		hb_names_keep(&live->snapshot->strings, uname(&names) == 0 ? names.nodename : "");
	if (!live->snapshot->host_name)
		return -ENOMEM;
	HB_TRY(hb_topology_online_cpus(&live->host, &live->online, err));
	HB_TRY(hb_topology_read(&live->host, &live->online, live->snapshot));
	return hb_topology_read_irqs(&live->host, live->snapshot);
}

void hb_live_close(struct hb_live *live)
{
	hb_snapshot_free(live->snapshot);
	hb_host_free(&live->host);
}

static int list_process(struct hb_live *live, int pid)
{
	DIR *tasks = hb_host_list(&live->host, "/proc/%d/task", pid);
	int status = 0;

	if (!tasks)
		return 0;
	for (int tid; status >= 0 && (tid = hb_next_numbered(tasks, "")) >= 0;) {
		struct hb_snapshot_thread thread;
		bool is_exiting;

		status = hb_task_read(&live->host, tid, &live->snapshot->strings, &thread,
				      &is_exiting);
		if (status > 0 && !is_exiting)
			status = HB_PUSH(&live->snapshot->threads, thread);
	}
	closedir(tasks);
	return (int)hb_min(status, 0);
}

int hb_live_list_threads(struct hb_live *live)
{
	DIR *processes = hb_host_list(&live->host, "/proc");
	int status = 0;

	live->snapshot->threads.nr = 0;
	if (!processes)
		return -errno;
	for (int pid; status == 0 && (pid = hb_next_numbered(processes, "")) >= 0;)
		status = pid == getpid() ? 0 : list_process(live, pid);
	closedir(processes);
	HB_SORT(&live->snapshot->threads, hb_compare_int64);
	return status;
}

const struct hb_snapshot_thread *hb_live_thread(const struct hb_live *live, int64_t tid)
{
	const struct hb_snapshot_thread *threads = live->snapshot->threads.items;
	size_t at = HB_COUNT_BEFORE(live->snapshot->threads.nr, i, threads[i].tid < tid);

	return at < live->snapshot->threads.nr && threads[at].tid == tid ? &threads[at] : NULL;
}

bool hb_is_same_name(const char *live, const char *saved)
{
	static const char replacement[] = "\xef\xbf\xbd";

	if (!live || !saved)
		return false;
	while (*live) {
		size_t len = hb_utf8_len(live);
		size_t saved_len = len ? len : strlen(replacement);

		if (strncmp(len ? live : replacement, saved, saved_len) != 0)
			return false;
		live += len ? len : 1;
		saved += saved_len;
	}
	return !*saved;
}

bool hb_is_same_knob(const struct hb_knob *a, const struct hb_knob *b)
{
	return a->kind == b->kind && a->id == b->id && a->start_ticks == b->start_ticks &&
	       (a->kind != HB_MOVE_WORKQUEUE || strcmp(a->name, b->name) == 0);
}

struct hb_label hb_knob_title(const struct hb_knob *knob)
{
	return hb_move_title(&(struct hb_move){
		.kind = knob->kind, .name = knob->name, .tid = knob->id, .irq = knob->id });
}

static char *file_of(const struct hb_knob *knob, char path[PATH_MAX])
{
	if (knob->kind == HB_MOVE_WORKQUEUE)
		return hb_workqueue_path(knob->name, path);
	snprintf(path, PATH_MAX, "/proc/irq/%" PRId64 "/smp_affinity_list", knob->id);
	return path;
}

static int read_thread(struct hb_live *live, const struct hb_knob *knob, struct hb_cpuset *out)
{
	struct hb_snapshot_thread thread;
	bool is_exiting;
	int found = hb_task_read(&live->host, (int)knob->id, &live->snapshot->strings, &thread,
				 &is_exiting);

	HB_TRY(found);
	return found && !is_exiting && thread.start_ticks == knob->start_ticks &&
			       hb_cpuset_parse(thread.cpus, out)
		       ? 0
		       : -ESRCH;
}

static int read_file(struct hb_live *live, const struct hb_knob *knob, struct hb_cpuset *out)
{
	char path[PATH_MAX];

	if (knob->kind == HB_MOVE_IRQ) {
		if (!hb_is_same_name(hb_host_read(&live->host,
						  "/sys/kernel/irq/%" PRId64 "/actions", knob->id),
				     knob->name))
			return -ESRCH;
		return hb_cpuset_parse(hb_host_read(&live->host, "%s", file_of(knob, path)), out)
			       ? 0
			       : -EACCES;
	}
	/* Since Linux 6.8, the mask for all queues shows what isolation has left of the one
	 * written. */
	if (hb_cpuset_parse_mask(hb_host_read(&live->host, "%s_requested", file_of(knob, path)),
				 out) ||
	    hb_cpuset_parse_mask(hb_host_read(&live->host, "%s", path), out))
		return 0;
	return -ESRCH;
}

int hb_knob_read(struct hb_live *live, const struct hb_knob *knob, struct hb_cpuset *out,
		 struct hb_error *err)
{
	int status = knob->kind == HB_MOVE_THREAD ? read_thread(live, knob, out)
						  : read_file(live, knob, out);

	if (status < 0)
		return hb_fail(err, -status,
			       "%s: cannot read its CPUs: %s; run this as root on the host",
			       hb_knob_title(knob).text, strerror(-status));
	return 0;
}

static int write_mask(const struct hb_knob *knob, const struct hb_cpuset *cpus)
{
	char text[HB_CPULIST_SIZE];
	char path[PATH_MAX];

	if (knob->kind == HB_MOVE_THREAD)
		return sched_setaffinity((pid_t)knob->id, sizeof(*cpus), (const cpu_set_t *)cpus) ==
				       0
			       ? 0
			       : -errno;

	int fd = open(file_of(knob, path), O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	if (knob->kind == HB_MOVE_IRQ)
		hb_cpuset_format(cpus, text);
	else
		hb_cpuset_format_mask(cpus, text);

	int status = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return status;
}

static struct hb_label next_step(const struct hb_knob *knob, int code)
{
	if (code == EROFS)
		return hb_label_of("run this on the host, and not in a container");
	if ((code == EPERM || code == EACCES) && geteuid() != 0)
		return hb_label_of("run this as root");
	if (knob->kind == HB_MOVE_IRQ)
		return hb_label_of(
			"the kernel may manage this IRQ: plan again with --leave irq:%" PRId64,
			knob->id);
	if (code == EPERM || code == EACCES)
		return hb_label_of("run this as root on the host");
	return hb_label_of("%s: record and plan again", knob->kind == HB_MOVE_THREAD
								? "its cpuset may have changed"
								: "the host may have changed");
}

int hb_knob_set(struct hb_live *live, const struct hb_knob *knob, const char *cpus,
		struct hb_error *err)
{
	struct hb_cpuset wanted = hb_cpuset_of(cpus);
	struct hb_cpuset actual;

	/* A tid cannot be held, so it is checked as late as can be. */
	HB_TRY(hb_knob_read(live, knob, &actual, err));
	if (hb_cpuset_equal(&actual, &wanted))
		return 0;

	int status = write_mask(knob, &wanted);
	if (status < 0)
		return hb_fail(err, -status, "%s: cannot move it to CPUs %s: %s; %s",
			       hb_knob_title(knob).text, hb_cpuset_label(&wanted).text,
			       strerror(-status), next_step(knob, -status).text);

	HB_TRY(hb_knob_read(live, knob, &actual, err));
	actual = hb_cpuset_and(&actual, &live->online);
	wanted = hb_cpuset_and(&wanted, &live->online);
	if (!hb_cpuset_equal(&actual, &wanted))
		return hb_fail(err, ERANGE, "%s: was given CPUs %s, but has %s; %s",
			       hb_knob_title(knob).text, hb_cpuset_label(&wanted).text,
			       hb_cpuset_label(&actual).text, next_step(knob, ERANGE).text);
	return 0;
}
