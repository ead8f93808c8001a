/*
 * Finds the ranks that stand out: those whose steps would be the longest if none had to wait. A
 * rank that only passes a delay on has spent it inside a collective, and so does not.
 */
#include "analyze/ranks/stages.h"

#include <math.h>

/* Of a normal distribution: its deviation, over its median distance from the middle. */
#define SIGMAS_PER_MEDIAN 1.4826
/* The chance that a job with no slow rank has one that is late so often. */
#define SIGNIFICANCE 0.01
#define LEAST_EXCESS 0.02
#define LEAST_STEP_EXCESS 0.015
/* Counts of tasks that differ by less are the same work. */
#define SAME_TASKS 0.03

/* How late a step must be to count: in bars, which are twice the noise between steps. */
static const double heights[] = { 1, 2.5, 6 };

enum view {
	WHOLE_STEP,
	WORK_ONLY,	/* a slow device can hide behind a slow host's noise */
	FROM_THE_QUICK, /* with half the ranks slow, the median is one of them */
	NR_VIEWS,
};

struct sample {
	int64_t key[3]; /* role, label, and whether it is a first round */
	uint32_t member;
	int64_t work_ns;
	int64_t free_ns;
	double excess; /* over its peers, as a share of their own time; NAN if it has none */
};

struct tally {
	int64_t nr_rounds;
	int64_t nr_late[HB_COUNT(heights)];
	double excess; /* the mean */
	double worst;  /* of one round */
	double own_ns; /* sums */
	double extra_work_ns;
	double extra_free_ns;
};

typedef HB_VEC(double) values;

struct judge {
	struct hb_race *race;
	HB_VEC(struct sample) samples;
	struct tally *tallies; /* by member */
	values scratch;
	enum view view;
	int64_t waited_ns; /* by all */
	int64_t nr_compared;
	double spread; /* between the members' means */
};

static int add_samples(struct judge *judge, uint32_t member)
{
	const struct hb_runner *runner = &judge->race->runners[member];

	HB_EACH(round, &runner->rounds) {
		struct sample sample = { { runner->role, round->label, round->is_first },
					 member,
					 round->work_ns,
					 judge->view == WORK_ONLY ? 0
								  : round->solo_ns - round->work_ns,
					 NAN };

		/* Without marked steps, it could begin anywhere. */
		if (round->is_first && judge->race->cluster->step_ns == HB_UNKNOWN &&
		    runner->rounds.nr > 1)
			continue;
		HB_TRY(HB_PUSH(&judge->samples, sample));
	}
	return 0;
}

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left;
	const struct sample *b = right;

	for (size_t i = 0; i < HB_COUNT(a->key); i++) {
		if (a->key[i] != b->key[i])
			return hb_compare(a->key[i], b->key[i]);
	}
	return a->work_ns + a->free_ns != b->work_ns + b->free_ns
		       ? hb_compare(a->work_ns + a->free_ns, b->work_ns + b->free_ns)
		       : hb_compare(a->work_ns, b->work_ns);
}

static int compare_members(const void *left, const void *right)
{
	const struct sample *a = left;
	const struct sample *b = right;

	return a->member != b->member ? hb_compare(a->member, b->member)
				      : hb_compare_doubles(&a->excess, &b->excess);
}

/* Each is set against the middle one of the others; of two, the lower. */
static void compare_peers(struct judge *judge, struct sample *peers, size_t nr)
{
	for (size_t i = 0; nr > 1 && i < nr; i++) {
		size_t middle = (nr - 2) / (judge->view == FROM_THE_QUICK ? 4 : 2);
		const struct sample *usual = &peers[middle + (i <= middle)];
		struct tally *tally = &judge->tallies[peers[i].member];

		tally->nr_rounds++;
		tally->own_ns += (double)(peers[i].work_ns + peers[i].free_ns);
		tally->extra_work_ns += (double)(peers[i].work_ns - usual->work_ns);
		tally->extra_free_ns += (double)(peers[i].free_ns - usual->free_ns);
		peers[i].excess = (double)(peers[i].work_ns + peers[i].free_ns) /
					  (double)hb_max(usual->work_ns + usual->free_ns, 1) -
				  1;
	}
}

/* Leaves the samples that have peers, by member and then by excess. */
static void find_excess(struct judge *judge)
{
	struct sample *samples = judge->samples.items;
	size_t nr_kept = 0;

	HB_SORT(&judge->samples, compare_samples);
	for (size_t first = 0, end = 0; first < judge->samples.nr; first = end) {
		while (end < judge->samples.nr &&
		       !memcmp(samples[end].key, samples[first].key, sizeof(samples->key)))
			end++;
		compare_peers(judge, &samples[first], end - first);
	}
	HB_EACH(sample, &judge->samples) {
		if (!isnan(sample->excess))
			samples[nr_kept++] = *sample;
	}
	judge->samples.nr = nr_kept;
	HB_SORT(&judge->samples, compare_members);
}

