#include "convert/hosts/survey.h"
#include "core/input.h"

#define DIGITS "0123456789"

static int keep(struct hb_survey *survey, struct hb_str text, const char **out)
{
	hb_name name;

	HB_TRY(hb_names_intern(&survey->strings, text.text, text.len, &name));
	*out = hb_names_text(&survey->strings, name);
	return 0;
}

static int keep_if_known(struct hb_survey *survey, const char *text, const char **out)
{
	*out = NULL;
	return text && *text ? keep(survey, hb_str_of(text), out) : 0;
}

static int keep_directory(struct hb_survey *survey, const char *path, const char **out)
{
	char real[PATH_MAX];

	if (!realpath(path, real))
		return keep(survey, hb_str_of("/dev/"), out); /* a pipe */
	return keep(survey, (struct hb_str){ real, (size_t)(hb_base_name(real) - real) }, out);
}

static int note_trace(struct hb_survey *survey, const char *path,
		      const struct hb_snapshot *snapshot)
{
	struct hb_traced_host host = { .path = path };

	HB_TRY(keep_directory(survey, path, &host.directory));
	if (snapshot) {
		HB_TRY(keep_if_known(survey, snapshot->host_name, &host.own_name));
		HB_TRY(keep_if_known(survey, snapshot->boot_id, &host.boot_id));
	}
	if (snapshot && snapshot->clock_pairs.nr > 0)
		host.wall = (struct hb_range){ snapshot->clock_pairs.items[0].realtime_ns,
					       HB_LAST(&snapshot->clock_pairs)->realtime_ns };
	return HB_PUSH(&survey->traces, host);
}

/* One bad host does not cost the user the others. */
static int open_traces(struct hb_survey *survey, const struct hb_paths *paths,
		       struct hb_warnings *warnings, struct hb_error *err)
{
	HB_EACH(path, &paths->list) {
		struct hb_warnings told_on_loading = { 0 };
		struct hb_trace *trace = NULL;
		int status = hb_trace_open(*path, &trace, &told_on_loading, err);

		if (status == 0)
			status = note_trace(survey, *path, trace->snapshot);
		hb_trace_free(trace);
		hb_warnings_free(&told_on_loading);
		if (status == -ENOMEM || (status < 0 && !warnings))
			return status;
		if (status < 0)
			hb_warn(warnings, "%s. Going on without this trace", err->message);
	}
	return 0;
}

/* The file's name up to its first dot. */
static struct hb_str stem_of(const char *path)
{
	return (struct hb_str){ hb_base_name(path), strcspn(hb_base_name(path), ".") };
}

static bool have_same_stem(const struct hb_traced_host *a, const struct hb_traced_host *b)
{
	struct hb_str left = stem_of(a->path);
	struct hb_str right = stem_of(b->path);

	return left.len == right.len && memcmp(left.text, right.text, left.len) == 0;
}

/* The strings are interned, so equal ones are the same. */
static bool may_be_one_host(const struct hb_traced_host *a, const struct hb_traced_host *b)
{
	if (!a->own_name || !b->own_name)
		return a->directory == b->directory && have_same_stem(a, b);
	if (a->own_name != b->own_name)
		return false;

	/* Two kernels that run at once are two hosts, though both be called localhost. */
	struct hb_range both = hb_range_clip(a->wall, b->wall);
	return !a->boot_id || !b->boot_id || a->boot_id == b->boot_id ||
	       both.end_ns <= both.start_ns;
}

static int refuse_twins(const struct hb_survey *survey, struct hb_error *err)
{
	HB_EACH(a, &survey->traces) {
		for (const struct hb_traced_host *b = survey->traces.items; b < a; b++) {
			if (may_be_one_host(a, b))
				return hb_fail(err, EINVAL,
					       "%s and %s are both scheduler traces of one host; "
					       "name just one",
					       b->path, a->path);
		}
	}
	return 0;
}

static struct hb_str directory_name(const struct hb_traced_host *host)
{
	const char *end = host->directory + strlen(host->directory) - 1;
	const char *start = end;

	while (start > host->directory && start[-1] != '/')
		start--;
	return (struct hb_str){ start, (size_t)(end - start) };
}

static int name_trace(struct hb_survey *survey, struct hb_traced_host *host)
{
	bool shares_name = false;
	bool shares_stem = false;

	HB_EACH(other, &survey->traces) {
		shares_name |= other != host && other->own_name == host->own_name;
		shares_stem |= other != host && have_same_stem(host, other);
	}
	host->name = host->own_name;
	if (host->name && !shares_name)
		return 0;
	return keep(survey, shares_stem ? directory_name(host) : stem_of(host->path), &host->name);
}

/* A trace further down is likely of another run, unless each is plainly another host's. */
static bool are_deep_traces_hosts(const struct hb_survey *survey, struct hb_warnings *warnings)
{
	const struct hb_traced_host *first = survey->traces.items;
	struct hb_error why;

	HB_EACH(host, &survey->traces) {
		if (!host->own_name)
			return false;
	}
	if (survey->traces.nr == 1)
		return hb_str_is(directory_name(first), first->own_name);
	if (refuse_twins(survey, &why) == 0)
		return true;
	hb_warn(warnings, "%s. Going on without a trace", why.message);
	return false;
}

