#include "convert/read/dat_codec.h"
#include "core/input.h"

#include <zlib.h>
#include <zstd.h>

bool hb_dat_codec_choose(struct hb_dat_codec *codec, const char *name)
{
	codec->kind = strcmp(name, "zstd") == 0	  ? HB_DAT_ZSTD
		      : strcmp(name, "zlib") == 0 ? HB_DAT_ZLIB
						  : HB_DAT_PLAIN;
	return codec->kind != HB_DAT_PLAIN || strcmp(name, "none") == 0;
}

void hb_dat_codec_free(struct hb_dat_codec *codec)
{
	ZSTD_freeDCtx(codec->zstd);
	free(codec->packed.items);
	free(codec->plain.items);
}

int hb_dat_codec_unpack(struct hb_dat_codec *codec, int fd, int64_t offset, uint32_t packed_bytes,
			uint32_t plain_bytes)
{
	if (codec->kind == HB_DAT_PLAIN || packed_bytes > HB_DAT_MAX_BLOCK_BYTES ||
	    plain_bytes > HB_DAT_MAX_BLOCK_BYTES)
		return -EBADMSG;
	/* Not the sum of the blocks: every CPU of a forged file can name the same one. */
	codec->farthest_offset = hb_max(codec->farthest_offset, offset + packed_bytes);
	if (hb_unpacks_too_far(codec->farthest_offset, codec->all_plain_bytes))
		return HB_UNPACKS_TOO_FAR;
	codec->all_plain_bytes += plain_bytes;
	HB_TRY(HB_RESERVE(&codec->packed, (size_t)packed_bytes + 1));
	HB_TRY(HB_RESERVE(&codec->plain, (size_t)plain_bytes + 1));
	if (hb_read_at(fd, codec->packed.items, packed_bytes, offset) != packed_bytes)
		return -EBADMSG;

	if (codec->kind == HB_DAT_ZLIB) {
		uLongf got = plain_bytes;
		int status = uncompress((Bytef *)codec->plain.items, &got,
					(const Bytef *)codec->packed.items, packed_bytes);

		if (status == Z_MEM_ERROR)
			return -ENOMEM;
		return status == Z_OK && got == plain_bytes ? 0 : -EBADMSG;
	}

	if (!codec->zstd)
		codec->zstd = ZSTD_createDCtx();
	if (!codec->zstd)
		return -ENOMEM;

	size_t got = ZSTD_decompressDCtx(codec->zstd, codec->plain.items, plain_bytes,
					 codec->packed.items, packed_bytes);
	return got == plain_bytes ? 0 : -EBADMSG;
}
