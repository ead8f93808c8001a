#include "convert/hosts/placement.h"

#include <stdio.h>

/* Twice what the kernel's NTP does. A steeper line is a jump, or a wrong match. */
#define MAX_RATE_PPB 1000000
#define MIN_ENDS 3
#define MIN_ENDS_FOR_RATE 8
#define MAX_ENDS_A_STEP 4096
#define MAX_SAMPLES 64

static bool is_time(int64_t ns)
{
	return ns >= 0 && ns <= HB_MAX_TIME_NS;
}

static int64_t rate_ppb(int64_t gain_ns, int64_t length_ns)
{
	double rate = length_ns > 0 ? (double)gain_ns / (double)length_ns * HB_NS_PER_S : 0;

	return rate < -MAX_RATE_PPB || rate > MAX_RATE_PPB ? 0 : (int64_t)rate;
}

static bool place_by_pairs(struct hb_placement *host, const struct hb_snapshot *snapshot)
{
	if (!snapshot || snapshot->clock_pairs.nr == 0)
		return false;
	HB_EACH(pair, &snapshot->clock_pairs) {
		if (!is_time(pair->raw_ns) || !is_time(pair->realtime_ns))
			return false;
	}

	const struct hb_clock_pair *first = snapshot->clock_pairs.items;
	const struct hb_clock_pair *last = HB_LAST(&snapshot->clock_pairs);
	int64_t length_ns = last->raw_ns - first->raw_ns;

	host->line = (struct hb_device_clock){
		first->raw_ns, first->realtime_ns - first->raw_ns,
		rate_ppb(last->realtime_ns - first->realtime_ns - length_ns, length_ns)
	};
	HB_EACH(pair, &snapshot->clock_pairs)
		host->wall_bend_ns = hb_max(
			host->wall_bend_ns,
			llabs(hb_device_host_ns(&host->line, pair->raw_ns) - pair->realtime_ns));
	return true;
}

static bool place_by_profile(struct hb_placement *host, const struct hb_job *job)
{
	HB_EACH(profile, &job->profiles) {
		if (hb_is_on_timeline(job, *profile) && is_time((*profile)->wall_offset_ns)) {
			host->line = (struct hb_device_clock){ host->extent.start_ns,
							       (*profile)->wall_offset_ns, 0 };
			return true;
		}
	}
	return false;
}

struct hb_range hb_placed_extent(const struct hb_placement *host)
{
	return (struct hb_range){ hb_device_host_ns(&host->line, host->extent.start_ns),
				  hb_device_host_ns(&host->line, host->extent.end_ns) };
}

int hb_place_host(struct hb_placements *all, const char *name, const struct hb_job *job)
{
	struct hb_placement host = { .name = name,
				     .extent = hb_job_extent(job),
				     .anchor = HB_NONE };

	host.knows_wall_time = (job->trace && place_by_pairs(&host, job->trace->snapshot)) ||
			       place_by_profile(&host, job);
	host.knows_wall_time &= is_time(host.extent.start_ns + host.line.offset_ns) &&
				is_time(host.extent.end_ns + host.line.offset_ns);
	return HB_PUSH(&all->hosts, host);
}

struct hb_range hb_placements_extent(const struct hb_placements *all)
{
	struct hb_range extent = { INT64_MAX, INT64_MIN };

	HB_EACH(host, &all->hosts) {
		extent.start_ns = hb_min(extent.start_ns, hb_placed_extent(host).start_ns);
		extent.end_ns = hb_max(extent.end_ns, hb_placed_extent(host).end_ns);
	}
	return extent;
}

/* Clocks that count from unrelated boots would spread the timeline over months. */
static void start_the_undated_together(struct hb_placements *all)
{
	int64_t start_ns = HB_UNKNOWN;

	HB_EACH(host, &all->hosts) {
		if (host->knows_wall_time && start_ns == HB_UNKNOWN)
			start_ns = hb_placed_extent(host).start_ns;
	}
	HB_EACH(host, &all->hosts) {
		if (start_ns == HB_UNKNOWN)
			start_ns = host->extent.start_ns;
		if (!host->knows_wall_time)
			host->line =
				(struct hb_device_clock){ host->extent.start_ns,
							  start_ns - host->extent.start_ns, 0 };
	}
}

