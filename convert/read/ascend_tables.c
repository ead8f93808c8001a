/*
 * Feeds a profile's database to the import, as the spans that its JSON would hold. Tables are only
 * scanned, and joined here by hashing, so no content can make a query slow.
 */
#include "convert/read/ascend_import.h"
#include "convert/read/database.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_DEVICE_ID 4095
#define NO_CONTEXT UINT32_MAX
#define NO_MODEL UINT32_MAX
#define FIRST_WIDE_MINOR 2

/* The values of ENUM_API_TYPE. */
enum api_type {
	API_RUNTIME = 5000,
	API_HCCL = 5500,
	API_NODE = 10000,
	API_MODEL = 15000,
	API_ACL = 20000,
	API_QUEUE = 50002,
	API_PYTHON_CALL = 50003,
};

enum group {
	PYTHON,
	CANN,
	PYTHON_GC,
	OS_RUNTIME,
	HARDWARE, /* from here on, one for each device */
	COMMUNICATION,
	OVERLAP,
	NR_GROUPS
};

static const char *const group_names[NR_GROUPS] = {
	"Python",	   "CANN",	    "Python GC",	"OS Runtime API",
	"Ascend Hardware", "Communication", "Overlap Analysis",
};

struct tables {
	struct hb_ascend_import *import;
	struct hb_names *names;
	struct hb_range wanted; /* calls outside it are of another run */
	int64_t first_device;
	size_t nr_ranks;
	int64_t rank;
	struct hb_map name_by_string_id;
	struct hb_map call_names;	  /* by type and bare name */
	struct hb_map name_by_task;	  /* by globalTaskId, as is the next */
	struct hb_map type_by_task;	  /* of operators only */
	struct hb_map has_parts;	  /* by task_key() */
	struct hb_map task_by_connection; /* an index of spans */
	struct hb_map correlation_by_id;  /* CONNECTION_IDS */
	struct hb_map span_by_task;	  /* of what is no operator */
	struct hb_map link_types;	  /* names by number, as are the next */
	struct hb_map data_types;
	struct hb_map row_by_communicator; /* by device and group name */
};

static int intern(struct tables *tables, const char *text, hb_name *out)
{
	return hb_names_add(tables->names, text, out);
}

/* HB_NONE if STRING_IDS lacks it. */
static hb_name name_at(const struct tables *tables, struct hb_row *row, int column)
{
	return hb_map_get(&tables->name_by_string_id, (uint64_t)hb_row_integer(row, column));
}

/* A pid of our own making. It is negative, so that none in a JSON timeline can equal it. */
static int64_t pid_of(enum group group, int64_t device)
{
	return -1 - (device * NR_GROUPS + group);
}

static int64_t device_of(int64_t pid)
{
	return (-1 - pid) / NR_GROUPS;
}

static int place(struct tables *tables, enum group group, int64_t device,
		 struct hb_ascend_span *span)
{
	char label[32] = "CPU";
	uint32_t index;

	if (device < 0 || device > MAX_DEVICE_ID)
		return -EBADMSG;
	span->pid = pid_of(group, device);
	HB_TRY(hb_ascend_find_group(tables->import, span->pid, &index));

	struct hb_ascend_group *found = &tables->import->groups.items[index];
	if (found->name)
		return 0;
	if (group >= HARDWARE)
		snprintf(label, sizeof(label), "NPU %" PRId64, device);
	HB_TRY(intern(tables, label, &found->label));
	return intern(tables, group_names[group], &found->name);
}

/* Every table of spans is scanned with its start and end first. */
static int start_span(struct hb_row *row, hb_name name, struct hb_ascend_span *span)
{
	*span = (struct hb_ascend_span){
		.range = { hb_row_integer(row, 0), hb_row_integer(row, 1) },
		.name = name,
		.category = "",
		.connection_id = HB_UNKNOWN,
		.correlation_id = HB_UNKNOWN,
		.model_id = HB_UNKNOWN,
	};
	if (name == HB_NONE || span->range.start_ns < 0 ||
	    span->range.end_ns < span->range.start_ns || span->range.end_ns > HB_MAX_TIME_NS)
		return -EBADMSG;
	return 0;
}

static int add_host_span(struct tables *tables, enum group group, int64_t global_tid,
			 struct hb_ascend_span *span)
{
	struct hb_profile *profile = tables->import->profile;

