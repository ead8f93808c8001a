#include "capture/clocks.h"
#include "tree.h"

/* Logs a pair whenever one is due, and returns the widest gap that is left. */
static int64_t widest_gap_ns(int64_t duration_ns)
{
	struct hb_clock_log log = { 0 };
	int64_t widest_ns = 0;

	while (log.due_ns <= duration_ns) {
		struct hb_clock_pair pair = { log.due_ns, log.due_ns + 7 };

		assert_int_equal(hb_clock_log_add(&log, snapshot, pair), 0);
		assert_int_equal(HB_LAST(&snapshot->clock_pairs)->raw_ns, pair.raw_ns);
	}

	const struct hb_clock_pair *pairs = snapshot->clock_pairs.items;
	assert_int_equal(pairs[0].raw_ns, 0);
	for (size_t i = 1; i < snapshot->clock_pairs.nr; i++) {
		assert_int_equal(pairs[i].realtime_ns, pairs[i].raw_ns + 7);
		widest_ns = hb_max(widest_ns, pairs[i].raw_ns - pairs[i - 1].raw_ns);
	}
	return widest_ns;
}

TEST(a_minute_has_ten_pairs_a_second)
{
	assert_int_equal(widest_gap_ns(60 * HB_NS_PER_S), 100 * HB_NS_PER_MS);
}

TEST(an_hour_keeps_one_a_second)
{
	assert_in_range(widest_gap_ns(3600 * HB_NS_PER_S), 1, HB_NS_PER_S);
}

TEST(a_week_stays_bounded_and_even)
{
	int64_t week_ns = HB_NS_PER_S * 3600 * 24 * 7;

	assert_in_range(widest_gap_ns(week_ns), 1, 2 * week_ns / HB_MAX_CLOCK_PAIRS);
	assert_in_range(snapshot->clock_pairs.nr, 1, HB_MAX_CLOCK_PAIRS);
}

static bool is_shifted_by(const char *offsets)
{
	plant(offsets, "/proc/self/timens_offsets");
	return hb_raw_clock_is_shifted(&host);
}

TEST(only_a_monotonic_offset_shifts_the_raw_clock)
{
	assert_false(hb_raw_clock_is_shifted(&host));
	assert_false(
		is_shifted_by("monotonic           0         0\nboottime         1000         0"));
	assert_true(
		is_shifted_by("monotonic        1000         0\nboottime            0         0"));
	assert_true(
		is_shifted_by("monotonic          -5         0\nboottime            0         0"));
	assert_true(
		is_shifted_by("monotonic           0       500\nboottime            0         0"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(a_minute_has_ten_pairs_a_second),
		TREE_TEST(an_hour_keeps_one_a_second),
		TREE_TEST(a_week_stays_bounded_and_even),
		TREE_TEST(only_a_monotonic_offset_shifts_the_raw_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
