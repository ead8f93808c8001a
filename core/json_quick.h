/*
 * hb_json_next() for the loops that read gigabytes. These take well-formed text that is already in
 * the buffer, and leave all else to it, so they always give what it would.
 */
#pragma once
#include "core/json_reader.h"
#include "core/json_scan.h"

#define HB_JSON_INLINE static inline __attribute__((always_inline))

/* Only where a key or the end of an object is due, with no error so far. */
HB_JSON_INLINE enum hb_json_token hb_json_next_key(struct hb_json *json)
{
	char *at = json->in->at;

	if (json->after_value && *at == ',') {
		at = hb_json_skip_blanks(at + 1);
	} else {
		at = hb_json_skip_blanks(at);
		if (*at == '}') {
			json->in->at = at + 1;
			json->depth--;
			json->after_value = true;
			return HB_JSON_CLOSE;
		}
		if (json->after_value)
			return hb_json_next(json);
	}
	if (*at != '"')
		return hb_json_next(json);

	/* The processor foresees this loop on the usual keys, but has to wait for a vector. */
	char *stop = ++at;
	while ((uint8_t)*stop > '\\')
		stop++;
	if (*stop != '"')
		stop = hb_json_string_stop(stop);
	if (*stop != '"')
		return hb_json_next(json);
	json->text = at;
	json->len = (size_t)(stop - at);
	json->has_escapes = false;
	json->after_key = true;
	json->in->at = stop + 1;
	return HB_JSON_KEY;
}

HB_JSON_INLINE bool hb_json_ends_member(char *at)
{
	return *at == ',' || *hb_json_skip_blanks(at) == '}';
}

HB_JSON_INLINE enum hb_json_token hb_json_enter_object(struct hb_json *json, char *brace)
{
	if (json->depth == HB_JSON_MAX_DEPTH)
		return hb_json_next(json);
	json->in_object[++json->depth] = true;
	json->after_key = json->after_value = false;
	json->in->at = brace + 1;
	return HB_JSON_OBJECT;
}

/* Only straight after a key. */
HB_JSON_INLINE enum hb_json_token hb_json_next_value(struct hb_json *json)
{
	char *at = json->in->at;

	if (*at != ':')
		return hb_json_next(json);
	at++;
	if (*at == ' ')
		at++;

	enum hb_json_token token = HB_JSON_STRING;
	bool has_escapes = false;
	char *stop;
	char *after;

	if (*at == '"') {
		stop = hb_json_string_stop(++at);
		for (; *stop == '\\' && stop[1]; has_escapes = true)
			stop = hb_json_string_stop(stop + 2);
		if (*stop != '"')
			return hb_json_next(json);
		after = stop + 1;
	} else if (*at == '{') {
		return hb_json_enter_object(json, at);
	} else {
		token = HB_JSON_BARE;
		after = stop = hb_json_number_stop(at + (*at == '-'));
		if (stop == at)
			return hb_json_next(json);
	}
	if (!hb_json_ends_member(after))
		return hb_json_next(json);
	json->text = at;
	json->len = (size_t)(stop - at);
	json->has_escapes = has_escapes;
	json->after_key = false;
	json->after_value = true;
	json->in->at = after;
	return token;
}

/* Only in an array. */
HB_JSON_INLINE enum hb_json_token hb_json_next_item(struct hb_json *json)
{
	char *at = json->in->at;

	if (json->status < 0 || !json->after_value || *at != ',')
		return hb_json_next(json);
	at = hb_json_skip_blanks(at + 1);
	return *at == '{' ? hb_json_enter_object(json, at) : hb_json_next(json);
}

/* Passes over the numbers and plain strings at the start or in the middle of an open array. */
HB_JSON_INLINE void hb_json_skip_items(struct hb_json *json)
{
	for (char *at = json->in->at; !json->after_value || *at++ == ',';) {
		char *start = at = hb_json_skip_blanks(at);

		if (*at == '"') {
			at = hb_json_string_stop(at + 1);
			if (*at++ != '"')
				return;
		} else {
			at = hb_json_number_stop_plain(at);
		}
		if (at == start || (*at != ',' && *hb_json_skip_blanks(at) != ']'))
			return;
		json->in->at = at;
		json->after_value = true;
	}
}

/* As hb_json_text(). */
HB_JSON_INLINE struct hb_str hb_json_quick_text(struct hb_json *json)
{
	return json->has_escapes ? hb_json_text(json) : (struct hb_str){ json->text, json->len };
}

/* Passes over the value of the key that was just read. Returns json->status. */
HB_JSON_INLINE int hb_json_skip_value(struct hb_json *json)
{
	enum hb_json_token token = hb_json_next_value(json);

	return token == HB_JSON_STRING || token == HB_JSON_BARE ? 0 : hb_json_skip(json, token);
}

/* As hb_json_scalar(), straight after a key. */
HB_JSON_INLINE bool hb_json_scalar_value(struct hb_json *json, struct hb_str *out)
{
	enum hb_json_token token = hb_json_next_value(json);

	if (token != HB_JSON_STRING && token != HB_JSON_BARE) {
		hb_json_skip(json, token);
		return false;
	}
	*out = hb_json_quick_text(json);
	return token == HB_JSON_STRING || !hb_str_is(*out, "null");
}