	if (global_tid < 0)
		return -EBADMSG;
	/* The framework's own record outranks the small files, as its lane does in the JSON. */
	if (global_tid >> 32 > 0 && (profile->pid == HB_UNKNOWN || group == PYTHON))
		profile->pid = global_tid >> 32;
	span->tid = global_tid & UINT32_MAX;
	HB_TRY(place(tables, group, 0, span));
	return hb_ascend_add_span(tables->import, span);
}

/* Gives the span that was added last its arguments, from pairs of key and value. */
static int add_args(struct tables *tables, const char *const *pairs, size_t nr_texts)
{
	struct hb_profile *profile = tables->import->profile;

	HB_LAST(&profile->spans)->args = (uint32_t)profile->args.nr;
	for (size_t i = 0; i < nr_texts; i += 2) {
		struct hb_arg arg;

		HB_TRY(intern(tables, pairs[i], &arg.key));
		HB_TRY(intern(tables, pairs[i + 1], &arg.value));
		if (arg.value != HB_NO_NAME)
			HB_TRY(HB_PUSH(&profile->args, arg));
	}
	return HB_PUSH(&profile->args, (struct hb_arg){ HB_NO_NAME, HB_NO_NAME });
}

static int on_string(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	int64_t id = hb_row_integer(row, 0);
	hb_name name;

	if (id == HB_UNKNOWN)
		return -EBADMSG;
	HB_TRY(intern(tables, hb_row_text(row, 1), &name));
	return hb_map_put(&tables->name_by_string_id, (uint64_t)id, name);
}

static int on_meta_data(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	char *rest;

	if (strcmp(hb_row_text(row, 0), "SCHEMA_VERSION") != 0)
		return 0;

	long major = strtol(hb_row_text(row, 1), &rest, 10);
	long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
	tables->import->has_wide_window = major > 1 || (major == 1 && minor >= FIRST_WIDE_MINOR);
	return 0;
}

static int on_host(void *self, struct hb_row *row)
{
	struct hb_profile *profile = ((struct tables *)self)->import->profile;

	if (!*hb_row_text(row, 0))
		return 0;
	profile->host_name = hb_names_keep(&profile->names, hb_row_text(row, 0));
	return profile->host_name ? 0 : -ENOMEM;
}

static int on_rank(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	int64_t rank = hb_row_integer(row, 0);

	if (rank >= 0 && rank != tables->rank) {
		tables->rank = rank;
		tables->nr_ranks++;
	}
	return 0;
}

/* A kernel that schedules communication has a name, but is no operator. */
static int on_task_name(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	int64_t task = hb_row_integer(row, 0);
	hb_name name = name_at(tables, row, 1);

	if (task == HB_UNKNOWN || name == HB_NONE)
		return -EBADMSG;
	return hb_map_put(&tables->name_by_task, (uint64_t)task, name);
}

static int on_operator(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	hb_name type = name_at(tables, row, 2);

	HB_TRY(on_task_name(self, row));
	return hb_map_put(&tables->type_by_task, (uint64_t)hb_row_integer(row, 0),
			  type == HB_NONE ? HB_NO_NAME : type);
}

enum task_column {
	TASK_DEVICE = 2,
	TASK_STREAM,
	TASK_GLOBAL_ID,
	TASK_TYPE,
	TASK_CONNECTION,
	TASK_ID,
	TASK_CONTEXT,
	TASK_MODEL
};
static const char *const task_columns[] = {
	"startNs",	 "endNs",   "deviceId",	  "streamId", "globalTaskId", "taskType",
	"?connectionId", "?taskId", "?contextId", "?modelId", NULL,
};

static uint64_t task_key(struct hb_row *row)
{
	static const int columns[] = { TASK_DEVICE, TASK_STREAM, TASK_CONNECTION, TASK_ID };
	uint64_t key = 0;

	for (size_t i = 0; i < HB_COUNT(columns); i++)
		key = hb_hash_u64(key ^ (uint64_t)hb_row_integer(row, columns[i]));
	return key;
}

static bool is_part(struct hb_row *row)
{
	int64_t context = hb_row_integer(row, TASK_CONTEXT);

	return context >= 0 && context < NO_CONTEXT;
}

static int on_task_part(void *self, struct hb_row *row)
{
	struct tables *tables = self;

	return is_part(row) ? hb_map_put(&tables->has_parts, task_key(row), true) : 0;
}

