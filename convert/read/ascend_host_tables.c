/* The tables of what the host's threads did: ops, the queue, calls, collections and steps. */
#include "convert/read/ascend_tables.h"

#include <stdio.h>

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

struct tables {
	struct hb_ascend_tables *shared;
	struct hb_ascend_import *import;
	struct hb_names *names;
	struct hb_range wanted;
	struct hb_map call_names;	 /* by type and bare name */
	struct hb_map correlation_by_id; /* CONNECTION_IDS */
};

static int add_host_span(struct tables *tables, enum hb_ascend_group_kind group, int64_t global_tid,
			 struct hb_ascend_span *span)
{
	struct hb_profile *profile = tables->import->profile;

	if (global_tid < 0)
		return -EBADMSG;
	/* The framework's own record outranks the small files, as its lane does in the JSON. */
	if (global_tid >> 32 > 0 && (profile->pid == HB_UNKNOWN || group == HB_ASCEND_PYTHON))
		profile->pid = global_tid >> 32;
	span->tid = global_tid & UINT32_MAX;
	HB_TRY(hb_ascend_place(tables->import, group, 0, span));
	return hb_ascend_add_span(tables->import, span);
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
		HB_TRY(hb_names_add(tables->names, text, &whole));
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

	HB_TRY(hb_ascend_start_span(row, hb_ascend_name_at(tables->shared, row, API_NAME), &span));
	if (hb_range_ns(hb_range_clip(span.range, tables->wanted)) < 0)
		return 0;
	HB_TRY(name_call(tables, hb_row_integer(row, API_TYPE), &span.name));
	span.connection_id = hb_row_integer(row, API_CONNECTION);
	return add_host_span(tables, HB_ASCEND_CANN, hb_row_integer(row, API_TID), &span);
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

	HB_TRY(hb_ascend_start_span(row, hb_ascend_name_at(tables->shared, row, API_NAME), &span));
	span.category =
		op_category(hb_row_integer(row, API_TYPE), hb_names_text(tables->names, span.name));
	span.correlation_id = hb_map_get(&tables->correlation_by_id,
					 (uint64_t)hb_row_integer(row, API_CONNECTION));
	return add_host_span(tables, HB_ASCEND_PYTHON, hb_row_integer(row, API_TID), &span);
}

static int on_system_call(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_ascend_span span;

	HB_TRY(hb_ascend_start_span(row, hb_ascend_name_at(tables->shared, row, API_NAME), &span));
	return add_host_span(tables, HB_ASCEND_OS_RUNTIME, hb_row_integer(row, API_TID), &span);
}

static int on_collection(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	struct hb_ascend_span span;

	HB_TRY(hb_ascend_start_span(row, HB_NO_NAME, &span));
	HB_TRY(hb_names_add(tables->names, "GC", &span.name));
	return add_host_span(tables, HB_ASCEND_PYTHON_GC, hb_row_integer(row, API_TID), &span);
}

static int on_step(void *self, struct hb_row *row)
{
	struct tables *tables = self;
	int64_t pid = tables->import->profile->pid;
	struct hb_ascend_span span;
	char name[64];

	snprintf(name, sizeof(name), "ProfilerStep#%s", hb_row_text(row, 2));
	HB_TRY(hb_ascend_start_span(row, HB_NO_NAME, &span));
	HB_TRY(hb_names_add(tables->names, name, &span.name));
	return add_host_span(tables, HB_ASCEND_PYTHON, pid << 32 | pid, &span);
}

static int scan(struct hb_ascend_tables *shared, const struct hb_scan *scans,
		struct hb_range wanted)
{
	struct tables tables = { shared, shared->import, &shared->import->profile->names,
				 .wanted = wanted };
	int status = hb_ascend_scan(shared, scans, &tables);

	hb_map_free(&tables.call_names);
	hb_map_free(&tables.correlation_by_id);
	return status;
}

int hb_ascend_scan_host(struct hb_ascend_tables *tables)
{
	const struct hb_scan scans[] = {
		{ "CONNECTION_IDS", HB_COLUMNS("id", "connectionId"), on_connection },
		{ "PYTORCH_API", api_columns, on_op },
		{ "CANN_API", api_columns, on_call },
		{ "OSRT_API", api_columns, on_system_call },
		{ "GC_RECORD", HB_COLUMNS("startNs", "endNs", "globalTid"), on_collection },
		{ 0 },
	};

	return scan(tables, scans, (struct hb_range){ 0, HB_MAX_TIME_NS });
}

int hb_ascend_scan_calls(struct hb_ascend_tables *tables, struct hb_range wanted)
{
	const struct hb_scan scans[] = { { "CANN_API", api_columns, on_call }, { 0 } };

	return scan(tables, scans, wanted);
}

int hb_ascend_scan_steps(struct hb_ascend_tables *tables)
{
	const struct hb_scan scans[] = {
		{ "STEP_TIME", HB_COLUMNS("startNs", "endNs", "id"), on_step },
		{ 0 },
	};

	return scan(tables, scans, (struct hb_range){ 0, HB_MAX_TIME_NS });
}
