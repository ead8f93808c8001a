/* Collects a timeline's events, and tells from Ascend's names what each span is. */
#include "convert/read/ascend_import.h"
#include "core/text.h"

#include <math.h>
#include <stdio.h>

#define NO_MODEL UINT32_MAX

enum number_arg {
	CONNECTION_ID,
	CORRELATION_ID,
	MODEL_ID
};
static const char *const number_args[] = { "connection_id", "correlation_id", "Model Id", NULL };
static const char *const text_args[] = { "Task Type", "name", "labels", NULL };

struct rule {
	const char *prefix;
	enum hb_span_kind kind;
};

/* Tasks that are named after their type, not after an operator. */
static const struct rule task_names[] = {
	{ "MEMCPY_ASYNC", HB_SPAN_COPY },
	{ "PCIE_DMA_SQE", HB_SPAN_COPY },
	{ "SDMA_SQE", HB_SPAN_COPY },
	{ "EVENT_WAIT", HB_SPAN_EVENT_WAIT },
	{ "STREAM_WAIT_EVENT", HB_SPAN_EVENT_WAIT },
	{ "EVENT_RECORD", HB_SPAN_EVENT_RECORD },
	{ "EVENT_", HB_SPAN_CONTROL },
	{ "NOTIFY_", HB_SPAN_CONTROL },
	{ "MODEL_", HB_SPAN_CONTROL },
	{ "PROFILING_", HB_SPAN_CONTROL },
	{ "PLACE_HOLDER_SQE", HB_SPAN_CONTROL },
	{ "REDUCE_ASYNC", HB_SPAN_CONTROL },
	{ "TASK_TIMEOUT_SET", HB_SPAN_CONTROL },
	{ NULL, HB_SPAN_OTHER },
};

static const char *const compute_types[] = {
	"AI_CORE",	"AI_VECTOR_CORE", "AI_CPU",	    "MIX_AIV",
	"MIX_AIC",	"DSA_SQE",	  "KERNEL_AICORE",  "KERNEL_AIVEC",
	"KERNEL_AICPU", "KERNEL_MIX_AIC", "KERNEL_MIX_AIV", "Other",
};

static const struct rule host_names[] = {
	{ "ProfilerStep#", HB_SPAN_STEP },
	{ "enumerate(DataLoader)#", HB_SPAN_LOADER },
	{ "AscendCL@aclrtSynchronize", HB_SPAN_SYNC },
	{ "AscendCL@", HB_SPAN_API },
	{ "Node@", HB_SPAN_API },
	{ "Runtime@", HB_SPAN_API },
	{ NULL, HB_SPAN_OTHER },
};

static const struct rule categories[] = {
	{ "cpu_op", HB_SPAN_OP },	{ "python_function", HB_SPAN_FUNCTION },
	{ "enqueue", HB_SPAN_ENQUEUE }, { "dequeue", HB_SPAN_DEQUEUE },
	{ NULL, HB_SPAN_OTHER },
};

static enum hb_span_kind match(const struct rule *rules, const char *text)
{
	while (rules->prefix && !(*rules->prefix == *text && hb_starts_with(text, rules->prefix)))
		rules++;
	return rules->kind;
}

/* The type alone misleads: a copy can be typed "Other", like the kernels around it. */
static enum hb_span_kind classify_task(const char *name, const char *type)
{
	enum hb_span_kind kind = match(task_names, name);

	if (kind != HB_SPAN_OTHER)
		return kind;
	/* These kernels carry a collective, which counts through its own span. */
	if (!strcmp(name, type) || hb_ends_with(name, "AicpuKernel") ||
	    hb_ends_with(name, "AivKernel"))
		return HB_SPAN_CONTROL;
	for (size_t i = 0; i < HB_COUNT(compute_types); i++) {
		if (strcmp(type, compute_types[i]) == 0)
			return HB_SPAN_COMPUTE;
	}
	return HB_SPAN_CONTROL;
}

static enum hb_span_kind classify_host_span(const char *name, const char *category)
{
	enum hb_span_kind kind = match(host_names, name);

	if (kind == HB_SPAN_API && strcmp(name, "AscendCL@aclrtMemcpy") == 0)
		return HB_SPAN_BLOCKING_COPY;
	return kind != HB_SPAN_OTHER ? kind : match(categories, category);
}

static int find_group(struct hb_ascend_import *import, int64_t pid, uint32_t *out)
{
	*out = hb_map_get(&import->group_by_pid, (uint64_t)pid);
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)import->groups.nr;
	HB_TRY(HB_PUSH(&import->groups, (struct hb_ascend_group){ .pid = pid }));
	return hb_map_put(&import->group_by_pid, (uint64_t)pid, *out);
}

