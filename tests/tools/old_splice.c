/*
 * Preloaded, this makes the kernel look like one without "ring-buffer: Allow splice to read
 * previous partially read pages": splice() gives nothing until read() has finished such a page.
 * That holds for the file whose path ends in OLD_SPLICE_FILE. Other CPUs play those whose page was
 * just full.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A page's header, and the room at its end that was too small for the next event. */
#define MAX_UNUSED_BYTES 128

static size_t bytes_read_of_page;

static bool is_affected(int fd)
{
	const char *wanted = getenv("OLD_SPLICE_FILE");
	char target[PATH_MAX] = "";
	char link[64];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return wanted && readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, wanted);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t read(int fd, void *page, size_t size)
{
	ssize_t got = syscall(SYS_read, fd, page, size);
	uint64_t header[2];

	if (got < (ssize_t)sizeof(header) || !is_affected(fd))
		return got;
	memcpy(header, page, sizeof(header));
	bytes_read_of_page += header[1] & 0xfffff;
	if (bytes_read_of_page > size - MAX_UNUSED_BYTES)
		bytes_read_of_page = 0;
	return got;
}

ssize_t splice(int from, loff_t *from_at, int to, loff_t *to_at, size_t size, unsigned flags)
{
	if (bytes_read_of_page == 0 || !is_affected(from))
		return syscall(SYS_splice, from, from_at, to, to_at, size, flags);
	errno = EAGAIN;
	return -1;
}

int uname(struct utsname *system)
{
	int status = (int)syscall(SYS_uname, system);

	snprintf(system->release, sizeof(system->release), "4.19.90");
	return status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
