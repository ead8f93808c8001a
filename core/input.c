#include "core/input.h"
#include "core/utf16.h"

#include <inttypes.h>
#include <unistd.h>

#define FIRST_CAPACITY_BYTES (256 << 10)

/* Windows shells redirect into UTF-16. What was read so far is read again, as such. */
static int restart_as_utf16(struct hb_input *in, struct hb_error *err)
{
	hb_unpacker_free(in->unpacker);
	in->unpacker = NULL;
	HB_TRY(hb_unpacker_new(in->fd, in->path, &in->unpacker, err));
	in->utf16 = hb_utf16_new(in->unpacker, hb_utf16_is_big_endian(in->at));
	in->end = in->at;
	return in->utf16 ? hb_input_fill(in, err) : -ENOMEM;
}

static int start(struct hb_input *in, struct hb_error *err)
{
	if (in->buffer_offset > 0) {
		HB_TRY(hb_file_open_unpacked(in->path, &in->fd, err));
	} else {
		HB_TRY(hb_file_open(in->path, &in->fd, err));
		HB_TRY(hb_unpacker_new(in->fd, in->path, &in->unpacker, err));
	}
	in->capacity = FIRST_CAPACITY_BYTES;
	in->at = in->end = in->buffer = malloc(in->capacity + HB_INPUT_PADDING_BYTES);
	if (!in->buffer)
		return -ENOMEM;
	HB_TRY(hb_input_fill(in, err));
	if (hb_is_utf32(in->at, (size_t)(in->end - in->at)))
		return hb_fail(err, EILSEQ,
			       "%s: is in UTF-32; convert it with 'iconv -f UTF-32 -t UTF-8'",
			       in->path);
	if (in->unpacker && hb_utf16_recognise(in->at, (size_t)(in->end - in->at)))
		HB_TRY(restart_as_utf16(in, err));
	if (hb_starts_with(in->at, "\xef\xbb\xbf"))
		in->at += 3;
	in->line_end = strchr(in->at, '\r') && !strchr(in->at, '\n') ? '\r' : '\n';
	return 0;
}

int hb_input_open(struct hb_input *in, const char *path, int64_t offset, struct hb_error *err)
{
	*in = (struct hb_input){ .path = path, .buffer_offset = offset, .fd = -1 };

	int status = start(in, err);
	if (status < 0)
		hb_input_close(in);
	return status;
}

void hb_input_close(struct hb_input *in)
{
	if (in->fd >= 0)
		close(in->fd);
	free(in->utf16);
	hb_unpacker_free(in->unpacker);
	free(in->buffer);
	*in = (struct hb_input){ .path = in->path, .fd = -1 };
}

static int64_t read_more(struct hb_input *in, size_t size, struct hb_error *err)
{
	if (in->utf16)
		return hb_utf16_read(in->utf16, in->end, size, err);
	if (in->unpacker)
		return hb_unpacker_read(in->unpacker, in->end, size, err);

	int64_t offset = in->buffer_offset + (in->end - in->buffer);
	int64_t got = hb_read_at(in->fd, in->end, size, offset);
	if (got < 0)
		return hb_fail(err, (int)-got, "%s: cannot read byte %" PRId64 ": %s", in->path,
			       offset, strerror((int)-got));
	return got;
}

int hb_input_fill(struct hb_input *in, struct hb_error *err)
{
	size_t kept = (size_t)(in->end - in->at);

	in->buffer_offset = hb_input_offset(in);
	memmove(in->buffer, in->at, kept);
	in->at = in->buffer;
	in->end = in->buffer + kept;
	memset(in->end, 0, HB_INPUT_PADDING_BYTES);

	if (in->capacity - kept < HB_UTF8_MAX_BYTES) {
		if (in->capacity >= HB_INPUT_MAX_TOKEN_BYTES)
			return hb_fail(err, EFBIG,
				       "%s: byte %" PRId64
				       ": a line or string is longer than the limit of %d MiB; "
				       "check that this is the file you meant",
				       in->path, in->buffer_offset, HB_INPUT_MAX_TOKEN_BYTES >> 20);
		char *grown = realloc(in->buffer, in->capacity * 2 + HB_INPUT_PADDING_BYTES);
		if (!grown)
			return -ENOMEM;
		in->capacity *= 2;
		in->at = in->buffer = grown;
		in->end = grown + kept;
	}

	int64_t got = read_more(in, in->capacity - kept, err);
	if (got < 0)
		return (int)got;
	in->end += got;
	memset(in->end, 0, HB_INPUT_PADDING_BYTES);
	return got > 0;
}

int hb_input_line(struct hb_input *in, struct hb_str *line, bool *is_whole, struct hb_error *err)
{
	char *stop;

	while (!(stop = memchr(in->at, in->line_end, (size_t)(in->end - in->at)))) {
		int status = hb_input_fill(in, err);

		if (status < 0 || in->at == in->end)
			return status;
		if (status == 0) {
			stop = in->end;
			break;
		}
	}
	*is_whole = stop < in->end;

	char *start = in->at;
	in->at = stop + *is_whole;
	while (stop > start && stop[-1] == '\r')
		stop--;
	*stop = '\0';
	*line = (struct hb_str){ start, (size_t)(stop - start) };
	return 1;
}