static int on_task(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_profile *profile = tables->import->profile;
	uint64_t id = (uint64_t)hb_row_integer(row, TASK_GLOBAL_ID);
	int64_t device = hb_row_integer(row, TASK_DEVICE);
	hb_name name = hb_map_get(&tables->name_by_task, id);
	hb_name type = hb_map_get(&tables->type_by_task, id);
	bool is_operator = type != HB_NONE;
	struct hb_ascend_span span;

	/* A mixed kernel or a collective has a row around its parts, which the JSON leaves out. */
	if (!is_operator && !is_part(row) &&
	    hb_map_get(&tables->has_parts, task_key(row)) != HB_NONE)
		return 0;
	if (!is_operator || type == HB_NO_NAME)
		type = name_at(tables, row, TASK_TYPE);
	if (type == HB_NONE)
		return -EBADMSG;
	HB_TRY(start_span(row, name == HB_NONE ? type : name, &span));
	HB_TRY(place(tables, HARDWARE, device, &span));
	span.tid = hb_row_integer(row, TASK_STREAM);
	span.task_type = hb_names_text(tables->names, type);
	span.role = is_operator ? HB_ASCEND_OPERATOR : HB_ASCEND_NO_OPERATOR;
	span.connection_id = hb_row_integer(row, TASK_CONNECTION);
	span.model_id = hb_row_integer(row, TASK_MODEL);
	HB_TRY(hb_ascend_add_span(tables->import, &span));
	if (tables->first_device == HB_UNKNOWN)
		tables->first_device = device;
	if (!is_operator)
		HB_TRY(hb_map_put(&tables->span_by_task, id, (uint32_t)profile->spans.nr - 1));
	if (!is_operator && span.connection_id >= 0)
		HB_TRY(hb_map_put(&tables->task_by_connection, (uint64_t)span.connection_id,
				  (uint32_t)profile->spans.nr - 1));
	if (!tables->import->for_drawing)
		return 0;

	const char *const args[] = { "Task Type",     span.task_type,
				     "Task Id",	      hb_row_text(row, TASK_ID),
				     "Model Id",      hb_row_text(row, TASK_MODEL),
				     "connection_id", hb_row_text(row, TASK_CONNECTION) };
	return add_args(tables, args, HB_COUNT(args));
}

/* Collectives of different groups overlap, so each group has a row. */
static int find_communicator(struct tables *tables, hb_name group, struct hb_ascend_span *span)
{
	uint64_t key = (uint64_t)device_of(span->pid) << 32 | group;
	uint32_t row = hb_map_get(&tables->row_by_communicator, key);
	char name[256];

	if (row != HB_NONE) {
		span->tid = tables->import->rows.items[row].tid;
		return 0;
	}
	span->tid = (int64_t)tables->row_by_communicator.nr;
	snprintf(name, sizeof(name), "Group %.200s Communication",
		 group == HB_NONE ? "0" : hb_names_text(tables->names, group));
	HB_TRY(hb_ascend_find_row(tables->import, span->pid, span->tid, &row));
	HB_TRY(intern(tables, name, &tables->import->rows.items[row].name));
	return hb_map_put(&tables->row_by_communicator, key, row);
}

enum collective_column {
	COLLECTIVE_NAME = 2,
	COLLECTIVE_CONNECTION,
	COLLECTIVE_GROUP,
	COLLECTIVE_DEVICE,
	COLLECTIVE_COUNT,
	COLLECTIVE_TYPE,
};
static const char *const collective_columns[] = {
	"startNs", "endNs",	"opName", "?connectionId", "?groupName", "?deviceId",
	"?count",  "?dataType", NULL,
};

static int add_enum_name(struct tables *tables, struct hb_row *row, struct hb_map *names)
{
	hb_name name;

	HB_TRY(intern(tables, hb_row_text(row, 1), &name));
	return hb_map_put(names, (uint64_t)hb_row_integer(row, 0), name);
}

static int on_link_type(void *self, struct hb_row *row)
{
	return add_enum_name(self, row, &((struct tables *)self)->link_types);
}

static int on_data_type(void *self, struct hb_row *row)
{
	return add_enum_name(self, row, &((struct tables *)self)->data_types);
}

static const char *text_in(const struct tables *tables, const struct hb_map *names,
			   struct hb_row *row, int column)
{
	hb_name name = hb_map_get(names, (uint64_t)hb_row_integer(row, column));

	return name == HB_NONE ? "" : hb_names_text(tables->names, name);
}

