/* Protobuf's wire format. Each call writes at @at, which has room, and returns the new end. */
#pragma once
#include "core/text.h"

#include <endian.h>
#include <string.h>

#define HB_PF_MAX_HEADER_BYTES 12
/* The field of a trace that holds its packets. */
#define HB_PF_PACKET 1

static inline uint8_t *hb_pf_put_varint(uint8_t *at, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

/* The same with no branch on the length, for times and ids. Overwrites up to 7 bytes beyond. */
static inline uint8_t *hb_pf_put_wide(uint8_t *at, uint64_t value)
{
	if (value >> 56)
		return hb_pf_put_varint(at, value);

	unsigned nr_more = (63 - (unsigned)__builtin_clzll(value | 1)) * 37 >> 8; /* by 7 */
	value = (value & 0xfffffff) | (value >> 28) << 32;
	value = (value & 0x00003fff00003fff) | (value & 0x0fffc0000fffc000) << 2;
	value = (value & 0x007f007f007f007f) | (value & 0x3f803f803f803f80) << 1;
	value = htole64(value | (0x8080808080808080 & ((UINT64_C(1) << 8 * nr_more) - 1)));
	memcpy(at, &value, sizeof(value));
	return at + nr_more + 1;
}

/* Of any type but sint: a negative one takes ten bytes. */
static inline uint8_t *hb_pf_put_integer(uint8_t *at, unsigned field, int64_t value)
{
	return hb_pf_put_varint(hb_pf_put_varint(at, field << 3), (uint64_t)value);
}

static inline uint8_t *hb_pf_put_wide_integer(uint8_t *at, unsigned field, int64_t value)
{
	return hb_pf_put_wide(hb_pf_put_varint(at, field << 3), (uint64_t)value);
}

/* What goes before a string or a message of @len bytes. */
static inline uint8_t *hb_pf_put_header(uint8_t *at, unsigned field, size_t len)
{
	return hb_pf_put_varint(hb_pf_put_varint(at, field << 3 | 2), len);
}

static inline uint8_t *hb_pf_put_string(uint8_t *at, unsigned field, struct hb_str text)
{
	return mempcpy(hb_pf_put_header(at, field, text.len), text.text, text.len);
}

/* Begins a message or a packed array whose length is not known yet. Returns its body. */
static inline uint8_t *hb_pf_open(uint8_t *at, unsigned field)
{
	return hb_pf_put_header(at, field, 0);
}

static inline uint8_t *hb_pf_close(uint8_t *body, uint8_t *end)
{
	size_t len = (size_t)(end - body);
	size_t growth = 0;

	for (size_t rest = len; rest > 0x7f; rest >>= 7)
		growth++;
	if (growth > 0)
		memmove(body + growth, body, len);
	hb_pf_put_varint(body - 1, len);
	return end + growth;
}
