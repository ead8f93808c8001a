#include "convert/read/chrome_event.h"
#include "core/json_quick.h"

#include <inttypes.h>

#define MAX_TOP_KEYS 16
/* Of a list among the arguments; the rest becomes "...". */
#define MAX_LIST_BYTES 1024
#define MAX_WANTED_ARGS 32
/* A longer name is looked up at once, and not kept until the phase says whether it is needed. */
#define MAX_HELD_NAME_BYTES 64

struct wanted_arg {
	struct hb_str key;
	int number; /* its position in numbers[], or -1 */
	bool wants_text;
	const struct wanted_arg *next; /* with the same first byte */
};

struct parser {
	const struct hb_chrome_reader *reader;
	struct hb_json json;
	struct hb_chrome_event event;
	int64_t nr_events;
	int64_t nr_damaged;
	int64_t first_damage_offset;
	bool has_event_list;
	const char *top_keys[MAX_TOP_KEYS + 2]; /* "traceEvents", then the reader's */
	bool ignores_phase[UINT8_MAX + 1];
	struct wanted_arg wanted_args[MAX_WANTED_ARGS];
	const struct wanted_arg *wanted_by_initial[UINT8_MAX + 1];
	char held_name[MAX_HELD_NAME_BYTES];
	size_t held_name_len;
	struct hb_name_cache names;
};

static inline int intern(struct parser *parser, struct hb_str text, hb_name *out)
{
	return hb_names_intern_cached(parser->reader->names, &parser->names, text.text, text.len,
				      out);
}

static inline int read_category(struct parser *parser)
{
	struct hb_str text;

	if (!hb_json_scalar_value(&parser->json, &text))
		return parser->json.status;
	return intern(parser, text, &parser->event.category);
}

/* Ascend gives each flow a name of its own, and would fill the pool with them. */
static inline int read_name(struct parser *parser)
{
	_Static_assert(MAX_HELD_NAME_BYTES <= HB_INPUT_PADDING_BYTES, "the copy may overshoot");
	struct hb_str text;

	if (!hb_json_scalar_value(&parser->json, &text))
		return parser->json.status;
	parser->held_name_len = 0;
	if (parser->event.phase == 'X' || text.len == 0 || text.len > MAX_HELD_NAME_BYTES)
		return intern(parser, text, &parser->event.name);
	memcpy(parser->held_name, text.text, MAX_HELD_NAME_BYTES);
	parser->held_name_len = text.len;
	return 0;
}

/* A number, bare or quoted, or else a name. */
HB_JSON_INLINE int read_place(struct parser *parser, int64_t *number, hb_name *name)
{
	struct hb_str text;

	if (!hb_json_scalar_value(&parser->json, &text) || hb_json_decimal(text, 0, number))
		return parser->json.status;
	return hb_names_intern(parser->reader->names, text.text, text.len, name);
}

/* Microseconds, as a number or a string. */
HB_JSON_INLINE int64_t read_time_ns(struct hb_json *json)
{
	struct hb_str text;
	int64_t ns;

	if (!hb_json_scalar_value(json, &text) || !hb_json_decimal(text, 3, &ns))
		return HB_UNKNOWN;
	return ns >= 0 && ns <= HB_MAX_TIME_NS ? ns : HB_UNKNOWN;
}

/* Ids that count up stay in order, so that pairing them up later needs little sorting. */
static uint64_t id_of(struct hb_str text)
{
	const size_t max_digits = 19;
	uint64_t number = 0;
	bool is_number = hb_json_take_digits(text.text, &number) == text.text + text.len &&
			 text.len > 0 && text.len <= max_digits && text.text[0] != '0';

	return is_number ? number : hb_hash_bytes(text.text, text.len);
}

static const struct wanted_arg *find_wanted(const struct parser *parser, struct hb_str key)
{
	const struct wanted_arg *arg = parser->wanted_by_initial[(uint8_t)key.text[0]];

	while (arg && (arg->key.len != key.len || memcmp(arg->key.text, key.text, key.len) != 0))
		arg = arg->next;
	return arg;
}

