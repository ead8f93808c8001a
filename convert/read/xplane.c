#include "convert/read/xplane.h"
#include "convert/read/xplane_wire.h"
#include "core/file.h"
#include "core/map.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_COMPLAINTS 8
#define RELEASE_STEP_BYTES (8 << 20)

/* The fields of xplane.proto that we read. */
enum {
	SPACE_PLANE = HB_WIRE_TAG(1, BYTES),
	SPACE_ERROR = HB_WIRE_TAG(2, BYTES),
	SPACE_WARNING = HB_WIRE_TAG(3, BYTES),
	SPACE_HOST_NAME = HB_WIRE_TAG(4, BYTES),

	PLANE_ID = HB_WIRE_TAG(1, VARINT),
	PLANE_NAME = HB_WIRE_TAG(2, BYTES),
	PLANE_LINE = HB_WIRE_TAG(3, BYTES),
	PLANE_TYPE = HB_WIRE_TAG(4, BYTES),
	PLANE_KEY = HB_WIRE_TAG(5, BYTES),
	PLANE_STAT = HB_WIRE_TAG(6, BYTES),

	ENTRY_ID = HB_WIRE_TAG(1, VARINT),
	ENTRY_VALUE = HB_WIRE_TAG(2, BYTES),
	METADATA_NAME = HB_WIRE_TAG(2, BYTES),
	TYPE_DISPLAY_NAME = HB_WIRE_TAG(4, BYTES),
	TYPE_STAT = HB_WIRE_TAG(5, BYTES),

	LINE_ID = HB_WIRE_TAG(1, VARINT),
	LINE_NAME = HB_WIRE_TAG(2, BYTES),
	LINE_ORIGIN_NS = HB_WIRE_TAG(3, VARINT),
	LINE_EVENT = HB_WIRE_TAG(4, BYTES),
	LINE_DISPLAY_NAME = HB_WIRE_TAG(11, BYTES),

	EVENT_TYPE = HB_WIRE_TAG(1, VARINT),
	EVENT_OFFSET_PS = HB_WIRE_TAG(2, VARINT),
	EVENT_DURATION_PS = HB_WIRE_TAG(3, VARINT),
	EVENT_STAT = HB_WIRE_TAG(4, BYTES),
	EVENT_OCCURRENCES = HB_WIRE_TAG(5, VARINT),

	STAT_KEY = HB_WIRE_TAG(1, VARINT),
	STAT_REAL = HB_WIRE_TAG(2, FIXED64),
	STAT_UNSIGNED = HB_WIRE_TAG(3, VARINT),
	STAT_SIGNED = HB_WIRE_TAG(4, VARINT),
	STAT_TEXT = HB_WIRE_TAG(5, BYTES),
	STAT_BYTES = HB_WIRE_TAG(6, BYTES),
	STAT_REFERENCE = HB_WIRE_TAG(7, VARINT),
};

struct walker {
	const char *path;
	const struct hb_xplane_visitor *visitor;
	struct hb_warnings *warnings;
	char *file;
	size_t size;
	size_t kept_from; /* pages before this offset were given back */

	struct hb_xplane plane;
	struct hb_map key_by_id;
	struct hb_map type_by_id;
	HB_VEC(struct hb_xplane_stat) event_stats;

	size_t nr_whole_planes;
	size_t nr_complaints;
	size_t nr_damaged;
	size_t first_damage_offset;
};

static size_t offset_of(const struct walker *walker, struct hb_str part)
{
	return (size_t)(part.text - walker->file);
}

/* Keeps the resident part of the mapping small. A page that is needed again is just mapped again.
 */
static void release_before(struct walker *walker, struct hb_str rest)
{
	size_t offset = offset_of(walker, rest) / RELEASE_STEP_BYTES * RELEASE_STEP_BYTES;

	if (offset > walker->kept_from)
		madvise(walker->file + walker->kept_from, offset - walker->kept_from,
			MADV_DONTNEED);
	walker->kept_from = offset;
}

/* Turns -EBADMSG into a count. */
static int forgive(struct walker *walker, int status, struct hb_str where)
{
	if (status != -EBADMSG)
		return status;
	if (walker->nr_damaged++ == 0)
		walker->first_damage_offset = offset_of(walker, where);
	return 0;
}

