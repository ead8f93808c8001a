#include "convert/write/cut_request.h"
#include "convert/write/writers.h"

#include <inttypes.h>
#include <stdio.h>

/* Perfetto's timecode: hours, minutes, and seconds whose digits come in groups. */
static bool parse_timecode(const char *text, int64_t *out)
{
	char seconds[32];
	size_t len = 0;
	int64_t minutes = 0;

	for (const char *colon; (colon = strchr(text, ':')); text = colon + 1) {
		int64_t part;

		if (!hb_parse_integer((struct hb_str){ text, (size_t)(colon - text) }, &part) ||
		    part < 0 || part > 9999 || minutes > 9999)
			return false;
		minutes = minutes * 60 + part;
	}
	for (; *text && len < sizeof(seconds); text++) {
		if (*text != ' ')
			seconds[len++] = *text;
	}
	if (*text || !hb_parse_decimal((struct hb_str){ seconds, len }, 9, out) || *out < 0 ||
	    *out > HB_MAX_TIME_NS)
		return false;
	*out += minutes * 60 * HB_NS_PER_S;
	return true;
}

bool hb_moment_parse(const char *text, struct hb_moment *out)
{
	static const struct {
		const char *name;
		int scale;
	} units[] = { { "ns", 0 }, { "us", 3 }, { "ms", 6 }, { "s", 9 } };

	out->is_absolute = *text == '@';
	text += out->is_absolute;
	for (size_t i = 0; i < HB_COUNT(units); i++) {
		if (!hb_ends_with(text, units[i].name))
			continue;

		struct hb_str number = { text, strlen(text) - strlen(units[i].name) };
		number.len -= number.len > 0 && text[number.len - 1] == ' ';
		return hb_parse_decimal(number, units[i].scale, &out->ns) && out->ns >= 0 &&
		       out->ns <= HB_MAX_TIME_NS;
	}
	return parse_timecode(text, &out->ns) && out->ns <= HB_MAX_TIME_NS;
}

/* Not an hb_cpuset: a cluster can have more ranks than that holds. */
int hb_cut_request_ranks(struct hb_cut_request *request, const char *list)
{
	for (bool has_more = true; has_more; list += has_more) {
		size_t len = strcspn(list, ",");
		size_t dash = strcspn(list, ",-");
		size_t last_at = dash < len ? dash + 1 : 0;
		struct hb_rank_range range;

		if (!hb_parse_integer((struct hb_str){ list, dash }, &range.first) ||
		    !hb_parse_integer((struct hb_str){ list + last_at, len - last_at },
				      &range.last) ||
		    range.last < range.first)
			return -EINVAL;
		HB_TRY(HB_PUSH(&request->ranks, range));
		list += len;
		has_more = *list == ',';
	}
	return 0;
}

/* "0-3,8" */
static struct hb_label list_ranks(const hb_ranks *sorted)
{
	struct hb_label list = { "" };
	size_t len = 0;

	for (size_t i = 0; i < sorted->nr && len < sizeof(list.text); i++) {
		int64_t first = sorted->items[i];
		int64_t last = first;

		if (first == HB_UNKNOWN)
			continue;
		while (i + 1 < sorted->nr && sorted->items[i + 1] - 1 <= last)
			last = sorted->items[++i];
		len += (size_t)snprintf(list.text + len, sizeof(list.text) - len,
					first == last ? "%s%" PRId64 : "%s%" PRId64 "-%" PRId64,
					len ? "," : "", first, last);
	}
	return list;
}

int hb_cut_check_ranks(const struct hb_cut_request *request, hb_ranks *ranks, struct hb_error *err)
{
	HB_SORT(ranks, hb_compare_int64);

	struct hb_label list = list_ranks(ranks);
	HB_EACH(wanted, &request->ranks) {
		bool is_found = false;

		HB_EACH(rank, ranks)
			is_found |= *rank >= wanted->first && *rank <= wanted->last;
		if (!is_found && !list.text[0])
			return hb_fail(
				err, ERANGE,
				"--rank: no input is a profile with a rank; leave --rank out");
		if (!is_found)
			return hb_fail(err, ERANGE,
				       "--rank: there is no rank %" PRId64
				       "; the inputs have ranks %s",
				       wanted->first, list.text);
	}
	return 0;
}

