/*
 * A zlib stream, made several times faster than zlib's own quickest level makes one, and larger:
 * that level alone would take as long as all the rest of a conversion.
 */
#pragma once
#include "core/base.h"

/* The room that @len bytes can need: 9 bits each, the frame, and slack for wide stores. */
#define HB_DEFLATE_BOUND(len) ((len) + (len) / 8 + 32)

/* Returns NULL without memory. Release it with free(). */
struct hb_deflater *hb_deflater_new(void);

/* Returns the length of the stream at @out. @len is below 4 GiB. */
size_t hb_deflate(struct hb_deflater *deflater, const uint8_t *in, size_t len, uint8_t *out);
