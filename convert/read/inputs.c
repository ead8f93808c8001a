#include "convert/read/inputs.h"
#include "convert/read/ascend.h"
#include "convert/read/dat.h"
#include "convert/read/ftrace_text.h"
#include "core/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_DEPTH 8
#define HEAD_BYTES 8192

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
	int trace_priority;
	struct hb_paths traces; /* those of that priority */
	struct hb_paths unread; /* profiles that have no JSON */
};

/* Files that people bring but we do not read, by their first bytes. */
static const struct {
	const char *magic;
	const char *problem;
} unsupported[] = {
	{ "\x1f\x8b", "is compressed with gzip; unpack it with gunzip" },
	{ "\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it with unzstd" },
	{ "PK\x03\x04", "is a zip archive; unpack it with unzip" },
	{ "\xff\xfe", "is UTF-16 text; convert it with 'iconv -f UTF-16 -t UTF-8'" },
	{ "\xfe\xff", "is UTF-16 text; convert it with 'iconv -f UTF-16 -t UTF-8'" },
	{ "SQLite format 3",
	  "is a database; hbtrace reads a profile's JSON, so export it as text" },
};

/* Returns 1 the first time that it is given a file, then 0. */
static int is_new(struct finder *finder, const char *path)
{
	struct stat info;

	if (stat(path, &info) != 0)
		return 1;

	uint64_t key = hb_hash_u64(info.st_dev) ^ info.st_ino;
	if (hb_map_get(&finder->seen, key) != HB_NONE)
		return 0;
	HB_TRY(hb_map_put(&finder->seen, key, true));
	return 1;
}

/* Gives the start of a plain file, after any byte order mark. */
static int read_head(const char *path, char head[HEAD_BYTES], struct hb_error *err)
{
	static const char mark[] = "\xef\xbb\xbf";
	struct stat info;

	if (stat(path, &info) != 0)
		return hb_fail(err, errno, "%s: %s; check the path", path, strerror(errno));
	if (!S_ISREG(info.st_mode))
		return hb_fail(err, EINVAL, "%s: is a pipe or device; save it to a file first",
			       path);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int64_t len = fd < 0 ? -errno : hb_read_at(fd, head, HEAD_BYTES - 1, 0);
	if (fd >= 0)
		close(fd);
	if (len < 0)
		return hb_fail(err, (int)-len, "%s: cannot read: %s; check its owner and mode",
			       path, strerror((int)-len));
	if (len == 0)
		return hb_fail(err, ENODATA, "%s: is empty; copy or record it again", path);
	head[len] = '\0';
	if (hb_starts_with(head, mark))
		memmove(head, head + strlen(mark), (size_t)len + 1 - strlen(mark));
	return 0;
}

/* Returns 1 if the file is a trace. */
static int offer_trace(struct finder *finder, const char *path, const char *head, bool is_named)
{
	bool is_dat = hb_dat_recognise(head);
	int priority = is_named ? NAMED : is_dat ? FOUND_DAT : FOUND_TEXT;

	if (!is_dat && !hb_ftrace_text_recognise(head))
		return 0;
	finder->nr_found++;
	if (priority < finder->trace_priority)
		return 1;

	int status = is_new(finder, path);
	HB_TRY(status);
	if (priority > finder->trace_priority)
		hb_paths_free(&finder->traces);
	else if (status == 0)
		return 1;
	finder->trace_priority = priority;
	HB_TRY(hb_paths_add(&finder->traces, path, NULL));
	return 1;
}

/* Takes over @files, whatever happens. */
static int offer_profile(struct finder *finder, struct hb_paths *files)
{
	int status = is_new(finder, files->list.items[0]);

	finder->nr_found++;
	if (status > 0 && HB_PUSH(&finder->inputs->profiles, *files) == 0)
		return 0;
	hb_paths_free(files);
	return status == 0 ? 0 : -ENOMEM;
}

static int add_file(struct finder *finder, const char *path, struct hb_error *err)
{
	char head[HEAD_BYTES];

	HB_TRY(read_head(path, head, err));

	int status = offer_trace(finder, path, head, true);
	if (status != 0)
		return status < 0 ? status : 0;

	char first = head[strspn(head, " \t\r\n")];
	if (first == '[' || first == '{') {
		struct hb_paths files = { 0 };

		HB_TRY(hb_paths_add(&files, path, NULL));
		return offer_profile(finder, &files);
	}
	for (size_t i = 0; i < HB_COUNT(unsupported); i++) {
		if (hb_starts_with(head, unsupported[i].magic))
			return hb_fail(err, ENOTSUP, "%s: %s", path, unsupported[i].problem);
	}
	head[strcspn(head, "\r\n")] = '\0';
	return hb_fail(err, EINVAL,
		       "%s: starts with '%.24s', so is not a trace.dat, the kernel's ftrace text "
		       "or an Ascend JSON profile; give one of those, with nothing before it",
		       path, head);
}

