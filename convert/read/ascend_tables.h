/* What the readers of a profile's tables share. */
#pragma once
#include "convert/read/ascend_import.h"
#include "convert/read/database.h"

#define HB_COLUMNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum hb_ascend_group_kind {
	HB_ASCEND_PYTHON,
	HB_ASCEND_CANN,
	HB_ASCEND_PYTHON_GC,
	HB_ASCEND_OS_RUNTIME,
	HB_ASCEND_HARDWARE, /* from here on, one for each device */
	HB_ASCEND_COMMUNICATION,
	HB_ASCEND_OVERLAP,
	HB_ASCEND_NR_GROUPS
};

struct hb_ascend_tables {
	struct hb_ascend_import *import;
	struct hb_database *database;
	struct hb_warnings *warnings;
	struct hb_error *err;
	struct hb_map name_by_string_id;
};

/* HB_NONE if STRING_IDS lacks it. */
static inline hb_name hb_ascend_name_at(const struct hb_ascend_tables *tables, struct hb_row *row,
					int column)
{
	return hb_map_get(&tables->name_by_string_id, (uint64_t)hb_row_integer(row, column));
}

/* Every table of spans is scanned with its start and end first. */
int hb_ascend_start_span(struct hb_row *row, hb_name name, struct hb_ascend_span *span);
/* Gives @span the pid of a group, which is added if it is new. */
int hb_ascend_place(struct hb_ascend_import *import, enum hb_ascend_group_kind group,
		    int64_t device, struct hb_ascend_span *span);
/* The device of a pid that hb_ascend_place() gave. */
int64_t hb_ascend_device_of(int64_t pid);

/* @scans ends with a NULL table. Each table comes after those that it refers to. */
int hb_ascend_scan(struct hb_ascend_tables *tables, const struct hb_scan *scans, void *self);

int hb_ascend_scan_host(struct hb_ascend_tables *tables);
/* Calls outside @wanted are of another run. */
int hb_ascend_scan_calls(struct hb_ascend_tables *tables, struct hb_range wanted);
int hb_ascend_scan_steps(struct hb_ascend_tables *tables);
int hb_ascend_scan_devices(struct hb_ascend_tables *shared);
