/* Files each message under the process that it is about, as far as its own line tells. */
#include "convert/read/logs/scan.h"
#include "convert/read/logs/stamps.h"

#define QUOTE_BYTES 600
#define QUOTE_LEAD_BYTES 240
#define STAMP_REACH_BYTES 400

int hb_scan_intern(struct hb_log_scan *scan, struct hb_str text, hb_name *out)
{
	*out = HB_NO_NAME;
	return text.len ? hb_names_intern(&scan->evidence->names, text.text, text.len, out) : 0;
}

/* torchrun prints a host's full name, and NCCL its first label. */
int hb_scan_host(struct hb_log_scan *scan, struct hb_str host, hb_name *out)
{
	const char *dot = host.len ? memchr(host.text, '.', host.len) : NULL;

	if (dot && !hb_is_digit(host.text[host.len - 1]))
		host.len = (size_t)(dot - host.text);
	return hb_scan_intern(scan, host, out);
}

int hb_scan_stream(struct hb_log_scan *scan, const struct hb_prefix *prefix, struct hb_stream **out)
{
	uint64_t name =
		prefix->stream.len ? hb_hash_bytes(prefix->stream.text, prefix->stream.len) : 0;
	uint64_t key = hb_scan_key(HB_KEY_STREAM, (uint64_t)prefix->task, name);
	uint32_t at = hb_map_get(&scan->index, key);

	if (at == HB_NONE) {
		struct hb_stream stream = { .scope = scan->owner.scope, .entry = HB_NONE };
		struct hb_scope scope = { .rank_hint = name ? HB_UNKNOWN : scan->rank_hint };

		if (prefix->task != HB_UNKNOWN)
			scope.rank_hint = prefix->task;
		if (stream.scope == HB_NONE) {
			stream.scope = (uint32_t)scan->evidence->scopes.nr;
			HB_TRY(HB_PUSH(&scan->evidence->scopes, scope));
		}
		at = (uint32_t)scan->streams.nr;
		HB_TRY(HB_PUSH(&scan->streams, stream));
		HB_TRY(hb_map_put(&scan->index, key, at));
	}
	*out = &scan->streams.items[at];
	return 0;
}

struct hb_process hb_scan_nobody(const struct hb_log_scan *scan, const struct hb_stream *stream)
{
	return (struct hb_process){
		.pid = HB_UNKNOWN,
		.rank = HB_UNKNOWN,
		.local_rank = HB_UNKNOWN,
		.attempt =
			scan->owner.attempt == HB_UNKNOWN ? stream->attempt : scan->owner.attempt,
		.scope = stream->scope,
		.file = scan->file,
	};
}

int hb_scan_add_speaker(struct hb_log_scan *scan, const struct hb_process *process, uint32_t *out)
{
	uint64_t where = hb_hash_pair((uint64_t)process->scope << 32 | process->host,
				      (uint64_t)process->attempt << 1 | process->is_launcher);
	uint64_t ranks = hb_hash_pair((uint64_t)process->rank, (uint64_t)process->local_rank);
	uint64_t key = hb_scan_key(HB_KEY_SPEAKER, where + (uint64_t)process->pid, ranks);

	*out = hb_map_get(&scan->index, key);
	if (*out != HB_NONE) {
		hb_scan_process(scan, *out)->is_worker |= process->is_worker;
		return 0;
	}
	*out = (uint32_t)scan->evidence->processes.nr;
	HB_TRY(HB_PUSH(&scan->evidence->processes, *process));
	return hb_map_put(&scan->index, key, *out);
}

/* A torn line can glue other text to the host's name; the same pid's whole lines tell. */
static int host_of(struct hb_log_scan *scan, const struct hb_prefix *prefix, hb_name *host)
{
	uint64_t key = hb_scan_key(HB_KEY_HOST_OF_PID, (uint64_t)prefix->pid, 0);
	hb_name known = hb_map_get(&scan->index, key);

	if (known != HB_NONE) {
		struct hb_str name = hb_str_of(hb_evidence_text(scan->evidence, known));
		size_t nr_extra = prefix->host.len - name.len;

		*host = known;
		if (prefix->host.len >= name.len && (nr_extra == 0 || prefix->may_be_torn) &&
		    memcmp(prefix->host.text + nr_extra, name.text, name.len) == 0)
			return 0;
	}
	*host = HB_NO_NAME;
	if (prefix->is_glued)
		return 0;
	HB_TRY(hb_scan_host(scan, prefix->host, host));
	return hb_map_put(&scan->index, key, *host);
}

static void take_values(struct hb_process *process, int64_t pid, int64_t rank, int64_t local_rank)
{
	if (process->pid == HB_UNKNOWN)
		process->pid = pid;
	if (process->rank == HB_UNKNOWN)
		process->rank = rank;
	if (process->local_rank == HB_UNKNOWN)
		process->local_rank = local_rank;
}

static int describe_speaker(struct hb_log_scan *scan, const struct hb_message *message,
			    struct hb_process *process)
{
	const struct hb_prefix *prefix = &message->prefix;

