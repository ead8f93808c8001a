#include "convert/read/logs/form.h"

/* How far a '*' reaches, which bounds the work on a line of megabytes. */
#define MAX_SKIP_BYTES 400
#define MAX_WORD_BYTES 128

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

bool hb_form_match_from(const char *form, const char *text, size_t nr_matched,
			struct hb_captures *out)
{
	/* The last may be a space, which stands for more. */
	return hb_form_match(form + nr_matched - 1, text + nr_matched - 1, out);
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
