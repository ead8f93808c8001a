#include "convert/sqlite_vfs.h"

#include <stdio.h>

int hb_vfs_do_nothing(sqlite3_file *file, int flags)
{
	(void)file, (void)flags;
	return SQLITE_OK;
}

int hb_vfs_know_no_control(sqlite3_file *file, int operation, void *argument)
{
	(void)file, (void)operation, (void)argument;
	return SQLITE_NOTFOUND;
}

static int delete_nothing(sqlite3_vfs *vfs, const char *name, int syncs)
{
	(void)vfs, (void)name, (void)syncs;
	return SQLITE_OK;
}

static int find_nothing(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
	(void)vfs, (void)name, (void)flags;
	*exists = false;
	return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
	(void)vfs;
	snprintf(out, (size_t)size, "%s", name);
	return SQLITE_OK;
}

bool hb_vfs_start(sqlite3_vfs *vfs, const char *name, int file_bytes)
{
	const sqlite3_vfs *system = sqlite3_vfs_find(NULL);

	if (!system)
		return false;
	*vfs = *system;
	vfs->szOsFile = file_bytes;
	vfs->zName = name;
	vfs->xDelete = delete_nothing;
	vfs->xAccess = find_nothing;
	vfs->xFullPathname = keep_name;
	return true;
}
