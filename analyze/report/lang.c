/*
 * Only the English is ever a printf() format. A translation takes its arguments as pieces of the
 * finished English text, so no row can read an argument as the wrong type.
 */
#include "analyze/report/lang.h"
#include "analyze/report/columns.h"
#include "analyze/report/messages.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_ARGUMENTS 9
/* These two bound the work that a made-up summary can cause. */
#define MAX_NESTING 6
#define MAX_SENTENCES_IN_ROW 5

struct arguments {
	struct hb_str items[MAX_ARGUMENTS];
	size_t nr;
};

static const struct hb_message *find_in(const struct hb_message *row, const char *english)
{
	while (row->english && strcmp(row->english, english) != 0)
		row++;
	return row->english ? row : NULL;
}

static const struct hb_message *find(enum hb_lang lang, const char *english)
{
	if (lang == HB_ENGLISH)
		return NULL;

	const struct hb_message *row = find_in(hb_printed_messages, english);
	return row ? row : find_in(hb_stored_messages, english);
}

static bool is_conversion(const char *format)
{
	return format[0] == '%' && format[1] != '%';
}

/* The letter that ends the conversion at @format. */
static const char *letter_of(const char *format)
{
	return format + 1 + strspn(format + 1, "-+#0123456789.*hlz");
}

static const char *last_character(const char *text)
{
	const char *last = text + strlen(text);

	while (last > text && (*--last & 0xc0) == 0x80)
		continue;
	return last;
}

/* Cuts what does not fit, between two characters. */
static void append(struct hb_sentence *out, struct hb_str piece)
{
	size_t used = strlen(out->text);
	size_t room = sizeof(out->text) - used - 1;
	size_t len = piece.len < room ? piece.len : room;

	if (len == 0)
		return;
	memcpy(out->text + used, piece.text, len);
	out->text[used + len] = '\0';
	if (len < piece.len)
		out->text[last_character(out->text) - out->text] = '\0';
}

/* An argument may be in either script, so a row cannot hold the space that goes between them. */
static void append_spaced(struct hb_sentence *out, struct hb_str piece)
{
	const char *last = last_character(out->text);

	if (piece.len == 0)
		return;
	if ((hb_is_han(last) && isgraph((unsigned char)*piece.text)) ||
	    (isgraph((unsigned char)*last) && hb_is_han(piece.text)))
		append(out, hb_str_of(" "));
	append(out, piece);
}

static void append_sentence(struct hb_sentence *out, struct hb_str sentence)
{
	if (out->text[0] && sentence.len > 0 && hb_columns(last_character(out->text)) == 1)
		append(out, hb_str_of(" "));
	append(out, sentence);
}

static bool retell(struct hb_sentence *out, struct hb_str english, int nesting_left);

/* Returns false if an argument that has to be a message is none. */
static bool fill(struct hb_sentence *out, const char *chinese, const struct arguments *arguments,
		 int nesting_left)
{
	for (const char *at = chinese; *at;) {
		struct hb_str words = { at, strcspn(at, "{") };

		append_spaced(out, words);
		at += words.len;
		if (!*at)
			break;

		bool must_be_message = at[1] == '+';
		bool may_be_message = at[1] == '*' || must_be_message;
		size_t index = (size_t)(at[1 + may_be_message] - '1');
		struct hb_sentence part = { "" };

		at += strlen("{1}") + may_be_message;
		if (index >= arguments->nr)
			continue;
		if (!may_be_message || nesting_left == 0)
			append(&part, arguments->items[index]);
		else if (!retell(&part, arguments->items[index], nesting_left - 1) &&
			 must_be_message)
			return false;
		append_spaced(out, hb_str_of(part.text));
	}
	return true;
}

/* How much of @english came from @format up to @end. */
static size_t length_up_to(const char *english, const char *format, const char *end, va_list args)
{
	struct hb_sentence head = { "" };
	va_list copy;

	append(&head, (struct hb_str){ format, (size_t)(end - format) });
	va_copy(copy, args);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* the start of a format that was checked */
	int len = vsnprintf(NULL, 0, head.text, copy);
#pragma GCC diagnostic pop
	va_end(copy);
	return strnlen(english, (size_t)hb_max(len, 0));
}

struct hb_sentence hb_vtr(enum hb_lang lang, const char *format, va_list args)
{
	const struct hb_message *row = find(lang, format);
	struct arguments arguments = { .nr = 0 };
	struct hb_sentence english;
	va_list copy;

	va_copy(copy, args);
	vsnprintf(english.text, sizeof(english.text), format, copy);
	va_end(copy);
	if (!row)
		return english;
	for (const char *at = strchr(format, '%'); at && arguments.nr < MAX_ARGUMENTS;
	     at = strchr(letter_of(at) + 1, '%')) {
		if (!is_conversion(at))
			continue;

		size_t start = length_up_to(english.text, format, at, args);
		size_t end = length_up_to(english.text, format, letter_of(at) + 1, args);

		arguments.items[arguments.nr++] =
			(struct hb_str){ english.text + start, end - start };
	}

	struct hb_sentence chinese = { "" };
	fill(&chinese, row->chinese, &arguments, 0);
	return chinese;
}

