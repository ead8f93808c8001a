#include "core/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

bool hb_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text);
	size_t suffix_len = strlen(suffix);

	return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

static bool append_digit(int64_t *value, int digit)
{
	return !__builtin_mul_overflow(*value, 10, value) &&
	       !__builtin_add_overflow(*value, digit, value);
}

bool hb_parse_integer(struct hb_str str, int64_t *out)
{
	bool negative = str.len > 0 && str.text[0] == '-';
	int64_t value = 0;

	if (str.len == (size_t)negative)
		return false;
	for (size_t i = negative; i < str.len; i++) {
		if (!hb_is_digit(str.text[i]) || !append_digit(&value, str.text[i] - '0'))
			return false;
	}
	*out = negative ? -value : value;
	return true;
}

int64_t hb_number_at(const char *text)
{
	int64_t number;

	return hb_parse_integer(hb_digits_at(text), &number) ? number : HB_UNKNOWN;
}

/* Parses "", "e-05" or "E+3". */
static bool parse_exponent(const char *at, const char *end, int64_t *exponent)
{
	*exponent = 0;
	if (at == end)
		return true;
	if (*at != 'e' && *at != 'E')
		return false;
	at++;
	if (at < end && *at == '+')
		at++;
	return hb_parse_integer((struct hb_str){ at, (size_t)(end - at) }, exponent) &&
	       *exponent > -1000 && *exponent < 1000;
}

bool hb_parse_decimal(struct hb_str str, int scale, int64_t *out)
{
	if (str.len == 0)
		return false;

	const char *end = str.text + str.len;
	bool negative = str.text[0] == '-';
	const char *digits = str.text + negative;
	const char *at = digits;

	while (at < end && hb_is_digit(*at))
		at++;
	int64_t nr_whole = at - digits;
	bool has_point = at < end && *at == '.';
	at += has_point;
	while (at < end && hb_is_digit(*at))
		at++;

	int64_t exponent;
	if (at - digits == has_point || !parse_exponent(at, end, &exponent))
		return false;

	/* Take the digits left of the shifted point; the next one rounds. */
	int64_t wanted = nr_whole + scale + exponent;
	int64_t value = 0;
	for (int64_t i = 0; i <= wanted; i++) {
		digits += digits < at && *digits == '.';
		int digit = digits < at ? *digits++ - '0' : 0;

		if (i < wanted ? !append_digit(&value, digit)
			       : __builtin_add_overflow(value, digit >= 5, &value))
			return false;
	}
	*out = negative ? -value : value;
	return true;
}

size_t hb_utf8_put(char *out, uint32_t code)
{
	static const unsigned char leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t nr_tails = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	out[0] = (char)(leads[nr_tails] | code >> 6 * nr_tails);
	for (size_t i = 1; i <= nr_tails; i++)
		out[i] = (char)(0x80 | (code >> 6 * (nr_tails - i) & 0x3f));
	return nr_tails + 1;
}

size_t hb_utf8_len(const char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7fu >> len);
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < smallest[len] || code > 0x10ffff || is_surrogate ? 0 : len;
}

/* C0, DEL and C1, on which a terminal acts, and the marks that make it reorder a line. */
static bool is_control(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] == 0xe2)
		return (bytes[1] == 0x80 && bytes[2] >= 0xaa && bytes[2] <= 0xae) ||
		       (bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9);
	return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

/* Returns what did not fit. */
static const char *escape(char *out, size_t size, const char *text, bool keep_newlines)
{
	size_t used = 0;

	while (*text && used + sizeof("\\xNN") <= size) {
		size_t len = hb_utf8_len(text);

		if (len == 0 || (is_control(text) && !(keep_newlines && *text == '\n'))) {
			used += (size_t)snprintf(out + used, size - used, "\\x%02x",
						 (uint8_t)*text++);
		} else {
			memcpy(out + used, text, len);
			used += len;
			text += len;
		}
	}
	out[used] = '\0';
	return text;
}

void hb_text_escape(char *out, size_t size, const char *text, bool keep_newlines)
{
	escape(out, size, text, keep_newlines);
}

#define PRINTABLE_BYTES 72

struct hb_label hb_printable(const char *name)
{
	struct hb_label label;

	if (*escape(label.text, PRINTABLE_BYTES, name, false))
		memcpy(label.text + strlen(label.text), "...", sizeof("..."));
	return label;
}

struct hb_label hb_printable_path(const char *path)
{
	struct hb_label label;
	const char *kept = path;

	while (*escape(label.text, PRINTABLE_BYTES, kept, false))
		kept += hb_max((int64_t)hb_utf8_len(kept), 1);
	return kept == path ? label : hb_label_of("...%s", label.text);
}

struct hb_label hb_duration(int64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct hb_label label;
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < HB_COUNT(units); unit++)
		value /= 1000;

	int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	snprintf(label.text, sizeof(label.text), "%.*f %s", decimals, value, units[unit]);
	return label;
}

struct hb_label hb_seconds(int64_t ns)
{
	struct hb_label label;
	uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;

	snprintf(label.text, sizeof(label.text), "%s%" PRIu64 ".%09" PRIu64, ns < 0 ? "-" : "",
		 size / HB_NS_PER_S, size % HB_NS_PER_S);
	return label;
}

struct hb_label hb_millionths(int64_t millionths)
{
	return hb_label_of("%" PRId64 ".%06" PRId64, millionths / 1000000, millionths % 1000000);
}

struct hb_label hb_rounded(int64_t millionths)
{
	int nr_decimals = 0;

	for (int64_t limit = 99950000; millionths > 0 && millionths < limit && nr_decimals < 6;
	     limit /= 10)
		nr_decimals++;
	return hb_label_of("%.*f", nr_decimals, (double)millionths / 1e6);
}

struct hb_label hb_percent(int64_t part, int64_t whole)
{
	struct hb_label label;

	snprintf(label.text, sizeof(label.text), "%.1f%%",
		 whole > 0 ? 100.0 * (double)part / (double)whole : 0.0);
	return label;
}

struct hb_label hb_label_of(const char *format, ...)
{
	struct hb_label label;
	va_list args;

	va_start(args, format);
	int len = vsnprintf(label.text, sizeof(label.text), format, args);
	va_end(args);
	if (len >= (int)sizeof(label.text)) {
		size_t end = sizeof(label.text) - sizeof("...");

		while (end > 0 && (label.text[end] & 0xc0) == 0x80)
			end--;
		memcpy(label.text + end, "...", sizeof("..."));
	}
	return label;
}

bool hb_matches_any(const char *const *patterns, const char *name)
{
	for (; *patterns; patterns++) {
		char first = **patterns;

		/* Blame asks this at every hop, and most patterns fail at their first letter. */
		if ((first == *name || first == '*' || first == '?' || first == '[' ||
		     first == '\\') &&
		    fnmatch(*patterns, name, 0) == 0)
			return true;
	}
	return false;
}
