#include "convert/write/insight_tables.h"

#include <string.h>

/* Many rows a statement are several times faster; old SQLite takes 999 parameters. */
#define BATCH_ROWS 128

static const char schema[] =
	"CREATE TABLE process (pid TEXT PRIMARY KEY, process_name TEXT, label TEXT,"
	" process_sort_index INTEGER, parentPid TEXT DEFAULT '0');"
	"CREATE TABLE thread (track_id INTEGER PRIMARY KEY, tid TEXT, pid TEXT, thread_name TEXT,"
	" thread_sort_index INTEGER);"
	"CREATE TABLE slice (id INTEGER PRIMARY KEY AUTOINCREMENT, timestamp INTEGER,"
	" duration INTEGER, name TEXT, depth INTEGER, track_id INTEGER, cat TEXT, args TEXT,"
	" cname TEXT, end_time INTEGER, flag_id TEXT);"
	"CREATE TABLE counter (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, pid TEXT,"
	" timestamp INTEGER, cat TEXT, args TEXT);"
	"CREATE TABLE flow (id INTEGER PRIMARY KEY AUTOINCREMENT, flow_id TEXT, name TEXT, cat "
	"TEXT,"
	" track_id INTEGER, timestamp INTEGER, type TEXT);"
	"INSERT INTO process (pid, process_name) VALUES"
	" ('" HB_INSIGHT_THREADS "', '" HB_INSIGHT_THREADS "'),"
	" ('" HB_INSIGHT_CPUS "', '" HB_INSIGHT_CPUS "')";

/* Sorting once at the end is cheaper than keeping these up row by row. */
static const char indexes[] =
	"CREATE INDEX track_id_cat_index ON slice (track_id, cat);"
	"CREATE INDEX track_id_timestamp_end_time_index ON slice (timestamp, end_time, track_id);"
	"CREATE INDEX flow_id_time_index ON flow (cat, type)";

static int check(struct hb_insight_tables *tables, int result)
{
	return result == SQLITE_OK ? 0 : hb_db_file_fail(&tables->file, tables->err);
}

static int prepare(struct hb_insight_tables *tables, const char *sql, sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
	return check(tables, sqlite3_prepare_v2(tables->file.db, sql, -1, statement, NULL));
}

static int prepare_slices(struct hb_insight_tables *tables, size_t nr_rows)
{
	static const char head[] = "INSERT OR FAIL INTO slice (timestamp, duration, end_time, "
				   "track_id, name, args) VALUES ";
	static const char row[] = "(?,?,?,?,?,?),";
	char sql[sizeof(head) + BATCH_ROWS * sizeof(row)];
	char *end = stpcpy(sql, head);

	for (size_t i = 0; i < nr_rows; i++)
		end = stpcpy(end, row);
	end[-1] = '\0';
	return prepare(tables, sql, &tables->insert_slices);
}

static int execute(struct hb_insight_tables *tables, sqlite3_stmt *statement)
{
	sqlite3_step(statement);
	return check(tables, sqlite3_reset(statement));
}

static int flush(struct hb_insight_tables *tables)
{
	int at = 0;

	if (tables->batch.nr == 0)
		return 0;
	if (tables->batch.nr < BATCH_ROWS || !tables->insert_slices)
		HB_TRY(prepare_slices(tables, tables->batch.nr));

	sqlite3_stmt *insert = tables->insert_slices;
	HB_EACH(slice, &tables->batch) {
		const char *args = slice->args_len ? tables->args.items + slice->args_at : NULL;

		sqlite3_bind_int64(insert, ++at, slice->range.start_ns);
		sqlite3_bind_int64(insert, ++at, hb_range_ns(slice->range));
		sqlite3_bind_int64(insert, ++at, slice->range.end_ns);
		sqlite3_bind_int64(insert, ++at, slice->track);
		sqlite3_bind_text(insert, ++at, slice->name, -1, SQLITE_STATIC);
		sqlite3_bind_text(insert, ++at, args, (int)slice->args_len, SQLITE_STATIC);
	}
	tables->batch.nr = tables->args.nr = 0;
	return execute(tables, insert);
}

static int put_string(struct hb_insight_tables *tables, char before, const char *text)
{
	/* Leaves room for a closing brace. */
	HB_TRY(HB_RESERVE(&tables->args, tables->args.nr + 2 * strlen(text) + sizeof(",\"\"")));

	char *out = tables->args.items + tables->args.nr;
	*out++ = before;
	*out++ = '"';
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			*out++ = '\\';
		*out++ = *text;
	}
	*out++ = '"';
	tables->args.nr = (size_t)(out - tables->args.items);
	return 0;
}

int hb_insight_slice(struct hb_insight_tables *tables, struct hb_insight_slice slice,
		     const char *const *args)
{
	slice.args_at = tables->args.nr;
	for (; args[0]; args += 2) {
		if (!args[1])
			continue;
		HB_TRY(put_string(tables, tables->args.nr == slice.args_at ? '{' : ',', args[0]));
		HB_TRY(put_string(tables, ':', args[1]));
	}
	if (tables->args.nr > slice.args_at)
		tables->args.items[tables->args.nr++] = '}';
	slice.args_len = tables->args.nr - slice.args_at;
	HB_TRY(HB_PUSH(&tables->batch, slice));
	return tables->batch.nr == BATCH_ROWS ? flush(tables) : 0;
}

int hb_insight_lane(struct hb_insight_tables *tables, const char *process, const char *id,
		    const char *title, int64_t order, uint32_t *track)
{
	sqlite3_stmt *insert = tables->insert_lane;

	*track = ++tables->nr_lanes;
	sqlite3_bind_int64(insert, 1, *track);
	sqlite3_bind_text(insert, 2, id, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, 3, process, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, 4, title, -1, SQLITE_STATIC);
	sqlite3_bind_int64(insert, 5, order);
	return execute(tables, insert);
}

int hb_insight_open(struct hb_insight_tables *tables, const char *path, struct hb_error *err)
{
	tables->err = err;
	HB_TRY(hb_db_file_open(&tables->file, path, err));
	HB_TRY(check(tables, sqlite3_exec(tables->file.db, schema, NULL, NULL, NULL)));
	return prepare(tables, "INSERT INTO thread VALUES (?, ?, ?, ?, ?)", &tables->insert_lane);
}

int hb_insight_close(struct hb_insight_tables *tables, int status)
{
	if (status == 0)
		status = flush(tables);
	if (status == 0)
		status = check(tables, sqlite3_exec(tables->file.db, indexes, NULL, NULL, NULL));
	sqlite3_finalize(tables->insert_slices);
	sqlite3_finalize(tables->insert_lane);
	free(tables->batch.items);
	free(tables->args.items);
	if (status == 0)
		return hb_db_file_commit(&tables->file, tables->err);
	hb_db_file_abandon(&tables->file);
	return status;
}
