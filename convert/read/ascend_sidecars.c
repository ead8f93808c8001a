/* The small files around a timeline, which give its rank, groups, host, device and clock. */
#include "convert/read/ascend.h"
#include "convert/read/ascend_import.h"
#include "core/json_reader.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>

struct facts {
	struct hb_profile *profile; /* takes the groups as they come */
	int64_t world_size;
	int64_t rank;
	int64_t pid;
	int64_t wall_us;
	int64_t raw_ns;
	int64_t started_raw_ns;
	struct hb_label host_name;
};

static void read_ranks(struct hb_json *json, struct hb_group *group)
{
	enum hb_json_token token = hb_json_next(json);
	struct hb_rank_list ranks = { 0 };
	int64_t rank;

	if (token == HB_JSON_ARRAY) {
		while ((token = hb_json_next(json)) == HB_JSON_BARE &&
		       hb_parse_integer(hb_json_text(json), &rank))
			hb_rank_list_add(&ranks, rank);
	}
	hb_group_set_ranks(group, &ranks, token == HB_JSON_CLOSE);
}

/* "parallel_group_info": {NAME: {"group_rank": 1, "global_ranks": [0, 8]}} */
static int read_groups(struct hb_json *json, struct hb_profile *profile)
{
	const int depth = json->depth;
	uint32_t index = HB_NONE;

	do {
		if (hb_json_next(json) != HB_JSON_KEY)
			continue;

		struct hb_str key = hb_json_text(json);
		if (json->depth == depth + 1) {
			HB_TRY(hb_profile_group(
				profile, hb_label_of("%.*s", (int)key.len, key.text).text, &index));
		} else if (index != HB_NONE && hb_str_is(key, "global_ranks")) {
			read_ranks(json, &profile->groups.items[index]);
		} else if (index != HB_NONE && hb_str_is(key, "group_rank")) {
			int64_t place = hb_json_integer(json);

			profile->groups.items[index].own_place =
				place >= 0 && place < HB_MAX_RANKS ? place : HB_UNKNOWN;
		}
	} while (json->depth > depth && json->status == 0);
	return 0;
}

static int read_member(struct hb_json *json, struct facts *facts)
{
	struct hb_str key = hb_json_text(json);
	struct hb_str text;

	if (hb_str_is(key, "parallel_group_info"))
		return read_groups(json, facts->profile);
	if (hb_str_is(key, "world_size"))
		facts->world_size = hb_json_integer(json);
	else if (hb_str_is(key, "rank_id"))
		facts->rank = hb_json_integer(json);
	else if (hb_str_is(key, "pid"))
		facts->pid = hb_json_integer(json);
	else if (hb_str_is(key, "collectionTimeBegin"))
		facts->wall_us = hb_json_integer(json);
	else if (hb_str_is(key, "clockMonotonicRaw"))
		facts->raw_ns = hb_json_integer(json);
	else if (hb_str_is(key, "start_monotonic"))
		facts->started_raw_ns = hb_json_integer(json);
	else if (hb_str_is(key, "hostname") && hb_json_scalar(json, &text))
		snprintf(facts->host_name.text, sizeof(facts->host_name.text), "%.*s",
			 (int)text.len, text.text);
	return 0;
}

/* Takes the keys we know, at any depth. Warns if the file is damaged. */
static int read_facts(const char *path, struct facts *facts, struct hb_warnings *warnings)
{
	struct hb_error err = { "" };
	struct hb_input in;
	struct hb_json json;
	int status = hb_input_open(&in, path, 0, &err);

	if (status == 0) {
		hb_json_start(&json, &in, &err);
		do {
			status = hb_json_next(&json) == HB_JSON_KEY ? read_member(&json, facts) : 0;
			status = status ? status : json.status;
		} while (json.depth > 0 && status == 0);
		hb_input_close(&in);
	}
	if (status < 0 && status != -ENOMEM)
		hb_warn(warnings, "%s; going on without this file", err.message);
	return status;
}

/* The number after @prefix in a name such as "device_3" or "profiler_info_4.json". */
static int64_t number_after(const char *name, const char *prefix)
{
	return hb_starts_with(name, prefix) ? hb_number_at(name + strlen(prefix)) : HB_UNKNOWN;
}

static bool is_time(int64_t value, int64_t unit_ns)
{
	return value > 0 && value <= HB_MAX_TIME_NS / unit_ns;
}

