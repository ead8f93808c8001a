/* The files of a flight recorder: trace.1.dat, trace.2.dat and so on for the output trace.dat. */
#pragma once
#include "core/error.h"

#include <limits.h>
#include <sys/types.h>

struct hb_series_file {
	int64_t number;
	ino_t inode;
};

/* Set the first two, zero the rest, and release with hb_series_free(). */
struct hb_series {
	const char *output_path; /* borrowed */
	size_t nr_kept;
	int64_t number;
	char path[PATH_MAX];		       /* of that number */
	HB_VEC(struct hb_series_file) written; /* oldest first */
};

/* Moves on to the next name that nothing has, so that an earlier run's files stay. */
int hb_series_advance(struct hb_series *series, struct hb_error *err);
/* Once series->path is written: makes the output the same file, and removes our oldest. */
int hb_series_keep(struct hb_series *series, ino_t inode);
void hb_series_free(struct hb_series *series);
