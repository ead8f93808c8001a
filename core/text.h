/* Parsing and printing of numbers, and keeping other programs' text harmless. */
#pragma once
#include "core/base.h"

#include <string.h>

/* Bytes owned by someone else, with no terminator. */
struct hb_str {
	const char *text;
	size_t len;
};

static inline struct hb_str hb_str_of(const char *text)
{
	return (struct hb_str){ text, strlen(text) };
}

static inline bool hb_str_is(struct hb_str str, const char *text)
{
	return str.len == strlen(text) && memcmp(str.text, text, str.len) == 0;
}

static inline bool hb_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Moves *@rest past @prefix, if it begins with that. */
static inline bool hb_str_take(struct hb_str *rest, const char *prefix)
{
	size_t len = strlen(prefix);

	if (rest->len < len || memcmp(rest->text, prefix, len) != 0)
		return false;
	*rest = (struct hb_str){ rest->text + len, rest->len - len };
	return true;
}

/* What follows the first @key in @text, or NULL. */
static inline const char *hb_text_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? found + strlen(key) : NULL;
}

static inline bool hb_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* The digits that @text begins with, which may be none. */
static inline struct hb_str hb_digits_at(const char *text)
{
	return (struct hb_str){ text, strspn(text, "0123456789") };
}

bool hb_ends_with(const char *text, const char *suffix);

/* @patterns are as for the shell, and end with NULL. */
bool hb_matches_any(const char *const *patterns, const char *name);

/*
 * Parses a decimal such as "-12.5" or "1e-05", times 10^@scale, rounded to the nearest integer.
 * Exact, where a double would lose the nanoseconds of an epoch time. Returns false unless all of
 * @str is a number that fits.
 */
bool hb_parse_decimal(struct hb_str str, int scale, int64_t *out);

/* As hb_parse_decimal(), but takes only an optional '-' and digits. */
bool hb_parse_integer(struct hb_str str, int64_t *out);

/* The value of hb_digits_at(@text), or HB_UNKNOWN. */
int64_t hb_number_at(const char *text);

/* Writes the code point @code, in up to four bytes. Returns their number. */
size_t hb_utf8_put(char *out, uint32_t code);

/* The length of the valid UTF-8 character at @text, or 0. @text is NUL-terminated. */
size_t hb_utf8_len(const char *text);

/* Copies @text, cut to @size, with control characters and invalid UTF-8 written as \xNN. */
void hb_text_escape(char *out, size_t size, const char *text, bool keep_newlines);

/* A short string returned by value, to use in a printf() call: hb_duration(ns).text */
struct hb_label {
	char text[128];
};

/* Cuts what does not fit, between two characters. */
struct hb_label hb_label_of(const char *format, ...) HB_PRINTF(1, 2);
/* Three significant digits and a unit: "92.8 ms". */
struct hb_label hb_duration(int64_t ns);
/* Every digit: "645.937820000". */
struct hb_label hb_seconds(int64_t ns);
/* A count of millionths, not negative, with every digit: "25.705620". */
struct hb_label hb_millionths(int64_t millionths);
/* The same to three significant digits, or to a whole number: "25.7". */
struct hb_label hb_rounded(int64_t millionths);
/* "18.2%" */
struct hb_label hb_percent(int64_t part, int64_t whole);
/* A name from an input, escaped for a terminal and shortened with "..." if it is long. */
struct hb_label hb_printable(const char *name);
/* The same, but it keeps the end, which names the file. */
struct hb_label hb_printable_path(const char *path);