static int on_collective(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_ascend_import *import = tables->import;
	int64_t device = hb_row_integer(row, COLLECTIVE_DEVICE);
	struct hb_ascend_span span;

	HB_TRY(start_span(row, name_at(tables, row, COLLECTIVE_NAME), &span));
	span.connection_id = hb_row_integer(row, COLLECTIVE_CONNECTION);

	/* Its parts tell what the table does not: the model, and in early schemas the device. */
	uint32_t part = hb_map_get(&tables->task_by_connection, (uint64_t)span.connection_id);
	if (part != HB_NONE) {
		const struct hb_span *task = &import->profile->spans.items[part];

		span.model_id = task->in_graph ? 0 : NO_MODEL;
		if (device == HB_UNKNOWN)
			device = device_of(
				import->groups.items[import->rows.items[task->lane].group].pid);
	}
	HB_TRY(place(tables, COMMUNICATION,
		     device == HB_UNKNOWN ? hb_max(tables->first_device, 0) : device, &span));
	HB_TRY(find_communicator(tables, name_at(tables, row, COLLECTIVE_GROUP), &span));
	HB_TRY(hb_ascend_add_span(import, &span));
	HB_TRY(hb_ascend_add_collective(
		import, hb_row_integer(row, COLLECTIVE_COUNT),
		text_in(tables, &tables->data_types, row, COLLECTIVE_TYPE)));
	if (!import->for_drawing)
		return 0;

	const char *const args[] = { "connection_id", hb_row_text(row, COLLECTIVE_CONNECTION),
				     "count", hb_row_text(row, COLLECTIVE_COUNT) };
	return add_args(tables, args, HB_COUNT(args));
}

enum part_column {
	PART_TASK,
	PART_TYPE,
	PART_GROUP,
	PART_PLANE,
	PART_OWN_PLACE,
	PART_PLACE,
	PART_BYTES,
	PART_LINK,
};
static const char *const part_columns[] = {
	"globalTaskId", "?taskType", "?groupName", "?planeId", "?srcRank",
	"?dstRank",	"?size",     "?linkType",  NULL,
};

static int on_part(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_ascend_import *import = tables->import;
	uint32_t index =
		hb_map_get(&tables->span_by_task, (uint64_t)hb_row_integer(row, PART_TASK));

	if (index == HB_NONE)
		return 0;

	const struct hb_span *task = &import->profile->spans.items[index];
	int64_t device = device_of(import->groups.items[import->rows.items[task->lane].group].pid);
	struct hb_ascend_part part = {
		.range = { task->start_ns, task->end_ns },
		.row = hb_map_get(&tables->row_by_communicator,
				  (uint64_t)device << 32 | name_at(tables, row, PART_GROUP)),
		.plane = hb_max(hb_row_integer(row, PART_PLANE), 0),
		.own_place = hb_row_integer(row, PART_OWN_PLACE),
		.place = hb_row_integer(row, PART_PLACE),
		.bytes = hb_row_integer(row, PART_BYTES),
		.medium = text_in(tables, &tables->link_types, row, PART_LINK),
	};

	return part.row == HB_NONE
		       ? 0
		       : hb_ascend_add_part(
				 import,
				 text_in(tables, &tables->name_by_string_id, row, PART_TYPE), part);
}

static int on_overlap(void *self, struct hb_row *row)
{
	static const char *const names[] = { "Computing", "Communication",
					     "Communication(Not Overlapped)", "Free" };
	struct tables *tables = self;
	int64_t type = hb_row_integer(row, 3);
	struct hb_ascend_span span;
	uint32_t index;

	if (type < 0 || type >= (int64_t)HB_COUNT(names))
		return -EBADMSG;
	HB_TRY(start_span(row, HB_NO_NAME, &span));
	HB_TRY(place(tables, OVERLAP, hb_row_integer(row, 2), &span));
	span.tid = type;
	HB_TRY(hb_ascend_find_row(tables->import, span.pid, span.tid, &index));

	hb_name *name = &tables->import->rows.items[index].name;
	if (*name == HB_NO_NAME)
		HB_TRY(intern(tables, names[type], name));
	span.name = *name;
	return hb_ascend_add_span(tables->import, &span);
}

static const char *call_prefix(int64_t type)
{
	switch (type) {
	case API_ACL:
		return "AscendCL";
	case API_NODE:
		return "Node";
	case API_RUNTIME:
		return "Runtime";
	case API_MODEL:
		return "Model";
	case API_HCCL:
		return "Communication";
	default:
		return "CANN";
	}
}

