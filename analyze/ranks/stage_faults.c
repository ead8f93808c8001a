/*
 * Finds faults that take in a whole stage of a pipeline, so that its ranks have no healthy twin.
 * Stages differ in their work, but the same kernel should take as long on each, and a named delay
 * is a fault on any. So is far more idle time than any stage needs.
 */
#include "analyze/ranks/stages.h"

#include <math.h>

#define SLOW_PACE 1.08
/* Larger inputs slow some kernels more than others. A slow device slows all alike. */
#define MOST_SCATTER 1.25
#define FEWEST_KERNELS 3
/* A stage in the middle has twice the sends of one at an end. */
#define IDLE_FACTOR 2.5
#define LEAST_IDLE 0.05
/* Among the paces, the time in a step that a member would be idle even alone. */
#define IDLE_TIME (-1)

struct pace {
	uint64_t key; /* of island and kernel */
	int64_t median_ns;
};

typedef HB_VEC(struct pace) pace_list;

static uint64_t key_of(const struct hb_race *race, size_t member, const struct hb_kernel *kernel)
{
	return hb_hash_u64((uint64_t)kernel->name_hash) + hb_seat_of(race, member)->island;
}

static int compare_paces(const void *left, const void *right)
{
	const struct pace *a = left;
	const struct pace *b = right;

	return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
				: hb_compare(a->median_ns, b->median_ns);
}

/* On the middle member of the island; HB_UNKNOWN if few but its own stage have @kernel. */
static int64_t usual_time_ns(const struct hb_race *race, const pace_list *all, uint32_t member,
			     const struct hb_kernel *kernel)
{
	uint64_t key = key_of(race, member, kernel);
	size_t first = HB_COUNT_BEFORE(all->nr, i, all->items[i].key < key);
	size_t end = HB_COUNT_BEFORE(all->nr, i, all->items[i].key <= key);

	if (end == first || end - first < 2 * race->runners[member].nr_twins)
		return HB_UNKNOWN;
	return hb_max(all->items[first + (end - first - 1) / 2].median_ns, 1);
}

/* How many times as long its kernels take as on the usual member, or 0 if they do not agree. */
static double pace_of(const struct hb_race *race, const pace_list *all, uint32_t member)
{
	double ratios[HB_MAX_KERNELS];
	size_t nr = 0;

	HB_EACH(kernel, &race->members[member].kernels) {
		int64_t usual_ns = usual_time_ns(race, all, member, kernel);

		if (usual_ns != HB_UNKNOWN && nr < HB_MAX_KERNELS)
			ratios[nr++] = (double)kernel->median_ns / (double)usual_ns;
	}
	qsort(ratios, nr, sizeof(*ratios), hb_compare_doubles);
	return nr >= FEWEST_KERNELS && ratios[nr - 1 - nr / 4] <= MOST_SCATTER * ratios[nr / 4]
		       ? ratios[nr / 4]
		       : 0;
}

static const struct hb_brief *named_delay(const struct hb_race *race, uint32_t index)
{
	const struct hb_member *member = &race->members[index];

	HB_EACH(brief, &member->findings) {
		if (hb_is_repeated_delay(brief) &&
		    (double)brief->own_recoverable_ns >= HB_LEAST_COST * (double)member->span_ns)
			return hb_rivals_in(race, index, brief->cause, false).share_alike < 0.5
				       ? brief
				       : NULL;
	}
	return NULL;
}

static struct hb_kernel idle_time_of(const struct hb_runner *runner)
{
	struct hb_kernel idle = { IDLE_TIME, 0 };

	HB_EACH(round, &runner->rounds)
		idle.median_ns += (round->solo_ns - round->work_ns) / (int64_t)runner->rounds.nr;
	return idle;
}

static int64_t extra_idle_ns(const struct hb_race *race, const pace_list *all, uint32_t member,
			     int64_t own_ns)
{
	const struct hb_runner *runner = &race->runners[member];
	struct hb_kernel idle = idle_time_of(runner);
	int64_t usual_ns = usual_time_ns(race, all, member, &idle);
	int64_t nr_late = 0;

	if (usual_ns == HB_UNKNOWN || (double)idle.median_ns < IDLE_FACTOR * (double)usual_ns)
		return 0;
	HB_EACH(round, &runner->rounds)
		nr_late += (double)(round->solo_ns - round->work_ns - usual_ns) >
			   LEAST_IDLE * (double)own_ns;
	return nr_late >= 3 && 3 * nr_late >= 2 * (int64_t)runner->rounds.nr
		       ? idle.median_ns - usual_ns
		       : 0;
}

static int try_member(struct hb_race *race, const pace_list *all, uint32_t member)
{
	const struct hb_runner *runner = &race->runners[member];
	const int64_t nr_rounds = (int64_t)runner->rounds.nr;
	double pace = pace_of(race, all, member);
	int64_t work_ns = 0;
	struct hb_slow_rank slow = {
		.kind = pace >= SLOW_PACE ? HB_SLOW_DEVICE : HB_SLOW_HOST,
		.member = member,
		.witness = member,
		.rank = race->members[member].rank,
		.is_tentative = nr_rounds < 2,
		.nr_steps = nr_rounds,
		.nr_late_steps = HB_UNKNOWN,
		.times_last = race->cluster->standings.items[member].times_last,
	};

	if (runner->is_suspect)
		return 0;
	HB_EACH(round, &runner->rounds) {
		work_ns += round->work_ns / nr_rounds;
		slow.own_ns += round->solo_ns / nr_rounds;
	}
	if (slow.kind == HB_SLOW_DEVICE)
		slow.extra_work_ns = llround((double)work_ns * (1 - 1 / pace));
	else if ((slow.why = named_delay(race, member)))
		slow.extra_free_ns = hb_min(slow.why->own_recoverable_ns / nr_rounds, slow.own_ns);
	else if ((slow.extra_free_ns = extra_idle_ns(race, all, member, slow.own_ns)) > 0)
		slow.why =
			hb_explain_lateness(race, member, (double)(slow.extra_free_ns * nr_rounds));
	else
		return 0;
	slow.toll = (struct hb_toll){ (double)(slow.extra_work_ns + slow.extra_free_ns) /
					      (double)hb_max(slow.own_ns, 1),
				      -1 };
	return HB_PUSH(&race->cluster->slow, slow);
}

static int find_all(struct hb_race *race, pace_list *all)
{
	for (size_t i = 0; i < race->nr_members; i++) {
		struct hb_kernel idle = idle_time_of(&race->runners[i]);

		if (!race->runners[i].is_in_pipeline || race->runners[i].rounds.nr == 0)
			continue;
		HB_TRY(HB_PUSH(all, (struct pace){ key_of(race, i, &idle), idle.median_ns }));
		HB_EACH(kernel, &race->members[i].kernels)
			HB_TRY(HB_PUSH(
				all, (struct pace){ key_of(race, i, kernel), kernel->median_ns }));
	}
	HB_SORT(all, compare_paces);
	HB_EACH(member, &race->matching->order) {
		if (race->runners[*member].is_in_pipeline && race->runners[*member].rounds.nr > 0)
			HB_TRY(try_member(race, all, *member));
	}
	return 0;
}

int hb_find_stage_faults(struct hb_race *race)
{
	pace_list all = { 0 };
	int status = find_all(race, &all);

	free(all.items);
	return status;
}
