/*
 * Forms describe messages. In one, a space stands for any run of spaces, '*' for any text, '$' for
 * the end of the line, and a name in braces for a value:
 *
 *   {pid} {rank} {local} {code} {_}   an integer; the last is dropped
 *   {host} {name}                     a word
 */
#pragma once
#include "core/limits.h"
#include "core/text.h"

#include <ctype.h>

/* No rank or pid is larger. A number that is comes from two lines run together. */
#define HB_MAX_LOG_ID HB_PID_LIMIT

/* What the form lacks is HB_UNKNOWN or empty. */
struct hb_captures {
	int64_t pid;
	int64_t rank;
	int64_t local_rank;
	int64_t code;
	struct hb_str host;
	struct hb_str name;
	const char *end;
};

/* Whether @text, which ends with a NUL, begins with @form. */
bool hb_form_match(const char *form, const char *text, struct hb_captures *out);

/* The same, where the first @nr_matched bytes are plain text that is known to match. */
bool hb_form_match_from(const char *form, const char *text, size_t nr_matched,
			struct hb_captures *out);

/* The longest stretch of @form that is plain text. */
struct hb_str hb_form_marker(const char *form);

/* Reads up to 18 digits and moves *@at past them. Gives HB_UNKNOWN for none, or more. */
static inline int64_t hb_take_number(const char **at)
{
	const char *start = *at;
	const char *end = start;
	uint64_t value = 0;

	for (; hb_is_digit(*end); end++)
		value = value * 10 + (uint64_t)(*end - '0');
	*at = end;
	return end == start || end - start > 18 ? HB_UNKNOWN : (int64_t)value;
}

/* The same in hexadecimal, with or without "0x". Gives 0 for none. */
static inline uint64_t hb_take_hex(const char **at)
{
	const char *end = *at + ((*at)[0] == '0' && (*at)[1] == 'x' ? 2 : 0);
	uint64_t value = 0;

	for (; isxdigit((unsigned char)*end); end++)
		value = value << 4 | (uint64_t)((*end & 0xf) + (*end >> 6) * 9);
	*at = end;
	return value;
}

/* The number that follows the first @key in @text, or HB_UNKNOWN. */
static inline int64_t hb_number_after(const char *text, const char *key)
{
	const char *at = hb_text_after(text, key);

	return at ? hb_take_number(&at) : HB_UNKNOWN;
}

/* @number if it can be a rank or a pid, or else HB_UNKNOWN. */
static inline int64_t hb_plausible_id(int64_t number)
{
	return number >= 0 && number <= HB_MAX_LOG_ID ? number : HB_UNKNOWN;
}
