#include "core/snapshot_trailer.h"
#include "core/json_reader.h"
#include "core/json_writer.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOOTER_MAGIC "hbtrace-snapshot "
#define VERSION_DIGITS 4
#define SIZE_DIGITS 16
#define FOOTER_BYTES (sizeof(FOOTER_MAGIC) - 1 + VERSION_DIGITS + 1 + SIZE_DIGITS + 1)

/* One description drives both directions. A member's C name is its JSON key: never rename one. */
struct field {
	const char *key;
	enum {
		INTEGER,
		STRING,
		BOOL,
		TABLE
	} type;
	size_t offset;
	const struct field *columns; /* of a TABLE; ends with a NULL key */
	size_t row_size;
};

/* The layout of every HB_VEC. Reached through memcpy(), as the item types differ. */
typedef HB_VEC(char) any_vec;

// clang-format off
#define FIELD(record, member) {                                                  \
	.key = #member, .offset = offsetof(struct record, member),               \
	.type = _Generic(((struct record *)0)->member,                           \
			 int64_t: INTEGER, const char *: STRING, bool: BOOL) }
#define ROWS(member, fields) {                                                   \
	.key = #member, .offset = offsetof(struct hb_snapshot, member),          \
	.type = TABLE, .columns = (fields),                                      \
	.row_size = sizeof(*((struct hb_snapshot *)0)->member.items) }
// clang-format on

static const struct field clock_pair_fields[] = {
	FIELD(hb_clock_pair, raw_ns),
	FIELD(hb_clock_pair, realtime_ns),
	{ 0 },
};

static const struct field thread_fields[] = {
	FIELD(hb_snapshot_thread, tid),
	FIELD(hb_snapshot_thread, pid),
	FIELD(hb_snapshot_thread, parent_pid),
	FIELD(hb_snapshot_thread, name),
	FIELD(hb_snapshot_thread, ns_tid),
	FIELD(hb_snapshot_thread, ns_pid),
	FIELD(hb_snapshot_thread, pid_namespace),
	FIELD(hb_snapshot_thread, start_ticks),
	FIELD(hb_snapshot_thread, seen_ns),
	FIELD(hb_snapshot_thread, policy),
	FIELD(hb_snapshot_thread, rt_priority),
	FIELD(hb_snapshot_thread, nice),
	FIELD(hb_snapshot_thread, cpus),
	FIELD(hb_snapshot_thread, cgroup),
	FIELD(hb_snapshot_thread, cpuset),
	FIELD(hb_snapshot_thread, is_kernel),
	FIELD(hb_snapshot_thread, is_unmovable),
	FIELD(hb_snapshot_thread, has_unknown_settings),
	{ 0 },
};

static const struct field cpu_fields[] = {
	FIELD(hb_snapshot_cpu, cpu),	     FIELD(hb_snapshot_cpu, node),
	FIELD(hb_snapshot_cpu, package),     FIELD(hb_snapshot_cpu, core),
	FIELD(hb_snapshot_cpu, siblings),    FIELD(hb_snapshot_cpu, cluster),
	FIELD(hb_snapshot_cpu, is_isolated), { 0 },
};

static const struct field accelerator_fields[] = {
	FIELD(hb_snapshot_accelerator, address),
	FIELD(hb_snapshot_accelerator, vendor_id),
	FIELD(hb_snapshot_accelerator, device_id),
	FIELD(hb_snapshot_accelerator, class_id),
	FIELD(hb_snapshot_accelerator, node),
	FIELD(hb_snapshot_accelerator, local_cpus),
	{ 0 },
};

static const struct field irq_fields[] = {
	FIELD(hb_snapshot_irq, irq),	     FIELD(hb_snapshot_irq, name),
	FIELD(hb_snapshot_irq, cpus),	     FIELD(hb_snapshot_irq, effective_cpus),
	FIELD(hb_snapshot_irq, accelerator), { 0 },
};

static const struct field cgroup_fields[] = {
	FIELD(hb_snapshot_cgroup, path),
	FIELD(hb_snapshot_cgroup, cpus),
	FIELD(hb_snapshot_cgroup, quota_ns),
	FIELD(hb_snapshot_cgroup, period_ns),
	FIELD(hb_snapshot_cgroup, nr_throttled_before),
	FIELD(hb_snapshot_cgroup, nr_throttled_after),
	FIELD(hb_snapshot_cgroup, throttled_before_ns),
	FIELD(hb_snapshot_cgroup, throttled_after_ns),
	{ 0 },
};

