/* Reads the small files of /proc and /sys. They come and go, so a missing one is no error. */
#pragma once
#include "core/base.h"
#include "core/vec.h"

#include <dirent.h>
#include <limits.h>

struct hb_host {
	const char *root;  /* goes before every path: "" for this machine, or a planted tree */
	HB_VEC(char) text; /* the last file read */
};

struct hb_mount {
	char point[PATH_MAX];
	char root[PATH_MAX]; /* the directory of the file system that appears at point */
};

void hb_host_free(struct hb_host *host);

/* The file's text without its last newline, valid until the next read, or NULL. */
char *hb_host_read(struct hb_host *host, const char *format, ...) HB_PRINTF(2, 3);
/* The decimal or 0x number that a file starts with, or HB_UNKNOWN. */
int64_t hb_host_integer(struct hb_host *host, const char *format, ...) HB_PRINTF(2, 3);
/* Whether the file is there, and its mode lets nobody write it. */
bool hb_host_is_read_only(const struct hb_host *host, const char *format, ...) HB_PRINTF(2, 3);
/* Returns a directory to release with closedir(), or NULL. */
DIR *hb_host_list(const struct hb_host *host, const char *format, ...) HB_PRINTF(2, 3);
/* The N of the next entry named @prefix followed by N, or -1 at the end. */
int hb_next_numbered(DIR *dir, const char *prefix);

/* The inode of the PID namespace of @task ("self" or an id), or HB_UNKNOWN. */
int64_t hb_host_pid_namespace(const struct hb_host *host, const char *task);
/* Whether our ids are the ones that the kernel's events carry. */
bool hb_host_has_host_ids(const struct hb_host *host);

/* Finds a mount of the file system @type that has @option, unless that is NULL. */
bool hb_host_find_mount(struct hb_host *host, const char *type, const char *option,
			struct hb_mount *out);

/* What follows @key on the line that starts with it, blanks skipped, or NULL. Takes NULL @text. */
const char *hb_line_value(const char *text, const char *key);
/* The number that @text starts with, or HB_UNKNOWN. Takes NULL. */
int64_t hb_leading_integer(const char *text);
/* Whether @item is one of the comma-separated words of @list. */
bool hb_list_has(const char *list, const char *item);
