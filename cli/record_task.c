#include "cli/record_task.h"
#include "cli/cli.h"
#include "cli/launcher.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct task {
	const struct cli_record_request *request;
	struct hb_supervisor *supervisor;
	int fd;
	bool has_started;
	bool others_remain;
	enum hb_crew_news outcome; /* HB_CREW_NONE while the recorder runs */
};

static int serve(const struct cli_record_request *request, struct hb_supervisor *supervisor,
		 int listener_fd)
{
	struct hb_crew crew = { .listener_fd = listener_fd };
	struct hb_error err = { "" };

	hb_supervisor_detach(listener_fd);

	int status = hb_crew_gather(&crew, (size_t)request->nr_tasks, request->task_wait_ns,
				    supervisor, &err);
	if (status == 0 && crew.tasks.nr < (size_t)request->nr_tasks && request->task_wait_ns)
		fprintf(stderr,
			"hbtrace: warning: only %zu of the %" PRId64 " tasks on %s came to record "
			"within %s, so it starts without the rest; give them all the same -o, or "
			"change --wait-for-tasks\n",
			crew.tasks.nr, request->nr_tasks, hb_printable(cli_host_name()).text,
			hb_duration(request->task_wait_ns).text);
	status = status < 0 ? cli_fail(status, &err) : cli_run_recorder(request, supervisor, &crew);
	hb_crew_dismiss(&crew, status == CLI_OK);
	return status;
}

/* Waits for news or a signal. Returns whether we were told to stop, or COMMAND has ended. */
static bool wait_for_news(struct task *task)
{
	bool stops = hb_supervisor_wait_for_input(task->supervisor, task->outcome ? -1 : task->fd);

	for (enum hb_crew_news news; !task->outcome && (news = hb_crew_hear(task->fd));) {
		if (news == HB_CREW_STARTED)
			task->has_started = true;
		else if (news == HB_CREW_OTHERS_REMAIN)
			task->others_remain = true;
		else
			task->outcome = news;
	}
	return stops;
}

static int status_of_recording(const struct task *task)
{
	if (task->outcome == HB_CREW_VANISHED)
		fprintf(stderr, "hbtrace: %s: was not written: the recorder on %s was killed\n",
			hb_printable(task->request->options.path).text,
			hb_printable(cli_host_name()).text);
	return task->outcome == HB_CREW_SAVED ? CLI_OK : CLI_FAILED;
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
	hb_crew_report_done(task->fd);
	if (status == 0)
		return hb_supervisor_reap(task->supervisor);
	cli_fail(status, &err);
	return cli_status_of_launch(status);
}

static int run_task(struct task *task)
{
	while (!task->has_started && !task->outcome) {
		if (wait_for_news(task)) {
			fputs("hbtrace: stopped before recording began\n", stderr);
			return CLI_FAILED;
		}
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
	int listener_fd = -1;
	int status = join(request->options.path, &task.fd, &listener_fd, &err);

	if (status < 0)
		return cli_fail(status, &err);
	if (listener_fd >= 0) {
		pid_t pid = fork();

		if (pid == 0) {
			close(task.fd);
			return serve(request, supervisor, listener_fd);
		}
		if (pid < 0)
			status = hb_fail(&err, errno,
					 "cannot start the recorder: %s; raise the limit on "
					 "processes, or free some memory",
					 strerror(errno));
		close(listener_fd);
	}
	status = status < 0 ? cli_fail(status, &err) : run_task(&task);
	close(task.fd);
	return status;
}
