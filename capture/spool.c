#include "capture/spool.h"
#include "core/input.h"
#include "core/output.h"

#include <fcntl.h>
#include <unistd.h>

/* For the file system's own bookkeeping. */
#define SLACK_BYTES (64 << 10)

struct chunk_footer {
	uint32_t cpu;
	uint32_t size;
};

struct visit {
	struct hb_spool *spool;
	hb_chunk_visitor *visitor;
	void *context;
	int64_t cpu_ends[HB_MAX_CPUS];
};

static bool means_full(int code)
{
	return code == ENOSPC || code == EDQUOT || code == EFBIG;
}

static int fail(const struct hb_spool *spool, int code, struct hb_error *err)
{
	return hb_fail(err, code, "%s: cannot write: %s; %s", spool->output_path, strerror(code),
		       means_full(code) ? "free some space, or choose another disk with -o"
					: "choose another place with -o");
}

static int fail_to_read(const struct hb_spool *spool, struct hb_error *err)
{
	return hb_fail(err, EIO,
		       "%s: cannot read the recorded pages back; check the disk, or choose another "
		       "with -o",
		       spool->output_path);
}

static int open_files(struct hb_spool *spool, int directory_fd, int nr_segments,
		      struct hb_error *err)
{
	for (; spool->nr_segments < nr_segments; spool->nr_segments++) {
		int fd = hb_output_scratch(directory_fd);

		if (fd < 0)
			return fail(spool, -fd, err);
		spool->segments[spool->nr_segments].fd = fd;
	}
	spool->reserve_fd = hb_output_scratch(directory_fd);
	return spool->reserve_fd < 0 ? fail(spool, -spool->reserve_fd, err) : 0;
}

int hb_spool_new(const char *output_path, int directory_fd, int nr_segments, struct hb_spool **out,
		 struct hb_error *err)
{
	struct hb_spool *spool = calloc(1, sizeof(*spool));

	if (!spool)
		return -ENOMEM;
	spool->output_path = output_path;
	spool->can_splice = true;
	spool->reserve_fd = -1;
	spool->buffer = malloc(HB_SPOOL_MAX_CHUNK_BYTES);

	int status = spool->buffer ? open_files(spool, directory_fd, nr_segments, err) : -ENOMEM;
	if (status < 0)
		hb_spool_free(spool);
	else
		*out = spool;
	return status;
}

int hb_spool_view(const struct hb_spool *spool, struct hb_spool **out)
{
	struct hb_spool *view = malloc(sizeof(*view));
	char *buffer = malloc(HB_SPOOL_MAX_CHUNK_BYTES);

	if (!view || !buffer) {
		free(view);
		free(buffer);
		return -ENOMEM;
	}
	*view = *spool;
	view->buffer = buffer;
	view->is_view = true;
	view->reserve_fd = -1;
	*out = view;
	return 0;
}

void hb_spool_free(struct hb_spool *spool)
{
	if (!spool)
		return;
	for (int i = 0; i < spool->nr_segments && !spool->is_view; i++)
		close(spool->segments[i].fd);
	if (spool->reserve_fd >= 0)
		close(spool->reserve_fd);
	HB_EACH(chunk, &spool->spilled)
		free(chunk->pages);
	HB_VEC_FREE(&spool->spilled);
	free(spool->buffer);
	free(spool);
}

int hb_spool_reserve(struct hb_spool *spool, int64_t bytes, struct hb_error *err)
{
	int64_t more_bytes = bytes + HB_SPOOL_OVERLAP_BYTES + SLACK_BYTES - spool->reserve_bytes;

	if (more_bytes <= 0)
		return 0;

	int code = posix_fallocate(spool->reserve_fd, spool->reserve_bytes, more_bytes);
	if (means_full(code))
		return fail(spool, code, err);
	/* A file system that cannot promise space can still be recorded to. */
	if (code == 0)
		spool->reserve_bytes += more_bytes;
	return 0;
}

void hb_spool_release_reserve(struct hb_spool *spool)
{
	/* Some file systems free an unnamed file's blocks only a while after its close. */
	if (spool->reserve_fd >= 0 && ftruncate(spool->reserve_fd, 0) == 0)
		spool->reserve_bytes = 0;
}

static int64_t disk_bytes(const struct hb_spool *spool)
{
	int64_t total = 0;

	for (int i = 0; i < spool->nr_segments; i++)
		total += spool->segments[i].size;
	return total;
}

