#include "core/json_reader.h"
#include "core/json_quick.h"

#include <inttypes.h>

/* How far to look for the true end of a string that has a quote in it. */
#define MAX_MENDED_BYTES (64 << 10)
#define MAX_KEY_BYTES 128

void hb_json_start(struct hb_json *json, struct hb_input *in, struct hb_error *err)
{
	*json = (struct hb_json){ .in = in, .err = err };
}

static enum hb_json_token reject(struct hb_json *json, int code, const char *problem)
{
	if (json->status == 0)
		json->status = hb_fail(json->err, code, "%s: byte %" PRId64 ": %s", json->in->path,
				       hb_input_offset(json->in), problem);
	return HB_JSON_ERROR;
}

static enum hb_json_token reject_early_end(struct hb_json *json)
{
	return reject(json, ENODATA, "the JSON stops before its end");
}

static bool fill(struct hb_json *json)
{
	int status = hb_input_fill(json->in, json->err);

	if (status < 0)
		json->status = status;
	return status > 0;
}

/* Makes @len bytes available, unless the file ends first. */
static void look_ahead(struct hb_json *json, size_t len)
{
	while ((size_t)(json->in->end - json->in->at) < len && fill(json))
		;
}

/* Returns the next byte that is not blank, without consuming it, or -1 at the end. */
static inline int peek(struct hb_json *json)
{
	struct hb_input *in = json->in;

	do {
		in->at = hb_json_skip_blanks(in->at);
		if (in->at < in->end)
			return (uint8_t)*in->at;
	} while (fill(json));
	return -1;
}

static bool is_escaped(const char *quote, const char *start)
{
	const char *at = quote;

	while (at > start && at[-1] == '\\')
		at--;
	return (quote - at) % 2;
}

static bool scan_string(struct hb_json *json)
{
	struct hb_input *in = json->in;

	do {
		char *start = in->at + 1;

		for (char *at = start; (at = memchr(at, '"', (size_t)(in->end - at))); at++) {
			if (is_escaped(at, start))
				continue;
			if (hb_may_be_wiped(start, (size_t)(at - start))) {
				reject(json, EBADMSG, "a string holds a block of zeros");
				return false;
			}
			json->text = start;
			json->len = (size_t)(at - start);
			json->has_escapes = true; /* checked only if the text is wanted */
			in->at = at + 1;
			return true;
		}
	} while (fill(json));
	return false;
}

static inline bool is_separator(char c)
{
	return c == ',' || c == '}' || c == ']';
}

static bool is_key(char *at)
{
	char *quote = *at == '"' ? memchr(at + 1, '"', strnlen(at + 1, MAX_KEY_BYTES)) : NULL;

	return quote && *hb_json_skip_blanks(quote + 1) == ':';
}

/* Whether the text at @at is what follows a value, rather than more of a string. */
static bool follows_value(const struct hb_json *json, char *at)
{
	bool in_object = json->in_object[json->depth];

	at = hb_json_skip_blanks(at);

	char *next = *at ? hb_json_skip_blanks(at + 1) : at;
	if (*at == ',')
		return in_object ? is_key(next) : *next == '"';
	return *at == (in_object ? '}' : ']') && (!*next || is_separator(*next));
}

/* The string just scanned seems to end too soon, at a quote, or too late, after a backslash. */
static void mend_string(struct hb_json *json)
{
	struct hb_input *in = json->in;

	in->at = json->text - 1;
	look_ahead(json, json->len + MAX_MENDED_BYTES);

	char *start = json->text = in->at + 1;
	char *limit = start + hb_min(in->end - start, MAX_MENDED_BYTES);
	in->at = start + json->len + 1;

	char after = *hb_json_skip_blanks(in->at);
	if (!after || is_separator(after))
		return;
	for (char *at = start; (at = memchr(at, '"', (size_t)(limit - at))); at++) {
		/* Other damage: going on would swallow the members that follow. */
		if (at[1] == ':')
			return;
		if (!follows_value(json, at + 1))
			continue;
		if (json->nr_mended_strings++ == 0)
			json->first_mended_offset = in->buffer_offset + (start - 1 - in->buffer);
		json->len = (size_t)(at - start);
		in->at = at + 1;
		return;
	}
}

