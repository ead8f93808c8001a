/* Walks the paths, and gives each file to the reader for what is in it. */
#include "convert/read/logs/logs.h"
#include "convert/read/directory.h"
#include "convert/read/logs/fabric.h"
#include "convert/read/logs/identify.h"
#include "convert/read/logs/scan.h"
#include "core/head.h"
#include "core/progress.h"

#include <sys/stat.h>
#include <unistd.h>

#define MAX_DEPTH 12
#define SAMPLE_BYTES 4096

struct walk {
	struct hb_evidence *evidence;
	struct hb_error *err;
	struct hb_markers markers;
	struct hb_known_caller *callers;
	struct hb_map seen; /* files and directories, so that links and repeats count once */
	struct hb_map scope_by_folder;
};

/* A job's directory also holds its code, which quotes messages, and its profiles. */
static const char *const not_logs[] = { "*.py",
					"*.pyi",
					"*.sh",
					"*.md",
					"*.rst",
					"*.ipynb",
					"*.html",
					"*.[ch]",
					"*.[ch]pp",
					"*.cc",
					"*.cu",
					"*.yaml",
					"*.yml",
					"*.csv",
					"*.pt",
					"*.ckpt",
					"*.safetensors",
					"*.trace.json*",
					"trace_view.json",
					".git",
					"site-packages",
					"__pycache__",
					NULL };

/* The NULs of a torn write do not count. */
static bool is_binary(struct hb_str head)
{
	size_t len = (size_t)hb_min((int64_t)head.len, SAMPLE_BYTES);
	size_t nr_odd = 0;

	for (size_t i = 0; i < len; i++)
		nr_odd += head.text[i] > 0 && head.text[i] < '\a';
	return nr_odd * 100 > len || (len > 262 && hb_starts_with(head.text + 257, "ustar"));
}

/* It quotes the very lines that it was made from. */
static bool is_own_report(struct hb_str head)
{
	const char *key = head.text + strspn(head.text, "{ \r\n");

	return hb_starts_with(head.text, "Verdict: ") ||
	       (key > head.text && hb_starts_with(key, "\"schema\""));
}

/* A rank writes these when it or a peer timed out. Their layout is not public. */
static int note_state_dump(struct hb_log_scan *scan)
{
	struct hb_message message;
	uint32_t speaker;
	char no_text[] = "";

	scan->evidence->files.items[scan->file].is_understood = true;
	HB_TRY(hb_scan_line(scan, no_text, 0));
	HB_TRY(hb_scan_whole_line(scan, &message));
	HB_TRY(hb_scan_speaker(scan, &message, &speaker));
	return hb_scan_add_clue(scan, &message, speaker, HB_SIGN_TOLD_TO_DUMP);
}

/* A rank's own log shows that it ran, and its silence counts, whatever the log holds. */
static int note_owner(struct hb_log_scan *scan, const char *path)
{
	static const char *const logs[] = { "*.log*", "*.out*", "*.err*", NULL };
	struct hb_stream *stream;
	uint32_t speaker;

	if (scan->rank_hint == HB_UNKNOWN || !hb_matches_any(logs, hb_base_name(path)))
		return 0;
	HB_TRY(hb_scan_stream(scan, &(struct hb_prefix){ .task = HB_UNKNOWN }, &stream));

	struct hb_process owner = hb_scan_nobody(scan, stream);
	return hb_scan_add_speaker(scan, &owner, &speaker);
}

static int read_content(struct hb_log_scan *scan, struct hb_input *in, bool is_named,
			struct hb_error *err)
{
	struct hb_str head = hb_head_of(in);

	if (scan->owner.pid != HB_UNKNOWN && !strstr(hb_base_name(in->path), "state_monitor"))
		return note_state_dump(scan);
	if (is_own_report(head) || is_binary(head))
		return is_named ? hb_fail(err, EINVAL, "%s: %s", in->path,
					  is_binary(head)
						  ? "is not text; if it is an archive, unpack it"
						  : "is a report of hbtrace's; give the logs")
				: 0;
	if (hb_is_fabric_dump(head))
		return hb_fabric_read(scan->evidence, scan->file, in, err);
	if (hb_is_error_file(in->path, head))
		return hb_error_file_read(scan, in, err);
	HB_TRY(note_owner(scan, in->path));
	return hb_scan_file(scan, in, err);
}