int64_t hb_spool_room_bytes(const struct hb_spool *spool)
{
	/* The limit is on one file, and the spool's newest came within a chunk of it. */
	if (spool->disk_errno == EFBIG)
		return hb_max(spool->segments[spool->nr_segments - 1].size, spool->reserve_bytes);
	return disk_bytes(spool) + spool->reserve_bytes - HB_SPOOL_OVERLAP_BYTES - SLACK_BYTES;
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
	struct hb_spool_segment *segment = hb_spool_newest(spool);
	struct chunk_footer footer = { (uint32_t)cpu, (uint32_t)size };

	HB_TRY(hb_spool_write_at(spool, segment->fd, &footer, sizeof(footer),
				 segment->size + (int64_t)size, err));
	segment->size += (int64_t)(size + sizeof(footer));
	spool->cpu_bytes[cpu] += (int64_t)size;
	return 0;
}

static bool has_room_for(const struct hb_spool *spool, size_t size)
{
	return !hb_spool_is_full(spool) &&
	       (!spool->max_bytes || disk_bytes(spool) + (int64_t)size <= spool->max_bytes);
}

static int spill(struct hb_spool *spool, int cpu, const void *pages, size_t size)
{
	if (size == 0)
		return 0;
	HB_TRY(HB_RESERVE(&spool->spilled, spool->spilled.nr + 1));

	char *copy = malloc(size);
	if (!copy)
		return -ENOMEM;
	spool->spilled.items[spool->spilled.nr++] =
		(struct hb_chunk){ .cpu = cpu, .pages = memcpy(copy, pages, size), .size = size };
	spool->cpu_bytes[cpu] += (int64_t)size;
	return 0;
}

int hb_spool_append(struct hb_spool *spool, int cpu, const void *pages, size_t size,
		    struct hb_error *err)
{
	const struct hb_spool_segment *segment = hb_spool_newest(spool);

	if (has_room_for(spool, size)) {
		int status = hb_spool_write_at(spool, segment->fd, pages, size, segment->size, err);

		if (status == 0)
			status = end_chunk(spool, cpu, size, err);
		if (!means_full(-status))
			return status;
		spool->disk_errno = -status;
		if (ftruncate(segment->fd, segment->size) != 0)
			return fail(spool, errno, err);
	}
	return spill(spool, cpu, pages, size);
}

int hb_spool_append_from_pipe(struct hb_spool *spool, int cpu, int pipe_fd, size_t size,
			      struct hb_error *err)
{
	const struct hb_spool_segment *segment = hb_spool_newest(spool);
	size_t done = 0;

	while (done < size && spool->can_splice && has_room_for(spool, size)) {
		loff_t offset = segment->size + (int64_t)done;
		ssize_t moved =
			splice(pipe_fd, NULL, segment->fd, &offset, size - done, SPLICE_F_MOVE);

		/* Some network and FUSE file systems take no splice. */
		if (moved < 0 && errno == EINVAL)
			spool->can_splice = false;
		if (moved <= 0)
			break;
		done += (size_t)moved;
	}
	if (done == size && end_chunk(spool, cpu, size, err) == 0)
		return 0;

	/* Whatever went wrong, put the chunk together again, and let a plain write deal with it. */
	if (hb_read_at(segment->fd, spool->buffer, done, segment->size) != (ssize_t)done)
		return fail_to_read(spool, err);
	while (done < size) {
		ssize_t got = read(pipe_fd, spool->buffer + done, size - done);

		if (got <= 0)
			return fail_to_read(spool, err);
		done += (size_t)got;
	}
	return hb_spool_append(spool, cpu, spool->buffer, size, err);
}

int hb_spool_rotate(struct hb_spool *spool, int64_t now_ns, struct hb_error *err)
{
	int fd = spool->segments[0].fd;

	if (ftruncate(fd, 0) != 0)
		return fail(spool, errno, err);
	memmove(spool->segments, spool->segments + 1,
		(size_t)(spool->nr_segments - 1) * sizeof(spool->segments[0]));
	*hb_spool_newest(spool) = (struct hb_spool_segment){ .fd = fd, .start_ns = now_ns };
	return 0;
}

