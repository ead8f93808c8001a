#include "core/json_fields.h"
#include "core/cpuset.h"
#include "core/output.h"

#include <inttypes.h>

/* The layout of every HB_VEC. Reached through memcpy(), as the item types differ. */
typedef HB_VEC(char) any_vec;

static void write_cpus(struct hb_json_writer *writer, const char *key, const char *list)
{
	struct hb_cpuset cpus;

	if (!hb_cpuset_parse(list, &cpus)) {
		hb_json_put_null(writer, key);
		return;
	}
	hb_json_open_array(writer, key);
	HB_EACH_CPU(cpu, &cpus)
		hb_json_put_integer(writer, NULL, cpu);
	hb_json_close_array(writer);
}

static void write_object(struct hb_json_writer *writer, const char *key,
			 const struct hb_field *fields, const void *record)
{
	hb_json_open_object(writer, key);
	hb_fields_write(writer, fields, record);
	hb_json_close_object(writer);
}

static void write_packed(struct hb_json_writer *writer, const struct hb_field *field,
			 const void *member)
{
	any_vec rows;

	memcpy(&rows, member, sizeof(rows));
	hb_json_open_array(writer, field->key);
	for (size_t i = 0; i < rows.nr; i++) {
		const int64_t *row = (const void *)(rows.items + i * field->row_size);
		size_t nr = field->row_size / sizeof(*row);

		while (nr > 0 && row[nr - 1] == 0)
			nr--;
		hb_json_put_integers(writer, row, nr);
	}
	hb_json_close_array(writer);
}

static void write_tally(struct hb_json_writer *writer, const struct hb_field *field,
			const int64_t *values)
{
	hb_json_open_object(writer, field->key);
	for (size_t i = 0; field->choices[i]; i++) {
		if (values[i] != 0)
			hb_json_put_integer(writer, field->choices[i], values[i]);
	}
	hb_json_close_object(writer);
}

void hb_fields_write(struct hb_json_writer *writer, const struct hb_field *fields,
		     const void *record)
{
	for (const struct hb_field *field = fields; field->key; field++) {
		const void *member = (const char *)record + field->offset;
		any_vec rows;

		switch (field->type) {
		case HB_FIELD_INTEGER:
			hb_json_put_integer(writer, field->key, *(const int64_t *)member);
			break;
		case HB_FIELD_STRING:
			hb_json_put_string(writer, field->key, *(const char *const *)member);
			break;
		case HB_FIELD_BOOL:
			hb_json_put_bool(writer, field->key, *(const bool *)member);
			break;
		case HB_FIELD_CHOICE:
			hb_json_put_string(writer, field->key,
					   field->choices[*(const unsigned *)member]);
			break;
		case HB_FIELD_CPUS:
			write_cpus(writer, field->key, *(const char *const *)member);
			break;
		case HB_FIELD_OBJECT:
			write_object(writer, field->key, field->columns, member);
			break;
		case HB_FIELD_TABLE:
			memcpy(&rows, member, sizeof(rows));
			hb_json_open_array(writer, field->key);
			for (size_t i = 0; i < rows.nr; i++)
				write_object(writer, NULL, field->columns,
					     rows.items + i * field->row_size);
			hb_json_close_array(writer);
			break;
		case HB_FIELD_PACKED:
			write_packed(writer, field, member);
			break;
		case HB_FIELD_TALLY:
			write_tally(writer, field, member);
			break;
		}
	}
}

static int refuse(const struct hb_json *json, const struct hb_field *field, const char *wanted)
{
	return hb_fail(json->err, EBADMSG, "%s: byte %" PRId64 ": \"%s\" must be %s",
		       json->in->path, hb_input_offset(json->in), field->key, wanted);
}

static int pass_over(struct hb_json *json, const struct hb_field *table, enum hb_json_token token)
{
	HB_TRY(hb_json_skip(json, token));
	return table->is_strict
		       ? refuse(json, table,
				table->columns ? "an array of objects" : "an array of arrays")
		       : 0;
}

/* Columns that a later hbtrace added are passed over. */
static int read_packed_row(struct hb_json *json, const struct hb_field *table, int64_t *row)
{
	enum hb_json_token token;

	for (size_t i = 0; (token = hb_json_next(json)) == HB_JSON_BARE; i++) {
		struct hb_str text = hb_json_text(json);
		int64_t value = HB_UNKNOWN;

		if (!hb_parse_integer(text, &value) && !hb_str_is(text, "null") &&
		    !hb_parse_decimal(text, 0, &value))
			break;
		if (i < table->row_size / sizeof(*row))
			row[i] = value;
	}
	HB_TRY(json->status);
	return token == HB_JSON_CLOSE ? 0 : refuse(json, table, "arrays of integers");
}

