/*
 * A pull tokenizer for JSON of any size. Beyond the standard it takes what profilers write:
 * trailing commas, bare words such as NaN and N/A, and raw control characters and backslashes in
 * strings.
 */
#pragma once
#include "core/input.h"

enum hb_json_token {
	HB_JSON_ERROR, /* see status; every later call gives this too, until hb_json_resync() */
	HB_JSON_OBJECT,
	HB_JSON_ARRAY,
	HB_JSON_CLOSE, /* of either */
	HB_JSON_KEY,
	HB_JSON_STRING,
	HB_JSON_BARE, /* a number, true, false or null, unchecked until it is parsed */
};

struct hb_json {
	struct hb_input *in;
	struct hb_error *err;
	int status; /* 0, -EBADMSG for bad syntax, -ENODATA for an early end, or another errno */
	char *text; /* of the last token; read it with hb_json_text() */
	size_t len;
	/* Set it to take stray commas, missing values and unescaped quotes in values too. */
	bool mends;
	int64_t nr_mended_strings;
	int64_t first_mended_offset;
	bool has_escapes;
	bool after_value;
	bool after_key;
	int depth;
	bool in_object[HB_JSON_MAX_DEPTH + 1];
};

void hb_json_start(struct hb_json *json, struct hb_input *in, struct hb_error *err);
enum hb_json_token hb_json_next(struct hb_json *json);

/* The last key, string or bare value, unescaped. Valid until the next token. */
struct hb_str hb_json_text(struct hb_json *json);

/* Passes over the rest of the value that began with @first. Returns json->status. */
int hb_json_skip(struct hb_json *json, enum hb_json_token first);

/* Reads the next value. Returns false, having skipped it, unless it is a string or a number. */
bool hb_json_scalar(struct hb_json *json, struct hb_str *out);

/* Reads the next value: a number, bare or quoted, rounded. Anything else gives HB_UNKNOWN. */
int64_t hb_json_integer(struct hb_json *json);

/*
 * After bad syntax, moves to where reading can go on: the next "},{", taken to be in an array that
 * is @depth deep (0 for none), or the next of @top_keys (NULL-terminated), taken to be a key of the
 * outermost object. json->depth tells which, and is 0 if the document closed before either.
 * Returns json->status, which is -ENODATA if it stopped without closing.
 */
int hb_json_resync(struct hb_json *json, int depth, const char *const *top_keys);

/* Whether nothing but blanks is left in the input. */
bool hb_json_at_end(struct hb_json *json);
