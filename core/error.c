#include "core/error.h"
#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void hb_error_set(struct hb_error *err, const char *format, ...)
{
	/* A second buffer lets a caller wrap err->message in more context. */
	char raw[sizeof(err->message)];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	hb_text_escape(err->message, sizeof(err->message), raw, true);
}

static void add_line(struct hb_warnings *warnings, const char *text)
{
	HB_EACH(line, &warnings->lines) {
		if (strcmp(*line, text) == 0)
			return;
	}
	char *copy = strdup(text);
	if (copy && HB_PUSH(&warnings->lines, copy) < 0)
		free(copy);
}

void hb_warn(struct hb_warnings *warnings, const char *format, ...)
{
	char raw[1024];
	char safe[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	hb_text_escape(safe, sizeof(safe), raw, false);
	add_line(warnings, safe);
}

void hb_warnings_move(struct hb_warnings *from, struct hb_warnings *to)
{
	HB_EACH(line, &from->lines)
		add_line(to, *line);
	to->is_profile_incomplete |= from->is_profile_incomplete;
	hb_warnings_free(from);
}

void hb_warnings_free(struct hb_warnings *warnings)
{
	HB_EACH(line, &warnings->lines)
		free(*line);
	HB_VEC_FREE(&warnings->lines);
}