static int read_tally(struct hb_json *json, const struct hb_field *field, int64_t *values)
{
	enum hb_json_token token = hb_json_next(json);

	if (token != HB_JSON_OBJECT)
		return hb_json_skip(json, token);
	while (hb_json_next(json) == HB_JSON_KEY) {
		struct hb_str key = hb_json_text(json);
		size_t at = 0;

		while (field->choices[at] && !hb_str_is(key, field->choices[at]))
			at++;

		int64_t value = hb_json_integer(json);
		if (field->choices[at])
			values[at] = value;
	}
	return json->status;
}

static int read_rows(struct hb_json *json, struct hb_names *strings, const struct hb_field *table,
		     void *member)
{
	enum hb_json_token token = hb_json_next(json);
	any_vec rows;

	if (token != HB_JSON_ARRAY)
		return pass_over(json, table, token);
	memcpy(&rows, member, sizeof(rows));
	if (table->is_strict && !rows.items) {
		rows.items = hb_vec_grow(NULL, &rows.capacity, 1, table->row_size);
		if (!rows.items)
			return -ENOMEM;
		memcpy(member, &rows, sizeof(rows));
	}
	while ((token = hb_json_next(json)) != HB_JSON_CLOSE) {
		if (token != (table->columns ? HB_JSON_OBJECT : HB_JSON_ARRAY)) {
			HB_TRY(pass_over(json, table, token));
			continue;
		}
		if (rows.nr == rows.capacity) {
			rows.items = hb_vec_grow(rows.items, &rows.capacity, rows.nr + 1,
						 table->row_size);
			if (!rows.items)
				return -ENOMEM;
		}
		char *row = memset(rows.items + rows.nr++ * table->row_size, 0, table->row_size);
		memcpy(member, &rows, sizeof(rows));
		HB_TRY(table->columns ? hb_fields_read(json, strings, table->columns, row)
				      : read_packed_row(json, table, (void *)row));
	}

	/* Thousands of files may be held at once. */
	char *fitted = rows.nr > 0 ? realloc(rows.items, rows.nr * table->row_size) : NULL;
	if (fitted) {
		rows = (any_vec){ fitted, rows.nr, rows.nr };
		memcpy(member, &rows, sizeof(rows));
	}
	return 0;
}

/* Takes a kernel list too, which is easier to write by hand. */
static int read_cpus(struct hb_json *json, struct hb_names *strings, const char **member)
{
	enum hb_json_token token = hb_json_next(json);
	struct hb_cpuset cpus = { 0 };
	bool is_valid = true;
	int64_t cpu;

	*member = NULL;
	if (token == HB_JSON_STRING) {
		struct hb_str text = hb_json_text(json);
		hb_name list;

		HB_TRY(hb_names_intern(strings, text.text, text.len, &list));
		is_valid = hb_cpuset_parse(hb_names_text(strings, list), &cpus);
	} else if (token != HB_JSON_ARRAY) {
		return hb_json_skip(json, token);
	} else {
		while ((token = hb_json_next(json)) != HB_JSON_CLOSE) {
			if (token == HB_JSON_BARE && hb_parse_integer(hb_json_text(json), &cpu) &&
			    cpu >= 0 && cpu < HB_MAX_CPUS)
				hb_cpuset_add(&cpus, (int)cpu);
			else
				is_valid = false;
			HB_TRY(hb_json_skip(json, token));
		}
	}
	return is_valid ? hb_cpuset_keep(&cpus, strings, member) : 0;
}

static int read_choice(struct hb_json *json, const struct hb_field *field, unsigned *member)
{
	struct hb_str text;

	*member = 0;
	if (!hb_json_scalar(json, &text))
		return json->status;
	for (unsigned i = field->choices[0] ? 0 : 1; field->choices[i]; i++) {
		if (hb_str_is(text, field->choices[i])) {
			*member = i;
			return 0;
		}
	}
	return field->is_strict ? refuse(json, field, "one of the words in the manual") : 0;
}

