#include "analyze/ranks/rerun.h"

#include <math.h>

/* A meeting or a lone call, while what it depends on is being scheduled. */
struct frame {
	struct hb_arrival call;
	uint32_t arrival;
	uint32_t tie; /* or HB_NONE before that arrival's first */
};

struct scheduler {
	struct hb_race *race;
	bool *is_seen; /* by meeting, and after those by call */
	HB_VEC(struct frame) stack;
};

static size_t slot_of(const struct hb_race *race, struct hb_arrival call)
{
	return race->rerun->bases[call.member] + call.call;
}

static int enter(struct scheduler *scheduler, struct hb_arrival call)
{
	const struct hb_race *race = scheduler->race;
	uint32_t meeting = hb_seat_of(race, call.member)->visits[call.call].meeting;
	bool *is_seen = &scheduler->is_seen[meeting != HB_NONE ? meeting
							       : race->matching->meetings.nr +
									 slot_of(race, call)];

	/* That also breaks a cycle, as calls that were paired wrongly can make. */
	if (*is_seen)
		return 0;
	*is_seen = true;
	return HB_PUSH(&scheduler->stack, (struct frame){ call, 0, HB_NONE });
}

static int advance(struct scheduler *scheduler)
{
	const struct hb_race *race = scheduler->race;
	struct frame *frame = HB_LAST(&scheduler->stack);
	const struct hb_meeting *meeting = hb_meeting_of(race, frame->call);

	if (frame->arrival == (meeting ? meeting->nr_arrivals : 1)) {
		scheduler->stack.nr--;
		return HB_PUSH(&race->rerun->schedule, frame->call);
	}

	struct hb_arrival call =
		meeting ? hb_arrivals_of(race, meeting)[frame->arrival] : frame->call;
	const uint32_t *first_tie = &race->rerun->first_ties[slot_of(race, call)];
	frame->tie = frame->tie == HB_NONE ? first_tie[0] : frame->tie + 1;
	if (frame->tie == first_tie[1]) {
		*frame = (struct frame){ frame->call, frame->arrival + 1, HB_NONE };
		return 0;
	}

	int64_t back = race->members[call.member].ties.items[frame->tie].back;
	return back == 0 ? 0
			 : enter(scheduler,
				 (struct hb_arrival){ call.member, call.call - (uint32_t)back });
}

static int schedule(struct hb_race *race, size_t nr_slots)
{
	struct scheduler scheduler = { race,
				       calloc(race->matching->meetings.nr + nr_slots, sizeof(bool)),
				       { 0 } };
	int status = scheduler.is_seen ? 0 : -ENOMEM;

	HB_EACH(member, &race->matching->order) {
		for (uint32_t i = 0; status == 0 && hb_is_matched(race, *member) &&
				     i < race->members[*member].calls.nr;
		     i++) {
			status = enter(&scheduler, (struct hb_arrival){ *member, i });
			while (status == 0 && scheduler.stack.nr > 0)
				status = advance(&scheduler);
		}
	}
	free(scheduler.is_seen);
	free(scheduler.stack.items);
	return status;
}

int hb_rerun_prepare(struct hb_race *race)
{
	struct hb_rerun *rerun = race->rerun = calloc(1, sizeof(*rerun));
	size_t nr_slots = 0;

	if (!rerun)
		return -ENOMEM;
	for (size_t i = 0; i < race->nr_members; i++) {
		nr_slots += race->members[i].calls.nr + 1;
		rerun->work += race->members[i].calls.nr + race->members[i].ties.nr + 1;
	}
	rerun->changes = calloc(race->nr_members + 1, sizeof(*rerun->changes));
	rerun->savings = calloc(race->matching->teams.nr + 1, sizeof(*rerun->savings));
	rerun->bases = calloc(race->nr_members + 1, sizeof(*rerun->bases));
	rerun->islands = calloc(race->nr_members + 1, sizeof(*rerun->islands));
	rerun->first_ties = calloc(nr_slots + 1, sizeof(*rerun->first_ties));
	rerun->shifts_ns = calloc(nr_slots + 1, sizeof(*rerun->shifts_ns));
	rerun->spare_ns = calloc(nr_slots + 1, sizeof(*rerun->spare_ns));
	rerun->base_ns = calloc(race->nr_members + 1, sizeof(*rerun->base_ns));
	if (!rerun->spare_ns || !rerun->base_ns || !rerun->changes || !rerun->savings ||
	    !rerun->bases || !rerun->islands || !rerun->first_ties || !rerun->shifts_ns)
		return -ENOMEM;
	for (size_t i = 0; i < race->nr_members; i++) {
		const struct hb_member *member = &race->members[i];

		rerun->bases[i + 1] = rerun->bases[i] + member->calls.nr + 1;
		for (uint32_t call = 0, tie = 0; call <= member->calls.nr; call++) {
			while (tie < member->ties.nr && member->ties.items[tie].to < call)
				tie++;
			rerun->first_ties[rerun->bases[i] + call] = tie;
		}
	}
	return schedule(race, nr_slots);
}