/* Returns 1, or 0 for a stat with no value that we can use, or -EBADMSG. */
static int decode_stat(const struct walker *walker, struct hb_str message,
		       struct hb_xplane_stat *stat)
{
	struct hb_wire_field value = { 0 };
	uint64_t id = 0;

	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == STAT_KEY)
			id = field.bits;
		else if (field.tag >= STAT_REAL && field.tag <= STAT_REFERENCE)
			value = field;
	}
	if (message.len > 0)
		return -EBADMSG;

	*stat = (struct hb_xplane_stat){ hb_map_get(&walker->key_by_id, id), .bits = value.bits };
	if (value.tag == STAT_REAL) {
		stat->kind = HB_XPLANE_REAL;
	} else if (value.tag == STAT_SIGNED || value.tag == STAT_UNSIGNED) {
		stat->kind = value.tag == STAT_SIGNED ? HB_XPLANE_SIGNED : HB_XPLANE_UNSIGNED;
	} else if (value.tag == STAT_TEXT || value.tag == STAT_BYTES) {
		stat->kind = value.tag == STAT_TEXT ? HB_XPLANE_TEXT : HB_XPLANE_BYTES;
		stat->text = value.bytes;
	} else {
		/* A string that repeats is stored once, as the name of a key. */
		uint32_t key = hb_map_get(&walker->key_by_id, value.bits);

		if (value.tag != STAT_REFERENCE || key == HB_NONE)
			return 0;
		stat->kind = HB_XPLANE_TEXT;
		stat->text = walker->plane.keys.items[key];
	}
	return stat->key != HB_NONE;
}

#define APPEND_STAT(walker, stats, message)                          \
	({                                                           \
		struct hb_xplane_stat stat_;                         \
		int decoded_ = decode_stat(walker, message, &stat_); \
		decoded_ > 0 ? HB_PUSH(stats, stat_) : decoded_;     \
	})

static bool decode_entry(struct hb_str message, uint64_t *id, struct hb_str *value)
{
	*id = 0;
	*value = hb_str_of("");
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == ENTRY_ID)
			*id = field.bits;
		else if (field.tag == ENTRY_VALUE)
			*value = field.bytes;
	}
	return message.len == 0;
}

static int add_key(struct walker *walker, struct hb_str entry)
{
	struct hb_str name = hb_str_of("");
	struct hb_str message;
	uint64_t id;

	if (!decode_entry(entry, &id, &message))
		return -EBADMSG;
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == METADATA_NAME)
			name = field.bytes;
	}
	if (message.len > 0)
		return -EBADMSG;
	HB_TRY(hb_map_put(&walker->key_by_id, id, (uint32_t)walker->plane.keys.nr));
	return HB_PUSH(&walker->plane.keys, name);
}

static int add_type(struct walker *walker, struct hb_str entry)
{
	struct hb_xplane *plane = &walker->plane;
	struct hb_xplane_type type = { 0, hb_str_of(""), hb_str_of(""), plane->type_stats.nr, 0 };
	struct hb_str message;

	if (!decode_entry(entry, &type.id, &message))
		return -EBADMSG;
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == METADATA_NAME)
			type.name = field.bytes;
		else if (field.tag == TYPE_DISPLAY_NAME)
			type.display_name = field.bytes;
		else if (field.tag == TYPE_STAT)
			HB_TRY(APPEND_STAT(walker, &plane->type_stats, field.bytes));
	}
	if (message.len > 0)
		return -EBADMSG;
	type.nr_stats = plane->type_stats.nr - type.first_stat;
	HB_TRY(hb_map_put(&walker->type_by_id, type.id, (uint32_t)plane->types.nr));
	return HB_PUSH(&plane->types, type);
}

static int add_plane_stat(struct walker *walker, struct hb_str message)
{
	return APPEND_STAT(walker, &walker->plane.stats, message);
}

static int walk_fields(struct walker *walker, struct hb_str message, uint64_t tag,
		       int (*visit)(struct walker *walker, struct hb_str message))
{
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == tag)
			HB_TRY(forgive(walker, visit(walker, field.bytes), field.bytes));
		release_before(walker, message);
	}
	return 0;
}

