/* Paths and directory listings. */
#pragma once
#include "core/error.h"
#include "core/map.h"

/* Each path is owned. Start zeroed. */
struct hb_paths {
	HB_VEC(char *) list;
};

/* Appends "@directory/@name", or a copy of @directory if @name is NULL. Returns 0 or -ENOMEM. */
int hb_paths_add(struct hb_paths *paths, const char *directory, const char *name);

/*
 * Appends, in natural order, what matches the shell pattern @pattern under @directory, whose own
 * name is taken literally. A directory that cannot be read has no matches, and FIFOs, sockets,
 * devices and links that lead in a circle match nothing. Returns 0 or -ENOMEM.
 */
int hb_paths_match(struct hb_paths *paths, const char *directory, const char *pattern);

/* For qsort(): the natural order, in which 9 comes before 10. */
int hb_compare_paths(const void *left, const void *right);

void hb_paths_free(struct hb_paths *paths);

/* Returns 1 the first time that it is given a file, under whatever name, then 0; or -ENOMEM. */
int hb_is_new_file(struct hb_map *seen, const char *path);

bool hb_is_directory(const char *path);
/* The part after the last '/'. */
const char *hb_base_name(const char *path);
