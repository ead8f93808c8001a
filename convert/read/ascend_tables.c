/*
 * Feeds a profile's database to the import, as the spans that its JSON would hold. Tables are only
 * scanned, and joined here by hashing, so no content can make a query slow.
 */
#include "convert/read/ascend_tables.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_DEVICE_ID 4095
#define FIRST_WIDE_MINOR 2

static const char *const group_names[HB_ASCEND_NR_GROUPS] = {
	"Python",	   "CANN",	    "Python GC",	"OS Runtime API",
	"Ascend Hardware", "Communication", "Overlap Analysis",
};

/* A pid of our own making. It is negative, so that none in a JSON timeline can equal it. */
static int64_t pid_of(enum hb_ascend_group_kind group, int64_t device)
{
	return -1 - (device * HB_ASCEND_NR_GROUPS + group);
}

int64_t hb_ascend_device_of(int64_t pid)
{
	return (-1 - pid) / HB_ASCEND_NR_GROUPS;
}

int hb_ascend_place(struct hb_ascend_import *import, enum hb_ascend_group_kind group,
		    int64_t device, struct hb_ascend_span *span)
{
	char label[32] = "CPU";
	uint32_t index;

	if (device < 0 || device > MAX_DEVICE_ID)
		return -EBADMSG;
	span->pid = pid_of(group, device);
	HB_TRY(hb_ascend_find_group(import, span->pid, &index));

	struct hb_ascend_group *found = &import->groups.items[index];
	if (found->name)
		return 0;
	if (group >= HB_ASCEND_HARDWARE)
		snprintf(label, sizeof(label), "NPU %" PRId64, device);
	HB_TRY(hb_names_add(&import->profile->names, label, &found->label));
	return hb_names_add(&import->profile->names, group_names[group], &found->name);
}

int hb_ascend_start_span(struct hb_row *row, hb_name name, struct hb_ascend_span *span)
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

int hb_ascend_scan(struct hb_ascend_tables *tables, const struct hb_scan *scans, void *self)
{
	for (; scans->table; scans++)
		HB_TRY(hb_database_scan(tables->database, scans, self, tables->warnings,
					tables->err));
	return 0;
}

static int on_string(void *self, struct hb_row *row)
{
	struct hb_ascend_tables *tables = self;
	int64_t id = hb_row_integer(row, 0);
	hb_name name;

	if (id == HB_UNKNOWN)
		return -EBADMSG;
	HB_TRY(hb_names_add(&tables->import->profile->names, hb_row_text(row, 1), &name));
	return hb_map_put(&tables->name_by_string_id, (uint64_t)id, name);
}

static int on_meta_data(void *self, struct hb_row *row)
{
	struct hb_ascend_tables *tables = self;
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
	struct hb_profile *profile = ((struct hb_ascend_tables *)self)->import->profile;

	if (!*hb_row_text(row, 0))
		return 0;
	profile->host_name = hb_names_keep(&profile->names, hb_row_text(row, 0));
	return profile->host_name ? 0 : -ENOMEM;
}

struct ranks {
	size_t nr;
	int64_t last;
};

static int on_rank(void *self, struct hb_row *row)
{
	struct ranks *ranks = self;
	int64_t rank = hb_row_integer(row, 0);

	if (rank >= 0 && rank != ranks->last) {
		ranks->last = rank;
		ranks->nr++;
	}
	return 0;
}

static int scan_identity(struct hb_ascend_tables *tables)
{
	const struct hb_scan scans[] = {
		{ "META_DATA", HB_COLUMNS("name", "value"), on_meta_data },
		{ "HOST_INFO", HB_COLUMNS("?hostName"), on_host },
		{ 0 },
	};
	const struct hb_scan rank_scans[] = { { "RANK_DEVICE_MAP", HB_COLUMNS("?rankId"), on_rank },
					      { 0 } };
	struct ranks ranks = { .last = HB_UNKNOWN };

	HB_TRY(hb_ascend_scan(tables, scans, tables));
	HB_TRY(hb_ascend_scan(tables, rank_scans, &ranks));
	if (ranks.nr == 1)
		tables->import->profile->rank = ranks.last;
	return 0;
}

static int scan_profile(struct hb_ascend_tables *tables)
{
	HB_TRY(scan_identity(tables));
	HB_TRY(hb_ascend_scan_host(tables));
	HB_TRY(hb_ascend_scan_devices(tables));
	/* torch_npu has its steps among its ops too. Otherwise they go on the main thread. */
	if (tables->import->has_steps || tables->import->profile->pid == HB_UNKNOWN)
		return 0;
	return hb_ascend_scan_steps(tables);
}

static int scan_calls_of_timeline(struct hb_ascend_tables *tables)
{
	struct hb_range wanted = { HB_MAX_TIME_NS, 0 };

	HB_EACH(span, &tables->import->profile->spans) {
		wanted.start_ns = hb_min(wanted.start_ns, span->start_ns - HB_NS_PER_S);
		wanted.end_ns = hb_max(wanted.end_ns, span->end_ns + HB_NS_PER_S);
	}
	return hb_ascend_scan_calls(tables, wanted);
}

static int read_file(struct hb_ascend_import *import, const char *path,
		     int (*scan)(struct hb_ascend_tables *tables), struct hb_warnings *warnings,
		     struct hb_error *err)
{
	const struct hb_scan strings = { "STRING_IDS", HB_COLUMNS("id", "value"), on_string };
	struct hb_ascend_tables tables = { .import = import, .warnings = warnings, .err = err };

	HB_TRY(hb_database_open(path, &tables.database, err));

	int status = hb_database_scan(tables.database, &strings, &tables, warnings, err);
	if (status == 0)
		status = scan(&tables);
	hb_database_close(tables.database);
	hb_map_free(&tables.name_by_string_id);
	return status;
}

int hb_ascend_read_tables(struct hb_ascend_import *import, const char *path,
			  struct hb_warnings *warnings, struct hb_error *err)
{
	hb_database_warn_of_log(path, warnings);
	return read_file(import, path, scan_profile, warnings, err);
}

int hb_ascend_read_calls(struct hb_ascend_import *import, const char *path,
			 struct hb_warnings *warnings, struct hb_error *err)
{
	return read_file(import, path, scan_calls_of_timeline, warnings, err);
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
