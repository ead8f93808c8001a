/* An op reads from the disk, past the page cache. */
#include "mechanism.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Enough for the wait to outweigh the request and the wakeup; one huge page. */
#define BLOCK_SIZE (2 << 20)

struct disk {
	char *block; /* NULL until fd is set */
	int fd;
	int read_errno;
};

static int start(struct lab_fault *fault, struct lab_run *run, struct hb_error *err)
{
	const char *dir = run->options->out_dir;
	struct disk *disk = fault->state;
	struct statfs filesystem;

	if (fault->is_fixed)
		return 0;
	disk->block = aligned_alloc(BLOCK_SIZE, BLOCK_SIZE);
	if (!disk->block)
		return -ENOMEM;
	madvise(disk->block, BLOCK_SIZE, MADV_HUGEPAGE);
	memset(disk->block, 'x', BLOCK_SIZE);
	disk->fd = open(dir, O_TMPFILE | O_RDWR | O_DIRECT, 0600);
	if (disk->fd < 0 || fstatfs(disk->fd, &filesystem) < 0 ||
	    filesystem.f_type == TMPFS_MAGIC ||
	    write(disk->fd, disk->block, BLOCK_SIZE) != BLOCK_SIZE)
		return hb_fail(err, LAB_CANNOT_RUN_HERE,
			       "cannot write past the page cache in %s; put --out on a disk", dir);
	return 0;
}

static void strike(struct lab_fault *fault, struct lab_job *job, struct lab_call *call)
{
	struct disk *disk = fault->state;
	int64_t start_ns = lab_now_ns();

	(void)job, (void)call;
	while (lab_now_ns() - start_ns < fault->burst_ns && !disk->read_errno) {
		if (pread(disk->fd, disk->block, BLOCK_SIZE, 0) < 0)
			disk->read_errno = errno;
	}
	/* The disk takes what it takes. */
	lab_log_burst_since(fault, start_ns, lab_now_ns() - start_ns);
}

static int stop(struct lab_fault *fault, struct hb_error *err)
{
	struct disk *disk = fault->state;

	if (disk->block && disk->fd >= 0)
		close(disk->fd);
	free(disk->block);
	if (disk->read_errno)
		return hb_fail(err, disk->read_errno, "cannot read the scratch file: %s",
			       strerror(disk->read_errno));
	return 0;
}

const struct lab_mechanism lab_disk = {
	.state_size = sizeof(struct disk),
	.start = start,
	.site = LAB_IN_OP,
	.strike = strike,
	.stop = stop,
};
