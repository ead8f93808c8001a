/*
 * The JSON tokenizer beside yajl: whatever yajl takes must give the same tokens here, also when it
 * is packed, in UTF-16, or lies across the end of the input's window. Any text at all must give the
 * same tokens through json_quick.h as without it.
 */
#include "core/json_quick.h"
#include "fuzz.h"

#include <iconv.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>
#include <zstd.h>

#define PATH "in/input"
#define WINDOW_BYTES (256 << 10) /* of a struct hb_input, at first */

/* A document as a string of tokens, each with its text. */
struct transcript {
	FILE *stream;
	char *text;
	size_t len;
	int depth;
	bool is_too_deep;
};

static void begin(struct transcript *transcript)
{
	*transcript = (struct transcript){ 0 };
	transcript->stream = open_memstream(&transcript->text, &transcript->len);
	if (!transcript->stream)
		abort();
}

static int note(struct transcript *transcript, enum hb_json_token token, const void *text,
		size_t len)
{
	transcript->depth +=
		(token == HB_JSON_OBJECT || token == HB_JSON_ARRAY) - (token == HB_JSON_CLOSE);
	transcript->is_too_deep |= transcript->depth > HB_JSON_MAX_DEPTH;
	fputc('0' + (int)token, transcript->stream);
	fwrite(&len, sizeof(len), 1, transcript->stream);
	fwrite(text, 1, len, transcript->stream);
	return true;
}

static int on_null(void *self)
{
	return note(self, HB_JSON_BARE, "null", strlen("null"));
}

static int on_boolean(void *self, int value)
{
	const char *word = value ? "true" : "false";

	return note(self, HB_JSON_BARE, word, strlen(word));
}

static int on_number(void *self, const char *text, size_t len)
{
	return note(self, HB_JSON_BARE, text, len);
}

static int on_string(void *self, const unsigned char *text, size_t len)
{
	return note(self, HB_JSON_STRING, text, len);
}

static int on_key(void *self, const unsigned char *text, size_t len)
{
	return note(self, HB_JSON_KEY, text, len);
}

static int on_object(void *self)
{
	return note(self, HB_JSON_OBJECT, "", 0);
}

static int on_array(void *self)
{
	return note(self, HB_JSON_ARRAY, "", 0);
}

static int on_close(void *self)
{
	return note(self, HB_JSON_CLOSE, "", 0);
}

static bool has_escape(const char *at, const char *end, const char *second_digits)
{
	return end - at >= 6 && at[0] == '\\' && at[1] == 'u' && (at[2] | 0x20) == 'd' &&
	       strchr(second_digits, at[3]);
}

/*
 * yajl takes \v and \f for blanks, which the standard does not. For NUL and for half a surrogate
 * pair, each parser has its own stand-in.
 */
static bool is_beyond_comparing(struct hb_str input)
{
	const char *end = input.text + input.len;

	for (const char *at = input.text; at < end; at++) {
		if (*at == '\v' || *at == '\f' || (end - at >= 6 && memcmp(at, "\\u0000", 6) == 0))
			return true;
		if (has_escape(at, end, "89abAB") && has_escape(at + 6, end, "cdefCDEF"))
			at += 11;
		else if (has_escape(at, end, "89abcdefABCDEF"))
			return true;
		else if (*at == '\\')
			at++;
	}
	return false;
}

static bool read_with_yajl(struct hb_str input, struct transcript *out)
{
	static const yajl_callbacks callbacks = {
		on_null,   on_boolean, NULL,	 NULL,	   on_number, on_string,
		on_object, on_key,     on_close, on_array, on_close,
	};

	begin(out);

	yajl_handle parser = yajl_alloc(&callbacks, NULL, out);
	/* A last, unclosed string goes unnoticed unless a line ends in it. */
	bool is_valid = yajl_parse(parser, (const unsigned char *)input.text, input.len) ==
				yajl_status_ok &&
			yajl_parse(parser, (const unsigned char *)"\n", 1) == yajl_status_ok &&
			yajl_complete_parse(parser) == yajl_status_ok;

	yajl_free(parser);
	fclose(out->stream);
	return is_valid && !out->is_too_deep && !is_beyond_comparing(input);
}

/* A check that needs no other parser: long double is exact enough for up to 15 digits. */
static void check_number(struct hb_str text)
{
	char copy[32];
	char *end;
	int64_t ns;

	if (!hb_parse_decimal(text, 3, &ns) || text.len >= sizeof(copy))
		return;
	snprintf(copy, sizeof(copy), "%.*s", (int)text.len, text.text);

	long double error = strtold(copy, &end) * 1000 - (long double)ns;
	if (*end || __builtin_fabsl(error) > 0.5001L + __builtin_fabsl(ns * 1e-15L))
		fuzz_fail("%s us were read as %lld ns", copy, (long long)ns);
}

