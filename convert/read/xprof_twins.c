/*
 * With ROCm one thread can have two lines: its HIP calls under its real id, and all else under a
 * hash. Joining them gives the thread its id, and each launch the op that made it.
 */
#include "convert/read/xprof_import.h"

#define MAX_SAMPLES 256
#define MAX_PAIRS (1 << 20)
/* The two lines are timed by different tracers, so one call in this many may stick out. */
#define MISFIT_DIVISOR 20
/* The spans around the calls must be this many times tighter than on any other line. */
#define MARGIN 2

static bool has_only_calls(const struct hb_xprof_import *import, const struct hb_lane *lane)
{
	if (lane->kind != HB_LANE_THREAD || lane->tid == HB_UNKNOWN)
		return false;
	for (uint32_t i = 0; i < lane->nr_spans; i++) {
		uint32_t ties = import->profile->spans.items[lane->first_span + i].link;

		if (ties == HB_NONE || import->ties.items[ties].correlation_id == HB_UNKNOWN)
			return false;
	}
	return true;
}

/* The span of @lane that @call would be a leaf of, or HB_NONE if the thread was elsewhere. */
static uint32_t holder_of(const struct hb_xprof_import *import, uint32_t lane,
			  const struct hb_span *call)
{
	const struct hb_profile *profile = import->profile;
	uint32_t after = hb_lane_seek(profile, lane, call->start_ns + 1);

	if (after == profile->lanes.items[lane].first_span ||
	    hb_lane_seek(profile, lane, call->end_ns) > after)
		return HB_NONE;

	uint32_t open = after - 1;
	while (open != HB_NONE && profile->spans.items[open].end_ns <= call->start_ns)
		open = import->parents[open];
	return open != HB_NONE && profile->spans.items[open].end_ns >= call->end_ns ? open
										    : HB_NONE;
}

/* The mean length of the spans of @lane around the calls, or HB_UNKNOWN if they do not fit. */
static int64_t looseness_ns(const struct hb_xprof_import *import, const struct hb_lane *calls,
			    uint32_t lane)
{
	const struct hb_span *spans = import->profile->spans.items;
	uint32_t stride = calls->nr_spans / MAX_SAMPLES + 1;
	uint32_t nr_samples = (calls->nr_spans + stride - 1) / stride;
	uint32_t nr_misfits = 0;
	int64_t mean_ns = 0;

	for (uint32_t i = 0; i < calls->nr_spans; i += stride) {
		uint32_t holder = holder_of(import, lane, &spans[calls->first_span + i]);

		if (holder != HB_NONE)
			mean_ns += (spans[holder].end_ns - spans[holder].start_ns) / nr_samples;
		else if (++nr_misfits > nr_samples / MISFIT_DIVISOR)
			return HB_UNKNOWN;
	}
	return mean_ns;
}

/* A thread that waits for the caller also fits, but loosely. */
static uint32_t twin_of(const struct hb_xprof_import *import, const struct hb_lane *calls)
{
	const struct hb_profile *profile = import->profile;
	int64_t best_ns = INT64_MAX;
	int64_t second_ns = INT64_MAX;
	uint32_t best = HB_NONE;

	for (uint32_t i = 0; i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (lane->kind != HB_LANE_THREAD || lane->tid != HB_UNKNOWN)
			continue;

		int64_t mean_ns = looseness_ns(import, calls, i);
		if (mean_ns == HB_UNKNOWN)
			continue;
		second_ns = hb_min(second_ns, hb_max(best_ns, mean_ns));
		best = mean_ns < best_ns ? i : best;
		best_ns = hb_min(best_ns, mean_ns);
	}
	return second_ns / MARGIN > best_ns ? best : HB_NONE;
}

static int join(struct hb_xprof_import *import, struct hb_lane *twin, const struct hb_lane *calls)
{
	struct hb_profile *profile = import->profile;
	const char *name = hb_xprof_text(import, twin->name);
	const char *slash = strrchr(name, '/');

	twin->tid = calls->tid;
	for (uint32_t i = 0; i < calls->nr_spans; i++)
		profile->spans.items[calls->first_span + i].lane =
			(uint32_t)(twin - profile->lanes.items);
	if (!slash || slash == name)
		return 0;
	return hb_names_intern(&profile->names, name, (size_t)(slash - name), &twin->name);
}

struct claims {
	uint32_t count;
	uint32_t last_by;
};

int hb_xprof_join_threads(struct hb_xprof_import *import)
{
	struct hb_profile *profile = import->profile;
	struct hb_lane *lanes = profile->lanes.items;
	HB_VEC(struct claims) claims = { 0 };
	size_t nr_pairs = 0;
	bool has_joined = false;
	int status = 0;

	HB_TRY(HB_EXTEND(&claims, profile->lanes.nr));
	for (uint32_t i = 0; i < profile->lanes.nr && nr_pairs < MAX_PAIRS; i++) {
		if (!has_only_calls(import, &lanes[i]))
			continue;

		uint32_t twin = twin_of(import, &lanes[i]);
		nr_pairs += profile->lanes.nr;
		if (twin != HB_NONE)
			claims.items[twin] = (struct claims){ claims.items[twin].count + 1, i };
	}
	for (uint32_t i = 0; status == 0 && i < profile->lanes.nr; i++) {
		if (claims.items[i].count == 1) {
			status = join(import, &lanes[i], &lanes[claims.items[i].last_by]);
			has_joined = true;
		}
	}
	free(claims.items);
	return status == 0 && has_joined ? hb_xprof_index(import) : status;
}
