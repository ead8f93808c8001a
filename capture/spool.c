#include "capture/spool.h"
#include "core/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* About this much is on disk twice while the spool is consumed. */
#define CUT_EVERY_BYTES (2 << 20)

struct chunk_footer {
	uint32_t cpu;
	uint32_t size;
};

static int fail(const struct hb_spool *spool, int code, struct hb_error *err)
{
	return hb_fail(err, code, "%s: cannot write: %s; %s", spool->output_path, strerror(code),
		       code == ENOSPC || code == EDQUOT || code == EFBIG
			       ? "free some space, choose another disk with -o, or record less "
				 "with -d or --cpu"
			       : "choose another place with -o");
}

static int open_unnamed(const char *output_path)
{
	char *name;

	if (asprintf(&name, "%s.XXXXXX", output_path) < 0)
		return -ENOMEM;

	/* Not O_TMPFILE, which NFS and older overlay file systems lack. */
	int fd = mkostemp(name, O_CLOEXEC);
	if (fd < 0)
		fd = -errno;
	else
		unlink(name);
	free(name);
	return fd;
}

int hb_spool_new(const char *output_path, struct hb_spool **out, struct hb_error *err)
{
	struct hb_spool *spool = calloc(1, sizeof(*spool));

	if (!spool)
		return -ENOMEM;
	spool->output_path = output_path;
	spool->can_splice = true;
	spool->buffer = malloc(HB_SPOOL_MAX_CHUNK_BYTES);
	spool->fd = spool->buffer ? open_unnamed(output_path) : -ENOMEM;
	if (spool->fd < 0) {
		int status = fail(spool, -spool->fd, err);

		hb_spool_free(spool);
		return status;
	}
	*out = spool;
	return 0;
}

void hb_spool_free(struct hb_spool *spool)
{
	if (!spool)
		return;
	if (spool->fd >= 0)
		close(spool->fd);
	free(spool->buffer);
	free(spool);
}

int hb_spool_write_at(const struct hb_spool *spool, int fd, const void *bytes, size_t size,
		      int64_t offset, struct hb_error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			pwrite(fd, (const char *)bytes + done, size - done, offset + (int64_t)done);

		if (written <= 0)
			return fail(spool, written < 0 ? errno : ENOSPC, err);
		done += (size_t)written;
	}
	return 0;
}

static int end_chunk(struct hb_spool *spool, int cpu, size_t size, struct hb_error *err)
{
	struct chunk_footer footer = { (uint32_t)cpu, (uint32_t)size };

	HB_TRY(hb_spool_write_at(spool, spool->fd, &footer, sizeof(footer),
				 spool->size + (int64_t)size, err));
	spool->size += (int64_t)(size + sizeof(footer));
	spool->cpu_bytes[cpu] += (int64_t)size;
	return 0;
}

int hb_spool_append(struct hb_spool *spool, int cpu, const void *pages, size_t size,
		    struct hb_error *err)
{
	HB_TRY(hb_spool_write_at(spool, spool->fd, pages, size, spool->size, err));
	return end_chunk(spool, cpu, size, err);
}

int hb_spool_append_from_pipe(struct hb_spool *spool, int cpu, int pipe_fd, size_t size,
			      struct hb_error *err)
{
	for (size_t done = 0; done < size;) {
		loff_t offset = spool->size + (int64_t)done;
		ssize_t moved = spool->can_splice ? splice(pipe_fd, NULL, spool->fd, &offset,
							   size - done, SPLICE_F_MOVE)
						  : read(pipe_fd, spool->buffer, size - done);

		/* Some network and FUSE file systems take no splice. */
		if (moved < 0 && errno == EINVAL && spool->can_splice) {
			spool->can_splice = false;
			continue;
		}
		if (moved <= 0)
			return fail(spool, moved < 0 ? errno : ENOSPC, err);
		if (!spool->can_splice)
			HB_TRY(hb_spool_write_at(spool, spool->fd, spool->buffer, (size_t)moved,
						 offset, err));
		done += (size_t)moved;
	}
	return end_chunk(spool, cpu, size, err);
}

/* Reads the chunk that ends at *@end, and moves that to its start. */
static bool read_chunk(struct hb_spool *spool, int64_t *end, struct hb_chunk *chunk)
{
	struct chunk_footer footer;

	*end -= (int64_t)sizeof(footer);
	if (hb_read_at(spool->fd, &footer, sizeof(footer), *end) != sizeof(footer) ||
	    footer.cpu >= HB_MAX_CPUS || footer.size > HB_SPOOL_MAX_CHUNK_BYTES)
		return false;
	*end -= footer.size;
	*chunk = (struct hb_chunk){ (int)footer.cpu, 0, spool->buffer, footer.size };
	return hb_read_at(spool->fd, spool->buffer, footer.size, *end) == footer.size;
}

int hb_spool_visit(struct hb_spool *spool, bool consume, hb_chunk_visitor *visitor, void *context,
		   struct hb_error *err)
{
	int64_t cpu_ends[HB_MAX_CPUS];
	struct hb_chunk chunk;

	memcpy(cpu_ends, spool->cpu_bytes, sizeof(cpu_ends));
	for (int64_t end = spool->size; end > 0;) {
		if (!read_chunk(spool, &end, &chunk))
			return hb_fail(
				err, EIO,
				"%s: cannot read the recorded pages back; check the disk, or "
				"choose another with -o",
				spool->output_path);
		if (consume && (spool->size - end >= CUT_EVERY_BYTES || end == 0)) {
			if (ftruncate(spool->fd, end) != 0)
				return fail(spool, errno, err);
			spool->size = end;
		}
		cpu_ends[chunk.cpu] -= (int64_t)chunk.size;
		chunk.cpu_offset = cpu_ends[chunk.cpu];
		HB_TRY(visitor(&chunk, context, err));
	}
	return 0;
}
