#include "core/unpack.h"
#include "core/limits.h"
#include "core/progress.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define PACKED_BYTES (128 << 10)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
/* As 'zstd --long=30' needs. Only a frame that asks for so much gets it. */
#define ZSTD_WINDOW_BITS 30

struct hb_unpacker {
	const char *path;
	int fd;
	int64_t offset; /* of the next read from the file */
	int64_t unpacked_bytes;
	enum {
		PLAIN,
		GZIP,
		ZSTD
	} codec;
	z_stream gzip;
	ZSTD_DStream *zstd;
	bool between_frames;
	const char *damage; /* once found */
	ZSTD_inBuffer in;
	unsigned char packed[PACKED_BYTES];
};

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
	hb_progress_add_bytes((int64_t)done);
	return (int64_t)done;
}

static int64_t read_file(struct hb_unpacker *unpacker, void *buffer, size_t size,
			 struct hb_error *err)
{
	int64_t got = hb_read_at(unpacker->fd, buffer, size, unpacker->offset);

	if (got < 0)
		return hb_fail(err, (int)-got, "%s: cannot read byte %" PRId64 ": %s",
			       unpacker->path, unpacker->offset, strerror((int)-got));
	unpacker->offset += got;
	return got;
}

int hb_unpacker_new(int fd, const char *path, struct hb_unpacker **out, struct hb_error *err)
{
	struct hb_unpacker *unpacker = calloc(1, sizeof(*unpacker));
	unsigned char magic[4] = { 0 };

	if (!unpacker)
		return -ENOMEM;
	unpacker->path = path;
	unpacker->fd = fd;
	unpacker->in.src = unpacker->packed;

	int status = (int)hb_min(read_file(unpacker, magic, sizeof(magic), err), 0);
	unpacker->offset = 0;
	if (memcmp(magic, "\x1f\x8b\x08", 3) == 0) {
		unpacker->codec = GZIP;
		status = inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) == Z_OK ? 0 : -ENOMEM;
	} else if (memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0 ||
		   (magic[0] >> 4 == 5 &&
		    memcmp(magic + 1, "\x2a\x4d\x18", 3) == 0)) { /* skippable */
		unpacker->codec = ZSTD;
		unpacker->zstd = ZSTD_createDStream();
		if (unpacker->zstd)
			ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax,
					       ZSTD_WINDOW_BITS);
		else
			status = -ENOMEM;
	}
	if (status < 0)
		hb_unpacker_free(unpacker);
	else
		*out = unpacker;
	return status;
}

void hb_unpacker_free(struct hb_unpacker *unpacker)
{
	if (!unpacker)
		return;
	if (unpacker->codec == GZIP)
		inflateEnd(&unpacker->gzip);
	ZSTD_freeDStream(unpacker->zstd);
	free(unpacker);
}

bool hb_unpacker_is_compressed(const struct hb_unpacker *unpacker)
{
	return unpacker->codec != PLAIN;
}

static void step_gzip(struct hb_unpacker *unpacker, ZSTD_outBuffer *out)
{
	z_stream *stream = &unpacker->gzip;
	ZSTD_inBuffer *in = &unpacker->in;

	/* Tape and some copy tools pad with zeros, which gzip itself ignores. */
	while (unpacker->between_frames && in->pos < in->size && unpacker->packed[in->pos] == 0)
		in->pos++;
	if (unpacker->between_frames && in->pos == in->size)
		return;

	stream->next_in = unpacker->packed + in->pos;
	stream->avail_in = (uInt)(in->size - in->pos);
	stream->next_out = (unsigned char *)out->dst + out->pos;
	stream->avail_out = (uInt)hb_min((int64_t)(out->size - out->pos), INT32_MAX);

	int result = inflate(stream, Z_NO_FLUSH);
	in->pos = (size_t)(stream->next_in - unpacker->packed);
	out->pos = (size_t)(stream->next_out - (unsigned char *)out->dst);
	unpacker->between_frames = result == Z_STREAM_END;
	if (result == Z_STREAM_END)
		inflateReset(stream);
	else if (result != Z_OK && result != Z_BUF_ERROR)
		unpacker->damage = stream->msg ? stream->msg : zError(result);
}

static void step_zstd(struct hb_unpacker *unpacker, ZSTD_outBuffer *out)
{
	size_t result = ZSTD_decompressStream(unpacker->zstd, out, &unpacker->in);

	unpacker->between_frames = result == 0;
	if (ZSTD_isError(result))
		unpacker->damage = ZSTD_getErrorName(result);
}

int64_t hb_unpacker_read(struct hb_unpacker *unpacker, void *buffer, size_t size,
			 struct hb_error *err)
{
	ZSTD_outBuffer out = { .dst = buffer, .size = size };
	ZSTD_inBuffer *in = &unpacker->in;

	if (unpacker->codec == PLAIN)
		return read_file(unpacker, buffer, size, err);
	if (hb_unpacks_too_far(unpacker->offset, unpacker->unpacked_bytes))
		return hb_explain_limit(HB_UNPACKS_TOO_FAR, unpacker->path, err);

	while (out.pos < size && !unpacker->damage) {
		size_t before = out.pos;

		if (in->pos == in->size) {
			int64_t got = read_file(unpacker, unpacker->packed, PACKED_BYTES, err);

			if (got < 0)
				return got;
			in->size = (size_t)got;
			in->pos = 0;
		}
		if (in->size == 0 && unpacker->between_frames)
			break;
		if (unpacker->codec == GZIP)
			step_gzip(unpacker, &out);
		else
			step_zstd(unpacker, &out);
		if (in->size == 0 && out.pos == before && !unpacker->between_frames)
			unpacker->damage = "it is cut short";
	}
	unpacker->unpacked_bytes += (int64_t)out.pos;
	if (out.pos > 0 || !unpacker->damage)
		return (int64_t)out.pos;
	return hb_fail(err, EIO,
		       "%s: byte %" PRId64 ": cannot unpack: %s; copy it again, or save what is "
		       "left with '%s -dc'",
		       unpacker->path, unpacker->offset - (int64_t)(in->size - in->pos),
		       unpacker->damage, unpacker->codec == GZIP ? "gzip" : "zstd");
}
