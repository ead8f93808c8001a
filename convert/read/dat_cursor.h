/* Reads the numbers and texts of a trace.dat's header, in either byte order, within bounds. */
#pragma once
#include "convert/read/dat_codec.h"

struct hb_dat_file {
	const char *path;
	int fd;
	int64_t bytes;
	bool is_big_endian;
	bool is_swapped; /* its byte order is not this machine's */
	struct hb_dat_codec codec;
};

struct hb_dat_cursor {
	struct hb_dat_file *file;
	struct hb_error *err;
	const char *memory;    /* an unpacked section, or NULL for the file itself */
	int64_t memory_origin; /* where that section is in the file */
	int64_t offset;
	int64_t end_offset;
};

/* The unsigned number of @width bytes, at most 8, at @bytes. */
static inline uint64_t hb_dat_number(const struct hb_dat_file *file, const void *bytes,
				     size_t width)
{
	uint64_t value = 0;

	for (size_t i = 0; i < width; i++)
		value = value << 8 |
			((const uint8_t *)bytes)[file->is_big_endian ? i : width - 1 - i];
	return value;
}

/* Describes damage at the cursor, and gives -EBADMSG. */
#define hb_dat_reject(cursor, problem) (hb_dat_describe_damage(cursor, problem), -EBADMSG)
void hb_dat_describe_damage(const struct hb_dat_cursor *cursor, const char *problem);

/* Sets @out to the file from @offset to its end. */
int hb_dat_seek(const struct hb_dat_cursor *from, uint64_t offset, struct hb_dat_cursor *out);

int hb_dat_take(struct hb_dat_cursor *cursor, void *out, size_t size);
int hb_dat_take_number(struct hb_dat_cursor *cursor, size_t width, uint64_t *out);
/* Up to and with a NUL. */
int hb_dat_take_string(struct hb_dat_cursor *cursor, char *out, size_t size);

/* Reads a length of @width bytes, and moves past that much, which @out then covers. */
int hb_dat_take_part(struct hb_dat_cursor *cursor, size_t width, struct hb_dat_cursor *out);
/* All that is left, with a NUL added. The caller frees *@out. */
int hb_dat_take_rest(struct hb_dat_cursor *cursor, char **out);
/* The two above in one. */
int hb_dat_take_text(struct hb_dat_cursor *cursor, size_t width, char **out);

/* Moves past the header of the version 7 section @id. @out covers its body, packed or not. */
int hb_dat_take_section(struct hb_dat_cursor *cursor, unsigned id, bool *is_packed,
			struct hb_dat_cursor *out);
/* Sets @out to the unpacked body of the section @id at @offset, until the codec's next use. */
int hb_dat_open_section(const struct hb_dat_cursor *from, uint64_t offset, unsigned id,
			struct hb_dat_cursor *out);
