/* Against qsort() and plain bisection, on seeded tables. */
#include "core/id_table.h"
#include "core/sort.h"
#include "dice.h"
#include "unit.h"

#define MAX_ROWS 700

struct row {
	int64_t key;
	int64_t place; /* before sorting */
};

static int compare_fully(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;

	return a->key != b->key ? hb_compare(a->key, b->key) : hb_compare(a->place, b->place);
}

/* Ordered runs of any length, with many equal keys, or keys from all over int64_t. */
static size_t draw_rows(uint64_t seed, struct row *rows)
{
	size_t nr = roll(&seed, MAX_ROWS);
	uint32_t run = 1 + roll(&seed, 1 + seed % 200);
	bool is_wide = roll(&seed, 4) == 0;
	int64_t key = 0;

	for (size_t i = 0; i < nr; i++) {
		key = roll(&seed, run) == 0 ? -(int64_t)roll(&seed, 300) : key + roll(&seed, 3);
		rows[i] = (struct row){ is_wide ? (int64_t)seed : key, (int64_t)i };
	}
	return nr;
}

TEST(sorting_keeps_equal_rows_in_order)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct row rows[MAX_ROWS];
		struct row wanted[MAX_ROWS];
		struct hb_keyed keyed[MAX_ROWS];
		size_t nr = draw_rows(seed, rows);

		for (size_t i = 0; i < nr; i++)
			keyed[i] =
				(struct hb_keyed){ (uint64_t)rows[i].key ^ UINT64_C(1) << 63, i };
		memcpy(wanted, rows, nr * sizeof(*rows));
		qsort(wanted, nr, sizeof(*wanted), compare_fully);
		assert_int_equal(hb_sort_runs(rows, nr, sizeof(*rows), hb_compare_int64), 0);
		assert_memory_equal(rows, wanted, nr * sizeof(*rows));
		assert_int_equal(hb_sort_keyed(keyed, nr), 0);
		for (size_t i = 0; i < nr; i++)
			assert_int_equal(keyed[i].value, wanted[i].place);
	}
}

TEST(selecting_gives_what_sorting_would)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct row rows[MAX_ROWS];
		int64_t values[MAX_ROWS];
		size_t nr = draw_rows(seed, rows);

		for (size_t i = 0; i < nr; i++)
			values[i] = rows[i].key;
		qsort(rows, nr, sizeof(*rows), compare_fully);
		if (nr > 0)
			assert_int_equal(hb_select(values, nr, seed % nr), rows[seed % nr].key);
	}
}

TEST(a_search_finds_the_same_from_anywhere)
{
	for (size_t nr = 0; nr < 40; nr++) {
		for (size_t answer = 0; answer <= nr; answer++) {
			for (size_t near = 0; near < nr + 2; near++)
				assert_int_equal(
					HB_COUNT_BEFORE_NEAR(nr, near, i, i < answer || i >= nr),
					answer);
		}
	}
}

TEST(of_equal_ids_the_last_one_added_is_found)
{
	static const uint32_t ids[] = { 7, 3, 7, 9, 3 };
	struct hb_id_table table = { 0 };

	assert_int_equal(hb_id_table_get(&table, 7), HB_NONE);
	for (uint32_t i = 0; i < HB_COUNT(ids); i++)
		assert_int_equal(hb_id_table_add(&table, ids[i], i), 0);
	assert_int_equal(hb_id_table_seal(&table), 0);
	for (uint32_t id = 0; id < 12; id++)
		assert_int_equal(hb_id_table_get(&table, id), id == 3	? 4
							      : id == 7 ? 2
							      : id == 9 ? 3
									: HB_NONE);
	hb_id_table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_keeps_equal_rows_in_order),
		cmocka_unit_test(selecting_gives_what_sorting_would),
		cmocka_unit_test(a_search_finds_the_same_from_anywhere),
		cmocka_unit_test(of_equal_ids_the_last_one_added_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
