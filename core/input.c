#include "core/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define FIRST_CAPACITY_BYTES (256 << 10)

int64_t hb_read_at(int fd, void *buffer, size_t size, int64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(fd, (char *)buffer + done, size - done, offset + (int64_t)done);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return -errno;
		done += got > 0 ? (size_t)got : 0;
	}
	return (int64_t)done;
}

int hb_input_open(struct hb_input *in, const char *path, int64_t offset, struct hb_error *err)
{
	*in = (struct hb_input){ .path = path, .buffer_offset = offset };
	in->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (in->fd < 0)
		return hb_fail(err, errno, "%s: cannot open: %s", path, strerror(errno));

	in->capacity = FIRST_CAPACITY_BYTES;
	in->at = in->end = in->buffer = malloc(in->capacity + 1);
	int status = in->buffer ? hb_input_fill(in, err) : -ENOMEM;
	if (status < 0) {
		hb_input_close(in);
		return status;
	}
	if (hb_starts_with(in->at, "\xef\xbb\xbf"))
		in->at += 3;
	in->line_end = strchr(in->at, '\r') && !strchr(in->at, '\n') ? '\r' : '\n';
	return 0;
}

void hb_input_close(struct hb_input *in)
{
	if (in->fd >= 0)
		close(in->fd);
	free(in->buffer);
	*in = (struct hb_input){ .path = in->path, .fd = -1 };
}

int hb_input_fill(struct hb_input *in, struct hb_error *err)
{
	size_t kept = (size_t)(in->end - in->at);

	in->buffer_offset = hb_input_offset(in);
	memmove(in->buffer, in->at, kept);
	in->at = in->buffer;
	in->end = in->buffer + kept;
	*in->end = '\0';

	if (kept == in->capacity) {
		if (kept >= HB_INPUT_MAX_TOKEN_BYTES)
			return hb_fail(err, EFBIG,
				       "%s: byte %" PRId64
				       ": a line or string is over %d MiB long; "
				       "check that this is the file you meant",
				       in->path, in->buffer_offset, HB_INPUT_MAX_TOKEN_BYTES >> 20);
		char *grown = realloc(in->buffer, in->capacity * 2 + 1);
		if (!grown)
			return -ENOMEM;
		in->capacity *= 2;
		in->at = in->buffer = grown;
		in->end = grown + kept;
	}

	int64_t offset = in->buffer_offset + (int64_t)kept;
	int64_t got = hb_read_at(in->fd, in->end, in->capacity - kept, offset);
	if (got < 0)
		return hb_fail(err, (int)-got, "%s: cannot read byte %" PRId64 ": %s", in->path,
			       offset, strerror((int)-got));
	in->end += got;
	*in->end = '\0';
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
