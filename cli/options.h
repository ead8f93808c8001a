/* Reading options, and suggesting what was meant by a word that is mistyped. */
#pragma once
#include <getopt.h>
#include <stdint.h>

/*
 * getopt_long() for a command's arguments. @letters must start with ':' (or "+:"). After printing
 * what is wrong with an option, it returns '?', for which the command returns CLI_USAGE.
 */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Start with only @typed set, and offer each valid word. */
struct cli_suggestion {
	const char *typed; /* up to a '=' */
	const char *best;  /* NULL while no word is near enough */
	int64_t distance;
};

void cli_suggestion_offer(struct cli_suggestion *suggestion, const char *word);
