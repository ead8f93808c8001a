#include "convert/read/inputs.h"
#include "convert/read/dat.h"
#include "convert/read/ftrace_text.h"
#include "convert/read/logs/phases.h"
#include "convert/read/own_output.h"
#include "convert/read/pid_mapping.h"
#include "core/head.h"

#include <fnmatch.h>
#include <sys/stat.h>

#define MAX_DEPTH 8
#define MAX_TRACE_DEPTH 2 /* as in run/hosts/node1/trace.dat */

/* A trace named on the command line beats one found in a directory, and there binary beats text. */
enum trace_priority {
	FOUND_TEXT = 1,
	FOUND_DAT,
	NAMED
};

struct finder {
	struct hb_inputs *inputs;
	struct hb_warnings *warnings;
	struct hb_map seen; /* files and directories, so that links and repeats count once */
	size_t nr_found;
	int trace_priority; /* of inputs->traces */
	bool takes_deep_traces;
	struct hb_paths unread; /* profiles that were never exported */
};

/* Files that people bring but we do not read, by their first bytes. */
static const struct {
	const char *magic;
	const char *problem;
} unsupported[] = {
	{ "PK\x03\x04", "is a zip archive; unpack it with unzip" },
	{ "\xfd"
	  "7zXZ",
	  "is compressed with xz; unpack it with unxz" },
	{ HB_OWN_JSON_START,
	  "was written by 'hbtrace convert'; give the inputs that it was made from" },
	{ "BZh", "is compressed with bzip2; unpack it with bunzip2" },
	{ "PERFILE2", "is a perf.data; give the text that 'perf script --ns' prints from it" },
	{ "SQLite format 3", "is a database, but not of an Ascend profile; give the profile's "
			     "directory" },
};

/* Returns 1 if the file is a trace. */
static int offer_trace(struct finder *finder, const char *path, const char *head, bool is_named)
{
	bool is_binary = hb_dat_recognise(head);
	int priority = is_named ? NAMED : is_binary ? FOUND_DAT : FOUND_TEXT;

	if (!is_binary && !hb_ftrace_text_recognise(head))
		return 0;
	finder->nr_found++;
	if (priority < finder->trace_priority)
		return 1;

	int status = hb_is_new_file(&finder->seen, path);
	HB_TRY(status);
	if (priority > finder->trace_priority)
		hb_paths_free(&finder->inputs->traces);
	else if (status == 0)
		return 1;
	finder->trace_priority = priority;
	HB_TRY(hb_paths_add(&finder->inputs->traces, path, NULL));
	return 1;
}

/* Takes over @files, whatever happens. */
static int offer_profile(struct finder *finder, const struct hb_profile_format *format,
			 struct hb_paths *files)
{
	int status = hb_is_new_file(&finder->seen, files->list.items[0]);
	struct hb_profile_files profile = { format, *files };

	finder->nr_found++;
	if (status > 0 && HB_PUSH(&finder->inputs->profiles, profile) == 0)
		return 0;
	hb_paths_free(files);
	return status == 0 ? 0 : -ENOMEM;
}

static int offer_lone_profile(struct finder *finder, const struct hb_profile_format *format,
			      const char *path)
{
	struct hb_paths files = { 0 };

	HB_TRY(hb_paths_add(&files, path, NULL));
	return offer_profile(finder, format, &files);
}

static int refuse(const char *path, struct hb_str head, struct hb_error *err)
{
	static const char tar_magic[] = "ustar";
	const size_t tar_magic_at = 257;

	if (head.len == 0)
		return hb_fail(err, ENODATA, "%s: is empty; copy or record it again", path);
	for (size_t i = 0; i < HB_COUNT(unsupported); i++) {
		if (hb_starts_with(head.text, unsupported[i].magic))
			return hb_fail(err, ENOTSUP, "%s: %s", path, unsupported[i].problem);
	}
	if (head.len > tar_magic_at && hb_starts_with(head.text + tar_magic_at, tar_magic))
		return hb_fail(err, ENOTSUP, "%s: is a tar archive; unpack it with 'tar xf'", path);
	if (memchr(head.text, '\0', head.len))
		return hb_fail(err, EINVAL,
			       "%s: is binary, but not a trace.dat or a profile (Ascend, Kineto, "
			       "XProf); give one of those. A Perfetto trace cannot be read",
			       path);
	head.text += strspn(head.text, "\r\n");
	return hb_fail(err, EINVAL,
		       "%s: starts with '%.*s', so is not a trace.dat, ftrace text or a profile "
		       "(Ascend, Kineto, XProf); give one of those, with nothing before it",
		       path, (int)hb_min((int64_t)strcspn(head.text, "\r\n"), 24), head.text);
}

static int add_pid_mapping(struct hb_inputs *inputs, const char *path, struct hb_error *err)
{
	if (inputs->pid_mapping_path && strcmp(inputs->pid_mapping_path, path) != 0)
		return hb_fail(err, EINVAL,
			       "%s and %s both map container ids; give the one made with the trace",
			       inputs->pid_mapping_path, path);
	inputs->pid_mapping_path = path;
	return 0;
}