static double deviation_of(values *distances)
{
	HB_SORT(distances, hb_compare_doubles);
	return distances->nr > 0 ? SIGMAS_PER_MEDIAN * distances->items[(distances->nr - 1) / 2]
				 : 0;
}

static int count_late_rounds(struct judge *judge)
{
	const struct sample *samples = judge->samples.items;

	for (size_t first = 0, nr; first < judge->samples.nr; first += nr) {
		nr = (size_t)judge->tallies[samples[first].member].nr_rounds;
		for (size_t i = 0; i < nr; i++) {
			if (i != nr / 2)
				HB_TRY(HB_PUSH(&judge->scratch,
					       fabs(samples[first + i].excess -
						    samples[first + nr / 2].excess)));
		}
	}

	double bar = fmax(2 * deviation_of(&judge->scratch), LEAST_STEP_EXCESS);
	HB_EACH(sample, &judge->samples) {
		judge->tallies[sample->member].worst = sample->excess;
		for (size_t i = 0; i < HB_COUNT(heights); i++)
			judge->tallies[sample->member].nr_late[i] +=
				sample->excess > heights[i] * bar;
	}
	return 0;
}

static int find_spread(struct judge *judge)
{
	judge->scratch.nr = 0;
	for (size_t i = 0; i < judge->race->nr_members; i++) {
		struct tally *tally = &judge->tallies[i];
		double extra_ns = tally->extra_work_ns + tally->extra_free_ns;

		if (tally->nr_rounds == 0)
			continue;
		tally->excess = extra_ns / fmax(tally->own_ns - extra_ns, 1);
		HB_TRY(HB_PUSH(&judge->scratch, judge->view == FROM_THE_QUICK
							? tally->excess
							: fabs(tally->excess)));
	}
	judge->nr_compared = (int64_t)judge->scratch.nr;
	/* Among two or three, the one at fault would set the measure itself. */
	judge->spread = judge->nr_compared > 3 ? deviation_of(&judge->scratch) : 0;
	/* The tenth and the fortieth percentile of a normal distribution lie a deviation apart. */
	if (judge->view == FROM_THE_QUICK)
		judge->spread = judge->nr_compared > 3
					? LEAST_EXCESS +
						  judge->scratch.items[judge->nr_compared * 2 / 5] -
						  judge->scratch.items[judge->nr_compared / 10]
					: INFINITY;
	return 0;
}

/* The chance of @k or more in @n tries. */
static double binomial_tail(int64_t n, int64_t k, double chance)
{
	double sum = 0;

	for (int64_t i = k; i <= n; i++)
		sum += exp(lgamma((double)n + 1) - lgamma((double)i + 1) -
			   lgamma((double)(n - i) + 1) + (double)i * log(chance) +
			   (double)(n - i) * log1p(-chance));
	return sum;
}

/* Every rank has a bad step now and then. The others show how often. */
static bool recurs(const struct judge *judge, const struct tally *own, size_t height)
{
	double nr_late = 0.5;
	double nr_rounds = 1;

	if (own->nr_late[height] < 2)
		return false;
	for (size_t i = 0; i < judge->race->nr_members; i++) {
		if (judge->tallies[i].nr_late[height] < own->nr_late[height]) {
			nr_late += (double)judge->tallies[i].nr_late[height];
			nr_rounds += (double)judge->tallies[i].nr_rounds;
		}
	}
	return binomial_tail(own->nr_rounds, own->nr_late[height], nr_late / nr_rounds) *
		       (double)judge->nr_compared <
	       SIGNIFICANCE;
}

static bool has_more_tasks(const struct hb_race *race, uint32_t member)
{
	int64_t own = race->members[member].tasks_per_step;
	int64_t balance = 0;

	for (size_t i = 0; own != HB_UNKNOWN && i < race->nr_members; i++) {
		int64_t other = race->members[i].tasks_per_step;

		if (i != member && other != HB_UNKNOWN &&
		    race->runners[i].role == race->runners[member].role)
			balance += (double)own > (double)other * (1 + SAME_TASKS) + 1 ? 1 : -1;
	}
	return balance > 0;
}

static struct hb_slow_rank describe(const struct judge *judge, uint32_t member)
{
	const struct hb_race *race = judge->race;
	const struct tally *tally = &judge->tallies[member];
	struct hb_slow_rank slow = {
		.kind = HB_SLOW_HOST,
		.member = member,
		.witness = member,
		.rank = race->members[member].rank,
		.toll = { tally->excess / (1 + tally->excess), -1 },
		.extra_work_ns = llround(tally->extra_work_ns / (double)tally->nr_rounds),
		.extra_free_ns = llround(tally->extra_free_ns / (double)tally->nr_rounds),
		.own_ns = llround(tally->own_ns / (double)tally->nr_rounds),
		.nr_steps = tally->nr_rounds,
		.nr_late_steps = tally->nr_late[0],
		.times_last = race->cluster->standings.items[member].times_last,
	};

