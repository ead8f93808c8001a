/*
 * The snapshot on disk, after the last page of a trace.dat: a JSON object, then a footer line of
 * fixed length that gives the format's version and the object's size. See docs/recording.md.
 */
#pragma once
#include "core/snapshot.h"

#include <stdio.h>

#define HB_SNAPSHOT_VERSION 1

/* Appends the trailer at the position of @file, which must be seekable. Check ferror() after. */
void hb_snapshot_write_trailer(const struct hb_snapshot *snapshot, FILE *file);

/* Sets *@out, to release with hb_snapshot_free(), or to NULL if the file has no trailer. */
int hb_snapshot_read_trailer(const char *path, struct hb_snapshot **out, struct hb_error *err);
