/* Turns one step of a real trace_view.json into a program. */
#include "program.h"

#include "core/json_reader.h"

/* No op, launch or task is played back for longer; it also keeps scaling from overflowing. */
#define MAX_DURATION_NS (10 * HB_NS_PER_S)

struct event {
	const char *phase;
	const char *category;
	const char *name;
	const char *task_type;
	int64_t tid;
	int64_t id; /* of a flow; the correlation id of a slice */
	int64_t start_ns;
	int64_t duration_ns;
};

struct events {
	HB_VEC(struct event) all;
};

struct source {
	struct events steps, cpu_ops, enqueues, dequeues, syncs, tasks, flows;
	struct hb_map task_by_start;
	struct hb_map dequeue_by_id;
};

static int read_name(struct hb_json *json, struct hb_names *strings, const char **out)
{
	struct hb_str text;
	hb_name name;

	if (!hb_json_scalar(json, &text))
		return 0;
	HB_TRY(hb_names_intern(strings, text.text, text.len, &name));
	*out = hb_names_text(strings, name);
	return 0;
}

/* Gives -1 for anything but a time in microseconds. */
static int64_t read_time_ns(struct hb_json *json)
{
	struct hb_str text;
	int64_t ns;

	if (!hb_json_scalar(json, &text) || !hb_parse_decimal(text, 3, &ns) || ns > HB_MAX_TIME_NS)
		return -1;
	return ns;
}

/* The members of "args" are read as if they were the event's own. */
static int read_event(struct hb_json *json, struct hb_names *strings, struct event *event)
{
	int depth = json->depth;

	*event = (struct event){ "", "", "", "", .id = HB_UNKNOWN, .start_ns = -1 };
	while (json->status == 0 && json->depth >= depth) {
		if (hb_json_next(json) != HB_JSON_KEY)
			continue;
		struct hb_str key = hb_json_text(json);
		bool in_args = json->depth > depth;

		if (hb_str_is(key, "ph"))
			HB_TRY(read_name(json, strings, &event->phase));
		else if (hb_str_is(key, "cat"))
			HB_TRY(read_name(json, strings, &event->category));
		else if (hb_str_is(key, "name") && !in_args)
			HB_TRY(read_name(json, strings, &event->name));
		else if (hb_str_is(key, "Task Type"))
			HB_TRY(read_name(json, strings, &event->task_type));
		else if (hb_str_is(key, "tid"))
			event->tid = hb_json_integer(json);
		else if (hb_str_is(key, in_args ? "correlation_id" : "id"))
			event->id = hb_json_integer(json);
		else if (hb_str_is(key, "ts"))
			event->start_ns = read_time_ns(json);
		else if (hb_str_is(key, "dur"))
			event->duration_ns = read_time_ns(json);
	}
	return json->status;
}

/* The modelled device only computes: copies, waits and collectives are left out. */
static bool is_kernel(const struct event *event)
{
	const char *type = event->task_type;

	return (hb_starts_with(type, "AI_") || hb_starts_with(type, "MIX_") ||
		hb_starts_with(type, "KERNEL_")) &&
	       event->name != type && !hb_ends_with(event->name, "AicpuKernel") &&
	       !hb_ends_with(event->name, "AivKernel");
}

static struct events *list_for(struct source *source, const struct event *event)
{
	if (event->start_ns < 0 || event->duration_ns < 0)
		return NULL;
	if (strcmp(event->phase, "s") == 0 && strcmp(event->category, "async_npu") == 0)
		return &source->flows;
	if (strcmp(event->phase, "X") != 0)
		return NULL;
	if (hb_starts_with(event->name, "ProfilerStep#"))
		return &source->steps;
	if (hb_starts_with(event->name, "AscendCL@aclrtSynchronize"))
		return &source->syncs;
	if (strcmp(event->category, "cpu_op") == 0)
		return &source->cpu_ops;
	if (strcmp(event->category, "enqueue") == 0)
		return &source->enqueues;
	if (strcmp(event->category, "dequeue") == 0)
		return &source->dequeues;
	return is_kernel(event) ? &source->tasks : NULL;
}

static int read_source(struct source *source, struct hb_input *in, struct hb_names *strings,
		       struct hb_error *err)
{
	struct hb_json json;

	hb_json_start(&json, in, err);
	if (hb_json_next(&json) != HB_JSON_ARRAY)
		return hb_fail(err, EBADMSG, "%s is not a JSON array; name a trace_view.json",
			       in->path);
	while (hb_json_next(&json) == HB_JSON_OBJECT) {
		struct event event;

		HB_TRY(read_event(&json, strings, &event));
		struct events *list = list_for(source, &event);
		if (list)
			HB_TRY(HB_PUSH(&list->all, event));
	}
	return json.status;
}

static int by_start(const void *a, const void *b)
{
	const struct event *first = a, *second = b;
	int order = hb_compare(first->start_ns, second->start_ns);

	return order ? order : hb_compare(first->id, second->id);
}

