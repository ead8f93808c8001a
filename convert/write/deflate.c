/* One block of RFC 1951's fixed codes, with greedy matches of 8 bytes or more. */
#include "convert/write/deflate.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define HASH_BITS 12
#define MIN_MATCH 8
#define MAX_MATCH 258
#define MAX_DISTANCE 32768
#define END_OF_BLOCK 256
/* After this many bytes with no match, look for one only at every fourth. */
#define PATIENCE_BYTES 32

/* In the order of the stream: the first bit is the lowest. */
struct code {
	uint16_t bits;
	uint16_t len;
};

struct hb_deflater {
	struct code literals[256];
	struct code lengths[MAX_MATCH + 1]; /* with their extra bits */
	uint8_t distances[30];
	uint32_t latest[1 << HASH_BITS]; /* where 8 bytes with this hash were */
};

struct bits {
	uint8_t *at;
	uint64_t pending;
	unsigned nr;
};

static struct code reversed(unsigned value, unsigned len)
{
	struct code code = { 0, (uint16_t)len };

	for (unsigned i = 0; i < len; i++)
		code.bits |= (value >> i & 1) << (len - 1 - i);
	return code;
}

static struct code fixed_code(unsigned symbol)
{
	if (symbol < 144)
		return reversed(0x30 + symbol, 8);
	if (symbol < 256)
		return reversed(0x190 + symbol - 144, 9);
	return symbol < 280 ? reversed(symbol - 256, 7) : reversed(0xc0 + symbol - 280, 8);
}

static unsigned top_bit(unsigned value)
{
	return 31 - (unsigned)__builtin_clz(value);
}

static struct code length_code(unsigned length)
{
	if (length == MAX_MATCH)
		return fixed_code(285);

	unsigned rest = length - 3;
	unsigned nr_extra = top_bit(rest | 4) - 2;
	struct code code = fixed_code(257 + 4 * nr_extra + (rest >> nr_extra));

	code.bits |= (rest & ((1U << nr_extra) - 1)) << code.len;
	code.len += nr_extra;
	return code;
}

struct hb_deflater *hb_deflater_new(void)
{
	struct hb_deflater *deflater = calloc(1, sizeof(*deflater));

	if (!deflater)
		return NULL;
	for (unsigned i = 0; i < HB_COUNT(deflater->literals); i++)
		deflater->literals[i] = fixed_code(i);
	for (unsigned i = MIN_MATCH; i <= MAX_MATCH; i++)
		deflater->lengths[i] = length_code(i);
	for (unsigned i = 0; i < HB_COUNT(deflater->distances); i++)
		deflater->distances[i] = (uint8_t)reversed(i, 5).bits;
	return deflater;
}

static inline uint64_t load(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

/* Up to 56 bits may be added between two calls of store(). */
static inline void add(struct bits *bits, uint64_t value, unsigned len)
{
	bits->pending |= value << bits->nr;
	bits->nr += len;
}

static inline void add_code(struct bits *bits, struct code code)
{
	add(bits, code.bits, code.len);
}

static inline void store(struct bits *bits)
{
	uint64_t word = htole64(bits->pending);

	memcpy(bits->at, &word, sizeof(word));
	bits->at += bits->nr / 8;
	bits->pending >>= bits->nr & ~7U;
	bits->nr %= 8;
}

static inline void add_match(const struct hb_deflater *deflater, struct bits *bits, size_t length,
			     uint32_t distance)
{
	unsigned rest = distance - 1;
	unsigned nr_extra = top_bit(rest | 2) - 1;

	add_code(bits, deflater->lengths[length]);
	add(bits, deflater->distances[2 * nr_extra + (rest >> nr_extra)], 5);
	add(bits, rest & ((1U << nr_extra) - 1), nr_extra);
}

/* The first MIN_MATCH bytes are known to be equal. */
static inline size_t match_length(const uint8_t *earlier, const uint8_t *at, size_t max_len)
{
	size_t len = MIN_MATCH;

	for (; len + 8 <= max_len; len += 8) {
		uint64_t difference = load(earlier + len) ^ load(at + len);

		if (difference)
			return len + (size_t)__builtin_ctzll(difference) / 8;
	}
	return len;
}

size_t hb_deflate(struct hb_deflater *deflater, const uint8_t *in, size_t len, uint8_t *out)
{
	struct bits bits = { .at = out };
	size_t at = 0;

	memset(deflater->latest, 0, sizeof(deflater->latest));
	add(&bits, 0x0178, 16); /* deflate, a window of 32 KiB, the fastest level */
	add(&bits, 0x3, 3);	/* the last block, with fixed codes */
	for (size_t matched_to = 0; at + MIN_MATCH <= len; store(&bits)) {
		uint64_t word = load(in + at);
		uint32_t *latest =
			&deflater->latest[word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HASH_BITS)];
		uint32_t distance = (uint32_t)at - *latest;

		*latest = (uint32_t)at;
		if (load(in + at - distance) == word && distance - 1 < MAX_DISTANCE) {
			size_t length =
				match_length(in + at - distance, in + at,
					     (size_t)hb_min((int64_t)(len - at), MAX_MATCH));

			add_match(deflater, &bits, length, distance);
			matched_to = at += length;
			continue;
		}
		add_code(&bits, deflater->literals[in[at++]]);
		if (at - matched_to > PATIENCE_BYTES) {
			add_code(&bits, deflater->literals[in[at++]]);
			add_code(&bits, deflater->literals[in[at++]]);
			add_code(&bits, deflater->literals[in[at++]]);
		}
	}
	for (; at < len; store(&bits))
		add_code(&bits, deflater->literals[in[at++]]);
	add_code(&bits, fixed_code(END_OF_BLOCK));
	add(&bits, 0, -bits.nr % 8);
	store(&bits);

	uint32_t checksum = htobe32((uint32_t)adler32(1, in, (uInt)len));
	memcpy(bits.at, &checksum, sizeof(checksum));
	return (size_t)(bits.at - out) + sizeof(checksum);
}
