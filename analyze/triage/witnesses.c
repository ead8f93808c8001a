/* Rules that rest on what others say: peers, the network, launchers and schedulers. */
#include "analyze/triage/case.h"

#define RETRIES_RAN_OUT 12 /* IBV_WC_RETRY_EXC_ERR */

static enum hb_outcome stuck_or_dead(const struct hb_case *case_)
{
	return case_->first[HB_SIGN_TIME_LIMIT] || case_->first[HB_SIGN_TIMEOUT]
		       ? HB_OUTCOME_HUNG
		       : HB_OUTCOME_FAILED;
}

/* Whether processes on two hosts or more report errors, and all of them about @first's peer. */
static bool is_common_peer(const struct hb_case *case_, const struct hb_clue *first)
{
	const struct hb_process *processes = case_->evidence->processes.items;
	bool has_two_hosts = false;

	HB_EACH(clue, &case_->evidence->clues) {
		if (clue->sign != HB_SIGN_RDMA_RETRY || !case_->standings[clue->process].is_present)
			continue;
		if (!clue->name || clue->name != first->name)
			return false;
		has_two_hosts |= processes[clue->process].host != processes[first->process].host;
	}
	return has_two_hosts;
}

/* Retries run out at the end that is working, so the reporter is not the suspect. */
bool hb_judge_network(struct hb_case *case_)
{
	const struct hb_clue *error = case_->first[HB_SIGN_RDMA_RETRY];
	const struct hb_meaning *meaning = hb_meaning_of(HB_SIGN_RDMA_RETRY);
	const struct hb_clue *stop = hb_outside_stop(case_);

	/* Transfers also fail when a job is being taken down. */
	if (!error || (stop && stop->sign != HB_SIGN_TIME_LIMIT &&
		       !hb_stamp_precedes(error->time, stop->time, 0)))
		return false;

	struct hb_label reporter = hb_title_of(case_, error->process);
	const char *peer = hb_evidence_text(case_->evidence, error->name);
	const struct hb_transport *odd = hb_odd_port_of(case_, error->process);
	hb_cite(case_, HB_WEIGHT_PROOF, "network", error, "the first error is from %s.",
		reporter.text);
	hb_advise_step(case_, meaning->advice);
	if (odd) {
		hb_blame_party(case_, hb_involved_as(case_, error->process), "network",
			       error->place, true);
		return hb_decide(
			case_, stuck_or_dead(case_), meaning->error_class, "network",
			"%s had an RDMA transfer fail. The likely cause is its network device "
			"%" PRId64 ", a RoCE port in a job that otherwise uses InfiniBand.",
			reporter.text, odd->roce_port);
	}
	if (error->code != HB_UNKNOWN && error->code != RETRIES_RAN_OUT)
		return hb_decide(case_, stuck_or_dead(case_), meaning->error_class, "network",
				 "%s had an RDMA transfer fail with status %" PRId64
				 ". The logs do not show which end is at fault.",
				 reporter.text, error->code);
	if (is_common_peer(case_, error)) {
		struct hb_involved party = hb_involved_as(case_, HB_NONE);

		party.host = peer;
		hb_blame_party(case_, party, "network", error->place, true);
		return hb_decide(case_, stuck_or_dead(case_), meaning->error_class, "network",
				 "several hosts could not reach %s over RDMA.", peer);
	}
	return hb_decide(case_, stuck_or_dead(case_), meaning->error_class, "network",
			 "%s could not reach %s over RDMA. The path or the peer is at fault; the "
			 "logs show no rank that is.",
			 reporter.text, *peer ? peer : "a peer");
}

/* One that is itself waiting is absent only because another holds it up. */
static bool blame_accused(struct hb_case *case_, enum hb_sign sign, enum hb_outcome outcome)
{
	const struct hb_meaning *meaning = hb_meaning_of(sign);
	const struct hb_clue *first = NULL;

	HB_EACH_PROCESS(process, case_) {
		const struct hb_clue *clue = hb_clue_of(case_, process, sign);

		if (!clue || !case_->standings[process].is_named ||
		    (case_->standings[process].wait && sign != HB_SIGN_NEVER_CONNECTED))
			continue;
		hb_blame_party(case_, hb_involved_as(case_, process), meaning->cause, clue->place,
			       false);
		first = first ? first : clue;
	}
	if (!first)
		return false;

	struct hb_label who = hb_culprits_text(case_);
	const char *what =
		first->code == HB_UNKNOWN
			? meaning->what
			: hb_keep(case_, "did not join collective #%" PRId64, first->code);
	hb_cite(case_, HB_WEIGHT_PROOF, meaning->cause, first, "%s %s.", who.text, what);
	hb_advise_step(case_, meaning->advice);
	return hb_decide(case_, outcome, meaning->error_class, meaning->cause, "%s %s.", who.text,
			 what);
}

