/* Python's tracebacks, of which several may be printed line by line into one stream. */
#include "convert/read/logs/scan.h"

#include <ctype.h>

/* After so many lines with no frame, the tracebacks that are still open were cut off. */
#define MAX_GAP_LINES 200
#define MAX_FRAME_BYTES 400

static struct hb_traceback *traceback_of(const struct hb_log_scan *scan, uint32_t speaker)
{
	uint32_t at = hb_map_get(&scan->index, hb_scan_key(HB_KEY_TRACEBACK, speaker, 0));

	return at < scan->tracebacks.nr && scan->tracebacks.items[at].speaker == speaker
		       ? &scan->tracebacks.items[at]
		       : NULL;
}

static int index_traceback(struct hb_log_scan *scan, const struct hb_traceback *traceback)
{
	return hb_map_put(&scan->index, hb_scan_key(HB_KEY_TRACEBACK, traceback->speaker, 0),
			  (uint32_t)(traceback - scan->tracebacks.items));
}

/* The innermost frames say most, so the oldest lines make way. */
static void append(struct hb_traceback *traceback, const char *line)
{
	size_t len = strnlen(line, MAX_FRAME_BYTES);

	while (traceback->len + len + 2 > sizeof(traceback->text)) {
		size_t nr_dropped = strcspn(traceback->text, "\n") + 1;

		traceback->len -= nr_dropped;
		memmove(traceback->text, traceback->text + nr_dropped, traceback->len + 1);
	}
	memcpy(traceback->text + traceback->len, line, len);
	traceback->len += len;
	traceback->text[traceback->len++] = '\n';
	traceback->text[traceback->len] = '\0';
}

int hb_read_ignored_exception(struct hb_log_scan *scan, struct hb_message *message)
{
	(void)message;
	scan->ignored_exception_line = scan->line_number;
	return 0;
}

int hb_read_traceback_start(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_prefix frames = scan->launch_prefix;

	hb_prefix_skip_to_rank(&frames);

	size_t indent = strspn(frames.body, " ");
	uint32_t speaker;

	/* Its frames will have none of a logger's prefix. */
	message->prefix.pid = scan->launch_prefix.pid;
	message->prefix.host = scan->launch_prefix.host;
	HB_TRY(hb_scan_speaker(scan, message, &speaker));

	struct hb_traceback *traceback = traceback_of(scan, speaker);
	if (!traceback) {
		HB_TRY(HB_EXTEND(&scan->tracebacks, scan->tracebacks.nr + 1));
		traceback = HB_LAST(&scan->tracebacks);
	}
	*traceback = (struct hb_traceback){
		.speaker = speaker,
		.indent = indent,
		/* PyTorch's hook for uncaught exceptions is what adds the rank. */
		.is_uncaught =
			message->prefix.rank != HB_UNKNOWN || speaker == message->stream->entry,
		.is_ignored = scan->ignored_exception_line > 0 &&
			      scan->line_number - scan->ignored_exception_line <= 1,
	};
	append(traceback, message->text);
	scan->last_traceback_line = scan->line_number;
	scan->opened_traceback = true;
	return index_traceback(scan, traceback);
}

/* "ValueError: x" or "pkg.NotFound", and not a line of progress that another rank put between. */
static bool is_exception(const char *text)
{
	const char *name = text;
	int nr_capitals = 0;
	bool has_small = false;

	for (; isalnum((unsigned char)*text) || *text == '_' || *text == '.'; text++) {
		if (*text == '.')
			name = text + 1;
		nr_capitals += isupper((unsigned char)*text) != 0 || *text == '.';
		has_small |= islower((unsigned char)*text) != 0;
	}
	if ((*text && *text != ':') || name == text || !has_small || hb_is_digit(*name))
		return false;
	return hb_starts_with(name, "Exception") || hb_starts_with(name, "error") ||
	       (nr_capitals >= 2 && isupper((unsigned char)name[*name == '_']));
}

