#include "convert/clock_search.h"
#include "convert/id_match.h"
#include "convert/load.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_SPANS_A_LANE 1024
#define MIN_POINTS 32
#define POINTS_PER_EXCUSED_MISS 200
/* By chance, a sample can have this many unknown points more than its share. */
#define UNKNOWN_MARGIN 32
/* Offsets that fit but lie further apart than this are not one answer. */
#define MAX_SPREAD_NS HB_NS_PER_MS
#define MIN_STEP_NS HB_NS_PER_US
/* Some seconds. A wrong offset costs a few look-ups, and there is about one a switch. */
#define MAX_LOOKUPS 50000000
/* A prime above any number of points: visiting them in such strides finds a miss early. */
#define SHUFFLE_STRIDE 1000000007

/* A moment of the profile, and the thread that must have been running then. */
struct point {
	int64_t time_ns;
	uint32_t thread;
};

struct search {
	const struct hb_job *job;
	const struct hb_profile *profile;
	struct hb_timeline *timeline; /* of the whole trace */
	HB_VEC(struct point) points;
	hb_moments moments;
	hb_thread_list threads; /* that have some lane's id */
	HB_VEC(int32_t) homes;
	int64_t nr_lookups;

	/* Of the shifts, from the profile's present times to the trace's, that fit. */
	struct hb_range all;
	struct hb_range best;
	size_t fewest_misses; /* SIZE_MAX until one fits */
};

struct trial {
	size_t nr_misses;
	size_t nr_running;
	int64_t until_fewer_ns; /* no smaller step mends one of the misses */
	int64_t until_more_ns;	/* or makes another */
};

static int64_t until(int64_t from_ns, int64_t to_ns)
{
	return to_ns > HB_MAX_TIME_NS ? HB_MAX_TIME_NS : to_ns - from_ns;
}

static struct trial try_shift(struct search *search, int64_t shift_ns, size_t max_misses)
{
	struct trial trial = { .until_fewer_ns = HB_MAX_TIME_NS, .until_more_ns = HB_MAX_TIME_NS };
	size_t nr = search->points.nr;
	int64_t until_known_ns = HB_MAX_TIME_NS;
	size_t nr_unknown = 0;

	for (uint64_t i = 0; i < nr && trial.nr_misses <= max_misses; i++, search->nr_lookups++) {
		const struct point *point = &search->points.items[i * SHUFFLE_STRIDE % nr];
		int64_t time_ns = point->time_ns + shift_ns;
		struct hb_stint stint = hb_presence(search->timeline, point->thread, time_ns);
		int64_t left_ns = until(time_ns, stint.range.end_ns);

		trial.nr_running += stint.state == HB_STATE_RUNNING;
		if (stint.state == HB_STATE_UNKNOWN) {
			until_known_ns = hb_min(until_known_ns, left_ns);
			/* Most will be, as before their threads began. Leap over that too. */
			if (++nr_unknown > i / 2 + UNKNOWN_MARGIN)
				return (struct trial){ .nr_misses = SIZE_MAX,
						       .until_fewer_ns = until_known_ns };
		}
		if (!hb_is_off_cpu(stint.state) || left_ns <= HB_CLOCK_SLACK_NS) {
			trial.until_more_ns = hb_min(trial.until_more_ns, left_ns);
		} else if (time_ns < stint.range.start_ns + HB_CLOCK_SLACK_NS) {
			left_ns = stint.range.start_ns + HB_CLOCK_SLACK_NS - time_ns;
			trial.until_more_ns = hb_min(trial.until_more_ns, left_ns);
		} else {
			trial.nr_misses++;
			trial.until_fewer_ns =
				hb_min(trial.until_fewer_ns, left_ns - HB_CLOCK_SLACK_NS);
		}
	}
	return trial;
}

static void widen(struct hb_range *range, struct hb_range by)
{
	*range = (struct hb_range){ hb_min(range->start_ns, by.start_ns),
				    hb_max(range->end_ns, by.end_ns) };
}

static void note_fit(struct search *search, struct hb_range shifts, size_t nr_misses)
{
	if (search->fewest_misses == SIZE_MAX)
		search->all = shifts;
	if (nr_misses < search->fewest_misses) {
		search->fewest_misses = nr_misses;
		search->best = shifts;
	}
	widen(&search->all, shifts);
	if (nr_misses == search->fewest_misses)
		widen(&search->best, shifts);
}

static int compare_points(const void *a, const void *b)
{
	return hb_compare(((const struct point *)a)->time_ns, ((const struct point *)b)->time_ns);
}

