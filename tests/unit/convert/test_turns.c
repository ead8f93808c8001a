#include "convert/write/perfetto_turns.h"
#include "unit.h"

TEST(turns_never_touch_though_most_are_forgotten)
{
	struct hb_pf_turns turns = { 0 };
	struct hb_map used = { 0 };

	for (int64_t i = 0; i < 20000; i++) {
		/* Three at each time, and now and then one from long ago. */
		int64_t wanted_ns = 1001 * ((i % 100 ? i : i / 2) / 3 + 1);
		int64_t time_ns = wanted_ns;

		assert_int_equal(hb_pf_take_turn(&turns, 5, 4, &time_ns), 0);
		assert_in_range(time_ns, wanted_ns, wanted_ns + 16);
		for (uint64_t at = (uint64_t)time_ns; at < (uint64_t)time_ns + 2; at++) {
			assert_int_equal(hb_map_get(&used, at), HB_NONE);
			assert_int_equal(hb_map_put(&used, at, true), 0);
		}
	}
	assert_true(turns.recent.nr + turns.late.nr < 1000);
	hb_pf_turns_free(&turns);
	hb_map_free(&used);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(turns_never_touch_though_most_are_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
