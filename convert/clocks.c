#include "convert/clocks.h"
#include "convert/clock_search.h"
#include "core/identity.h"

#include <stdio.h>
#include <time.h>

/* Less is not worth changing the profile's own durations for. */
#define MIN_SLEW_NS (2 * HB_NS_PER_US)
/* Twice what the kernel's NTP does. */
#define MAX_SLEW_PPB 1000000

static int64_t distance(int64_t a, int64_t b)
{
	return a > b ? a - b : b - a;
}

static bool is_sound(const struct hb_clock_pair *pair)
{
	return pair->raw_ns >= 0 && pair->raw_ns <= HB_MAX_TIME_NS && pair->realtime_ns >= 0 &&
	       pair->realtime_ns <= HB_MAX_TIME_NS;
}

static const struct hb_clock_pair *nearest_pair(const struct hb_snapshot *snapshot, int64_t time_ns,
						bool is_raw)
{
	const struct hb_clock_pair *nearest = NULL;
	int64_t nearest_ns = INT64_MAX;

	HB_EACH(pair, &snapshot->clock_pairs) {
		if (!is_sound(pair))
			continue;

		int64_t apart_ns = distance(is_raw ? pair->raw_ns : pair->realtime_ns, time_ns);
		if (apart_ns < nearest_ns) {
			nearest_ns = apart_ns;
			nearest = pair;
		}
	}
	return nearest;
}

static int64_t offset_of(const struct hb_clock_pair *pair)
{
	return pair->realtime_ns - pair->raw_ns;
}

static void move_range(struct hb_range *range, const struct hb_device_clock *line)
{
	*range = (struct hb_range){ hb_device_host_ns(line, range->start_ns),
				    hb_device_host_ns(line, range->end_ns) };
}

/* Moves every time along @line. A device keeps its own clock, on which its Free is counted. */
static void stretch(struct hb_profile *profile, const struct hb_device_clock *line)
{
	HB_EACH(span, &profile->spans) {
		span->start_ns = hb_device_host_ns(line, span->start_ns);
		span->end_ns = hb_device_host_ns(line, span->end_ns);
	}
	HB_EACH(launch, &profile->launches)
		move_range(&launch->call, line);
	HB_EACH(flow, &profile->flows)
		flow->from_ns = hb_device_host_ns(line, flow->from_ns);
	HB_EACH(sample, &profile->samples)
		sample->time_ns = hb_device_host_ns(line, sample->time_ns);
	HB_EACH(device, &profile->devices) {
		struct hb_device_clock *clock = &device->clock;
		int64_t origin_ns = clock->rate_ppb ? clock->origin_ns : line->origin_ns;

		*clock = (struct hb_device_clock){
			origin_ns,
			hb_device_host_ns(line, origin_ns + clock->offset_ns) - origin_ns,
			clock->rate_ppb + line->rate_ppb +
				clock->rate_ppb * line->rate_ppb / HB_NS_PER_S
		};
		HB_EACH(window, &device->windows)
			move_range(window, line);
	}
	move_range(&profile->range, line);
}

/* Takes NTP's steering out of a profile: the pairs at its two ends tell how much there was. */
static void undo_slew(struct hb_job *job, struct hb_profile *profile,
		      const struct hb_clock_pair *first)
{
	const struct hb_clock_pair *last =
		nearest_pair(job->trace->snapshot, profile->range.end_ns, false);
	int64_t length_ns = last->realtime_ns - first->realtime_ns;
	int64_t gain_ns = offset_of(last) - offset_of(first);

	if (distance(gain_ns, 0) < MIN_SLEW_NS)
		return;
	if (distance(gain_ns, 0) > length_ns / (HB_NS_PER_S / MAX_SLEW_PPB)) {
		hb_warn(&job->warnings,
			"%s: the wall clock jumped by %s while this was profiled, so part of it "
			"does not line up with the trace; record again once the clock is steady",
			profile->path, hb_duration(distance(gain_ns, 0)).text);
		return;
	}

	double rate = -(double)gain_ns / (double)length_ns;
	stretch(profile, &(struct hb_device_clock){ .origin_ns = first->realtime_ns,
						    .rate_ppb = (int64_t)(rate * HB_NS_PER_S) });
}

