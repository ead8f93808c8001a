/* Within a communicator: who made another call than the rest. */
#include "analyze/triage/groups.h"

static struct hb_involved party_in(const struct hb_case *case_, const struct hb_communicator *group,
				   const struct hb_seated *seat)
{
	return seat->process == HB_NONE ? hb_group_party(case_, group, seat->rank)
					: hb_involved_as(case_, seat->process);
}

static const char *call_text(struct hb_case *case_, const struct hb_logged_call *call)
{
	const char *text = hb_evidence_text(case_->evidence, call->op);

	if (call->size != HB_UNKNOWN)
		text = hb_keep(case_, "%s of %" PRId64 " elements", text, call->size);
	return call->type < 0 ? text : hb_keep(case_, "%s of type %d", text, call->type);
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

bool hb_judge_mismatch(struct hb_case *case_, const struct hb_communicator *group)
{
	struct vote vote = first_disagreement(group);
	enum hb_outcome outcome =
		group->source == HB_SOURCE_CHECK ? HB_OUTCOME_FAILED : HB_OUTCOME_HUNG;
	const struct hb_seated *odd = NULL;

	if (vote.nr_against == 0 || hb_is_in_step(case_, group))
		return false;
	/* A job that went on so far beyond it, with no complaint, has only lost a line. */
	if (!case_->has_trouble &&
	    vote.winner->member->nr_calls - vote.number >= HB_NR_KEPT_CALLS / 2)
		return false;
	HB_EACH_SEAT(seat, group) {
		struct hb_involved party = party_in(case_, group, seat);

		if (!dissents(&vote, seat))
			continue;
		odd = odd ? odd : seat;
		if (hb_is_minority(vote.nr_against, vote.nr_voters) && hb_is_identified(&party))
			hb_blame_party(case_, party, "mismatch",
				       hb_place_of_call(seat->member, vote.number), false);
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
	hb_point_at(case_, HB_WEIGHT_PROOF, "mismatch", hb_place_of_call(odd->member, vote.number),
		    "%s called %s.", hb_involved_title(&parties[0]).text, own);
	hb_point_at(case_, HB_WEIGHT_PROOF, "mismatch",
		    hb_place_of_call(vote.winner->member, vote.number), "%s called %s.",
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
