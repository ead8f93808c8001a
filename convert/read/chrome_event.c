#include "convert/read/chrome_event.h"
#include "core/json_reader.h"

#include <inttypes.h>

struct parser {
	const struct hb_chrome_reader *reader;
	struct hb_json json;
	struct hb_chrome_event event;
	int64_t nr_events;
	int64_t nr_damaged;
	int64_t first_damage_offset;
};

static int read_name(struct parser *parser, hb_name *out)
{
	struct hb_str text;

	if (!hb_json_scalar(&parser->json, &text))
		return parser->json.status;
	return hb_names_intern(parser->reader->names, text.text, text.len, out);
}

/* Microseconds, as a number or a string. */
static int64_t read_time_ns(struct hb_json *json)
{
	struct hb_str text;
	int64_t ns;

	if (!hb_json_scalar(json, &text) || !hb_parse_decimal(text, 3, &ns))
		return HB_UNKNOWN;
	return ns >= 0 && ns <= HB_MAX_TIME_NS ? ns : HB_UNKNOWN;
}

static int position_in(const char *const *keys, struct hb_str key)
{
	for (int i = 0; key.len > 0 && keys[i]; i++) {
		if (keys[i][0] == key.text[0] && hb_str_is(key, keys[i]))
			return i;
	}
	return -1;
}

static int read_arg(struct parser *parser)
{
	const struct hb_chrome_reader *reader = parser->reader;
	struct hb_json *json = &parser->json;
	struct hb_str text = hb_json_text(json);
	int number = position_in(reader->number_args, text);
	bool wants_text = reader->wants_all_args || position_in(reader->text_args, text) >= 0;
	struct hb_arg arg = { 0 };

	if (!wants_text && number < 0)
		return hb_json_skip(json, hb_json_next(json));
	if (wants_text)
		HB_TRY(hb_names_intern(reader->names, text.text, text.len, &arg.key));
	if (!hb_json_scalar(json, &text))
		return json->status;
	if (number >= 0)
		hb_parse_decimal(text, 0, &parser->event.numbers[number]);
	if (arg.key == HB_NO_NAME)
		return 0;
	HB_TRY(hb_names_intern(reader->names, text.text, text.len, &arg.value));
	return HB_PUSH(&parser->event.args, arg);
}

static int read_args(struct parser *parser)
{
	enum hb_json_token token = hb_json_next(&parser->json);

	if (token != HB_JSON_OBJECT)
		return hb_json_skip(&parser->json, token);
	while (hb_json_next(&parser->json) == HB_JSON_KEY)
		HB_TRY(read_arg(parser));
	return parser->json.status;
}

static int read_member(struct parser *parser)
{
	struct hb_chrome_event *event = &parser->event;
	struct hb_json *json = &parser->json;
	struct hb_str key = hb_json_text(json);
	struct hb_str text;

	if (hb_str_is(key, "name"))
		return read_name(parser, &event->name);
	if (hb_str_is(key, "cat"))
		return read_name(parser, &event->category);
	if (hb_str_is(key, "args"))
		return read_args(parser);

	if (hb_str_is(key, "ph")) {
		event->phase = hb_json_scalar(json, &text) && text.len == 1 ? text.text[0] : '\0';
	} else if (hb_str_is(key, "ts")) {
		event->time_ns = read_time_ns(json);
	} else if (hb_str_is(key, "dur")) {
		event->duration_ns = read_time_ns(json);
	} else if (hb_str_is(key, "pid")) {
		event->pid = hb_json_integer(json);
	} else if (hb_str_is(key, "tid")) {
		event->tid = hb_json_integer(json);
	} else if (hb_str_is(key, "id")) {
		event->has_id = hb_json_scalar(json, &text);
		event->id = event->has_id ? hb_hash_bytes(text.text, text.len) : 0;
	} else {
		hb_json_skip(json, hb_json_next(json));
	}
	return json->status;
}