static enum hb_json_token take_string(struct hb_json *json)
{
	if (!scan_string(json))
		return reject_early_end(json);
	if (json->mends && !is_separator(*hb_json_skip_blanks(json->in->at)))
		mend_string(json);
	return json->status < 0 ? HB_JSON_ERROR : HB_JSON_STRING;
}

static inline bool is_bare(char c)
{
	return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '.' ||
	       c == '-' || c == '+' || c == '/' || c == '_';
}

static enum hb_json_token scan_bare(struct hb_json *json)
{
	struct hb_input *in = json->in;
	size_t len = 0;

	do {
		while (is_bare(in->at[len]))
			len++;
	} while (in->at + len == in->end && fill(json));

	/* A number that touches the end of the file may have lost digits. */
	if (json->status < 0 || (json->depth > 0 && in->at + len == in->end))
		return reject_early_end(json);
	if (len == 0 && !(json->mends && json->in_object[json->depth] && is_separator(*in->at)))
		return reject(json, EBADMSG, "expected a JSON value");
	json->text = in->at;
	json->len = len;
	json->has_escapes = false;
	in->at += len;
	return HB_JSON_BARE;
}

static enum hb_json_token take_close(struct hb_json *json, int c)
{
	if (json->depth == 0 || json->in_object[json->depth] != (c == '}'))
		return reject(json, EBADMSG, "a bracket closes nothing");
	json->in->at++;
	json->depth--;
	json->after_value = true;
	return HB_JSON_CLOSE;
}

static enum hb_json_token take_value(struct hb_json *json, int c)
{
	if (c == '{' || c == '[') {
		if (json->depth == HB_JSON_MAX_DEPTH)
			return reject(json, E2BIG,
				      hb_label_of("the JSON nests deeper than the limit of %d; "
						  "check that this is the file you meant",
						  HB_JSON_MAX_DEPTH)
					      .text);
		json->in->at++;
		json->in_object[++json->depth] = c == '{';
		json->after_value = false;
		return c == '{' ? HB_JSON_OBJECT : HB_JSON_ARRAY;
	}
	json->after_value = true;
	if (c == '"')
		return take_string(json);
	return c < 0 ? reject_early_end(json) : scan_bare(json);
}

enum hb_json_token hb_json_next(struct hb_json *json)
{
	if (json->status < 0)
		return HB_JSON_ERROR;

	int c = peek(json);
	if (c < 0)
		return reject_early_end(json);
	if (json->after_key) {
		if (c != ':')
			return reject(json, EBADMSG, "expected ':' after a key");
		json->in->at++;
		json->after_key = false;
		return take_value(json, peek(json));
	}
	if (json->after_value && c != '}' && c != ']') {
		if (c != ',')
			return reject(json, EBADMSG, "expected ',' or a closing bracket");
		json->in->at++;
		c = peek(json);
	}
	for (; c == ',' && json->mends; c = peek(json))
		json->in->at++;
	if (c == '}' || c == ']')
		return take_close(json, c);
	if (!json->in_object[json->depth] || c < 0)
		return take_value(json, c);
	if (c != '"')
		return reject(json, EBADMSG, "expected a key in double quotes");
	json->after_key = true;
	return scan_string(json) ? HB_JSON_KEY : reject_early_end(json);
}

/* The code in "\uXXXX" at @at, or -1. */
static int32_t escaped_code(const char *at, const char *end)
{
	static const char hex[] = "0123456789abcdef";
	int32_t code = 0;

	if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
		return -1;
	for (int i = 2; i < 6; i++) {
		const char *digit = memchr(hex, at[i] | 0x20, sizeof(hex) - 1);

		if (!digit)
			return -1;
		code = code << 4 | (int32_t)(digit - hex);
	}
	return code;
}

