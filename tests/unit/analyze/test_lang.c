#include "analyze/report/columns.h"
#include "analyze/report/lang.h"
#include "analyze/report/messages.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

static const struct hb_message *const tables[] = { hb_printed_messages, hb_stored_messages };

#define EACH_ROW(row)                                             \
	for (size_t table = 0; table < HB_COUNT(tables); table++) \
		for (const struct hb_message *row = tables[table]; (row)->english; (row)++)

/* The letters of the conversions in @format: "sdf". */
static struct hb_label conversions_of(const char *format)
{
	struct hb_label letters = { "" };

	for (const char *at = strchr(format, '%'); at; at = strchr(at + 1, '%')) {
		at += 1 + strspn(at + 1, "-.0123456789lz");
		if (!*at)
			break;
		if (strchr("sduf", *at))
			letters = hb_label_of("%s%c", letters.text, *at);
	}
	return letters;
}

TEST(each_translation_has_every_argument_and_no_other)
{
	EACH_ROW(row)
	{
		struct hb_label letters = conversions_of(row->english);
		unsigned used = 0;

		for (const char *at = strchr(row->chinese, '{'); at; at = strchr(at + 1, '{')) {
			bool is_message = at[1] == '*' || at[1] == '+';
			char digit = at[1 + is_message];

			if (digit < '1' || digit > '9' || at[2 + is_message] != '}' ||
			    (is_message && letters.text[digit - '1'] != 's'))
				fail_msg("a bad placeholder in: %s", row->chinese);
			used |= 1u << (digit - '1');
		}
		if (used != (1u << strlen(letters.text)) - 1 ||
		    conversions_of(row->chinese).text[0])
			fail_msg("'%s' has other arguments than '%s'", row->chinese, row->english);
	}
}

static int count_rows(const char *english)
{
	int nr = 0;

	EACH_ROW(row)
	{
		nr += strcmp(row->english, english) == 0;
	}
	return nr;
}

TEST(no_message_has_two_rows)
{
	EACH_ROW(row)
	{
		if (count_rows(row->english) > 1)
			fail_msg("twice: %s", row->english);
	}
}

static void remove_spaces(char *text)
{
	char *end = text;

	for (const char *at = text; *at; at++) {
		if (*at != ' ')
			*end++ = *at;
	}
	*end = '\0';
}

/* A value that tells the argument at @index from the others. */
static struct hb_label sample(const struct hb_message *row, size_t index, bool in_chinese)
{
	char letter = conversions_of(row->english).text[index];

	if (strstr(row->chinese, hb_label_of("{+%zu}", index + 1).text))
		return hb_label_of(in_chinese ? "线程%zu" : "thread %zu", 70 + index);
	if (letter == 's')
		return hb_label_of("<name%zu>", index);
	return hb_label_of(letter == 'f' ? "%zu.25" : "%zu", 40 + index);
}

static struct hb_sentence english_sample(const struct hb_message *row)
{
	struct hb_sentence text = { "" };
	size_t index = 0;

	for (const char *at = row->english; *at; at++) {
		struct hb_label piece =
			*at == '%' ? sample(row, index++, false) : hb_label_of("%c", *at);

		text = hb_tr(HB_ENGLISH, "%s%s", text.text, piece.text);
		at = *at == '%' ? strpbrk(at + 1, "sduf") : at;
	}
	return text;
}

static struct hb_sentence chinese_sample(const struct hb_message *row)
{
	struct hb_sentence text = { "" };

	for (const char *at = row->chinese; *at; at++) {
		struct hb_label piece = hb_label_of("%c", *at);

		if (*at == '{') {
			at = strchr(at, '}');
			piece = sample(row, (size_t)(at[-1] - '1'), true);
		}
		text = hb_tr(HB_ENGLISH, "%s%s", text.text, piece.text);
	}
	return text;
}

TEST(no_stored_message_is_taken_for_another)
{
	for (const struct hb_message *row = hb_stored_messages; row->english; row++) {
		struct hb_sentence retold = hb_retell(HB_CHINESE, english_sample(row).text);
		struct hb_sentence expected = chinese_sample(row);

		remove_spaces(retold.text);
		remove_spaces(expected.text);
		assert_string_equal(retold.text, expected.text);
	}
}

