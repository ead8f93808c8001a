/* A sliding window over a file or pipe of any size, with gzip, zstd and UTF-16 undone. */
#pragma once
#include "core/file.h"
#include "core/limits.h"
#include "core/text.h"

/* So many bytes from the end on are NUL, which lets a scan read whole vectors. */
#define HB_INPUT_PADDING_BYTES 64

struct hb_input {
	const char *path; /* borrowed */
	char *at;	  /* the first unconsumed byte; a reader advances it */
	char *end;	  /* holds a NUL, which stops scans */
	char *buffer;
	size_t capacity;
	int64_t buffer_offset; /* of buffer[0] in the unpacked file */
	int fd;
	struct hb_unpacker *unpacker; /* NULL when reading from an offset */
	struct hb_utf16 *utf16;	      /* or NULL */
	char line_end;
};

/* Starts at byte @offset, or after a byte order mark. Release with hb_input_close(). */
int hb_input_open(struct hb_input *in, const char *path, int64_t offset, struct hb_error *err);
/* Takes an input that failed to open, too. */
void hb_input_close(struct hb_input *in);

/*
 * Reads more after the unconsumed bytes, which may move. Returns 1, 0 at the end of the file, or a
 * negative errno.
 */
int hb_input_fill(struct hb_input *in, struct hb_error *err);

/*
 * Gives the next line without its LF, CRLF or CR, NUL-terminated and valid until the next call.
 * *@is_whole is false for a last line with no line end. Returns as hb_input_fill() does.
 */
int hb_input_line(struct hb_input *in, struct hb_str *line, bool *is_whole, struct hb_error *err);

/* Whether a piece of text holds zeros and is as long as a sector, which a crash may have wiped. */
static inline bool hb_may_be_wiped(const char *text, size_t len)
{
	const size_t sector_bytes = 512;

	return len >= sector_bytes && memchr(text, '\0', len);
}

static inline int64_t hb_input_offset(const struct hb_input *in)
{
	return in->buffer_offset + (in->at - in->buffer);
}
