/* Takes spans from the JSON or the database, and tells from Ascend's names what each is. */
#include "convert/read/ascend_import.h"
#include "core/text.h"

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
static enum hb_span_kind classify_task(const char *name, const char *type,
				       enum hb_ascend_task_role role)
{
	enum hb_span_kind kind = match(task_names, name);

	if (kind != HB_SPAN_OTHER)
		return kind;
	/* These kernels carry a collective, which counts through its own span. */
	if (!strcmp(name, type) || hb_ends_with(name, "AicpuKernel") ||
	    hb_ends_with(name, "AivKernel"))
		return HB_SPAN_CONTROL;
	if (role != HB_ASCEND_ROLE_UNKNOWN)
		return role == HB_ASCEND_OPERATOR ? HB_SPAN_COMPUTE : HB_SPAN_CONTROL;
	for (size_t i = 0; i < HB_COUNT(compute_types); i++) {
		if (strcmp(type, compute_types[i]) == 0)
			return HB_SPAN_COMPUTE;
	}
	return HB_SPAN_CONTROL;
}

static enum hb_span_kind classify_host_span(const char *name, const char *category)
{
	enum hb_span_kind kind = match(host_names, name);

	if (kind == HB_SPAN_API && hb_starts_with(name, "AscendCL@aclrtMemcpy") &&
	    !strstr(name, "Async"))
		return HB_SPAN_BLOCKING_COPY;
	return kind != HB_SPAN_OTHER ? kind : match(categories, category);
}

int hb_ascend_find_group(struct hb_ascend_import *import, int64_t pid, uint32_t *out)
{
	*out = hb_map_get(&import->group_by_pid, (uint64_t)pid);
	if (*out != HB_NONE)
		return 0;
	*out = (uint32_t)import->groups.nr;
	HB_TRY(HB_PUSH(&import->groups, (struct hb_ascend_group){ .pid = pid }));
	return hb_map_put(&import->group_by_pid, (uint64_t)pid, *out);
}

int hb_ascend_find_row(struct hb_ascend_import *import, int64_t pid, int64_t tid, uint32_t *out)
{
	uint32_t group;

	if (pid == HB_UNKNOWN || tid < 0 || tid > UINT32_MAX)
		return -EBADMSG;
	HB_TRY(hb_ascend_find_group(import, pid, &group));

	uint64_t key = (uint64_t)group << 32 | (uint64_t)tid;
	*out = hb_map_get(&import->row_by_key, key);
	if (*out != HB_NONE)
		return 0;
	if (import->rows.nr >= HB_MAX_THREADS)
		return HB_TOO_MANY_THREADS;
	*out = (uint32_t)import->rows.nr;
	HB_TRY(HB_PUSH(&import->rows, (struct hb_ascend_row){ .group = group, .tid = tid }));
	return hb_map_put(&import->row_by_key, key, *out);
}

int hb_ascend_add_span(struct hb_ascend_import *import, const struct hb_ascend_span *source)
{
	struct hb_profile *profile = import->profile;
	const char *name = hb_names_text(&profile->names, source->name);
	const char *type = source->task_type;
	enum hb_span_kind kind = type ? classify_task(name, type, source->role)
				      : classify_host_span(name, source->category);
	bool is_queued = kind == HB_SPAN_ENQUEUE || kind == HB_SPAN_DEQUEUE;
	int64_t id = is_queued ? source->correlation_id : source->connection_id;
	uint32_t row;

	HB_TRY(hb_ascend_find_row(import, source->pid, source->tid, &row));
	import->rows.items[row].has_tasks |= type != NULL;
	import->rows.items[row].has_host_spans |= !type && kind != HB_SPAN_OTHER;
	import->has_calls |= kind == HB_SPAN_API;
	import->has_iterations |= strcmp(source->category, "Iteration Time") == 0;
	import->has_steps |= kind == HB_SPAN_STEP;
	return HB_PUSH(
		&profile->spans,
		(struct hb_span){
			.start_ns = source->range.start_ns,
			.end_ns = source->range.end_ns,
			.name = source->name,
			.lane = row,
			.in_graph = source->model_id >= 0 && source->model_id < HB_ASCEND_NO_MODEL,
			.kind = kind,
			.link = id >= 0 && id < HB_NONE ? (uint32_t)id : HB_NONE,
			.args = HB_NONE,
		});
}
