/* Cuts a log into lines, and hands each message that a pattern knows to its reader. */
#include "convert/read/logs/scan.h"
#include "convert/read/logs/stamps.h"

#include <inttypes.h>

/* A longer line is read in pieces. The last piece is long enough for a message that ends it. */
#define LONG_LINE_BYTES (128 << 10)
#define LAST_PIECE_BYTES (8 << 10)
/* How far before its marker a form may begin. */
#define FORM_REACH_BYTES 400
/* The lines in which a file must show a time, or that it is the kernel's. */
#define NR_OPENING_LINES 100
#define STAMP_REACH_BYTES 120
#define ESCAPE '\x1b'
#define NO_BREAK_SPACE "\xc2\xa0"

int hb_scan_prepare(struct hb_markers *markers, struct hb_error *err)
{
	for (uint32_t i = 0; hb_patterns[i].form; i++) {
		int status = hb_markers_add(markers, hb_form_marker(hb_patterns[i].form), i);

		if (status == -EINVAL)
			return hb_fail(err, EINVAL, "the pattern '%s' has too little plain text",
				       hb_patterns[i].form);
		HB_TRY(status);
	}
	return 0;
}

static int read_launch_prefix(struct hb_log_scan *scan, struct hb_message *message)
{
	if (!scan->launch_prefix.body)
		hb_prefix_read(scan->line.text, &scan->launch_prefix);
	message->prefix = scan->launch_prefix;
	return hb_scan_stream(scan, &message->prefix, &message->stream);
}

int hb_scan_whole_line(struct hb_log_scan *scan, struct hb_message *message)
{
	HB_TRY(read_launch_prefix(scan, message));
	message->pattern = NULL;
	message->text = message->prefix.body;
	return 0;
}

int hb_scan_prefixes(struct hb_log_scan *scan, struct hb_message *message)
{
	HB_TRY(read_launch_prefix(scan, message));
	hb_prefix_read_library(message->text, &message->prefix);
	scan->evidence->dialects |= message->prefix.dialect;
	return 0;
}

/* Where @form begins, if it matches with its marker at @marker; or NULL. */
static const char *find_form(const struct hb_log_scan *scan, const char *form, const char *marker,
			     size_t marker_offset, size_t marker_len, struct hb_captures *values)
{
	if (marker_offset == 0)
		return hb_form_match_from(form, marker, marker_len, values) ? marker : NULL;

	const char *first = marker - hb_min(marker - scan->line.text, FORM_REACH_BYTES);
	for (const char *at = marker; (at = memrchr(first, *form, (size_t)(at - first)));) {
		if (hb_form_match(form, at, values) && values->end > marker)
			return at;
	}
	return NULL;
}

/* A journal holds the tracebacks of all the host's services. */
static bool is_of_daemon(const struct hb_log_scan *scan)
{
	struct hb_captures found;

	return scan->evidence->files.items[scan->file].is_kernel &&
	       hb_form_match("*:{_}:{_}* {host} {name}[{pid}]: ", scan->line.text, &found);
}

static int visit_marker(void *context, uint32_t row, struct hb_str marker, const char *at)
{
	struct hb_log_scan *scan = context;
	const struct hb_log_pattern *pattern = &hb_patterns[row];
	struct hb_message message;
	const char *text = find_form(scan, pattern->form, at, (size_t)(marker.text - pattern->form),
				     marker.len, &message.values);

	if (!text || (pattern->sign < HB_SIGN_XID && is_of_daemon(scan)))
		return 0;
	message.pattern = pattern;
	message.text = text;
	message.read_to = at + 1;
	scan->evidence->files.items[scan->file].is_understood = true;
	if (!pattern->is_frequent)
		HB_TRY(hb_scan_prefixes(scan, &message));
	HB_TRY(pattern->read ? pattern->read(scan, &message) : hb_read_sign(scan, &message));
	return (int)(message.read_to - at);
}

size_t hb_strip_controls(char *text, size_t len)
{
	size_t kept = 0;

	for (size_t i = 0; i < len; i++) {
		if (text[i] == ESCAPE && i + 1 < len && text[i + 1] == '[') {
			for (i += 2; i < len && text[i] >= ' ' && text[i] < '@';)
				i++;
		} else if (i + 1 < len && memcmp(text + i, NO_BREAK_SPACE, 2) == 0) {
			text[kept++] = ' ';
			i++;
		} else if (text[i] != '\0') {
			text[kept++] = text[i];
		} else if (kept > 0) {
			text[kept++] = ' ';
		}
	}
	return kept;
}

static int read_opening(struct hb_log_scan *scan)
{
	struct hb_log_file *file = &scan->evidence->files.items[scan->file];
	struct hb_str head = { scan->line.text,
			       hb_min((int64_t)scan->line.len, STAMP_REACH_BYTES) };
	struct hb_str host;

	if (!file->first_time.kind)
		file->first_time = hb_stamp_find(head);
	if (!scan->has_noted_process && hb_starts_with(head.text, "[INFO] "))
		HB_TRY(hb_status_note_process(scan));
	if (file->is_kernel || file->is_understood || !hb_is_kernel_line(head.text, &host))
		return 0;
	file->is_kernel = file->is_understood = true;
	return hb_scan_host(scan, host, &file->host);
}

static int read_text(struct hb_log_scan *scan, struct hb_str text)
{
	scan->line = text;
	scan->last_hit = scan->own_hit = HB_NONE;
	scan->opened_traceback = false;
	if (scan->line_number <= NR_OPENING_LINES)
		HB_TRY(read_opening(scan));
	HB_TRY(hb_markers_find(scan->markers, text, visit_marker, scan));
	if (scan->nr_open_summaries > 0)
		HB_TRY(hb_elastic_continue(scan));
	if (scan->tracebacks.nr > 0 && !scan->opened_traceback)
		HB_TRY(hb_python_continue(scan));
	return scan->hung_task == HB_NONE ? 0 : hb_kernel_continue(scan);
}

