#include "core/cpuset.h"
#include "core/merge.h"
#include "core/names.h"
#include "core/ranges.h"
#include "core/track.h"
#include "unit.h"

#include <stdio.h>
#include <string.h>

static uint32_t roll(uint32_t sides)
{
	static uint64_t count;

	return (uint32_t)(hb_hash_u64(++count) >> 8) % sides;
}

TEST(names_are_kept_once_as_the_pool_grows)
{
	struct hb_names names = { 0 };
	char text[32];
	hb_name id;

	for (int i = 0; i < 10000; i++) {
		snprintf(text, sizeof(text), "thread %d", i % 5000);
		assert_int_equal(hb_names_intern(&names, text, sizeof(text), &id), 0);
		assert_int_equal(id, i % 5000 + 1);
		assert_string_equal(hb_names_text(&names, id), text);
	}
	hb_names_free(&names);
}

TEST(track_agrees_with_an_array)
{
	enum {
		LENGTH_NS = 2000
	};
	struct hb_track track = { 0 };
	uint32_t values[LENGTH_NS];

	memset(values, 0xff, sizeof(values));
	for (int64_t now_ns = 20; now_ns < LENGTH_NS; now_ns += roll(9)) {
		int64_t time_ns = now_ns - (roll(10) == 0 ? roll(15) : 0);

		assert_int_equal(hb_track_set(&track, time_ns, (uint32_t)now_ns), 0);
		for (int64_t t = time_ns; t < LENGTH_NS; t++)
			values[t] = (uint32_t)now_ns;
	}
	for (int i = 0; i < 20000; i++) {
		int64_t time_ns = LENGTH_NS - (i < LENGTH_NS ? i : (int)roll(LENGTH_NS));
		struct hb_piece piece = hb_track_before(&track, time_ns);

		assert_int_equal(piece.value, values[time_ns - 1]);
		assert_true(piece.range.start_ns < time_ns && time_ns <= piece.range.end_ns);
	}
	hb_track_free(&track);
}

static uint32_t add(uint32_t value, uint32_t addend)
{
	return value + addend;
}

TEST(track_keeps_times_and_values_of_every_width)
{
	enum {
		NR_MARKS = 3000,
		FIRST_CHANGED = 2000
	};
	static struct hb_piece pieces[NR_MARKS + 1];
	struct hb_track track = { 0 };
	int64_t time_ns = -HB_MAX_TIME_NS;
	size_t nr_seen = 0;

	pieces[0] = (struct hb_piece){ HB_ALL_TIME, HB_NONE };
	for (size_t i = 1; i <= NR_MARKS; i++) {
		uint32_t value = (uint32_t)(UINT64_C(1) << 8 * roll(5)) - roll(3);

		time_ns += (INT64_C(2) << (8 * roll(6) + 7)) - roll(2);
		/* Some are first set too late, and wrongly. */
		if (roll(4) == 0)
			assert_int_equal(hb_track_set(&track, time_ns + roll(2), ~value), 0);
		assert_int_equal(hb_track_set(&track, time_ns, value), 0);
		pieces[i - 1].range.end_ns = time_ns;
		pieces[i] = (struct hb_piece){ { time_ns, INT64_MAX },
					       i < FIRST_CHANGED ? value : value + 1 };
	}
	assert_int_equal(hb_track_change(&track, pieces[FIRST_CHANGED].range.start_ns, add, 1), 0);

	HB_EACH_PIECE(piece, &track, HB_ALL_TIME) {
		assert_memory_equal(&piece.range, &pieces[nr_seen].range, sizeof(piece.range));
		assert_int_equal(piece.value, pieces[nr_seen++].value);
	}
	assert_int_equal(nr_seen, NR_MARKS + 1);
	for (int i = 0; i < 20000; i++) {
		const struct hb_piece *planted = &pieces[roll(NR_MARKS + 1)];
		struct hb_piece piece = hb_track_before(
			&track, i % 2 ? planted->range.end_ns : planted->range.start_ns + 1);

		assert_memory_equal(&piece.range, &planted->range, sizeof(piece.range));
		assert_int_equal(piece.value, planted->value);
	}
	hb_track_free(&track);
}

TEST(merge_gives_the_earliest_and_on_ties_the_lowest)
{
	enum {
		NR_STREAMS = 37
	};
	struct hb_merge merge = { 0 };
	int64_t times_ns[NR_STREAMS];

	assert_int_equal(hb_merge_start(&merge, NR_STREAMS), 0);
	for (size_t i = 0; i < NR_STREAMS; i++)
		times_ns[i] = HB_MERGE_ENDED;
	for (int i = 0; i < 5000; i++) {
		size_t changed = roll(NR_STREAMS);
		size_t first = 0;

		times_ns[changed] = roll(30);
		hb_merge_set(&merge, changed, times_ns[changed]);
		for (size_t n = 0; n < NR_STREAMS; n++)
			first = times_ns[n] < times_ns[first] ? n : first;
		assert_int_equal(hb_merge_first(&merge).stream, first);
	}
	hb_merge_free(&merge);
}

TEST(ranges_merge)
{
	struct hb_range ranges[] = { { 20, 30 }, { 0, 10 }, { 2, 4 }, { 15, 15 }, { 30, 31 } };
	const struct hb_range expected[] = { { 0, 10 }, { 20, 31 } };

	assert_int_equal(hb_ranges_merge(ranges, HB_COUNT(ranges)), 2);
	assert_memory_equal(ranges, expected, sizeof(expected));
}

TEST(cpu_lists)
{
	static const char *const bad[] = { "3-1", "1,", ",1", "a", "4096", "1-", "-1", "1 2" };
	char list[HB_CPULIST_SIZE];
	struct hb_cpuset set;

	assert_true(hb_cpuset_parse("639, 60-70,0,1,4095\n", &set));
	assert_string_equal(hb_cpuset_format(&set, list), "0-1,60-70,639,4095");
	assert_int_equal(hb_cpuset_count(&set), 15);
	for (size_t i = 0; i < HB_COUNT(bad); i++)
		assert_false(hb_cpuset_parse(bad[i], &set));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_kept_once_as_the_pool_grows),
		cmocka_unit_test(track_agrees_with_an_array),
		cmocka_unit_test(track_keeps_times_and_values_of_every_width),
		cmocka_unit_test(merge_gives_the_earliest_and_on_ties_the_lowest),
		cmocka_unit_test(ranges_merge),
		cmocka_unit_test(cpu_lists),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