static int check_ranks(const struct hb_job *job, const struct hb_cut_request *request,
		       struct hb_error *err)
{
	hb_ranks ranks = { 0 };

	HB_TRY(HB_RESERVE(&ranks, job->profiles.nr));
	HB_EACH(profile, &job->profiles)
		ranks.items[ranks.nr++] = (*profile)->rank;

	int status = hb_cut_check_ranks(request, &ranks, err);
	free(ranks.items);
	return status;
}

static bool runs_outside(const struct hb_job *job, const struct hb_cut *cut, uint32_t thread,
			 struct hb_range range)
{
	while (range.end_ns > range.start_ns) {
		struct hb_stint stint = hb_timeline_state(job->timeline, thread, range.end_ns);

		if (stint.state == HB_STATE_RUNNING && !hb_cut_keeps_cpu(cut, stint.cpu))
			return true;
		range.end_ns = stint.range.start_ns;
	}
	return false;
}

static int check_cpus(struct hb_job *job, const struct hb_cut *cut, struct hb_error *err)
{
	char list[HB_CPULIST_SIZE];

	if (!job->trace)
		return hb_fail(err, ERANGE,
			       "--cpu: no input is a scheduler trace; leave --cpu out");

	struct hb_cpuset kept = hb_cpuset_and(&cut->cpus, &job->trace->cpus);
	if (hb_cpuset_count(&kept) == 0)
		return hb_fail(err, ERANGE, "--cpu: %s has no events of those CPUs; it has CPUs %s",
			       job->trace->path, hb_cpuset_format(&job->trace->cpus, list));
	HB_EACH(profile, &job->profiles) {
		if (!hb_cut_keeps_profile(cut, *profile))
			continue;
		HB_EACH(lane, &(*profile)->lanes) {
			if (lane->thread != HB_NONE && hb_lane_dispatches(lane) &&
			    runs_outside(job, cut, lane->thread,
					 hb_range_clip((*profile)->range, cut->range)))
				hb_warn(&job->warnings,
					"%s (%d) also ran on CPUs that --cpu leaves out, and will "
					"look asleep at those times",
					hb_thread_name(job->trace, lane->thread),
					job->trace->threads.items[lane->thread].tid);
		}
	}
	return 0;
}

static bool overlaps(struct hb_range a, struct hb_range b)
{
	return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}

/* @zero_ns is the time on the job's clock from which the request counts. */
static struct hb_range counted_from(const struct hb_cut_request *request, int64_t zero_ns)
{
	return (struct hb_range){
		request->from.ns == HB_UNKNOWN ? INT64_MIN : request->from.ns + zero_ns,
		request->to.ns == HB_UNKNOWN ? INT64_MAX : request->to.ns + zero_ns
	};
}

static bool has_edge_in(struct hb_range range, struct hb_range extent)
{
	return (range.start_ns >= extent.start_ns && range.start_ns < extent.end_ns) ||
	       (range.end_ns > extent.start_ns && range.end_ns <= extent.end_ns);
}

/* Times count from the start, as a viewer's do, unless they make sense only as clock readings. */
struct hb_range hb_cut_window(const struct hb_cut_request *request, struct hb_range extent,
			      int64_t wall_ns)
{
	const int64_t zeros_ns[] = { extent.start_ns, 0, wall_ns == HB_UNKNOWN ? 0 : -wall_ns };
	size_t first = request->from.is_absolute || request->to.is_absolute;

	for (size_t i = first; i < HB_COUNT(zeros_ns); i++) {
		if (has_edge_in(counted_from(request, zeros_ns[i]), extent))
			return counted_from(request, zeros_ns[i]);
	}
	return counted_from(request, zeros_ns[first]);
}

/* From the profiler's start, where that is known. Empty if no profile is kept. */
static struct hb_range profiled_range(const struct hb_job *job, const struct hb_cut *cut)
{
	struct hb_range range = { INT64_MAX, INT64_MIN };

	HB_EACH(each, &job->profiles) {
		const struct hb_profile *profile = *each;

		if (!hb_cut_keeps_profile(cut, profile) || !hb_is_on_timeline(job, profile))
			continue;
		range.start_ns = hb_min(range.start_ns, profile->range.start_ns);
		range.end_ns = hb_max(range.end_ns, profile->range.end_ns + 1);
		if (profile->raw_offset_ns == 0 && profile->started_raw_ns != HB_UNKNOWN)
			range.start_ns = hb_min(range.start_ns, profile->started_raw_ns);
	}
	return range;
}

