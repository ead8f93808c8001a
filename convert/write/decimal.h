/* Integers as text, in a tenth of the time that snprintf() takes. */
#pragma once
#include "core/base.h"

#include <string.h>

#define HB_MAX_DECIMAL_BYTES 20

/* Writes at least @min_digits, and no NUL. Returns the end. */
static inline char *hb_put_digits(char *at, uint64_t value, int min_digits)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	int nr = 1;

	for (uint64_t power = 1; power <= value / 10; power *= 10)
		nr++;

	char *end = at + hb_max(nr, min_digits);
	char *digit = end;
	for (; digit - at >= 2; value /= 100)
		memcpy(digit -= 2, &pairs[2 * (value % 100)], 2);
	if (digit > at)
		*at = (char)('0' + value);
	return end;
}

struct hb_decimal {
	char text[HB_MAX_DECIMAL_BYTES + 1];
};

static inline struct hb_decimal hb_decimal_of(int64_t value, int min_digits)
{
	struct hb_decimal decimal = { "-" };

	hb_put_digits(decimal.text + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value,
		      min_digits);
	return decimal;
}