struct hb_sentence hb_tr(enum hb_lang lang, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct hb_sentence sentence = hb_vtr(lang, format, args);
	va_end(args);
	return sentence;
}

const char *hb_word(enum hb_lang lang, const char *english)
{
	const struct hb_message *row = find(lang, english);

	return row ? row->chinese : english;
}

static const char *skip_number(const char *at, const char *end, char letter)
{
	const char *digits = at + (at < end && *at == '-');
	const char *next = digits;

	while (next < end &&
	       (isdigit((unsigned char)*next) || (letter == 'f' && *next == '.' && next + 1 < end &&
						  isdigit((unsigned char)next[1]))))
		next++;
	return next > digits ? next : NULL;
}

/* Matches @format up to its next %s, or its end. Returns how far that is in the text, or NULL. */
static const char *match_part(const char **format, const char *at, const char *end,
			      struct arguments *arguments)
{
	while (**format && !(is_conversion(*format) && *letter_of(*format) == 's')) {
		if (is_conversion(*format)) {
			const char *next = skip_number(at, end, *letter_of(*format));

			if (!next || arguments->nr == MAX_ARGUMENTS)
				return NULL;
			arguments->items[arguments->nr++] =
				(struct hb_str){ at, (size_t)(next - at) };
			*format = letter_of(*format) + 1;
			at = next;
		} else if (at < end && *at == **format) {
			*format += **format == '%' ? 2 : 1;
			at++;
		} else {
			return NULL;
		}
	}
	return at;
}

/* Whether @format can have printed @text. Each %s takes as little as it can. */
static bool match(const char *format, struct hb_str text, struct arguments *arguments)
{
	const char *end = text.text + text.len;

	arguments->nr = 0;
	const char *at = match_part(&format, text.text, end, arguments);
	while (at && *format && arguments->nr < MAX_ARGUMENTS) {
		const char *part = letter_of(format) + 1;
		const char *start = at;
		size_t index = arguments->nr;

		at = NULL;
		for (size_t len = 0; !at && len <= (size_t)(end - start); len++) {
			arguments->items[index] = (struct hb_str){ start, len };
			arguments->nr = index + 1;
			format = part;
			at = match_part(&format, start + len, end, arguments);
			if (!*format && at != end)
				at = NULL;
		}
	}
	return at == end && !*format;
}

static const char *end_of_sentence(const char *at, const char *end)
{
	const char *stop = memmem(at, (size_t)(end - at), ". ", 2);

	return stop ? stop + 1 : end;
}

static bool has_full_stop(struct hb_str text)
{
	return text.len > 0 && memmem(text.text, text.len, ". ", 2);
}

/* The row for as few of the first sentences of @text as have one. Cuts @text to those. */
static const struct hb_message *recognise(struct hb_str *text, struct arguments *arguments)
{
	const char *end = text->text + text->len;
	const char *stop = text->text;

	for (int nr = 0; nr < MAX_SENTENCES_IN_ROW && stop < end; nr++) {
		stop = end_of_sentence(stop, end);
		text->len = (size_t)(stop - text->text);
		for (const struct hb_message *row = hb_stored_messages; row->english; row++) {
			/* A last argument can hold sentences of its own, and a first one cannot. */
			if ((stop == end || !hb_ends_with(row->english, "%s")) &&
			    match(row->english, *text, arguments) &&
			    !(hb_starts_with(row->english, "%s") &&
			      has_full_stop(arguments->items[0])))
				return row;
		}
	}
	text->len = (size_t)(end_of_sentence(text->text, end) - text->text);
	return NULL;
}

/* Returns whether all of it had rows. */
static bool retell(struct hb_sentence *out, struct hb_str english, int nesting_left)
{
	bool is_whole = true;

	for (size_t done = 0; done < english.len;) {
		struct hb_str next = { english.text + done, english.len - done };
		struct arguments arguments = { .nr = 0 };
		const struct hb_message *row = recognise(&next, &arguments);
		struct hb_sentence chinese = { "" };
		bool is_told = row && fill(&chinese, row->chinese, &arguments, nesting_left);

		append_sentence(out, is_told ? hb_str_of(chinese.text) : next);
		is_whole &= is_told;
		done += next.len + strlen(" ");
	}
	return is_whole;
}

struct hb_sentence hb_retell(enum hb_lang lang, const char *english)
{
	struct hb_sentence stored = { "" };
	struct hb_sentence retold = { "" };

	append(&stored, hb_str_of(english ? english : ""));
	if (lang == HB_ENGLISH)
		return stored;
	retell(&retold, hb_str_of(stored.text), MAX_NESTING);
	return retold;
}

struct hb_sentence hb_join(const char *first, const char *second)
{
	struct hb_sentence both = { "" };

	append(&both, hb_str_of(first));
	append_sentence(&both, hb_str_of(second));
	return both;
}

struct hb_sentence hb_add_item(enum hb_lang lang, const char *list, const char *item)
{
	return *list ? hb_tr(lang, "%s, %s", list, item) : hb_tr(lang, "%s", item);
}

const char *hb_lang_tag(enum hb_lang lang)
{
	return lang == HB_CHINESE ? "zh-CN" : "en";
}
