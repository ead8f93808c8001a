/* The directory that holds one input's files, and whatever a command makes of them. */
#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH_START "\n==> "
#define PATH_END " <==\n"
#define MAX_PATH_BYTES 200
#define MAX_OPEN_DIRECTORIES 16

static char scratch[PATH_MAX];
static int home_fd;

static void remove_scratch(void)
{
	rmdir(scratch);
}

void fuzz_scratch_create(void)
{
	const char *parent = getenv("TMPDIR");

	snprintf(scratch, sizeof(scratch), "%s/hbfuzz-XXXXXX", parent ? parent : "/tmp");
	home_fd = open(".", O_PATH | O_CLOEXEC);
	if (home_fd < 0 || !mkdtemp(scratch))
		fuzz_fail("%s: %s", scratch, strerror(errno));
	atexit(remove_scratch);
}

void fuzz_scratch_enter(void)
{
	if (chdir(scratch) != 0 || mkdir("in", 0700) != 0)
		fuzz_fail("%s: %s", scratch, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
	(void)info;
	(void)type;
	return place->level > 0 ? remove(path) : 0;
}

void fuzz_scratch_leave(void)
{
	if (fchdir(home_fd) != 0 ||
	    nftw(scratch, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS) != 0)
		fuzz_fail("%s: %s", scratch, strerror(errno));
}

/* A mutated path may name a directory, or lead through a file. That file is then just missing. */
void fuzz_write_file(const char *path, struct hb_str content)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0)
		return;
	if (write(fd, content.text, content.len) != (ssize_t)content.len)
		fuzz_fail("%s: %s", path, strerror(errno));
	close(fd);
}

static void write_member(struct hb_str name, struct hb_str content)
{
	char path[MAX_PATH_BYTES];

	snprintf(path, sizeof(path), "in/%.*s", (int)name.len, name.text);
	if (strstr(path, ".."))
		return;
	for (char *slash = path + strlen("in/"); (slash = strchr(slash, '/')); slash++) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	fuzz_write_file(path, content);
}

bool fuzz_write_bundle(struct hb_str bundle)
{
	const char *at = bundle.text;
	const char *end = at + bundle.len;
	struct hb_str name = hb_str_of("input");

	for (;;) {
		const char *mark = memmem(at, (size_t)(end - at), PATH_START, strlen(PATH_START));
		const char *next = mark ? mark + strlen(PATH_START) : end;
		const char *next_end =
			memmem(next, (size_t)(end - next), PATH_END, strlen(PATH_END));

		if (!next_end) {
			write_member(name, (struct hb_str){ at, (size_t)(end - at) });
			return at != bundle.text;
		}
		if (mark != bundle.text)
			write_member(name, (struct hb_str){ at, (size_t)(mark - at) });
		name = (struct hb_str){ next, (size_t)(next_end - next) };
		at = next_end + strlen(PATH_END);
	}
}
