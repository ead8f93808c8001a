/* The vendor's directory layout, and its small files. */
#include "results.h"

#include "core/output.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define TRUTH_NAME "truth.json"

/* The runtime's files hold numbers as strings. */
static void put_quoted(struct hb_json_writer *json, const char *key, int64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, value);
	hb_json_put_string(json, key, text);
}

static void write_start_info(struct hb_json_writer *json, const struct lab_run *run)
{
	hb_json_open_object(json, NULL);
	put_quoted(json, "collectionTimeBegin", run->begin.realtime_ns / HB_NS_PER_US);
	hb_json_put_string(json, "collectionTimeEnd", "");
	put_quoted(json, "clockMonotonicRaw", run->begin.raw_ns);
	hb_json_close_object(json);
}

static void write_end_info(struct hb_json_writer *json, const struct lab_run *run)
{
	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "collectionTimeBegin", "");
	put_quoted(json, "collectionTimeEnd", run->end.realtime_ns / HB_NS_PER_US);
	put_quoted(json, "clockMonotonicRaw", run->end.raw_ns);
	hb_json_close_object(json);
}

static void write_host_info(struct hb_json_writer *json, const struct lab_run *run)
{
	struct utsname host;

	uname(&host);
	hb_json_open_object(json, NULL);
	hb_json_put_string(json, "version", "1.0");
	hb_json_put_string(json, "hostname", host.nodename);
	hb_json_put_string(json, "hwtype", host.machine);
	put_quoted(json, "devices", run->options->device);
	put_quoted(json, "pid", run->threads[LAB_PRODUCER].tid);
	hb_json_put_string(json, "pid_name", run->threads[LAB_PRODUCER].name);
	hb_json_put_integer(json, "rank_id", run->options->rank);
	hb_json_close_object(json);
}

static void write_profiler_info(struct hb_json_writer *json, const struct lab_run *run)
{
	hb_json_open_object(json, NULL);
	hb_json_open_object(json, "config");
	hb_json_open_object(json, "common_config");
	hb_json_open_array(json, "activities");
	hb_json_put_string(json, NULL, "ProfilerActivity.CPU");
	hb_json_put_string(json, NULL, "ProfilerActivity.NPU");
	hb_json_close_array(json);
	hb_json_close_object(json);
	hb_json_open_object(json, "experimental_config");
	hb_json_put_string(json, "_profiler_level", "Level1");
	hb_json_close_object(json);
	hb_json_close_object(json);

	hb_json_open_object(json, "start_info");
	hb_json_put_bool(json, "syscnt_enable", false);
	hb_json_put_integer(json, "start_monotonic", run->begin.raw_ns);
	hb_json_close_object(json);
	hb_json_open_object(json, "end_info");
	hb_json_put_integer(json, "collectionTimeEnd", run->end.realtime_ns);
	/* Not the raw clock, unlike start_monotonic: the vendor's trap is kept. */
	hb_json_put_integer(json, "MonotonicTimeEnd", run->end.monotonic_ns);
	hb_json_close_object(json);

	hb_json_put_integer(json, "rank_id", run->options->rank);
	/* The versions whose layout this is. */
	hb_json_put_string(json, "torch_npu_version", "2.7.1");
	hb_json_put_string(json, "cann_version", "9.1.0");
	hb_json_put_string(json, "generator", "hblab " HB_VERSION ", with a modelled device");
	hb_json_close_object(json);
}

static int make_parents(char *path, struct hb_error *err)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(path, 0777) < 0 && errno != EEXIST)
			return hb_fail(err, errno, "cannot create %s: %s; choose another --out",
				       path, strerror(errno));
		*slash = '/';
	}
	return 0;
}

HB_PRINTF(4, 5)
static int write_file(lab_document *document, const struct lab_run *run, struct hb_error *err,
		      const char *path_format, ...)
{
	struct hb_output out;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, path_format);
	int len = vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	if (len >= (int)sizeof(path))
		return hb_fail(err, ENAMETOOLONG, "paths get too long; choose a shorter --out");
	HB_TRY(make_parents(path, err));
	HB_TRY(hb_output_open(&out, path, 0666, err));
	document(&(struct hb_json_writer){ .file = out.file }, run);
	return hb_output_commit(&out, err);
}

int lab_results_prepare(const char *dir, struct hb_error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" TRUTH_NAME, dir);
	HB_TRY(make_parents(path, err));
	if (access(path, F_OK) == 0)
		return hb_fail(err, EEXIST,
			       "%s already holds a run; remove it or choose another --out", dir);
	return 0;
}

/* YYYYmmddHHMMSSmmm, in local time */
static void format_stamp(char *out, size_t size, int64_t realtime_ns)
{
	time_t seconds = realtime_ns / HB_NS_PER_S;
	struct tm local;
	size_t len = strftime(out, size, "%Y%m%d%H%M%S", localtime_r(&seconds, &local));

	snprintf(out + len, size - len, "%03d", (int)(realtime_ns / HB_NS_PER_MS % 1000));
}

int lab_results_write(const struct lab_run *run, struct hb_error *err)
{
	const struct lab_options *options = run->options;
	int64_t pid = run->threads[LAB_PRODUCER].tid;
	char stamp[32], top[PATH_MAX], host_dir[PATH_MAX];
	struct utsname host;

	uname(&host);
	format_stamp(stamp, sizeof(stamp), run->begin.realtime_ns);
	/* A path that is cut short here is refused by write_file(). */
	snprintf(top, sizeof(top), "%s/%s_%" PRId64 "_%s_ascend_pt", options->out_dir,
		 host.nodename, pid, stamp);
	snprintf(host_dir, sizeof(host_dir), "%s/PROF_000001_%s_%08" PRId64 "HBLABRUN/host", top,
		 stamp, pid);

	HB_TRY(write_file(lab_write_trace_view, run, err,
			  "%s/ASCEND_PROFILER_OUTPUT/trace_view.json", top));
	HB_TRY(write_file(write_profiler_info, run, err, "%s/profiler_info_%" PRId64 ".json", top,
			  options->rank));
	HB_TRY(write_file(write_host_info, run, err, "%s/info.json", host_dir));
	if (!options->omits_start_info) {
		HB_TRY(write_file(write_start_info, run, err, "%s/start_info", host_dir));
		HB_TRY(write_file(write_end_info, run, err, "%s/end_info", host_dir));
	}
	return write_file(lab_write_truth, run, err, "%s/" TRUTH_NAME, options->out_dir);
}