static int find_row(struct hb_ascend_import *import, const struct hb_chrome_event *event,
		    uint32_t *out)
{
	uint32_t group;

	if (event->pid == HB_UNKNOWN || event->tid < 0 || event->tid > UINT32_MAX)
		return -EBADMSG;
	HB_TRY(find_group(import, event->pid, &group));

	uint64_t key = (uint64_t)group << 32 | (uint64_t)event->tid;
	*out = hb_map_get(&import->row_by_key, key);
	if (*out != HB_NONE)
		return 0;
	if (import->rows.nr >= HB_MAX_LANES)
		return -EBADMSG;
	*out = (uint32_t)import->rows.nr;
	HB_TRY(HB_PUSH(&import->rows, (struct hb_ascend_row){ .group = group, .tid = event->tid }));
	return hb_map_put(&import->row_by_key, key, *out);
}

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
	HB_TRY(hb_names_intern(names, text, strlen(text), &value));
	if (strcmp(what, "thread_name") == 0) {
		HB_TRY(find_row(import, event, &index));
		import->rows.items[index].name = value;
	} else if (is_label || strcmp(what, "process_name") == 0) {
		HB_TRY(find_group(import, event->pid, &index));
		*(is_label ? &import->groups.items[index].label
			   : &import->groups.items[index].name) = value;
	}
	return 0;
}

static int keep_args(struct hb_profile *profile, const struct hb_chrome_event *event, uint32_t *out)
{
	*out = (uint32_t)profile->args.nr;
	HB_EACH(arg, &event->args)
		HB_TRY(HB_PUSH(&profile->args, *arg));
	return HB_PUSH(&profile->args, (struct hb_arg){ HB_NO_NAME, HB_NO_NAME });
}

static int on_span(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	struct hb_profile *profile = import->profile;
	const char *name = hb_names_text(&profile->names, event->name);
	const char *type = hb_chrome_arg(&profile->names, event, "Task Type");
	uint32_t row;

	if (event->time_ns == HB_UNKNOWN || event->duration_ns == HB_UNKNOWN ||
	    event->time_ns + event->duration_ns > HB_MAX_TIME_NS)
		return -EBADMSG;
	HB_TRY(find_row(import, event, &row));

	enum hb_span_kind kind =
		type ? classify_task(name, type)
		     : classify_host_span(name, hb_names_text(&profile->names, event->category));
	bool is_queued = kind == HB_SPAN_ENQUEUE || kind == HB_SPAN_DEQUEUE;
	int64_t id = event->numbers[is_queued ? CORRELATION_ID : CONNECTION_ID];
	struct hb_span span = {
		.start_ns = event->time_ns,
		.end_ns = event->time_ns + event->duration_ns,
		.name = event->name,
		.lane = row,
		.in_graph = event->numbers[MODEL_ID] >= 0 && event->numbers[MODEL_ID] < NO_MODEL,
		.kind = kind,
		.link = id >= 0 && id < HB_NONE ? (uint32_t)id : HB_NONE,
		.args = HB_NONE,
	};

	import->rows.items[row].has_tasks |= type != NULL;
	import->rows.items[row].has_host_spans |= !type && kind != HB_SPAN_OTHER;
	if (import->for_drawing && event->args.nr > 0)
		HB_TRY(keep_args(profile, event, &span.args));
	return HB_PUSH(&profile->spans, span);
}

static int on_flow_end(struct hb_ascend_import *import, const struct hb_chrome_event *event)
{
	const char *category = hb_names_text(&import->profile->names, event->category);
	struct hb_ascend_flow_end end = {
		.key = event->id ^ hb_hash_u64(event->category),
		.time_ns = event->time_ns,
		.kind = !strcmp(category, "HostToDevice")	? HB_ASCEND_FLOW_LAUNCH
			: !strcmp(category, "async_task_queue") ? HB_ASCEND_FLOW_QUEUE
								: HB_ASCEND_FLOW_OTHER,
		.is_start = event->phase == 's',
	};

	if (event->time_ns == HB_UNKNOWN || !event->has_id)
		return -EBADMSG;
	if (end.kind == HB_ASCEND_FLOW_OTHER && !import->for_drawing)
		return 0;
	HB_TRY(find_row(import, event, &end.row));
	return HB_PUSH(&import->flow_ends, end);
}

static int add_sample(struct hb_ascend_import *import, uint32_t group, const char *name,
		      struct hb_counter_sample sample)
{
	struct hb_profile *profile = import->profile;
	struct hb_counter counter = { .device = group };

	HB_TRY(hb_names_intern(&profile->names, name, strlen(name), &counter.name));

	uint64_t key = (uint64_t)group << 32 | counter.name;
	sample.counter = hb_map_get(&import->counter_by_key, key);
	if (sample.counter == HB_NONE) {
		sample.counter = (uint32_t)profile->counters.nr;
		HB_TRY(HB_PUSH(&profile->counters, counter));
		HB_TRY(hb_map_put(&import->counter_by_key, key, sample.counter));
	}
	return HB_PUSH(&profile->samples, sample);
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
	HB_TRY(find_group(import, event->pid, &group));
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
		HB_TRY(add_sample(import, group, series,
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
		return import->for_drawing ? on_counter(import, event) : 0;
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
		.on_event = on_event,
		.self = import,
	};

	return hb_chrome_read(&reader, path, err);
}
