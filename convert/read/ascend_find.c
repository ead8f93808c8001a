/* Picks, from the files that the exports of one run left in a directory, those to read. */
#include "convert/read/ascend_import.h"
#include "convert/read/own_output.h"

#include <limits.h>
#include <stdio.h>

/* The length of @path without ".gz" or ".zst". */
static size_t plain_length(const char *path)
{
	bool is_packed = hb_ends_with(path, ".gz") || hb_ends_with(path, ".zst");

	return is_packed ? (size_t)(strrchr(path, '.') - path) : strlen(path);
}

static void drop(struct hb_paths *paths, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		free(paths->list.items[i]);
	if (end > first)
		memmove(&paths->list.items[first], &paths->list.items[end],
			(paths->list.nr - end) * sizeof(char *));
	paths->list.nr -= end - first;
}

int hb_ascend_match(struct hb_paths *paths, const char *directory, const char *pattern)
{
	static const char *const suffixes[] = { "", ".gz", ".zst" };
	size_t first = paths->list.nr;
	char whole[PATH_MAX];

	for (size_t i = 0; i < HB_COUNT(suffixes); i++) {
		snprintf(whole, sizeof(whole), "%s%s", pattern, suffixes[i]);
		HB_TRY(hb_paths_match(paths, directory, whole));
	}
	for (size_t i = paths->list.nr; i-- > first;) {
		if (hb_is_directory(paths->list.items[i]) ||
		    hb_holds_own_output(paths->list.items[i]))
			drop(paths, i, i + 1);
	}
	if (paths->list.nr - first < 2)
		return 0;
	qsort(&paths->list.items[first], paths->list.nr - first, sizeof(char *), hb_compare_paths);
	for (size_t i = paths->list.nr - 1; i > first; i--) {
		const char *before = paths->list.items[i - 1];
		size_t len = plain_length(paths->list.items[i]);

		if (len == plain_length(before) && memcmp(before, paths->list.items[i], len) == 0)
			drop(paths, i, i + 1);
	}
	return 0;
}

int64_t hb_ascend_slice_number(const char *path)
{
	const char *name = hb_base_name(path);
	const char *mark = hb_starts_with(name, "msprof_") ? strstr(name, "_slice_") : NULL;

	return mark ? hb_number_at(mark + strlen("_slice_")) : HB_UNKNOWN;
}

/* In order of writing: by the time that ends the name, then by slice. */
static int compare_exports(const void *left, const void *right)
{
	const char *a = *(char *const *)left;
	const char *b = *(char *const *)right;
	int order =
		hb_compare(hb_number_at(strrchr(a, '_') + 1), hb_number_at(strrchr(b, '_') + 1));

	return order ? order : hb_compare(hb_ascend_slice_number(a), hb_ascend_slice_number(b));
}

/*
 * Each export of a run adds one file, or its slices, named by the time. Each slice has the time
 * at which it was written, so only their rising numbers tell which belong together.
 */
static void keep_last_export(struct hb_paths *files, size_t first)
{
	char **paths = files->list.items;
	size_t start = files->list.nr - 1;

	qsort(&paths[first], files->list.nr - first, sizeof(char *), compare_exports);
	while (start > first && hb_ascend_slice_number(paths[start - 1]) >= 0 &&
	       hb_ascend_slice_number(paths[start - 1]) < hb_ascend_slice_number(paths[start]))
		start--;
	drop(files, first, start);
}

static int find_timelines(const char *directory, struct hb_paths *files)
{
	/* The first that matches wins: trace_view.json already holds the nested msprof's events. */
	static const struct {
		const char *pattern;
		const char *slices;
	} layouts[] = {
		{ "ASCEND_PROFILER_OUTPUT/trace_view.json", NULL },
		{ "trace_view.json", NULL },
		{ "mindstudio_profiler_output/msprof_[0-9]*.json",
		  "mindstudio_profiler_output/msprof_slice_*.json" },
		{ "msprof_[0-9]*_[0-9]*_[0-9]*.json", NULL }, /* 2023: one an iteration */
		{ "msprof_[0-9]*.json", "msprof_slice_*.json" },
	};
	size_t first = files->list.nr;

	for (size_t i = 0; i < HB_COUNT(layouts) && files->list.nr == first; i++) {
		HB_TRY(hb_ascend_match(files, directory, layouts[i].pattern));
		if (layouts[i].slices)
			HB_TRY(hb_ascend_match(files, directory, layouts[i].slices));
		if (layouts[i].slices && files->list.nr > first)
			keep_last_export(files, first);
	}
	return 0;
}

static int find_database(const char *directory, struct hb_paths *files)
{
	size_t first = files->list.nr;

	HB_TRY(hb_ascend_match(files, directory, "ASCEND_PROFILER_OUTPUT/" HB_ASCEND_DATABASES));
	if (files->list.nr == first)
		HB_TRY(hb_ascend_match(files, directory, HB_ASCEND_DATABASES));
	/* These are of several ranks, and each is found as a file. */
	if (files->list.nr > first + 1)
		drop(files, first, files->list.nr);
	if (files->list.nr > first)
		return 0;
	HB_TRY(hb_ascend_match(files, directory, "msprof_[0-9]*.db"));
	if (files->list.nr > first)
		keep_last_export(files, first);
	return 0;
}

int hb_ascend_find(const char *directory, struct hb_paths *files)
{
	HB_TRY(find_timelines(directory, files));
	return find_database(directory, files);
}
