#include "convert/read/summaries.h"
#include "convert/read/inputs.h"
#include "core/file.h"
#include "core/progress.h"

/* Of the warnings that the hosts passed on, and of the files that were left out. */
#define MOST_WARNINGS 40

struct merger {
	struct hb_summary *all;
	struct hb_warnings *warnings;
	struct hb_error *err; /* the last failure */
	size_t nr_summaries;
	size_t nr_failed;
	struct hb_map seen;
};

static int go_on(struct merger *merger, int status)
{
	if (status == 0 || status == -ENOMEM)
		return status;
	if (merger->nr_failed++ < MOST_WARNINGS)
		hb_warn(merger->warnings, "%s. Going on without it", merger->err->message);
	return 0;
}

/* Links and repeats count once. */
static int add_file(struct merger *merger, const char *path)
{
	int status = hb_is_new_file(&merger->seen, path);

	if (status <= 0)
		return status;
	merger->nr_summaries++;
	return go_on(merger, hb_summary_read(path, merger->all, merger->err));
}

/* Returns how many profiles @path has, or fails if it has no input at all. */
static int count_profiles(char *path, struct hb_error *err)
{
	struct hb_inputs inputs = { 0 };
	struct hb_warnings ignored = { 0 };
	int status = hb_inputs_find_all(&path, 1, &inputs, &ignored, err);
	int count = (int)hb_min((int64_t)inputs.profiles.nr, INT32_MAX);

	hb_inputs_free(&inputs);
	hb_warnings_free(&ignored);
	return status < 0 ? status : count;
}

/* Beside one summary, any JSON file should be another. */
static int pick_summaries(char *directory, const struct hb_paths *entries, struct hb_paths *files)
{
	struct hb_error ignored;
	size_t first = 0;

	while (first < entries->list.nr && !hb_holds_summary(entries->list.items[first]))
		first++;
	if (first == entries->list.nr || count_profiles(directory, &ignored) > 0)
		return 0;
	HB_EACH(file, &entries->list) {
		if (!hb_is_directory(*file) &&
		    (strstr(hb_base_name(*file), ".json") || hb_holds_summary(*file)))
			HB_TRY(hb_paths_add(files, *file, NULL));
	}
	return 1;
}

int hb_summaries_find(char *directory, struct hb_paths *files)
{
	struct hb_paths entries = { 0 };
	int status = hb_paths_match(&entries, directory, "*");

	if (status == 0)
		status = hb_paths_match(&entries, directory, "*/*.json*");
	if (status == 0)
		status = pick_summaries(directory, &entries, files);
	hb_paths_free(&entries);
	return status;
}

static int add_path(struct merger *merger, char *path, struct hb_paths *rest)
{
	const char *file = strcmp(path, "-") == 0 ? HB_STDIN_PATH : path;
	struct hb_paths files = { 0 };

	if (!hb_is_directory(path))
		return hb_holds_summary(file) ? add_file(merger, file)
					      : hb_paths_add(rest, path, NULL);

	int status = hb_summaries_find(path, &files);
	for (size_t i = 0; status > 0 && i < files.list.nr; i++)
		status = add_file(merger, files.list.items[i]) < 0 ? -ENOMEM : 1;
	hb_paths_free(&files);
	return status == 0 ? hb_paths_add(rest, path, NULL) : (int)hb_min(status, 0);
}

static int keep_usable(struct merger *merger, struct hb_paths *rest)
{
	size_t nr_kept = 0;
	int failure = 0;

	HB_EACH(path, &rest->list) {
		int status = (int)hb_min(count_profiles(*path, merger->err), 0);

		if (status == 0)
			rest->list.items[nr_kept++] = *path;
		else
			free(*path);
		failure = failure ? failure : go_on(merger, status);
	}
	rest->list.nr = nr_kept;
	return failure;
}

int hb_summaries_read(char *const *paths, size_t nr_paths, struct hb_summary *all,
		      struct hb_paths *rest, struct hb_warnings *warnings, struct hb_error *err)
{
	HB_PROGRESS("looking for summaries");
	struct merger merger = { .all = all, .warnings = warnings, .err = err };
	int status = 0;

	for (size_t i = 0; status == 0 && i < nr_paths; i++)
		status = add_path(&merger, paths[i], rest);
	hb_map_free(&merger.seen);
	HB_TRY(status);
	if (merger.nr_summaries == 0)
		return 0;
	HB_TRY(keep_usable(&merger, rest));
	if (all->members.nr == 0 && rest->list.nr == 0) {
		if (merger.nr_failed == 1)
			hb_warnings_free(warnings);
		return merger.nr_failed == 1
			       ? -EBADMSG
			       : hb_fail(err, EBADMSG,
					 "none of the summaries can be read; write them again");
	}
	if (merger.nr_failed > MOST_WARNINGS)
		hb_warn(warnings, "%zu more files were left out", merger.nr_failed - MOST_WARNINGS);
	for (size_t i = 0; i < all->warnings.nr && i < MOST_WARNINGS; i++)
		hb_warn(warnings, "%s", all->warnings.items[i].text);
	if (all->warnings.nr > MOST_WARNINGS)
		hb_warn(warnings, "the summaries hold %zu more warnings",
			all->warnings.nr - MOST_WARNINGS);
	return 0;
}