bool hb_judge_absentees(struct hb_case *case_)
{
	const struct hb_clue *report = case_->first[HB_SIGN_DID_NOT_JOIN];

	if (report && !case_->standings[report->process].is_named)
		hb_cite(case_, HB_WEIGHT_PROOF, "did_not_join", report,
			"this names the absent rank by its place in a subgroup, not its global "
			"rank.");
	return blame_accused(case_, HB_SIGN_NEVER_CONNECTED, HB_OUTCOME_FAILED) ||
	       blame_accused(case_, HB_SIGN_DID_NOT_JOIN, HB_OUTCOME_HUNG);
}

/* Once a launcher has killed the rest, they all lose their heartbeats. */
bool hb_judge_lost_workers(struct hb_case *case_)
{
	int64_t nr_lost = 0;

	if (blame_accused(case_, HB_SIGN_FIRST_LOST, HB_OUTCOME_FAILED))
		return true;
	HB_EACH_PROCESS(process, case_)
		nr_lost += hb_clue_of(case_, process, HB_SIGN_LOST) != NULL;
	if (nr_lost <= 1 || nr_lost * 2 <= case_->nr_ranks)
		return blame_accused(case_, HB_SIGN_LOST, HB_OUTCOME_FAILED);
	hb_cite(case_, HB_WEIGHT_PROOF, "heartbeat_lost", case_->first[HB_SIGN_LOST],
		"%" PRId64 " workers stopped sending heartbeats.", nr_lost);
	return hb_decide(case_, HB_OUTCOME_FAILED, HB_CLASS_UNKNOWN, "heartbeat_lost",
			 "most workers stopped sending heartbeats, and the logs single out none.");
}

/* A scheduler's SIGTERM can reach a worker before its agent, which then reports that worker. */
static bool has_own_root_cause(const struct hb_case *case_)
{
	HB_EACH_PROCESS(process, case_) {
		const struct hb_clue *exit = case_->standings[process].exit;

		if (hb_clue_of(case_, process, HB_SIGN_ROOT_CAUSE) &&
		    !(exit && exit->code == -HB_SIGTERM))
			return true;
	}
	return false;
}

bool hb_judge_outside_stop(struct hb_case *case_)
{
	const struct hb_clue *stop = hb_outside_stop(case_);
	enum hb_sign sign = stop ? stop->sign : HB_SIGN_OUTSIDE_SIGNAL;
	const struct hb_meaning *meaning = hb_meaning_of(sign);

	/* A scheduler stops the other hosts' agents when one reports a failure. */
	if (hb_first_timeout(case_) || has_own_root_cause(case_) || case_->first[HB_SIGN_STOPS_ALL])
		return false;
	if (!stop && !case_->first[HB_SIGN_EXIT])
		stop = case_->first[HB_SIGN_INTERRUPTED];
	if (!stop)
		return false;

	const char *what =
		sign == HB_SIGN_OUTSIDE_SIGNAL && stop->code != HB_UNKNOWN
			? hb_keep(case_, "got %s from outside", hb_signal_name(stop->code).text)
			: meaning->what;
	hb_cite(case_, HB_WEIGHT_PROOF, meaning->cause, stop, "the job %s.", what);
	hb_advise_step(case_, meaning->advice);
	return hb_decide(case_, HB_OUTCOME_FAILED, meaning->error_class, meaning->cause,
			 "the job %s. No rank is shown to be at fault.", what);
}

