#include "convert/read/pid_mapping.h"
#include "convert/read/directory.h"
#include "core/head.h"
#include "core/json_reader.h"

#include <inttypes.h>
#include <stdio.h>

#define BLANKS " \t\r\n"

static const char layout[] = "it should look like {\"4321\": {\"NSpid\": \"37\", \"Tgid\": "
			     "\"4321\"}}, as 'trace_record.py --NSpid' writes it";

/* Passes over blanks and then @mark. Returns NULL if that is not there, or @at is NULL. */
static const char *after(const char *at, char mark)
{
	if (at)
		at += strspn(at, BLANKS);
	return at && *at == mark ? at + 1 : NULL;
}

bool hb_pid_mapping_recognise(const char *head)
{
	const char *key = after(after(head, '{'), '"');
	size_t nr_digits = key ? hb_digits_at(key).len : 0;

	return nr_digits > 0 && after(after(after(key + nr_digits, '"'), ':'), '{') &&
	       strstr(key, "\"NSpid\"");
}

static bool parse_id(struct hb_str text, int32_t *id)
{
	int64_t number;

	if (!hb_parse_integer(text, &number) || number <= 0 || number > INT32_MAX)
		return false;
	*id = (int32_t)number;
	return true;
}

/* Returns false for a damaged entry. That of a process that vanished is empty: ns_tid stays 0. */
static bool read_entry(struct hb_json *json, struct hb_mapped_id *id)
{
	bool is_sound = parse_id(hb_json_text(json), &id->tid);
	enum hb_json_token first = hb_json_next(json);

	if (first != HB_JSON_OBJECT) {
		hb_json_skip(json, first);
		return false;
	}
	while (hb_json_next(json) == HB_JSON_KEY) {
		struct hb_str key = hb_json_text(json);
		int32_t *field = hb_str_is(key, "NSpid")  ? &id->ns_tid
				 : hb_str_is(key, "Tgid") ? &id->pid
							  : NULL;
		struct hb_str value;

		if (!hb_json_scalar(json, &value) || !field)
			continue;
		/* Outside containers NSpid is "". */
		if (value.len == 0)
			*field = id->tid;
		else
			is_sound = parse_id(value, field) && is_sound;
	}
	return is_sound;
}

static int read_entries(struct hb_pid_mapping *mapping, struct hb_input *in,
			struct hb_warnings *warnings, struct hb_error *err)
{
	int64_t nr_damaged = 0;
	int64_t first_damage = 0;
	struct hb_json json;

	hb_json_start(&json, in, err);
	for (bool is_object = hb_json_next(&json) == HB_JSON_OBJECT;
	     is_object && hb_json_next(&json) == HB_JSON_KEY;) {
		int64_t offset = hb_input_offset(in);
		struct hb_mapped_id id = { 0 };

		if (!read_entry(&json, &id)) {
			if (nr_damaged++ == 0)
				first_damage = offset;
		} else if (id.ns_tid) {
			HB_TRY(hb_map_put(&mapping->id_by_tid, (uint32_t)id.tid,
					  (uint32_t)mapping->ids.nr));
			HB_TRY(HB_PUSH(&mapping->ids, id));
		}
	}
	if (json.status == -EBADMSG || json.status == -ENODATA)
		return hb_fail(err, EINVAL, "%s: is %s at byte %" PRId64 "; %s", in->path,
			       json.status == -ENODATA ? "cut short" : "not JSON",
			       hb_input_offset(in), layout);
	HB_TRY(json.status);
	if (mapping->ids.nr == 0)
		return hb_fail(err, EINVAL, "%s: maps no id; %s", in->path, layout);
	if (nr_damaged > 0)
		hb_warn(warnings,
			"%s: entries that are not ids were skipped (%" PRId64
			" in all, the first at byte %" PRId64 ")",
			in->path, nr_damaged, first_damage);
	return 0;
}

static int read_file(struct hb_pid_mapping *mapping, const char *path, struct hb_warnings *warnings,
		     struct hb_error *err)
{
	struct hb_input in;

	HB_TRY(hb_input_open(&in, path, 0, err));

	int status = read_entries(mapping, &in, warnings, err);
	hb_input_close(&in);
	return status;
}

char *hb_pid_mapping_beside(const char *trace_path)
{
	int directory_len = (int)(hb_base_name(trace_path) - trace_path);
	char *path;

	return asprintf(&path, "%.*spid_mapping.json", directory_len, trace_path) < 0 ? NULL : path;
}

static int read_file_beside(struct hb_pid_mapping *mapping, const struct hb_trace *trace,
			    struct hb_warnings *warnings)
{
	struct hb_error why;

	if (trace->snapshot && trace->snapshot->has_host_ids)
		return 0;

	char *path = hb_pid_mapping_beside(trace->path);
	if (!path)
		return -ENOMEM;

	int status = hb_is_plain_file(path) ? read_file(mapping, path, warnings, &why) : 0;
	free(path);
	if (status == 0 || status == -ENOMEM)
		return status;
	hb_pid_mapping_free(mapping);
	hb_warn(warnings, "%s. Going on without it", why.message);
	return 0;
}

int hb_pid_mapping_load(struct hb_pid_mapping *mapping, const char *path, struct hb_trace *trace,
			struct hb_warnings *warnings, struct hb_error *err)
{
	HB_TRY(path ? read_file(mapping, path, warnings, err)
		    : read_file_beside(mapping, trace, warnings));
	HB_EACH(id, &mapping->ids) {
		if (id->pid)
			HB_TRY(hb_map_put(&trace->pid_by_tid, (uint32_t)id->tid,
					  (uint32_t)id->pid));
	}
	return 0;
}

static int32_t ns_id_of(const struct hb_pid_mapping *mapping, int32_t tid)
{
	uint32_t index = hb_map_get(&mapping->id_by_tid, (uint32_t)tid);

	return index == HB_NONE ? 0 : mapping->ids.items[index].ns_tid;
}

void hb_pid_mapping_apply(const struct hb_pid_mapping *mapping, struct hb_trace *trace)
{
	HB_EACH(thread, &trace->threads) {
		/* The map is from before the recording, so it is not about a tid's later lives. */
		if (thread->ns_tid || thread->earlier_life != HB_NONE)
			continue;
		thread->ns_tid = ns_id_of(mapping, thread->tid);
		if (thread->ns_tid)
			thread->ns_pid = ns_id_of(mapping, thread->pid);
	}
}

void hb_pid_mapping_free(struct hb_pid_mapping *mapping)
{
	HB_VEC_FREE(&mapping->ids);
	hb_map_free(&mapping->id_by_tid);
}