static enum hb_json_token next_quickly(struct hb_json *json)
{
	if (json->after_key)
		return hb_json_next_value(json);
	return json->in_object[json->depth] ? hb_json_next_key(json) : hb_json_next(json);
}

static bool read_tokens(struct hb_json *json, bool is_quick, struct transcript *out)
{
	static const char *const top_keys[] = { "traceEvents", NULL };
	bool is_valid = true;

	do {
		enum hb_json_token token = is_quick ? next_quickly(json) : hb_json_next(json);
		struct hb_str text = token >= HB_JSON_KEY ? hb_json_text(json) : hb_str_of("");

		note(out, token, text.text, text.len);
		if (token == HB_JSON_BARE)
			check_number(text);
		if (token != HB_JSON_ERROR)
			continue;
		is_valid = false;
		if (json->status != -EBADMSG || hb_json_resync(json, 2, top_keys) < 0)
			break;
	} while (json->depth > 0);
	return is_valid && hb_json_at_end(json);
}

static bool read_with_ours(bool mends, bool is_quick, struct transcript *out)
{
	struct hb_error err;
	struct hb_input in;
	struct hb_json json;
	bool is_valid = hb_input_open(&in, PATH, 0, &err) == 0;

	begin(out);
	hb_json_start(&json, &in, &err);
	json.mends = mends;
	is_valid = is_valid && read_tokens(&json, is_quick, out);
	hb_input_close(&in);
	fclose(out->stream);
	return is_valid;
}

static bool write_gzip(struct hb_str input)
{
	gzFile file = gzopen(PATH, "w1");

	gzwrite(file, input.text, (unsigned int)input.len);
	return gzclose(file) == Z_OK;
}

static bool write_zstd(struct hb_str input)
{
	size_t room = ZSTD_compressBound(input.len);
	char *packed = malloc(room);

	fuzz_write_file(PATH, (struct hb_str){ packed, ZSTD_compress(packed, room, input.text,
								     input.len, 1) });
	free(packed);
	return true;
}

/* Fails where yajl, which takes some bad UTF-8, is not followed by iconv. */
static bool write_utf16(struct hb_str input)
{
	iconv_t converter = iconv_open("UTF-16", "UTF-8");
	size_t room = 2 * input.len + 2;
	char *wide = malloc(room);
	char *from = (char *)input.text;
	char *to = wide;
	bool is_done = iconv(converter, &from, &input.len, &to, &room) == 0;

	fuzz_write_file(PATH, (struct hb_str){ wide, (size_t)(to - wide) });
	free(wide);
	iconv_close(converter);
	return is_done;
}

static bool write_across_window(struct hb_str input)
{
	size_t nr_blanks = WINDOW_BYTES - input.len / 2 % WINDOW_BYTES;
	char *padded = malloc(nr_blanks + input.len);

	memset(padded, ' ', nr_blanks);
	memcpy(padded + nr_blanks, input.text, input.len);
	fuzz_write_file(PATH, (struct hb_str){ padded, nr_blanks + input.len });
	free(padded);
	return true;
}

static bool are_same(const struct transcript *a, const struct transcript *b)
{
	return a->len == b->len && memcmp(a->text, b->text, a->len) == 0;
}

static void check(const char *form, bool mends, const struct transcript *expected)
{
	const char *mode = mends ? ", mending" : "";
	struct transcript plain;
	struct transcript quick;
	bool is_valid = read_with_ours(mends, false, &plain);

	if (expected && (!is_valid || !are_same(&plain, expected)))
		fuzz_fail("valid JSON (%s%s) gives other tokens than in yajl", form, mode);
	if (read_with_ours(mends, true, &quick) != is_valid || !are_same(&plain, &quick))
		fuzz_fail("the quick way gives other tokens (%s%s)", form, mode);
	free(plain.text);
	free(quick.text);
}

void fuzz_json(struct hb_str input)
{
	static const struct {
		const char *name;
		bool (*write)(struct hb_str input);
	} forms[] = {
		{ "gzip", write_gzip },
		{ "zstd", write_zstd },
		{ "UTF-16", write_utf16 },
		{ "across the window", write_across_window },
	};
	struct transcript theirs;
	const struct transcript *expected = read_with_yajl(input, &theirs) ? &theirs : NULL;
	size_t form = input.len % HB_COUNT(forms);

	fuzz_write_file(PATH, input);
	check("plain", false, expected);
	check("plain", true, expected);
	if (forms[form].write(input))
		check(forms[form].name, true, expected);
	free(theirs.text);
}