/* The first file to give a fact wins. */
static int apply_file(struct hb_profile *profile, const char *path, struct hb_warnings *warnings)
{
	struct facts facts = { profile,	   HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN,
			       HB_UNKNOWN, HB_UNKNOWN, HB_UNKNOWN, { "" } };
	int status = read_facts(path, &facts, warnings);

	if (profile->rank == HB_UNKNOWN)
		profile->rank = number_after(hb_base_name(path), "profiler_info_");
	if (status < 0)
		return status == -ENOMEM ? status : 0;
	if (facts.world_size > 0 && facts.world_size <= HB_MAX_RANKS)
		profile->world_size = facts.world_size;
	if (profile->rank == HB_UNKNOWN && facts.rank >= 0)
		profile->rank = facts.rank;
	if (profile->pid == HB_UNKNOWN && facts.pid > 0 && facts.pid <= INT32_MAX)
		profile->pid = facts.pid;
	if (profile->started_raw_ns == HB_UNKNOWN && is_time(facts.started_raw_ns, 1))
		profile->started_raw_ns = facts.started_raw_ns;
	if (profile->raw_offset_ns == HB_UNKNOWN && is_time(facts.wall_us, HB_NS_PER_US) &&
	    is_time(facts.raw_ns, 1))
		profile->raw_offset_ns = facts.wall_us * HB_NS_PER_US - facts.raw_ns;
	if (profile->host_name || !facts.host_name.text[0])
		return 0;
	profile->host_name = hb_names_keep(&profile->names, facts.host_name.text);
	return profile->host_name ? 0 : -ENOMEM;
}

static bool is_framework_root(const char *path)
{
	return hb_ends_with(path, "_ascend_pt") || hb_ends_with(path, "_ascend_ms");
}

/* "HOST_PID_TIME_ascend_pt". A user may have put a worker's name in place of the host's. */
static int name_host_by_directory(struct hb_profile *profile, const char *root)
{
	char name[NAME_MAX + 1];

	if (profile->host_name || !is_framework_root(root))
		return 0;
	snprintf(name, sizeof(name), "%s", hb_base_name(root));
	name[strlen(name) - strlen("_ascend_pt")] = '\0';
	for (int i = 0; i < 2; i++) {
		char *last = strrchr(name, '_');

		if (!last || last == name || last[1 + hb_digits_at(last + 1).len])
			return 0;
		*last = '\0';
	}
	profile->host_name = hb_names_keep(&profile->names, name);
	return profile->host_name ? 0 : -ENOMEM;
}

/* The host's start_info comes before the devices', whose offset is some microseconds off. */
static int list_msprof_files(struct hb_paths *files, const char *directory, int64_t device_id)
{
	char own_device[64];

	HB_TRY(hb_ascend_match(files, directory, "host/start_info"));
	HB_TRY(hb_ascend_match(files, directory, "host/info.json"));
	snprintf(own_device, sizeof(own_device), "device_%d/*info*.%d", (int)device_id,
		 (int)device_id);
	if (device_id != HB_UNKNOWN)
		return hb_ascend_match(files, directory, own_device);
	HB_TRY(hb_ascend_match(files, directory, "device_*/start_info.*[0-9]"));
	return hb_ascend_match(files, directory, "device_*/info.json.*[0-9]");
}

/* Climbs only through names of the vendor's layout: a stranger's start_info would mislead. */
static int list_sidecars(char *timeline_path, int64_t *device_id, struct hb_paths *files,
			 const char **profile_directory)
{
	char *root = dirname(timeline_path);
	const char *name = hb_base_name(root);
	bool is_framework = strcmp(name, "ASCEND_PROFILER_OUTPUT") == 0;
	struct hb_paths nested = { 0 };

	if (is_framework || !strcmp(name, "mindstudio_profiler_output") ||
	    !strcmp(name, "timeline"))
		root = dirname(root);
	*device_id = number_after(hb_base_name(root), "device_");
	if (*device_id != HB_UNKNOWN)
		root = dirname(root);
	HB_TRY(hb_ascend_match(files, root, "profiler_info*.json"));
	HB_TRY(hb_ascend_match(files, root, "profiler_metadata.json"));
	HB_TRY(list_msprof_files(files, root, *device_id));

	int status = is_framework ? hb_paths_match(&nested, root, "PROF_*") : 0;
	HB_EACH(directory, &nested.list) {
		if (status == 0)
			status = list_msprof_files(files, *directory, HB_UNKNOWN);
	}
	hb_paths_free(&nested);
	HB_TRY(status);

	if (hb_starts_with(hb_base_name(root), "PROF_")) {
		root = dirname(root);
		if (is_framework_root(root))
			HB_TRY(hb_ascend_match(files, root, "profiler_info*.json"));
	}
	*profile_directory = root;
	return 0;
}

int hb_ascend_find_sidecars(const char *path, struct hb_paths *files)
{
	const char *directory;
	char real_path[PATH_MAX];
	int64_t device_id;

	return realpath(path, real_path) ? list_sidecars(real_path, &device_id, files, &directory)
					 : 0;
}

int hb_ascend_read_sidecars(struct hb_ascend_import *import, const char *timeline_path,
			    struct hb_warnings *warnings)
{
	struct hb_paths files = { 0 };
	const char *directory = "";
	char real_path[PATH_MAX];

	/* If the timeline is missing, reading it will say so. */
	if (!realpath(timeline_path, real_path))
		return 0;

	int status = list_sidecars(real_path, &import->device_id, &files, &directory);
	for (size_t i = 0; status == 0 && i < files.list.nr; i++)
		status = apply_file(import->profile, files.list.items[i], warnings);
	hb_paths_free(&files);
	return status < 0 ? status : name_host_by_directory(import->profile, directory);
}
