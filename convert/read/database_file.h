/*
 * SQLite opens files by name, but an unpacked or piped copy has none. This file system takes the
 * number of a descriptor instead. Its files are immutable, so SQLite neither locks them nor looks
 * for a journal, and a database that a viewer left in WAL mode opens on a read-only disk.
 */
#pragma once
#include <sqlite3.h>
#include <stdint.h>

/*
 * Opens @fd read-only, and returns SQLite's code. Close *@out with sqlite3_close(), on failure too.
 * Each later read is taken from *@work_left_bytes, and fails as damage once that is spent.
 */
int hb_database_file_open(int fd, int64_t *work_left_bytes, sqlite3 **out);
