/* Within each communicator: who made another call than the rest, fell behind, or never came. */
#include "analyze/triage/groups.h"

static struct hb_involved party_in(const struct hb_case *case_, const struct hb_communicator *group,
				   const struct hb_seated *seat)
{
	return seat->process == HB_NONE ? hb_group_party(case_, group, seat->rank)
					: hb_involved_as(case_, seat->process);
}

static bool is_known(const struct hb_involved *party)
{
	return party->process != HB_NONE || party->rank != HB_UNKNOWN;
}

static bool is_minority(size_t count, size_t total)
{
	return count * 2 < total;
}

static struct hb_place place_of_call(const struct hb_membership *member, int64_t number)
{
	const struct hb_logged_call *call = hb_member_call(member, number);

	return call ? (struct hb_place){ member->place.file, call->line } : member->place;
}

static const char *call_text(struct hb_case *case_, const struct hb_logged_call *call)
{
	const char *text = hb_evidence_text(case_->evidence, call->op);

	if (call->size != HB_UNKNOWN)
		text = hb_keep(case_, "%s of %" PRId64 " elements", text, call->size);
	return call->type < 0 ? text : hb_keep(case_, "%s of type %d", text, call->type);
}

/*
 * Our counts are of lines, and a torn line is lost. Ranks that the library itself counts alike, or
 * that have all finished, were in step whatever their lines say.
 */
static bool is_in_step(const struct hb_case *case_, const struct hb_communicator *group)
{
	const struct hb_membership *first = group->seats[0].member;
	bool are_all_destroyed = true;
	bool have_one_count = first->op_count > 0;
	bool have_as_many_lines = true;

	if (group->source != HB_SOURCE_LIBRARY)
		return false;
	HB_EACH_SEAT(seat, group) {
		are_all_destroyed &= seat->member->stage == HB_STAGE_DESTROYED;
		have_one_count &= seat->member->op_count == first->op_count;
		have_as_many_lines &= seat->member->nr_calls == first->nr_calls;
	}
	return are_all_destroyed || case_->first[HB_SIGN_JOB_FINISHED] ||
	       (have_one_count && !have_as_many_lines);
}

struct vote {
	int64_t number; /* of the call */
	const struct hb_seated *winner;
	size_t nr_voters;
	size_t nr_against;
};

static bool dissents(const struct vote *vote, const struct hb_seated *seat)
{
	const struct hb_logged_call *call = hb_member_call(seat->member, vote->number);

	return call && call->history != hb_member_call(vote->winner->member, vote->number)->history;
}

/* Boyer and Moore's majority vote, on each rank's calls up to @number. */
static struct vote vote_on(const struct hb_communicator *group, int64_t number)
{
	struct vote vote = { .number = number };
	int64_t lead = 0;

	HB_EACH_SEAT(seat, group) {
		if (!hb_member_call(seat->member, number))
			continue;
		if (lead == 0)
			vote.winner = seat;
		lead += dissents(&vote, seat) ? -1 : 1;
		vote.nr_voters++;
	}
	HB_EACH_SEAT(seat, group)
		vote.nr_against += vote.winner && dissents(&vote, seat);
	return vote;
}

/* At the first call, of those still kept, on which ranks differ. */
static struct vote first_disagreement(const struct hb_communicator *group)
{
	int64_t fewest = INT64_MAX;
	int64_t most = 0;

	HB_EACH_SEAT(seat, group) {
		fewest = hb_min(fewest, seat->member->nr_calls);
		most = hb_max(most, seat->member->nr_calls);
	}

	struct vote vote = { 0 };
	int64_t last = hb_min(most, fewest + HB_NR_KEPT_CALLS);
	for (int64_t number = hb_max(fewest - HB_NR_KEPT_CALLS, 1);
	     number <= last && vote.nr_against == 0; number++)
		vote = vote_on(group, number);
	return vote;
}

