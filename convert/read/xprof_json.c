/* Takes the events of a *.trace.json.gz into an import. A pid is a plane, and a tid a line. */
#include "convert/read/chrome_event.h"
#include "convert/read/xprof_import.h"

enum number {
	STEP,
	CORRELATION_ID,
	RUN_ID,
	DEVICE_ORDINAL,
};

static const char *const number_args[] = { "step_num", "correlation_id", "run_id", "device_ordinal",
					   NULL };
static const char *const text_args[] = {
	"name", "hlo_category", "_ipl_stage_cat", "memcpy_details", "Memset_details", "long_name",
	NULL
};

/* XProf keeps the earliest events up to one of these counts, by its version, and says nothing. */
static const size_t event_caps[] = { 1000000, 5000000 };

struct reader {
	struct hb_xprof_import *import;
	struct hb_error *err;
	HB_VEC(int64_t) pids; /* by row */
	struct hb_map row_by_key;
	struct hb_map plane_by_pid;
	struct hb_map hint_by_category;
	hb_name category_key;
	hb_name loader_key;
	hb_name copy_keys[2];
	hb_name text_key;
	struct hb_map op_by_text; /* one more than hb_xprof_source.text */
};

static int find_row(struct reader *reader, const struct hb_chrome_event *event, uint32_t *row)
{
	uint64_t key = hb_hash_u64((uint64_t)event->pid) + (uint64_t)event->tid;

	if (event->tid == HB_UNKNOWN)
		return -EBADMSG;
	*row = hb_map_get(&reader->row_by_key, key);
	if (*row != HB_NONE)
		return 0;
	*row = (uint32_t)reader->import->rows.nr;
	HB_TRY(hb_map_put(&reader->row_by_key, key, *row));
	HB_TRY(HB_PUSH(&reader->pids, event->pid));
	return hb_xprof_add_row(reader->import, (struct hb_xprof_row){ .id = event->tid },
				reader->err);
}

static int add_name(struct reader *reader, const struct hb_chrome_event *event)
{
	struct hb_names *names = &reader->import->profile->names;
	const char *text = hb_chrome_arg(names, event, "name");
	const char *what = hb_names_text(names, event->name);
	hb_name name;
	uint32_t row;

	if (!text)
		return 0;
	HB_TRY(hb_names_add(names, text, &name));
	if (strcmp(what, "process_name") == 0)
		return hb_map_put(&reader->plane_by_pid, (uint64_t)event->pid, name);
	if (strcmp(what, "thread_name") == 0) {
		HB_TRY(find_row(reader, event, &row));
		reader->import->rows.items[row].name = name;
	}
	return 0;
}

static int find_hint(struct reader *reader, const struct hb_chrome_event *event,
		     enum hb_span_kind *hint)
{
	HB_EACH(arg, &event->args) {
		if (arg->key == reader->loader_key)
			*hint = HB_SPAN_LOADER;
		if (arg->key == reader->copy_keys[0] || arg->key == reader->copy_keys[1])
			*hint = HB_SPAN_COPY;
		if (arg->key != reader->category_key)
			continue;
		if (hb_map_get(&reader->hint_by_category, arg->value) == HB_NONE)
			HB_TRY(hb_map_put(
				&reader->hint_by_category, arg->value,
				hb_xprof_task_kind(hb_xprof_text(reader->import, arg->value))));
		*hint = hb_map_get(&reader->hint_by_category, arg->value);
	}
	return 0;
}

static int find_source(struct reader *reader, const struct hb_chrome_event *event,
		       struct hb_xprof_source *source)
{
	*source = HB_XPROF_NO_SOURCE;
	HB_EACH(arg, &event->args) {
		if (arg->key != reader->text_key)
			continue;
		if (hb_map_get(&reader->op_by_text, arg->value) == HB_NONE) {
			HB_TRY(hb_xprof_add_hlo_text(
				reader->import,
				hb_str_of(hb_xprof_text(reader->import, arg->value)),
				&source->text));
			HB_TRY(hb_map_put(&reader->op_by_text, arg->value, source->text + 1));
		}
		source->text = hb_map_get(&reader->op_by_text, arg->value) - 1;
	}
	return 0;
}

static int add_span(struct reader *reader, const struct hb_chrome_event *source)
{
	struct hb_range range;

	if (!hb_chrome_range(source, &range))
		return -EBADMSG;

	struct hb_xprof_event event = {
		.name = source->name,
		.range = range,
		.step = source->numbers[STEP],
		.args = HB_NONE,
		.ties = { .produces = HB_UNKNOWN,
			  .consumes = HB_UNKNOWN,
			  .correlation_id = source->numbers[CORRELATION_ID],
			  .run_id = source->numbers[RUN_ID],
			  .device_ordinal = source->numbers[DEVICE_ORDINAL] },
	};
	HB_TRY(find_row(reader, source, &event.row));
	HB_TRY(find_hint(reader, source, &event.hint));
	HB_TRY(find_source(reader, source, &event.source));
	if (reader->import->for_drawing)
		HB_TRY(hb_chrome_keep_args(reader->import->profile, source, &event.args));
	return hb_xprof_add_event(reader->import, &event);
}

static int on_event(void *self, const struct hb_chrome_event *event)
{
	if (event->phase != 'M' && event->phase != 'X')
		return 0;
	if (event->pid == HB_UNKNOWN)
		return -EBADMSG;
	return event->phase == 'M' ? add_name(self, event) : add_span(self, event);
}

static int read_file(struct reader *reader)
{
	struct hb_xprof_import *import = reader->import;
	struct hb_profile *profile = import->profile;
	hb_name *keys[] = { &reader->category_key, &reader->loader_key, &reader->copy_keys[0],
			    &reader->copy_keys[1], &reader->text_key };
	const struct hb_chrome_reader chrome = {
		.names = &profile->names,
		.warnings = import->warnings,
		.number_args = number_args,
		.text_args = text_args,
		.wants_all_args = import->for_drawing,
		.on_event = on_event,
		.self = reader,
	};

	import->is_json = true;
	for (size_t i = 0; i < HB_COUNT(keys); i++)
		HB_TRY(hb_names_add(&profile->names, text_args[i + 1], keys[i]));
	HB_TRY(hb_chrome_read(&chrome, profile->path, reader->err));
	for (size_t i = 0; i < reader->pids.nr; i++) {
		uint32_t plane = hb_map_get(&reader->plane_by_pid, (uint64_t)reader->pids.items[i]);

		import->rows.items[i].plane = plane == HB_NONE ? HB_NO_NAME : plane;
	}
	for (size_t i = 0; i < HB_COUNT(event_caps); i++) {
		if (profile->spans.nr == event_caps[i])
			hb_warn_incomplete(
				import->warnings,
				"%s: has %zu events, which is where XProf stops writing them, so "
				"the end of the run is missing; give its *.xplane.pb",
				profile->path, profile->spans.nr);
	}
	return 0;
}

int hb_xprof_import_json(struct hb_xprof_import *import, struct hb_error *err)
{
	struct reader reader = { .import = import, .err = err };
	int status = read_file(&reader);

	free(reader.pids.items);
	hb_map_free(&reader.row_by_key);
	hb_map_free(&reader.plane_by_pid);
	hb_map_free(&reader.hint_by_category);
	hb_map_free(&reader.op_by_text);
	return status;
}
