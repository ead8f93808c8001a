#include "convert/read/database.h"
#include "convert/read/database_file.h"
#include "core/file.h"
#include "core/input.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_COLUMNS 32
/*
 * In a forged file, many pointers can lead to one page, or to one long value. So the pages that a
 * statement reads, and the values that it gives, may come to only so many times the file's size.
 */
#define MAX_WORK_RATIO 8
#define FREE_WORK_BYTES (1 << 20)

struct hb_database {
	const char *path;
	sqlite3 *handle;
	int fd;
	int64_t size;
	int64_t work_left_bytes; /* of the current statement */
};

struct hb_row {
	sqlite3_stmt *statement;
};

static int prepare(struct hb_database *database, const char *sql, sqlite3_stmt **out)
{
	database->work_left_bytes = database->size * MAX_WORK_RATIO + FREE_WORK_BYTES;
	return sqlite3_prepare_v2(database->handle, sql, -1, out, NULL);
}

static int step(struct hb_database *database, sqlite3_stmt *statement)
{
	int code = sqlite3_step(statement);

	for (int i = sqlite3_data_count(statement) - 1; i >= 0; i--) {
		int type = sqlite3_column_type(statement, i);

		if (type == SQLITE_TEXT || type == SQLITE_BLOB)
			database->work_left_bytes -= sqlite3_column_bytes(statement, i);
	}
	return database->work_left_bytes < 0 ? SQLITE_CORRUPT : code;
}

static int execute(struct hb_database *database, const char *sql)
{
	sqlite3_stmt *statement = NULL;
	int code = prepare(database, sql, &statement);

	sqlite3_step(statement);
	sqlite3_finalize(statement);
	return code;
}

