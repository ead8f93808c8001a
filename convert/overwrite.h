/* The check that every command makes before it reads anything: writing must cost no input. */
#pragma once
#include "convert/load.h"

struct hb_named_output {
	const char *option;
	const char *path; /* NULL if the option was not given */
};

/*
 * Fails if two of @outputs are one, or if one is the same file as any that loading @inputs reads:
 * a named one, one found in a directory, or one that is taken from beside those.
 */
int hb_refuse_overwrites(const struct hb_named_output *outputs, size_t nr_outputs,
			 const struct hb_load_options *inputs, struct hb_error *err);

/* For convert, whose outputs have names like a profile's: fails if @output holds such data. */
int hb_refuse_foreign_output(const char *output, struct hb_error *err);

/* Whether a word of @command, which ends with NULL, names @output, and that is no recording. */
bool hb_would_replace_argument(const char *output, char *const *command);