static bool judge_mismatch(struct hb_case *case_, const struct hb_communicator *group)
{
	struct vote vote = first_disagreement(group);
	enum hb_outcome outcome =
		group->source == HB_SOURCE_CHECK ? HB_OUTCOME_FAILED : HB_OUTCOME_HUNG;
	const struct hb_seated *odd = NULL;

	if (vote.nr_against == 0 || is_in_step(case_, group))
		return false;
	HB_EACH_SEAT(seat, group) {
		struct hb_involved party = party_in(case_, group, seat);

		if (!dissents(&vote, seat))
			continue;
		odd = odd ? odd : seat;
		if (is_minority(vote.nr_against, vote.nr_voters) && is_known(&party))
			hb_blame_party(case_, party, "mismatch",
				       place_of_call(seat->member, vote.number), false);
	}
	if (!odd)
		return false;
	HB_EACH_SEAT(seat, group) {
		if (seat->process != HB_NONE)
			case_->standings[seat->process].is_ahead = true;
	}

	const char *own = call_text(case_, hb_member_call(odd->member, vote.number));
	const char *usual = call_text(case_, hb_member_call(vote.winner->member, vote.number));
	const char *which = group->source == HB_SOURCE_CHECK
				    ? "a collective"
				    : hb_keep(case_, "collective #%" PRId64, vote.number);
	struct hb_involved parties[] = { party_in(case_, group, odd),
					 party_in(case_, group, vote.winner) };
	hb_point_at(case_, HB_WEIGHT_PROOF, "mismatch", place_of_call(odd->member, vote.number),
		    "%s called %s.", hb_involved_title(&parties[0]).text, own);
	hb_point_at(case_, HB_WEIGHT_PROOF, "mismatch",
		    place_of_call(vote.winner->member, vote.number), "%s called %s.",
		    hb_involved_title(&parties[1]).text, usual);
	hb_advise_step(case_,
		       "Find why that call differs: a branch, or a shape that depends on the "
		       "rank's data.");
	if (case_->triage->culprits.nr == 0)
		return hb_decide(case_, outcome, HB_CLASS_USER, "mismatch",
				 "ranks disagreed on %s, and the logs do not show which was wrong.",
				 which);
	if (strcmp(own, usual) == 0)
		return hb_decide(case_, outcome, HB_CLASS_USER, "mismatch",
				 "%s made other calls than the rest, some time before %s.",
				 hb_culprits_text(case_).text, which);
	return hb_decide(case_, outcome, HB_CLASS_USER, "mismatch",
			 "%s joined %s with %s; the rest had %s.", hb_culprits_text(case_).text,
			 which, own, usual);
}

static int64_t fewest_calls(const struct hb_communicator *group)
{
	int64_t fewest = INT64_MAX;

	HB_EACH_SEAT(seat, group)
		fewest = hb_min(fewest, seat->member->nr_calls);
	return fewest;
}

static bool is_waiting(const struct hb_communicator *group, const struct hb_membership *member,
		       int64_t fewest)
{
	if (group->source != HB_SOURCE_LIBRARY)
		return member->is_waiting;
	return member->nr_calls > fewest && member->stage != HB_STAGE_DESTROYED;
}

static void mark_waiters(struct hb_case *case_, const struct hb_communicator *group)
{
	int64_t fewest = fewest_calls(group);

	if (is_in_step(case_, group))
		return;
	HB_EACH_SEAT(seat, group) {
		if (seat->process != HB_NONE && is_waiting(group, seat->member, fewest))
			case_->standings[seat->process].is_ahead = true;
	}
}

/* One that waits in another communicator is late here only because it is held up there. */
static bool is_free(const struct hb_case *case_, uint32_t process)
{
	if (process == HB_NONE)
		return true;

	const struct hb_standing *standing = &case_->standings[process];
	return !standing->is_ahead && !standing->wait;
}

/* With no timeout, a running job looks the same for a moment. */
static bool may_have_been_running(const struct hb_case *case_)
{
	return !hb_first_timeout(case_) && !case_->first[HB_SIGN_TIME_LIMIT] &&
	       (hb_outside_stop(case_) || case_->has_trouble);
}

/* Ranks that wait for one all come to rest at the same call. In a running job they are spread. */
static bool stand_together(const struct hb_communicator *group, int64_t fewest)
{
	int64_t others = fewest;

	HB_EACH_SEAT(seat, group) {
		if (others == fewest)
			others = seat->member->nr_calls;
		if (seat->member->nr_calls != fewest && seat->member->nr_calls != others)
			return false;
	}
	return true;
}

