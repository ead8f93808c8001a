/* The tables of what the devices did: tasks, collectives and their parts, and the overlap. */
#include "convert/read/ascend_tables.h"

#include <stdio.h>

#define NO_CONTEXT UINT32_MAX

struct tables {
	struct hb_ascend_tables *shared;
	struct hb_ascend_import *import;
	struct hb_names *names;
	int64_t first_device;
	struct hb_map name_by_task;	  /* by globalTaskId, as is the next */
	struct hb_map type_by_task;	  /* of operators only */
	struct hb_map has_parts;	  /* by task_key() */
	struct hb_map task_by_connection; /* an index of spans */
	struct hb_map span_by_task;	  /* of what is no operator */
	struct hb_map link_types;	  /* names by number, as are the next */
	struct hb_map data_types;
	struct hb_map row_by_communicator; /* by device and group name */
};

/* Gives the span that was added last its arguments, from pairs of key and value. */
static int add_args(struct tables *tables, const char *const *pairs, size_t nr_texts)
{
	struct hb_profile *profile = tables->import->profile;

	HB_LAST(&profile->spans)->args = (uint32_t)profile->args.nr;
	for (size_t i = 0; i < nr_texts; i += 2) {
		struct hb_arg arg;

		HB_TRY(hb_names_add(tables->names, pairs[i], &arg.key));
		HB_TRY(hb_names_add(tables->names, pairs[i + 1], &arg.value));
		if (arg.value != HB_NO_NAME)
			HB_TRY(HB_PUSH(&profile->args, arg));
	}
	return HB_PUSH(&profile->args, (struct hb_arg){ HB_NO_NAME, HB_NO_NAME });
}

/* A kernel that schedules communication has a name, but is no operator. */
static int on_task_name(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	int64_t task = hb_row_integer(row, 0);
	hb_name name = hb_ascend_name_at(tables->shared, row, 1);

	if (task == HB_UNKNOWN || name == HB_NONE)
		return -EBADMSG;
	return hb_map_put(&tables->name_by_task, (uint64_t)task, name);
}

static int on_operator(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	hb_name type = hb_ascend_name_at(tables->shared, row, 2);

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
		type = hb_ascend_name_at(tables->shared, row, TASK_TYPE);
	if (type == HB_NONE)
		return -EBADMSG;
	HB_TRY(hb_ascend_start_span(row, name == HB_NONE ? type : name, &span));
	HB_TRY(hb_ascend_place(tables->import, HB_ASCEND_HARDWARE, device, &span));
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
	uint64_t key = (uint64_t)hb_ascend_device_of(span->pid) << 32 | group;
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
	HB_TRY(hb_names_add(tables->names, name, &tables->import->rows.items[row].name));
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

	HB_TRY(hb_names_add(tables->names, hb_row_text(row, 1), &name));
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

static int64_t device_of(const struct hb_ascend_import *import, const struct hb_span *task)
{
	return hb_ascend_device_of(import->groups.items[import->rows.items[task->lane].group].pid);
}

static int on_collective(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_ascend_import *import = tables->import;
	int64_t device = hb_row_integer(row, COLLECTIVE_DEVICE);
	struct hb_ascend_span span;

	HB_TRY(hb_ascend_start_span(row, hb_ascend_name_at(tables->shared, row, COLLECTIVE_NAME),
				    &span));
	span.connection_id = hb_row_integer(row, COLLECTIVE_CONNECTION);

	/* Its parts tell what the table does not: the model, and in early schemas the device. */
	uint32_t part = hb_map_get(&tables->task_by_connection, (uint64_t)span.connection_id);
	if (part != HB_NONE) {
		const struct hb_span *task = &import->profile->spans.items[part];

		span.model_id = task->in_graph ? 0 : HB_ASCEND_NO_MODEL;
		if (device == HB_UNKNOWN)
			device = device_of(import, task);
	}
	HB_TRY(hb_ascend_place(tables->import, HB_ASCEND_COMMUNICATION,
			       device == HB_UNKNOWN ? hb_max(tables->first_device, 0) : device,
			       &span));
	HB_TRY(find_communicator(tables, hb_ascend_name_at(tables->shared, row, COLLECTIVE_GROUP),
				 &span));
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
	int64_t device = device_of(import, task);
	struct hb_ascend_part part = {
		.range = { task->start_ns, task->end_ns },
		.row = hb_map_get(&tables->row_by_communicator,
				  (uint64_t)device << 32 |
					  hb_ascend_name_at(tables->shared, row, PART_GROUP)),
		.plane = hb_max(hb_row_integer(row, PART_PLANE), 0),
		.own_place = hb_row_integer(row, PART_OWN_PLACE),
		.place = hb_row_integer(row, PART_PLACE),
		.bytes = hb_row_integer(row, PART_BYTES),
		.medium = text_in(tables, &tables->link_types, row, PART_LINK),
	};

	return part.row == HB_NONE
		       ? 0
		       : hb_ascend_add_part(import,
					    text_in(tables, &tables->shared->name_by_string_id, row,
						    PART_TYPE),
					    part);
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
	HB_TRY(hb_ascend_start_span(row, HB_NO_NAME, &span));
	HB_TRY(hb_ascend_place(tables->import, HB_ASCEND_OVERLAP, hb_row_integer(row, 2), &span));
	span.tid = type;
	HB_TRY(hb_ascend_find_row(tables->import, span.pid, span.tid, &index));

	hb_name *name = &tables->import->rows.items[index].name;
	if (*name == HB_NO_NAME)
		HB_TRY(hb_names_add(tables->names, names[type], name));
	span.name = *name;
	return hb_ascend_add_span(tables->import, &span);
}

int hb_ascend_scan_devices(struct hb_ascend_tables *shared)
{
	const struct hb_scan scans[] = {
		{ "COMPUTE_TASK_INFO", HB_COLUMNS("globalTaskId", "name", "?taskType"),
		  on_operator },
		{ "COMMUNICATION_SCHEDULE_TASK_INFO", HB_COLUMNS("globalTaskId", "name"),
		  on_task_name },
		{ "TASK", task_columns, on_task_part },
		{ "TASK", task_columns, on_task },
		{ "ENUM_HCCL_LINK_TYPE", HB_COLUMNS("id", "name"), on_link_type },
		{ "ENUM_HCCL_DATA_TYPE", HB_COLUMNS("id", "name"), on_data_type },
		{ "COMMUNICATION_OP", collective_columns, on_collective },
		{ "COMMUNICATION_TASK_INFO", part_columns, on_part },
		{ "OVERLAP_ANALYSIS", HB_COLUMNS("startNs", "endNs", "deviceId", "type"),
		  on_overlap },
		{ 0 },
	};
	struct tables tables = { shared, shared->import, &shared->import->profile->names,
				 .first_device = HB_UNKNOWN };
	int status = hb_ascend_scan(shared, scans, &tables);

	hb_map_free(&tables.name_by_task);
	hb_map_free(&tables.type_by_task);
	hb_map_free(&tables.has_parts);
	hb_map_free(&tables.task_by_connection);
	hb_map_free(&tables.span_by_task);
	hb_map_free(&tables.link_types);
	hb_map_free(&tables.data_types);
	hb_map_free(&tables.row_by_communicator);
	return status;
}
