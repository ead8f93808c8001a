#include "convert/write/insight_file.h"
#include "convert/read/own_output.h"
#include "convert/sqlite_vfs.h"
#include "convert/write/outlet.h"
#include "core/file.h"
#include "core/parallel.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Threads that sort for an index. Each holds 250 pages. */
#define NR_SORTERS 2

struct handle {
	sqlite3_file base;
	struct hb_db_file *file;
	struct hb_output scratch; /* zeroed for the database itself */
	int fd;
};

static int note_failure(struct hb_db_file *file, int code, int result)
{
	int none = 0;

	atomic_compare_exchange_strong(&file->code, &none, code);
	return result;
}

static int close_handle(sqlite3_file *base)
{
	hb_output_abandon(&((struct handle *)base)->scratch);
	return SQLITE_OK;
}

static int read_at(sqlite3_file *base, void *bytes, int len, sqlite3_int64 offset)
{
	const struct handle *handle = (struct handle *)base;
	int64_t got = hb_read_at(handle->fd, bytes, (size_t)len, offset);

	if (got < 0)
		return note_failure(handle->file, (int)-got, SQLITE_IOERR_READ);
	memset((char *)bytes + got, 0, (size_t)(len - got));
	return got < len ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_at(sqlite3_file *base, const void *bytes, int len, sqlite3_int64 offset)
{
	const struct handle *handle = (struct handle *)base;

	for (ssize_t done = 0; done < len;) {
		ssize_t put = pwrite(handle->fd, (const char *)bytes + done, (size_t)(len - done),
				     offset + done);

		if (put == 0 || (put < 0 && errno != EINTR))
			return note_failure(handle->file, put ? errno : ENOSPC, SQLITE_IOERR_WRITE);
		done += hb_max(put, 0);
	}
	return SQLITE_OK;
}

static int truncate_to(sqlite3_file *base, sqlite3_int64 size)
{
	const struct handle *handle = (struct handle *)base;

	if (ftruncate(handle->fd, size) != 0)
		return note_failure(handle->file, errno, SQLITE_IOERR_TRUNCATE);
	return SQLITE_OK;
}

static int get_size(sqlite3_file *base, sqlite3_int64 *size)
{
	const struct handle *handle = (struct handle *)base;
	struct stat info;

	if (fstat(handle->fd, &info) != 0)
		return note_failure(handle->file, errno, SQLITE_IOERR_FSTAT);
	*size = info.st_size;
	return SQLITE_OK;
}

static int find_no_lock(sqlite3_file *base, int *is_locked)
{
	(void)base;
	*is_locked = false;
	return SQLITE_OK;
}

static int promise_nothing(sqlite3_file *base)
{
	(void)base;
	return 0;
}

static int open_handle(sqlite3_vfs *vfs, const char *name, sqlite3_file *base, int flags,
		       int *flags_out)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = close_handle,
		.xRead = read_at,
		.xWrite = write_at,
		.xTruncate = truncate_to,
		.xSync = hb_vfs_do_nothing,
		.xFileSize = get_size,
		.xLock = hb_vfs_do_nothing,
		.xUnlock = hb_vfs_do_nothing,
		.xCheckReservedLock = find_no_lock,
		.xFileControl = hb_vfs_know_no_control,
		.xSectorSize = promise_nothing,
		.xDeviceCharacteristics = promise_nothing,
	};
	struct hb_db_file *file = vfs->pAppData;
	struct handle *handle = (struct handle *)base;
	struct hb_error ignored;

	(void)name;
	*handle = (struct handle){ .file = file, .fd = fileno(file->output.file) };
	if (!(flags & SQLITE_OPEN_MAIN_DB)) {
		int status = hb_output_open(&handle->scratch, file->output.path, 0600, &ignored);

		if (status < 0)
			return note_failure(file, -status, SQLITE_CANTOPEN);
		handle->fd = fileno(handle->scratch.file);
	}
	base->pMethods = &methods;
	if (flags_out)
		*flags_out = flags;
	return SQLITE_OK;
}

int hb_db_file_fail(const struct hb_db_file *file, struct hb_error *err)
{
	if (file->code)
		return hb_fail_to_write(&file->output, file->code, err);
	if (sqlite3_errcode(file->db) == SQLITE_NOMEM)
		return -ENOMEM;
	return hb_fail(err, EIO, "%s: cannot write: SQLite says '%s'", file->output.path,
		       sqlite3_errmsg(file->db));
}

int hb_db_file_open(struct hb_db_file *file, const char *path, struct hb_error *err)
{
	*file = (struct hb_db_file){ 0 };
	if (!hb_vfs_start(&file->vfs, "hbtrace", sizeof(struct handle)))
		return -ENOMEM;
	HB_TRY(hb_output_open(&file->output, path, 0666, err));
	file->vfs.pAppData = file;
	file->vfs.xOpen = open_handle;
	sqlite3_vfs_register(&file->vfs, false);

	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	if (sqlite3_open_v2("output", &file->db, flags, file->vfs.zName) != SQLITE_OK ||
	    sqlite3_exec(
		    file->db,
		    "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;"
		    " PRAGMA "
		    "application_id = " HB_OWN_DATABASE_ID "; BEGIN",
		    NULL, NULL, NULL))
		return hb_db_file_fail(file, err);
	sqlite3_limit(file->db, SQLITE_LIMIT_WORKER_THREADS,
		      hb_parallel_workers() > 1 ? NR_SORTERS : 0);
	return 0;
}

/* Whoever opens the new database would replay the old one's log into it. */
static int remove_old_logs(const char *path, struct hb_error *err)
{
	static const char *const endings[] = { "-wal", "-shm", "-journal" };
	int status = 0;

	for (size_t i = 0; status == 0 && i < HB_COUNT(endings); i++) {
		char *log;

		if (asprintf(&log, "%s%s", path, endings[i]) < 0)
			return -ENOMEM;
		if (unlink(log) != 0 && errno != ENOENT && errno != ENAMETOOLONG)
			status = hb_fail(err, errno,
					 "%s: is left from an earlier database and cannot be "
					 "removed: %s; give -o another name",
					 log, strerror(errno));
		free(log);
	}
	return status;
}

int hb_db_file_close(struct hb_db_file *file, int status, struct hb_error *err)
{
	if (status == 0)
		status = sqlite3_exec(file->db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK
				 ? remove_old_logs(file->output.path, err)
				 : hb_db_file_fail(file, err);
	sqlite3_close(file->db);
	sqlite3_vfs_unregister(&file->vfs);
	return hb_close_output(&file->output, status, err);
}