static bool judge_laggards(struct hb_case *case_, const struct hb_communicator *group)
{
	int64_t fewest = fewest_calls(group);
	const struct hb_seated *ahead = NULL;
	const struct hb_seated *behind = NULL;
	size_t nr_behind = 0;

	if ((group->source != HB_SOURCE_LIBRARY && group->source != HB_SOURCE_PROGRESS) ||
	    is_in_step(case_, group))
		return false;
	HB_EACH_SEAT(seat, group) {
		nr_behind += seat->member->nr_calls == fewest;
		if (seat->member->nr_calls > fewest && is_waiting(group, seat->member, fewest))
			ahead = ahead ? ahead : seat;
		else if (seat->member->nr_calls == fewest && seat->process != HB_NONE &&
			 is_free(case_, seat->process))
			behind = behind ? behind : seat;
	}
	if (!ahead || !behind || (nr_behind > 1 && !is_minority(nr_behind, group->nr_seats)))
		return false;

	if (!case_->has_trouble && !stand_together(group, fewest))
		return false;

	bool has_left = behind->member->stage == HB_STAGE_DESTROYED;
	const char *cause = has_left ? "left_early" : "did_not_join";
	bool is_verdict = has_left || !may_have_been_running(case_);
	hb_point_at(
		case_, is_verdict ? HB_WEIGHT_PROOF : HB_WEIGHT_NOTE, cause,
		has_left ? behind->member->place : place_of_call(behind->member, fewest),
		"%s %s after %" PRId64 " collectives%s.", hb_title_of(case_, behind->process).text,
		has_left ? "destroyed its communicator" : "made no call", fewest,
		is_verdict ? ""
			   : ", behind the others; if the job hung before it ended, look there");
	if (!is_verdict)
		return false;
	HB_EACH_SEAT(seat, group) {
		if (seat->member->nr_calls == fewest && seat->process != HB_NONE &&
		    is_free(case_, seat->process))
			hb_blame_party(case_, hb_involved_as(case_, seat->process), cause,
				       place_of_call(seat->member, fewest),
				       !hb_first_timeout(case_));
	}
	hb_point_at(case_, HB_WEIGHT_PROOF, "waiting", place_of_call(ahead->member, fewest + 1),
		    "%zu of %zu ranks made call #%" PRId64 ".", group->nr_seats - nr_behind,
		    group->nr_seats, fewest + 1);
	if (!case_->has_trouble)
		hb_advise_step(case_, "No rank has timed out. If the job still runs, check that "
				      "these counts stand still.");
	hb_advise_step(case_, hb_meaning_of(HB_SIGN_DID_NOT_JOIN)->advice);
	return hb_decide(case_, HB_OUTCOME_HUNG, HB_CLASS_USER, cause,
			 "%s %s collective #%" PRId64 ".", hb_culprits_text(case_).text,
			 has_left ? "left before" : "did not join", fewest + 1);
}

/* A missing log is no evidence, unless it is the only one missing. */
static bool blame_absentees(struct hb_case *case_, const struct hb_communicator *group,
			    const char *cause)
{
	hb_ranks ranks = { 0 };
	bool have_logs = true;

	hb_group_absentees(case_, group, &ranks);
	if (ranks.nr > 1 && !is_minority(ranks.nr, (size_t)group->nr_ranks))
		ranks.nr = 0;
	HB_EACH(rank, &ranks)
		have_logs &= hb_group_party(case_, group, *rank).process != HB_NONE;
	HB_EACH(rank, &ranks) {
		struct hb_involved party = hb_group_party(case_, group, *rank);

		if ((have_logs || (ranks.nr == 1 && group->nr_seats > 1)) && is_known(&party) &&
		    is_free(case_, party.process))
			hb_blame_party(case_, party, cause, group->seats[0].member->place, true);
	}
	free(ranks.items);
	return case_->triage->culprits.nr > 0;
}

