/* Ranks that complain of others are victims. The suspect is the one that says nothing. */
#include "analyze/triage/case.h"

struct census {
	int64_t nr_waiting;
	uint32_t waiter;
	bool share_a_file; /* the waiters do, so the others' complaints would be there too */
	hb_ranks silent;   /* those with a log, or that a launcher lists */
	hb_ranks finished;
	hb_ranks unseen;
};

static bool has_finished(const struct hb_case *case_, uint32_t process)
{
	const struct hb_clue *exit = hb_clue_of(case_, process, HB_SIGN_EXIT);

	return hb_clue_of(case_, process, HB_SIGN_FINISHED) || (exit && exit->code == 0);
}

static void take_census(struct hb_case *case_, struct census *census)
{
	census->share_a_file = true;
	for (int64_t seat = 0; seat < case_->nr_ranks; seat++) {
		uint32_t process = hb_map_get(&case_->process_by_seat, (uint64_t)seat);
		const struct hb_clue *wait =
			process == HB_NONE ? NULL : case_->standings[process].wait;

		if (wait && census->nr_waiting++ == 0)
			census->waiter = process;
		if (wait)
			census->share_a_file &= wait->place.file ==
						case_->standings[census->waiter].wait->place.file;
		else if (process == HB_NONE)
			HB_CASE_PUSH(case_, &census->unseen, seat);
		else if (has_finished(case_, process))
			HB_CASE_PUSH(case_, &census->finished, seat);
		else
			HB_CASE_PUSH(case_, &census->silent, seat);
	}
}

static const struct hb_clue *first_wait(const struct hb_case *case_)
{
	static const enum hb_sign others[] = { HB_SIGN_PEER_LOST, HB_SIGN_LIBRARY_ERROR };
	const struct hb_clue *wait = case_->first[HB_SIGN_MISMATCH];

	if (!wait)
		wait = hb_first_timeout(case_);
	for (size_t i = 0; i < HB_COUNT(others) && !wait; i++)
		wait = case_->first[others[i]];
	return wait;
}

static struct hb_involved party_at(const struct hb_case *case_, int64_t seat)
{
	struct hb_involved party =
		hb_involved_as(case_, hb_map_get(&case_->process_by_seat, (uint64_t)seat));

	if (party.process == HB_NONE)
		party.rank = seat;
	return party;
}

/* One rank, or several that share a host with no waiting rank on it. */
static bool stand_out(const struct hb_case *case_, const struct census *census)
{
	const char *host = party_at(case_, census->silent.items[0]).host;

	if (census->silent.nr == 1)
		return true;
	if (!host || (int64_t)census->silent.nr > census->nr_waiting)
		return false;
	for (int64_t seat = 0; seat < case_->nr_ranks; seat++) {
		struct hb_involved party = party_at(case_, seat);

		if (party.process == HB_NONE || !party.host ||
		    (party.host == host) == (case_->standings[party.process].wait != NULL))
			return false;
	}
	return true;
}

static bool blame_silent(struct hb_case *case_, const hb_ranks *seats, const struct hb_clue *wait)
{
	bool is_timeout = wait == hb_first_timeout(case_);
	const char *cause = is_timeout ? "stalled" : "vanished";

	HB_EACH(seat, seats) {
		struct hb_involved party = party_at(case_, *seat);

		/* It outlived the connection, so it did not close it by dying. */
		if (!is_timeout && (party.process == HB_NONE || party.exit_code == -HB_SIGTERM ||
				    hb_clue_of(case_, party.process, HB_SIGN_STOPPED)))
			return false;
		/* gloo aborts the rank that notices a mismatch, whoever made it. */
		if (!is_timeout && party.exit_code == -HB_SIGABRT)
			return false;
	}
	HB_EACH(seat, seats) {
		struct hb_involved party = party_at(case_, *seat);
		const struct hb_clue *stop =
			party.process == HB_NONE
				? NULL
				: hb_clue_of(case_, party.process, HB_SIGN_STOPPED);

		hb_blame_party(case_, party, cause, stop ? stop->place : wait->place, true);
		if (stop && seat == seats->items)
			hb_cite(case_, HB_WEIGHT_PROOF, cause, stop,
				"%s reported nothing, and was still running when its launcher "
				"stopped it.",
				hb_involved_title(&party).text);
	}
	if (!is_timeout)
		return hb_decide(
			case_, HB_OUTCOME_FAILED, HB_CLASS_UNKNOWN, cause,
			"%s died without a word, it seems: every other rank lost a connection.",
			hb_culprits_text(case_).text);
	hb_advise_step(case_, "Look at what the culprit did last. While it stalls, 'py-spy dump "
			      "--pid PID' shows where.");
	return hb_decide(
		case_, HB_OUTCOME_HUNG, HB_CLASS_USER, cause,
		"%s stalled, it seems: every other rank in these logs was waiting, and it was not.",
		hb_culprits_text(case_).text);
}