static bool looks_like_profile(const char *directory)
{
	return strstr(hb_base_name(directory), "_ascend_pt") ||
	       strstr(hb_base_name(directory), "_ascend_ms") ||
	       hb_starts_with(hb_base_name(directory), "PROF_");
}

static int search(struct finder *finder, const char *directory, int depth);

static int visit(struct finder *finder, const char *path, int depth, bool in_profile)
{
	struct hb_error ignored;
	char head[HEAD_BYTES];

	if (hb_is_directory(path))
		return in_profile || depth == MAX_DEPTH ? 0 : search(finder, path, depth + 1);
	/* A trace deeper down is likely of another run. */
	if (depth > 0 || read_head(path, head, &ignored) < 0)
		return 0;
	return (int)hb_min(offer_trace(finder, path, head, false), 0);
}

static int search(struct finder *finder, const char *directory, int depth)
{
	struct hb_paths files = { 0 };
	struct hb_paths entries = { 0 };
	size_t nr_before = finder->inputs->profiles.nr;
	int status = is_new(finder, directory);

	if (status <= 0) {
		finder->nr_found += depth == 0;
		return status;
	}
	status = hb_ascend_find(directory, &files);

	bool is_profile = status == 0 && files.list.nr > 0;
	if (is_profile)
		status = offer_profile(finder, &files);
	else
		hb_paths_free(&files);
	if (status == 0)
		status = hb_paths_match(&entries, directory, "*");
	for (size_t i = 0; status == 0 && i < entries.list.nr; i++)
		status = visit(finder, entries.list.items[i], depth, is_profile);
	hb_paths_free(&entries);

	if (status == 0 && !is_profile && finder->inputs->profiles.nr == nr_before &&
	    looks_like_profile(directory))
		status = hb_paths_add(&finder->unread, directory, NULL);
	return status;
}

static int add_directory(struct finder *finder, const char *path, struct hb_error *err)
{
	static const char no_json[] = "has no JSON timeline; export it as text, with "
				      "torch_npu.profiler.profiler.analyse() "
				      "or 'msprof --export=on'";
	size_t nr_before = finder->nr_found;

	hb_paths_free(&finder->unread);
	HB_TRY(search(finder, path, 0));
	if (finder->nr_found > nr_before) {
		HB_EACH(unread, &finder->unread.list)
			hb_warn(finder->warnings, "%s: was left out: it %s", *unread, no_json);
		return 0;
	}
	if (finder->unread.list.nr > 0)
		return hb_fail(err, ENOENT, "%s: %s", *HB_LAST(&finder->unread.list), no_json);
	return hb_fail(
		err, ENOENT,
		"%s: holds no trace and no Ascend profile that can be read; give a trace.dat, "
		"a *_ascend_pt or PROF_* directory, or their parent",
		path);
}

static int find_all(struct finder *finder, char *const *paths, size_t nr_paths,
		    struct hb_error *err)
{
	for (size_t i = 0; i < nr_paths; i++)
		HB_TRY(hb_is_directory(paths[i]) ? add_directory(finder, paths[i], err)
						 : add_file(finder, paths[i], err));
	if (finder->traces.list.nr > 1)
		return hb_fail(err, EINVAL, "%s and %s are both scheduler traces; name just one",
			       finder->traces.list.items[0], finder->traces.list.items[1]);
	if (finder->traces.list.nr == 1)
		finder->inputs->trace_path = finder->traces.list.items[--finder->traces.list.nr];
	return 0;
}

int hb_inputs_find(char *const *paths, size_t nr_paths, struct hb_inputs *inputs,
		   struct hb_warnings *warnings, struct hb_error *err)
{
	struct finder finder = { .inputs = inputs, .warnings = warnings };
	int status = find_all(&finder, paths, nr_paths, err);

	hb_map_free(&finder.seen);
	hb_paths_free(&finder.traces);
	hb_paths_free(&finder.unread);
	return status;
}

void hb_inputs_free(struct hb_inputs *inputs)
{
	HB_EACH(files, &inputs->profiles)
		hb_paths_free(files);
	free(inputs->profiles.items);
	free(inputs->trace_path);
	*inputs = (struct hb_inputs){ 0 };
}
