#include "core/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linux 5.8 has it. Older kernels and headers cannot tell. */
#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif

static bool is_mount_point(const char *path)
{
	struct statx info;

	return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &info) == 0 &&
	       (info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* Returns a path to release with free(), or NULL. */
static char *absolute_directory(const char *path)
{
	char *copy = strdup(path);
	char *directory = copy ? realpath(dirname(copy), NULL) : NULL;

	free(copy);
	return directory;
}

/* An unnamed file vanishes with the process, however that ends. Naming it later needs /proc. */
static int open_unnamed(const char *directory, mode_t mode)
{
	if (!directory || access("/proc/self/fd", X_OK) != 0)
		return -1;
	return open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
}

/* Creates a new name beside @path: for the unnamed file @fd, or a new file if @fd is -1. */
static int take_temporary_name(struct hb_output *out, const char *path, int fd, mode_t mode)
{
	char unnamed[64];

	snprintf(unnamed, sizeof(unnamed), "/proc/self/fd/%d", fd);
	for (int attempt = 0;; attempt++) {
		char *name;

		if (asprintf(&name, "%s.%d-%d.part", path, (int)getpid(), attempt) < 0)
			return -ENOMEM;
		int result = fd < 0 ? open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode)
				    : linkat(AT_FDCWD, unnamed, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
		if (result >= 0) {
			out->temporary_path = name;
			return result;
		}
		int code = errno;
		free(name);
		if (code != EEXIST || attempt == 100)
			return -code;
	}
}

/* The output's directory has gone, but the file can still be linked into one above it. */
static int take_name_above(struct hb_output *out)
{
	const char *last_slash = strrchr(out->path, '/');
	const char *name = last_slash ? last_slash + 1 : out->path;
	int status = -ENOENT;

	for (char *slash; status == -ENOENT && (slash = strrchr(out->directory, '/'));) {
		char *path;

		*slash = '\0';
		if (asprintf(&path, "%s/%s", out->directory, name) < 0)
			return -ENOMEM;
		status = take_temporary_name(out, path, fileno(out->file), 0);
		free(path);
	}
	return status;
}

static void release(struct hb_output *out)
{
	free(out->temporary_path);
	free(out->directory);
	free(out->path);
	*out = (struct hb_output){ 0 };
}

static int give_up(struct hb_output *out, int code, struct hb_error *err)
{
	const char *next = code == ENOSPC || code == EDQUOT || code == EFBIG
				   ? "free some space or choose another disk"
				   : "choose a place you can write to";
	int status = hb_fail(err, code, "%s: cannot write: %s; %s with %s", out->path,
			     strerror(code), next, out->option);

	hb_output_abandon(out);
	return status;
}

/* A recording cannot be made again, so a whole file is never thrown away for want of its name. */
static int keep_aside(struct hb_output *out, int code, struct hb_error *err)
{
	if (!out->temporary_path || access(out->temporary_path, F_OK) != 0)
		return give_up(out, code, err);

	int status = hb_fail(
		err, code,
		"%s: cannot write: %s; the whole file is kept as %s: move it where you want it",
		out->path, strerror(code), out->temporary_path);
	release(out);
	return status;
}

int hb_output_open(struct hb_output *out, const char *path, mode_t mode, struct hb_error *err)
{
	return hb_output_open_for(out, "-o", path, mode, err);
}

int hb_output_open_for(struct hb_output *out, const char *option, const char *path, mode_t mode,
		       struct hb_error *err)
{
	struct stat old;

	*out = (struct hb_output){ .option = option };
	/* Renaming over /dev/null, or over the link /dev/stdout, would damage the machine. */
	if (!*path || (lstat(path, &old) == 0 && !S_ISREG(old.st_mode)))
		return hb_fail(
			err, EINVAL,
			"%s: is a directory, link or device; give %s the name of a plain file",
			path, option);
	if (is_mount_point(path))
		return hb_fail(err, EBUSY,
			       "%s: is a mount point, which cannot be replaced; mount its "
			       "directory instead, or give %s another name",
			       path, option);
	out->path = strdup(path);
	if (!out->path)
		return -ENOMEM;
	out->directory = absolute_directory(path);

	int fd = open_unnamed(out->directory, mode);
	if (fd < 0)
		fd = take_temporary_name(out, path, -1, mode);
	if (fd < 0)
		return give_up(out, -fd, err);
	out->file = fdopen(fd, "w");
	if (!out->file) {
		close(fd);
		return give_up(out, ENOMEM, err);
	}
	return 0;
}

int hb_output_commit(struct hb_output *out, struct hb_error *err)
{
	int link_status = 0;

	if (fflush(out->file) != 0 || ferror(out->file))
		return give_up(out, errno ? errno : EIO, err);
	if (!out->temporary_path)
		link_status = take_temporary_name(out, out->path, fileno(out->file), 0);
	if (link_status < 0 && (link_status != -ENOENT || take_name_above(out) < 0))
		return give_up(out, -link_status, err);

	FILE *file = out->file;
	out->file = NULL;
	if (fclose(file) != 0)
		return give_up(out, errno, err);
	if (rename(out->temporary_path, out->path) != 0)
		return keep_aside(out, errno, err);
	release(out);
	return 0;
}

void hb_output_abandon(struct hb_output *out)
{
	if (out->file)
		fclose(out->file);
	if (out->temporary_path)
		unlink(out->temporary_path);
	release(out);
}
