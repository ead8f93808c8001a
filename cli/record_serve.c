#include "cli/record_serve.h"
#include "cli/cli.h"
#include "cli/launcher.h"

#include <inttypes.h>
#include <stdio.h>

static void flush_warnings(struct hb_warnings *warnings)
{
	cli_print_warnings(warnings);
	hb_warnings_free(warnings);
}

static void print_start(const struct cli_record_request *request, int nr_cpus, pid_t task_pid)
{
	fprintf(stderr, "hbtrace: recording %d CPU%s", nr_cpus, nr_cpus == 1 ? "" : "s");
	if (request->nr_tasks > 1)
		fprintf(stderr, " of %s", hb_printable(cli_host_name()).text);
	if (request->duration_ns)
		fprintf(stderr, " for %s\n", hb_duration(request->duration_ns).text);
	else if (request->nr_tasks > 1 && request->command)
		fputs(" until its last task ends\n", stderr);
	else
		fputs(request->command ? " until the command ends\n" : " until Ctrl-C\n", stderr);
	if (request->options.last_ns)
		fprintf(stderr, "hbtrace: keeping the last %s; to save them: kill -USR1 %d\n",
			hb_duration(request->options.last_ns).text, (int)task_pid);
}

/* So that the suggested command can be pasted. */
static void print_quoted(const char *path)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=.,:@%/";
	const char *quote = path[strspn(path, plain)] ? "'" : "";

	fprintf(stderr, "%s%s", quote, *path == '-' ? "./" : "");
	for (; *path; path++) {
		if (*path == '\'')
			fputs("'\\''", stderr);
		else
			fputc(*path, stderr);
	}
	fputs(quote, stderr);
}

static void print_shortfall(const struct hb_record_options *options,
			    const struct hb_record_summary *summary, const char *safe_path)
{
	const char *part = options->last_ns ? "last" : "first";
	struct hb_label held = hb_duration(summary->saved.duration_ns);

	if (summary->disk_errno)
		fprintf(stderr,
			"hbtrace: warning: %s: the disk is full (%s), so recording stopped and the "
			"file holds the %s %s; free some space, or choose another disk with -o\n",
			safe_path, strerror(summary->disk_errno), part, held.text);
	else
		fprintf(stderr,
			"hbtrace: warning: %s: reached --max-size, so %sthe file holds only the %s "
			"%s; raise it, or record fewer CPUs with --cpu\n",
			safe_path, options->last_ns ? "" : "recording stopped and ", part,
			held.text);
}

static void print_losses(const struct hb_record_summary *summary)
{
	const struct hb_saved *saved = &summary->saved;

	if (saved->nr_uncounted_gaps) {
		fprintf(stderr, "some lost in %" PRId64 " place%s", saved->nr_uncounted_gaps,
			saved->nr_uncounted_gaps == 1 ? "" : "s");
	} else if (saved->nr_lost_events) {
		fprintf(stderr, "%" PRId64 " lost", saved->nr_lost_events);
	} else {
		fputs("none lost\n", stderr);
		return;
	}
	fprintf(stderr,
		"; to lose none, try --buffer-kb %" PRId64
		", fewer CPUs with --cpu, or a faster disk with -o\n",
		hb_min(hb_max(4 * summary->buffer_kb, 4096), CLI_MAX_BUFFER_KB));
}

static void print_summary(const struct hb_record_options *options,
			  const struct hb_record_summary *summary)
{
	const struct hb_saved *saved = &summary->saved;
	char safe_path[4096];

	hb_text_escape(safe_path, sizeof(safe_path), summary->path, false);
	if (summary->is_cut_short)
		print_shortfall(options, summary, safe_path);
	fprintf(stderr, "hbtrace: wrote %s: %.1f MiB, %s, %" PRId64 " events, ", safe_path,
		(double)saved->file_bytes / (1 << 20), hb_duration(saved->duration_ns).text,
		saved->nr_events);
	print_losses(summary);
	if (!(options->groups & HB_RECORD_SCHED)) {
		fputs("It has no scheduler events: stats and convert show its interrupts, but "
		      "advise cannot use it.\n",
		      stderr);
		return;
	}
	fputs("Next: hbtrace advise ", stderr);
	print_quoted(safe_path);
	fputs(" PROFILE_DIR\n", stderr);
}