static bool judge_monitor(struct hb_case *case_, const struct hb_communicator *group)
{
	if (group->source != HB_SOURCE_MONITOR || !blame_absentees(case_, group, "did_not_join"))
		return false;

	uint32_t culprit = case_->triage->culprits.items[0].process;
	const struct hb_clue *dump =
		culprit == HB_NONE ? NULL : hb_clue_of(case_, culprit, HB_SIGN_TOLD_TO_DUMP);
	if (dump)
		hb_cite(case_, HB_WEIGHT_PROOF, "did_not_join", dump,
			"%s dumped its state when asked, but had no work waiting.",
			hb_title_of(case_, culprit).text);
	hb_advise_step(case_, hb_meaning_of(HB_SIGN_DID_NOT_JOIN)->advice);
	return hb_decide(case_, HB_OUTCOME_HUNG, HB_CLASS_USER, "did_not_join",
			 "%s did not join a collective, it seems: PCCL's monitor saw %zu of the "
			 "communicator's %" PRId64 " ranks waiting in it.",
			 hb_culprits_text(case_).text, group->nr_seats, group->nr_ranks);
}

static bool is_starting(const struct hb_membership *member)
{
	return member->stage == HB_STAGE_STARTING && member->nr_calls == 0;
}

/* Init ends for all ranks or none, so those still in it wait for one that has not begun. */
static bool judge_init(struct hb_case *case_, const struct hb_communicator *group)
{
	const struct hb_seated *first = NULL;
	size_t nr_starting = 0;

	HB_EACH_SEAT(seat, group) {
		if (seat->member->stage == HB_STAGE_DESTROYED)
			return false;
		if (is_starting(seat->member) && nr_starting++ == 0)
			first = seat;
	}
	if (!first || may_have_been_running(case_))
		return false;
	hb_point_at(case_, HB_WEIGHT_PROOF, "init_incomplete", first->member->place,
		    "%zu of %" PRId64 " ranks began to set up a communicator and did not finish.",
		    nr_starting, hb_max(group->nr_ranks, (int64_t)group->nr_seats));
	HB_EACH_SEAT(seat, group) {
		if (!is_starting(seat->member) || seat->process == HB_NONE)
			continue;
		if (is_minority(nr_starting, group->nr_seats))
			hb_blame_party(case_, hb_involved_as(case_, seat->process),
				       "init_incomplete", seat->member->place, true);
		else
			case_->standings[seat->process].is_ahead = true;
	}
	hb_advise_step(case_, "Check that every rank started, and that NCCL_SOCKET_IFNAME names an "
			      "interface on which all hosts reach each other.");
	if (case_->triage->culprits.nr > 0)
		return hb_decide(case_, HB_OUTCOME_HUNG, HB_CLASS_UNKNOWN, "init_incomplete",
				 "%s never finished init, though the other ranks did.",
				 hb_culprits_text(case_).text);
	if (blame_absentees(case_, group, "never_connected"))
		return hb_decide(case_, HB_OUTCOME_HUNG, HB_CLASS_UNKNOWN, "never_connected",
				 "%s never began init, and the other ranks wait for it there.",
				 hb_culprits_text(case_).text);
	return hb_decide(case_, HB_OUTCOME_HUNG, HB_CLASS_UNKNOWN, "init_incomplete",
			 "the ranks never finished init, and the logs single out none.");
}

typedef bool group_rule(struct hb_case *case_, const struct hb_communicator *group);

static bool try_rule(struct hb_case *case_, const struct hb_groups *groups, group_rule *rule)
{
	HB_EACH(group, &groups->list) {
		if (rule(case_, group))
			return true;
	}
	return false;
}

bool hb_judge_collectives(struct hb_case *case_)
{
	struct hb_groups groups = { 0 };

	hb_groups_find(case_, &groups);

	bool is_decided = try_rule(case_, &groups, judge_mismatch);
	if (!is_decided) {
		HB_EACH(group, &groups.list)
			mark_waiters(case_, group);
		is_decided = try_rule(case_, &groups, judge_laggards) ||
			     try_rule(case_, &groups, judge_monitor) ||
			     try_rule(case_, &groups, judge_init);
	}
	hb_groups_free(&groups);
	return is_decided;
}
