/* The compression of version 7: whole blocks whose two sizes are known. */
#pragma once
#include "core/error.h"

/* No block unpacks to more; the largest real one is kallsyms, at a tenth of this. */
#define HB_DAT_MAX_BLOCK_BYTES (256u << 20)

/* Start zeroed. */
struct hb_dat_codec {
	enum {
		HB_DAT_PLAIN,
		HB_DAT_ZSTD,
		HB_DAT_ZLIB
	} kind;
	struct ZSTD_DCtx_s *zstd;
	HB_VEC(char) packed;
	HB_VEC(char) plain;
	int64_t farthest_offset;
	int64_t all_plain_bytes;
};

/* Takes the name that a file gives. Returns false for one that we do not know. */
bool hb_dat_codec_choose(struct hb_dat_codec *codec, const char *name);
void hb_dat_codec_free(struct hb_dat_codec *codec);

/*
 * Unpacks the block at @offset of @fd into codec->plain, until the next call. The caller has
 * checked that the file holds @packed_bytes. Returns 0, -EBADMSG, -ENOMEM or HB_UNPACKS_TOO_FAR.
 */
int hb_dat_codec_unpack(struct hb_dat_codec *codec, int fd, int64_t offset, uint32_t packed_bytes,
			uint32_t plain_bytes);
