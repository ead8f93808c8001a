/* Paths and directory listings. */
#pragma once
#include "core/error.h"

/* Each path is owned. Start zeroed. */
struct hb_paths {
	HB_VEC(char *) list;
};

/* Appends "@directory/@name", or a copy of @directory if @name is NULL. Returns 0 or -ENOMEM. */
int hb_paths_add(struct hb_paths *paths, const char *directory, const char *name);

/*
 * Appends, in natural order, what matches the shell pattern @pattern under @directory, whose own
 * name is taken literally. A directory that cannot be read has no matches. Returns 0 or -ENOMEM.
 */
int hb_paths_match(struct hb_paths *paths, const char *directory, const char *pattern);

/* For qsort(): the natural order, in which 9 comes before 10. */
int hb_compare_paths(const void *left, const void *right);

void hb_paths_free(struct hb_paths *paths);

bool hb_is_directory(const char *path);
/* The part after the last '/'. */
const char *hb_base_name(const char *path);
