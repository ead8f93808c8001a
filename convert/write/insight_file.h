/*
 * A SQLite database inside an hb_output. SQLite itself opens files only by name, and a named file
 * would be left half written by a kill; nor would its temporary files go to the disk that -o chose.
 */
#pragma once
#include "core/output.h"

#include <sqlite3.h>
#include <stdatomic.h>

struct hb_db_file {
	sqlite3 *db;
	sqlite3_vfs vfs;
	struct hb_output output;
	atomic_int code; /* errno of the first failure to read or write */
};

/* @file must not move. End with hb_db_file_close(), on failure too. */
int hb_db_file_open(struct hb_db_file *file, const char *path, struct hb_error *err);
/* Describes the failure of the latest call on file->db, and returns a negative errno. */
int hb_db_file_fail(const struct hb_db_file *file, struct hb_error *err);
/* As hb_close_output(). Finalise every statement first. */
int hb_db_file_close(struct hb_db_file *file, int status, struct hb_error *err);