static int add_named_file(struct finder *finder, const char *path, struct hb_str head,
			  struct hb_error *err)
{
	if (hb_is_own_output(path, head))
		return hb_fail(
			err, EINVAL,
			"%s: was written by 'hbtrace convert', for a viewer; give the trace and "
			"profiles that it was made from",
			path);
	if (hb_pid_mapping_recognise(head.text))
		return add_pid_mapping(finder->inputs, path, err);

	bool is_status_log = hb_phases_format.recognise(path, head);
	if (is_status_log && !finder->inputs->draws_logs)
		return hb_fail(err, EINVAL, "%s: is a MindSpore log; give it to 'hbtrace triage'",
			       path);

	const struct hb_profile_format *format =
		is_status_log ? &hb_phases_format : hb_profile_format_of(path, head);
	if (format)
		return offer_lone_profile(finder, format, path);

	int status = offer_trace(finder, path, head.text, true);
	return status == 0 ? refuse(path, head, err) : (int)hb_min(status, 0);
}

static int add_file(struct finder *finder, const char *path, struct hb_error *err)
{
	struct hb_input in;

	HB_TRY(hb_input_open(&in, path, 0, err));

	int status = add_named_file(finder, path, hb_head_of(&in), err);
	hb_input_close(&in);
	return status;
}

static bool looks_like_profile(const char *directory)
{
	return strstr(hb_base_name(directory), "_ascend_pt") ||
	       strstr(hb_base_name(directory), "_ascend_ms") ||
	       hb_starts_with(hb_base_name(directory), "PROF_");
}

static int search(struct finder *finder, const char *directory, int depth);

static bool is_named_like(const struct hb_profile_format *format, const char *path)
{
	return format->loose_files && fnmatch(format->loose_files, hb_base_name(path), 0) == 0;
}

static bool may_be_loose_profile(const char *path)
{
	for (const struct hb_profile_format *format = hb_profile_formats; format->read; format++) {
		if (is_named_like(format, path))
			return true;
	}
	return false;
}

static bool is_named_like_trace(const char *path)
{
	static const char *const names[] = { "trace*.dat", "trace*.dat.gz", "trace*.dat.zst",
					     "trace.txt", NULL };

	return hb_matches_any(names, hb_base_name(path));
}

/* A full disk leaves an empty trace, which must not pass for none. */
static int offer_found_trace(struct finder *finder, const char *path, struct hb_str head)
{
	int status = offer_trace(finder, path, head.text, false);
	struct hb_error why;

	if (status == 0 && is_named_like_trace(path)) {
		refuse(path, head, &why);
		hb_warn(finder->warnings, "%s. Going on without it", why.message);
	}
	return (int)hb_min(status, 0);
}

static int visit_file(struct finder *finder, const char *path, bool wants_trace, bool wants_profile)
{
	struct hb_error why;
	struct hb_input in;
	int status = hb_input_open(&in, path, 0, &why);

	if (status < 0 && status != -ENOMEM && (wants_profile || is_named_like_trace(path)))
		hb_warn(finder->warnings, "%s. Going on without it", why.message);
	if (status < 0)
		return status == -ENOMEM ? status : 0;
	if (hb_is_own_output(path, hb_head_of(&in))) {
		hb_input_close(&in);
		return 0;
	}

	const struct hb_profile_format *format = hb_profile_format_of(path, hb_head_of(&in));
	if (!format && wants_trace)
		status = offer_found_trace(finder, path, hb_head_of(&in));
	else if (format && wants_profile && is_named_like(format, path) &&
		 !(format->is_copy && format->is_copy(path)))
		status = offer_lone_profile(finder, format, path);
	hb_input_close(&in);
	return status;
}

static bool is_dat(const char *path, struct hb_str head)
{
	(void)path;
	return hb_dat_recognise(head.text);
}

bool hb_is_dat_file(const char *path)
{
	return hb_file_starts_like(path, is_dat);
}

static int visit_deep_trace(struct finder *finder, const char *path)
{
	if (!hb_is_dat_file(path))
		return 0;
	finder->nr_found++;
	return hb_paths_add(&finder->inputs->deep_traces, path, NULL);
}

static int visit(struct finder *finder, const char *path, int depth, bool in_profile)
{
	struct stat info;

	if (stat(path, &info) != 0)
		return 0;
	if (S_ISDIR(info.st_mode))
		return in_profile || depth == MAX_DEPTH ? 0 : search(finder, path, depth + 1);
	if (finder->takes_deep_traces && depth > 0 && depth <= MAX_TRACE_DEPTH && !in_profile &&
	    S_ISREG(info.st_mode) && fnmatch("*.dat*", hb_base_name(path), 0) == 0)
		HB_TRY(visit_deep_trace(finder, path));

	bool wants_trace = depth == 0; /* one deeper down is likely of another run */
	bool wants_profile = !in_profile && may_be_loose_profile(path);
	if (!S_ISREG(info.st_mode) || (!wants_trace && !wants_profile))
		return 0;
	return visit_file(finder, path, wants_trace, wants_profile);
}