static void read_frame(struct hb_traceback *traceback, const char *frame)
{
	static const char *const launcher_files[] = {
		"torch/distributed/run.py", "torch/distributed/launcher/", "elastic/agent/",
		"elastic/rendezvous/",	    "cluster/process_entity/",	   "accelerate/commands/",
		"deepspeed/launcher/",
	};

	if (!hb_starts_with(frame, "File \""))
		return;
	for (size_t i = 0; i < HB_COUNT(launcher_files); i++)
		traceback->is_launchers |= strstr(frame, launcher_files[i]) != NULL;
	traceback->is_in_arguments = strstr(frame, launcher_files[0]) != NULL;
}

int hb_python_conclude(struct hb_log_scan *scan, const struct hb_message *message, uint32_t speaker,
		       const char *traceback)
{
	if (scan->own_hit == HB_NONE)
		HB_TRY(hb_scan_add_clue(scan, message, speaker, HB_SIGN_EXCEPTION));

	struct hb_clue *clue = hb_scan_clue(scan, scan->own_hit);
	if (!traceback)
		return 0;
	free(clue->traceback);
	clue->traceback = strdup(traceback);
	return clue->traceback ? 0 : -ENOMEM;
}

/* An agent that cannot reach its store says so in the words of a worker that cannot. */
static int conclude_launchers(struct hb_log_scan *scan, struct hb_message *message,
			      const struct hb_traceback *traceback)
{
	enum hb_sign sign =
		traceback->is_in_arguments ? HB_SIGN_BAD_ARGUMENTS : HB_SIGN_AGENT_ERROR;
	uint32_t launcher;

	HB_TRY(hb_scan_subject(scan, message, HB_OF_LAUNCHER, &launcher));
	if (scan->own_hit == HB_NONE && strstr(message->text, "CalledProcessError"))
		sign = HB_SIGN_WORKER_FAILED;
	if (scan->own_hit == HB_NONE)
		HB_TRY(hb_scan_add_clue(scan, message, launcher, sign));

	struct hb_clue *clue = hb_scan_clue(scan, scan->own_hit);
	if (clue->place.line == scan->line_number && clue->process == traceback->speaker) {
		clue->process = launcher;
		if (clue->sign == HB_SIGN_PEER_LOST || clue->sign == HB_SIGN_INIT_TIMEOUT)
			clue->sign = HB_SIGN_RENDEZVOUS;
	}
	return 0;
}

static int conclude(struct hb_log_scan *scan, struct hb_message *message,
		    struct hb_traceback *traceback)
{
	append(traceback, message->text);
	if (traceback->is_launchers)
		HB_TRY(conclude_launchers(scan, message, traceback));
	if (!traceback->is_ignored) {
		HB_TRY(hb_python_conclude(scan, message, traceback->speaker, traceback->text));
		hb_scan_clue(scan, scan->own_hit)->is_uncaught |= traceback->is_uncaught;
	}

	const struct hb_traceback *last = &scan->tracebacks.items[--scan->tracebacks.nr];
	if (traceback == last)
		return 0;
	*traceback = *last;
	return index_traceback(scan, traceback);
}

int hb_python_continue(struct hb_log_scan *scan)
{
	struct hb_message message;
	uint32_t speaker;

	if (scan->line_number - scan->last_traceback_line > MAX_GAP_LINES) {
		scan->tracebacks.nr = 0;
		return 0;
	}
	HB_TRY(hb_scan_whole_line(scan, &message));
	hb_prefix_skip_to_rank(&message.prefix);
	message.text = message.prefix.body;
	HB_TRY(hb_scan_speaker(scan, &message, &speaker));

	struct hb_traceback *traceback = traceback_of(scan, speaker);
	size_t indent = strspn(message.text, " ");
	if (!traceback)
		return 0;
	if (indent > traceback->indent) {
		read_frame(traceback, message.text + indent);
		append(traceback, message.text + traceback->indent);
		scan->last_traceback_line = scan->line_number;
		return 0;
	}
	message.text += indent;
	return is_exception(message.text) ? conclude(scan, &message, traceback) : 0;
}
