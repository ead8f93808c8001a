/*
 * Writes valid JSON whatever bytes it is given. @key names a member of an object, and is NULL in
 * an array and at the top. The caller checks the stream for errors at the end.
 */
#pragma once
#include "core/error.h"

#include <stdio.h>

struct hb_json_writer {
	FILE *file;
	int indented_depth; /* containers nested deeper than this go on one line */
	int depth;
	bool needs_comma;
};

void hb_json_open_object(struct hb_json_writer *writer, const char *key);
void hb_json_close_object(struct hb_json_writer *writer);
void hb_json_open_array(struct hb_json_writer *writer, const char *key);
void hb_json_close_array(struct hb_json_writer *writer);

/* NULL is written as null, and bytes that are not UTF-8 as U+FFFD. */
void hb_json_put_string(struct hb_json_writer *writer, const char *key, const char *text);
/* HB_UNKNOWN is written as null. */
void hb_json_put_integer(struct hb_json_writer *writer, const char *key, int64_t value);
/* The same for a count of millionths, not negative, which is written as a decimal. */
void hb_json_put_millionths(struct hb_json_writer *writer, const char *key, int64_t millionths);
void hb_json_put_bool(struct hb_json_writer *writer, const char *key, bool value);
void hb_json_put_null(struct hb_json_writer *writer, const char *key);
/* An array inside an array, with no blank in or before it. */
void hb_json_put_integers(struct hb_json_writer *writer, const int64_t *values, size_t nr);
void hb_json_put_warnings(struct hb_json_writer *writer, const struct hb_warnings *warnings);
