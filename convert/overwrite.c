#include "convert/overwrite.h"
#include "convert/read/inputs.h"
#include "convert/read/pid_mapping.h"
#include "convert/read/summaries.h"
#include "core/file.h"

#include <sys/stat.h>

static bool is_file(const char *path, const struct stat *file)
{
	struct stat info;

	return path && stat(path, &info) == 0 && info.st_dev == file->st_dev &&
	       info.st_ino == file->st_ino;
}

static bool has_file(const struct hb_paths *paths, const struct stat *file)
{
	HB_EACH(path, &paths->list) {
		if (is_file(*path, file))
			return true;
	}
	return false;
}

static int add_traces(const struct hb_paths *traces, struct hb_paths *files)
{
	HB_EACH(path, &traces->list) {
		char *mapping = hb_pid_mapping_beside(*path);
		int status = mapping ? hb_paths_add(files, mapping, NULL) : -ENOMEM;

		free(mapping);
		HB_TRY(status);
		HB_TRY(hb_paths_add(files, *path, NULL));
	}
	return 0;
}

static int add_found(const struct hb_inputs *found, struct hb_paths *files)
{
	HB_TRY(add_traces(&found->traces, files));
	HB_TRY(add_traces(&found->deep_traces, files));
	HB_EACH(profile, &found->profiles) {
		HB_EACH(path, &profile->files.list)
			HB_TRY(hb_paths_add(files, *path, NULL));
		if (profile->format->find_sidecars)
			HB_TRY(profile->format->find_sidecars(profile->files.list.items[0], files));
	}
	return 0;
}

/* What is wrong with an input is left for loading to say. */
static int list_files(char *path, bool for_drawing, struct hb_paths *files)
{
	struct hb_inputs found = { .draws_logs = for_drawing };
	struct hb_warnings ignored = { 0 };
	int status = hb_paths_add(files, strcmp(path, "-") == 0 ? HB_STDIN_PATH : path, NULL);

	if (status == 0)
		status = hb_inputs_find_all(&path, 1, &found, &ignored, &(struct hb_error){ "" });
	if (status != -ENOMEM)
		status = add_found(&found, files);
	if (status == 0 && !for_drawing && hb_is_directory(path))
		status = hb_summaries_find(path, files);
	hb_inputs_free(&found);
	hb_warnings_free(&ignored);
	return status;
}

int hb_refuse_overwrite(const char *option, const char *output,
			const struct hb_load_options *inputs, struct hb_error *err)
{
	struct hb_paths files = { 0 };
	struct stat old;
	int status = 0;

	if (!output || stat(output, &old) != 0)
		return 0;
	for (size_t i = 0; status >= 0 && i < inputs->nr_paths; i++)
		status = list_files(inputs->paths[i], inputs->for_drawing, &files);

	bool is_input = is_file(inputs->pid_mapping_path, &old) || has_file(&files, &old);
	hb_paths_free(&files);
	HB_TRY(status);
	if (is_input)
		return hb_fail(err, EINVAL, "%s: is also an input; give %s another name", output,
			       option);
	return 0;
}