static const struct field loss_fields[] = {
	FIELD(hb_snapshot_loss, cpu),
	FIELD(hb_snapshot_loss, overrun),
	FIELD(hb_snapshot_loss, commit_overrun),
	FIELD(hb_snapshot_loss, dropped_events),
	{ 0 },
};

static const struct field setting_fields[] = {
	FIELD(hb_snapshot_setting, pid),
	FIELD(hb_snapshot_setting, ns_pid),
	FIELD(hb_snapshot_setting, name),
	FIELD(hb_snapshot_setting, value),
	{ 0 },
};

static const struct field missing_event_fields[] = {
	FIELD(hb_snapshot_missing_event, name),
	{ 0 },
};

static const struct field snapshot_fields[] = {
	FIELD(hb_snapshot, recorder_version),
	FIELD(hb_snapshot, host_name),
	FIELD(hb_snapshot, boot_id),
	FIELD(hb_snapshot, kernel_release),
	FIELD(hb_snapshot, machine),
	FIELD(hb_snapshot, recorded_cpus),
	FIELD(hb_snapshot, start_ns),
	FIELD(hb_snapshot, stop_ns),
	FIELD(hb_snapshot, recorder_pid),
	FIELD(hb_snapshot, command_pid),
	FIELD(hb_snapshot, has_host_ids),
	FIELD(hb_snapshot, is_from_container),
	FIELD(hb_snapshot, has_futexes),
	FIELD(hb_snapshot, has_stacks),
	ROWS(clock_pairs, clock_pair_fields),
	ROWS(threads, thread_fields),
	ROWS(cpus, cpu_fields),
	ROWS(accelerators, accelerator_fields),
	ROWS(irqs, irq_fields),
	ROWS(cgroups, cgroup_fields),
	ROWS(losses, loss_fields),
	ROWS(settings, setting_fields),
	ROWS(missing_events, missing_event_fields),
	{ 0 },
};

static void write_fields(struct hb_json_writer *writer, const struct field *fields,
			 const char *record)
{
	for (const struct field *field = fields; field->key; field++) {
		const void *member = record + field->offset;
		any_vec rows;

		switch (field->type) {
		case INTEGER:
			hb_json_put_integer(writer, field->key, *(const int64_t *)member);
			break;
		case STRING:
			hb_json_put_string(writer, field->key, *(const char *const *)member);
			break;
		case BOOL:
			hb_json_put_bool(writer, field->key, *(const bool *)member);
			break;
		case TABLE:
			memcpy(&rows, member, sizeof(rows));
			hb_json_open_array(writer, field->key);
			for (size_t i = 0; i < rows.nr; i++) {
				hb_json_open_object(writer, NULL);
				write_fields(writer, field->columns,
					     rows.items + i * field->row_size);
				hb_json_close_object(writer);
			}
			hb_json_close_array(writer);
			break;
		}
	}
}

void hb_snapshot_write_trailer(const struct hb_snapshot *snapshot, FILE *file)
{
	struct hb_json_writer writer = { .file = file, .indented_depth = 2 };
	int64_t start = ftello(file);

	hb_json_open_object(&writer, NULL);
	hb_json_put_integer(&writer, "schema", HB_SNAPSHOT_VERSION);
	write_fields(&writer, snapshot_fields, (const char *)snapshot);
	hb_json_close_object(&writer);
	fprintf(file, FOOTER_MAGIC "%0*d %0*" PRId64 "\n", VERSION_DIGITS, HB_SNAPSHOT_VERSION,
		SIZE_DIGITS, (int64_t)ftello(file) - start);
}

static int read_fields(struct hb_json *json, struct hb_names *strings, const struct field *fields,
		       char *record);

