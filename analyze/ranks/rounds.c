/* Cuts each member's calls into steps that its whole island agrees on. */
#include "analyze/ranks/stages.h"

#include <math.h>

#define FEWEST_MEETINGS 3
/* Where no rhythm is found, or it is much faster than any step. */
#define MOST_ROUNDS 32
#define MOST_PROBES 512

/* Without marked steps, one ends with every period-th meeting of a team. */
struct rhythm {
	uint32_t period; /* 0 until it is found */
	uint32_t phase;
	int64_t first_label;
	bool is_plain; /* all meetings look alike, as those of layers do */
};

static int64_t end_of(const struct hb_race *race, const struct hb_team *team, uint32_t index)
{
	struct hb_arrival first =
		*hb_arrivals_of(race, &race->matching->meetings.items[team->first_meeting + index]);

	return hb_call_of(race, first)->end_ns + hb_seat_of(race, first.member)->clock_ns;
}

static int64_t gap_after(const struct hb_race *race, const struct hb_team *team, uint32_t index)
{
	return hb_max(end_of(race, team, index + 1) - end_of(race, team, index), 0);
}

/* The share of the time that lies in gaps unlike the one @period later. */
static double discord(const struct hb_race *race, const struct hb_team *team, uint32_t period)
{
	const struct hb_meeting *meetings = &race->matching->meetings.items[team->first_meeting];
	int64_t all_ns = 1;
	int64_t unlike_ns = 0;

	for (uint32_t i = 0; i + period + 1 < team->nr_meetings && i < period + MOST_PROBES; i++) {
		int64_t a_ns = gap_after(race, team, i);
		int64_t b_ns = gap_after(race, team, i + period);
		bool is_alike =
			hb_max(a_ns, b_ns) <= 2 * hb_min(a_ns, b_ns) &&
			hb_kind_of(race, *hb_arrivals_of(race, &meetings[i]))->bytes ==
				hb_kind_of(race, *hb_arrivals_of(race, &meetings[i + period]))
					->bytes;

		all_ns += hb_min(a_ns, b_ns) * is_alike + hb_max(a_ns, b_ns) * !is_alike;
		unlike_ns += is_alike ? 0 : hb_max(a_ns, b_ns);
	}
	return (double)unlike_ns / (double)all_ns;
}

static struct rhythm find_rhythm(const struct hb_race *race, const struct hb_team *team)
{
	struct rhythm rhythm = { .period = 1 };
	double least = 1;
	int64_t longest_ns = 0;

	for (uint32_t period = 1;
	     period <= team->nr_meetings / 3 && period <= MOST_PROBES && least > 0.25; period++) {
		double own = discord(race, team, period);

		if (own < least * 0.75) {
			least = own;
			rhythm.period = period;
		}
	}
	/* The forward pass is the longest time without a gradient to reduce. */
	for (uint32_t phase = 0; phase < rhythm.period; phase++) {
		int64_t least_ns = INT64_MAX;

		for (uint32_t i = phase; i + 1 < team->nr_meetings; i += rhythm.period)
			least_ns = hb_min(least_ns, gap_after(race, team, i));
		if (least_ns != INT64_MAX && least_ns > longest_ns) {
			longest_ns = least_ns;
			rhythm.phase = phase;
		}
	}
	rhythm.is_plain = rhythm.period == 1;
	rhythm.period *= 1 + team->nr_meetings / rhythm.period / (MOST_ROUNDS + 1);
	return rhythm;
}

/* The group that meets least often meets once a step, or in one burst. */
static uint32_t choose_team(const struct hb_race *race, uint32_t member)
{
	const struct hb_team *teams = race->matching->teams.items;
	uint32_t best = HB_NONE;

	for (size_t i = 0; i < race->members[member].calls.nr; i++) {
		uint32_t meeting = hb_seat_of(race, member)->visits[i].meeting;
		uint32_t team =
			meeting == HB_NONE ? best : race->matching->meetings.items[meeting].team;

		if (team == best || teams[team].nr_meetings < FEWEST_MEETINGS)
			continue;
		if (best == HB_NONE || teams[team].is_pair < teams[best].is_pair ||
		    (teams[team].is_pair == teams[best].is_pair &&
		     teams[team].nr_meetings < teams[best].nr_meetings))
			best = team;
	}
	return best;
}

struct labeller {
	struct hb_race *race;
	struct rhythm *rhythms;	  /* by team */
	struct hb_map first_team; /* by island */
};

static int number_rhythm(struct labeller *labeller, uint32_t island, uint32_t index)
{
	const struct hb_race *race = labeller->race;
	const struct hb_team *team = &race->matching->teams.items[index];
	struct rhythm *rhythm = &labeller->rhythms[index];
	uint32_t first = hb_map_get(&labeller->first_team, island);

	*rhythm = find_rhythm(race, team);
	if (first == HB_NONE)
		return hb_map_put(&labeller->first_team, island, index);

	const struct hb_team *other = &race->matching->teams.items[first];
	double round_ns =
		(double)(end_of(race, team, team->nr_meetings - 1) - end_of(race, team, 0)) /
		(team->nr_meetings - 1) * rhythm->period;
	int64_t later_ns = end_of(race, team, rhythm->phase) -
			   end_of(race, other, labeller->rhythms[first].phase);

	rhythm->first_label = llround((double)later_ns / fmax(round_ns, HB_NS_PER_US));
	return 0;
}