static bool judge_abort(struct hb_case *case_)
{
	HB_EACH(fault, &case_->faults) {
		if (strcmp(fault->meaning.cause, "abort") != 0)
			continue;

		struct hb_label who = hb_title_of(case_, fault->process);
		hb_cite(case_, HB_WEIGHT_PROOF, "abort", fault->clue, "%s aborted.", who.text);
		hb_advise_step(case_,
			       "Give the workers' own output, where an abort states its reason.");
		hb_advise_step(case_, fault->meaning.advice);
		return hb_decide(case_, HB_OUTCOME_FAILED, HB_CLASS_USER, "abort",
				 "%s aborted (SIGABRT), and no line says why. It may be a victim: "
				 "watchdogs and gloo abort the rank that notices a fault.",
				 who.text);
	}
	return false;
}

static bool judge_bare_exit(struct hb_case *case_)
{
	const struct hb_clue *exit = NULL;

	HB_EACH(fault, &case_->faults) {
		if (fault->clue->sign == HB_SIGN_EXIT && fault->clue->code == 1 &&
		    (!exit || (hb_clue_of(case_, fault->process, HB_SIGN_ROOT_CAUSE) &&
			       !hb_clue_of(case_, exit->process, HB_SIGN_ROOT_CAUSE))))
			exit = fault->clue;
	}
	if (!exit)
		return false;

	struct hb_label who = hb_title_of(case_, exit->process);
	hb_cite(case_, HB_WEIGHT_PROOF, "exit", exit, "%s exited with status 1.", who.text);
	hb_advise_step(case_, "Give the workers' own output, where a traceback states the reason.");
	return hb_decide(
		case_, HB_OUTCOME_FAILED, HB_CLASS_USER, "exit",
		"%s exited with status 1, and no line says why. It may be a victim: a rank "
		"that timed out waiting for another exits this way too.",
		who.text);
}

/* The launcher's word is the last resort. */
bool hb_judge_launcher(struct hb_case *case_)
{
	static const enum hb_sign signs[] = { HB_SIGN_MEMORY_LIMIT, HB_SIGN_RENDEZVOUS,
					      HB_SIGN_AGENT_ERROR,  HB_SIGN_EXIT,
					      HB_SIGN_STOPS_ALL,    HB_SIGN_WORKER_FAILED,
					      HB_SIGN_STOPPED };

	if (judge_abort(case_) || judge_bare_exit(case_))
		return true;
	for (size_t i = 0; i < HB_COUNT(signs); i++) {
		const struct hb_clue *clue = case_->first[signs[i]];
		bool is_explained = i < 3;
		const struct hb_meaning *meaning =
			hb_meaning_of(is_explained ? signs[i] : HB_SIGN_WORKER_FAILED);
		const char *who = signs[i] == HB_SIGN_MEMORY_LIMIT ? "the job" : "the launcher";

		if (!clue || (clue->sign == HB_SIGN_EXIT && clue->code == 0))
			continue;
		hb_cite(case_, HB_WEIGHT_PROOF, meaning->cause, clue, "%s %s.", who, meaning->what);
		hb_advise_step(case_, meaning->advice);
		return hb_decide(case_, HB_OUTCOME_FAILED, meaning->error_class, meaning->cause,
				 "%s %s%s.", who, meaning->what,
				 is_explained ? "" : ", but these logs do not show which, or why");
	}
	return false;
}

void hb_check_launcher(struct hb_case *case_)
{
	const struct hb_clue *first = NULL;
	const struct hb_clue *limit = case_->first[HB_SIGN_TIME_LIMIT];
	int64_t nr_wrong = 0;

	HB_EACH_PROCESS(process, case_) {
		const struct hb_clue *clue = hb_clue_of(case_, process, HB_SIGN_ROOT_CAUSE);

		if (clue && !case_->standings[process].is_culprit && nr_wrong++ == 0)
			first = clue;
	}
	if (first) {
		const struct hb_clue *wait = case_->standings[first->process].wait;

		hb_cite(case_, HB_WEIGHT_NOTE, "launcher_disagrees", first,
			"the launcher gives %s as the root cause%s%s.%s",
			hb_title_of(case_, first->process).text, wait ? ", but it only " : "",
			wait ? hb_meaning_of(wait->sign)->what : "",
			nr_wrong > 1 ? hb_keep(case_, " Other agents name %" PRId64 " more.",
					       nr_wrong - 1)
				     : "");
	}
	if (limit && strcmp(case_->triage->cause, hb_meaning_of(limit->sign)->cause) != 0)
		hb_cite(case_, HB_WEIGHT_NOTE, "time_limit", limit,
			"the job then sat until its time limit. The host that Slurm names is only "
			"where "
			"its script ran.");
}
