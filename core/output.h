/* An output file that appears whole or not at all. It replaces a name, and writes through none. */
#pragma once
#include "core/place.h"

#include <stdio.h>

struct hb_output {
	FILE *file;	    /* write here; hb_output_commit() checks for errors */
	const char *option; /* that named it, for messages */
	char *path;	    /* NULL unless it is open */
	bool is_guarded;
	int directory_fd;		   /* where the file is so far */
	char temporary_name[NAME_MAX + 1]; /* empty while the file has no name */
};

/* Opens a file in the directory of @path. End with hb_output_commit() or hb_output_abandon(). */
int hb_output_open(struct hb_output *out, const char *path, mode_t mode, struct hb_error *err);
/* The same, for a file that another option than -o names. */
int hb_output_open_for(struct hb_output *out, const char *option, const char *path, mode_t mode,
		       struct hb_error *err);
/* For commands that run as root: follows no stranger's link, neither now nor at the end. */
int hb_output_open_guarded(struct hb_output *out, const char *option, const char *path, mode_t mode,
			   struct hb_error *err);
/*
 * Gives the file its name, replacing any old one. A whole file that cannot have that name is kept
 * under another, which @err gives. Releases @out, on failure too.
 */
int hb_output_commit(struct hb_output *out, struct hb_error *err);
/* Removes what was written. Takes a zeroed or already released @out. */
void hb_output_abandon(struct hb_output *out);

/* Returns the descriptor of a private file without a name in that directory, or a negative errno.
 */
int hb_output_scratch(int directory_fd);
