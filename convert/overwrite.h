/* The check that every command makes before it reads anything: writing must cost no input. */
#pragma once
#include "convert/load.h"

/*
 * Fails if @output, which @option named and which may be NULL, is the same file as one that loading
 * @inputs reads: a named one, one found in a directory, or one that is taken from beside those.
 */
int hb_refuse_overwrite(const char *option, const char *output,
			const struct hb_load_options *inputs, struct hb_error *err);
