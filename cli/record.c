#include "cli/cli.h"
#include "cli/launcher.h"
#include "cli/record_task.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Under sudo the file goes to the user, who can then analyse it without privilege. */
static uint32_t sudo_id(const char *variable)
{
	const char *text = getenv(variable);
	int64_t id;

	if (geteuid() == 0 && text && hb_parse_integer(hb_str_of(text), &id) && id >= 0 &&
	    id < UINT32_MAX)
		return (uint32_t)id;
	return UINT32_MAX;
}

static void flush_warnings(struct hb_warnings *warnings)
{
	cli_print_warnings(warnings);
	hb_warnings_free(warnings);
}

static void print_start(const struct cli_record_request *request, int nr_cpus)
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

static void print_summary(const struct hb_record_options *options,
			  const struct hb_record_summary *summary)
{
	char safe_path[4096];

	hb_text_escape(safe_path, sizeof(safe_path), options->path, false);
	fprintf(stderr, "hbtrace: wrote %s: %.1f MiB, %s, %" PRId64 " events, ", safe_path,
		(double)summary->file_bytes / (1 << 20), hb_duration(summary->duration_ns).text,
		summary->nr_events);
	if (summary->nr_lost_events)
		fprintf(stderr,
			"%" PRId64 " lost; to lose none, try --buffer-kb %" PRId64
			", fewer CPUs with --cpu, or a faster disk with -o\n",
			summary->nr_lost_events,
			hb_min(hb_max(4 * summary->buffer_kb, 4096), CLI_MAX_BUFFER_KB));
	else
		fputs("none lost\n", stderr);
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

int cli_status_of_launch(int status)
{
	if (status == -ECANCELED)
		return CLI_FAILED;
	return status == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int cli_run_recorder(const struct cli_record_request *request, struct hb_supervisor *supervisor,
		     struct hb_crew *crew)
{
	struct hb_record_summary summary = { 0 };
	struct hb_warnings warnings = { 0 };
	struct hb_recorder *recorder = NULL;
	struct hb_error err = { "" };
	int failure_exit = CLI_FAILED;
	int status = hb_recorder_start(&request->options, supervisor, &warnings, &recorder, &err);

	flush_warnings(&warnings);
	if (status == 0)
		print_start(request, hb_recorder_nr_cpus(recorder));
	if (status == 0 && request->command && !crew) {
		status = hb_supervisor_run(supervisor, request->command, &err);
		if (status < 0)
			failure_exit = cli_status_of_launch(status);
	}
	if (status == 0)
		status = hb_recorder_run(recorder, crew, request->duration_ns, &summary, &err);
	hb_recorder_free(recorder);
	flush_warnings(&warnings);

	if (hb_supervisor_command_runs(supervisor))
		fprintf(stderr, "hbtrace: recording has ended; waiting for %s (pid %d) to finish\n",
			hb_printable(request->command ? request->command[0] : "").text,
			(int)supervisor->command_pid);
	if (status < 0) {
		cli_fail(status, &err);
		return failure_exit;
	}
	print_summary(&request->options, &summary);
	return CLI_OK;
}

int cli_record(int argc, char **argv)
{
	struct cli_record_request request = { .options = { .owner_uid = sudo_id("SUDO_UID"),
							   .owner_gid = sudo_id("SUDO_GID") } };
	struct hb_supervisor supervisor;
	int status = cli_record_parse(argc, argv, &request);

	if (status != CLI_GO_ON)
		return status;
	hb_supervisor_init(&supervisor);
	if (request.nr_tasks > 1)
		return cli_record_as_task(&request, &supervisor);
	status = cli_run_recorder(&request, &supervisor, NULL);

	int command_status = hb_supervisor_reap(&supervisor);
	return command_status ? command_status : status;
}
