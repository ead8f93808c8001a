#include "convert/read/ascend_import.h"
#include "convert/read/database.h"
#include "core/head.h"

#include <inttypes.h>

/* Of one run: JSON timelines, a database, or both. */
struct sources {
	char *const *timelines;
	size_t nr_timelines;
	const char *database; /* or NULL */
};

/* The number of slices is written nowhere, so a missing last one goes unnoticed. */
static void check_slices(const struct sources *sources, struct hb_warnings *warnings)
{
	int64_t expected = 0;

	for (size_t i = 0; i < sources->nr_timelines; i++) {
		int64_t number = hb_ascend_slice_number(sources->timelines[i]);

		if (number > expected || (number == 0 && sources->nr_timelines == 1))
			hb_warn(warnings,
				"%s: is read without slice %" PRId64 " of its timeline, so every "
				"figure may be wrong; give the directory that has all the slices",
				sources->timelines[i], number > expected ? expected : 1);
		expected = number >= 0 && number < INT64_MAX ? number + 1 : 0;
	}
}

static int read_timelines(struct hb_ascend_import *import, const struct sources *sources,
			  struct hb_warnings *warnings, struct hb_error *err)
{
	check_slices(sources, warnings);
	for (size_t i = 0; i < sources->nr_timelines; i++) {
		if (i > 0 && hb_ascend_slice_number(sources->timelines[i]) <= 0)
			HB_TRY(HB_PUSH(&import->export_ends, import->profile->spans.nr));
		HB_TRY(hb_ascend_read_events(import, sources->timelines[i], warnings, err));
	}
	if (!sources->database || import->has_calls || import->profile->spans.nr == 0)
		return 0;

	int status = hb_ascend_read_calls(import, sources->database, warnings, err);
	if (status < 0 && status != -ENOMEM)
		hb_warn(warnings, "%s. Going on with the JSON alone", err->message);
	return status == -ENOMEM ? status : 0;
}

static int build(struct hb_ascend_import *import, const struct sources *sources,
		 struct hb_warnings *warnings, struct hb_error *err)
{
	/* Later than any uptime, and earlier than any date. */
	const int64_t raw_clock_limit_ns = INT64_C(1000000000000000000);
	struct hb_profile *profile = import->profile;

	HB_TRY(hb_ascend_read_sidecars(import, profile->path, warnings));
	HB_TRY(sources->nr_timelines > 0
		       ? read_timelines(import, sources, warnings, err)
		       : hb_ascend_read_tables(import, sources->database, warnings, err));
	HB_TRY(HB_PUSH(&import->export_ends, profile->spans.nr));
	HB_TRY(hb_ascend_settle_lanes(import, err));
	HB_TRY(hb_profile_index(profile));

	if (profile->range.end_ns < raw_clock_limit_ns) {
		profile->wall_offset_ns = profile->raw_offset_ns;
		profile->raw_offset_ns = 0;
	} else {
		profile->wall_offset_ns = 0;
	}
	HB_TRY(hb_ascend_link(import));
	return hb_ascend_list_collectives(import);
}

static int read_sources(const struct sources *sources, bool for_drawing, struct hb_profile **out,
			struct hb_warnings *warnings, struct hb_error *err)
{
	const char *path = sources->nr_timelines > 0 ? sources->timelines[0] : sources->database;
	struct hb_ascend_import import = {
		.profile = hb_profile_new(path),
		.for_drawing = for_drawing,
		.device_id = HB_UNKNOWN,
	};
	int status = import.profile ? build(&import, sources, warnings, err) : -ENOMEM;

	if (status < 0)
		hb_profile_free(import.profile);
	else
		*out = import.profile;
	free(import.groups.items);
	free(import.rows.items);
	free(import.flow_ends.items);
	free(import.parts.items);
	free(import.export_ends.items);
	hb_map_free(&import.group_by_pid);
	hb_map_free(&import.row_by_key);
	hb_map_free(&import.counter_by_key);
	return hb_explain_limit(status, path, err);
}

static bool is_database(const char *path, struct hb_str head)
{
	(void)path;
	return hb_is_database(head);
}

/* The JSON comes first: its Overlap Analysis is the vendor's window, whatever the version. */
int hb_ascend_read(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		   struct hb_warnings *warnings, struct hb_error *err)
{
	struct sources sources = { files->list.items, files->list.nr, NULL };
	const char *last = *HB_LAST(&files->list);

	if (hb_file_starts_like(last, is_database) ||
	    (files->list.nr > 1 && strstr(hb_base_name(last), ".db"))) {
		sources.database = last;
		sources.nr_timelines--;
	}

	int status = read_sources(&sources, for_drawing, out, warnings, err);
	if (status == 0 || status == -ENOMEM || !sources.database || sources.nr_timelines == 0)
		return status;
	hb_warn(warnings, "%s. Going on with the database beside it", err->message);
	sources.nr_timelines = 0;
	return read_sources(&sources, for_drawing, out, warnings, err);
}
