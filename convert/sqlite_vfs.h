/* What our SQLite file systems share. Their files have no names, and nobody else changes them. */
#pragma once
#include <sqlite3.h>
#include <stdbool.h>

/* Fills in all of @vfs but xOpen(). Returns false if SQLite cannot start. */
bool hb_vfs_start(sqlite3_vfs *vfs, const char *name, int file_bytes);

/* To lock, unlock or sync a file. */
int hb_vfs_do_nothing(sqlite3_file *file, int flags);
int hb_vfs_know_no_control(sqlite3_file *file, int operation, void *argument);
