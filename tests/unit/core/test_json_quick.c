/* The tokenizer's short cuts against its plain ways, on seeded text. */
#include "core/json_quick.h"
#include "dice.h"
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

TEST(vector_scans_stop_where_plain_ones_do)
{
	for (size_t place = 0; place < 40; place++) {
		for (int byte = 0; byte <= UINT8_MAX; byte++) {
			char text[64] = "0123456789.0123456789.0123456789.0123456789";

			text[place] = (char)byte;
			assert_ptr_equal(hb_json_string_stop(text),
					 hb_json_string_stop_plain(text));
			assert_ptr_equal(hb_json_number_stop(text),
					 hb_json_number_stop_plain(text));
		}
	}
}

static void check_decimal(const char *text, size_t len)
{
	for (int scale = 0; scale <= 8; scale++) {
		struct hb_str token = { text, len };
		int64_t quick = 7;
		int64_t plain = 7;

		assert_int_equal(hb_json_decimal(token, scale, &quick),
				 hb_parse_decimal(token, scale, &plain));
		assert_int_equal(quick, plain);
	}
}

TEST(decimals_are_the_same_eight_digits_at_a_time)
{
	static const char edges[][48] = { "9223372036854775807", "9223372036854775808",
					  "9223372036854775.807", "9223372036854775.808",
					  "18446744073709551617" };
	static const char bytes[] = "0123456789012345678901234567890123456789...-e/:\xb9\xff";
	uint64_t dice = 1;

	for (size_t i = 0; i < HB_COUNT(edges); i++)
		check_decimal(edges[i], strlen(edges[i]));
	for (int i = 0; i < 20000; i++) {
		char text[48] = "";
		size_t len = roll(&dice, 24);

		/* Unescaping a token leaves some of its old text behind it. */
		for (size_t at = 0, end = len + roll(&dice, 2); at < end; at++)
			text[at] = bytes[roll(&dice, sizeof(bytes) - 1)];
		check_decimal(text, len);
	}
}

struct reader {
	struct hb_error err;
	struct hb_input in;
	struct hb_json json;
};

static enum hb_json_token next_quickly(struct hb_json *json)
{
	if (!json->in_object[json->depth])
		return hb_json_next_item(json);
	return json->after_key ? hb_json_next_value(json) : hb_json_next_key(json);
}

/* Returns the status that both ended with. */
static int compare_tokens(struct reader *plain, struct reader *quick)
{
	do {
		enum hb_json_token token = hb_json_next(&plain->json);

		assert_int_equal(next_quickly(&quick->json), token);
		assert_int_equal(quick->json.status, plain->json.status);
		assert_int_equal(quick->json.depth, plain->json.depth);
		assert_int_equal(quick->json.nr_mended_strings, plain->json.nr_mended_strings);
		assert_int_equal(hb_input_offset(&quick->in), hb_input_offset(&plain->in));
		if (token < HB_JSON_KEY)
			continue;

		struct hb_str wanted = hb_json_text(&plain->json);
		struct hb_str text = hb_json_quick_text(&quick->json);
		assert_int_equal(text.len, wanted.len);
		assert_memory_equal(text.text, wanted.text, text.len);
	} while (plain->json.status == 0 && plain->json.depth > 0);
	return plain->json.status;
}

static int compare_readings(const char *text, size_t len, bool mends)
{
	struct reader readers[3];
	int fd = memfd_create("json", 0);
	char path[32];

	assert_int_equal(write(fd, text, len), len);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (struct reader *each = readers; each < readers + HB_COUNT(readers); each++) {
		assert_int_equal(hb_input_open(&each->in, path, 0, &each->err), 0);
		hb_json_start(&each->json, &each->in, &each->err);
		each->json.mends = mends;
	}

	int status = compare_tokens(&readers[0], &readers[1]);
	struct hb_json *skipper = &readers[2].json;

	assert_int_equal(hb_json_skip(skipper, hb_json_next(skipper)), status);
	assert_int_equal(hb_input_offset(skipper->in), hb_input_offset(&readers[0].in));
	assert_int_equal(skipper->nr_mended_strings, readers[0].json.nr_mended_strings);
	for (size_t i = 0; i < HB_COUNT(readers); i++)
		hb_input_close(&readers[i].in);
	close(fd);
	return status;
}

static const char event[] =
	"{\n  \"ph\": \"X\",\"name\":\"a name that is \\\"longer\\\" than a vector\\\\\" , "
	"\"ts\": 4458676520675.255, \"dur\": -1e3, \"k\\u0065y\": null,\n  \"args\": {\"grid\": "
	"[512, \"1\",2.5 , {}, [\"\" ],7], \"none\": {}, \"\": \"\", \"id\" : 7\n  }\n}";

TEST(damage_is_met_in_the_same_way)
{
	static const char bytes[] = "\"\\,:{}[] \n-.1e\0";
	size_t nr_whole = 0;
	uint64_t dice = 1;

	for (int i = 0; i < 3000; i++) {
		char text[sizeof(event)];

		memcpy(text, event, sizeof(text));
		for (uint32_t nr = roll(&dice, 3) + 1; nr > 0; nr--)
			text[4 + roll(&dice, sizeof(text) - 5)] =
				bytes[roll(&dice, sizeof(bytes) - 1)];
		nr_whole += compare_readings(text, sizeof(text) - 1, i % 2) == 0;
	}
	assert_in_range(nr_whole, 300, 2700);
}

TEST(a_refill_or_the_end_can_come_at_any_byte)
{
	enum {
		BUFFER_BYTES = 256 << 10
	};
	static char text[BUFFER_BYTES + sizeof(event)];

	for (size_t len = 1; len < sizeof(event) - 1; len++) {
		size_t start = BUFFER_BYTES - len;

		memset(text, ' ', start);
		memcpy(text + start, event, sizeof(event));
		assert_int_equal(compare_readings(text, start + sizeof(event) - 1, true), 0);
		assert_int_equal(compare_readings(event, len, true), -ENODATA);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vector_scans_stop_where_plain_ones_do),
		cmocka_unit_test(decimals_are_the_same_eight_digits_at_a_time),
		cmocka_unit_test(damage_is_met_in_the_same_way),
		cmocka_unit_test(a_refill_or_the_end_can_come_at_any_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