static int read_member(struct hb_json *json, struct hb_names *strings, const struct hb_field *field,
		       void *member)
{
	enum hb_json_token token;
	struct hb_str text;
	hb_name name;

	switch (field->type) {
	case HB_FIELD_INTEGER:
		*(int64_t *)member = hb_json_integer(json);
		break;
	case HB_FIELD_STRING:
		if (hb_json_scalar(json, &text)) {
			HB_TRY(hb_names_intern(strings, text.text, text.len, &name));
			*(const char **)member = hb_names_text(strings, name);
		}
		break;
	case HB_FIELD_BOOL:
		*(bool *)member = hb_json_scalar(json, &text) && hb_str_is(text, "true");
		break;
	case HB_FIELD_CHOICE:
		return read_choice(json, field, member);
	case HB_FIELD_CPUS:
		return read_cpus(json, strings, member);
	case HB_FIELD_OBJECT:
		token = hb_json_next(json);
		return token == HB_JSON_OBJECT
			       ? hb_fields_read(json, strings, field->columns, member)
			       : hb_json_skip(json, token);
	case HB_FIELD_TABLE:
	case HB_FIELD_PACKED:
		return read_rows(json, strings, field, member);
	case HB_FIELD_TALLY:
		return read_tally(json, field, member);
	}
	return json->status;
}

static void mark_unknown(const struct hb_field *fields, char *record)
{
	for (const struct hb_field *field = fields; field->key; field++) {
		if (field->type == HB_FIELD_INTEGER)
			*(int64_t *)(void *)(record + field->offset) = HB_UNKNOWN;
		else if (field->type == HB_FIELD_OBJECT)
			mark_unknown(field->columns, record + field->offset);
	}
}

int hb_fields_read(struct hb_json *json, struct hb_names *strings, const struct hb_field *fields,
		   void *record)
{
	mark_unknown(fields, record);
	while (hb_json_next(json) == HB_JSON_KEY) {
		struct hb_str key = hb_json_text(json);
		const struct hb_field *field = fields;

		while (field->key && !hb_str_is(key, field->key))
			field++;
		HB_TRY(field->key
			       ? read_member(json, strings, field, (char *)record + field->offset)
			       : hb_json_skip(json, hb_json_next(json)));
	}
	return json->status;
}

int hb_fields_read_file(const char *path, const char *what, struct hb_names *strings,
			const struct hb_field *fields, void *record, struct hb_error *err)
{
	struct hb_error why = { "" };
	struct hb_input in;
	struct hb_json json;

	HB_TRY(hb_input_open(&in, path, 0, err));
	hb_json_start(&json, &in, &why);

	bool is_object = hb_json_next(&json) == HB_JSON_OBJECT;
	int status = is_object ? hb_fields_read(&json, strings, fields, record) : 0;
	bool is_whole = is_object && status == 0 && hb_json_at_end(&json);

	hb_input_close(&in);
	if (status < 0)
		return hb_fail(err, -status, "%s; give %s, whole", why.message, what);
	if (!is_whole)
		return hb_fail(err, EBADMSG, "%s: is not one JSON object; give %s", path, what);
	return 0;
}

int hb_fields_commit(struct hb_output *out, const struct hb_field *fields, const void *record,
		     struct hb_error *err)
{
	write_object(&(struct hb_json_writer){ .file = out->file, .indented_depth = 2 }, NULL,
		     fields, record);
	return hb_output_commit(out, err);
}

int hb_fields_write_file(const char *option, const char *path, const struct hb_field *fields,
			 const void *record, struct hb_error *err)
{
	struct hb_output out;

	HB_TRY(hb_output_open_for(&out, option, path, 0644, err));
	return hb_fields_commit(&out, fields, record, err);
}

void hb_fields_free(const struct hb_field *fields, void *record)
{
	for (const struct hb_field *field = fields; field->key; field++) {
		char *member = (char *)record + field->offset;
		any_vec rows;

		if (field->type == HB_FIELD_OBJECT)
			hb_fields_free(field->columns, member);
		if (field->type != HB_FIELD_TABLE && field->type != HB_FIELD_PACKED)
			continue;
		memcpy(&rows, member, sizeof(rows));
		for (size_t i = 0; field->columns && i < rows.nr; i++)
			hb_fields_free(field->columns, rows.items + i * field->row_size);
		free(rows.items);
		memset(member, 0, sizeof(rows));
	}
}

int hb_check_format(const char *path, const char *what, int64_t version, int newest,
		    struct hb_error *err)
{
	if (version <= newest)
		return 0;
	return hb_fail(err, ENOTSUP,
		       "%s: %s has format %" PRId64
		       " and this hbtrace reads up to %d; upgrade hbtrace",
		       path, what, version, newest);
}
