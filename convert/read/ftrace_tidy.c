#include "convert/read/ftrace_tidy.h"
#include "core/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

/* A thread's name may hold these bytes too, so look for them where a name would not put them. */
static bool needs_tidying(const char *line, size_t len)
{
	if (memchr(line, '\033', len) &&
	    (hb_ends_with(line, "\033[0m") || strstr(line, "\033[m\033[K")))
		return true;
	return memchr(line, NO_BREAK_SPACE[0], len) && strstr(line, "]" NO_BREAK_SPACE);
}

/* The length of the colour code at @at, or 0. */
static size_t colour_len(const char *at)
{
	if (!hb_starts_with(at, "\033["))
		return 0;

	size_t len = 2 + strspn(at + 2, "0123456789;");
	return at[len] == 'm' || at[len] == 'K' ? len + 1 : 0;
}

size_t hb_ftrace_tidy(char *line, size_t len)
{
	char *to = line;

	if (!needs_tidying(line, len))
		return len;
	for (const char *from = line; *from;) {
		size_t skipped = colour_len(from);

		if (skipped > 0) {
			from += skipped;
		} else if (hb_starts_with(from, NO_BREAK_SPACE)) {
			*to++ = ' ';
			from += strlen(NO_BREAK_SPACE);
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
	return (size_t)(to - line);
}