/* An end on the host's own clock, and by how much its line is early there. */
struct point {
	int64_t own_ns;
	int64_t gap_ns;
	int64_t fixed_ns; /* the same end on the timeline */
};

struct refiner {
	struct hb_placements *all;
	HB_VEC(size_t) first_ends; /* by host, and one more */
	/* By meeting: when it ended on the timeline, by the first of its hosts to be placed. */
	HB_VEC(struct fixed_end {
		int64_t time_ns;
		const struct hb_placement *host;
	})
	fixed;
	HB_VEC(struct point) points;
	HB_VEC(int64_t) values; /* as many as there are points */
};

static int compare_ends(const void *left, const void *right)
{
	const struct hb_shared_end *a = left;
	const struct hb_shared_end *b = right;

	if (a->host != b->host)
		return hb_compare(a->host, b->host);
	return a->meeting != b->meeting ? hb_compare(a->meeting, b->meeting)
					: hb_compare(a->end_ns, b->end_ns);
}

/* Leaves for each host and meeting the mean of the middle ends of its devices. */
static int index_ends(struct refiner *refiner)
{
	struct hb_placements *all = refiner->all;
	struct hb_shared_end *ends = all->ends.items;
	size_t nr_kept = 0;

	HB_SORT(&all->ends, compare_ends);
	HB_TRY(HB_EXTEND(&refiner->first_ends, all->hosts.nr + 1));
	for (size_t at = 0, nr; at < all->ends.nr; at += nr) {
		struct hb_shared_end end = ends[at];

		for (nr = 1; at + nr < all->ends.nr && ends[at + nr].host == end.host &&
			     ends[at + nr].meeting == end.meeting;)
			nr++;
		end.end_ns = ends[at + (nr - 1) / 2].end_ns;
		end.end_ns += (ends[at + nr / 2].end_ns - end.end_ns) / 2;
		ends[nr_kept++] = end;
		refiner->first_ends.items[end.host + 1]++;
		HB_TRY(HB_EXTEND(&refiner->fixed, (size_t)end.meeting + 1));
	}
	all->ends.nr = nr_kept;
	for (size_t i = 0; i < all->hosts.nr; i++)
		refiner->first_ends.items[i + 1] += refiner->first_ends.items[i];
	HB_TRY(HB_RESERVE(&refiner->points, nr_kept));
	return HB_RESERVE(&refiner->values, nr_kept);
}

static void fix_ends_of(struct refiner *refiner, size_t index)
{
	const struct hb_placement *host = &refiner->all->hosts.items[index];

	for (size_t i = refiner->first_ends.items[index]; i < refiner->first_ends.items[index + 1];
	     i++) {
		const struct hb_shared_end *end = &refiner->all->ends.items[i];
		struct fixed_end *fixed = &refiner->fixed.items[end->meeting];

		if (!fixed->host)
			*fixed = (struct fixed_end){ hb_device_host_ns(&host->line, end->end_ns),
						     host };
	}
}

static int64_t percentile(struct refiner *refiner, size_t nr, size_t percent)
{
	qsort(refiner->values.items, nr, sizeof(int64_t), hb_compare_int64);
	return refiner->values.items[(nr * percent + 99) / 100 - 1];
}

/* Theil and Sen's estimate, from each point and the one half the list later. */
static int64_t median_rate_ppb(struct refiner *refiner)
{
	const struct point *points = refiner->points.items;
	size_t half = refiner->points.nr / 2;

	for (size_t i = 0; i < half; i++)
		refiner->values.items[i] = rate_ppb(points[i + half].gap_ns - points[i].gap_ns,
						    points[i + half].own_ns - points[i].own_ns);
	return percentile(refiner, half, 50);
}

/* Moves *@line, whose rate is given, to the middle of the points. Returns their spread about it. */
static int64_t centre(struct refiner *refiner, struct hb_device_clock *line)
{
	size_t nr = refiner->points.nr;
	int64_t *values = refiner->values.items;

	for (size_t i = 0; i < nr; i++) {
		const struct point *point = &refiner->points.items[i];

		values[i] =
			point->gap_ns - (hb_device_host_ns(line, point->own_ns) - point->own_ns);
	}
	line->offset_ns = percentile(refiner, nr, 50);
	for (size_t i = 0; i < nr; i++)
		values[i] = llabs(values[i] - line->offset_ns);
	return percentile(refiner, nr, 95);
}

