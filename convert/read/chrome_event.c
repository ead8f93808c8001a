#include "convert/read/chrome_event.h"

#include <inttypes.h>

#define MAX_TOP_KEYS 16
/* Of a list among the arguments; the rest becomes "...". */
#define MAX_LIST_BYTES 1024

struct parser {
	const struct hb_chrome_reader *reader;
	struct hb_json json;
	struct hb_chrome_event event;
	int64_t nr_events;
	int64_t nr_damaged;
	int64_t first_damage_offset;
	bool has_event_list;
	const char *top_keys[MAX_TOP_KEYS + 2]; /* "traceEvents", then the reader's */
};

static int read_name(struct parser *parser, hb_name *out)
{
	struct hb_str text;

	if (!hb_json_scalar(&parser->json, &text))
		return parser->json.status;
	return hb_names_intern(parser->reader->names, text.text, text.len, out);
}

/* A number, bare or quoted, or else a name. */
static int read_id(struct parser *parser, int64_t *number, hb_name *name)
{
	struct hb_str text;

	if (!hb_json_scalar(&parser->json, &text) || hb_parse_decimal(text, 0, number))
		return parser->json.status;
	return hb_names_intern(parser->reader->names, text.text, text.len, name);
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

struct list_text {
	char text[MAX_LIST_BYTES];
	size_t len;
};

static void append(struct list_text *list, struct hb_str more)
{
	size_t len = (size_t)hb_min((int64_t)more.len, (int64_t)(MAX_LIST_BYTES - list->len));

	memcpy(list->text + list->len, more.text, len);
	list->len += len;
	if (len < more.len)
		memset(list->text + MAX_LIST_BYTES - 3, '.', 3);
}

/* Spells out the rest of an array that is open, such as a tensor's shape: "[[8, 3], []]". */
static struct hb_str read_list(struct hb_json *json, struct list_text *list)
{
	enum hb_json_token last = HB_JSON_ARRAY;

	list->len = 0;
	append(list, hb_str_of("["));
	for (int depth = json->depth; json->depth >= depth;) {
		bool in_object = json->in_object[json->depth];
		enum hb_json_token token = hb_json_next(json);

		if (token == HB_JSON_ERROR)
			break;
		if (token != HB_JSON_CLOSE && last != HB_JSON_ARRAY && last != HB_JSON_OBJECT)
			append(list, hb_str_of(last == HB_JSON_KEY ? ": " : ", "));
		if (token == HB_JSON_CLOSE)
			append(list, hb_str_of(in_object ? "}" : "]"));
		else if (token == HB_JSON_ARRAY || token == HB_JSON_OBJECT)
			append(list, hb_str_of(token == HB_JSON_OBJECT ? "{" : "["));
		else
			append(list, hb_json_text(json));
		last = token;
	}
	return (struct hb_str){ list->text, list->len };
}

/* As hb_json_scalar(), but takes a list too. */
static bool read_arg_value(struct hb_json *json, struct list_text *list, struct hb_str *out)
{
	enum hb_json_token token = hb_json_next(json);

	if (token == HB_JSON_OBJECT || token == HB_JSON_ERROR) {
		hb_json_skip(json, token);
		return false;
	}
	*out = token == HB_JSON_ARRAY ? read_list(json, list) : hb_json_text(json);
	return json->status == 0 && (token != HB_JSON_BARE || !hb_str_is(*out, "null"));
}

static int read_arg(struct parser *parser)
{
	const struct hb_chrome_reader *reader = parser->reader;
	struct hb_json *json = &parser->json;
	struct hb_str text = hb_json_text(json);
	int number = position_in(reader->number_args, text);
	bool wants_text = reader->wants_all_args || position_in(reader->text_args, text) >= 0;
	struct hb_arg arg = { 0 };
	struct list_text list;

	if (!wants_text && number < 0)
		return hb_json_skip(json, hb_json_next(json));
	if (wants_text)
		HB_TRY(hb_names_intern(reader->names, text.text, text.len, &arg.key));
	if (!read_arg_value(json, &list, &text))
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
	if (hb_str_is(key, "pid"))
		return read_id(parser, &event->pid, &event->pid_text);
	if (hb_str_is(key, "tid"))
		return read_id(parser, &event->tid, &event->tid_text);

	if (hb_str_is(key, "ph")) {
		event->phase = hb_json_scalar(json, &text) && text.len == 1 ? text.text[0] : '\0';
	} else if (hb_str_is(key, "ts")) {
		event->time_ns = read_time_ns(json);
	} else if (hb_str_is(key, "dur")) {
		event->duration_ns = read_time_ns(json);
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
	/* A bare array has no keys around it. */
	const char *const *top_keys = depth > 1 ? parser->top_keys : (const char *const[]){ NULL };

	parser->has_event_list = true;
	for (enum hb_json_token token;
	     json->depth == depth && (token = hb_json_next(json)) != HB_JSON_CLOSE;) {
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
		if (json->status < 0)
			HB_TRY(hb_json_resync(json, depth, top_keys));
	}
	return 0;
}

static int read_top_member(struct parser *parser)
{
	struct hb_json *json = &parser->json;

	if (hb_json_next(json) != HB_JSON_KEY)
		return json->status;

	int key = position_in(parser->top_keys, hb_json_text(json));
	if (key > 0)
		return parser->reader->on_top_key(parser->reader->self, key - 1, json);

	enum hb_json_token value = hb_json_next(json);
	return key == 0 && value == HB_JSON_ARRAY ? read_events(parser) : hb_json_skip(json, value);
}

/* Profilers put their logs here unescaped, so damage must not cost the keys after it. */
static int read_top_members(struct parser *parser, struct hb_error *err)
{
	struct hb_json *json = &parser->json;
	struct hb_error damage = { "" };

	while (json->depth > 0) {
		int status = read_top_member(parser);

		if (status == -EBADMSG) {
			if (!*damage.message)
				damage = *err;
			status = hb_json_resync(json, 0, parser->top_keys);
		}
		if (status < 0 && (status != -ENODATA || parser->has_event_list))
			return status;
		if (status < 0 && !*damage.message)
			damage = *err;
		if (status < 0)
			break;
	}
	if (*damage.message && !parser->has_event_list)
		return hb_fail(err, EBADMSG, "%s; copy or export the profile again",
			       damage.message);
	if (*damage.message)
		hb_warn(parser->reader->warnings,
			"%s; what is there, outside the events, was skipped", damage.message);
	return 0;
}

static int read_document(struct parser *parser, struct hb_error *err)
{
	struct hb_json *json = &parser->json;
	enum hb_json_token token = hb_json_next(json);

	if (token == HB_JSON_ARRAY)
		HB_TRY(read_events(parser));
	else if (token == HB_JSON_OBJECT)
		HB_TRY(read_top_members(parser, err));
	HB_TRY(json->status);
	if (!parser->has_event_list)
		return hb_fail(err, EINVAL,
			       "%s: is JSON, but not a list of trace events; give the profiler's "
			       "timeline, such as trace_view.json or *.pt.trace.json, or its "
			       "directory",
			       json->in->path);
	/* A stray bracket closed the list, or two files were joined. */
	if (!hb_json_at_end(json))
		hb_warn(parser->reader->warnings,
			"%s: byte %" PRId64 ": what follows the list of events was not read",
			json->in->path, hb_input_offset(json->in));
	return json->status;
}

int hb_chrome_read(const struct hb_chrome_reader *reader, const char *path, struct hb_error *err)
{
	struct parser parser = { .reader = reader, .top_keys = { "traceEvents" } };
	struct hb_input in;

	for (int i = 0; reader->top_keys && reader->top_keys[i] && i < MAX_TOP_KEYS; i++)
		parser.top_keys[i + 1] = reader->top_keys[i];
	HB_TRY(hb_input_open(&in, path, 0, err));
	hb_json_start(&parser.json, &in, err);
	parser.json.mends = true;

	int status = read_document(&parser, err);
	int64_t size = in.buffer_offset + (in.end - in.buffer);
	if (status == -ENODATA && parser.nr_events > 0) {
		hb_warn_incomplete(
			reader->warnings,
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
		hb_warn_incomplete(reader->warnings,
				   "%s: damaged events were skipped (%" PRId64
				   " in all, the first at byte %" PRId64 ")",
				   path, parser.nr_damaged, parser.first_damage_offset);
	if (status == 0 && parser.json.nr_mended_strings > 0)
		hb_warn(reader->warnings,
			"%s: strings with unescaped quotes were read as written (%" PRId64
			" in all, the first at byte %" PRId64 ")",
			path, parser.json.nr_mended_strings, parser.json.first_mended_offset);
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

int hb_chrome_keep_args(struct hb_profile *profile, const struct hb_chrome_event *event,
			uint32_t *first)
{
	*first = HB_NONE;
	if (event->args.nr == 0)
		return 0;
	*first = (uint32_t)profile->args.nr;
	HB_EACH(arg, &event->args)
		HB_TRY(HB_PUSH(&profile->args, *arg));
	return HB_PUSH(&profile->args, (struct hb_arg){ HB_NO_NAME, HB_NO_NAME });
}
