/* Turns UTF-16 into UTF-8 as it is read. iconv would need modules that a static binary lacks. */
#pragma once
#include "core/unpack.h"

#define HB_UTF8_MAX_BYTES 4

struct hb_utf16;

/* By a byte order mark, or by two ASCII characters. */
bool hb_utf16_recognise(const char *head, size_t len);
bool hb_utf16_is_big_endian(const char *head);

/* Borrows @from. Release the result, which is NULL without memory, with free(). */
struct hb_utf16 *hb_utf16_new(struct hb_unpacker *from, bool is_big_endian);

/* @size is at least HB_UTF8_MAX_BYTES. Returns a count, 0 at the end, or a negative errno. */
int64_t hb_utf16_read(struct hb_utf16 *utf16, char *buffer, size_t size, struct hb_error *err);

/* By its byte order mark, half of which is that of UTF-16. */
bool hb_is_utf32(const char *head, size_t len);
