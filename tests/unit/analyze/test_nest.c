/* Seeded spans that nest, overlap, share their ends and have no length. */
#include "analyze/nest.h"
#include "dice.h"
#include "unit.h"

#define NR_SPANS 30

/* The last to start of those that hold the nanosecond before @time_ns. */
static uint32_t innermost(const struct hb_span *spans, int64_t time_ns)
{
	for (uint32_t i = NR_SPANS; i-- > 0;) {
		if (spans[i].start_ns < time_ns && time_ns <= spans[i].end_ns)
			return i;
	}
	return HB_NONE;
}

TEST(each_piece_has_one_innermost_span)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		struct hb_span spans[NR_SPANS];
		uint32_t after_end[NR_SPANS];
		struct hb_nest nest = { .spans = spans, .after_end = after_end };
		uint64_t dice = seed;
		int64_t start_ns = 0;

		for (uint32_t i = 0; i < NR_SPANS; i++) {
			start_ns += roll(&dice, 5);
			spans[i].start_ns = start_ns;
			spans[i].end_ns = start_ns + roll(&dice, 2 + seed % 20);
			assert_int_equal(hb_nest_add(&nest, i), 0);
		}
		assert_int_equal(hb_nest_end(&nest), 0);
		for (int i = 0; i < 200; i++) {
			int64_t time_ns = roll(&dice, 100);
			struct hb_piece piece = hb_nest_before(&nest, time_ns);

			assert_true(piece.range.start_ns < time_ns &&
				    time_ns <= piece.range.end_ns);
			assert_int_equal(piece.value, innermost(spans, time_ns));
			assert_int_equal(piece.value, innermost(spans, piece.range.start_ns + 1));
			assert_int_equal(piece.value, innermost(spans, piece.range.end_ns));
		}
		hb_nest_free(&nest);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_piece_has_one_innermost_span) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