/* The table has "launch" where the JSON has "Node@launch". */
static int name_call(struct tables *tables, int64_t type, hb_name *name)
{
	uint64_t key = (uint64_t)type << 32 | *name;
	hb_name whole = hb_map_get(&tables->call_names, key);
	char text[1024];

	if (whole == HB_NONE) {
		snprintf(text, sizeof(text), "%s@%s", call_prefix(type),
			 hb_names_text(tables->names, *name));
		HB_TRY(intern(tables, text, &whole));
		HB_TRY(hb_map_put(&tables->call_names, key, whole));
	}
	*name = whole;
	return 0;
}

enum api_column {
	API_TID = 2,
	API_NAME,
	API_TYPE,
	API_CONNECTION
};
static const char *const api_columns[] = {
	"startNs", "endNs", "globalTid", "name", "?type", "?connectionId", NULL,
};

static int on_call(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_ascend_span span;

	HB_TRY(start_span(row, name_at(tables, row, API_NAME), &span));
	if (hb_range_ns(hb_range_clip(span.range, tables->wanted)) < 0)
		return 0;
	HB_TRY(name_call(tables, hb_row_integer(row, API_TYPE), &span.name));
	span.connection_id = hb_row_integer(row, API_CONNECTION);
	return add_host_span(tables, CANN, hb_row_integer(row, API_TID), &span);
}

static int on_connection(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	int64_t id = hb_row_integer(row, 0);
	int64_t correlation = hb_row_integer(row, 1);

	if (id == HB_UNKNOWN || correlation < 0 || correlation >= HB_NONE)
		return 0;
	return hb_map_put(&tables->correlation_by_id, (uint64_t)id, (uint32_t)correlation);
}

static const char *op_category(int64_t type, const char *name)
{
	if (type == API_PYTHON_CALL)
		return "python_function";
	if (type != API_QUEUE && type != HB_UNKNOWN)
		return "cpu_op";
	if (hb_starts_with(name, "Enqueue"))
		return "enqueue";
	return hb_starts_with(name, "Dequeue") ? "dequeue" : "cpu_op";
}

static int on_op(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_ascend_span span;

	HB_TRY(start_span(row, name_at(tables, row, API_NAME), &span));
	span.category =
		op_category(hb_row_integer(row, API_TYPE), hb_names_text(tables->names, span.name));
	span.correlation_id = hb_map_get(&tables->correlation_by_id,
					 (uint64_t)hb_row_integer(row, API_CONNECTION));
	return add_host_span(tables, PYTHON, hb_row_integer(row, API_TID), &span);
}

static int on_system_call(void *self, struct hb_row *row)
{
	struct hb_ascend_span span;

	HB_TRY(start_span(row, name_at(self, row, API_NAME), &span));
	return add_host_span(self, OS_RUNTIME, hb_row_integer(row, API_TID), &span);
}

static int on_collection(void *self, struct hb_row *row)
{
	struct hb_ascend_span span;

	HB_TRY(start_span(row, HB_NO_NAME, &span));
	HB_TRY(intern(self, "GC", &span.name));
	return add_host_span(self, PYTHON_GC, hb_row_integer(row, API_TID), &span);
}

static int on_step(void *self, struct hb_row *row)
{
	int64_t pid = ((struct tables *)self)->import->profile->pid;
	struct hb_ascend_span span;
	char name[64];

	snprintf(name, sizeof(name), "ProfilerStep#%s", hb_row_text(row, 2));
	HB_TRY(start_span(row, HB_NO_NAME, &span));
	HB_TRY(intern(self, name, &span.name));
	return add_host_span(self, PYTHON, pid << 32 | pid, &span);
}

