#include "core/file.h"
#include "core/progress.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_BYTES (64 << 10)

struct copy {
	char *path;
	bool is_unpacked;
	int fd;
};

/* These belong to the process, as its standard input does. Ranks are read at once. */
static HB_VEC(struct copy) copies;
static pthread_mutex_t copies_lock = PTHREAD_MUTEX_INITIALIZER;

static const char *temporary_directory(void)
{
	const char *directory = getenv("TMPDIR");

	return directory && *directory ? directory : "/tmp";
}

static int fail_to_copy(const char *path, struct hb_error *err)
{
	return hb_fail(err, errno,
		       "%s: cannot keep a copy in %s: %s; set TMPDIR to a directory with room",
		       path, temporary_directory(), strerror(errno));
}

static int create_unnamed(void)
{
	char *name;

	if (asprintf(&name, "%s/hbtrace-XXXXXX", temporary_directory()) < 0)
		return -1;

	int fd = mkostemp(name, O_CLOEXEC);
	if (fd >= 0)
		unlink(name);
	free(name);
	return fd;
}

static int64_t read_pipe(int fd, const char *path, char *chunk, struct hb_error *err)
{
	ssize_t got;

	while ((got = read(fd, chunk, CHUNK_BYTES)) < 0 && errno == EINTR)
		;
	return got < 0 ? hb_fail(err, errno, "%s: cannot read: %s", path, strerror(errno)) : got;
}

static int pour(int from, struct hb_unpacker *unpacker, int to, const char *path,
		struct hb_error *err)
{
	/* Until its first byte, what feeds a pipe may be asking for a password on the terminal. */
	if (!unpacker)
		poll(&(struct pollfd){ .fd = from, .events = POLLIN }, 1, -1);

	HB_PROGRESS(unpacker ? "unpacking" : "reading a pipe");
	char chunk[CHUNK_BYTES];

	for (;;) {
		int64_t got = unpacker ? hb_unpacker_read(unpacker, chunk, CHUNK_BYTES, err)
				       : read_pipe(from, path, chunk, err);

		if (got <= 0)
			return (int)got;
		for (int64_t done = 0; done < got;) {
			ssize_t put = write(to, chunk + done, (size_t)(got - done));

			if (put < 0 && errno != EINTR)
				return fail_to_copy(path, err);
			done += hb_max(put, 0);
		}
	}
}

/* Each copy holds a descriptor, and a job may have more ranks than the usual 1,024. */
static void allow_all_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static int add_copy(struct copy copy)
{
	allow_all_descriptors();
	pthread_mutex_lock(&copies_lock);

	int status = copy.path ? HB_PUSH(&copies, copy) : -ENOMEM;
	pthread_mutex_unlock(&copies_lock);
	return status;
}

/* Returns its descriptor, or -1. */
static int find_copy(const char *path, bool is_unpacked)
{
	int fd = -1;

	pthread_mutex_lock(&copies_lock);
	HB_EACH(copy, &copies) {
		if (copy->is_unpacked == is_unpacked && strcmp(copy->path, path) == 0) {
			fd = copy->fd;
			break;
		}
	}
	pthread_mutex_unlock(&copies_lock);
	return fd;
}

/* Returns 1 if there is such a copy. */
static int open_copy(const char *path, bool is_unpacked, int *fd, struct hb_error *err)
{
	int kept_fd = find_copy(path, is_unpacked);

	if (kept_fd < 0)
		return 0;
	*fd = fcntl(kept_fd, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? fail_to_copy(path, err) : 1;
}

/* Closes *@fd, and on success puts a copy of what it held in its place. */
static int swap_for_copy(const char *path, struct hb_unpacker *unpacker, int *fd,
			 struct hb_error *err)
{
	struct copy copy = { strdup(path), unpacker != NULL, create_unnamed() };
	int status =
		copy.fd < 0 ? fail_to_copy(path, err) : pour(*fd, unpacker, copy.fd, path, err);

	close(*fd);
	*fd = -1;
	if (status == 0)
		status = add_copy(copy);
	if (status == 0)
		return (int)hb_min(open_copy(path, copy.is_unpacked, fd, err), 0);
	free(copy.path);
	if (copy.fd >= 0)
		close(copy.fd);
	return status;
}

int hb_file_open(const char *path, int *fd, struct hb_error *err)
{
	int status = open_copy(path, false, fd, err);
	struct stat info = { 0 };

	if (status != 0)
		return (int)hb_min(status, 0);
	*fd = strcmp(path, HB_STDIN_PATH) == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (*fd < 0)
		return hb_fail(err, errno, "%s: cannot open: %s; check %s", path, strerror(errno),
			       errno == EACCES ? "its owner and mode" : "the path");
	if (fstat(*fd, &info) == 0 && S_ISREG(info.st_mode))
		return 0;
	if (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode))
		return swap_for_copy(path, NULL, fd, err);
	close(*fd);
	*fd = -1;
	return hb_fail(err, EINVAL, "%s: is a %s; give a file or a pipe", path,
		       S_ISDIR(info.st_mode) ? "directory" : "terminal or device");
}

int hb_file_pin(const char *path, int fd)
{
	struct copy copy = { strdup(path), false, fd };

	if (add_copy(copy) == 0)
		return 0;
	free(copy.path);
	close(fd);
	return -ENOMEM;
}

int hb_file_open_unpacked(const char *path, int *fd, struct hb_error *err)
{
	struct hb_unpacker *unpacker = NULL;
	int status = open_copy(path, true, fd, err);

	if (status != 0)
		return (int)hb_min(status, 0);
	HB_TRY(hb_file_open(path, fd, err));
	status = hb_unpacker_new(*fd, path, &unpacker, err);
	if (status < 0) {
		close(*fd);
		*fd = -1;
	} else if (hb_unpacker_is_compressed(unpacker)) {
		status = swap_for_copy(path, unpacker, fd, err);
	}
	hb_unpacker_free(unpacker);
	return status;
}

void hb_file_drop_copies(void)
{
	HB_EACH(copy, &copies) {
		close(copy->fd);
		free(copy->path);
	}
	HB_VEC_FREE(&copies);
}