static void fit(struct refiner *refiner, struct hb_placement *host)
{
	HB_SORT(&refiner->points, hb_compare_int64);

	int64_t middle_ns = refiner->points.items[refiner->points.nr / 2].own_ns;
	struct hb_device_clock best = { .origin_ns = middle_ns };
	int64_t spread_ns = centre(refiner, &best);

	/* A trace outlasts its profiles, and a rate that is only noise would grow out there. */
	if (refiner->points.nr >= MIN_ENDS_FOR_RATE) {
		struct hb_device_clock tilted = { middle_ns, 0, median_rate_ppb(refiner) };
		int64_t tilted_spread_ns = centre(refiner, &tilted);

		if (2 * tilted_spread_ns < spread_ns) {
			best = tilted;
			spread_ns = tilted_spread_ns;
		}
	}
	host->moved_ns = best.offset_ns;
	host->error_ns = spread_ns;
	host->nr_ends = refiner->points.nr;
	host->line = (struct hb_device_clock){ middle_ns,
					       hb_device_host_ns(&host->line, middle_ns) -
						       middle_ns + best.offset_ns,
					       host->line.rate_ppb + best.rate_ppb };
}

/*
 * How well the ends would fit if each were of the collective @shift places later, once the host's
 * line is fitted. Gives in *@step_ns how far that would move it.
 */
static int64_t spread_if_shifted(struct refiner *refiner, const struct hb_placement *host,
				 size_t shift, int64_t *step_ns)
{
	const struct point *points = refiner->points.items;
	int64_t *values = refiner->values.items;
	size_t nr_pairs = refiner->points.nr - shift;
	size_t nr = nr_pairs < MAX_SAMPLES ? nr_pairs : MAX_SAMPLES;

	for (size_t i = 0; i < nr; i++) {
		size_t at = i * nr_pairs / nr;

		values[i] = points[at + shift].fixed_ns -
			    hb_device_host_ns(&host->line, points[at].own_ns);
	}
	*step_ns = percentile(refiner, nr, 50);
	for (size_t i = 0; i < nr; i++)
		values[i] = llabs(values[i] - *step_ns);
	return percentile(refiner, nr, 95);
}

/*
 * Steps repeat, so captures of different steps match too, and the time between them passes for
 * clock error. The right match fits far better than one that is a step off, or else the wall clocks
 * bear it out.
 */
static bool may_be_steps_off(struct refiner *refiner, const struct hb_placement *host)
{
	size_t nr = refiner->points.nr;

	for (size_t shift = 1; shift <= nr / 2 && shift <= MAX_ENDS_A_STEP; shift++) {
		int64_t step_ns;
		int64_t spread_ns = spread_if_shifted(refiner, host, shift, &step_ns);

		if (host->knows_wall_time && step_ns / 2 > llabs(host->moved_ns))
			return false;
		if (spread_ns / 2 <= host->error_ns)
			return true;
	}
	return false;
}

/* No member can finish these before it has heard from all the others. */
static bool ends_together(enum hb_pattern pattern)
{
	return pattern == HB_PATTERN_ALL_REDUCE || pattern == HB_PATTERN_ALL_GATHER ||
	       pattern == HB_PATTERN_REDUCE_SCATTER || pattern == HB_PATTERN_ALL_TO_ALL;
}

static bool try_to_place(struct refiner *refiner, size_t index, uint32_t anchor, bool by_sends)
{
	struct hb_placement *host = &refiner->all->hosts.items[index];
	int64_t inherited_error_ns = 0;
	bool inherits_sends = false;
	bool inherits_doubt = false;

	refiner->points.nr = 0;
	for (size_t i = refiner->first_ends.items[index]; i < refiner->first_ends.items[index + 1];
	     i++) {
		const struct hb_shared_end *end = &refiner->all->ends.items[i];
		const struct fixed_end *fixed = &refiner->fixed.items[end->meeting];

		if (!fixed->host || fixed->host->anchor != anchor ||
		    !(by_sends ? hb_is_point_to_point(end->pattern) : ends_together(end->pattern)))
			continue;
		refiner->points.items[refiner->points.nr++] = (struct point){
			end->end_ns, fixed->time_ns - hb_device_host_ns(&host->line, end->end_ns),
			fixed->time_ns
		};
		inherited_error_ns = hb_max(inherited_error_ns, fixed->host->error_ns);
		inherits_sends |= fixed->host->is_by_sends;
		inherits_doubt |= fixed->host->may_be_steps_off;
	}
	if (refiner->points.nr < MIN_ENDS)
		return false;
	fit(refiner, host);
	host->may_be_steps_off = inherits_doubt || may_be_steps_off(refiner, host);
	host->error_ns = hb_min(host->error_ns + inherited_error_ns, HB_MAX_TIME_NS);
	host->is_by_sends = by_sends || inherits_sends;
	host->anchor = anchor;
	fix_ends_of(refiner, index);
	return true;
}

