#include "cli/record_task.h"
#include "cli/cli.h"
#include "cli/launcher.h"
#include "cli/record_serve.h"

#include <limits.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct task {
	const struct cli_record_request *request;
	struct hb_supervisor *supervisor;
	int fd;
	pid_t recorder_pid; /* if it is our child, and not yet reaped */
	bool has_started;
	bool others_remain;
	enum hb_crew_news outcome; /* HB_CREW_NONE while the recorder runs */
};

static bool is_alone(const struct task *task)
{
	return task->request->nr_tasks <= 1;
}

static void take_outcome(struct task *task, enum hb_crew_news outcome)
{
	const char *path = task->request->options.path;

	task->outcome = outcome;
	/* Its socket may close before its tracefs files do. */
	if (task->recorder_pid > 0)
		waitpid(task->recorder_pid, NULL, 0);
	task->recorder_pid = 0;
	if (outcome == HB_CREW_VANISHED) {
		hb_recorder_clear_remains();
		fprintf(stderr, "hbtrace: %s: was not written: the recorder on %s was killed\n",
			hb_printable_path(path).text, hb_printable(cli_host_name()).text);
	}
	if (is_alone(task) && task->request->command &&
	    hb_supervisor_command_runs(task->supervisor))
		fprintf(stderr, "hbtrace: recording has ended; waiting for %s (pid %d) to finish\n",
			hb_printable(task->request->command[0]).text,
			(int)task->supervisor->command_pid);
}

/* Waits for news or a signal. Returns whether we were told to stop, or COMMAND has ended. */
static bool wait_for_news(struct task *task)
{
	bool stops = hb_supervisor_wait_for_input(task->supervisor, task->outcome ? -1 : task->fd);

	if (hb_supervisor_take_dump_request(task->supervisor))
		hb_crew_ask_for_dump(task->fd);
	for (enum hb_crew_news news; !task->outcome && (news = hb_crew_hear(task->fd));) {
		if (news == HB_CREW_STARTED)
			task->has_started = true;
		else if (news == HB_CREW_OTHERS_REMAIN)
			task->others_remain = true;
		else
			take_outcome(task, news);
	}
	return stops;
}

static int status_of_recording(const struct task *task)
{
	return task->outcome == HB_CREW_SAVED ? CLI_OK : CLI_FAILED;
}

static void leave_and_await_outcome(struct task *task)
{
	hb_crew_report_done(task->fd);
	while (!task->outcome)
		wait_for_news(task);
}

static int status_of_launch(int status)
{
	if (status == -ECANCELED)
		return CLI_FAILED;
	return status == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Returns COMMAND's exit status. */
static int run_command(struct task *task)
{
	char **command = task->request->command;
	struct hb_error err = { "" };
	int status = command ? hb_supervisor_run(task->supervisor, command, &err) : 0;

	if (status == 0) {
		hb_crew_report_running(task->fd, task->supervisor->command_pid);
		while ((command || !task->outcome) && !wait_for_news(task))
			;
	}
	/* Where nobody is in a hurry, COMMAND stays in /proc until the snapshot has been taken. */
	if (is_alone(task))
		leave_and_await_outcome(task);
	else
		hb_crew_report_done(task->fd);
	if (status == 0)
		return hb_supervisor_reap(task->supervisor);
	cli_fail(status, &err);
	return status_of_launch(status);
}

static int run_task(struct task *task)
{
	while (!task->has_started && !task->outcome) {
		if (!wait_for_news(task))
			continue;
		if (is_alone(task)) {
			/* Tracing may have begun meanwhile. If it has not, the recorder says so. */
			leave_and_await_outcome(task);
			if (!task->request->command || !task->has_started)
				return status_of_recording(task);
		}
		fputs("hbtrace: stopped before recording began\n", stderr);
		return CLI_FAILED;
	}
	if (!task->has_started)
		return status_of_recording(task);

	/*
	 * Slurm kills what is left when a host's last task ends, so tasks stay until the file is
	 * written. But a failure must reach srun at once: the others may be waiting for this one.
	 */
	int status = run_command(task);
	bool is_in_a_hurry = status != 0;
	while (!task->outcome && !(is_in_a_hurry && task->others_remain))
		is_in_a_hurry |= wait_for_news(task);

	int recording_status = task->outcome ? status_of_recording(task) : CLI_OK;
	return status ? status : recording_status;
}

/* Tasks of one launch that write different files have each asked for a recorder. */
static int join(const char *path, int *task_fd, int *listener_fd, struct hb_error *err)
{
	char directory[PATH_MAX];
	char *key;

	if (*path == '/' || !getcwd(directory, sizeof(directory)))
		directory[0] = '\0';
	if (asprintf(&key, "%s %s/%s", cli_launch_id().text, directory, path) < 0)
		return -ENOMEM;

	int status = hb_crew_join(key, task_fd, listener_fd, err);
	free(key);
	return status;
}

int cli_record_as_task(const struct cli_record_request *request, struct hb_supervisor *supervisor)
{
	struct task task = { .request = request, .supervisor = supervisor };
	struct hb_error err = { "" };
	pid_t own_pid = getpid();
	int recorder_fd = -1;
	int status = hb_supervisor_check_stop(supervisor, &err);

	if (status == 0)
		status = is_alone(&task)
				 ? hb_crew_pair(&task.fd, &recorder_fd, &err)
				 : join(request->options.path, &task.fd, &recorder_fd, &err);
	if (status < 0)
		return cli_fail(status, &err);
	if (recorder_fd >= 0) {
		task.recorder_pid = fork();
		if (task.recorder_pid == 0) {
			close(task.fd);
			return cli_record_serve(request, supervisor, recorder_fd, own_pid);
		}
		if (task.recorder_pid < 0)
			status = hb_fail(&err, errno,
					 "cannot start the recorder: %s; raise the limit on "
					 "processes, or free some memory",
					 strerror(errno));
		close(recorder_fd);
	}
	if (request->options.cpus)
		hb_supervisor_avoid_cpus(supervisor, request->options.cpus);
	status = status < 0 ? cli_fail(status, &err) : run_task(&task);
	close(task.fd);
	return status;
}