/*
 * An Ascend profile's times are the raw clock plus one constant, taken when the profiler started.
 * So use the one pair nearest to that moment: a line through several would add NTP's slew.
 */
static void align_by_pairs(struct hb_job *job, struct hb_profile *profile)
{
	bool knows_start = profile->started_raw_ns != HB_UNKNOWN;
	const struct hb_clock_pair *first = nearest_pair(
		job->trace->snapshot,
		knows_start ? profile->started_raw_ns : profile->range.start_ns, knows_start);

	if (!first)
		return;
	profile->raw_offset_ns = offset_of(first);
	if (profile->ticks_with_wall_clock)
		undo_slew(job, profile, first);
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

void hb_clocks_align(struct hb_job *job, int64_t offset_ns)
{
	const struct hb_trace *trace = job->trace;

	if (!trace && !share_raw_clock(job))
		return;
	HB_EACH(each, &job->profiles) {
		struct hb_profile *profile = *each;

		if (trace && offset_ns != HB_UNKNOWN)
			profile->raw_offset_ns = offset_ns;
		if (trace && trace->snapshot && profile->raw_offset_ns == HB_UNKNOWN)
			align_by_pairs(job, profile);
		if (profile->raw_offset_ns == HB_UNKNOWN)
			continue;
		profile->shifted_ns = profile->raw_offset_ns;
		hb_profile_shift(profile, profile->raw_offset_ns);
	}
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

static const char *remedy(const struct hb_trace *trace, const struct hb_profile *profile)
{
	if (profile->raw_offset_ns == HB_UNKNOWN && profile->ticks_with_wall_clock)
		return "The profile is on the wall clock and the trace has no clock pairs, so "
		       "their clocks cannot be related. Record with 'hbtrace record', or give "
		       "--clock-offset.";
	if (profile->raw_offset_ns == HB_UNKNOWN)
		return "The profile has no PROF_*/host/start_info and the trace no clock pairs, so "
		       "their clocks cannot be related. Restore start_info, record with 'hbtrace "
		       "record', or give --clock-offset.";
	if (!trace->clock)
		return "Text does not name its clock, and was taken to be on mono_raw. Record on "
		       "the job's host while its profiler is active, or give --clock-offset.";
	return "Record on the job's host while its profiler is active.";
}

int hb_clocks_check(struct hb_job *job, int64_t offset_ns, struct hb_error *err)
{
	const struct hb_trace *trace = job->trace;
	struct hb_label traced = describe(trace->range, hb_trace_wall_offset_ns(trace));
	size_t nr_covered = 0;

	if (job->profiles.nr > 0 && offset_ns == HB_UNKNOWN && differ(trace->clock, "mono_raw"))
		return hb_fail(
			err, EINVAL,
			"%s: was recorded on the clock '%s', which no profile can be related to; "
			"record with 'hbtrace record', or give --clock-offset.%s",
			trace->path, trace->clock,
			hb_clock_search(job, job->profiles.items[0]).text);
	HB_EACH(profile, &job->profiles)
		nr_covered += hb_job_traces(job, *profile);
	HB_EACH(each, &job->profiles) {
		const struct hb_profile *profile = *each;
		struct hb_label profiled = describe(profile->range, profile->wall_offset_ns);

		if (nr_covered == 0)
			return hb_fail(err, ERANGE,
				       "the trace and the profile do not overlap in time\n"
				       "  trace    %s  (%s)\n  profile  %s  (%s)\n%s%s",
				       traced.text, trace->path, profiled.text, profile->path,
				       remedy(trace, profile), hb_clock_search(job, profile).text);
		if (!hb_job_traces(job, profile))
			hb_warn(&job->warnings,
				"%s: covers %s and the trace %s, so it is analysed without the "
				"trace. %s",
				profile->path, profiled.text, traced.text, remedy(trace, profile));
		else if (trace->snapshot &&
			 differ(profile->host_name, trace->snapshot->host_name) &&
			 !hb_is_same_host(profile->host_name, trace->snapshot->host_name))
			hb_warn(&job->warnings,
				"the profile is from host '%s' and the trace from '%s'; that is "
				"fine if "
				"the job ran in a container there",
				profile->host_name, trace->snapshot->host_name);
	}
	return 0;
}