void hb_rerun_free(struct hb_rerun *rerun)
{
	if (!rerun)
		return;
	free(rerun->changes);
	free(rerun->savings);
	hb_map_free(&rerun->prompt_ranks);
	free(rerun->schedule.items);
	free(rerun->bases);
	free(rerun->first_ties);
	free(rerun->shifts_ns);
	free(rerun->spare_ns);
	free(rerun->base_ns);
	free(rerun->islands);
	free(rerun);
}

void hb_rerun_reset(struct hb_race *race)
{
	memset(race->rerun->changes, 0, race->nr_members * sizeof(*race->rerun->changes));
	memset(race->rerun->savings, 0, race->matching->teams.nr * sizeof(*race->rerun->savings));
	hb_map_free(&race->rerun->prompt_ranks);
}

static int64_t trimmed_ns(const struct hb_member *member, const struct hb_tie *tie, double trim)
{
	const struct hb_call *calls = member->calls.items;
	int64_t start_ns = (size_t)tie->to < member->calls.nr
				   ? calls[tie->to].end_ns - calls[tie->to].duration_ns
				   : member->span_ns;
	int64_t lag_ns =
		start_ns - (tie->back > 0 ? calls[tie->to - tie->back].end_ns : 0) - tie->slack_ns;

	return (int64_t)((double)hb_max(lag_ns, 0) * trim);
}

static int64_t start_shift_ns(const struct hb_race *race, struct hb_arrival call)
{
	const struct hb_member *member = &race->members[call.member];
	const struct hb_change *change = &race->rerun->changes[call.member];
	size_t slot = slot_of(race, call);
	int64_t recorded_ns = INT64_MIN;
	int64_t changed_ns = INT64_MIN;

	for (size_t i = race->rerun->first_ties[slot];
	     i < member->ties.nr && member->ties.items[i].to == call.call; i++) {
		const struct hb_tie *tie = &member->ties.items[i];
		int64_t *latest_ns = tie->variant == HB_AS_RECORDED ? &recorded_ns : &changed_ns;
		int64_t shift_ns =
			(tie->back > 0 ? race->rerun->shifts_ns[slot - (size_t)tie->back] : 0) -
			tie->slack_ns;

		if (tie->variant != HB_AS_RECORDED && tie->variant != change->variant)
			continue;
		*latest_ns = hb_max(
			*latest_ns,
			shift_ns - (change->trim > 0 ? trimmed_ns(member, tie, change->trim) : 0));
	}
	if (changed_ns != INT64_MIN)
		return hb_max(changed_ns, -HB_MAX_TIME_NS);
	/* A summary that was cut short has no ties to its end. */
	if (recorded_ns == INT64_MIN)
		return call.call > 0 ? race->rerun->shifts_ns[slot - 1] : 0;
	return hb_max(recorded_ns, -HB_MAX_TIME_NS);
}

/* One with no profile is taken to need as long as it did since its team last met. */
static int64_t stranger_shift_ns(const struct hb_race *race, const struct hb_meeting *meeting)
{
	const struct hb_matching *matching = race->matching;
	bool is_first =
		meeting ==
		&matching->meetings.items[matching->teams.items[meeting->team].first_meeting];
	bool is_prompt =
		hb_map_get(&race->rerun->prompt_ranks, (uint64_t)meeting->last_rank) != HB_NONE;

	return (is_first ? 0
			 : race->rerun
				   ->shifts_ns[slot_of(race, *hb_arrivals_of(race, meeting - 1))]) -
	       (is_prompt ? meeting->margin_ns : 0);
}

