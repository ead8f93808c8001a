/*
 * bare-sqlite FROM.db TO.db
 * The peer of the Insight writer. Loads the slices of FROM.db into memory, and then prints their
 * number and the CPU seconds that SQLite takes to put them into a new database like it.
 */
#include "core/vec.h"

#include <sqlite3.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define COLUMNS "timestamp, duration, end_time, track_id, name, args"
#define NR_INTEGERS 4
#define NR_TEXTS 2
#define BATCH_ROWS 100

struct row {
	int64_t integers[NR_INTEGERS];
	char *texts[NR_TEXTS];
	int lens[NR_TEXTS];
};

typedef HB_VEC(struct row) row_list;

static void require(sqlite3 *db, int is_fine)
{
	if (is_fine)
		return;
	fprintf(stderr, "bare-sqlite: %s\n", sqlite3_errmsg(db));
	exit(1);
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql)
{
	sqlite3_stmt *statement;

	require(db, sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
	return statement;
}

/* Runs on @to each statement that @query gives on @from. */
static void replay(sqlite3 *from, const char *query, sqlite3 *to)
{
	sqlite3_stmt *select = prepare(from, query);

	while (sqlite3_step(select) == SQLITE_ROW)
		require(to, sqlite3_exec(to, (const char *)sqlite3_column_text(select, 0), NULL,
					 NULL, NULL) == SQLITE_OK);
	require(from, sqlite3_finalize(select) == SQLITE_OK);
}

static void load(sqlite3 *db, row_list *rows)
{
	sqlite3_stmt *select = prepare(db, "SELECT " COLUMNS " FROM slice ORDER BY id");

	while (sqlite3_step(select) == SQLITE_ROW) {
		require(NULL, HB_EXTEND(rows, rows->nr + 1) == 0);

		struct row *row = HB_LAST(rows);
		for (int i = 0; i < NR_INTEGERS; i++)
			row->integers[i] = sqlite3_column_int64(select, i);
		for (int i = 0; i < NR_TEXTS; i++) {
			const char *text =
				(const char *)sqlite3_column_text(select, NR_INTEGERS + i);

			row->texts[i] = text ? strdup(text) : NULL;
			row->lens[i] = sqlite3_column_bytes(select, NR_INTEGERS + i);
		}
	}
	require(db, sqlite3_finalize(select) == SQLITE_OK);
}

/* @nr_rows is a multiple of @batch_rows. */
static void insert(sqlite3 *db, const struct row *row, size_t nr_rows, size_t batch_rows)
{
	char sql[128 + 16 * BATCH_ROWS];
	char *end = stpcpy(sql, "INSERT OR FAIL INTO slice (" COLUMNS ") VALUES ");

	for (size_t i = 0; i < batch_rows; i++)
		end = stpcpy(end, i ? ",(?,?,?,?,?,?)" : "(?,?,?,?,?,?)");

	sqlite3_stmt *statement = prepare(db, sql);
	for (size_t done = 0; done < nr_rows; done += batch_rows) {
		int at = 0;

		for (size_t n = 0; n < batch_rows; n++, row++) {
			for (int i = 0; i < NR_INTEGERS; i++)
				sqlite3_bind_int64(statement, ++at, row->integers[i]);
			for (int i = 0; i < NR_TEXTS; i++)
				sqlite3_bind_text(statement, ++at, row->texts[i], row->lens[i],
						  SQLITE_STATIC);
		}
		sqlite3_step(statement);
		require(db, sqlite3_reset(statement) == SQLITE_OK);
	}
	sqlite3_finalize(statement);
}

int main(int argc, char **argv)
{
	static row_list rows;
	sqlite3 *from = NULL;
	sqlite3 *to = NULL;

	if (argc != 3) {
		fputs("usage: bare-sqlite FROM.db TO.db\n", stderr);
		return 2;
	}
	int result = sqlite3_open_v2(argv[1], &from, SQLITE_OPEN_READONLY, NULL);
	require(from, result == SQLITE_OK);
	load(from, &rows);
	require(from, rows.nr > 0);

	clock_t start = clock();
	size_t nr_batched = rows.nr - rows.nr % BATCH_ROWS;
	result = sqlite3_open_v2(argv[2], &to,
				 SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
				 NULL);
	require(to, result == SQLITE_OK);
	replay(from,
	       "SELECT 'PRAGMA page_size = ' || page_size || '; PRAGMA journal_mode = OFF;"
	       " PRAGMA temp_store = FILE; PRAGMA synchronous = OFF; BEGIN' FROM pragma_page_size",
	       to);
	replay(from,
	       "SELECT sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
	       to);
	insert(to, rows.items, nr_batched, BATCH_ROWS);
	insert(to, rows.items + nr_batched, rows.nr - nr_batched, 1);
	replay(from, "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL", to);
	require(to, sqlite3_exec(to, "COMMIT", NULL, NULL, NULL) == SQLITE_OK);
	sqlite3_close(to);
	printf("%zu %.6f\n", rows.nr, (double)(clock() - start) / CLOCKS_PER_SEC);
	sqlite3_close(from);
	return 0;
}
