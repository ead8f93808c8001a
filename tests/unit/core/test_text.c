#include "core/text.h"
#include "unit.h"

static int64_t decimal(const char *text, int scale)
{
	int64_t value;

	return hb_parse_decimal(hb_str_of(text), scale, &value) ? value : HB_UNKNOWN;
}

TEST(decimals_keep_every_nanosecond)
{
	assert_int_equal(decimal("1780295077844838.591", 3), INT64_C(1780295077844838591));
	assert_int_equal(decimal("645.93782", 9), INT64_C(645937820000));
	assert_int_equal(decimal("12", 3), 12000);
	assert_int_equal(decimal("-1.5", 3), -1500);
	assert_int_equal(decimal("1.5E+3", 3), 1500000);
}

TEST(decimals_round_to_nearest)
{
	assert_int_equal(decimal("2.229213062163523", 3), 2229);
	assert_int_equal(decimal("9.629999999999999", 3), 9630);
	assert_int_equal(decimal("5e-04", 3), 1);
	assert_int_equal(decimal("9e-05", 3), 0);
}

TEST(decimals_refuse_the_rest)
{
	static const char *const bad[] = { "",	  ".",	 "-",	 "1.2.3", "1e",
					   "NaN", "1,5", "1e99", "1 ",	  "9223372036854775.808" };

	for (size_t i = 0; i < HB_COUNT(bad); i++)
		assert_true(decimal(bad[i], 3) == HB_UNKNOWN);
	assert_int_equal(decimal("9223372036854775.807", 3), INT64_MAX);
}

TEST(durations_have_three_digits)
{
	assert_string_equal(hb_duration(92800000).text, "92.8 ms");
	assert_string_equal(hb_duration(999).text, "999 ns");
	assert_string_equal(hb_duration(999600).text, "1.00 ms");
	assert_string_equal(hb_duration(4000 * HB_NS_PER_S).text, "4000 s");
	assert_string_equal(hb_seconds(-1500).text, "-0.000001500");
}

TEST(names_cannot_drive_a_terminal)
{
	char long_name[200] = "";

	assert_string_equal(hb_printable("a\033[2J\n\x7f").text, "a\\x1b[2J\\x0a\\x7f");
	assert_string_equal(hb_printable("\xe8\xae\xad\xe7\xbb").text, "\xe8\xae\xad\\xe7\\xbb");
	assert_string_equal(hb_printable((const char[]){ '\xe2', '\x80', '\xae', 0 }).text,
			    "\\xe2\\x80\\xae");
	assert_string_equal(hb_printable("\xe2\x80\xa6").text, "\xe2\x80\xa6");
	assert_string_equal(hb_printable("\xc2\x9b\xc0\x80").text, "\\xc2\\x9b\\xc0\\x80");
	memset(long_name, 'a', sizeof(long_name) - 1);
	assert_true(hb_ends_with(hb_printable(long_name).text, "aaa..."));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(decimals_keep_every_nanosecond),
		cmocka_unit_test(decimals_round_to_nearest),
		cmocka_unit_test(decimals_refuse_the_rest),
		cmocka_unit_test(durations_have_three_digits),
		cmocka_unit_test(names_cannot_drive_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
