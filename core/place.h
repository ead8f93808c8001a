/*
 * A name in a directory that is held open, so that nothing along the path can be swapped between
 * a check and a use. A guarded place is reached through no link that a stranger may have planted.
 */
#pragma once
#include "core/error.h"

#include <limits.h>
#include <sys/stat.h>

struct hb_place {
	int directory_fd; /* O_PATH */
	char name[NAME_MAX + 1];
};

/* The number in SUDO_UID or SUDO_GID if we are root, else UINT32_MAX. */
uint32_t hb_sudo_id(const char *variable);
/* Anyone but root, ourselves and the user who called sudo. */
bool hb_is_stranger(uid_t uid);

/*
 * Opens the directory of @path, whose last part need not exist. The caller closes directory_fd.
 * Only -ELOOP, for a refused link, comes with a description.
 */
int hb_place_find(const char *path, bool is_guarded, struct hb_place *out, struct hb_error *err);
/* As a guarded hb_place_find(), for all of @path. Returns an O_PATH descriptor, and fills @info. */
int hb_place_reach(const char *path, struct stat *info, struct hb_error *err);
/* Returns a descriptor for reading the plain file that @path_fd is, or a negative errno. */
int hb_place_reopen(int path_fd);
