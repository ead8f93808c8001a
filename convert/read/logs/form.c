#include "convert/read/logs/form.h"

#include <ctype.h>

/* How far a '*' reaches, which bounds the work on a line of megabytes. */
#define MAX_SKIP_BYTES 400
#define MAX_WORD_BYTES 128

int64_t hb_take_number(const char **at)
{
	const char *start = *at;
	uint64_t value = 0;

	for (; hb_is_digit(**at); (*at)++)
		value = value * 10 + (uint64_t)(**at - '0');
	return *at == start || *at - start > 18 ? HB_UNKNOWN : (int64_t)value;
}

uint64_t hb_take_hex(const char **at)
{
	uint64_t value = 0;

	if ((*at)[0] == '0' && (*at)[1] == 'x')
		*at += 2;
	for (; isxdigit((unsigned char)**at); (*at)++)
		value = value << 4 | (uint64_t)((**at & 0xf) + (**at > '9' ? 9 : 0));
	return value;
}

/* @stop is what the form has next. A word may hold it, as a PCI address holds colons. */
static bool take_word(const char **at, char stop, struct hb_str *word)
{
	size_t len = 0;

	while (len < MAX_WORD_BYTES && !strchr(" ,;<>[]()'\"", (*at)[len]))
		len++;
	while (len > 0 && ((*at)[len - 1] == ':' || (*at)[len - 1] == '.'))
		len--;
	if (stop == '%' || stop == '/') {
		const char *inside = memchr(*at, stop, len);

		len = inside ? (size_t)(inside - *at) : len;
	}
	*word = (struct hb_str){ *at, len };
	*at += len;
	return len > 0;
}

static bool take_id(const char **at, int64_t *id)
{
	*id = hb_plausible_id(hb_take_number(at));
	return *id != HB_UNKNOWN;
}

static bool take_value(const char *name, const char **at, struct hb_captures *out)
{
	char stop = strchr(name, '}')[1];

	if (hb_starts_with(name, "host}"))
		return take_word(at, stop, &out->host);
	if (hb_starts_with(name, "name}"))
		return take_word(at, stop, &out->name);
	if (hb_starts_with(name, "pid}"))
		return take_id(at, &out->pid);
	if (hb_starts_with(name, "rank}"))
		return take_id(at, &out->rank);
	if (hb_starts_with(name, "local}"))
		return take_id(at, &out->local_rank);

	bool is_negative = **at == '-';
	*at += is_negative;

	int64_t number = hb_take_number(at);
	if (number != HB_UNKNOWN && hb_starts_with(name, "code}"))
		out->code = is_negative ? -number : number;
	return number != HB_UNKNOWN;
}

static bool match(const char *form, const char *at, struct hb_captures *out);

static bool match_later(const char *form, const char *at, struct hb_captures *out)
{
	for (int skipped = 0; skipped < MAX_SKIP_BYTES && at[skipped]; skipped++) {
		if (at[skipped] == *form && match(form, at + skipped, out))
			return true;
	}
	return false;
}

static bool match(const char *form, const char *at, struct hb_captures *out)
{
	for (; *form; form++) {
		if (*form == '*')
			return match_later(form + 1, at, out);
		if (*form == '$') {
			if (at[strspn(at, " .!")])
				return false;
		} else if (*form == '{') {
			if (!take_value(form + 1, &at, out))
				return false;
			form = strchr(form, '}');
		} else if (*form != *at++) {
			return false;
		} else if (*form == ' ') {
			while (*at == ' ')
				at++;
		}
	}
	out->end = at;
	return true;
}

bool hb_form_match(const char *form, const char *text, struct hb_captures *out)
{
	*out = (struct hb_captures){
		.pid = HB_UNKNOWN, .rank = HB_UNKNOWN, .local_rank = HB_UNKNOWN, .code = HB_UNKNOWN
	};
	return match(form, text, out);
}

struct hb_str hb_form_marker(const char *form)
{
	struct hb_str longest = { form, 0 };

	while (*form) {
		size_t len = strcspn(form, "*${");

		if (len > longest.len)
			longest = (struct hb_str){ form, len };
		form += len;
		if (*form == '{')
			form = strchr(form, '}');
		form += *form != '\0';
	}
	return longest;
}
