/* Lists everyone else who suffered, and cites the first line of each kind of complaint. */
#include "analyze/triage/case.h"

static int compare_ranks(const void *left, const void *right)
{
	const struct hb_involved *a = left;
	const struct hb_involved *b = right;

	if ((a->rank == HB_UNKNOWN) != (b->rank == HB_UNKNOWN))
		return a->rank == HB_UNKNOWN ? 1 : -1;
	return a->rank != b->rank ? hb_compare(a->rank, b->rank)
				  : hb_compare(a->process, b->process);
}

static bool is_blamed_host(const struct hb_case *case_, const char *host)
{
	HB_EACH(culprit, &case_->triage->culprits) {
		if (host && culprit->host == host && culprit->process == HB_NONE)
			return true;
	}
	return false;
}

static void add_victim(struct hb_case *case_, uint32_t process)
{
	const struct hb_standing *standing = &case_->standings[process];
	struct hb_involved party = hb_involved_as(case_, process);
	const struct hb_clue *clue = standing->wait;

	if (!clue)
		clue = hb_clue_of(case_, process, HB_SIGN_STOPPED);
	if (!clue)
		clue = hb_clue_of(case_, process, HB_SIGN_INTERRUPTED);
	if (standing->fault && standing->fault->meaning.bearing == HB_BEARING_HOST_FAULT &&
	    is_blamed_host(case_, party.host))
		return;
	if (standing->fault) {
		party.cause = standing->fault->meaning.cause;
		party.place = standing->fault->clue->place;
	} else if (clue) {
		party.cause = hb_meaning_of(clue->sign)->cause;
		party.place = clue->place;
	} else if (standing->exit) {
		party.cause = "stopped";
		party.place = standing->exit->place;
	} else if (standing->is_ahead) {
		party.cause = "waiting";
	} else if (standing->lifetime && !standing->lifetime->exit_place.line) {
		party.cause = "no_exit";
		party.place = standing->lifetime->last_place;
	}
	if (party.cause)
		HB_CASE_PUSH(case_, &case_->triage->victims, party);
}

void hb_list_victims(struct hb_case *case_)
{
	HB_EACH(fault, &case_->faults) {
		if (fault->process != HB_NONE && !case_->standings[fault->process].fault)
			case_->standings[fault->process].fault = fault;
	}
	HB_EACH_PROCESS(process, case_) {
		if (case_->standings[process].is_named && !case_->standings[process].is_culprit)
			add_victim(case_, process);
	}
	HB_SORT(&case_->triage->victims, compare_ranks);
	for (enum hb_sign sign = 0; sign < HB_NR_SIGNS; sign++) {
		const struct hb_clue *clue = case_->first[sign];
		const struct hb_meaning *meaning = hb_meaning_of(sign);
		bool is_cited = false;

		if (!clue || meaning->bearing != HB_BEARING_WAIT ||
		    (sign == HB_SIGN_LIBRARY_ERROR && clue != case_->standings[clue->process].wait))
			continue;
		HB_EACH(finding, &case_->triage->findings)
			is_cited |= finding->quote == clue->quote;
		if (!is_cited)
			hb_cite(case_, HB_WEIGHT_PROOF, meaning->cause, clue, "%s %s%s%s.",
				hb_title_of(case_, clue->process).text, meaning->what,
				clue->name ? "; the peer is " : "",
				hb_evidence_text(case_->evidence, clue->name));
	}
}