/* Slides the points along the trace, leaping over misses. Returns false if no answer is clear. */
static bool slide(struct search *search)
{
	struct hb_range traced = search->job->trace->range;
	size_t max_misses = search->points.nr / POINTS_PER_EXCUSED_MISS;

	HB_SORT(&search->points, compare_points);

	int64_t middle_ns = search->points.items[search->points.nr / 2].time_ns;
	for (int64_t at_ns = traced.start_ns, step_ns; at_ns < traced.end_ns; at_ns += step_ns) {
		int64_t shift_ns = at_ns - middle_ns;
		struct trial trial = try_shift(search, shift_ns, max_misses);
		bool fits = trial.nr_misses <= max_misses;

		step_ns = hb_min(trial.until_fewer_ns, fits ? trial.until_more_ns : INT64_MAX);
		step_ns = hb_min(hb_max(step_ns, MIN_STEP_NS), traced.end_ns - at_ns);
		if (fits && trial.nr_running >= search->points.nr / 2)
			note_fit(search, (struct hb_range){ shift_ns, shift_ns + step_ns },
				 trial.nr_misses);
		if (hb_range_ns(search->all) > MAX_SPREAD_NS || search->nr_lookups > MAX_LOOKUPS)
			return false;
	}
	return true;
}

static uint32_t busiest_with_ids(const struct search *search, const struct hb_lane *lane,
				 int32_t home)
{
	const struct hb_trace *trace = search->job->trace;
	uint32_t busiest = HB_NONE;
	int64_t most_ns = 0;

	HB_EACH(index, &search->threads) {
		const struct hb_thread *thread = &trace->threads.items[*index];

		if (thread->running_ns > most_ns && hb_thread_home(thread) == home &&
		    hb_thread_has_ids(thread, search->profile, lane)) {
			busiest = *index;
			most_ns = thread->running_ns;
		}
	}
	return busiest;
}

static int gather_points(struct search *search, int32_t home)
{

	search->points.nr = 0;
	HB_EACH(lane, &search->profile->lanes) {
		uint32_t thread = busiest_with_ids(search, lane, home);

		if (thread == HB_NONE)
			continue;
		HB_TRY(hb_lane_moments(search->profile, lane, HB_ALL_TIME, MAX_SPANS_A_LANE,
				       &search->moments));
		HB_EACH(time_ns, &search->moments)
			HB_TRY(HB_PUSH(&search->points, (struct point){ *time_ns, thread }));
	}
	return 0;
}

static int list_homes(struct search *search)
{
	HB_TRY(hb_list_threads_with_ids(search->job->trace, search->profile, &search->threads));
	HB_EACH(index, &search->threads) {
		const struct hb_thread *thread = &search->job->trace->threads.items[*index];
		bool is_new = false;

		HB_EACH(lane, &search->profile->lanes)
			is_new = is_new || hb_thread_has_ids(thread, search->profile, lane);
		HB_EACH(home, &search->homes)
			is_new = is_new && *home != hb_thread_home(thread);
		if (is_new)
			HB_TRY(HB_PUSH(&search->homes, hb_thread_home(thread)));
	}
	return 0;
}

static int read_whole_trace(struct search *search)
{
	struct hb_warnings repeated = { 0 };
	struct hb_trace *trace = NULL;
	struct hb_error ignored;
	int status = hb_trace_open(search->job->trace->path, &trace, &repeated, &ignored);

	if (status == 0)
		status = hb_timeline_build(trace, HB_ALL_TIME, &search->timeline, &ignored);
	/* The file has changed, so its threads may have other numbers. */
	if (status == 0 && trace->threads.nr != search->job->trace->threads.nr)
		status = -ESTALE;
	hb_trace_free(trace);
	hb_warnings_free(&repeated);
	return status;
}

/* Returns 1 if one offset fits. */
static int search_homes(struct search *search)
{
	HB_TRY(list_homes(search));
	HB_EACH(home, &search->homes) {
		HB_TRY(gather_points(search, *home));
		if (search->points.nr < MIN_POINTS)
			continue;
		if (!search->timeline)
			HB_TRY(read_whole_trace(search));
		if (!slide(search))
			return 0;
	}
	return search->fewest_misses != SIZE_MAX;
}

struct hb_clock_hint hb_clock_search(const struct hb_job *job, const struct hb_profile *profile)
{
	struct search search = { .job = job, .profile = profile, .fewest_misses = SIZE_MAX };
	struct hb_clock_hint hint = { "" };

	/* It is only a hint, so a failure to make it is not passed on. */
	if (search_homes(&search) > 0) {
		int64_t doubt_ns = hb_range_ns(search.best) / 2;
		int64_t shift_ns = search.best.start_ns + doubt_ns;

		snprintf(hint.text, sizeof(hint.text),
			 " With --clock-offset %" PRId64
			 ", give or take %s, and no other, the ops lie where their threads ran.",
			 profile->shifted_ns - shift_ns,
			 hb_duration(hb_max(doubt_ns, HB_CLOCK_SLACK_NS)).text);
	} else if (search.nr_lookups > MAX_LOOKUPS) {
		snprintf(hint.text, sizeof(hint.text),
			 " The trace is too long to search all of it for an offset that fits.");
	}
	hb_timeline_free(search.timeline);
	free(search.points.items);
	free(search.moments.items);
	free(search.threads.items);
	free(search.homes.items);
	return hint;
}
