/* Opens an input so that it can be read in any order, and more than once. */
#pragma once
#include "core/unpack.h"

/* What "-" on a command line stands for. */
#define HB_STDIN_PATH "/dev/stdin"

/*
 * Gives a descriptor for hb_read_at(), which the caller closes. A pipe can be read only once, so
 * it is copied to an unnamed file in $TMPDIR, which later calls share until the process ends.
 */
int hb_file_open(const char *path, int *fd, struct hb_error *err);

/* From now on @path stands for @fd, a plain file that the caller has checked. Takes over @fd. */
int hb_file_pin(const char *path, int fd);

/* As hb_file_open(), for binary formats: a gzip or zstd file is unpacked into such a copy. */
int hb_file_open_unpacked(const char *path, int *fd, struct hb_error *err);

/* Forgets those copies, for a process that runs more than one command. */
void hb_file_drop_copies(void);