static void meet(const struct hb_race *race, const struct hb_meeting *meeting)
{
	const struct hb_arrival *arrivals = hb_arrivals_of(race, meeting);
	bool is_pair = race->matching->teams.items[meeting->team].is_pair;
	int64_t last_ns = meeting->last == HB_NONE ? stranger_shift_ns(race, meeting) : INT64_MIN;
	int64_t levelled_ns = INT64_MIN;

	for (uint32_t i = 0; i < meeting->nr_arrivals; i++) {
		bool is_levelled = !is_pair && race->rerun->changes[arrivals[i].member].is_levelled;
		int64_t *latest_ns = is_levelled ? &levelled_ns : &last_ns;

		*latest_ns = hb_max(*latest_ns, start_shift_ns(race, arrivals[i]) -
							hb_seat_of(race, arrivals[i].member)
								->visits[arrivals[i].call]
								.wait_ns);
	}

	int64_t end_ns = (last_ns != INT64_MIN ? last_ns : levelled_ns) -
			 hb_max((int64_t)((double)meeting->transfer_ns *
					  race->rerun->savings[meeting->team]),
				race->rerun->spare_ns[slot_of(race, *arrivals)]);
	for (uint32_t i = 0; i < meeting->nr_arrivals; i++)
		race->rerun->shifts_ns[slot_of(race, arrivals[i])] = end_ns;
}

static void time_member(const struct hb_race *race, uint32_t index)
{
	const struct hb_member *member = &race->members[index];
	const struct hb_runner *runner = &race->runners[index];
	struct hb_island_time *island = &race->rerun->islands[hb_seat_of(race, index)->island];
	int64_t *shifts_ns = &race->rerun->shifts_ns[race->rerun->bases[index]];

	shifts_ns[member->calls.nr] =
		start_shift_ns(race, (struct hb_arrival){ index, (uint32_t)member->calls.nr });
	if (runner->from == HB_NONE) {
		island->window_ns += (double)(member->step_ns > 0 && race->cluster->nr_steps == 1 &&
							      runner->rounds.nr == 1
						      ? member->step_ns
						      : member->span_ns);
		island->gain_ns -= (double)shifts_ns[member->calls.nr];
	} else {
		island->window_ns += (double)(member->calls.items[runner->to].end_ns -
					      member->calls.items[runner->from].end_ns);
		island->gain_ns += (double)(shifts_ns[runner->from] - shifts_ns[runner->to]);
	}
}

void hb_rerun(struct hb_race *race)
{
	struct hb_rerun *rerun = race->rerun;

	memset(rerun->shifts_ns, 0, rerun->bases[race->nr_members] * sizeof(*rerun->shifts_ns));
	for (size_t i = 0; i < race->nr_members; i++)
		rerun->islands[i].window_ns = rerun->islands[i].gain_ns = 0;
	HB_EACH(call, &rerun->schedule) {
		const struct hb_meeting *meeting = hb_meeting_of(race, *call);

		if (meeting)
			meet(race, meeting);
		else
			rerun->shifts_ns[slot_of(race, *call)] =
				start_shift_ns(race, *call) - rerun->spare_ns[slot_of(race, *call)];
	}
	HB_EACH(member, &race->matching->order) {
		if (hb_is_matched(race, *member))
			time_member(race, *member);
	}
}

double hb_rerun_gain(const struct hb_race *race, uint32_t member)
{
	const struct hb_island_time *island =
		&race->rerun->islands[hb_seat_of(race, member)->island];
	double gain =
		island->window_ns > 0 ? (island->gain_ns - island->base_ns) / island->window_ns : 0;

	return fmin(fmax(gain, 0), 1);
}

void hb_rerun_set_base(struct hb_race *race)
{
	struct hb_rerun *rerun = race->rerun;

	hb_rerun(race);
	for (size_t i = 0; i < race->nr_members; i++) {
		rerun->islands[i].base_ns = rerun->islands[i].gain_ns;
		rerun->base_ns[i] = rerun->shifts_ns[rerun->bases[i + 1] - 1];
	}
}

int64_t hb_rerun_span_gain_ns(const struct hb_race *race, uint32_t member)
{
	int64_t gain_ns = race->rerun->base_ns[member] -
			  race->rerun->shifts_ns[race->rerun->bases[member + 1] - 1];

	return hb_min(hb_max(gain_ns, 0),
		      race->members[member].span_ns - race->members[member].computing_ns);
}

const int64_t *hb_rerun_alone(struct hb_race *race, uint32_t member, const int64_t *lengths_ns)
{
	int64_t *shifts_ns = &race->rerun->shifts_ns[race->rerun->bases[member]];
	const struct hb_call *calls = race->members[member].calls.items;

	for (uint32_t i = 0; i < race->members[member].calls.nr; i++)
		shifts_ns[i] = start_shift_ns(race, (struct hb_arrival){ member, i }) -
			       hb_max(calls[i].duration_ns - lengths_ns[calls[i].kind], 0);
	return shifts_ns;
}