#define COLUMNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Each table comes after those that it refers to. */
static const struct hb_scan profile_scans[] = {
	{ "STRING_IDS", COLUMNS("id", "value"), on_string },
	{ "META_DATA", COLUMNS("name", "value"), on_meta_data },
	{ "HOST_INFO", COLUMNS("?hostName"), on_host },
	{ "RANK_DEVICE_MAP", COLUMNS("?rankId"), on_rank },
	{ "CONNECTION_IDS", COLUMNS("id", "connectionId"), on_connection },
	{ "PYTORCH_API", api_columns, on_op },
	{ "CANN_API", api_columns, on_call },
	{ "OSRT_API", api_columns, on_system_call },
	{ "GC_RECORD", COLUMNS("startNs", "endNs", "globalTid"), on_collection },
	{ "COMPUTE_TASK_INFO", COLUMNS("globalTaskId", "name", "?taskType"), on_operator },
	{ "COMMUNICATION_SCHEDULE_TASK_INFO", COLUMNS("globalTaskId", "name"), on_task_name },
	{ "TASK", task_columns, on_task_part },
	{ "TASK", task_columns, on_task },
	{ "ENUM_HCCL_LINK_TYPE", COLUMNS("id", "name"), on_link_type },
	{ "ENUM_HCCL_DATA_TYPE", COLUMNS("id", "name"), on_data_type },
	{ "COMMUNICATION_OP", collective_columns, on_collective },
	{ "COMMUNICATION_TASK_INFO", part_columns, on_part },
	{ "OVERLAP_ANALYSIS", COLUMNS("startNs", "endNs", "deviceId", "type"), on_overlap },
	{ 0 },
};

static const struct hb_scan step_scans[] = {
	{ "STEP_TIME", COLUMNS("startNs", "endNs", "id"), on_step },
	{ 0 },
};

static const struct hb_scan call_scans[] = {
	{ "STRING_IDS", COLUMNS("id", "value"), on_string },
	{ "CANN_API", api_columns, on_call },
	{ 0 },
};

static int scan_all(struct hb_ascend_import *import, const char *path, const struct hb_scan *scans,
		    struct hb_range wanted, struct hb_warnings *warnings, struct hb_error *err)
{
	struct tables tables = {
		.import = import,
		.names = &import->profile->names,
		.wanted = wanted,
		.first_device = HB_UNKNOWN,
		.rank = HB_UNKNOWN,
	};
	struct hb_database *database = NULL;
	int status = hb_database_open(path, &database, err);

	for (; status == 0 && scans->table; scans++)
		status = hb_database_scan(database, scans, &tables, warnings, err);
	if (tables.nr_ranks == 1)
		import->profile->rank = tables.rank;
	hb_database_close(database);
	hb_map_free(&tables.name_by_string_id);
	hb_map_free(&tables.call_names);
	hb_map_free(&tables.name_by_task);
	hb_map_free(&tables.type_by_task);
	hb_map_free(&tables.has_parts);
	hb_map_free(&tables.task_by_connection);
	hb_map_free(&tables.correlation_by_id);
	hb_map_free(&tables.span_by_task);
	hb_map_free(&tables.link_types);
	hb_map_free(&tables.data_types);
	hb_map_free(&tables.row_by_communicator);
	return status;
}

int hb_ascend_read_tables(struct hb_ascend_import *import, const char *path,
			  struct hb_warnings *warnings, struct hb_error *err)
{
	const struct hb_range always = { 0, HB_MAX_TIME_NS };

	hb_database_warn_of_log(path, warnings);
	HB_TRY(scan_all(import, path, profile_scans, always, warnings, err));
	/* torch_npu has its steps among its ops too. Otherwise they go on the main thread. */
	if (import->has_steps || import->profile->pid == HB_UNKNOWN)
		return 0;
	return scan_all(import, path, step_scans, always, warnings, err);
}

int hb_ascend_read_calls(struct hb_ascend_import *import, const char *path,
			 struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_range wanted = { HB_MAX_TIME_NS, 0 };

	HB_EACH(span, &import->profile->spans) {
		wanted.start_ns = hb_min(wanted.start_ns, span->start_ns - HB_NS_PER_S);
		wanted.end_ns = hb_max(wanted.end_ns, span->end_ns + HB_NS_PER_S);
	}
	return scan_all(import, path, call_scans, wanted, warnings, err);
}

bool hb_ascend_is_database(const char *path, struct hb_str head)
{
	static const char strings[] = "STRING_IDS";
	struct hb_database *database;
	struct hb_error ignored;

	if (!hb_is_database(head))
		return false;
	/* Claim a damaged one that looks like ours, so that reading it says what is wrong. */
	if (hb_database_open(path, &database, &ignored) < 0)
		return fnmatch(HB_ASCEND_DATABASES "*", hb_base_name(path), 0) == 0 ||
		       hb_starts_with(hb_base_name(path), "msprof_") ||
		       memmem(head.text, head.len, strings, strlen(strings));

	bool is_profile =
		hb_database_has(database, strings) &&
		(hb_database_has(database, "TASK") || hb_database_has(database, "CANN_API") ||
		 hb_database_has(database, "PYTORCH_API"));
	hb_database_close(database);
	return is_profile;
}