static void list_wanted(struct parser *parser)
{
	const struct hb_chrome_reader *reader = parser->reader;
	struct wanted_arg *slot = parser->wanted_args;

	for (int is_text = 0; is_text < 2; is_text++) {
		const char *const *keys = is_text ? reader->text_args : reader->number_args;

		for (int i = 0; keys[i] && slot < parser->wanted_args + MAX_WANTED_ARGS; i++) {
			const struct wanted_arg **first =
				&parser->wanted_by_initial[(uint8_t)keys[i][0]];

			*slot = (struct wanted_arg){ hb_str_of(keys[i]), is_text ? -1 : i, is_text,
						     *first };
			*first = slot++;
		}
	}
	for (const char *phase = reader->ignored_phases; phase && *phase; phase++)
		parser->ignores_phase[(uint8_t)*phase] = true;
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

static int read_arg(struct parser *parser, struct hb_str key, const struct wanted_arg *wanted)
{
	struct hb_json *json = &parser->json;
	struct hb_arg arg = { 0 };
	struct list_text list;

	if (parser->reader->wants_all_args || wanted->wants_text)
		HB_TRY(intern(parser, key, &arg.key));

	enum hb_json_token token = hb_json_next_value(json);
	if (token == HB_JSON_OBJECT || token == HB_JSON_ERROR)
		return hb_json_skip(json, token);

	bool is_list = token == HB_JSON_ARRAY;
	struct hb_str text = is_list ? read_list(json, &list) : hb_json_quick_text(json);
	if (json->status < 0 || (token == HB_JSON_BARE && hb_str_is(text, "null")))
		return json->status;
	if (wanted && wanted->number >= 0 && !is_list)
		hb_json_decimal(text, 0, &parser->event.numbers[wanted->number]);
	if (arg.key == HB_NO_NAME)
		return 0;
	HB_TRY(intern(parser, text, &arg.value));
	return HB_PUSH(&parser->event.args, arg);
}

static int read_args(struct parser *parser)
{
	struct hb_json *json = &parser->json;
	enum hb_json_token token = hb_json_next_value(json);

	if (token != HB_JSON_OBJECT)
		return hb_json_skip(json, token);
	while (hb_json_next_key(json) == HB_JSON_KEY) {
		struct hb_str key = hb_json_quick_text(json);
		const struct wanted_arg *wanted = find_wanted(parser, key);

		HB_TRY(wanted || parser->reader->wants_all_args ? read_arg(parser, key, wanted)
								: hb_json_skip_value(json));
	}
	return json->status;
}

HB_JSON_INLINE int read_member(struct parser *parser)
{
	struct hb_chrome_event *event = &parser->event;
	struct hb_json *json = &parser->json;
	struct hb_str key = hb_json_quick_text(json);
	struct hb_str text;

	if (hb_str_is(key, "name"))
		return read_name(parser);
	if (hb_str_is(key, "cat"))
		return read_category(parser);
	if (hb_str_is(key, "args"))
		return read_args(parser);
	if (hb_str_is(key, "pid"))
		return read_place(parser, &event->pid, &event->pid_text);
	if (hb_str_is(key, "tid"))
		return read_place(parser, &event->tid, &event->tid_text);

	if (hb_str_is(key, "ph")) {
		event->phase =
			hb_json_scalar_value(json, &text) && text.len == 1 ? text.text[0] : '\0';
	} else if (hb_str_is(key, "ts")) {
		event->time_ns = read_time_ns(json);
	} else if (hb_str_is(key, "dur")) {
		event->duration_ns = read_time_ns(json);
	} else if (hb_str_is(key, "id")) {
		event->has_id = hb_json_scalar_value(json, &text);
		event->id = event->has_id ? id_of(text) : 0;
	} else {
		return hb_json_skip_value(json);
	}
	return json->status;
}

static void clear_event(struct hb_chrome_event *event)
{
	event->phase = '\0';
	event->name = event->category = event->pid_text = event->tid_text = HB_NO_NAME;
	event->pid = event->tid = event->time_ns = event->duration_ns = HB_UNKNOWN;
	event->id = 0;
	event->has_id = false;
	event->args.nr = 0;
	for (size_t i = 0; i < HB_COUNT(event->numbers); i++)
		event->numbers[i] = HB_UNKNOWN;
}

static int read_event(struct parser *parser)
{
	struct hb_chrome_event *event = &parser->event;
	struct hb_json *json = &parser->json;

	clear_event(event);
	parser->held_name_len = 0;
	while (hb_json_next_key(json) == HB_JSON_KEY) {
		HB_TRY(read_member(parser));
		if (parser->ignores_phase[(uint8_t)event->phase])
			return hb_json_skip(json, HB_JSON_OBJECT);
	}
	HB_TRY(json->status);
	if (parser->held_name_len > 0 && event->phase != 's' && event->phase != 'f')
		HB_TRY(intern(parser, (struct hb_str){ parser->held_name, parser->held_name_len },
			      &event->name));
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
	     json->depth == depth && (token = hb_json_next_item(json)) != HB_JSON_CLOSE;) {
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
	list_wanted(&parser);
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
