/* Within each communicator: who fell behind, left early, or never came. */
#include "analyze/triage/groups.h"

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

	if (hb_is_in_step(case_, group))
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

/* If not, the one behind has lost a line on the way, or the other rule would have spoken. */
static bool share_history(const struct hb_membership *behind, const struct hb_membership *ahead)
{
	const struct hb_logged_call *same = hb_member_call(ahead, behind->nr_calls);

	return !same || same->history == behind->history;
}

static bool judge_laggards(struct hb_case *case_, const struct hb_communicator *group)
{
	int64_t fewest = fewest_calls(group);
	const struct hb_seated *ahead = NULL;
	const struct hb_seated *behind = NULL;
	size_t nr_behind = 0;

	if ((group->source != HB_SOURCE_LIBRARY && group->source != HB_SOURCE_PROGRESS) ||
	    hb_is_in_step(case_, group))
		return false;
	HB_EACH_SEAT(seat, group) {
		nr_behind += seat->member->nr_calls == fewest;
		if (seat->member->nr_calls > fewest && is_waiting(group, seat->member, fewest))
			ahead = ahead ? ahead : seat;
		else if (seat->member->nr_calls == fewest && seat->process != HB_NONE &&
			 is_free(case_, seat->process))
			behind = behind ? behind : seat;
	}
	if (!ahead || !behind || (nr_behind > 1 && !hb_is_minority(nr_behind, group->nr_seats)))
		return false;

	bool may_be_moving = !case_->has_trouble ||
			     (case_->first[HB_SIGN_TIME_LIMIT] && !hb_first_timeout(case_));
	if (may_be_moving &&
	    (!stand_together(group, fewest) || !share_history(behind->member, ahead->member)))
		return false;

	bool has_left = behind->member->stage == HB_STAGE_DESTROYED;
	const char *cause = has_left ? "left_early" : "did_not_join";
	bool is_verdict = has_left || !may_have_been_running(case_);
	hb_point_at(
		case_, is_verdict ? HB_WEIGHT_PROOF : HB_WEIGHT_NOTE, cause,
		has_left ? behind->member->place : hb_place_of_call(behind->member, fewest),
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
				       hb_place_of_call(seat->member, fewest),
				       !hb_first_timeout(case_));
	}
	hb_point_at(case_, HB_WEIGHT_PROOF, "waiting", hb_place_of_call(ahead->member, fewest + 1),
		    "%zu of %zu ranks made call #%" PRId64 ".", group->nr_seats - nr_behind,
		    group->nr_seats, fewest + 1);
	if (!case_->has_trouble)
		hb_advise_step(case_, "No rank has timed out. If the job still runs, check that "
				      "these counts stand still.");
	hb_advise_step(case_, hb_meaning_of(HB_SIGN_DID_NOT_JOIN)->advice);
	return hb_decide(case_, HB_OUTCOME_HUNG, HB_CLASS_USER, cause,
			 "%s %s collective #%" PRId64 "%s.", hb_culprits_text(case_).text,
			 has_left ? "left before" : "did not join", fewest + 1,
			 may_be_moving && !has_left ? ", unless the job was still moving where "
						      "these logs end: no rank timed out"
						    : "");
}

/* A missing log is no evidence, unless it is the only one missing. */
static bool blame_absentees(struct hb_case *case_, const struct hb_communicator *group,
			    const char *cause)
{
	hb_ranks ranks = { 0 };
	bool have_logs = true;

	hb_group_absentees(case_, group, &ranks);
	if (ranks.nr > 1 && !hb_is_minority(ranks.nr, (size_t)group->nr_ranks))
		ranks.nr = 0;
	HB_EACH(rank, &ranks)
		have_logs &= hb_group_party(case_, group, *rank).process != HB_NONE;
	HB_EACH(rank, &ranks) {
		struct hb_involved party = hb_group_party(case_, group, *rank);

		if ((have_logs || (ranks.nr == 1 && group->nr_seats > 1)) &&
		    hb_is_identified(&party) && is_free(case_, party.process))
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
		if (hb_is_minority(nr_starting, group->nr_seats))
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

	bool is_decided = try_rule(case_, &groups, hb_judge_mismatch);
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