static bool blame_by_finish(struct hb_case *case_, struct census *census)
{
	const struct hb_clue *wait = case_->standings[census->waiter].wait;

	hb_advise_step(case_, "Check that every rank makes the same collective calls, with tensors "
			      "of the same size.");
	if (census->finished.nr == 1) {
		struct hb_involved party = party_at(case_, census->finished.items[0]);

		hb_blame_party(case_, party, "left_early", wait->place, true);
		return hb_decide(case_, HB_OUTCOME_HUNG, HB_CLASS_USER, "left_early",
				 "%s finished while the others still waited for it.",
				 hb_involved_title(&party).text);
	}
	hb_blame_party(case_, hb_involved_as(case_, census->waiter), "mismatch", wait->place, true);
	return hb_decide(
		case_, HB_OUTCOME_HUNG, HB_CLASS_USER, "mismatch",
		"%s alone timed out, while %s finished: it likely made an extra call, or one "
		"of another size.",
		hb_title_of(case_, census->waiter).text, hb_ranks_text(&census->finished).text);
}

static bool name_suspect(struct hb_case *case_, struct census *census, const struct hb_clue *wait)
{
	if (census->nr_waiting == 0 || case_->evidence->mixes_runs ||
	    case_->has_unattributed_wait || wait->sign == HB_SIGN_MISMATCH ||
	    wait->sign == HB_SIGN_LIBRARY_ERROR)
		return false;
	if (census->finished.nr > 0)
		return census->silent.nr == 0 && census->unseen.nr == 0 &&
		       (census->finished.nr == 1 || census->nr_waiting == 1) &&
		       blame_by_finish(case_, census);
	if (census->silent.nr > 0)
		return census->unseen.nr == 0 && stand_out(case_, census) &&
		       blame_silent(case_, &census->silent, wait);
	return census->unseen.nr == 1 && census->nr_waiting >= 2 && census->share_a_file &&
	       blame_silent(case_, &census->unseen, wait);
}

static bool name_nobody(struct hb_case *case_, struct census *census, const struct hb_clue *wait)
{
	const struct hb_meaning *meaning = hb_meaning_of(wait->sign);
	bool is_timeout = wait == hb_first_timeout(case_);
	/* Every agent here saw only victims, so the failure was on a host that is not here. */
	bool is_elsewhere = wait->sign == HB_SIGN_PEER_LOST && case_->first[HB_SIGN_RENDEZVOUS];

	if (wait->sign == HB_SIGN_MISMATCH) {
		hb_advise_step(case_,
			       "TORCH_DISTRIBUTED_DEBUG=DETAIL makes every rank print its call.");
		return hb_decide(
			case_, HB_OUTCOME_FAILED, HB_CLASS_USER, "mismatch",
			"ranks disagreed on a collective, and the logs do not show which was "
			"wrong. The one that noticed need not be.");
	}
	if (wait->sign == HB_SIGN_REMOTE_TIMEOUT && wait->code != HB_UNKNOWN)
		hb_advise_step(case_, hb_keep(case_,
					      "It waited for rank %" PRId64 " of its group, "
					      "which is no global rank and may itself have "
					      "been waiting. Give every rank's log.",
					      wait->code));
	else if (wait->name)
		hb_advise_step(case_, hb_keep(case_, "Give the logs of the peer, %s.",
					      hb_evidence_text(case_->evidence, wait->name)));
	if (census->silent.nr > 0 && census->nr_waiting > 0)
		hb_advise_step(case_, hb_keep(case_, "Look first at %s, which reported nothing.",
					      hb_ranks_text(&census->silent).text));
	if (census->unseen.nr > 0 && wait->sign != HB_SIGN_REMOTE_TIMEOUT)
		hb_advise_step(case_, hb_keep(case_, "Give the logs of %s too.",
					      hb_ranks_text(&census->unseen).text));
	return hb_decide(
		case_, is_timeout ? HB_OUTCOME_HUNG : HB_OUTCOME_FAILED,
		is_elsewhere ? HB_CLASS_INFRASTRUCTURE : HB_CLASS_UNKNOWN,
		is_elsewhere ? "host_lost" : meaning->cause, "%s %s. %s",
		census->nr_waiting > 1 ? hb_label_of("%" PRId64 " ranks", census->nr_waiting).text
				       : hb_title_of(case_, wait->process).text,
		meaning->what,
		is_elsewhere ? "Their launcher lost its peers too, so another host went away."
			     : "These logs show only victims, and single out no culprit.");
}

bool hb_judge_waits(struct hb_case *case_)
{
	const struct hb_clue *wait = first_wait(case_);
	struct census census = { 0 };

	if (!wait)
		return false;
	take_census(case_, &census);
	if (!name_suspect(case_, &census, wait))
		name_nobody(case_, &census, wait);
	free(census.silent.items);
	free(census.finished.items);
	free(census.unseen.items);
	return true;
}