	*process = hb_scan_nobody(scan, message->stream);
	process->host = scan->owner.host;
	process->is_worker = scan->owner.is_worker;
	process->prefixes_lines = prefix->rank != HB_UNKNOWN;
	take_values(process, prefix->pid, prefix->rank, scan->owner.local_rank);
	take_values(process, scan->owner.pid, HB_UNKNOWN, prefix->local_rank);
	return prefix->host.len ? host_of(scan, prefix, &process->host) : 0;
}

/* Bare lines in a launcher's summary are about the entry that they stand in. */
static bool is_in_entry(const struct hb_message *message)
{
	const struct hb_prefix *prefix = &message->prefix;

	return message->stream->entry != HB_NONE && prefix->rank == HB_UNKNOWN &&
	       prefix->local_rank == HB_UNKNOWN && prefix->pid == HB_UNKNOWN;
}

int hb_scan_speaker(struct hb_log_scan *scan, const struct hb_message *message, uint32_t *out)
{
	struct hb_process process;

	*out = message->stream->entry;
	if (is_in_entry(message))
		return 0;
	HB_TRY(describe_speaker(scan, message, &process));
	return hb_scan_add_speaker(scan, &process, out);
}

int hb_scan_subject(struct hb_log_scan *scan, const struct hb_message *message,
		    enum hb_subject subject, uint32_t *out)
{
	const struct hb_captures *values = &message->values;
	struct hb_process process = hb_scan_nobody(scan, message->stream);

	if (subject == HB_OF_SPEAKER && is_in_entry(message))
		return hb_scan_speaker(scan, message, out);
	if (subject == HB_OF_SPEAKER)
		HB_TRY(describe_speaker(scan, message, &process));
	if (subject == HB_OF_WORKER || subject == HB_OF_LAUNCHER)
		scan->evidence->scopes.items[process.scope].has_launcher = true;
	/* What one process says of another tells nothing of the stream that it is said in. */
	if (subject == HB_OF_PEER)
		process.scope = HB_NONE;
	process.is_worker |= subject == HB_OF_WORKER;
	process.is_launcher = subject == HB_OF_LAUNCHER;
	if (!process.is_launcher)
		take_values(&process, values->pid, values->rank, values->local_rank);
	if (!process.is_launcher && !process.host)
		HB_TRY(hb_scan_host(scan, values->host, &process.host));
	return hb_scan_add_speaker(scan, &process, out);
}

struct hb_stamp hb_message_time(const struct hb_log_scan *scan, const struct hb_message *message)
{
	size_t len = (size_t)hb_min(message->text - scan->line.text, STAMP_REACH_BYTES);

	if (message->prefix.stamp)
		return hb_stamp_read(message->prefix.stamp);
	return hb_stamp_find((struct hb_str){ message->text - len, len });
}

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

char *hb_message_quote(const struct hb_log_scan *scan, const struct hb_message *message)
{
	const char *start = message->prefix.body;

	if (message->text - start > QUOTE_LEAD_BYTES || message->text < start)
		start = message->text;
	start += strspn(start, " \t");

	size_t len = strnlen(start, (size_t)hb_min(QUOTE_BYTES, (int64_t)scan->line.len));
	while (len > 0 && (is_continuation(start[len]) || start[len - 1] == ' '))
		len--;
	return strndup(start, len);
}

int hb_scan_add_clue(struct hb_log_scan *scan, const struct hb_message *message, uint32_t speaker,
		     enum hb_sign sign)
{
	uint64_t key = hb_scan_key(HB_KEY_CLUE, speaker, sign);
	uint32_t at = hb_map_get(&scan->index, key);

	if (at == HB_NONE) {
		at = (uint32_t)scan->evidence->clues.nr;
		HB_TRY(HB_PUSH(
			&scan->evidence->clues,
			(struct hb_clue){ .sign = sign, .process = speaker, .pid = HB_UNKNOWN }));
		HB_TRY(hb_map_put(&scan->index, key, at));
	}
	scan->last_hit = at;
	if (hb_scan_process(scan, speaker)->scope != HB_NONE && sign != HB_SIGN_EXIT)
		scan->own_hit = at;

	struct hb_clue *clue = hb_scan_clue(scan, at);
	if (clue->count++ > 0 && sign != HB_SIGN_EXCEPTION)
		return 0;

	char *quote = hb_message_quote(scan, message);
	if (!quote)
		return -ENOMEM;
	if (clue->quote && strcmp(clue->quote, quote) != 0)
		clue->count = 1;
	free(clue->quote);
	clue->quote = quote;
	clue->place = hb_scan_place(scan);
	clue->time = hb_message_time(scan, message);
	clue->code = message->pattern ? message->values.code : HB_UNKNOWN;
	return message->pattern ? hb_scan_intern(scan, message->values.name, &clue->name) : 0;
}

int hb_read_sign(struct hb_log_scan *scan, struct hb_message *message)
{
	const struct hb_log_pattern *pattern = message->pattern;
	uint32_t subject;

	HB_TRY(hb_scan_subject(scan, message, pattern->subject, &subject));
	return pattern->sign ? hb_scan_add_clue(scan, message, subject, pattern->sign) : 0;
}

int hb_read_lone_sign(struct hb_log_scan *scan, struct hb_message *message)
{
	return message->text == message->prefix.body ? hb_read_sign(scan, message) : 0;
}
