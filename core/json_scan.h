/*
 * The tokenizer's inner loops. They stop at a NUL, and read up to 15 bytes past where they stop,
 * which an hb_input allows. Each has a plain twin, for other processors and for tests.
 */
#pragma once
#include "core/text.h"

#include <endian.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__ARM_NEON) && __BYTE_ORDER == __LITTLE_ENDIAN
#include <arm_neon.h>
#define HB_JSON_NEON
#endif

static inline bool hb_json_is_blank(char c)
{
	return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline char *hb_json_skip_blanks(char *at)
{
	while ((uint8_t)*at <= ' ' && hb_json_is_blank(*at))
		at++;
	return at;
}

/* The first quote, backslash or NUL. */
static inline char *hb_json_string_stop_plain(char *at)
{
	while (*at != '"' && *at != '\\' && *at)
		at++;
	return at;
}

/* The first byte that is no digit and no point. */
static inline char *hb_json_number_stop_plain(char *at)
{
	while ((*at >= '0' && *at <= '9') || *at == '.')
		at++;
	return at;
}

#if defined(__SSE2__) || defined(HB_JSON_NEON)
typedef uint8_t hb_json_bytes __attribute__((vector_size(16)));

/* Moves *@at to the first byte that is set in @hits, or else past them all. */
static inline bool hb_json_go_to_hit(char **at, hb_json_bytes hits)
{
#ifdef HB_JSON_NEON
	/* NEON has no mask of one bit a byte, but narrowing gives four. */
	const unsigned bits_per_byte = 4;
	uint64_t mask = vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16((uint16x8_t)hits, 4)), 0);
#else
	const unsigned bits_per_byte = 1;
	uint64_t mask = (unsigned)_mm_movemask_epi8((__m128i)hits);
#endif

	*at += mask ? (unsigned)__builtin_ctzll(mask) / bits_per_byte : sizeof(hits);
	return mask != 0;
}

static inline char *hb_json_string_stop(char *at)
{
	hb_json_bytes bytes;

	do
		memcpy(&bytes, at, sizeof(bytes));
	while (!hb_json_go_to_hit(
		&at, (hb_json_bytes)((bytes == '"') | (bytes == '\\') | (bytes == 0))));
	return at;
}

static inline char *hb_json_number_stop(char *at)
{
	hb_json_bytes bytes;

	do
		memcpy(&bytes, at, sizeof(bytes));
	while (!hb_json_go_to_hit(&at, (hb_json_bytes)((bytes - '0' > 9) & (bytes != '.'))));
	return at;
}
#else
#define hb_json_string_stop hb_json_string_stop_plain
#define hb_json_number_stop hb_json_number_stop_plain
#endif

/* For an @exponent up to 8. */
static inline uint64_t hb_json_power_of_ten(size_t exponent)
{
	static const uint32_t powers[] = { 1,	   10,	    100,      1000,	10000,
					   100000, 1000000, 10000000, 100000000 };

	return powers[exponent];
}

/* Appends the digits at @at to *@value, eight at a time. Over 19 of them wrap around. */
static inline const char *hb_json_take_digits(const char *at, uint64_t *value)
{
	const uint64_t each = UINT64_C(0x0101010101010101);
	size_t nr;

	do {
		uint64_t word;

		memcpy(&word, at, sizeof(word));
		word = le64toh(word) ^ each * '0';

		uint64_t over_nine = (word | (word + each * (0x7f - 9))) & each * 0x80;
		nr = over_nine ? (size_t)__builtin_ctzll(over_nine) / 8 : sizeof(word);
		if (nr == 0)
			break;
		/* Zeros in front, then neighbours join into pairs, fours and the eight. */
		word <<= 8 * (sizeof(word) - nr);
		word = (word * (10 << 8 | 1)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
		word = (word * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000ffff0000ffff);
		word = (word * (UINT64_C(10000) << 32 | 1)) >> 32;
		*value = *value * hb_json_power_of_ten(nr) + word;
		at += nr;
	} while (nr == sizeof(uint64_t));
	return at;
}

/* As hb_parse_decimal(), for the text of a token and a @scale from 0 to 8. */
static inline __attribute__((always_inline)) bool hb_json_decimal(struct hb_str token, int scale,
								  int64_t *out)
{
	const int max_digits = 19;
	const char *end = token.text + token.len;
	uint64_t value = 0;
	const char *point = hb_json_take_digits(token.text, &value);
	const char *at = point;
	int64_t nr_decimals = 0;

	if (scale > 0 && *point == '.') {
		at = hb_json_take_digits(point + 1, &value);
		nr_decimals = at - point - 1;
	}
	if (at == end && point > token.text && point - token.text + scale <= max_digits &&
	    nr_decimals <= scale) {
		value *= hb_json_power_of_ten((size_t)(scale - nr_decimals));
		if (value <= INT64_MAX) {
			*out = (int64_t)value;
			return true;
		}
	}
	return hb_parse_decimal(token, scale, out);
}
