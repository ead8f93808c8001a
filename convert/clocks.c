#include "convert/clocks.h"

#include <stdio.h>
#include <time.h>

static int64_t distance(int64_t a, int64_t b)
{
	return a > b ? a - b : b - a;
}

static bool is_sound(const struct hb_clock_pair *pair)
{
	return pair->raw_ns >= 0 && pair->raw_ns <= HB_MAX_TIME_NS && pair->realtime_ns >= 0 &&
	       pair->realtime_ns <= HB_MAX_TIME_NS;
}

/*
 * A profile's times are the raw clock plus one constant, taken when the profiler started. So use
 * the one pair nearest to that moment: a line through several would add NTP's slew.
 */
static int64_t offset_from_pairs(const struct hb_snapshot *snapshot,
				 const struct hb_profile *profile)
{
	int64_t nearest_ns = INT64_MAX;
	int64_t offset_ns = HB_UNKNOWN;

	HB_EACH(pair, &snapshot->clock_pairs) {
		if (!is_sound(pair))
			continue;

		int64_t apart_ns = profile->started_raw_ns != HB_UNKNOWN
					   ? distance(pair->raw_ns, profile->started_raw_ns)
					   : distance(pair->realtime_ns, profile->range.start_ns);
		if (apart_ns < nearest_ns) {
			nearest_ns = apart_ns;
			offset_ns = pair->realtime_ns - pair->raw_ns;
		}
	}
	return offset_ns;
}

static bool differ(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

/* Raw clocks of different hosts have nothing in common; wall time is then the better timeline. */
static bool share_raw_clock(const struct hb_job *job)
{
	HB_EACH(profile, &job->profiles) {
		if ((*profile)->raw_offset_ns == HB_UNKNOWN ||
		    differ((*profile)->host_name, job->profiles.items[0]->host_name))
			return false;
	}
	return true;
}

int hb_clocks_align(struct hb_job *job, int64_t offset_ns, struct hb_error *err)
{
	const struct hb_trace *trace = job->trace;

	if (!trace && !share_raw_clock(job))
		return 0;
	if (trace && job->profiles.nr > 0 && offset_ns == HB_UNKNOWN &&
	    differ(trace->clock, "mono_raw"))
		return hb_fail(
			err, EINVAL,
			"%s: was recorded on the clock '%s', and profiles tick with mono_raw; "
			"record with 'hbtrace record', or give --clock-offset",
			trace->path, trace->clock);

	HB_EACH(each, &job->profiles) {
		struct hb_profile *profile = *each;

		if (trace && offset_ns != HB_UNKNOWN)
			profile->raw_offset_ns = offset_ns;
		if (trace && trace->snapshot && profile->raw_offset_ns == HB_UNKNOWN)
			profile->raw_offset_ns = offset_from_pairs(trace->snapshot, profile);
		if (profile->raw_offset_ns != HB_UNKNOWN)
			hb_profile_shift(profile, profile->raw_offset_ns);
	}
	return 0;
}

static struct hb_label date_of(int64_t wall_ns)
{
	struct hb_label label = { "" };
	time_t seconds = wall_ns / HB_NS_PER_S;
	struct tm date;

	if (gmtime_r(&seconds, &date))
		strftime(label.text, sizeof(label.text), ", from %Y-%m-%d %H:%M:%S UTC", &date);
	return label;
}

static struct hb_label describe(struct hb_range range, int64_t wall_offset_ns)
{
	struct hb_label label;
	int64_t wall_ns;
	bool has_date = wall_offset_ns != HB_UNKNOWN &&
			!__builtin_add_overflow(range.start_ns, wall_offset_ns, &wall_ns);

	snprintf(label.text, sizeof(label.text), "%s to %s s%s", hb_seconds(range.start_ns).text,
		 hb_seconds(range.end_ns).text, has_date ? date_of(wall_ns).text : "");
	return label;
}

static const char *remedy(const struct hb_profile *profile)
{
	if (profile->raw_offset_ns == HB_UNKNOWN)
		return "The profile has no PROF_*/host/start_info and the trace no clock pairs, so "
		       "their clocks cannot be related. Restore start_info, record with 'hbtrace "
		       "record', or give --clock-offset.";
	return "Record on the job's host while its profiler is active.";
}

int hb_clocks_check_overlap(struct hb_job *job, struct hb_error *err)
{
	const struct hb_trace *trace = job->trace;
	struct hb_label traced = describe(trace->range, hb_trace_wall_offset_ns(trace));
	size_t nr_covered = 0;

	HB_EACH(profile, &job->profiles)
		nr_covered += hb_job_traces(job, *profile);
	HB_EACH(each, &job->profiles) {
		const struct hb_profile *profile = *each;
		struct hb_label profiled = describe(profile->range, profile->wall_offset_ns);

		if (nr_covered == 0)
			return hb_fail(err, ERANGE,
				       "the trace and the profile do not overlap in time\n"
				       "  trace    %s  (%s)\n  profile  %s  (%s)\n%s",
				       traced.text, trace->path, profiled.text, profile->path,
				       remedy(profile));
		if (!hb_job_traces(job, profile))
			hb_warn(&job->warnings,
				"%s: covers %s and the trace %s, so it is analysed without the "
				"trace. %s",
				profile->path, profiled.text, traced.text, remedy(profile));
		else if (trace->snapshot && differ(profile->host_name, trace->snapshot->host_name))
			hb_warn(&job->warnings,
				"the profile is from host '%s' and the trace from '%s'; that is "
				"fine if "
				"the job ran in a container there",
				profile->host_name, trace->snapshot->host_name);
	}
	return 0;
}
