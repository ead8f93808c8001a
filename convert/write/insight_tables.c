#include "convert/write/insight_tables.h"

#include <string.h>

/* Many rows a statement are several times faster; old SQLite takes 999 parameters. */
#define BATCH_ROWS 128
/* Whole batches, which mostly fit a block. What is left over goes in a row at a time. */
#define BLOCK_ROWS (8 * BATCH_ROWS)

/* As it travels in a block. */
struct row {
	union {
		struct hb_range range; /* of a slice */
		int64_t order;	       /* of a lane */
	};
	uint32_t track;
	bool is_lane;
	uint32_t name_len; /* of a slice */
	uint32_t len;
	char text[]; /* a slice's name and args; a lane's id, process and title, each with a NUL */
};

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

/* hb_insight_close() gives the reason. */
static int check(int result)
{
	return result == SQLITE_OK ? 0 : -EIO;
}

static int execute(sqlite3_stmt *statement)
{
	sqlite3_step(statement);
	return check(sqlite3_reset(statement));
}

static int insert_slices(sqlite3_stmt *insert, const struct row *const *rows, size_t nr)
{
	int at = 0;

	for (size_t i = 0; i < nr; i++) {
		const struct row *row = rows[i];
		int args_len = (int)(row->len - row->name_len);

		sqlite3_bind_int64(insert, ++at, row->range.start_ns);
		sqlite3_bind_int64(insert, ++at, hb_range_ns(row->range));
		sqlite3_bind_int64(insert, ++at, row->range.end_ns);
		sqlite3_bind_int64(insert, ++at, row->track);
		sqlite3_bind_text(insert, ++at, row->text, (int)row->name_len, SQLITE_STATIC);
		sqlite3_bind_text(insert, ++at, args_len ? row->text + row->name_len : NULL,
				  args_len, SQLITE_STATIC);
	}
	return execute(insert);
}

static int insert_lane(sqlite3_stmt *insert, const struct row *row)
{
	const char *text = row->text;

	sqlite3_bind_int64(insert, 1, row->track);
	for (int at = 2; at <= 4; at++, text += strlen(text) + 1)
		sqlite3_bind_text(insert, at, text, -1, SQLITE_STATIC);
	sqlite3_bind_int64(insert, 5, row->order);
	return execute(insert);
}

static size_t row_bytes(size_t text_len)
{
	return sizeof(struct row) +
	       (text_len + _Alignof(struct row) - 1) / _Alignof(struct row) * _Alignof(struct row);
}

static int insert_rows(void *self, const uint8_t *bytes, size_t len)
{
	const struct hb_insight_tables *tables = self;
	const struct row *batch[BATCH_ROWS];
	size_t nr = 0;

	for (size_t at = 0; at < len;) {
		const struct row *row = (const struct row *)(bytes + at);

		at += row_bytes(row->len);
		if (row->is_lane)
			HB_TRY(insert_lane(tables->insert_lane, row));
		else
			batch[nr++] = row;
		if (nr == BATCH_ROWS) {
			HB_TRY(insert_slices(tables->insert_batch, batch, nr));
			nr = 0;
		}
	}
	for (size_t i = 0; i < nr; i++)
		HB_TRY(insert_slices(tables->insert_slice, &batch[i], 1));
	return 0;
}

static int open_row(struct hb_insight_tables *tables, size_t max_text_len, struct row **out)
{
	uint8_t *at;

	HB_TRY(hb_relay_reserve(&tables->relay, row_bytes(max_text_len), &at));
	*out = (struct row *)at;
	return 0;
}

static void close_row(struct hb_insight_tables *tables, struct row *row, const char *end)
{
	row->len = (uint32_t)(end - row->text);
	hb_relay_advance(&tables->relay, (uint8_t *)row + row_bytes(row->len));
}

static char *put_string(char *at, char before, const char *text)
{
	*at++ = before;
	*at++ = '"';
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			*at++ = '\\';
		*at++ = *text;
	}
	*at++ = '"';
	return at;
}

