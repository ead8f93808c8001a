#include "core/json_writer.h"
#include "core/text.h"

#include <inttypes.h>

static void put_quoted(FILE *file, const char *text)
{
	fputc('"', file);
	while (*text) {
		size_t len = hb_utf8_len(text);
		uint8_t byte = (uint8_t)text[0];

		if (len == 0)
			fputs("\\ufffd", file);
		else if (byte == '"' || byte == '\\')
			fprintf(file, "\\%c", byte);
		else if (byte < 0x20 || byte == 0x7f)
			fprintf(file, "\\u%04x", byte);
		else if (byte == 0xc2 &&
			 (uint8_t)text[1] < 0xa0) /* C1: JSON reaches terminals too */
			fprintf(file, "\\u%04x", (uint8_t)text[1]);
		else
			fwrite(text, 1, len, file);
		text += len ? len : 1;
	}
	fputc('"', file);
}

static void begin_value(struct hb_json_writer *writer, const char *key)
{
	if (writer->needs_comma)
		fputc(',', writer->file);
	if (writer->depth > 0 && writer->depth <= writer->indented_depth)
		fprintf(writer->file, "\n%*s", 2 * writer->depth, "");
	else if (writer->needs_comma)
		fputc(' ', writer->file);
	if (key) {
		put_quoted(writer->file, key);
		fputs(": ", writer->file);
	}
	writer->needs_comma = true;
}

static void open_container(struct hb_json_writer *writer, const char *key, char bracket)
{
	begin_value(writer, key);
	fputc(bracket, writer->file);
	writer->depth++;
	writer->needs_comma = false;
}

static void close_container(struct hb_json_writer *writer, char bracket)
{
	if (writer->needs_comma && writer->depth <= writer->indented_depth)
		fprintf(writer->file, "\n%*s", 2 * (writer->depth - 1), "");
	fputc(bracket, writer->file);
	writer->needs_comma = true;
	if (--writer->depth == 0)
		fputc('\n', writer->file);
}

void hb_json_open_object(struct hb_json_writer *writer, const char *key)
{
	open_container(writer, key, '{');
}

void hb_json_close_object(struct hb_json_writer *writer)
{
	close_container(writer, '}');
}

void hb_json_open_array(struct hb_json_writer *writer, const char *key)
{
	open_container(writer, key, '[');
}

void hb_json_close_array(struct hb_json_writer *writer)
{
	close_container(writer, ']');
}

void hb_json_put_string(struct hb_json_writer *writer, const char *key, const char *text)
{
	begin_value(writer, key);
	if (text)
		put_quoted(writer->file, text);
	else
		fputs("null", writer->file);
}

void hb_json_put_integer(struct hb_json_writer *writer, const char *key, int64_t value)
{
	begin_value(writer, key);
	if (value != HB_UNKNOWN)
		fprintf(writer->file, "%" PRId64, value);
	else
		fputs("null", writer->file);
}

void hb_json_put_millionths(struct hb_json_writer *writer, const char *key, int64_t millionths)
{
	begin_value(writer, key);
	fputs(millionths == HB_UNKNOWN ? "null" : hb_millionths(millionths).text, writer->file);
}

void hb_json_put_bool(struct hb_json_writer *writer, const char *key, bool value)
{
	begin_value(writer, key);
	fputs(value ? "true" : "false", writer->file);
}

void hb_json_put_null(struct hb_json_writer *writer, const char *key)
{
	hb_json_put_string(writer, key, NULL);
}

void hb_json_put_integers(struct hb_json_writer *writer, const int64_t *values, size_t nr)
{
	fputs(writer->needs_comma ? ",[" : "[", writer->file);
	for (size_t i = 0; i < nr; i++) {
		if (i > 0)
			fputc(',', writer->file);
		if (values[i] == HB_UNKNOWN)
			fputs("null", writer->file);
		else
			fprintf(writer->file, "%" PRId64, values[i]);
	}
	fputc(']', writer->file);
	writer->needs_comma = true;
}

void hb_json_put_warnings(struct hb_json_writer *writer, const struct hb_warnings *warnings)
{
	hb_json_open_array(writer, "warnings");
	HB_EACH(line, &warnings->lines)
		hb_json_put_string(writer, NULL, *line);
	hb_json_close_array(writer);
}
