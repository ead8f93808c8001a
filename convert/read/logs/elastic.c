/* What launchers print about their workers: TorchElastic's agent and its summary, and srun. */
#include "convert/read/logs/scan.h"
#include "convert/read/logs/stamps.h"
#include "core/triage.h"

/* After so many lines that are not its own, a summary was cut off. */
#define MAX_GAP_LINES 400

static void close_summary(struct hb_log_scan *scan, struct hb_stream *stream)
{
	scan->nr_open_summaries -= stream->summary_line > 0;
	stream->summary_line = 0;
	stream->entry = HB_NONE;
}

/* A failure that no restart followed began no attempt. */
static void settle_scope(struct hb_log_scan *scan, const struct hb_stream *stream)
{
	struct hb_scope *scope = &scan->evidence->scopes.items[stream->scope];
	bool has_given_up = stream->has_summary || stream->nr_agents > 1;

	scope->last_attempt = hb_max(stream->attempt - has_given_up, 0);
	scope->has_summary = stream->has_summary;
}

/* A summary is an agent's last word. What follows is another's, which may use the same pids. */
static int end_agent(struct hb_log_scan *scan, struct hb_stream *stream)
{
	close_summary(scan, stream);
	if (scan->owner.scope != HB_NONE)
		return 0;
	settle_scope(scan, stream);
	*stream = (struct hb_stream){ .scope = (uint32_t)scan->evidence->scopes.nr,
				      .entry = HB_NONE };
	return HB_PUSH(&scan->evidence->scopes,
		       (struct hb_scope){ .rank_hint = HB_UNKNOWN, .has_launcher = true });
}

int hb_read_summary_start(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_stream *stream = message->stream;

	close_summary(scan, stream);
	scan->nr_open_summaries++;
	stream->summary_line = scan->line_number;
	stream->is_at_root_cause = *message->text == 'R';
	scan->nr_summaries += stream->is_at_root_cause;
	stream->entry_rank = stream->entry_local_rank = HB_UNKNOWN;
	stream->entry_host = HB_NO_NAME;
	return 0;
}

static int read_exit_code(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_stream *stream = message->stream;
	struct hb_process worker = hb_scan_nobody(scan, stream);

	stream->has_summary = true;
	scan->evidence->scopes.items[stream->scope].has_launcher = true;
	worker.host = stream->entry_host;
	worker.pid = message->values.pid;
	worker.rank = stream->entry_rank;
	worker.local_rank = stream->entry_local_rank;
	worker.is_worker = true;
	HB_TRY(hb_scan_add_speaker(scan, &worker, &stream->entry));
	HB_TRY(hb_scan_add_clue(scan, message, stream->entry, HB_SIGN_EXIT));
	hb_scan_clue(scan, scan->last_hit)->code = message->values.code;
	hb_scan_clue(scan, scan->last_hit)->time = stream->entry_time;
	return stream->is_at_root_cause
		       ? hb_scan_add_clue(scan, message, stream->entry, HB_SIGN_ROOT_CAUSE)
		       : 0;
}

/* Of ".../RUN/attempt_0/2/error.json", "RUN/attempt_0" ties an agent's folder to its ranks. */
static int read_error_path(struct hb_log_scan *scan, uint32_t entry, const char *path)
{
	const char *attempt = strstr(path, "/attempt_");
	const char *end = attempt ? strchr(attempt + 1, '/') : NULL;

	if (!end)
		return 0;

	const char *slash = memrchr(path, '/', (size_t)(attempt - path));
	const char *run = slash ? slash + 1 : path;
	return hb_scan_intern(scan, (struct hb_str){ run, (size_t)(end - run) },
			      &hb_scan_process(scan, entry)->tree);
}

/* An error file may hold a bare message. The other texts stand for no error file. */
static int read_error_text(struct hb_log_scan *scan, struct hb_message *message, const char *text)
{
	if (scan->opened_traceback || !*text || *text == '<' || hb_starts_with(text, "Signal ") ||
	    hb_starts_with(text, "To enable traceback"))
		return 0;
	message->prefix.body = message->text = text;
	HB_TRY(hb_python_conclude(scan, message, message->stream->entry, NULL));
	hb_scan_clue(scan, scan->own_hit)->is_uncaught = true;
	return 0;
}

/* Returns 1 if the line is a field of the summary. */
static int read_field(struct hb_log_scan *scan, struct hb_message *message, const char *text)
{
	struct hb_stream *stream = message->stream;
	struct hb_captures *values = &message->values;

	if (hb_form_match("time : ", text, values)) {
		stream->entry = HB_NONE;
		stream->entry_time = hb_stamp_read(values->end);
	} else if (hb_form_match("host : {host}", text, values)) {
		HB_TRY(hb_scan_host(scan, values->host, &stream->entry_host));
	} else if (hb_form_match("rank : {rank} (local_rank: {local})", text, values)) {
		stream->entry_rank = values->rank;
		stream->entry_local_rank = values->local_rank;
	} else if (hb_form_match("exitcode : {code} (pid: {pid})", text, values)) {
		HB_TRY(read_exit_code(scan, message));
	} else if (stream->entry != HB_NONE && hb_form_match("error_file: ", text, values)) {
		HB_TRY(read_error_path(scan, stream->entry, values->end));
	} else if (stream->entry != HB_NONE && hb_form_match("traceback : ", text, values)) {
		HB_TRY(read_error_text(scan, message, values->end));
	} else {
		return 0;
	}
	return 1;
}

