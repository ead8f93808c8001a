#include "convert/read/dat_pages.h"
#include "convert/read/dat_records.h"
#include "core/input.h"

#include <inttypes.h>

/* Few reads are worth more than windows that fit a cache together, up to about here. */
#define ALL_WINDOWS_BYTES (8 << 20)
#define MAX_WINDOW_BYTES (64 << 10)
/* A chunk that is larger than its share of this is unpacked more than once. */
#define ALL_UNPACKED_BYTES (128 << 20)

void hb_dat_pages_start(struct hb_dat_pages *pages, const struct hb_dat_file *file,
			const struct hb_dat_header *header, const struct hb_dat_extent *extent)
{
	const struct hb_dat_buffer *buffer = &header->buffers.items[extent->buffer];
	int64_t nr_windows = (int64_t)header->extents.nr;
	int64_t share_bytes = buffer->is_packed
				      ? ALL_UNPACKED_BYTES / nr_windows
				      : hb_min(ALL_WINDOWS_BYTES / nr_windows, MAX_WINDOW_BYTES);

	pages->page_bytes = buffer->page_bytes;
	pages->is_packed = buffer->is_packed;
	pages->max_window_bytes =
		(size_t)hb_max(share_bytes / pages->page_bytes, 1) * pages->page_bytes;
	pages->offset =
		extent->offset < (uint64_t)file->bytes ? (int64_t)extent->offset : file->bytes;

	if (pages->is_packed) {
		char count[sizeof(uint32_t)];

		/* Go by the count: trace-cmd leaves it out of the extent's size. */
		pages->end_offset = file->bytes;
		pages->is_cut =
			hb_read_at(file->fd, count, sizeof(count), pages->offset) != sizeof(count);
		if (!pages->is_cut) {
			pages->nr_chunks = (uint32_t)hb_dat_number(file, count, sizeof(count));
			pages->offset += sizeof(count);
			pages->is_cut = pages->nr_chunks == 0 && extent->bytes > sizeof(count);
		}
		return;
	}

	uint64_t present = (uint64_t)(file->bytes - pages->offset);
	present = present < extent->bytes ? present : extent->bytes;
	present -= present % pages->page_bytes;
	pages->end_offset = pages->offset + (int64_t)present;
	pages->is_cut = present < extent->bytes;
}

void hb_dat_pages_free(struct hb_dat_pages *pages)
{
	free(pages->window.items);
}

static int size_window(struct hb_dat_pages *pages, size_t bytes)
{
	/* Not HB_RESERVE(), which rounds up. */
	if (bytes + HB_DAT_PAGE_SLACK_BYTES > pages->window.capacity) {
		HB_VEC_FREE(&pages->window);
		pages->window.items = calloc(1, bytes + HB_DAT_PAGE_SLACK_BYTES);
		if (!pages->window.items)
			return -ENOMEM;
		pages->window.capacity = bytes + HB_DAT_PAGE_SLACK_BYTES;
	}
	pages->window.nr = bytes;
	pages->nr_used = 0;
	return 0;
}

static int fill_plain(struct hb_dat_pages *pages, const struct hb_dat_file *file,
		      struct hb_error *err)
{
	int64_t wanted =
		hb_min(pages->end_offset - pages->offset, (int64_t)pages->max_window_bytes);

	if (wanted == 0)
		return HB_DAT_NO_MORE_PAGES;
	HB_TRY(size_window(pages, (size_t)wanted));

	int64_t got = hb_read_at(file->fd, pages->window.items, (size_t)wanted, pages->offset);
	if (got != wanted)
		return hb_fail(err, EIO, "%s: cannot read byte %" PRId64 ": %s", file->path,
			       pages->offset, got < 0 ? strerror((int)-got) : "the file shrank");
	pages->offset += wanted;
	return HB_DAT_PAGE;
}

static int fill_packed(struct hb_dat_pages *pages, struct hb_dat_file *file)
{
	char sizes[2 * sizeof(uint32_t)] = "";

	if (pages->nr_chunks == 0)
		return HB_DAT_NO_MORE_PAGES;
	pages->place = pages->offset;

	int64_t got = hb_read_at(file->fd, sizes, sizeof(sizes), pages->offset);
	int64_t start = pages->offset + (int64_t)sizeof(sizes);
	uint32_t packed_bytes = (uint32_t)hb_dat_number(file, sizes, sizeof(uint32_t));
	uint32_t plain_bytes =
		(uint32_t)hb_dat_number(file, sizes + sizeof(uint32_t), sizeof(uint32_t));

	/* With these sizes in doubt, there is no finding the next chunk. */
	if (got != sizeof(sizes) || packed_bytes > pages->end_offset - start ||
	    plain_bytes <= pages->chunk_bytes_used || plain_bytes % pages->page_bytes != 0) {
		pages->nr_chunks = 0;
		return HB_DAT_DAMAGED_PAGES;
	}

	int status = hb_dat_codec_unpack(&file->codec, file->fd, start, packed_bytes, plain_bytes);
	if (status == 0) {
		HB_TRY(size_window(pages, (size_t)hb_min(plain_bytes - pages->chunk_bytes_used,
							 (int64_t)pages->max_window_bytes)));
		memcpy(pages->window.items, file->codec.plain.items + pages->chunk_bytes_used,
		       pages->window.nr);
		pages->chunk_bytes_used += (uint32_t)pages->window.nr;
	}
	if (status < 0 || pages->chunk_bytes_used == plain_bytes) {
		pages->offset = start + packed_bytes;
		pages->chunk_bytes_used = 0;
		pages->nr_chunks--;
	}
	return status == 0 ? HB_DAT_PAGE : status == -EBADMSG ? HB_DAT_DAMAGED_PAGES : status;
}

int hb_dat_pages_next(struct hb_dat_pages *pages, struct hb_dat_file *file, char **page,
		      struct hb_error *err)
{
	if (pages->nr_used == pages->window.nr) {
		int status =
			pages->is_packed ? fill_packed(pages, file) : fill_plain(pages, file, err);

		if (status == HB_DAT_NO_MORE_PAGES && pages->is_cut) {
			pages->is_cut = false;
			pages->place = pages->offset;
			return HB_DAT_DAMAGED_PAGES;
		}
		if (status != HB_DAT_PAGE)
			return status;
	}
	if (!pages->is_packed)
		pages->place = pages->offset - (int64_t)(pages->window.nr - pages->nr_used);
	*page = pages->window.items + pages->nr_used;
	pages->nr_used += pages->page_bytes;
	return HB_DAT_PAGE;
}

uint64_t hb_dat_pages_peek_stamp(const struct hb_dat_pages *pages, const struct hb_dat_file *file)
{
	char stamp[sizeof(uint64_t)];

	if (pages->nr_used < pages->window.nr)
		return hb_dat_page_stamp(pages->window.items + pages->nr_used, file->is_swapped);
	if (pages->is_packed || pages->offset == pages->end_offset ||
	    hb_read_at(file->fd, stamp, sizeof(stamp), pages->offset) != sizeof(stamp))
		return 0;
	return hb_dat_page_stamp(stamp, file->is_swapped);
}
