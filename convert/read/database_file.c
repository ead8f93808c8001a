#include "convert/read/database_file.h"
#include "convert/sqlite_vfs.h"
#include "core/file.h"
#include "core/text.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#define VFS_NAME "hbtrace-descriptor"

struct descriptor_file {
	sqlite3_file base;
	int fd;
	int64_t *work_left_bytes; /* NULL while it is being opened */
};

static int file_close(sqlite3_file *file)
{
	(void)file;
	return SQLITE_OK;
}

static int file_read(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
	struct descriptor_file *self = (struct descriptor_file *)file;

	if (self->work_left_bytes && (*self->work_left_bytes -= size) < 0)
		return SQLITE_CORRUPT;

	int64_t got = hb_read_at(self->fd, buffer, (size_t)size, offset);
	if (got < 0)
		return SQLITE_IOERR_READ;
	memset((char *)buffer + got, 0, (size_t)(size - got));
	return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
	struct stat info;

	if (fstat(((struct descriptor_file *)file)->fd, &info) != 0)
		return SQLITE_IOERR_FSTAT;
	*size = info.st_size;
	return SQLITE_OK;
}

static int file_traits(sqlite3_file *file)
{
	(void)file;
	return SQLITE_IOCAP_IMMUTABLE;
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
		    int *out_flags)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = file_close,
		.xRead = file_read,
		.xFileSize = file_size,
		.xLock = hb_vfs_do_nothing,
		.xUnlock = hb_vfs_do_nothing,
		.xFileControl = hb_vfs_know_no_control,
		.xDeviceCharacteristics = file_traits,
	};
	int64_t fd;

	(void)vfs;
	file->pMethods = NULL;
	if (!(flags & SQLITE_OPEN_MAIN_DB) || !name || !hb_parse_integer(hb_str_of(name), &fd))
		return SQLITE_CANTOPEN;
	*(struct descriptor_file *)file = (struct descriptor_file){ { &methods }, (int)fd, NULL };
	if (out_flags)
		*out_flags = SQLITE_OPEN_READONLY;
	return SQLITE_OK;
}

static void register_vfs(void)
{
	static sqlite3_vfs vfs;

	if (!hb_vfs_start(&vfs, VFS_NAME, sizeof(struct descriptor_file)))
		return;
	vfs.xOpen = vfs_open;
	sqlite3_vfs_register(&vfs, false);
}

int hb_database_file_open(int fd, int64_t *work_left_bytes, sqlite3 **out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct descriptor_file *file = NULL;
	char name[16];

	/* Ranks are read at once. If that fails, so does opening. */
	pthread_once(&once, register_vfs);
	snprintf(name, sizeof(name), "%d", fd);

	int code = sqlite3_open_v2(name, out, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, VFS_NAME);
	if (code == SQLITE_OK)
		code = sqlite3_file_control(*out, "main", SQLITE_FCNTL_FILE_POINTER, &file);
	if (code == SQLITE_OK)
		file->work_left_bytes = work_left_bytes;
	return code;
}