static int read_rows(struct hb_json *json, struct hb_names *strings, const struct field *table,
		     void *member)
{
	enum hb_json_token token = hb_json_next(json);
	any_vec rows;

	if (token != HB_JSON_ARRAY)
		return hb_json_skip(json, token);
	memcpy(&rows, member, sizeof(rows));
	while ((token = hb_json_next(json)) != HB_JSON_CLOSE) {
		if (token != HB_JSON_OBJECT) {
			HB_TRY(hb_json_skip(json, token));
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
		HB_TRY(read_fields(json, strings, table->columns, row));
	}
	return 0;
}

static int read_member(struct hb_json *json, struct hb_names *strings, const struct field *field,
		       void *member)
{
	struct hb_str text;
	hb_name name;

	switch (field->type) {
	case INTEGER:
		*(int64_t *)member = hb_json_integer(json);
		break;
	case STRING:
		if (hb_json_scalar(json, &text)) {
			HB_TRY(hb_names_intern(strings, text.text, text.len, &name));
			*(const char **)member = hb_names_text(strings, name);
		}
		break;
	case BOOL:
		*(bool *)member = hb_json_scalar(json, &text) && hb_str_is(text, "true");
		break;
	case TABLE:
		return read_rows(json, strings, field, member);
	}
	return json->status;
}

/* Reads an object whose '{' is consumed. Keys added by a later hbtrace are passed over. */
static int read_fields(struct hb_json *json, struct hb_names *strings, const struct field *fields,
		       char *record)
{
	for (const struct field *field = fields; field->key; field++) {
		if (field->type == INTEGER)
			*(int64_t *)(void *)(record + field->offset) = HB_UNKNOWN;
	}
	while (hb_json_next(json) == HB_JSON_KEY) {
		struct hb_str key = hb_json_text(json);
		const struct field *field = fields;

		while (field->key && !hb_str_is(key, field->key))
			field++;
		HB_TRY(field->key ? read_member(json, strings, field, record + field->offset)
				  : hb_json_skip(json, hb_json_next(json)));
	}
	return json->status;
}

/* Sets *@start to where the JSON begins, or to HB_UNKNOWN if there is no footer. */
static int locate(const char *path, int64_t *start, struct hb_error *err)
{
	struct stat info;
	struct hb_input in;
	int64_t version;
	int64_t size;
	int fd;

	*start = HB_UNKNOWN;
	HB_TRY(hb_file_open_unpacked(path, &fd, err));

	bool has_room = fstat(fd, &info) == 0 && info.st_size > (off_t)FOOTER_BYTES;
	close(fd);
	if (!has_room)
		return 0;

	int64_t footer_offset = info.st_size - (int64_t)FOOTER_BYTES;
	HB_TRY(hb_input_open(&in, path, footer_offset, err));
	const char *digits = in.at + strlen(FOOTER_MAGIC);
	bool found = in.end - in.at == FOOTER_BYTES && hb_starts_with(in.at, FOOTER_MAGIC) &&
		     hb_parse_integer((struct hb_str){ digits, VERSION_DIGITS }, &version) &&
		     hb_parse_integer((struct hb_str){ digits + VERSION_DIGITS + 1, SIZE_DIGITS },
				      &size);
	hb_input_close(&in);

	if (!found)
		return 0;
	if (version > HB_SNAPSHOT_VERSION)
		return hb_fail(err, ENOTSUP,
			       "%s: its host snapshot has format %" PRId64
			       " and this hbtrace reads up to %d; upgrade hbtrace",
			       path, version, HB_SNAPSHOT_VERSION);
	if (size <= 0 || size > footer_offset)
		return hb_fail(err, EBADMSG, "%s: byte %" PRId64 ": the snapshot's size is wrong",
			       path, footer_offset);
	*start = footer_offset - size;
	return 0;
}

int hb_snapshot_read_trailer(const char *path, struct hb_snapshot **out, struct hb_error *err)
{
	struct hb_input in;
	struct hb_json json;
	int64_t start;

	*out = NULL;
	HB_TRY(locate(path, &start, err));
	if (start == HB_UNKNOWN)
		return 0;
	HB_TRY(hb_input_open(&in, path, start, err));
	hb_json_start(&json, &in, err);

	struct hb_snapshot *snapshot = hb_snapshot_new();
	int status = -ENOMEM;
	if (snapshot && hb_json_next(&json) == HB_JSON_OBJECT)
		status = read_fields(&json, &snapshot->strings, snapshot_fields, (char *)snapshot);
	else if (snapshot)
		status = hb_fail(err, EBADMSG, "%s: byte %" PRId64 ": expected the host snapshot",
				 path, start);
	hb_input_close(&in);
	if (status < 0)
		hb_snapshot_free(snapshot);
	else
		*out = snapshot;
	return status;
}
