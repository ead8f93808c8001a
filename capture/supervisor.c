#include "capture/supervisor.h"
#include "capture/host.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define RECORDER_NAME "hb-recorder"

/* Else the trace could be opened as descriptor 2, and our messages written into it. */
static void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

/* Batch systems warn a job with these, so that it can save its state. */
static bool is_for_command(int number)
{
	return number == SIGUSR1 || number == SIGUSR2;
}

static void block_signals(struct hb_supervisor *supervisor)
{
	struct sigaction hangup;

	/* SIGINT counts even if ignored: a script's "hbtrace record &" starts that way. */
	sigemptyset(&supervisor->awaited);
	sigaddset(&supervisor->awaited, SIGINT);
	sigaddset(&supervisor->awaited, SIGQUIT);
	sigaddset(&supervisor->awaited, SIGTERM);
	sigaddset(&supervisor->awaited, SIGCHLD);
	sigaddset(&supervisor->awaited, SIGUSR1);
	sigaddset(&supervisor->awaited, SIGUSR2);
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN) /* nohup */
		sigaddset(&supervisor->awaited, SIGHUP);

	/* Blocked, these two become EPIPE and EFBIG. */
	sigset_t blocked = supervisor->awaited;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &supervisor->original_mask);

	/* With SIGCHLD ignored the kernel would discard COMMAND's status. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL },
		  &supervisor->original_sigchld);
}

void hb_supervisor_init(struct hb_supervisor *supervisor)
{
	*supervisor = (struct hb_supervisor){ 0 };
	block_signals(supervisor);
	occupy_standard_descriptors();

	/* We need a descriptor for each CPU. */
	getrlimit(RLIMIT_NOFILE, &supervisor->original_files);
	rlim_t most = supervisor->original_files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
}

void hb_supervisor_avoid_cpus(struct hb_supervisor *supervisor, const struct hb_cpuset *cpus)
{
	cpu_set_t others[HB_COUNT(supervisor->original_cpus)];

	if (sched_getaffinity(0, sizeof(others), supervisor->original_cpus) != 0)
		return;
	memcpy(others, supervisor->original_cpus, sizeof(others));
	HB_EACH_CPU(cpu, cpus)
		CPU_CLR_S(cpu, sizeof(others), others);
	/* The kernel refuses a mask with no online CPU. */
	supervisor->has_original_cpus = sched_setaffinity(0, sizeof(others), others) == 0;
}

struct hb_cpuset hb_supervisor_own_cpus(void)
{
	cpu_set_t mask[HB_MAX_CPUS / CPU_SETSIZE];
	struct hb_cpuset cpus = { 0 };

	if (sched_getaffinity(0, sizeof(mask), mask) != 0)
		return cpus;
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(mask), mask))
			hb_cpuset_add(&cpus, cpu);
	}
	return cpus;
}

bool hb_supervisor_take_dump_request(struct hb_supervisor *supervisor)
{
	bool was_seen = supervisor->has_dump_request;
	sigset_t request;

	if (!supervisor->takes_dump_requests)
		return false;
	supervisor->has_dump_request = false;
	/* One that came just before a signal to stop is handed out after it. */
	sigemptyset(&request);
	sigaddset(&request, SIGUSR1);
	return sigtimedwait(&request, NULL, &(struct timespec){ 0 }) == SIGUSR1 || was_seen;
}

int hb_supervisor_check_stop(const struct hb_supervisor *supervisor, struct hb_error *err)
{
	sigset_t pending;

	sigpending(&pending);
	for (int number = 1; number < NSIG; number++) {
		if (number != SIGCHLD && !is_for_command(number) &&
		    sigismember(&pending, number) == 1 &&
		    sigismember(&supervisor->awaited, number) == 1)
			return hb_fail(err, ECANCELED,
				       "stopped before recording began; nothing was written");
	}
	return 0;
}

static _Noreturn void become_command(const struct hb_supervisor *supervisor, char *const *argv,
				     int report_fd)
{
	if (supervisor->has_original_cpus)
		sched_setaffinity(0, sizeof(supervisor->original_cpus), supervisor->original_cpus);
	setrlimit(RLIMIT_NOFILE, &supervisor->original_files);
	sigaction(SIGCHLD, &supervisor->original_sigchld, NULL);
	sigprocmask(SIG_SETMASK, &supervisor->original_mask, NULL);
	execvp(argv[0], argv);

	int code = errno;
	_exit(write(report_fd, &code, sizeof(code)) < 0 ? 126 : 127);
}

/* Returns 0, or the errno of the step that failed. */
static int fork_and_exec(struct hb_supervisor *supervisor, char *const *argv)
{
	int report_fds[2];

	if (pipe2(report_fds, O_CLOEXEC) != 0)
		return errno;

	pid_t pid = fork();
	int code = pid < 0 ? errno : 0;
	if (pid == 0)
		become_command(supervisor, argv, report_fds[1]);
	close(report_fds[1]);
	/* A successful exec closes the pipe with nothing in it. */
	if (pid > 0 && read(report_fds[0], &code, sizeof(code)) > 0)
		waitpid(pid, NULL, 0);
	else if (pid > 0)
		supervisor->command_pid = pid;
	close(report_fds[0]);
	return code;
}

static bool is_on_path(const char *name)
{
	char path[PATH_MAX];

	for (const char *list = getenv("PATH"); list && *list;) {
		int len = (int)strcspn(list, ":");

		snprintf(path, sizeof(path), "%.*s%s%s", len, list, len ? "/" : "", name);
		if (*name && access(path, F_OK) == 0)
			return true;
		list += len + (list[len] == ':');
	}
	return false;
}