static int walk_event(struct walker *walker, struct hb_str message)
{
	struct hb_xplane_event event = { 0 };
	uint64_t type_id = 0;

	walker->event_stats.nr = 0;
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == EVENT_TYPE)
			type_id = field.bits;
		else if (field.tag == EVENT_OFFSET_PS)
			event.offset_ps = (int64_t)field.bits;
		else if (field.tag == EVENT_DURATION_PS)
			event.duration_ps = (int64_t)field.bits;
		else if (field.tag == EVENT_STAT)
			HB_TRY(APPEND_STAT(walker, &walker->event_stats, field.bytes));
		else if (field.tag == EVENT_OCCURRENCES)
			return 0; /* a total, which has no place in time */
	}
	event.type = hb_map_get(&walker->type_by_id, type_id);
	event.stats = walker->event_stats.items;
	event.nr_stats = walker->event_stats.nr;
	if (message.len > 0 || event.type == HB_NONE || event.duration_ps < 0 ||
	    event.offset_ps > INT64_MAX - event.duration_ps)
		return -EBADMSG;
	return walker->visitor->on_event(walker->visitor->self, &event);
}

static int walk_line(struct walker *walker, struct hb_str message)
{
	struct hb_xplane_line line = { .name = hb_str_of("") };
	struct hb_str rest = message;

	for (struct hb_wire_field field; hb_wire_next(&rest, &field);) {
		if (field.tag == LINE_ID)
			line.id = field.bits;
		else if (field.tag == LINE_NAME ||
			 (field.tag == LINE_DISPLAY_NAME && !line.name.len))
			line.name = field.bytes;
		else if (field.tag == LINE_ORIGIN_NS)
			line.origin_ns = (int64_t)field.bits;
		release_before(walker, rest);
	}
	if (line.origin_ns < -HB_MAX_TIME_NS || line.origin_ns > HB_MAX_TIME_NS)
		return -EBADMSG;

	int status = walker->visitor->on_line(walker->visitor->self, &line);
	if (status <= 0)
		return status;
	HB_TRY(walk_fields(walker, message, LINE_EVENT, walk_event));
	return forgive(walker, rest.len > 0 ? -EBADMSG : 0, rest);
}

/* The name, of a plane that may be cut. */
static struct hb_str name_of_plane(struct hb_str message)
{
	for (struct hb_wire_field field; hb_wire_next(&message, &field);) {
		if (field.tag == PLANE_NAME)
			return field.bytes;
	}
	return hb_str_of("");
}

static struct hb_label describe_plane(struct hb_str message)
{
	struct hb_str name = name_of_plane(message);
	struct hb_label label = { "a plane" };

	if (name.len > 0)
		snprintf(label.text, sizeof(label.text), "the plane '%.*s'",
			 (int)hb_min((int64_t)name.len, 64), name.text);
	return label;
}

static int walk_plane(struct walker *walker, struct hb_str message)
{
	struct hb_xplane *plane = &walker->plane;
	struct hb_str rest = message;

	for (struct hb_wire_field field; hb_wire_next(&rest, &field);)
		release_before(walker, rest);
	/* The names of its events come last, so nothing before the damage can be used. */
	if (rest.len > 0) {
		hb_warn_incomplete(walker->warnings,
				   "%s: byte %zu: %s is damaged, and was left out", walker->path,
				   offset_of(walker, rest), describe_plane(message).text);
		return 0;
	}
	walker->nr_whole_planes++;
	plane->name = name_of_plane(message);
	plane->keys.nr = plane->types.nr = plane->type_stats.nr = plane->stats.nr = 0;
	hb_map_free(&walker->key_by_id);
	hb_map_free(&walker->type_by_id);
	HB_TRY(walk_fields(walker, message, PLANE_KEY, add_key));
	HB_TRY(walk_fields(walker, message, PLANE_TYPE, add_type));
	HB_TRY(walk_fields(walker, message, PLANE_STAT, add_plane_stat));

	int status = walker->visitor->on_plane(walker->visitor->self, plane);
	return status <= 0 ? status : walk_fields(walker, message, PLANE_LINE, walk_line);
}

static int report_end(struct walker *walker, struct hb_str rest, const struct hb_wire_field *last,
		      struct hb_error *err)
{
	static const char remedy[] = "copy it again, as a binary file";
	bool is_cut = last->tag == SPACE_PLANE && last->bits > last->bytes.len;
	char problem[256] = "is damaged throughout";