/* In place: no escape is shorter than what it stands for. Returns the new end. */
static char *unescape(char *out, const char *end)
{
	static const char letters[] = "bfnrt";

	for (const char *at = out; at < end;) {
		int32_t code = escaped_code(at, end);

		if (code >= 0) {
			at += 6;
			int32_t low = escaped_code(at, end);
			if (code >> 10 == 0x36 && low >= 0 && low >> 10 == 0x37) {
				code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
				at += 6;
			}
			out += hb_utf8_put(out, code == 0 || code >> 11 == 0x1b ? 0xfffd
										: (uint32_t)code);
		} else if (*at == '\\' && at + 1 < end) {
			const char *letter = memchr(letters, at[1], sizeof(letters) - 1);

			*out++ = letter ? "\b\f\n\r\t"[letter - letters] : at[1];
			at += 2;
		} else {
			*out++ = *at++;
		}
	}
	return out;
}

/* A Windows path that was written as it is has "escapes" that JSON lacks. */
static bool has_raw_backslash(const char *at, const char *end)
{
	for (; at < end; at++) {
		if (*at != '\\' || escaped_code(at, end) >= 0)
			continue;
		if (++at == end || !strchr("\"\\/bfnrt", *at))
			return true;
	}
	return false;
}

struct hb_str hb_json_text(struct hb_json *json)
{
	char *first = json->has_escapes ? memchr(json->text, '\\', json->len) : NULL;

	if (first && !has_raw_backslash(first, json->text + json->len))
		json->len = (size_t)(unescape(first, json->text + json->len) - json->text);
	json->has_escapes = false;
	return (struct hb_str){ json->text, json->len };
}

int hb_json_skip(struct hb_json *json, enum hb_json_token first)
{
	if (first == HB_JSON_OBJECT || first == HB_JSON_ARRAY) {
		int depth = json->depth;

		while (json->depth >= depth && json->status == 0) {
			if (!json->in_object[json->depth]) {
				hb_json_skip_items(json);
				hb_json_next(json);
			} else if (json->after_key || hb_json_next_key(json) == HB_JSON_KEY) {
				hb_json_next_value(json);
			}
		}
	}
	return json->status;
}

bool hb_json_scalar(struct hb_json *json, struct hb_str *out)
{
	enum hb_json_token token = hb_json_next(json);

	if (token != HB_JSON_STRING && token != HB_JSON_BARE) {
		hb_json_skip(json, token);
		return false;
	}
	*out = hb_json_text(json);
	return token == HB_JSON_STRING || !hb_str_is(*out, "null");
}

int64_t hb_json_integer(struct hb_json *json)
{
	struct hb_str text;
	int64_t value;

	return hb_json_scalar(json, &text) && hb_parse_decimal(text, 0, &value) ? value
										: HB_UNKNOWN;
}

static bool is_at_one_of(struct hb_json *json, const char *const *keys)
{
	look_ahead(json, MAX_KEY_BYTES);

	char *at = json->in->at;
	for (; *keys; keys++) {
		if (hb_starts_with(at + 1, *keys) && at[1 + strlen(*keys)] == '"')
			return is_key(at);
	}
	return false;
}

static int resume(struct hb_json *json, int depth, bool in_object)
{
	json->depth = depth;
	json->in_object[depth] = in_object;
	json->after_key = json->after_value = false;
	return json->status;
}

int hb_json_resync(struct hb_json *json, int depth, const char *const *top_keys)
{
	int before_last = 0;
	int last = 0;

	json->status = 0;
	for (int c; (c = peek(json)) >= 0; json->in->at++) {
		if (depth > 0 && before_last == '}' && last == ',' && c == '{')
			return resume(json, depth, false);
		if (c == '"' && is_at_one_of(json, top_keys))
			return resume(json, 1, true);
		before_last = last;
		last = c;
	}
	if (depth > 0 ? last == ']' || (before_last == ']' && last == '}') : last == '}')
		return resume(json, 0, false);
	reject_early_end(json);
	return json->status;
}

bool hb_json_at_end(struct hb_json *json)
{
	return peek(json) < 0;
}
