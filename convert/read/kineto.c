#include "convert/read/kineto.h"
#include "convert/read/kineto_import.h"
#include "convert/read/own_output.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define USUAL_SUFFIX ".pt.trace.json"
/* Later than any time that counts from a base, and earlier than any date. */
#define FIRST_DATE_NS INT64_C(1000000000000000000)

/* Whether @head has one of @words, up to a NULL, as a whole JSON string. */
static bool quotes(struct hb_str head, const char *const *words)
{
	for (; *words; words++) {
		char quoted[32];
		int len = snprintf(quoted, sizeof(quoted), "\"%s\"", *words);

		if (memmem(head.text, head.len, quoted, (size_t)len))
			return true;
	}
	return false;
}

bool hb_kineto_recognise(const char *path, struct hb_str head)
{
	/* Any key can come last, and any kind of event first. "cpu_op" is Ascend's too. */
	static const char *const own_keys[] = { "deviceProperties", "baseTimeNanoseconds",
						"distributedInfo", NULL };
	static const char *const event_keys[] = { "traceEvents", "ph", NULL };
	static const char *const marks[] = { "schemaVersion", "External id", "external id",
					     "Ev Idx",	      "correlation", "ac2g",
					     "CPU functions", NULL };

	return hb_is_json(head) &&
	       (strstr(hb_base_name(path), USUAL_SUFFIX) || quotes(head, own_keys) ||
		(quotes(head, event_keys) && quotes(head, marks)));
}

bool hb_kineto_is_copy(const char *path)
{
	char unpacked[PATH_MAX];

	if (!hb_ends_with(path, ".gz") && !hb_ends_with(path, ".zst"))
		return false;
	snprintf(unpacked, sizeof(unpacked), "%.*s", (int)(strrchr(path, '.') - path), path);
	return access(unpacked, R_OK) == 0 && !hb_holds_own_output(unpacked);
}

/* tensorboard_trace_handler() writes HOST_PID.TIME.pt.trace.json, unless given another name. */
static int name_host_after_file(struct hb_profile *profile)
{
	const char *file = hb_base_name(profile->path);
	char pid[32];
	hb_name host;

	snprintf(pid, sizeof(pid), "_%" PRId64 ".", profile->pid);

	const char *at = strstr(file, pid);
	if (profile->host_name || !at || at == file)
		return 0;

	const char *time = at + strlen(pid);
	size_t nr_digits = hb_digits_at(time).len;
	if (nr_digits == 0 || !hb_starts_with(time + nr_digits, USUAL_SUFFIX))
		return 0;
	HB_TRY(hb_names_intern(&profile->names, file, (size_t)(at - file), &host));
	profile->host_name = hb_names_text(&profile->names, host);
	return 0;
}

static bool has_work(const struct hb_profile *profile)
{
	HB_EACH(span, &profile->spans) {
		if (span->kind != HB_SPAN_OTHER)
			return true;
	}
	return false;
}

/* The base can follow the events, so it is added last. */
static int set_clock(const struct hb_kineto_import *import, struct hb_warnings *warnings,
		     struct hb_error *err)
{
	struct hb_profile *profile = import->profile;

	if (import->base_ns != HB_UNKNOWN && profile->range.start_ns < FIRST_DATE_NS) {
		if (import->base_ns < 0 || import->base_ns > HB_MAX_TIME_NS - profile->range.end_ns)
			return hb_fail(err, ERANGE,
				       "%s: its baseTimeNanoseconds and times do not add up to a "
				       "date; copy or export the profile again",
				       profile->path);
		hb_profile_shift(profile, -import->base_ns);
	}
	profile->ticks_with_wall_clock = profile->range.start_ns >= FIRST_DATE_NS;
	if (profile->ticks_with_wall_clock)
		profile->wall_offset_ns = 0;
	else if (import->base_ns == HB_UNKNOWN)
		hb_warn(warnings,
			"%s: has no baseTimeNanoseconds and its times are not dates, so it lines "
			"up with no other rank, and with a trace only by --clock-offset",
			profile->path);
	return 0;
}

static int build(struct hb_kineto_import *import, struct hb_warnings *warnings,
		 struct hb_error *err)
{
	struct hb_profile *profile = import->profile;

	HB_TRY(hb_kineto_read_events(import, warnings, err));
	if (!has_work(profile))
		return hb_fail(err, ENODATA,
			       "%s: holds no PyTorch ops and no GPU tasks; check that the "
			       "profiler's schedule reached an active step",
			       profile->path);
	HB_TRY(hb_kineto_settle_lanes(import, warnings));
	HB_TRY(name_host_after_file(profile));
	HB_TRY(hb_kineto_place_waits(import));
	HB_TRY(hb_profile_index(profile));
	HB_TRY(hb_kineto_link(import));
	HB_TRY(hb_list_collectives(profile));
	return set_clock(import, warnings, err);
}

int hb_kineto_read(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		   struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_kineto_import import = {
		.profile = hb_profile_new(files->list.items[0]),
		.for_drawing = for_drawing,
		.base_ns = HB_UNKNOWN,
	};
	int status = import.profile ? build(&import, warnings, err) : -ENOMEM;

	if (status < 0)
		hb_profile_free(import.profile);
	else
		*out = import.profile;
	free(import.rows.items);
	free(import.waits.items);
	free(import.flow_ends.items);
	free(import.classes.items);
	hb_map_free(&import.row_by_hash);
	hb_map_free(&import.class_by_names);
	hb_map_free(&import.counter_by_name);
	hb_id_table_free(&import.call_by_id);
	return status;
}
