#include "convert/overwrite.h"
#include "convert/read/inputs.h"
#include "convert/read/own_output.h"
#include "convert/read/pid_mapping.h"
#include "convert/read/summaries.h"
#include "core/file.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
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
		status = (int)hb_min(hb_summaries_find(path, files), 0);
	hb_inputs_free(&found);
	hb_warnings_free(&ignored);
	return status;
}

static int refuse_input(const struct hb_named_output *output, const struct hb_load_options *inputs,
			struct hb_error *err)
{
	struct hb_paths files = { 0 };
	struct stat old;
	int status = 0;

	if (stat(output->path, &old) != 0)
		return 0;
	for (size_t i = 0; status == 0 && i < inputs->nr_paths; i++)
		status = list_files(inputs->paths[i], inputs->for_drawing, &files);

	bool is_input = is_file(inputs->pid_mapping_path, &old) || has_file(&files, &old);
	hb_paths_free(&files);
	HB_TRY(status);
	if (is_input)
		return hb_fail(err, EINVAL, "%s: is also an input; give %s another name",
			       output->path, output->option);
	return 0;
}

/* Neither need exist yet. */
static bool is_same_name(const char *a, const char *b)
{
	char directories[2][PATH_MAX];
	struct stat first;

	snprintf(directories[0], PATH_MAX, "%s", a);
	snprintf(directories[1], PATH_MAX, "%s", b);
	return strcmp(hb_base_name(a), hb_base_name(b)) == 0 &&
	       stat(dirname(directories[0]), &first) == 0 &&
	       is_file(dirname(directories[1]), &first);
}

int hb_refuse_overwrites(const struct hb_named_output *outputs, size_t nr_outputs,
			 const struct hb_load_options *inputs, struct hb_error *err)
{
	for (const struct hb_named_output *at = outputs; at < outputs + nr_outputs; at++) {
		if (!at->path)
			continue;
		for (const struct hb_named_output *other = outputs; other < at; other++) {
			if (other->path && is_same_name(at->path, other->path))
				return hb_fail(err, EINVAL,
					       "%s: is also the output of %s; give %s another name",
					       at->path, other->option, at->option);
		}
		HB_TRY(refuse_input(at, inputs, err));
	}
	return 0;
}

bool hb_would_replace_argument(const char *output, char *const *command)
{
	struct stat old;

	if (lstat(output, &old) != 0 || !S_ISREG(old.st_mode) || old.st_size == 0)
		return false;
	while (*command && !is_file(*command, &old))
		command++;
	return *command && !hb_is_dat_file(output);
}

/* A profile's files cannot be made again. The vendor's own conversions can. */
int hb_refuse_foreign_output(const char *output, struct hb_error *err)
{
	if (hb_starts_with(hb_base_name(output), "ftrace_data.") || !hb_holds_foreign_data(output))
		return 0;
	return hb_fail(err, EEXIST,
		       "%s: holds data that 'hbtrace convert' did not write; give -o another name, "
		       "or remove it first",
		       output);
}
