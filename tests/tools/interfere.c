/*
 * Preloaded, this kills a process at the worst moment for `hbtrace bind`: just before its Nth
 * sched_setaffinity(). INTERFERE_AT is N. INTERFERE_WITH is the pid, or 0 for the caller itself.
 */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long setting(const char *name)
{
	const char *value = getenv(name);

	return value ? strtol(value, NULL, 10) : 0;
}

static void kill_and_wait(pid_t pid)
{
	struct pollfd exit = { .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };

	kill(pid, SIGKILL);
	poll(&exit, 1, 10000);
	close(exit.fd);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *cpus)
{
	static long nr_calls;
	pid_t victim = (pid_t)setting("INTERFERE_WITH");

	if (++nr_calls == setting("INTERFERE_AT"))
		kill_and_wait(victim > 0 ? victim : getpid());
	return (int)syscall(SYS_sched_setaffinity, tid, size, cpus);
}
