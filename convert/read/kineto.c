#include "convert/read/kineto.h"
#include "convert/read/kineto_import.h"

/* Later than any time that counts from a base, and earlier than any date. */
#define FIRST_DATE_NS INT64_C(1000000000000000000)

static bool mentions(struct hb_str head, const char *text)
{
	return memmem(head.text, head.len, text, strlen(text)) != NULL;
}

bool hb_kineto_recognise(const char *path, struct hb_str head)
{
	/* Any key can come last, and any kind of event first. "cpu_op" is Ascend's too. */
	static const char *const marks[] = {
		"\"deviceProperties\"", "\"baseTimeNanoseconds\"", "\"distributedInfo\"",
		"\"External id\"",	"\"external id\"",	   "\"Ev Idx\"",
		"\"cuda_runtime\"",	"\"correlation\"",	   "\"ac2g\"",
		"\"CPU functions\"",
	};

	if (!hb_is_json(head))
		return false;
	for (size_t i = 0; i < HB_COUNT(marks); i++) {
		if (mentions(head, marks[i]))
			return true;
	}
	return (mentions(head, "\"schemaVersion\"") && mentions(head, "\"traceEvents\"")) ||
	       strstr(hb_base_name(path), ".pt.trace.json");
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
	if (profile->range.start_ns >= FIRST_DATE_NS)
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
	HB_TRY(hb_kineto_place_waits(import));
	hb_profile_index(profile);
	HB_TRY(hb_kineto_link(import));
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
	hb_map_free(&import.call_by_id);
	return status;
}
