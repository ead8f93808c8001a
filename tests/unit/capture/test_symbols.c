#include "capture/symbols.h"
#include "tree.h"

static struct hb_symbol_wants wants;

static void assert_picked(const char *kallsyms, const char *expected, int nr_unnamed)
{
	char *text;

	plant(kallsyms, "/kallsyms");
	assert_int_equal(hb_symbols_pick(tree_path("/kallsyms"), &wants, &text), nr_unnamed);
	assert_string_equal(text, expected);
	free(text);
	hb_map_free(&wants.frames);
	hb_map_free(&wants.functions);
}

TEST(a_frame_brings_its_own_function_and_no_neighbour)
{
	hb_map_put(&wants.frames, 0xffff800008020010, 1);
	hb_map_put(&wants.frames, 0xffff8000080200f0, 1);
	hb_map_put(&wants.frames, 0xffff800001230008, 1);
	hb_map_put(&wants.frames, 0xffff800005550000, 1); /* in a module that has been unloaded */
	hb_map_put(&wants.functions, 0xffff800008010004, 1); /* at no function's start */
	assert_picked("ffff800008010000 T before\nffff800008020000 t schedule\n"
		      "ffff800008020100 t after\nffff800001230000 t trs_wait\t[drv_trs]\n"
		      "ffff800001220000 t trs_other\t[drv_trs]",
		      "ffff800001230000 t trs_wait\t[drv_trs]\nffff800005550000 t unknown\n"
		      "ffff800008020000 t schedule\nffff8000080200f1 t unknown\n",
		      2);
}

TEST(hidden_addresses_name_nothing)
{
	hb_map_put(&wants.frames, 0xffff800008020010, 1);
	assert_picked("0000000000000000 T _stext\n0000000000000000 t schedule", "", 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(a_frame_brings_its_own_function_and_no_neighbour),
		TREE_TEST(hidden_addresses_name_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
