#include "core/utf16.h"
#include "core/text.h"

#include <ctype.h>
#include <string.h>

#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define SURROGATE_BITS 0x3ffu
#define REPLACEMENT 0xfffd

struct hb_utf16 {
	struct hb_unpacker *from;
	bool is_big_endian;
	uint32_t high; /* the first half of a pair, or 0 */
	size_t at;
	size_t len;
	unsigned char units[64 << 10];
};

static bool is_text(char byte)
{
	return isprint((unsigned char)byte) || isspace((unsigned char)byte);
}

bool hb_utf16_is_big_endian(const char *head)
{
	return head[0] == '\0' || head[0] == '\xfe';
}

bool hb_utf16_recognise(const char *head, size_t len)
{
	if (len < 4)
		return false;

	bool low = hb_utf16_is_big_endian(head);
	return memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0 ||
	       (!head[!low] && !head[2 + !low] && is_text(head[low]) && is_text(head[2 + low]));
}

bool hb_is_utf32(const char *head, size_t len)
{
	return len >= 4 &&
	       (memcmp(head, "\xff\xfe\0\0", 4) == 0 || memcmp(head, "\0\0\xfe\xff", 4) == 0);
}

struct hb_utf16 *hb_utf16_new(struct hb_unpacker *from, bool is_big_endian)
{
	struct hb_utf16 *utf16 = calloc(1, sizeof(*utf16));

	if (utf16) {
		utf16->from = from;
		utf16->is_big_endian = is_big_endian;
	}
	return utf16;
}

int64_t hb_utf16_read(struct hb_utf16 *utf16, char *buffer, size_t size, struct hb_error *err)
{
	size_t done = 0;

	while (size - done >= HB_UTF8_MAX_BYTES) {
		if (utf16->len - utf16->at < 2) {
			int64_t got = hb_unpacker_read(utf16->from, utf16->units,
						       sizeof(utf16->units), err);

			if (got < 2)
				return done > 0 ? (int64_t)done : hb_min(got, 0);
			utf16->at = 0;
			utf16->len = (size_t)got;
		}

		const unsigned char *unit = utf16->units + utf16->at;
		uint32_t code =
			(uint32_t)unit[!utf16->is_big_endian] << 8 | unit[utf16->is_big_endian];
		uint32_t high = utf16->high;

		utf16->at += 2;
		utf16->high = (code & ~SURROGATE_BITS) == HIGH_SURROGATE ? code : 0;
		if ((code & ~SURROGATE_BITS) == LOW_SURROGATE)
			code = high ? 0x10000 + ((high & SURROGATE_BITS) << 10 |
						 (code & SURROGATE_BITS))
				    : REPLACEMENT;
		if (!utf16->high)
			done += hb_utf8_put(buffer + done, code);
	}
	return (int64_t)done;
}