/* By sends it places only one host, whose collectives may then reach others. */
static bool place_neighbours(struct refiner *refiner, uint32_t anchor, bool by_sends)
{
	bool has_placed = false;

	for (size_t i = 0; i < refiner->all->hosts.nr && !(by_sends && has_placed); i++) {
		if (refiner->all->hosts.items[i].anchor == HB_NONE)
			has_placed |= try_to_place(refiner, i, anchor, by_sends);
	}
	return has_placed;
}

static void grow_from_anchors(struct refiner *refiner, bool takes_undated)
{
	for (uint32_t i = 0; i < refiner->all->hosts.nr; i++) {
		struct hb_placement *host = &refiner->all->hosts.items[i];

		if (host->anchor != HB_NONE || !(host->knows_wall_time || takes_undated))
			continue;
		host->anchor = i;
		fix_ends_of(refiner, i);
		while (place_neighbours(refiner, i, false) || place_neighbours(refiner, i, true))
			;
	}
}

/* Perfetto drops what comes before zero. */
static void keep_after_zero(struct hb_placements *all)
{
	int64_t start_ns = hb_min(hb_placements_extent(all).start_ns, 0);

	HB_EACH(host, &all->hosts)
		host->line.offset_ns -= start_ns;
}

int hb_refine_placements(struct hb_placements *all)
{
	struct refiner refiner = { .all = all };
	int status = index_ends(&refiner);

	if (status == 0) {
		start_the_undated_together(all);
		grow_from_anchors(&refiner, false);
		grow_from_anchors(&refiner, true);
		keep_after_zero(all);
	}
	free(refiner.first_ends.items);
	free(refiner.fixed.items);
	free(refiner.points.items);
	free(refiner.values.items);
	return status;
}

static struct hb_label describe_move(const struct hb_placement *host)
{
	if (!host->knows_wall_time)
		return hb_label_of("it has no wall time");
	return hb_label_of("its wall clock was %s %s", hb_duration(llabs(host->moved_ns)).text,
			   host->moved_ns < 0 ? "ahead" : "behind");
}

struct hb_placement_text hb_describe_placement(const struct hb_placements *all, size_t index)
{
	const struct hb_placement *host = &all->hosts.items[index];
	struct hb_placement_text out;

	if (host->may_be_steps_off)
		snprintf(out.text, sizeof(out.text),
			 "may be whole steps off %s, as its %zu ends fit other steps as well; "
			 "%s%.60s",
			 hb_printable(all->hosts.items[host->anchor].name).text, host->nr_ends,
			 host->knows_wall_time ? "if not, " : "", describe_move(host).text);
	else if (host->nr_ends > 0)
		snprintf(out.text, sizeof(out.text),
			 "within %.20s of %s, by the ends of %zu %s; %.60s",
			 hb_duration(host->error_ns).text,
			 hb_printable(all->hosts.items[host->anchor].name).text, host->nr_ends,
			 host->is_by_sends ? "sends, which buffering can bias" : "collectives",
			 describe_move(host).text);
	else if (!host->knows_wall_time)
		snprintf(out.text, sizeof(out.text),
			 "has no wall time, so it is drawn from the start of the timeline");
	else if (host->wall_bend_ns > HB_CLOCK_SLACK_NS)
		snprintf(out.text, sizeof(out.text), "on its own wall clock, which wandered by %s",
			 hb_duration(host->wall_bend_ns).text);
	else
		snprintf(out.text, sizeof(out.text), "on its own wall clock");
	return out;
}

void hb_placements_free(struct hb_placements *all)
{
	HB_VEC_FREE(&all->hosts);
	HB_VEC_FREE(&all->ends);
}
