/*
 * The recorder as a process: the signals that stop it, and the COMMAND it runs. Signals are blocked
 * and waited for, never handled, so none can interrupt the writing of the file.
 */
#pragma once
#include "core/cpuset.h"
#include "core/error.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

struct hb_supervisor {
	sigset_t awaited;
	pid_t command_pid; /* 0 when there is none */
	bool is_told_to_stop;
	bool takes_dump_requests; /* set it to keep SIGUSR1 from COMMAND, and tell COMMAND our pid
				   */
	bool has_dump_request;

	/* As we found them, for COMMAND. */
	sigset_t original_mask;
	struct sigaction original_sigchld;
	struct rlimit original_files;
	cpu_set_t original_cpus[HB_MAX_CPUS / CPU_SETSIZE];
	bool has_original_cpus;
};

/* Call before opening any file or starting any thread. Its changes last until the process ends. */
void hb_supervisor_init(struct hb_supervisor *supervisor);

/* Moves this thread and those it starts off @cpus, if it may run anywhere else. */
void hb_supervisor_avoid_cpus(struct hb_supervisor *supervisor, const struct hb_cpuset *cpus);

struct hb_cpuset hb_supervisor_own_cpus(void);

/* Whether SIGUSR1 has come since the last call, if we take those. */
bool hb_supervisor_take_dump_request(struct hb_supervisor *supervisor);

/* Fails with -ECANCELED if a signal to stop is pending. For use before there is anything to save.
 */
int hb_supervisor_check_stop(const struct hb_supervisor *supervisor, struct hb_error *err);

/*
 * Returns once @argv runs. -ENOENT means that there is no such program, and -ECANCELED that we
 * were told to stop first.
 */
int hb_supervisor_run(struct hb_supervisor *supervisor, char *const *argv, struct hb_error *err);

/*
 * Waits up to @timeout_ns, and returns whether we were told to stop or COMMAND has ended. COMMAND
 * is left unreaped, so /proc still describes it.
 */
bool hb_supervisor_wait(struct hb_supervisor *supervisor, int64_t timeout_ns);

/* The same, with no timeout, but also returns once @fd can be read, unless that is -1. */
bool hb_supervisor_wait_for_input(struct hb_supervisor *supervisor, int fd);

/*
 * For a forked recorder: gets out of reach of what kills its task by group, terminal or name.
 * Wipes @words, the command line after the program.
 */
void hb_supervisor_detach(char **words);
/* If it serves other tasks too: leaves that task's CPU mask, and files but stderr and @kept_fd. */
void hb_supervisor_disown_task(int kept_fd);

bool hb_supervisor_command_runs(const struct hb_supervisor *supervisor);
/* Waits for COMMAND, and returns its status as a shell would. */
int hb_supervisor_reap(struct hb_supervisor *supervisor);
