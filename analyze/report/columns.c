#include "analyze/report/columns.h"
#include "core/text.h"

#include <stdlib.h>

#define CLOSING_MARKS "，。、；：！？）"

/* A byte that is no UTF-8 counts as a character. */
static size_t length_of(const char *character)
{
	size_t len = hb_utf8_len(character);

	return len > 0 ? len : 1;
}

static uint32_t code_of(const char *character)
{
	size_t len = length_of(character);
	uint32_t code = (uint8_t)character[0] & (len == 1 ? 0xffu : 0x7fu >> len);

	for (size_t i = 1; i < len; i++)
		code = code << 6 | ((uint8_t)character[i] & 0x3f);
	return code;
}

static bool is_wide(const char *character)
{
	static const uint32_t blocks[][2] = {
		{ 0x1100, 0x115f }, { 0x2e80, 0xa4cf }, { 0xac00, 0xd7a3 }, { 0xf900, 0xfaff },
		{ 0xfe30, 0xfe6f }, { 0xff01, 0xff60 }, { 0xffe0, 0xffe6 }, { 0x20000, 0x3fffd },
	};
	uint32_t code = code_of(character);

	for (size_t i = 0; i < HB_COUNT(blocks) && code >= blocks[i][0]; i++) {
		if (code <= blocks[i][1])
			return true;
	}
	return false;
}

bool hb_is_han(const char *text)
{
	return code_of(text) >= 0x3400 && code_of(text) <= 0x9fff;
}

int hb_columns(const char *text)
{
	int columns = 0;

	for (; *text; text += length_of(text))
		columns += 1 + is_wide(text);
	return columns;
}

int hb_padded_width(int columns, const char *text)
{
	int width = abs(columns) + (int)strlen(text) - hb_columns(text);

	return columns < 0 ? -width : width;
}

size_t hb_fit(const char *text, int columns)
{
	size_t len = 0;

	while (text[len] && (columns -= 1 + is_wide(text + len)) >= 0)
		len += length_of(text + len);
	return len;
}

static bool is_among(const char *character, const char *marks)
{
	return memmem(marks, strlen(marks), character, length_of(character));
}

/* Chinese breaks beside any character, but a line never starts with a mark that closes. */
static bool may_break_chinese(const char *before, const char *after)
{
	if (*after == ' ')
		return is_wide(before) || is_wide(after + 1);
	return *before != ' ' && (is_wide(before) || is_wide(after)) &&
	       !is_among(after, CLOSING_MARKS) && !is_among(before, "（");
}

size_t hb_break_line(const char *text, int columns)
{
	size_t fitting = hb_fit(text, columns);
	size_t last_chinese = 0;
	size_t last_clause = 0;

	if (!text[fitting])
		return fitting;
	for (size_t at = 0; at < fitting; at += length_of(text + at)) {
		size_t next = at + length_of(text + at);

		if (may_break_chinese(text + at, text + next)) {
			last_chinese = next;
			last_clause = is_among(text + at, CLOSING_MARKS) ? next : last_clause;
		}
	}
	/* Any other place may be inside a word. */
	if (last_clause > fitting * 2 / 3)
		return last_clause;
	/* This keeps a command, or a number and its unit, on one line. */
	if (last_chinese > fitting / 2)
		return last_chinese;

	const char *space = memrchr(text, ' ', fitting + 1);
	if (space)
		return (size_t)(space - text);
	return last_chinese > 0 ? last_chinese : strlen(text);
}
