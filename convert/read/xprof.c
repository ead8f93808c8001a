#include "convert/read/formats.h"
#include "convert/read/xplane.h"
#include "convert/read/xprof_import.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define SPACE_SUFFIX ".xplane.pb"
#define JSON_SUFFIX ".trace.json"

bool hb_xprof_is_space(const char *path, struct hb_str head)
{
	/* By name too, so that a ruined one among many hosts is reported, not passed over. */
	return hb_xplane_recognise(head) || (hb_ends_with(path, SPACE_SUFFIX) && !hb_is_json(head));
}

bool hb_xprof_is_json(const char *path, struct hb_str head)
{
	/* The names of the planes come first. Some writers escape the slash. */
	static const char *const planes[] = { "/host:CPU", "/device:TPU:", "/device:GPU:" };

	(void)path;
	if (!hb_is_json(head) || !strstr(head.text, "\"process_name\""))
		return false;
	for (size_t i = 0; i < HB_COUNT(planes); i++) {
		for (const char *at = head.text; (at = strstr(at, planes[i])); at++) {
			if (at[-1] == '"' || at[-1] == '\\')
				return true;
		}
	}
	return false;
}

bool hb_xprof_is_copy(const char *path)
{
	static const char *const packings[] = { "", ".gz", ".zst" };
	const char *suffix = strstr(hb_base_name(path), JSON_SUFFIX);
	char space[PATH_MAX];
	struct stat info;

	for (size_t i = 0; suffix && i < HB_COUNT(packings); i++) {
		snprintf(space, sizeof(space), "%.*s" SPACE_SUFFIX "%s", (int)(suffix - path), path,
			 packings[i]);
		if (stat(space, &info) == 0 && info.st_size > 0)
			return true;
	}
	/* What gunzip -k leaves. */
	snprintf(space, sizeof(space), "%s.gz", path);
	return stat(space, &info) == 0;
}

/* XProf names its files after the host. */
static int name_host_after_file(struct hb_profile *profile)
{
	const char *file = hb_base_name(profile->path);
	const char *suffix = strstr(file, SPACE_SUFFIX) ?: strstr(file, JSON_SUFFIX);
	hb_name name;

	if (profile->host_name || !suffix || suffix == file)
		return 0;
	HB_TRY(hb_names_intern(&profile->names, file, (size_t)(suffix - file), &name));
	profile->host_name = hb_names_text(&profile->names, name);
	return 0;
}

/* Times count from the profiler's start. In files from before 2021 they can be wall time. */
static int set_clock(struct hb_xprof_import *import, struct hb_error *err)
{
	/* Later than any uptime, and earlier than any date. */
	const int64_t earliest_date_ns = INT64_C(1000000000000000000);
	struct hb_profile *profile = import->profile;
	int64_t origin_ns = import->started_wall_ns;

	if (profile->range.start_ns >= earliest_date_ns)
		origin_ns = 0;
	if (origin_ns != HB_UNKNOWN)
		profile->wall_offset_ns = 0;
	else
		origin_ns = hb_max(-profile->range.start_ns, 0);
	if (profile->range.start_ns < -origin_ns ||
	    profile->range.end_ns > HB_MAX_TIME_NS - origin_ns)
		return hb_fail(
			err, ERANGE,
			"%s: has times before 1970 or after 2116, so is damaged; copy it again",
			profile->path);

	int64_t wall_offset_ns = profile->wall_offset_ns;
	hb_profile_shift(profile, -origin_ns);
	profile->wall_offset_ns = wall_offset_ns;
	profile->ticks_with_wall_clock = wall_offset_ns != HB_UNKNOWN;
	return 0;
}

static int build(struct hb_xprof_import *import, struct hb_error *err)
{
	struct hb_profile *profile = import->profile;

	HB_TRY(hb_xprof_settle_lanes(import));
	if (profile->spans.nr == 0)
		return hb_fail(
			err, ENODATA,
			"%s: holds no event of a host thread, a TPU or a GPU. If it is whole, "
			"profile again while the job is running",
			profile->path);
	HB_TRY(set_clock(import, err));
	HB_TRY(name_host_after_file(profile));
	HB_TRY(hb_xprof_join_threads(import));
	HB_TRY(hb_xprof_refine_threads(import));
	HB_TRY(hb_xprof_refine_devices(import));
	HB_TRY(hb_xprof_link(import));
	return hb_xprof_list_collectives(import);
}

static int read_with(int (*import_file)(struct hb_xprof_import *import, struct hb_error *err),
		     const char *path, bool for_drawing, struct hb_profile **out,
		     struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_xprof_import import = {
		.profile = hb_profile_new(path),
		.warnings = warnings,
		.for_drawing = for_drawing,
		.started_wall_ns = HB_UNKNOWN,
	};
	int status = import.profile ? import_file(&import, err) : -ENOMEM;

	if (status == 0)
		status = build(&import, err);
	if (status < 0)
		hb_profile_free(import.profile);
	else
		*out = import.profile;
	free(import.rows.items);
	free(import.ties.items);
	free(import.parents);
	hb_xprof_hlo_free(&import.hlo);
	return status;
}

int hb_xprof_read_space(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
			struct hb_warnings *warnings, struct hb_error *err)
{
	return read_with(hb_xprof_import_space, files->list.items[0], for_drawing, out, warnings,
			 err);
}

int hb_xprof_read_json(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		       struct hb_warnings *warnings, struct hb_error *err)
{
	return read_with(hb_xprof_import_json, files->list.items[0], for_drawing, out, warnings,
			 err);
}