	if (is_cut)
		snprintf(problem, sizeof(problem), "is cut short at byte %zu, inside %s",
			 walker->size, describe_plane(last->bytes).text);
	else if (rest.len > 0)
		snprintf(problem, sizeof(problem), "is cut or damaged at byte %zu",
			 offset_of(walker, rest));
	if (walker->nr_whole_planes == 0)
		return hb_fail(err, EBADMSG, "%s: %s, and no plane of it is whole; %s",
			       walker->path, problem, remedy);
	if (rest.len > 0)
		hb_warn_incomplete(walker->warnings,
				   "%s: %s, so only its first %zu planes were read; %s",
				   walker->path, problem, walker->nr_whole_planes, remedy);
	if (walker->nr_damaged > 0)
		hb_warn_incomplete(
			walker->warnings,
			"%s: damaged events or lines were skipped (%zu in all, the first at byte "
			"%zu). A device looks idle where its own are missing; %s",
			walker->path, walker->nr_damaged, walker->first_damage_offset, remedy);
	return 0;
}

static int walk_space(struct walker *walker, struct hb_error *err)
{
	const struct hb_xplane_visitor *visitor = walker->visitor;
	struct hb_str rest = { walker->file, walker->size };
	struct hb_wire_field field;

	while (hb_wire_next(&rest, &field)) {
		if (field.tag == SPACE_PLANE)
			HB_TRY(walk_plane(walker, field.bytes));
		else if (field.tag == SPACE_HOST_NAME && visitor->on_host_name)
			HB_TRY(visitor->on_host_name(visitor->self, field.bytes));
		else if ((field.tag == SPACE_ERROR || field.tag == SPACE_WARNING) &&
			 walker->nr_complaints++ < MAX_COMPLAINTS)
			hb_warn(walker->warnings, "%s: the profiler reported: %.*s", walker->path,
				(int)hb_min((int64_t)field.bytes.len, 400), field.bytes.text);
	}
	return report_end(walker, rest, &field, err);
}

static int map_file(struct walker *walker, struct hb_error *err)
{
	struct stat info;
	bool is_empty = false;
	int fd;

	HB_TRY(hb_file_open_unpacked(walker->path, &fd, err));
	walker->file = MAP_FAILED;
	if (fstat(fd, &info) == 0) {
		is_empty = S_ISREG(info.st_mode) && info.st_size == 0;
		walker->size = (size_t)info.st_size;
		walker->file = mmap(NULL, walker->size, PROT_READ, MAP_PRIVATE, fd, 0);
	}

	int problem = errno;
	close(fd);
	if (is_empty)
		return hb_fail(err, ENODATA,
			       "%s: is empty; copy it again, or profile again if its disk was full",
			       walker->path);
	if (walker->file == MAP_FAILED)
		return hb_fail(err, problem, "%s: cannot map it: %s; copy it to a local disk",
			       walker->path, strerror(problem));
	return 0;
}

int hb_xplane_walk(const char *path, const struct hb_xplane_visitor *visitor,
		   struct hb_warnings *warnings, struct hb_error *err)
{
	struct walker walker = { .path = path, .visitor = visitor, .warnings = warnings };

	HB_TRY(map_file(&walker, err));

	int status = walk_space(&walker, err);
	munmap(walker.file, walker.size);
	free(walker.plane.keys.items);
	free(walker.plane.types.items);
	free(walker.plane.type_stats.items);
	free(walker.plane.stats.items);
	free(walker.event_stats.items);
	hb_map_free(&walker.key_by_id);
	hb_map_free(&walker.type_by_id);
	return status;
}

bool hb_xplane_recognise(struct hb_str head)
{
	/* A plane's tag is a line feed, which text can start with too, but not a name's tag. */
	struct hb_wire_field plane;
	struct hb_wire_field field;

	hb_wire_next(&head, &plane);
	if (plane.tag != SPACE_PLANE || !hb_wire_next(&plane.bytes, &field))
		return false;
	if (field.tag == PLANE_ID && !hb_wire_next(&plane.bytes, &field))
		return false;
	if (field.tag != PLANE_NAME)
		return false;
	for (size_t i = 0; i < field.bytes.len; i++) {
		if ((unsigned char)field.bytes.text[i] < ' ')
			return false;
	}
	return field.bytes.len > 0;
}
