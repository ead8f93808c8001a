/* Reads a file from its start, undoing gzip or zstd if it has either. */
#pragma once
#include "core/error.h"

struct hb_unpacker;

/* Borrows @fd, which must be seekable, and @path. Release *@out with hb_unpacker_free(). */
int hb_unpacker_new(int fd, const char *path, struct hb_unpacker **out, struct hb_error *err);
void hb_unpacker_free(struct hb_unpacker *unpacker);

bool hb_unpacker_is_compressed(const struct hb_unpacker *unpacker);

/*
 * Returns a count that is below @size only at the end of the file or just before damage, which
 * the next call reports with a negative errno.
 */
int64_t hb_unpacker_read(struct hb_unpacker *unpacker, void *buffer, size_t size,
			 struct hb_error *err);

/* Reads until @size bytes or the end of the file. Returns the count, or a negative errno. */
int64_t hb_read_at(int fd, void *buffer, size_t size, int64_t offset);