int hb_elastic_continue(struct hb_log_scan *scan)
{
	struct hb_message message;

	HB_TRY(hb_scan_whole_line(scan, &message));

	struct hb_stream *stream = message.stream;
	const char *text = message.text + strspn(message.text, " ");
	if (stream->summary_line == 0)
		return 0;

	int status = read_field(scan, &message, text);
	if (status > 0)
		stream->summary_line = scan->line_number;
	else if (hb_starts_with(text, "=====") && stream->is_at_root_cause)
		return end_agent(scan, stream);
	else if (scan->line_number - stream->summary_line > MAX_GAP_LINES)
		close_summary(scan, stream);
	return (int)hb_min(status, 0);
}

/* An agent's lines count attempts by its own failures, as several agents may share a stream. */
static uint64_t agent_key(const struct hb_message *message)
{
	const char *body = message->prefix.body;
	struct hb_captures found;

	if (!*body || !hb_form_match("{_} {_}:{_}:{_}.{_} {pid} ", body + 1, &found))
		found.pid = HB_UNKNOWN;
	return hb_scan_key(HB_KEY_AGENT, message->stream->scope, (uint64_t)found.pid);
}

static int add_agent_clue(struct hb_log_scan *scan, struct hb_message *message, enum hb_sign sign)
{
	struct hb_stream agents_own = *message->stream;
	struct hb_message told = *message;
	uint32_t nr_failures = hb_map_get(&scan->index, agent_key(message));
	uint32_t worker;

	agents_own.attempt = nr_failures == HB_NONE ? 0 : nr_failures;
	told.stream = &agents_own;
	HB_TRY(hb_scan_subject(scan, &told, HB_OF_WORKER, &worker));
	return hb_scan_add_clue(scan, message, worker, sign);
}

int hb_read_agent_stop(struct hb_log_scan *scan, struct hb_message *message)
{
	return add_agent_clue(scan, message, HB_SIGN_STOPPED);
}

/* Whatever the workers print after this, they print after a restart. */
int hb_read_agent_verdict(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_stream *stream = message->stream;
	uint64_t key = agent_key(message);
	uint32_t nr_failures = hb_map_get(&scan->index, key);

	HB_TRY(add_agent_clue(scan, message, HB_SIGN_EXIT));
	stream->nr_agents += nr_failures == HB_NONE;
	nr_failures = nr_failures == HB_NONE ? 1 : nr_failures + 1;
	scan->nr_agent_failures++;
	stream->attempt = hb_max(stream->attempt, nr_failures);
	return hb_map_put(&scan->index, key, nr_failures);
}

void hb_elastic_settle_attempts(struct hb_log_scan *scan)
{
	struct hb_evidence *evidence = scan->evidence;

	if (scan->owner.attempt != HB_UNKNOWN)
		return;
	HB_EACH(stream, &scan->streams)
		settle_scope(scan, stream);
	/* Agents can share a stream and a pid. A failure with a summary was no restart. */
	for (size_t i = scan->first_scope; i < evidence->scopes.nr; i++) {
		if (scan->nr_agent_failures <= scan->nr_summaries)
			evidence->scopes.items[i].last_attempt = 0;
	}
	for (size_t i = scan->first_speaker; i < evidence->processes.nr; i++) {
		struct hb_process *speaker = &evidence->processes.items[i];
		const struct hb_scope *scope =
			speaker->scope == HB_NONE ? NULL : &evidence->scopes.items[speaker->scope];

		speaker->attempt = scope && scope->has_launcher
					   ? hb_min(speaker->attempt, scope->last_attempt)
					   : HB_UNKNOWN;
	}
}

int hb_read_signal_exit(struct hb_log_scan *scan, struct hb_message *message)
{
	uint32_t worker;

	for (int64_t signal = 1; signal < 32; signal++) {
		if (hb_str_is(message->values.name, hb_signal_name(signal).text))
			message->values.code = -signal;
	}
	HB_TRY(hb_scan_subject(scan, message, HB_OF_WORKER, &worker));
	return hb_scan_add_clue(scan, message, worker, HB_SIGN_EXIT);
}

/* The task is whoever prints under its number, which hb_identify() finds out. */
int hb_read_task_exit(struct hb_log_scan *scan, struct hb_message *message)
{
	static const struct {
		const char *words;
		int64_t code;
	} deaths[] = { { "Killed", -9 },    { "Out Of Memory", -9 }, { "Segmentation fault", -11 },
		       { "Bus error", -7 }, { "Aborted", -6 },	     { "Terminated", -15 } };
	const char *how = message->values.end;
	struct hb_prefix label = { .task = message->values.rank };
	struct hb_stream *stream;
	uint32_t task;

	message->values.code = hb_number_after(how, "Exited with exit code ");
	for (size_t i = 0; i < HB_COUNT(deaths); i++) {
		if (hb_starts_with(how, deaths[i].words))
			message->values.code = deaths[i].code;
	}
	if (message->values.code == HB_UNKNOWN)
		return 0;
	HB_TRY(hb_scan_stream(scan, &label, &stream));

	struct hb_process process = hb_scan_nobody(scan, stream);
	process.is_task = true;
	HB_TRY(hb_scan_host(scan, message->values.host, &process.host));
	HB_TRY(hb_scan_add_speaker(scan, &process, &task));
	return hb_scan_add_clue(scan, message, task, HB_SIGN_EXIT);
}