static int compare_traces(const void *left, const void *right)
{
	const struct hb_traced_host *a = left;
	const struct hb_traced_host *b = right;
	int order = strverscmp(a->name, b->name);

	return order ? order : strverscmp(a->path, b->path);
}

int hb_survey_traces(struct hb_survey *survey, struct hb_warnings *warnings, struct hb_error *err)
{
	const struct hb_inputs *inputs = &survey->inputs;

	if (inputs->traces.list.nr > 0) {
		HB_TRY(open_traces(survey, &inputs->traces,
				   inputs->traces.list.nr > 1 ? warnings : NULL, err));
		HB_TRY(refuse_twins(survey, err));
	} else {
		HB_TRY(open_traces(survey, &inputs->deep_traces, warnings, err));
		if (!are_deep_traces_hosts(survey, warnings))
			survey->traces.nr = 0;
	}
	HB_EACH(host, &survey->traces)
		HB_TRY(name_trace(survey, host));
	HB_SORT(&survey->traces, compare_traces);
	return 0;
}

/* Takes "_123" off the end of @text. */
static bool strip_number(struct hb_str *text, char separator)
{
	const char *at = memrchr(text->text, separator, text->len);

	if (!at || at == text->text || at + 1 + strspn(at + 1, DIGITS) != text->text + text->len)
		return false;
	text->len = (size_t)(at - text->text);
	return true;
}

/* PyTorch writes HOST_PID.TIME.pt.trace.json, and torch_npu HOST_PID_TIME_ascend_pt. */
static struct hb_str host_in_path(const char *path)
{
	const char *kineto = strstr(hb_base_name(path), ".pt.trace.json");
	const char *end = kineto ? kineto : strstr(path, "_ascend_pt/");
	const char *slash = end ? memrchr(path, '/', (size_t)(end - path)) : NULL;
	struct hb_str name = { slash ? slash + 1 : path, 0 };

	name.len = end ? (size_t)(end - name.text) : 0;
	if (!strip_number(&name, kineto ? '.' : '_') || !strip_number(&name, '_'))
		name.len = 0;
	return name;
}

/* Kineto names the host before the events. */
static struct hb_str host_in_head(const char *head)
{
	static const char key[] = "\"host_name\"";
	const char *events = strstr(head, "\"traceEvents\"");
	const char *at = events ? memmem(head, (size_t)(events - head), key, strlen(key)) : NULL;

	if (at)
		at += strlen(key) + strspn(at + strlen(key), ": \t\r\n");
	if (!at || *at != '"' || at[1 + strcspn(at + 1, "\"\\")] != '"')
		return (struct hb_str){ head, 0 };
	return (struct hb_str){ at + 1, strcspn(at + 1, "\"") };
}

static int glimpse_host(struct hb_survey *survey, struct hb_stray_profile *stray)
{
	const char *path = stray->found->files.list.items[0];
	struct hb_input in;
	int status = hb_input_open(&in, path, 0, &(struct hb_error){ "" });
	struct hb_str name = host_in_head(status == 0 ? in.at : "");

	stray->is_name_sure = name.len > 0;
	if (name.len == 0)
		name = host_in_path(path);
	if (status != -ENOMEM)
		status = name.len > 0 ? keep(survey, name, &stray->host_name) : 0;
	hb_input_close(&in);
	return status;
}

int hb_survey_profiles(struct hb_survey *survey)
{
	HB_EACH(found, &survey->inputs.profiles) {
		struct hb_stray_profile stray = {
			.found = found, .rank = HB_UNKNOWN, .pid = HB_UNKNOWN, .trace = HB_NONE
		};

		HB_TRY(glimpse_host(survey, &stray));
		HB_TRY(HB_PUSH(&survey->profiles, stray));
	}
	return 0;
}

int hb_survey_read(struct hb_survey *survey, struct hb_stray_profile *stray,
		   struct hb_profile **out)
{
	struct hb_warnings told_on_loading = { 0 };
	struct hb_profile *profile = NULL;
	int status = stray->found->format->read(&stray->found->files, false, &profile,
						&told_on_loading, &(struct hb_error){ "" });

	hb_warnings_free(&told_on_loading);
	stray->is_read = stray->is_name_sure = true;
	stray->is_unreadable = status < 0;
	if (status < 0)
		return status == -ENOMEM ? status : 0;
	stray->rank = profile->rank;
	stray->pid = profile->pid;
	status = keep_if_known(survey, profile->host_name, &stray->host_name);
	if (out && status == 0)
		*out = profile;
	else
		hb_profile_free(profile);
	return status;
}

void hb_survey_free(struct hb_survey *survey)
{
	hb_inputs_free(&survey->inputs);
	free(survey->traces.items);
	free(survey->profiles.items);
	hb_names_free(&survey->strings);
}
