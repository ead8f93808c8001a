/*
 * Describes a struct once, to write it as a JSON object and to read it back. A member's C name is
 * its key: never rename one.
 */
#pragma once
#include "core/json_reader.h"
#include "core/json_writer.h"
#include "core/names.h"

/* A list of these ends with a NULL key. */
struct hb_field {
	const char *key;
	enum {
		HB_FIELD_INTEGER, /* HB_UNKNOWN when absent */
		HB_FIELD_STRING,
		HB_FIELD_BOOL,
		HB_FIELD_CHOICE, /* an enum; 0 when absent or not one of the choices */
		HB_FIELD_CPUS,	 /* a kernel list in C, an array in JSON; NULL when malformed */
		HB_FIELD_OBJECT,
		HB_FIELD_TABLE,	 /* an HB_VEC of structs */
		HB_FIELD_PACKED, /* the same, all int64_t: each an array, without its last zeros */
		HB_FIELD_TALLY,	 /* int64_t values, with choices for keys; those that are 0 are
				    absent */
	} type;
	bool is_strict; /* a malformed table or choice is an error, and not passed over */
	size_t offset;
	const char *const *choices; /* by value; the first may be NULL, and the last is */
	const struct hb_field *columns;
	size_t row_size;
};

// clang-format off
#define HB_MEMBER_(record, member) .key = #member, .offset = offsetof(struct record, member)
#define HB_FIELD(record, member) { HB_MEMBER_(record, member),                              \
	.type = _Generic(((struct record *)0)->member, int64_t: HB_FIELD_INTEGER,           \
			 const char *: HB_FIELD_STRING, bool: HB_FIELD_BOOL) }
#define HB_CHOICE_FIELD(record, member, names) { HB_MEMBER_(record, member),                \
	.type = HB_FIELD_CHOICE, .choices = (names) }
#define HB_STRICT_CHOICE_FIELD(record, member, names) { HB_MEMBER_(record, member),         \
	.type = HB_FIELD_CHOICE, .choices = (names), .is_strict = true }
#define HB_CPUS_FIELD(record, member) { HB_MEMBER_(record, member), .type = HB_FIELD_CPUS }
#define HB_OBJECT_FIELD(record, member, fields) { HB_MEMBER_(record, member),               \
	.type = HB_FIELD_OBJECT, .columns = (fields) }
#define HB_TABLE_(record, member, fields) HB_MEMBER_(record, member),                       \
	.type = HB_FIELD_TABLE, .columns = (fields),                                        \
	.row_size = sizeof(*((struct record *)0)->member.items)
#define HB_TABLE_FIELD(record, member, fields) { HB_TABLE_(record, member, fields) }
/* Its items are NULL only if the key was absent. */
#define HB_STRICT_TABLE_FIELD(record, member, fields) { HB_TABLE_(record, member, fields),  \
	.is_strict = true }
#define HB_PACKED_FIELD(record, member) { HB_MEMBER_(record, member), .is_strict = true,    \
	.type = HB_FIELD_PACKED, .row_size = sizeof(*((struct record *)0)->member.items) }
#define HB_TALLY_FIELD(record, member, names) { HB_MEMBER_(record, member),                 \
	.type = HB_FIELD_TALLY, .choices = (names) }
// clang-format on

/* Writes the members, without braces. */
void hb_fields_write(struct hb_json_writer *writer, const struct hb_field *fields,
		     const void *record);

/*
 * Reads an object whose '{' is consumed into a zeroed @record, with its text kept in @strings.
 * Keys added by a later hbtrace are passed over.
 */
int hb_fields_read(struct hb_json *json, struct hb_names *strings, const struct hb_field *fields,
		   void *record);

/* The same for a whole file. @what says what it should be: "a plan from 'hbtrace advise'". */
int hb_fields_read_file(const char *path, const char *what, struct hb_names *strings,
			const struct hb_field *fields, void *record, struct hb_error *err);

/* Writes the file that @option named, which appears complete or not at all. */
int hb_fields_write_file(const char *option, const char *path, const struct hb_field *fields,
			 const void *record, struct hb_error *err);
/* The same, to an output that is open, and which this releases. */
struct hb_output;
int hb_fields_commit(struct hb_output *out, const struct hb_field *fields, const void *record,
		     struct hb_error *err);

/* Frees the tables of @record. */
void hb_fields_free(const struct hb_field *fields, void *record);

/* Fails if the @what in the file at @path is of a later format than @newest. */
int hb_check_format(const char *path, const char *what, int64_t version, int newest,
		    struct hb_error *err);
