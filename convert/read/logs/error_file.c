/* TorchElastic's error.json, whose message is a string or an object with a traceback. */
#include "convert/read/directory.h"
#include "convert/read/logs/scan.h"
#include "core/json_reader.h"

#include <fnmatch.h>

struct error_file {
	char *message;
	char *traceback;
	int64_t epoch_s;
	int64_t exit_code;
};

bool hb_is_error_file(const char *path, struct hb_str head)
{
	if (fnmatch("error.json*", hb_base_name(path), 0) == 0)
		return true;

	const char *start = head.text + strspn(head.text, " \t\r\n");
	const char *key = start + 1 + strspn(start + (*start != '\0'), " \t\r\n");
	/* A log of JSON lines can begin alike, but goes on to another object. */
	return *start == '{' && hb_starts_with(key, "\"message\"") && !strstr(key, "\n{") &&
	       (strstr(key, "\"py_callstack\"") || strstr(key, "\"timestamp\""));
}

/* A traceback's end says most. */
static int copy_text(struct hb_json *json, bool keeps_end, char **out)
{
	struct hb_str text = hb_json_text(json);
	size_t len = (size_t)hb_min((int64_t)text.len, HB_TRACEBACK_BYTES);

	free(*out);
	*out = strndup(keeps_end ? text.text + text.len - len : text.text, len);
	return *out ? 0 : -ENOMEM;
}

/* The same keys stand at different depths in the two shapes. */
static int read_object(struct hb_json *json, struct error_file *error)
{
	while (hb_json_next(json) == HB_JSON_KEY) {
		struct hb_str key = hb_json_text(json);
		bool is_message = hb_str_is(key, "message");
		bool is_traceback = hb_str_is(key, "py_callstack");
		bool holds_more = is_message || hb_str_is(key, "extraInfo");

		if (hb_str_is(key, "timestamp")) {
			error->epoch_s = hb_json_integer(json);
			continue;
		}
		if (hb_str_is(key, "errorCode")) {
			error->exit_code = hb_json_integer(json);
			continue;
		}

		enum hb_json_token value = hb_json_next(json);
		if (value == HB_JSON_OBJECT && holds_more)
			HB_TRY(read_object(json, error));
		else if (value == HB_JSON_STRING && (is_message || is_traceback))
			HB_TRY(copy_text(json, is_traceback,
					 is_message ? &error->message : &error->traceback));
		else
			HB_TRY(hb_json_skip(json, value));
	}
	return json->status;
}

static int add_clues(struct hb_log_scan *scan, const struct error_file *error)
{
	struct hb_message message;
	uint32_t speaker;

	for (char *at = error->message; (at = strpbrk(at, "\r\n"));)
		*at = ' ';
	HB_TRY(hb_scan_line(scan, error->message, strlen(error->message)));
	HB_TRY(hb_scan_whole_line(scan, &message));
	HB_TRY(hb_scan_speaker(scan, &message, &speaker));
	HB_TRY(hb_python_conclude(scan, &message, speaker, error->traceback));

	struct hb_clue *clue = hb_scan_clue(scan, scan->own_hit);
	clue->is_uncaught = true;
	/* torchrun takes a missing time for 0, which then always comes first. */
	if (error->epoch_s > 0 && error->epoch_s < HB_MAX_TIME_NS / HB_NS_PER_S)
		clue->time = (struct hb_stamp){ HB_STAMP_EPOCH, error->epoch_s * HB_NS_PER_S };
	if (error->exit_code == HB_UNKNOWN)
		return 0;
	HB_TRY(hb_scan_add_clue(scan, &message, speaker, HB_SIGN_EXIT));
	hb_scan_clue(scan, scan->last_hit)->code = error->exit_code;
	return 0;
}

int hb_error_file_read(struct hb_log_scan *scan, struct hb_input *in, struct hb_error *err)
{
	struct error_file error = { .exit_code = HB_UNKNOWN };
	struct hb_json json;

	hb_json_start(&json, in, err);

	int status =
		hb_json_next(&json) == HB_JSON_OBJECT ? read_object(&json, &error) : json.status;
	if (status == 0 && !error.message)
		status = hb_fail(err, EBADMSG,
				 "%s: has no \"message\", as TorchElastic's error files do",
				 in->path);
	/* A worker can be killed while it writes, and the message comes first. */
	if (status != -ENOMEM && error.message && strcmp(error.message, "<NONE>") != 0) {
		scan->evidence->files.items[scan->file].is_understood = true;
		status = add_clues(scan, &error) < 0 ? -ENOMEM : status;
	}
	scan->evidence->nr_bytes += hb_input_offset(in);
	free(error.message);
	free(error.traceback);
	return status;
}