/* One bad file does not cost the user the others. */
static int read_file(struct walk *walk, const char *path, bool is_named)
{
	struct hb_evidence *evidence = walk->evidence;
	uint32_t file = (uint32_t)evidence->files.nr;
	struct hb_log_scan scan = {
		.evidence = evidence,
		.markers = &walk->markers,
		.callers = walk->callers,
		.file = file,
		.owner = { .pid = HB_UNKNOWN,
			   .rank = HB_UNKNOWN,
			   .local_rank = HB_UNKNOWN,
			   .attempt = HB_UNKNOWN,
			   .scope = HB_NONE,
			   .file = file },
		.first_speaker = evidence->processes.nr,
		.first_scope = evidence->scopes.nr,
		.line_number = 1,
		.hung_task = HB_NONE,
	};
	struct hb_input in;

	HB_TRY(HB_EXTEND(&evidence->files, file + 1));
	HB_TRY(hb_names_add(&evidence->names, path, &evidence->files.items[file].path));

	int status = hb_input_open(&in, path, 0, walk->err);
	if (status == 0)
		status = hb_scan_path(&walk->scope_by_folder, &scan, path);
	if (status == 0)
		status = read_content(&scan, &in, is_named, walk->err);
	if (status != -ENOMEM && hb_scan_finish(&scan) < 0)
		status = -ENOMEM;
	hb_input_close(&in);
	hb_scan_free(&scan);
	if (status < 0 && status != -ENOMEM)
		hb_warn(&evidence->warnings, "%s. Going on without %s", walk->err->message,
			evidence->files.items[file].is_understood ? "the rest of it" : "it");
	return status == -ENOMEM ? status : 0;
}

static int visit(struct walk *walk, const char *path, int depth);

static int visit_directory(struct walk *walk, const char *path, int depth)
{
	struct hb_paths entries = { 0 };
	int status = hb_paths_match(&entries, path, "*");

	if (access(path, R_OK | X_OK) != 0)
		hb_warn(&walk->evidence->warnings, "%s: %s. Going on without it", path,
			strerror(errno));
	if (status == 0)
		status = hb_paths_match(&entries, path, ".pccl");
	for (size_t i = 0; status == 0 && i < entries.list.nr; i++) {
		if (!hb_matches_any(not_logs, hb_base_name(entries.list.items[i])))
			status = visit(walk, entries.list.items[i], depth + 1);
	}
	hb_paths_free(&entries);
	return status;
}

static int visit(struct walk *walk, const char *path, int depth)
{
	struct stat info;

	if (stat(path, &info) != 0)
		return depth > 0 ? 0
				 : hb_fail(walk->err, errno, "%s: %s; check the path", path,
					   strerror(errno));

	int is_new = hb_is_new_file(&walk->seen, path);
	if (is_new <= 0)
		return is_new;
	if (S_ISDIR(info.st_mode))
		return depth < MAX_DEPTH ? visit_directory(walk, path, depth) : 0;
	return depth == 0 || S_ISREG(info.st_mode) ? read_file(walk, path, depth == 0) : 0;
}

static int read_all(struct walk *walk, char *const *paths, size_t nr_paths)
{
	HB_TRY(hb_scan_prepare(&walk->markers, walk->err));
	for (size_t i = 0; i < nr_paths; i++)
		HB_TRY(visit(walk, strcmp(paths[i], "-") == 0 ? HB_STDIN_PATH : paths[i], 0));
	HB_EACH(file, &walk->evidence->files) {
		if (file->is_understood)
			return hb_identify(walk->evidence);
	}
	return hb_fail(walk->err, ENODATA,
		       "%s%s: no line of a launcher, a collective library, MindSpore or the kernel "
		       "was found.\nGive the job's standard output and error. To get more in them, "
		       "set NCCL_DEBUG=INFO, or GLOG_v=1 for MindSpore",
		       paths[0], nr_paths > 1 ? " and the other paths" : "");
}

int hb_logs_read(char *const *paths, size_t nr_paths, struct hb_evidence *evidence,
		 struct hb_error *err)
{
	HB_PROGRESS("reading logs");
	struct walk walk = { .evidence = evidence,
			     .err = err,
			     .callers = calloc(HB_NR_KNOWN_CALLERS, sizeof(*walk.callers)) };
	int status = walk.callers ? read_all(&walk, paths, nr_paths) : -ENOMEM;

	free(walk.callers);
	hb_markers_free(&walk.markers);
	hb_map_free(&walk.seen);
	hb_map_free(&walk.scope_by_folder);
	return status;
}