static const char *next_step(const char *name, int code)
{
	bool is_path = strchr(name, '/');

	if (code != ENOENT)
		return "check that it is an executable file";
	/* exec gives the same error for a missing interpreter as for a missing program. */
	if (is_path ? access(name, F_OK) == 0 : is_on_path(name))
		return "the file is there, so check its interpreter: the #! line, or a binary's "
		       "loader";
	return is_path ? "check the path" : "give its full path, as sudo changes PATH";
}

int hb_supervisor_run(struct hb_supervisor *supervisor, char *const *argv, struct hb_error *err)
{
	HB_TRY(hb_supervisor_check_stop(supervisor, err));

	if (supervisor->takes_dump_requests &&
	    setenv("HBTRACE_PID", hb_label_of("%d", (int)getpid()).text, 1) != 0)
		return -ENOMEM;

	int code = fork_and_exec(supervisor, argv);
	if (code != 0)
		return hb_fail(err, code, "%s: cannot run: %s; %s", argv[0], strerror(code),
			       next_step(argv[0], code));
	return 0;
}

bool hb_supervisor_command_runs(const struct hb_supervisor *supervisor)
{
	siginfo_t info = { 0 };

	return supervisor->command_pid &&
	       waitid(P_PID, (id_t)supervisor->command_pid, &info, WEXITED | WNOHANG | WNOWAIT) ==
		       0 &&
	       info.si_pid == 0;
}

static bool is_named(struct hb_host *host, int64_t pid, const char *name)
{
	const char *found = hb_host_read(host, "/proc/%d/comm", (int)pid);

	return found && strcmp(found, name) == 0;
}

/* Under "srun sudo hbtrace", sudo is the task, and passes on what Slurm sends it. */
static bool is_from_slurm(const siginfo_t *info)
{
	struct hb_host host = { .root = "" };
	int64_t pid = info->si_pid;

	if (is_named(&host, pid, "sudo"))
		pid = hb_leading_integer(
			hb_line_value(hb_host_read(&host, "/proc/%d/status", (int)pid), "PPid:"));

	bool is_slurm = is_named(&host, pid, "slurmstepd");
	hb_host_free(&host);
	return is_slurm;
}

/*
 * Slurm signals every process of a step. A terminal signals the whole foreground group, but hangs
 * up on the session's leader alone.
 */
static bool command_got_it_too(const siginfo_t *info)
{
	if (info->si_code == SI_USER)
		return is_from_slurm(info);
	return info->si_code == SI_KERNEL && !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

bool hb_supervisor_wait(struct hb_supervisor *supervisor, int64_t timeout_ns)
{
	struct timespec timeout = { timeout_ns / HB_NS_PER_S, timeout_ns % HB_NS_PER_S };
	siginfo_t info;

	if (sigtimedwait(&supervisor->awaited, &info, &timeout) < 0)
		return false;
	if (info.si_signo == SIGCHLD)
		return supervisor->command_pid && !hb_supervisor_command_runs(supervisor);
	if (info.si_signo == SIGUSR1 && supervisor->takes_dump_requests)
		supervisor->has_dump_request = true;
	else if (supervisor->command_pid && !command_got_it_too(&info))
		kill(supervisor->command_pid, info.si_signo);
	supervisor->is_told_to_stop |= !is_for_command(info.si_signo);
	return !is_for_command(info.si_signo);
}

bool hb_supervisor_wait_for_input(struct hb_supervisor *supervisor, int fd)
{
	const int fallback_ms = 10;
	int signal_fd = signalfd(-1, &supervisor->awaited, SFD_CLOEXEC);
	struct pollfd fds[] = { { .fd = signal_fd, .events = POLLIN },
				{ .fd = fd, .events = POLLIN } };

	poll(fds, HB_COUNT(fds), signal_fd < 0 ? fallback_ms : -1);
	if (signal_fd >= 0)
		close(signal_fd);
	return hb_supervisor_wait(supervisor, 0);
}

/* So that "pkill -9 hbtrace" or "pkill -9 -f train.py" leaves it to write the file. */
static void take_own_name(char **words)
{
	char *program = program_invocation_name;
	size_t room = strlen(program);

	prctl(PR_SET_NAME, RECORDER_NAME);
	for (; *words; words++)
		memset(*words, 0, strlen(*words));
	memset(program, 0, room);
	snprintf(program, room + 1, "%s", RECORDER_NAME);
}

void hb_supervisor_detach(char **words)
{
	setsid();
	take_own_name(words);
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	occupy_standard_descriptors();
}

void hb_supervisor_disown_task(int kept_fd)
{
	cpu_set_t all[HB_MAX_CPUS / CPU_SETSIZE];
	DIR *open_fds = opendir("/proc/self/fd");

	/* The task may be bound to one core, which it must not have to share. */
	memset(all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), all);
	for (int fd; open_fds && (fd = hb_next_numbered(open_fds, "")) >= 0;) {
		if (fd > STDERR_FILENO && fd != kept_fd && fd != dirfd(open_fds))
			close(fd);
	}
	if (open_fds)
		closedir(open_fds);
}

int hb_supervisor_reap(struct hb_supervisor *supervisor)
{
	int status = 0;

	while (hb_supervisor_command_runs(supervisor))
		hb_supervisor_wait(supervisor, 3600 * HB_NS_PER_S);
	if (supervisor->command_pid)
		waitpid(supervisor->command_pid, &status, 0);
	supervisor->command_pid = 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