int hb_insight_slice(struct hb_insight_tables *tables, uint32_t track, struct hb_range range,
		     const char *name, const char *const *args)
{
	size_t name_len = strlen(name);
	size_t max_len = name_len;
	struct row *row;

	for (size_t i = 0; args[i]; i += 2)
		max_len += args[i + 1] ? 2 * (strlen(args[i]) + strlen(args[i + 1])) +
						 sizeof(",\"\":\"\"}")
				       : 0;
	HB_TRY(open_row(tables, max_len, &row));
	*row = (struct row){ .range = range, .track = track, .name_len = (uint32_t)name_len };

	char *start = mempcpy(row->text, name, name_len);
	char *at = start;
	for (; args[0]; args += 2) {
		if (args[1])
			at = put_string(put_string(at, at == start ? '{' : ',', args[0]), ':',
					args[1]);
	}
	if (at > start)
		*at++ = '}';
	close_row(tables, row, at);
	return ++tables->nr_slices % BLOCK_ROWS == 0 ? hb_relay_flush(&tables->relay) : 0;
}

int hb_insight_lane(struct hb_insight_tables *tables, const char *process, const char *id,
		    const char *title, int64_t order, uint32_t *track)
{
	struct row *row;

	HB_TRY(open_row(tables, strlen(id) + strlen(process) + strlen(title) + 3, &row));
	*track = ++tables->nr_lanes;
	*row = (struct row){ .order = order, .track = *track, .is_lane = true };
	close_row(tables, row, stpcpy(stpcpy(stpcpy(row->text, id) + 1, process) + 1, title) + 1);
	return 0;
}

static int prepare(struct hb_insight_tables *tables, const char *sql, sqlite3_stmt **statement)
{
	return check(sqlite3_prepare_v2(tables->file.db, sql, -1, statement, NULL));
}

static int prepare_slices(struct hb_insight_tables *tables, size_t nr_rows, sqlite3_stmt **out)
{
	static const char head[] = "INSERT OR FAIL INTO slice (timestamp, duration, end_time, "
				   "track_id, name, args) VALUES ";
	static const char row[] = "(?,?,?,?,?,?),";
	char sql[sizeof(head) + BATCH_ROWS * sizeof(row)];
	char *end = stpcpy(sql, head);

	for (size_t i = 0; i < nr_rows; i++)
		end = stpcpy(end, row);
	end[-1] = '\0';
	return prepare(tables, sql, out);
}

static int create(struct hb_insight_tables *tables)
{
	HB_TRY(check(sqlite3_exec(tables->file.db, schema, NULL, NULL, NULL)));
	HB_TRY(prepare_slices(tables, BATCH_ROWS, &tables->insert_batch));
	HB_TRY(prepare_slices(tables, 1, &tables->insert_slice));
	return prepare(tables, "INSERT INTO thread VALUES (?, ?, ?, ?, ?)", &tables->insert_lane);
}

int hb_insight_open(struct hb_insight_tables *tables, const char *path, struct hb_error *err)
{
	tables->relay = (struct hb_relay){ .consume = insert_rows, .context = tables };
	HB_TRY(hb_db_file_open(&tables->file, path, err));
	return create(tables) == 0 ? 0 : hb_db_file_fail(&tables->file, err);
}

int hb_insight_close(struct hb_insight_tables *tables, int status, struct hb_error *err)
{
	if (hb_relay_finish(&tables->relay) < 0 ||
	    (status == 0 && sqlite3_exec(tables->file.db, indexes, NULL, NULL, NULL) != SQLITE_OK))
		status = hb_db_file_fail(&tables->file, err);
	sqlite3_finalize(tables->insert_batch);
	sqlite3_finalize(tables->insert_slice);
	sqlite3_finalize(tables->insert_lane);
	return hb_db_file_close(&tables->file, status, err);
}