static bool keeps_a_span(const struct hb_job *job, const struct hb_cut *cut)
{
	HB_EACH(profile, &job->profiles) {
		if (!hb_cut_keeps_profile(cut, *profile) || !hb_is_on_timeline(job, *profile))
			continue;
		HB_EACH(span, &(*profile)->spans) {
			if (hb_cut_clip(cut, &(struct hb_range){ span->start_ns, span->end_ns }))
				return true;
		}
	}
	return false;
}

static struct hb_label describe(struct hb_range range, int64_t origin_ns)
{
	struct hb_label label;

	snprintf(label.text, sizeof(label.text), "%.20s to %.20s s  (@%.20s to @%.20s)",
		 hb_seconds(hb_max(range.start_ns - origin_ns, 0)).text,
		 hb_seconds(range.end_ns - origin_ns).text, hb_seconds(range.start_ns).text,
		 hb_seconds(range.end_ns).text);
	return label;
}

static int check_times(struct hb_job *job, const struct hb_cut *cut, struct hb_error *err)
{
	int64_t origin_ns = hb_job_extent(job).start_ns;
	struct hb_range profiled = profiled_range(job, cut);
	bool has_profile = profiled.start_ns < profiled.end_ns;
	bool is_empty = cut->range.start_ns >= cut->range.end_ns;

	if (!is_empty && keeps_a_span(job, cut))
		return 0;
	if (is_empty || !job->trace || !overlaps(cut->range, job->trace->range))
		return hb_fail(err, ERANGE,
			       "nothing lies between --from and --to; the inputs cover%s%s%s%s",
			       job->trace ? "\n  trace    " : "",
			       job->trace ? describe(job->trace->range, origin_ns).text : "",
			       has_profile ? "\n  profile  " : "",
			       has_profile ? describe(profiled, origin_ns).text : "");
	if (has_profile)
		hb_warn(&job->warnings,
			"--from and --to keep nothing of the profile, which covers %s",
			describe(profiled, origin_ns).text);
	return 0;
}

static bool has_times(const struct hb_cut_request *request)
{
	return request->from.ns != HB_UNKNOWN || request->to.ns != HB_UNKNOWN;
}

/* All but --from and --to. */
static int begin_cut(struct hb_job *job, const struct hb_cut_request *request, struct hb_cut *out,
		     struct hb_error *err)
{
	*out = hb_cut_nothing();
	out->ranks = request->ranks.items;
	out->nr_ranks = request->ranks.nr;
	if (request->has_cpus)
		out->cpus = request->cpus;

	struct hb_range profiled = profiled_range(job, out);
	if (request->keeps_to_profiles && profiled.start_ns < profiled.end_ns)
		out->range = profiled;
	return has_times(request) || request->has_cpus ? hb_job_scan_trace(job, err) : 0;
}

int hb_cut_resolve(struct hb_job *job, const struct hb_cut_request *request, struct hb_cut *out,
		   struct hb_error *err)
{
	HB_TRY(check_ranks(job, request, err));
	HB_TRY(begin_cut(job, request, out, err));
	if (has_times(request)) {
		out->range = hb_cut_window(request, hb_job_extent(job), hb_job_wall_offset_ns(job));
		HB_TRY(check_times(job, out, err));
	}
	return request->has_cpus ? check_cpus(job, out, err) : 0;
}

int hb_cut_resolve_host(struct hb_job *job, const struct hb_cut_request *request,
			struct hb_range window, const struct hb_device_clock *line,
			struct hb_cut *out, struct hb_error *err)
{
	HB_TRY(begin_cut(job, request, out, err));
	if (has_times(request)) {
		struct hb_range extent = hb_job_extent(job);

		out->range = hb_cut_nothing().range;
		if (window.start_ns > hb_device_host_ns(line, extent.start_ns))
			out->range.start_ns = hb_device_own_ns(line, window.start_ns);
		if (window.end_ns <= hb_device_host_ns(line, extent.end_ns))
			out->range.end_ns = hb_device_own_ns(line, window.end_ns);
	}
	return request->has_cpus ? check_cpus(job, out, err) : 0;
}
