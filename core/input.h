/* A sliding window over a text file of any size. */
#pragma once
#include "core/error.h"
#include "core/text.h"

/* The longest line or JSON token. */
#define HB_INPUT_MAX_TOKEN_BYTES (64 << 20)

struct hb_input {
	const char *path; /* borrowed */
	char *at;	  /* the first unconsumed byte; a reader advances it */
	char *end;	  /* holds a NUL, which stops scans */
	char *buffer;
	size_t capacity;
	int64_t buffer_offset; /* of buffer[0] in the file */
	int fd;
	char line_end;
};

/* Starts at byte @offset, or after a UTF-8 byte order mark. Release with hb_input_close(). */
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

static inline int64_t hb_input_offset(const struct hb_input *in)
{
	return in->buffer_offset + (in->at - in->buffer);
}

/* Reads until @size bytes or the end of the file. Returns the count, or a negative errno. */
int64_t hb_read_at(int fd, void *buffer, size_t size, int64_t offset);