/* Returns 1 if @directory is one profile. */
static int offer_directory(struct finder *finder, const char *directory)
{
	for (const struct hb_profile_format *format = hb_profile_formats; format->read; format++) {
		struct hb_paths files = { 0 };
		int status = format->find ? format->find(directory, &files) : 0;

		if (status == 0 && files.list.nr > 0) {
			HB_TRY(offer_profile(finder, format, &files));
			return 1;
		}
		hb_paths_free(&files);
		HB_TRY(status);
	}
	return 0;
}

static int search(struct finder *finder, const char *directory, int depth)
{
	struct hb_paths entries = { 0 };
	size_t nr_before = finder->inputs->profiles.nr;
	int status = hb_is_new_file(&finder->seen, directory);

	if (status <= 0) {
		finder->nr_found += depth == 0;
		return status;
	}
	status = offer_directory(finder, directory);
	HB_TRY(status);

	bool is_profile = status > 0;
	status = hb_paths_match(&entries, directory, "*");
	for (size_t i = 0; status == 0 && i < entries.list.nr; i++)
		status = visit(finder, entries.list.items[i], depth, is_profile);
	hb_paths_free(&entries);

	if (status == 0 && !is_profile && finder->inputs->profiles.nr == nr_before &&
	    looks_like_profile(directory))
		status = hb_paths_add(&finder->unread, directory, NULL);
	return status;
}

static int offer_status_logs(struct finder *finder, const char *directory)
{
	struct hb_paths logs = { 0 };
	int status = hb_phases_find(directory, &logs);

	for (size_t i = 0; status == 0 && i < logs.list.nr; i++)
		status = offer_lone_profile(finder, &hb_phases_format, logs.list.items[i]);
	hb_paths_free(&logs);
	return status;
}

static int add_directory(struct finder *finder, const char *path, struct hb_error *err)
{
	static const char not_exported[] = "has no timeline yet; export it with "
					   "torch_npu.profiler.profiler.analyse() "
					   "or 'msprof --export=on'";
	size_t nr_before = finder->nr_found;

	hb_paths_free(&finder->unread);
	HB_TRY(search(finder, path, 0));
	/* Logs that lie beside a capture may be of any run. */
	if (finder->nr_found == nr_before && finder->unread.list.nr == 0 &&
	    finder->inputs->draws_logs)
		HB_TRY(offer_status_logs(finder, path));
	if (finder->nr_found > nr_before) {
		HB_EACH(unread, &finder->unread.list)
			hb_warn(finder->warnings, "%s: was left out: it %s", *unread, not_exported);
		return 0;
	}
	if (finder->unread.list.nr > 0)
		return hb_fail(err, ENOENT, "%s: %s", *HB_LAST(&finder->unread.list), not_exported);
	return hb_fail(
		err, ENOENT,
		"%s: holds no trace and no profile that can be read; give a trace.dat, a "
		"*_ascend_pt or PROF_* directory, "
		"a Kineto or XProf file, or their parent. For a job's logs, use 'hbtrace triage'",
		path);
}

static int find(struct finder *finder, char *const *paths, size_t nr_paths, struct hb_error *err)
{
	int status = 0;

	for (size_t i = 0; status == 0 && i < nr_paths; i++) {
		const char *path = strcmp(paths[i], "-") == 0 ? HB_STDIN_PATH : paths[i];

		status = hb_is_directory(path) ? add_directory(finder, path, err)
					       : add_file(finder, path, err);
	}
	hb_map_free(&finder->seen);
	hb_paths_free(&finder->unread);
	return status;
}

int hb_inputs_find_all(char *const *paths, size_t nr_paths, struct hb_inputs *inputs,
		       struct hb_warnings *warnings, struct hb_error *err)
{
	struct finder finder = { .inputs = inputs,
				 .warnings = warnings,
				 .takes_deep_traces = true };

	return find(&finder, paths, nr_paths, err);
}

int hb_inputs_find(char *const *paths, size_t nr_paths, struct hb_inputs *inputs,
		   struct hb_warnings *warnings, struct hb_error *err)
{
	struct finder finder = { .inputs = inputs, .warnings = warnings };

	HB_TRY(find(&finder, paths, nr_paths, err));
	if (inputs->traces.list.nr > 1)
		return hb_fail(err, EINVAL, "%s and %s are both scheduler traces; name just one",
			       inputs->traces.list.items[0], inputs->traces.list.items[1]);
	if (inputs->traces.list.nr == 1)
		inputs->trace_path = inputs->traces.list.items[0];
	return 0;
}

void hb_inputs_free(struct hb_inputs *inputs)
{
	HB_EACH(profile, &inputs->profiles)
		hb_paths_free(&profile->files);
	free(inputs->profiles.items);
	hb_paths_free(&inputs->traces);
	hb_paths_free(&inputs->deep_traces);
	*inputs = (struct hb_inputs){ 0 };
}