int hb_spool_trim(struct hb_spool *spool, int64_t kept_bytes, struct hb_error *err)
{
	int64_t spare_bytes = disk_bytes(spool) - kept_bytes;
	int first = 0;

	for (; first < spool->nr_segments - 1 && spool->segments[first].size <= spare_bytes;
	     first++)
		spare_bytes -= spool->segments[first].size;
	for (int i = 0; i < first; i++) {
		struct hb_spool_segment *segment = &spool->segments[i];

		if (segment->size > 0 && ftruncate(segment->fd, 0) != 0)
			return fail(spool, errno, err);
		segment->size = 0;
		segment->start_ns = spool->segments[first].start_ns;
	}
	return 0;
}

/* Reads the chunk that ends at *@end, and moves that to its start. */
static bool read_chunk(struct hb_spool *spool, int fd, int64_t *end, struct hb_chunk *chunk)
{
	struct chunk_footer footer;

	*end -= (int64_t)sizeof(footer);
	if (hb_read_at(fd, &footer, sizeof(footer), *end) != sizeof(footer) ||
	    footer.cpu >= HB_MAX_CPUS || footer.size > HB_SPOOL_MAX_CHUNK_BYTES)
		return false;
	*end -= footer.size;
	*chunk = (struct hb_chunk){ (int)footer.cpu, 0, spool->buffer, footer.size };
	return hb_read_at(fd, spool->buffer, footer.size, *end) == footer.size;
}

/* A CPU's chunks must come newest first. */
static int show(struct visit *visit, struct hb_chunk *chunk, struct hb_error *err)
{
	if (visit->spool->filter)
		visit->spool->filter(chunk, visit->spool->filter_context);
	visit->cpu_ends[chunk->cpu] -= (int64_t)chunk->size;
	chunk->cpu_offset = visit->cpu_ends[chunk->cpu];
	return chunk->size && visit->visitor ? visit->visitor(chunk, visit->context, err) : 0;
}

static int visit_spilled(struct visit *visit, struct hb_error *err)
{
	struct hb_spool *spool = visit->spool;

	for (size_t i = spool->spilled.nr; i-- > 0;) {
		struct hb_chunk chunk = spool->spilled.items[i];

		chunk.pages = memcpy(spool->buffer, chunk.pages, chunk.size);
		HB_TRY(show(visit, &chunk, err));
	}
	return 0;
}

static int visit_disk(struct visit *visit, bool consume, struct hb_error *err)
{
	struct hb_spool *spool = visit->spool;
	struct hb_chunk chunk;

	for (int i = spool->nr_segments; i-- > 0;) {
		struct hb_spool_segment *segment = &spool->segments[i];

		for (int64_t end = segment->size; end > 0;) {
			if (!read_chunk(spool, segment->fd, &end, &chunk))
				return fail_to_read(spool, err);
			if (consume && (segment->size - end >= HB_SPOOL_OVERLAP_BYTES || !end)) {
				if (ftruncate(segment->fd, end) != 0)
					return fail(spool, errno, err);
				segment->size = end;
			}
			HB_TRY(show(visit, &chunk, err));
		}
	}
	return 0;
}

int hb_spool_filter(struct hb_spool *spool, hb_chunk_filter *filter, void *context,
		    struct hb_error *err)
{
	struct visit count = { .spool = spool };

	spool->filter = filter;
	spool->filter_context = context;
	HB_TRY(visit_spilled(&count, err));
	HB_TRY(visit_disk(&count, false, err));
	for (int cpu = 0; cpu < HB_MAX_CPUS; cpu++)
		spool->cpu_bytes[cpu] = -count.cpu_ends[cpu];
	return 0;
}

int hb_spool_visit(struct hb_spool *spool, bool consume, hb_chunk_visitor *visitor, void *context,
		   struct hb_error *err)
{
	struct visit visit = { .spool = spool, .context = context };

	/* The spilled chunks are the newest, but have room only once the disk's have given theirs.
	 */
	memcpy(visit.cpu_ends, spool->cpu_bytes, sizeof(visit.cpu_ends));
	HB_TRY(visit_spilled(&visit, err));
	visit.visitor = visitor;
	HB_TRY(visit_disk(&visit, consume && !spool->is_view, err));
	memcpy(visit.cpu_ends, spool->cpu_bytes, sizeof(visit.cpu_ends));
	return visit_spilled(&visit, err);
}