TEST(arguments_change_places_and_are_spaced_by_script)
{
	assert_string_equal(hb_tr(HB_CHINESE,
				  "It came last to %" PRId64 " of %" PRId64 " collectives.",
				  INT64_C(5), INT64_C(8))
				    .text,
			    "8 次集合通信中，它有 5 次最后到达。");
	assert_string_equal(hb_tr(HB_CHINESE, "%s by %s", "设备", "kubelet").text,
			    "设备受 kubelet 影响");
	assert_string_equal(hb_tr(HB_CHINESE, "%6s: %s", "1%", "x").text, "    1%：x");
}

TEST(a_name_is_never_a_format_or_a_message)
{
	assert_string_equal(hb_tr(HB_CHINESE, "%s by %s", "%s%n{2}", "the job").text,
			    "%s%n{2} 受 the job 影响");
	assert_string_equal(
		hb_retell(HB_CHINESE, "Remove the job, or synchronise only once a step.").text,
		"请去掉 the job，或每个 step 只同步一次。");
}

TEST(sentences_of_another_version_stay_as_they_are)
{
	assert_string_equal(
		hb_retell(HB_CHINESE, "Try this. Binding will not help. Export it once").text,
		"Try this. 绑核无法解决此问题。Export it once");
	assert_string_equal(hb_retell(HB_CHINESE, NULL).text, "");
}

TEST(long_stored_text_is_cut_between_characters)
{
	static const char *const pieces[] = {
		"Binding will not help. ", " once", ". ", "a; and ", "线", " 1", "a was kept off "
	};

	for (size_t i = 0; i < HB_COUNT(pieces); i++) {
		char text[3 * sizeof(struct hb_sentence)];
		size_t len = strlen(pieces[i]);

		for (size_t at = 0; at + len < sizeof(text); at += len)
			memcpy(text + at, pieces[i], len + 1);

		struct hb_sentence retold = hb_retell(HB_CHINESE, text);
		assert_true(strlen(retold.text) > sizeof(retold.text) / 2);
		for (const char *at = retold.text; *at; at += hb_utf8_len(at))
			assert_int_not_equal(hb_utf8_len(at), 0);
	}
}

TEST(wide_characters_fill_two_columns)
{
	assert_int_equal(hb_columns("a计算，é\xff"), 9);
	assert_string_equal(
		hb_label_of("%*s|%*s|", HB_PADDED(6, "计算"), HB_PADDED(-5, "计算")).text,
		"  计算|计算 |");
	assert_int_equal(hb_fit("a计算", 4), strlen("a计"));
}

TEST(chinese_lines_break_between_characters)
{
	assert_int_equal(hb_break_line("一二三四五", 7), strlen("一二三"));
	assert_int_equal(hb_break_line("一二三四。五", 8), strlen("一二三"));
	assert_int_equal(hb_break_line("一二三（四）", 8), strlen("一二三"));
	assert_int_equal(hb_break_line("一二三四 124 ms 五", 13), strlen("一二三四"));
	assert_int_equal(hb_break_line("一二三四，五六七", 12), strlen("一二三四，"));
	assert_int_equal(hb_break_line("one two three", 7), strlen("one two"));
	assert_int_equal(hb_break_line("unbreakable", 7), strlen("unbreakable"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_translation_has_every_argument_and_no_other),
		cmocka_unit_test(no_message_has_two_rows),
		cmocka_unit_test(no_stored_message_is_taken_for_another),
		cmocka_unit_test(arguments_change_places_and_are_spaced_by_script),
		cmocka_unit_test(a_name_is_never_a_format_or_a_message),
		cmocka_unit_test(sentences_of_another_version_stay_as_they_are),
		cmocka_unit_test(long_stored_text_is_cut_between_characters),
		cmocka_unit_test(wide_characters_fill_two_columns),
		cmocka_unit_test(chinese_lines_break_between_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