static int add_round(struct hb_runner *runner, int64_t label, uint32_t first_call,
		     uint32_t last_call)
{
	bool follows = runner->rounds.nr > 0 && HB_LAST(&runner->rounds)->label + 1 == label;

	if (runner->rounds.nr > 0 && label <= HB_LAST(&runner->rounds)->label) {
		HB_LAST(&runner->rounds)->last_call = last_call;
		return 0;
	}
	return HB_PUSH(&runner->rounds,
		       (struct hb_round){ label, first_call, last_call, !follows, 0, 0 });
}

static int cut_by_rhythm(struct labeller *labeller, uint32_t member)
{
	const struct hb_race *race = labeller->race;
	const struct hb_seat *seat = hb_seat_of(race, member);
	struct hb_runner *runner = &race->runners[member];
	uint32_t nr_calls = (uint32_t)race->members[member].calls.nr;
	uint32_t index = choose_team(race, member);

	if (index == HB_NONE)
		return add_round(runner, 0, 0, nr_calls - 1);
	if (labeller->rhythms[index].period == 0)
		HB_TRY(number_rhythm(labeller, seat->island, index));

	const struct hb_team *team = &race->matching->teams.items[index];
	const struct rhythm *rhythm = &labeller->rhythms[index];
	runner->has_loose_rounds = rhythm->is_plain && nr_calls < 2 * team->nr_meetings;
	for (uint32_t call = 0, first_call = 0; call < nr_calls; call++) {
		uint32_t at = seat->visits[call].meeting - team->first_meeting;

		if (at >= team->nr_meetings || at % rhythm->period != rhythm->phase)
			continue;
		HB_TRY(add_round(runner, rhythm->first_label + at / rhythm->period, first_call,
				 call));
		first_call = call + 1;
	}
	return 0;
}

static int cut_by_steps(const struct hb_race *race, uint32_t index)
{
	const struct hb_member *member = &race->members[index];
	struct hb_runner *runner = &race->runners[index];

	for (uint32_t i = 0; i < member->calls.nr; i++) {
		if (member->calls.items[i].step != HB_UNKNOWN)
			HB_TRY(add_round(runner,
					 member->calls.items[i].step +
						 hb_seat_of(race, index)->step_shift,
					 i, i));
	}
	runner->rounds.nr -= member->cut_calls > 0 && runner->rounds.nr > 1;
	return 0;
}

static bool has_steps(const struct hb_race *race)
{
	for (uint32_t i = 0; i < race->nr_members; i++) {
		bool is_marked = !hb_is_matched(race, i);

		HB_EACH(call, &race->members[i].calls)
			is_marked |= call->step != HB_UNKNOWN;
		if (!is_marked)
			return false;
	}
	return true;
}

/* Times the job over the steps that its whole island has, or where those are too few, its own. */
static int64_t set_window(struct hb_runner *runner, struct hb_range labels)
{
	const struct hb_round *from = NULL;
	const struct hb_round *to = NULL;

	HB_EACH(round, &runner->rounds) {
		if (hb_range_ns(labels) > 0 &&
		    (round->label < labels.start_ns || round->label > labels.end_ns))
			continue;
		from = from ? from : round;
		to = round;
	}
	runner->from = from == to ? HB_NONE : from->last_call;
	runner->to = to ? to->last_call : HB_NONE;
	return from == to ? 0 : to->label - from->label;
}

static void set_windows(struct hb_race *race, struct hb_range *shared, bool is_marked)
{
	struct hb_cluster *cluster = race->cluster;
	double steps_ns = 0;
	int64_t nr_timed = 0;

	for (size_t i = 0; i < race->nr_members; i++)
		shared[i] = (struct hb_range){ INT64_MIN / 2, INT64_MAX / 2 };
	for (size_t i = 0; i < race->nr_members; i++) {
		const struct hb_runner *runner = &race->runners[i];
		struct hb_range *labels = &shared[hb_seat_of(race, i)->island];

		if (runner->rounds.nr > 0)
			*labels = hb_range_clip(
				*labels, (struct hb_range){ runner->rounds.items[0].label,
							    HB_LAST(&runner->rounds)->label });
	}
	HB_EACH(index, &race->matching->order) {
		const struct hb_member *member = &race->members[*index];
		struct hb_runner *runner = &race->runners[*index];
		struct hb_range labels = shared[hb_seat_of(race, *index)->island];
		int64_t nr_steps = set_window(runner, labels);

		if (!is_marked || runner->rounds.nr == 0)
			continue;
		steps_ns += nr_steps == 0 ? (double)hb_max(member->step_ns, 0)
					  : (double)(member->calls.items[runner->to].end_ns -
						     member->calls.items[runner->from].end_ns) /
						    (double)nr_steps;
		nr_steps = hb_max(hb_range_ns(labels) + 1, 0);
		cluster->nr_steps =
			nr_timed++ == 0 ? nr_steps : hb_min(cluster->nr_steps, nr_steps);
	}
	cluster->step_ns = nr_timed > 0 ? llround(steps_ns / (double)nr_timed) : HB_UNKNOWN;
}

int hb_find_rounds(struct hb_race *race)
{
	struct labeller labeller = { race,
				     calloc(race->matching->teams.nr, sizeof(struct rhythm)),
				     { 0 } };
	struct hb_range *shared = calloc(race->nr_members, sizeof(*shared));
	bool is_marked = has_steps(race);
	int status = labeller.rhythms && shared ? 0 : -ENOMEM;

	HB_EACH(member, &race->matching->order) {
		if (status == 0 && hb_is_matched(race, *member))
			status = is_marked ? cut_by_steps(race, *member)
					   : cut_by_rhythm(&labeller, *member);
	}
	if (status == 0)
		set_windows(race, shared, is_marked);
	free(labeller.rhythms);
	hb_map_free(&labeller.first_team);
	free(shared);
	return status;
}