	if (slow.extra_free_ns > slow.extra_work_ns)
		slow.why = hb_explain_lateness(race, member, tally->extra_free_ns);
	else
		slow.kind = has_more_tasks(race, member) ? HB_SLOW_WORK : HB_SLOW_DEVICE;
	if (slow.why && slow.why->cause == HB_CAUSE_DEVICE_WAIT)
		slow.kind = HB_SLOW_DEVICE;
	return slow;
}

/* Two bad steps can be chance, but not when one named cause is behind both and spares the rest. */
static bool has_named_delay(const struct judge *judge, uint32_t member)
{
	const struct tally *tally = &judge->tallies[member];

	HB_EACH(brief, &judge->race->members[member].findings) {
		if (tally->nr_late[0] > 0 && hb_is_repeated_delay(brief) &&
		    tally->extra_free_ns > tally->extra_work_ns &&
		    (double)brief->own_recoverable_ns > tally->extra_free_ns / 2)
			return hb_rivals_in(judge->race, member, brief->cause, true).share_alike <
			       1.0 / 3;
	}
	return false;
}

/* What has to do where the steps are too few to show that lateness recurs. */
static bool holds_up_most(const struct judge *judge, uint32_t member)
{
	const struct tally *tally = &judge->tallies[member];
	const struct hb_standing *standing = &judge->race->cluster->standings.items[member];

	if (3 * tally->nr_late[0] < 2 * tally->nr_rounds)
		return false;
	return (standing->times_last >= 3 && 2 * standing->times_last >= standing->nr_matched) ||
	       (tally->nr_rounds > 1 && standing->times_last > 1 &&
		standing->caused_ns > judge->waited_ns / 2);
}

static int try_member(const struct judge *judge, uint32_t member)
{
	const struct tally *tally = &judge->tallies[member];
	/* The largest of n normal values is near the first term. */
	double sigmas = sqrt(2 * log((double)hb_max(judge->nr_compared, 2))) + 2;
	bool lasts = false;

	if (tally->nr_rounds == 0 || tally->excess < LEAST_EXCESS ||
	    judge->race->runners[member].is_suspect)
		return 0;

	/* The last stage has the loss to compute. That is the job's design, and no fault. */
	const struct hb_runner *runner = &judge->race->runners[member];
	if ((runner->is_in_pipeline || judge->view == FROM_THE_QUICK) &&
	    has_more_tasks(judge->race, member))
		return 0;
	if (runner->is_in_pipeline && runner->nr_twins == 1 && judge->view == FROM_THE_QUICK)
		return 0;

	/* One hiccup must not lift a rank that is only a little slow over the bar. */
	double nr = (double)tally->nr_rounds;
	bool stands_out = tally->excess >= sigmas * judge->spread &&
			  (nr < 3 || tally->excess * nr - tally->worst >= LEAST_EXCESS * (nr - 1));
	if (!stands_out && !has_named_delay(judge, member))
		return 0;
	for (size_t i = 0; stands_out && !runner->has_loose_rounds && i < HB_COUNT(heights); i++)
		lasts = lasts || recurs(judge, tally, i);
	lasts = lasts || has_named_delay(judge, member);

	struct hb_slow_rank slow = describe(judge, member);
	slow.is_tentative = !lasts;
	judge->race->runners[member].is_suspect = lasts || holds_up_most(judge, member);
	return judge->race->runners[member].is_suspect ? HB_PUSH(&judge->race->cluster->slow, slow)
						       : 0;
}

static int judge_all(struct judge *judge)
{
	for (uint32_t i = 0; i < judge->race->nr_members; i++)
		HB_TRY(add_samples(judge, i));
	HB_EACH(standing, &judge->race->cluster->standings)
		judge->waited_ns = hb_min(judge->waited_ns + standing->waited_ns, HB_MAX_TIME_NS);
	find_excess(judge);
	HB_TRY(count_late_rounds(judge));
	HB_TRY(find_spread(judge));
	HB_EACH(member, &judge->race->matching->order)
		HB_TRY(try_member(judge, *member));
	return 0;
}

int hb_find_laggards(struct hb_race *race)
{
	int status = 0;

	for (enum view view = 0; status == 0 && view < NR_VIEWS; view++) {
		struct judge judge = { .race = race,
				       .view = view,
				       .tallies = calloc(race->nr_members, sizeof(struct tally)) };

		status = judge.tallies ? judge_all(&judge) : -ENOMEM;
		free(judge.tallies);
		free(judge.samples.items);
		free(judge.scratch.items);
	}
	return status;
}
