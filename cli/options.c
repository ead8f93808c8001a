#include "cli/options.h"
#include "cli/cli.h"
#include "core/text.h"

#include <ctype.h>

#define MAX_WORD_BYTES 32

static int fold(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

/* Letters added, dropped, changed, or swapped with a neighbour. */
static int64_t count_edits(struct hb_str from, struct hb_str to)
{
	int64_t edits[MAX_WORD_BYTES + 1][MAX_WORD_BYTES + 1] = { 0 };

	for (size_t i = 0; i <= from.len; i++) {
		for (size_t j = 0; j <= to.len; j++) {
			if (i == 0 || j == 0) {
				edits[i][j] = (int64_t)(i + j);
				continue;
			}

			int ours = fold(from.text[i - 1]);
			int theirs = fold(to.text[j - 1]);
			int64_t least = edits[i - 1][j - 1] + (ours != theirs);

			least = hb_min(least, hb_min(edits[i - 1][j], edits[i][j - 1]) + 1);
			if (i > 1 && j > 1 && ours == fold(to.text[j - 2]) &&
			    theirs == fold(from.text[i - 2]))
				least = hb_min(least, edits[i - 2][j - 2] + 1);
			edits[i][j] = least;
		}
	}
	return edits[from.len][to.len];
}

void cli_suggestion_offer(struct cli_suggestion *suggestion, const char *word)
{
	struct hb_str typed = { suggestion->typed, strcspn(suggestion->typed, "=") };
	struct hb_str valid = hb_str_of(word);

	if (typed.len > MAX_WORD_BYTES || valid.len > MAX_WORD_BYTES)
		return;

	int64_t distance = count_edits(typed, valid);
	size_t shared_len = (size_t)hb_min(typed.len, valid.len);
	bool one_starts_other = shared_len >= 3 && strncasecmp(typed.text, word, shared_len) == 0;

	if ((3 * distance <= hb_max(typed.len, valid.len) || one_starts_other) &&
	    (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}

static void refuse_unknown(const char *command, const char *word, const struct option *options)
{
	struct cli_suggestion suggestion = { .typed = word + strspn(word, "-") };

	for (; options->name; options++)
		cli_suggestion_offer(&suggestion, options->name);
	if (suggestion.best)
		cli_usage_error(command, "unknown option %s; did you mean --%s?", word,
				suggestion.best);
	else
		cli_usage_error(command, "unknown option %s", word);
}

/* getopt_long() takes any start of a name that only one option has. */
static void refuse_long(const char *command, const char *word, const struct option *options)
{
	size_t len = strcspn(word + 2, "=");
	struct hb_label names = { "" };
	size_t nr_names = 0;

	for (const struct option *option = options; len > 0 && option->name; option++) {
		if (strncmp(option->name, word + 2, len) == 0)
			names = hb_label_of("%s%s--%s", names.text, nr_names++ ? " or " : "",
					    option->name);
	}
	if (optopt)
		cli_usage_error(command, "%.*s takes no value", (int)len + 2, word);
	else if (nr_names > 1)
		cli_usage_error(command, "%s is ambiguous; did you mean %s?", word, names.text);
	else
		refuse_unknown(command, word, options);
}

/* Past the operands, which getopt_long() skips. Within "-abc", optind stays on that word. */
static const char *next_option_word(int argc, char **argv)
{
	for (int i = optind; i < argc; i++) {
		if (argv[i][0] == '-' && argv[i][1])
			return argv[i];
	}
	return "";
}

/* "-html" would pass for -h, and "-output" for -o utput. */
static bool lacks_a_dash(const char *word, const struct option *options)
{
	for (; word[0] && options->name; options++) {
		size_t len = strlen(options->name);

		if (strncmp(word + 1, options->name, len) == 0 &&
		    (!word[len + 1] || word[len + 1] == '='))
			return true;
	}
	return false;
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	const char *word = next_option_word(argc, argv);
	int option = getopt_long(argc, argv, letters, options, NULL);

	if (option == -1 || (option == 'h' && strcmp(word, "-help") == 0))
		return option;
	if (option == ':')
		cli_usage_error(argv[0], "%s needs a value", word);
	else if (option == '?' && hb_starts_with(word, "--"))
		refuse_long(argv[0], word, options);
	else if (option == '?' || lacks_a_dash(word, options))
		refuse_unknown(argv[0], word, options);
	else
		return option;
	return '?';
}
