#include "core/json_reader.h"
#include "core/json_writer.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

struct document {
	int fd;
	char path[32];
	struct hb_error err;
	struct hb_input in;
	struct hb_json json;
};

static void open_document(struct document *document, const char *text)
{
	document->fd = memfd_create("json", 0);
	assert_int_equal(write(document->fd, text, strlen(text)), strlen(text));
	snprintf(document->path, sizeof(document->path), "/proc/self/fd/%d", document->fd);
	assert_int_equal(hb_input_open(&document->in, document->path, 0, &document->err), 0);
	hb_json_start(&document->json, &document->in, &document->err);
}

static void close_document(struct document *document)
{
	hb_input_close(&document->in);
	close(document->fd);
}

static void expect(struct document *document, enum hb_json_token token, const char *text)
{
	assert_int_equal(hb_json_next(&document->json), token);
	if (text)
		assert_true(hb_str_is(hb_json_text(&document->json), text));
}

TEST(escapes_are_decoded)
{
	struct document document;

	open_document(&document, "{\"a\\\\\": [\"\\\"\\n\\u00e9\\ud83d\\ude00\\ud800\", -1e3,]}");
	expect(&document, HB_JSON_OBJECT, NULL);
	expect(&document, HB_JSON_KEY, "a\\");
	expect(&document, HB_JSON_ARRAY, NULL);
	expect(&document, HB_JSON_STRING, "\"\n\xc3\xa9\xf0\x9f\x98\x80\xef\xbf\xbd");
	expect(&document, HB_JSON_BARE, "-1e3");
	expect(&document, HB_JSON_CLOSE, NULL);
	expect(&document, HB_JSON_CLOSE, NULL);
	assert_true(hb_json_at_end(&document.json));
	close_document(&document);
}

#define BUFFER_BYTES (256 << 10)

/* The buffer's first filling ends after @shift bytes of @tail. */
static void open_across_refill(struct document *document, const char *tail, size_t shift)
{
	static char text[BUFFER_BYTES + 128];

	assert_true(strlen(tail) < sizeof(text) - BUFFER_BYTES);
	memset(text, ' ', BUFFER_BYTES);
	memcpy(text + BUFFER_BYTES - shift, tail, strlen(tail) + 1);
	open_document(document, text);
	assert_int_equal(document->in.capacity, BUFFER_BYTES);
}

TEST(tokens_survive_a_refill_at_any_byte)
{
	static const char tail[] = "[\"a\\\"b\", 12345, {\"key\": true}]";
	struct document document;

	for (size_t shift = 0; shift < sizeof(tail); shift++) {
		open_across_refill(&document, tail, shift);
		expect(&document, HB_JSON_ARRAY, NULL);
		expect(&document, HB_JSON_STRING, "a\"b");
		expect(&document, HB_JSON_BARE, "12345");
		expect(&document, HB_JSON_OBJECT, NULL);
		expect(&document, HB_JSON_KEY, "key");
		expect(&document, HB_JSON_BARE, "true");
		close_document(&document);
	}
}

TEST(mended_strings_survive_a_refill_at_any_byte)
{
	static const char tail[] = "{\"a\": \"f(\"x\", \"y\")\" ,\"b\": \"C:\\\", \"c\": \"d\" }";
	struct document document;

	for (size_t shift = 0; shift < sizeof(tail); shift++) {
		open_across_refill(&document, tail, shift);
		document.json.mends = true;
		expect(&document, HB_JSON_OBJECT, NULL);
		expect(&document, HB_JSON_KEY, "a");
		expect(&document, HB_JSON_STRING, "f(\"x\", \"y\")");
		expect(&document, HB_JSON_KEY, "b");
		expect(&document, HB_JSON_STRING, "C:\\");
		expect(&document, HB_JSON_KEY, "c");
		expect(&document, HB_JSON_STRING, "d");
		expect(&document, HB_JSON_CLOSE, NULL);
		assert_int_equal(document.json.nr_mended_strings, 2);
		assert_int_equal(document.json.first_mended_offset, BUFFER_BYTES - shift + 6);
		close_document(&document);
	}
}

TEST(errors_give_their_place)
{
	static const struct {
		const char *text;
		int status;
		const char *place;
	} cases[] = {
		{ "[1 2]", -EBADMSG, "byte 3:" },  { "[1}", -EBADMSG, "byte 2:" },
		{ "{1: 2}", -EBADMSG, "byte 1:" }, { "{\"a\":}", -EBADMSG, "byte 5:" },
		{ "[1, 23", -ENODATA, "byte 4:" }, { "[\"ab\\\"", -ENODATA, "byte 1:" },
	};
	struct document document;

	for (size_t i = 0; i < HB_COUNT(cases); i++) {
		open_document(&document, cases[i].text);
		assert_int_equal(hb_json_skip(&document.json, hb_json_next(&document.json)),
				 cases[i].status);
		assert_non_null(strstr(document.err.message, cases[i].place));
		close_document(&document);
	}
}

TEST(writer_makes_valid_json_of_any_bytes)
{
	char text[128] = "";
	struct hb_json_writer writer = { .file = fmemopen(text, sizeof(text), "w") };

	hb_json_open_object(&writer, NULL);
	hb_json_put_string(&writer, "name", "\"\\\n\xff\xc3\xa9");
	hb_json_put_integer(&writer, "tid", HB_UNKNOWN);
	hb_json_close_object(&writer);
	fclose(writer.file);
	assert_string_equal(text,
			    "{\"name\": \"\\\"\\\\\\u000a\\ufffd\xc3\xa9\", \"tid\": null}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escapes_are_decoded),
		cmocka_unit_test(tokens_survive_a_refill_at_any_byte),
		cmocka_unit_test(mended_strings_survive_a_refill_at_any_byte),
		cmocka_unit_test(errors_give_their_place),
		cmocka_unit_test(writer_makes_valid_json_of_any_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
