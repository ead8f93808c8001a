/*
 * Pieces of a NUL-terminated line of ftrace text. The hb_take*() functions advance *@at past what
 * they match, and leave it alone otherwise.
 */
#pragma once
#include "core/text.h"

static inline bool hb_is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline const char *hb_skip_blanks(const char *at)
{
	while (hb_is_blank(*at))
		at++;
	return at;
}

/* With a literal @text this becomes a row of comparisons, which beats a call to strncmp(). */
static inline __attribute__((always_inline)) bool hb_take(const char **at, const char *text)
{
	size_t len = strlen(text);

#pragma GCC unroll 16
	for (size_t i = 0; i < len; i++) {
		if ((*at)[i] != text[i])
			return false;
	}
	*at += len;
	return true;
}

/* A decimal. Some printers show -1 as 4294967295. */
static inline bool hb_take_int(const char **at, int32_t *out)
{
	bool negative = **at == '-';
	const char *end = *at + negative;
	int64_t value = 0;

	if (!hb_is_digit(*end))
		return false;
	for (; hb_is_digit(*end); end++) {
		value = value * 10 + (*end - '0');
		if (value > UINT32_MAX)
			return false;
	}
	*out = (int32_t)(uint32_t)(negative ? -value : value);
	*at = end;
	return true;
}