static int open_handle(struct hb_database *database)
{
	int code =
		hb_database_file_open(database->fd, &database->work_left_bytes, &database->handle);

	if (code != SQLITE_OK)
		return code;
	sqlite3_db_config(database->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_drop_modules(database->handle, NULL);
	sqlite3_limit(database->handle, SQLITE_LIMIT_LENGTH, HB_INPUT_MAX_TOKEN_BYTES);
	code = execute(database, "PRAGMA cell_size_check = ON");
	/* A scan needs no cache, and one would hide pages from the count. This reads the schema. */
	return code == SQLITE_OK ? execute(database, "PRAGMA cache_size = 0") : code;
}

/* SQLite misses whole pages that are gone, but takes the lost end of the last one for zeros. */
static bool ends_inside_a_page(const struct hb_database *database)
{
	const int64_t page_size_at = 16;
	unsigned char size[2] = { 0 };

	hb_read_at(database->fd, size, sizeof(size), page_size_at);

	int64_t page_bytes = size[0] << 8 | size[1] << 16; /* 1 stands for 65,536 */
	return page_bytes > 0 && database->size % page_bytes != 0;
}

int hb_database_open(const char *path, struct hb_database **out, struct hb_error *err)
{
	struct stat info = { 0 };
	int fd;

	HB_TRY(hb_file_open_unpacked(path, &fd, err));

	struct hb_database *database = malloc(sizeof(*database));
	if (!database) {
		close(fd);
		return -ENOMEM;
	}
	fstat(fd, &info);
	*database = (struct hb_database){ .path = path, .fd = fd, .size = info.st_size };

	int code = ends_inside_a_page(database) ? SQLITE_CORRUPT : open_handle(database);
	if (code == SQLITE_OK) {
		*out = database;
		return 0;
	}
	hb_database_close(database);
	return hb_fail(err, code == SQLITE_NOMEM ? ENOMEM : EBADMSG,
		       "%s: is damaged or cut short (%s); copy or export it again", path,
		       sqlite3_errstr(code));
}

void hb_database_close(struct hb_database *database)
{
	if (!database)
		return;
	sqlite3_close(database->handle);
	close(database->fd);
	free(database);
}

void hb_database_warn_of_log(const char *path, struct hb_warnings *warnings)
{
	char log[PATH_MAX];
	struct stat info;

	snprintf(log, sizeof(log), "%s-wal", path);
	if (stat(log, &info) == 0 && info.st_size > 0)
		hb_warn_incomplete(
			warnings,
			"%s: is read without the changes that wait in its -wal file, so rows may "
			"be missing; close the program that has it open, or export it again",
			path);
}

bool hb_is_database(struct hb_str head)
{
	return strcmp(head.text, "SQLite format 3") == 0;
}

/* Views and virtual tables are programs, so they do not count. */
bool hb_database_has(struct hb_database *database, const char *table)
{
	sqlite3_stmt *statement = NULL;
	bool has = prepare(database,
			   "SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND "
			   "name = ? COLLATE NOCASE",
			   &statement) == SQLITE_OK &&
		   sqlite3_bind_text(statement, 1, table, -1, SQLITE_STATIC) == SQLITE_OK &&
		   sqlite3_step(statement) == SQLITE_ROW;

	sqlite3_finalize(statement);
	return has;
}

/* Gives a bit for each wanted column that is stored: table_info leaves out computed ones. */
static uint32_t find_columns(struct hb_database *database, const struct hb_scan *scan)
{
	sqlite3_stmt *statement = NULL;
	uint32_t found = 0;
	char sql[128];

	snprintf(sql, sizeof(sql), "PRAGMA table_info(%s)", scan->table);
	prepare(database, sql, &statement);
	while (statement && sqlite3_step(statement) == SQLITE_ROW) {
		const char *name = hb_row_text(&(struct hb_row){ statement }, 1);

		for (int i = 0; i < MAX_COLUMNS && scan->columns[i]; i++) {
			if (sqlite3_stricmp(name, scan->columns[i] + (*scan->columns[i] == '?')) ==
			    0)
				found |= UINT32_C(1) << i;
		}
	}
	sqlite3_finalize(statement);
	return found;
}

/* Only our own names go into the query. */
static int write_query(struct hb_database *database, const struct hb_scan *scan, char *sql,
		       size_t size, struct hb_error *err)
{
	uint32_t found = find_columns(database, scan);
	size_t used = 0;

	for (int i = 0; i < MAX_COLUMNS && scan->columns[i]; i++) {
		const char *name = scan->columns[i];
		bool is_there = found >> i & 1;

		if (!is_there && *name != '?')
			return hb_fail(
				err, ENOTSUP,
				"%s: table %s has no column %s, so its schema is not one that "
				"hbtrace knows; export the profile as text",
				database->path, scan->table, name);
		snprintf(sql + used, size - used, "%s %s", i ? "," : "SELECT",
			 is_there ? name + (*name == '?') : "NULL");
		used = strlen(sql);
	}
	snprintf(sql + used, size - used, " FROM %s NOT INDEXED", scan->table);
	return 0;
}

int hb_database_scan(struct hb_database *database, const struct hb_scan *scan, void *self,
		     struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_row row = { NULL };
	int64_t nr_rows = 0;
	int64_t nr_damaged = 0;
	int64_t first_damaged = 0;
	int status = 0;
	char sql[1024];

	if (!hb_database_has(database, scan->table))
		return 0;
	HB_TRY(write_query(database, scan, sql, sizeof(sql), err));

	int code = prepare(database, sql, &row.statement);
	while (row.statement && status == 0 &&
	       (code = step(database, row.statement)) == SQLITE_ROW) {
		nr_rows++;
		status = scan->on_row(self, &row);
		if (status == -EBADMSG) {
			first_damaged = nr_damaged++ ? first_damaged : nr_rows;
			status = 0;
		}
	}
	sqlite3_finalize(row.statement);
	HB_TRY(code == SQLITE_NOMEM ? -ENOMEM : status);
	if (nr_damaged > 0)
		hb_warn_incomplete(warnings,
				   "%s: skipped %" PRId64 " damaged of %" PRId64
				   " rows in table %s, first row %" PRId64,
				   database->path, nr_damaged, nr_rows, scan->table, first_damaged);
	if (code == SQLITE_TOOBIG)
		return hb_explain_limit(HB_TOO_LONG_A_NAME, database->path, err);
	if (code != SQLITE_DONE)
		hb_warn_incomplete(warnings,
				   "%s: table %s is damaged after row %" PRId64
				   " (%s), so every figure may be wrong; copy or export it again",
				   database->path, scan->table, nr_rows, sqlite3_errstr(code));
	return 0;
}

int64_t hb_row_integer(struct hb_row *row, int column)
{
	int64_t value;

	switch (sqlite3_column_type(row->statement, column)) {
	case SQLITE_INTEGER:
		return sqlite3_column_int64(row->statement, column);
	case SQLITE_TEXT:
		return hb_parse_decimal(hb_str_of(hb_row_text(row, column)), 0, &value)
			       ? value
			       : HB_UNKNOWN;
	default:
		return HB_UNKNOWN;
	}
}

const char *hb_row_text(struct hb_row *row, int column)
{
	const unsigned char *text = sqlite3_column_text(row->statement, column);

	return text ? (const char *)text : "";
}
