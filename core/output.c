#include "core/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* An unnamed file vanishes with the process, however that ends. Naming it later needs /proc. */
static int open_unnamed(const char *path, mode_t mode)
{
	char *copy = strdup(path);
	int fd = -1;

	if (copy && access("/proc/self/fd", X_OK) == 0)
		fd = open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	free(copy);
	return fd;
}

/* Creates a new name beside the output: for the unnamed file @fd, or a new file if @fd is -1. */
static int take_temporary_name(struct hb_output *out, int fd, mode_t mode)
{
	char unnamed[64];

	snprintf(unnamed, sizeof(unnamed), "/proc/self/fd/%d", fd);
	for (int attempt = 0;; attempt++) {
		char *name;

		if (asprintf(&name, "%s.%d-%d.part", out->path, (int)getpid(), attempt) < 0)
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

static int give_up(struct hb_output *out, int code, struct hb_error *err)
{
	const char *next = code == ENOSPC || code == EDQUOT || code == EFBIG
				   ? "free some space or choose another disk with -o"
				   : "choose a place you can write to with -o";
	int status =
		hb_fail(err, code, "%s: cannot write: %s; %s", out->path, strerror(code), next);

	hb_output_abandon(out);
	return status;
}

int hb_output_open(struct hb_output *out, const char *path, mode_t mode, struct hb_error *err)
{
	struct stat old;

	*out = (struct hb_output){ 0 };
	/* Renaming over /dev/null, or over the link /dev/stdout, would damage the machine. */
	if (!*path || (lstat(path, &old) == 0 && !S_ISREG(old.st_mode)))
		return hb_fail(
			err, EINVAL,
			"%s: is a directory, link or device; give -o the name of a plain file",
			path);
	out->path = strdup(path);
	if (!out->path)
		return -ENOMEM;

	int fd = open_unnamed(path, mode);
	if (fd < 0)
		fd = take_temporary_name(out, -1, mode);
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
	if (fflush(out->file) != 0 || ferror(out->file))
		return give_up(out, errno ? errno : EIO, err);
	if (!out->temporary_path) {
		int status = take_temporary_name(out, fileno(out->file), 0);

		if (status < 0)
			return give_up(out, -status, err);
	}

	FILE *file = out->file;
	out->file = NULL;
	if (fclose(file) != 0 || rename(out->temporary_path, out->path) != 0)
		return give_up(out, errno, err);
	free(out->temporary_path);
	free(out->path);
	*out = (struct hb_output){ 0 };
	return 0;
}

void hb_output_abandon(struct hb_output *out)
{
	if (out->file)
		fclose(out->file);
	if (out->temporary_path)
		unlink(out->temporary_path);
	free(out->temporary_path);
	free(out->path);
	*out = (struct hb_output){ 0 };
}