/* A progress bar redraws after each CR, under the prefixes that the line began with. */
static int read_redrawn(struct hb_log_scan *scan, char *text, char *end)
{
	struct hb_prefix first;

	hb_prefix_read(text, &first);
	for (char *stop; text < end; text = stop + 1) {
		stop = strchrnul(text, '\r');
		*stop = '\0';
		hb_prefix_read(text, &scan->launch_prefix);

		struct hb_prefix *prefix = &scan->launch_prefix;
		if (prefix->task == HB_UNKNOWN && prefix->local_rank == HB_UNKNOWN &&
		    prefix->stream.len == 0) {
			prefix->task = first.task;
			prefix->local_rank = first.local_rank;
			prefix->stream = first.stream;
		}
		HB_TRY(read_text(scan, (struct hb_str){ text, (size_t)(stop - text) }));
	}
	return 0;
}

static int read_plain(struct hb_log_scan *scan, char *text, size_t len)
{
	text[len] = '\0';
	scan->launch_prefix.body = NULL;
	return read_text(scan, (struct hb_str){ text, len });
}

static bool needs_stripping(const char *text, size_t len)
{
	return memchr(text, ESCAPE, len) || memchr(text, '\0', len) ||
	       memchr(text, NO_BREAK_SPACE[0], len);
}

int hb_scan_line(struct hb_log_scan *scan, char *text, size_t len)
{
	while (len > 0 && text[len - 1] == '\r')
		len--;
	if (!scan->first_wiped_line && hb_may_be_wiped(text, len))
		scan->first_wiped_line = scan->line_number;
	if (needs_stripping(text, len))
		len = hb_strip_controls(text, len);
	text[len] = '\0';
	return memchr(text, '\r', len) ? read_redrawn(scan, text, text + len)
				       : read_plain(scan, text, len);
}

/* Most logs have no controls, and one look at the whole buffer is cheaper than one a line. */
static int read_whole_lines(struct hb_log_scan *scan, struct hb_input *in)
{
	size_t nr_bytes = (size_t)(in->end - in->at);
	bool is_plain = !needs_stripping(in->at, nr_bytes) && !memchr(in->at, '\r', nr_bytes);

	for (char *stop; (stop = memchr(in->at, in->line_end, (size_t)(in->end - in->at)));) {
		size_t len = (size_t)(stop - in->at);

		HB_TRY(is_plain ? read_plain(scan, in->at, len) : hb_scan_line(scan, in->at, len));
		in->at = stop + 1;
		scan->line_number++;
	}
	if (in->end - in->at < LONG_LINE_BYTES)
		return 0;

	char *cut = in->end - LAST_PIECE_BYTES;
	char first_kept = *cut;
	HB_TRY(hb_scan_line(scan, in->at, (size_t)(cut - in->at)));
	*cut = first_kept;
	in->at = cut;
	return 0;
}

void hb_choose_line_end(struct hb_input *in)
{
	if (in->line_end == '\r' && in->end - in->at >= LONG_LINE_BYTES)
		in->line_end = '\n';
}

int hb_scan_file(struct hb_log_scan *scan, struct hb_input *in, struct hb_error *err)
{
	int status;

	hb_choose_line_end(in);
	do {
		HB_TRY(read_whole_lines(scan, in));
		status = hb_input_fill(in, err);
	} while (status > 0);

	scan->evidence->nr_bytes += hb_input_offset(in) + (in->end - in->at);
	if (in->at < in->end)
		HB_TRY(hb_scan_line(scan, in->at, (size_t)(in->end - in->at)));
	return status;
}

int hb_scan_finish(struct hb_log_scan *scan)
{
	scan->evidence->files.items[scan->file].nr_lines = scan->line_number;
	if (scan->nr_dropped_kernel_lines > 0)
		hb_warn(&scan->evidence->warnings,
			"%s: has more kernel events than are kept, so the %" PRId64
			" oldest were left out; cut it to the job's time with 'journalctl -k "
			"--since'",
			hb_evidence_path(scan->evidence, scan->file),
			scan->nr_dropped_kernel_lines);
	if (scan->nr_torn_calls > 0)
		hb_warn(&scan->evidence->warnings,
			"%s: line %" PRId64 ": a collective's line is torn (%" PRId64
			" in all), so ranks' calls are "
			"not compared; give each process its own file with "
			"NCCL_DEBUG_FILE=nccl.%%h.%%p",
			hb_evidence_path(scan->evidence, scan->file), scan->first_torn_line,
			scan->nr_torn_calls);
	if (scan->first_wiped_line)
		hb_warn(&scan->evidence->warnings,
			"%s: line %" PRId64
			": holds a block of zeros, so lines may be missing; look for another copy",
			hb_evidence_path(scan->evidence, scan->file), scan->first_wiped_line);
	scan->evidence->has_torn_calls |= scan->nr_torn_calls > 0;
	hb_elastic_settle_attempts(scan);
	return hb_hccl_finish(scan, HB_UNKNOWN);
}

void hb_scan_free(struct hb_log_scan *scan)
{
	hb_map_free(&scan->index);
	free(scan->streams.items);
	free(scan->tracebacks.items);
	free(scan->connected_ranks.items);
	free(scan->connected_quote);
	free(scan->kernel_clues.items);
}