static int index_source(struct source *source)
{
	HB_SORT(&source->steps.all, by_start);
	HB_SORT(&source->cpu_ops.all, by_start);
	HB_SORT(&source->enqueues.all, by_start);
	HB_SORT(&source->flows.all, by_start);
	for (size_t i = 0; i < source->tasks.all.nr; i++)
		HB_TRY(hb_map_put(&source->task_by_start, source->tasks.all.items[i].start_ns, i));
	for (size_t i = 0; i < source->dequeues.all.nr; i++)
		HB_TRY(hb_map_put(&source->dequeue_by_id, source->dequeues.all.items[i].id, i));
	return 0;
}

static struct hb_range range_of(const struct event *event)
{
	return (struct hb_range){ event->start_ns, event->start_ns + event->duration_ns };
}

/* The number of events that start before @ns. */
static size_t count_before(const struct events *events, int64_t ns)
{
	return HB_COUNT_BEFORE(events->all.nr, i, events->all.items[i].start_ns < ns);
}

/* A flow starts with the op that calls the runtime; the framework's op is the one around that. */
static void name_op(const struct source *source, const struct event *flow, struct lab_op *op)
{
	for (size_t i = count_before(&source->cpu_ops, flow->start_ns + 1); i-- > 0;) {
		const struct event *cpu_op = &source->cpu_ops.all.items[i];

		if (cpu_op->tid != flow->tid || range_of(cpu_op).end_ns < flow->start_ns)
			continue;
		op->name = cpu_op->name;
		if (cpu_op->start_ns < flow->start_ns)
			return;
		op->api = cpu_op->name;
	}
}

static int64_t launch_ns_of(const struct source *source, const struct event *flow)
{
	size_t next = count_before(&source->enqueues, flow->start_ns);

	if (next == source->enqueues.all.nr)
		return 0;
	uint32_t dequeue = hb_map_get(&source->dequeue_by_id, source->enqueues.all.items[next].id);
	return dequeue == HB_NONE ? 0 : source->dequeues.all.items[dequeue].duration_ns;
}

/* Waiting for the device is not work. */
static int64_t work_ns_in(const struct source *source, struct hb_range gap)
{
	int64_t work_ns = hb_range_ns(gap);

	HB_EACH(sync, &source->syncs.all) {
		int64_t waited_ns = hb_range_ns(hb_range_clip(range_of(sync), gap));

		work_ns = hb_max(0, work_ns - hb_max(0, waited_ns));
	}
	return work_ns;
}

static int add_ops(struct lab_program *program, const struct source *source)
{
	struct hb_range step = { 0, HB_MAX_TIME_NS };

	if (source->steps.all.nr)
		step = range_of(&source->steps.all.items[source->steps.all.nr / 2]);
	else if (source->flows.all.nr)
		step.start_ns = source->flows.all.items[0].start_ns;

	int64_t previous_ns = step.start_ns;
	HB_EACH(flow, &source->flows.all) {
		/* The id of such a flow is its task's start. */
		uint32_t at = hb_map_get(&source->task_by_start, flow->id);

		if (at == HB_NONE || flow->start_ns < step.start_ns ||
		    flow->start_ns >= step.end_ns)
			continue;
		const struct event *task = &source->tasks.all.items[at];
		struct lab_op op = { task->name, task->name, task->name, task->task_type,
				     .device_ns = hb_min(task->duration_ns, MAX_DURATION_NS) };

		name_op(source, flow, &op);
		/* The further tasks of one op cost the host nothing more. */
		if (flow->start_ns > previous_ns) {
			struct hb_range gap = { previous_ns, flow->start_ns };

			op.host_ns = hb_min(work_ns_in(source, gap), MAX_DURATION_NS);
			op.launch_ns = hb_min(launch_ns_of(source, flow), MAX_DURATION_NS);
		}
		previous_ns = flow->start_ns;
		HB_TRY(HB_PUSH(&program->ops, op));
	}
	return 0;
}

static void free_source(struct source *source)
{
	struct events *lists[] = { &source->steps,    &source->cpu_ops, &source->enqueues,
				   &source->dequeues, &source->syncs,	&source->tasks,
				   &source->flows };

	for (size_t i = 0; i < HB_COUNT(lists); i++)
		HB_VEC_FREE(&lists[i]->all);
	hb_map_free(&source->task_by_start);
	hb_map_free(&source->dequeue_by_id);
}

int lab_program_play_back(struct lab_program *program, const char *path, struct hb_error *err)
{
	struct source source = { 0 };
	struct hb_input in;
	int status = hb_input_open(&in, path, 0, err);

	if (status == 0)
		status = read_source(&source, &in, &program->strings, err);
	if (status == 0)
		status = index_source(&source);
	if (status == 0)
		status = add_ops(program, &source);
	if (status == 0 && program->ops.nr < 2)
		status = hb_fail(err, ENODATA,
				 "%s links fewer than two kernels of a step to their ops; name the "
				 "trace_view.json of a PyTorch profile with CPU and NPU activity",
				 path);
	hb_input_close(&in);
	free_source(&source);
	return status;
}