static int read_event(struct parser *parser)
{
	struct hb_chrome_event *event = &parser->event;

	*event = (struct hb_chrome_event){
		.pid = HB_UNKNOWN,
		.tid = HB_UNKNOWN,
		.time_ns = HB_UNKNOWN,
		.duration_ns = HB_UNKNOWN,
		.args = { event->args.items, 0, event->args.capacity },
	};
	for (size_t i = 0; i < HB_COUNT(event->numbers); i++)
		event->numbers[i] = HB_UNKNOWN;

	while (hb_json_next(&parser->json) == HB_JSON_KEY)
		HB_TRY(read_member(parser));
	HB_TRY(parser->json.status);
	return parser->reader->on_event(parser->reader->self, event);
}

/* Reads the rest of an array that is open. Returns -ENODATA if the file ends first. */
static int read_events(struct parser *parser)
{
	struct hb_json *json = &parser->json;
	int depth = json->depth;

	for (enum hb_json_token token; (token = hb_json_next(json)) != HB_JSON_CLOSE;) {
		int64_t offset = hb_input_offset(json->in);
		int status =
			token == HB_JSON_OBJECT ? read_event(parser) : hb_json_skip(json, token);

		if (status == 0 && token == HB_JSON_OBJECT) {
			parser->nr_events++;
			continue;
		}
		if (status != 0 && status != -EBADMSG)
			return status;
		if (parser->nr_damaged++ == 0)
			parser->first_damage_offset = offset - (offset > 0);
		if (json->status < 0 && !hb_json_resync(json, depth))
			return json->status < 0 ? json->status : -ENODATA;
	}
	return 0;
}

static int read_document(struct parser *parser, struct hb_error *err)
{
	struct hb_json *json = &parser->json;
	enum hb_json_token token = hb_json_next(json);

	if (token == HB_JSON_ARRAY) {
		HB_TRY(read_events(parser));
		/* A stray bracket closed the array, or two files were joined. */
		if (!hb_json_at_end(json))
			hb_warn(parser->reader->warnings,
				"%s: byte %" PRId64
				": what follows the list of events was not read",
				json->in->path, hb_input_offset(json->in));
		return json->status;
	}
	while (token == HB_JSON_OBJECT && hb_json_next(json) == HB_JSON_KEY) {
		bool has_events = hb_str_is(hb_json_text(json), "traceEvents");
		enum hb_json_token value = hb_json_next(json);

		if (has_events && value == HB_JSON_ARRAY)
			return read_events(parser);
		hb_json_skip(json, value);
	}
	if (json->status < 0 && json->status != -ENOMEM)
		return hb_fail(err, -json->status, "%s; copy or export the profile again",
			       err->message);
	HB_TRY(json->status);
	return hb_fail(err, EINVAL,
		       "%s: is JSON, but not a list of trace events; give trace_view.json, "
		       "msprof_*.json or the profile's directory",
		       json->in->path);
}

int hb_chrome_read(const struct hb_chrome_reader *reader, const char *path, struct hb_error *err)
{
	struct parser parser = { .reader = reader };
	struct hb_input in;

	HB_TRY(hb_input_open(&in, path, 0, err));
	hb_json_start(&parser.json, &in, err);

	int status = read_document(&parser, err);
	int64_t size = in.buffer_offset + (in.end - in.buffer);
	if (status == -ENODATA && parser.nr_events > 0) {
		hb_warn(reader->warnings,
			"%s: is cut short at byte %" PRId64 ", after %" PRId64
			" events. The events are "
			"not in time order, so every figure may be wrong: copy or export it again",
			path, size, parser.nr_events);
		status = 0;
	} else if (status == -ENODATA) {
		status = hb_fail(err, ENODATA,
				 "%s: stops at byte %" PRId64
				 ", before any whole event; copy or export the profile again",
				 path, size);
	}
	if (parser.nr_damaged > 0)
		hb_warn(reader->warnings,
			"%s: damaged events were skipped (%" PRId64
			" in all, the first at byte %" PRId64 ")",
			path, parser.nr_damaged, parser.first_damage_offset);
	free(parser.event.args.items);
	hb_input_close(&in);
	return status;
}

const char *hb_chrome_arg(const struct hb_names *names, const struct hb_chrome_event *event,
			  const char *key)
{
	HB_EACH(arg, &event->args) {
		if (strcmp(hb_names_text(names, arg->key), key) == 0)
			return hb_names_text(names, arg->value);
	}
	return NULL;
}