static void dump(const struct cli_record_request *request, struct hb_recorder *recorder,
		 struct hb_warnings *warnings)
{
	struct hb_record_summary summary = { 0 };
	struct hb_error err = { "" };
	int status = hb_recorder_dump(recorder, &summary, &err);

	flush_warnings(warnings);
	if (status < 0)
		cli_fail(status, &err);
	else
		print_summary(&request->options, &summary);
}

static int record(const struct cli_record_request *request, struct hb_supervisor *supervisor,
		  struct hb_crew *crew, pid_t task_pid)
{
	struct hb_record_summary summary = { 0 };
	struct hb_warnings warnings = { 0 };
	struct hb_recorder *recorder = NULL;
	struct hb_error err = { "" };
	int status =
		hb_recorder_start(&request->options, supervisor, crew, &warnings, &recorder, &err);

	flush_warnings(&warnings);
	if (status < 0)
		return cli_fail(status, &err);
	print_start(request, hb_recorder_nr_cpus(recorder), task_pid);
	crew->has_run = !request->command;
	hb_crew_start(crew);
	while ((status = hb_recorder_watch(recorder, request->duration_ns)) ==
	       HB_RECORDER_MUST_DUMP)
		dump(request, recorder, &warnings);
	if (status == HB_RECORDER_MUST_FINISH)
		status = hb_recorder_finish(recorder, &summary, &err);
	hb_recorder_free(recorder);
	flush_warnings(&warnings);

	/* A task on its own has said why its command did not start. */
	if (status == -ECANCELED && request->nr_tasks <= 1)
		return CLI_FAILED;
	if (status < 0)
		return cli_fail(status, &err);
	print_summary(&request->options, &summary);
	return CLI_OK;
}

static int gather(const struct cli_record_request *request, struct hb_supervisor *supervisor,
		  struct hb_crew *crew, struct hb_error *err)
{
	hb_supervisor_disown_task(crew->listener_fd);

	int status = hb_crew_gather(crew, (size_t)request->nr_tasks, request->task_wait_ns,
				    supervisor, err);
	if (status == 0 && crew->tasks.nr < (size_t)request->nr_tasks && request->task_wait_ns)
		fprintf(stderr,
			"hbtrace: warning: only %zu of the %" PRId64 " tasks on %s came to record "
			"within %s, so it starts without the rest; give them all the same -o, or "
			"change --wait-for-tasks\n",
			crew->tasks.nr, request->nr_tasks, hb_printable(cli_host_name()).text,
			hb_duration(request->task_wait_ns).text);
	return status;
}

static int serve(const struct cli_record_request *request, struct hb_supervisor *supervisor, int fd,
		 pid_t task_pid)
{
	bool is_shared = request->nr_tasks > 1;
	struct hb_crew crew = { .listener_fd = is_shared ? fd : -1 };
	struct hb_error err = { "" };

	hb_supervisor_detach(request->words);

	int status = is_shared ? gather(request, supervisor, &crew, &err)
			       : hb_crew_add(&crew, fd, task_pid);
	status = status < 0 ? cli_fail(status, &err) : record(request, supervisor, &crew, task_pid);
	hb_crew_dismiss(&crew, status == CLI_OK);
	return status;
}

int cli_record_serve(const struct cli_record_request *request, struct hb_supervisor *supervisor,
		     int fd, pid_t task_pid)
{
	/* The path must outlast the command line. */
	struct cli_record_request own = *request;
	char *path = strdup(request->options.path);

	own.options.path = path;

	int status = path ? serve(&own, supervisor, fd, task_pid) : cli_status_of(-ENOMEM);
	free(path);
	return status;
}
