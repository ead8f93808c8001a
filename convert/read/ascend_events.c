/* Feeds the events of a JSON timeline to the import. */
#include "convert/read/ascend_import.h"
#include "convert/read/chrome_event.h"

#include <math.h>
#include <stdio.h>

enum number_arg {
	CONNECTION_ID,
	CORRELATION_ID,
	MODEL_ID,
	COLLECTIVE_MODEL_ID,
	COUNT,
	OWN_PLACE,
	PEER_PLACE,
	PART_BYTES,
};
static const char *const number_args[] = { "connection_id", "correlation_id", "Model Id",
					   "model id",	    "count",	      "src rank",
					   "dst rank",	    "size(Byte)",     NULL };
static const char *const text_args[] = { "Task Type", "name",	   "labels",
					 "data_type", "link type", NULL };

static int on_metadata(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	struct hb_names *names = &import->profile->names;
	const char *what = hb_names_text(names, event->name);
	bool is_label = strcmp(what, "process_labels") == 0;
	const char *text = hb_chrome_arg(names, event, is_label ? "labels" : "name");
	uint32_t index;
	hb_name value;

	if (!text || event->pid == HB_UNKNOWN)
		return 0;
	HB_TRY(hb_names_add(names, text, &value));
	if (strcmp(what, "thread_name") == 0) {
		HB_TRY(hb_ascend_find_row(import, event->pid, event->tid, &index));
		import->rows.items[index].name = value;
	} else if (is_label || strcmp(what, "process_name") == 0) {
		HB_TRY(hb_ascend_find_group(import, event->pid, &index));
		*(is_label ? &import->groups.items[index].label
			   : &import->groups.items[index].name) = value;
	}
	return 0;
}

/* For the span that was added last. */
static int note_collective(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	const struct hb_profile *profile = import->profile;
	const struct hb_span *span = HB_LAST(&profile->spans);

	if (event->numbers[COUNT] != HB_UNKNOWN)
		return hb_ascend_add_collective(import, event->numbers[COUNT],
						hb_chrome_arg(&profile->names, event, "data_type"));
	if (event->numbers[OWN_PLACE] == HB_UNKNOWN)
		return 0;

	const char *medium = hb_chrome_arg(&profile->names, event, "link type");
	return hb_ascend_add_part(import, hb_names_text(&profile->names, span->name),
				  (struct hb_ascend_part){
					  .range = { span->start_ns, span->end_ns },
					  .row = span->lane,
					  .plane = event->tid,
					  .own_place = event->numbers[OWN_PLACE],
					  .place = event->numbers[PEER_PLACE],
					  .bytes = event->numbers[PART_BYTES],
					  .medium = medium ? medium : "",
				  });
}

static int on_span(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	struct hb_profile *profile = import->profile;
	struct hb_range range;

	if (!hb_chrome_range(event, &range))
		return -EBADMSG;

	const struct hb_ascend_span span = {
		.pid = event->pid,
		.tid = event->tid,
		.range = range,
		.name = event->name,
		.category = hb_names_text(&profile->names, event->category),
		.task_type = hb_chrome_arg(&profile->names, event, "Task Type"),
		.connection_id = event->numbers[CONNECTION_ID],
		.correlation_id = event->numbers[CORRELATION_ID],
		.model_id = hb_max(event->numbers[MODEL_ID], event->numbers[COLLECTIVE_MODEL_ID]),
	};
	HB_TRY(hb_ascend_add_span(import, &span));
	HB_TRY(note_collective(import, event));
	if (import->for_drawing && event->args.nr > 0)
		return hb_chrome_keep_args(profile, event, &HB_LAST(&profile->spans)->args);
	return 0;
}

