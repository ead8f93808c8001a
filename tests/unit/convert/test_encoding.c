#include "convert/write/deflate.h"
#include "convert/write/perfetto_wire.h"
#include "unit.h"

#include <stdlib.h>
#include <zlib.h>

static uint32_t draw(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)((*seed >> 32) * limit >> 32);
}

/* Returns the stream's length. The buffers are exact, so that a sanitizer sees any overrun. */
static size_t check_with_zlib(const uint8_t *bytes, size_t len)
{
	struct hb_deflater *deflater = hb_deflater_new();
	uint8_t *in = memcpy(malloc(len + !len), bytes, len);
	uint8_t *stream = malloc(HB_DEFLATE_BOUND(len));
	uint8_t *back = malloc(len + 1);
	uLongf back_len = len + 1;
	size_t stream_len = hb_deflate(deflater, in, len, stream);
	uLong nr_read = stream_len;

	assert_true(stream_len <= HB_DEFLATE_BOUND(len));
	assert_int_equal(uncompress2(back, &back_len, stream, &nr_read), Z_OK);
	assert_int_equal(nr_read, stream_len);
	assert_int_equal(back_len, len);
	assert_memory_equal(back, bytes, len);
	free(back);
	free(stream);
	free(in);
	free(deflater);
	return stream_len;
}

TEST(zlib_reads_runs_of_every_length)
{
	const uint8_t zeroes[600] = { 0 };

	for (size_t len = 0; len <= sizeof(zeroes); len++)
		assert_true(check_with_zlib(zeroes, len) < 32);
}

TEST(zlib_reads_repeats_from_near_and_beyond_its_window)
{
	static uint8_t bytes[1 << 20];
	uint64_t seed = 1;

	for (size_t at = 0; at < sizeof(bytes);) {
		size_t distance = 1 + draw(&seed, 2U << draw(&seed, 16));
		bool repeats = distance <= at && draw(&seed, 2);

		for (size_t left = draw(&seed, 300); left > 0 && at < sizeof(bytes); left--, at++)
			bytes[at] = repeats ? bytes[at - distance] : (uint8_t)draw(&seed, 256);
	}
	assert_true(check_with_zlib(bytes, sizeof(bytes)) < sizeof(bytes) * 3 / 4);
	for (size_t distance = 32767; distance <= 32769; distance++) {
		memset(bytes, 0, 2 * distance);
		memcpy(memcpy(bytes, "far enough away", 16) + distance, bytes, 16);
		check_with_zlib(bytes, 2 * distance);
	}
}

TEST(the_dearest_bytes_fit_the_bound)
{
	static uint8_t bytes[100000];
	uint64_t seed = 2;

	for (size_t at = 0; at < sizeof(bytes); at++)
		bytes[at] = (uint8_t)(144 + draw(&seed, 112));
	assert_true(check_with_zlib(bytes, sizeof(bytes)) > sizeof(bytes));
}

TEST(both_ways_to_write_a_varint_agree)
{
	uint8_t plain[24];
	uint8_t wide[24];

	assert_int_equal(hb_pf_put_varint(plain, 300) - plain, 2);
	assert_memory_equal(plain, "\xac\x02", 2);
	for (int bit = 0; bit < 64; bit++) {
		uint64_t top = UINT64_C(1) << bit;
		const uint64_t values[] = { top - 1, top, top | (0x9e3779b97f4a7c15 & (top - 1)) };

		for (size_t i = 0; i < HB_COUNT(values); i++) {
			size_t len = (size_t)(hb_pf_put_varint(plain, values[i]) - plain);

			assert_int_equal(hb_pf_put_wide(wide, values[i]) - wide, len);
			assert_memory_equal(wide, plain, len);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(zlib_reads_runs_of_every_length),
		cmocka_unit_test(zlib_reads_repeats_from_near_and_beyond_its_window),
		cmocka_unit_test(the_dearest_bytes_fit_the_bound),
		cmocka_unit_test(both_ways_to_write_a_varint_agree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
