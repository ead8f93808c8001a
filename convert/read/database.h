/*
 * Reads the tables of a SQLite file that anyone may have made. Nothing is written to it or beside
 * it, none of its views, triggers or computed columns is run, and the work is bounded by its size.
 */
#pragma once
#include "core/error.h"
#include "core/text.h"

struct hb_database;
struct hb_row;

/* Takes gzip, zstd and pipes too. Borrows @path. Release *@out with hb_database_close(). */
int hb_database_open(const char *path, struct hb_database **out, struct hb_error *err);
void hb_database_close(struct hb_database *database);

bool hb_is_database(struct hb_str head);
bool hb_database_has(struct hb_database *database, const char *table);

struct hb_scan {
	const char *table;
	/* Ends with NULL. One that starts with '?' may be absent, and is then null in every row. */
	const char *const *columns;
	/* Returns 0, -EBADMSG to count the row as damaged, or another errno to stop. */
	int (*on_row)(void *self, struct hb_row *row);
};

/* An absent table has no rows. Damaged rows and pages are skipped with a warning. */
int hb_database_scan(struct hb_database *database, const struct hb_scan *scan, void *self,
		     struct hb_warnings *warnings, struct hb_error *err);

/* Takes an integer stored as text too. Anything else is HB_UNKNOWN. */
int64_t hb_row_integer(struct hb_row *row, int column);
/* Valid until the next row. Empty for null. */
const char *hb_row_text(struct hb_row *row, int column);

/* A write-ahead log is never read, because that would mean writing beside the user's file. */
void hb_database_warn_of_log(const char *path, struct hb_warnings *warnings);
