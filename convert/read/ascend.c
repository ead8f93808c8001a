#include "convert/read/ascend_import.h"
#include "core/text.h"

/* msprof adds a file, named by the time, at each export of the same run: keep the last export. */
static void keep_last_export(struct hb_paths *files, size_t first)
{
	const char *last = "";
	size_t kept = first;

	for (size_t i = first; i < files->list.nr; i++) {
		const char *stamp = strrchr(files->list.items[i], '_');

		if (strcmp(stamp, last) > 0)
			last = stamp;
	}
	for (size_t i = first; i < files->list.nr; i++) {
		char *path = files->list.items[i];

		if (strcmp(strrchr(path, '_'), last) == 0)
			files->list.items[kept++] = path;
		else
			free(path);
	}
	files->list.nr = kept;
}

int hb_ascend_find(const char *directory, struct hb_paths *files)
{
	/* The first that matches wins: trace_view.json already holds the nested msprof's events. */
	static const struct {
		const char *pattern;
		bool is_stamped;
	} layouts[] = {
		{ "ASCEND_PROFILER_OUTPUT/trace_view.json", false },
		{ "trace_view.json", false },
		{ "mindstudio_profiler_output/msprof_slice_*.json", false },
		{ "mindstudio_profiler_output/msprof_[0-9]*.json", true },
		{ "msprof_slice_*.json", false },
		{ "msprof_[0-9]*_[0-9]*_[0-9]*.json", false }, /* 2023: one an iteration */
		{ "msprof_[0-9]*.json", true },
	};
	size_t first = files->list.nr;

	for (size_t i = 0; i < HB_COUNT(layouts) && files->list.nr == first; i++) {
		HB_TRY(hb_paths_match(files, directory, layouts[i].pattern));
		if (layouts[i].is_stamped)
			keep_last_export(files, first);
	}
	return 0;
}

static int build(struct hb_ascend_import *import, const struct hb_paths *files,
		 struct hb_warnings *warnings, struct hb_error *err)
{
	/* Later than any uptime, and earlier than any date. */
	const int64_t raw_clock_limit_ns = INT64_C(1000000000000000000);
	struct hb_profile *profile = import->profile;

	HB_TRY(hb_ascend_read_sidecars(import, files->list.items[0], warnings));
	HB_EACH(path, &files->list) {
		HB_TRY(hb_ascend_read_events(import, *path, warnings, err));
		if (!hb_starts_with(hb_base_name(*path), "msprof_slice_") ||
		    path == HB_LAST(&files->list))
			HB_TRY(HB_PUSH(&import->export_ends, profile->spans.nr));
	}
	HB_TRY(hb_ascend_settle_lanes(import, err));
	hb_profile_index(profile);

	if (profile->range.end_ns < raw_clock_limit_ns) {
		profile->wall_offset_ns = profile->raw_offset_ns;
		profile->raw_offset_ns = 0;
	} else {
		profile->wall_offset_ns = 0;
	}
	return hb_ascend_link(import);
}

int hb_ascend_read(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		   struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_ascend_import import = {
		.profile = hb_profile_new(files->list.items[0]),
		.for_drawing = for_drawing,
		.device_id = HB_UNKNOWN,
	};
	int status = import.profile ? build(&import, files, warnings, err) : -ENOMEM;

	if (status < 0)
		hb_profile_free(import.profile);
	else
		*out = import.profile;
	free(import.groups.items);
	free(import.rows.items);
	free(import.flow_ends.items);
	free(import.export_ends.items);
	hb_map_free(&import.group_by_pid);
	hb_map_free(&import.row_by_key);
	hb_map_free(&import.counter_by_key);
	return status;
}