static enum hb_ascend_flow_kind flow_kind(const char *category)
{
	if (strcmp(category, "HostToDevice") == 0)
		return HB_ASCEND_FLOW_LAUNCH;
	if (strcmp(category, "async_task_queue") == 0)
		return HB_ASCEND_FLOW_QUEUE;
	return strcmp(category, "async_mindspore") == 0 ? HB_ASCEND_FLOW_PIPELINE
							: HB_ASCEND_FLOW_OTHER;
}

/* MindSpore marks a hand-over to the next thread of its pipeline with only a flow. */
static int add_hand_over(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	struct hb_ascend_span span = {
		.pid = event->pid,
		.tid = event->tid,
		.range = { event->time_ns, event->time_ns },
		.category = "enqueue",
		.correlation_id = HB_UNKNOWN,
		.model_id = HB_UNKNOWN,
	};

	HB_TRY(hb_names_intern(&import->profile->names, "Enqueue", sizeof("Enqueue"), &span.name));
	return hb_ascend_add_span(import, &span);
}

static int on_flow_end(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	struct hb_ascend_flow_end end = {
		.key = event->id + hb_hash_u64(event->category),
		.time_ns = event->time_ns,
		.kind = flow_kind(hb_names_text(&import->profile->names, event->category)),
		.is_start = event->phase == 's',
	};

	if (event->time_ns == HB_UNKNOWN || !event->has_id)
		return -EBADMSG;
	if (end.kind == HB_ASCEND_FLOW_OTHER && !import->for_drawing)
		return 0;
	HB_TRY(hb_ascend_find_row(import, event->pid, event->tid, &end.row));
	if (end.kind == HB_ASCEND_FLOW_PIPELINE && end.is_start)
		HB_TRY(add_hand_over(import, event));
	return HB_PUSH(&import->flow_ends, end);
}

/* Each argument is a series, except acc_id, which says whose series they are. */
static int on_counter(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	const struct hb_names *names = &import->profile->names;
	const char *name = hb_names_text(names, event->name);
	const char *unit_id = hb_chrome_arg(names, event, "acc_id");
	uint32_t group;

	if (event->time_ns == HB_UNKNOWN || event->pid == HB_UNKNOWN)
		return -EBADMSG;
	HB_TRY(hb_ascend_find_group(import, event->pid, &group));
	HB_EACH(arg, &event->args) {
		const char *key = hb_names_text(names, arg->key);
		const char *text = hb_names_text(names, arg->value);
		bool adds_nothing = !strcmp(key, "value") || !strcmp(key, name);
		char series[256];
		char *end;
		double value = strtod(text, &end);

		if (end == text || *end || !isfinite(value) || !strcmp(key, "acc_id"))
			continue;
		snprintf(series, sizeof(series), "%s%s%s%s%s", name, unit_id ? " " : "",
			 unit_id ? unit_id : "", adds_nothing ? "" : " ", adds_nothing ? "" : key);
		HB_TRY(hb_profile_add_sample(
			import->profile, &import->counter_by_key, group, series,
			(struct hb_counter_sample){ event->time_ns, value, HB_NONE }));
	}
	return 0;
}

static int on_event(void *self, const struct hb_chrome_event *event)
{
	struct hb_ascend_import *import = self;

	switch (event->phase) {
	case 'X':
		return on_span(import, event);
	case 'M':
		return on_metadata(import, event);
	case 's':
	case 'f':
		return on_flow_end(import, event);
	case 'C':
		return on_counter(import, event);
	default:
		return event->phase ? 0 : -EBADMSG;
	}
}

int hb_ascend_read_events(struct hb_ascend_import *import, const char *path,
			  struct hb_warnings *warnings, struct hb_error *err)
{
	const struct hb_chrome_reader reader = {
		.names = &import->profile->names,
		.warnings = warnings,
		.number_args = number_args,
		.text_args = text_args,
		.wants_all_args = import->for_drawing,
		.ignored_phases = import->for_drawing ? "" : "C",
		.on_event = on_event,
		.self = import,
	};

	return hb_chrome_read(&reader, path, err);
}
