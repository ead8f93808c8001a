/* The pages of one CPU in one buffer, one by one, through a window of bounded size. */
#pragma once
#include "convert/read/dat_header.h"

struct hb_dat_pages {
	HB_VEC(char) window;
	size_t nr_used; /* of the window's bytes */
	size_t max_window_bytes;
	uint32_t page_bytes;
	int64_t offset; /* in the file, of the next pages or chunk to read */
	int64_t end_offset;
	int64_t place; /* in the file, of the last page or its chunk */
	bool is_cut;
	bool is_packed;
	uint32_t nr_chunks;	   /* still to read */
	uint32_t chunk_bytes_used; /* of the next one, once unpacked */
};

enum hb_dat_page_status {
	HB_DAT_NO_MORE_PAGES,
	HB_DAT_PAGE,
	HB_DAT_DAMAGED_PAGES, /* a chunk, or all that a cut took, at pages->place */
};

/* Takes a zeroed @pages, one of header->extents. Release with hb_dat_pages_free(). */
void hb_dat_pages_start(struct hb_dat_pages *pages, const struct hb_dat_file *file,
			const struct hb_dat_header *header, const struct hb_dat_extent *extent);
void hb_dat_pages_free(struct hb_dat_pages *pages);

/* Returns an enum hb_dat_page_status, or a negative errno. *@page is valid until the next call. */
int hb_dat_pages_next(struct hb_dat_pages *pages, struct hb_dat_file *file, char **page,
		      struct hb_error *err);

/* The stamp of the page that comes next, or 0 if there is none or it is still packed. */
uint64_t hb_dat_pages_peek_stamp(const struct hb_dat_pages *pages, const struct hb_dat_file *file);
