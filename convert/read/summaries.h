/* Picks the summaries out of a command line's paths, and merges them. */
#pragma once
#include "convert/read/directory.h"
#include "core/summary.h"

/*
 * Adds to @all those that @paths name or hold, and to @rest the other paths. A directory that has
 * profiles is one of those. Beside a summary that can be read, what cannot is left out with a
 * warning, so that one bad host does not cost the user the others.
 */
int hb_summaries_read(char *const *paths, size_t nr_paths, struct hb_summary *all,
		      struct hb_paths *rest, struct hb_warnings *warnings, struct hb_error *err);

/* Returns 1 if @directory is one of summaries, and then appends the files to be read as such. */
int hb_summaries_find(char *directory, struct hb_paths *files);
