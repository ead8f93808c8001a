#include "core/output.h"
#include "core/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Linux 5.8 has it. Older kernels and headers cannot tell. */
#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif

#define MAX_NAME_ATTEMPTS 100
#define MAX_LEVELS_ABOVE 64
#define MAX_STEM_BYTES (NAME_MAX - 24)

static struct hb_label path_of_fd(int fd)
{
	return hb_label_of("/proc/self/fd/%d", fd);
}

/* An unnamed file vanishes with the process, however that ends. Naming it later needs /proc. */
static int open_unnamed(int directory_fd, mode_t mode)
{
	if (access("/proc/self/fd", X_OK) != 0)
		return -1;
	return openat(directory_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
}

/* Makes up a @name after @stem: for the unnamed file @fd, or for a new file if @fd is -1. */
static int take_temporary_name(int directory_fd, const char *stem, int fd, mode_t mode,
			       char name[NAME_MAX + 1])
{
	for (int attempt = 0;; attempt++) {
		snprintf(name, NAME_MAX + 1, "%.*s.%d-%d.part", MAX_STEM_BYTES, stem, (int)getpid(),
			 attempt);

		int result = fd < 0 ? openat(directory_fd, name,
					     O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode)
				    : linkat(AT_FDCWD, path_of_fd(fd).text, directory_fd, name,
					     AT_SYMLINK_FOLLOW);
		if (result >= 0)
			return result;
		name[0] = '\0';
		if (errno != EEXIST || attempt == MAX_NAME_ATTEMPTS)
			return -errno;
	}
}

int hb_output_scratch(int directory_fd)
{
	char name[NAME_MAX + 1];
	int fd = open_unnamed(directory_fd, 0600);

	/* NFS and older overlay file systems lack O_TMPFILE. */
	if (fd < 0 && (fd = take_temporary_name(directory_fd, "hbtrace", -1, 0600, name)) >= 0)
		unlinkat(directory_fd, name, 0);
	return fd;
}

static void release(struct hb_output *out)
{
	if (out->path)
		close(out->directory_fd);
	free(out->path);
	*out = (struct hb_output){ 0 };
}

static int fail_to_write(const char *option, const char *path, int code, struct hb_error *err)
{
	const char *next = code == ENOSPC || code == EDQUOT || code == EFBIG
				   ? "free some space or choose another disk"
			   : code == ENOENT ? "make its directory, or choose another"
					    : "choose a place you can write to";

	return hb_fail(err, code, "%s: cannot write: %s; %s with %s", path, strerror(code), next,
		       option);
}

static int give_up(struct hb_output *out, int code, struct hb_error *err)
{
	int status = fail_to_write(out->option, out->path, code, err);

	hb_output_abandon(out);
	return status;
}

/* A recording cannot be made again, so a whole file is never thrown away for want of its name. */
static int keep_aside(struct hb_output *out, int code, struct hb_error *err)
{
	char directory[PATH_MAX] = "";

	if (faccessat(out->directory_fd, out->temporary_name, F_OK, 0) != 0)
		return give_up(out, code, err);

	bool has_directory =
		readlink(path_of_fd(out->directory_fd).text, directory, sizeof(directory) - 1) > 0;
	int status = hb_fail(
		err, code,
		"%s: cannot write: %s; the whole file is kept as %s%s%s: move it where you want it",
		out->path, code == ELOOP ? "another user's link is now on the way" : strerror(code),
		directory, has_directory ? "/" : "", out->temporary_name);
	release(out);
	return status;
}

static int check_name(const char *option, const char *path, const struct hb_place *place,
		      struct hb_error *err)
{
	struct statx mount;
	struct stat old;

	if (fstatat(place->directory_fd, place->name, &old, AT_SYMLINK_NOFOLLOW) != 0)
		return 0;
	/* Renaming over /dev/null, or over the link /dev/stdout, would damage the machine. */
	if (!S_ISREG(old.st_mode))
		return hb_fail(err, EINVAL,
			       "%s: is a directory, link, pipe or device; give %s the name of a "
			       "plain file",
			       path, option);
	if (statx(place->directory_fd, place->name, AT_SYMLINK_NOFOLLOW, 0, &mount) == 0 &&
	    (mount.stx_attributes & STATX_ATTR_MOUNT_ROOT))
		return hb_fail(err, EBUSY,
			       "%s: is a mount point, which cannot be replaced; mount its "
			       "directory instead, or give %s another name",
			       path, option);
	return 0;
}

/* @out has only its option and is_guarded so far. */
static int open_at_path(struct hb_output *out, const char *path, mode_t mode, struct hb_error *err)
{
	struct hb_place place;
	int status = hb_place_find(path, out->is_guarded, &place, err);

	if (status < 0)
		return status == -ELOOP ? status : fail_to_write(out->option, path, -status, err);
	status = check_name(out->option, path, &place, err);
	out->directory_fd = place.directory_fd;
	out->path = status == 0 ? strdup(path) : NULL;
	if (!out->path) {
		close(place.directory_fd);
		return status < 0 ? status : -ENOMEM;
	}

	int fd = open_unnamed(out->directory_fd, mode);
	if (fd < 0)
		fd = take_temporary_name(out->directory_fd, place.name, -1, mode,
					 out->temporary_name);
	if (fd < 0)
		return give_up(out, -fd, err);
	out->file = fdopen(fd, "w");
	if (!out->file) {
		close(fd);
		return give_up(out, ENOMEM, err);
	}
	return 0;
}

int hb_output_open(struct hb_output *out, const char *path, mode_t mode, struct hb_error *err)
{
	return hb_output_open_for(out, "-o", path, mode, err);
}

int hb_output_open_for(struct hb_output *out, const char *option, const char *path, mode_t mode,
		       struct hb_error *err)
{
	*out = (struct hb_output){ .option = option };
	return open_at_path(out, path, mode, err);
}

int hb_output_open_guarded(struct hb_output *out, const char *option, const char *path, mode_t mode,
			   struct hb_error *err)
{
	*out = (struct hb_output){ .option = option, .is_guarded = true };
	return open_at_path(out, path, mode, err);
}

/* If the file's directory has gone, it can still be linked into one above it. */
static int name_unnamed(struct hb_output *out, const char *stem)
{
	for (int level = 0;; level++) {
		int status = take_temporary_name(out->directory_fd, stem, fileno(out->file), 0,
						 out->temporary_name);

		if (status != -ENOENT || level == MAX_LEVELS_ABOVE)
			return status;

		int above_fd = openat(out->directory_fd, "..", O_PATH | O_CLOEXEC);
		if (above_fd < 0)
			return status;
		close(out->directory_fd);
		out->directory_fd = above_fd;
	}
}

/* The path is walked again, as a job may remove its directory and make a new one. */
static int take_final_name(struct hb_output *out, struct hb_error *err)
{
	struct hb_place place;

	HB_TRY(hb_place_find(out->path, out->is_guarded, &place, err));

	int failed =
		renameat(out->directory_fd, out->temporary_name, place.directory_fd, place.name);
	int status = failed ? -errno : 0;
	close(place.directory_fd);
	return status;
}

int hb_output_commit(struct hb_output *out, struct hb_error *err)
{
	const char *slash = strrchr(out->path, '/');

	if (fflush(out->file) != 0 || ferror(out->file))
		return give_up(out, errno ? errno : EIO, err);

	int status = out->temporary_name[0] ? 0 : name_unnamed(out, slash ? slash + 1 : out->path);
	if (status < 0)
		return give_up(out, -status, err);

	FILE *file = out->file;
	out->file = NULL;
	if (fclose(file) != 0)
		return give_up(out, errno, err);
	status = take_final_name(out, err);
	if (status < 0)
		return keep_aside(out, -status, err);
	release(out);
	return 0;
}

void hb_output_abandon(struct hb_output *out)
{
	if (out->file)
		fclose(out->file);
	if (out->temporary_name[0])
		unlinkat(out->directory_fd, out->temporary_name, 0);
	release(out);
}
