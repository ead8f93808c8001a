/* Tries the rules in order of the strength of their evidence, on each attempt of the job. */
#include "analyze/triage/case.h"

#define MAX_EARLIER_ATTEMPTS 10

static bool has_ended(const struct hb_case *case_)
{
	bool has_records = case_->evidence->lifetimes.nr > 0;

	HB_EACH(member, &case_->evidence->members) {
		if (member->stage != HB_STAGE_DESTROYED && !case_->first[HB_SIGN_JOB_FINISHED])
			return false;
		has_records = true;
	}
	return has_records || case_->first[HB_SIGN_JOB_FINISHED];
}

/* "Healthy" needs lines that would have shown trouble, and did not. */
static bool judge_quiet(struct hb_case *case_)
{
	const struct hb_evidence *evidence = case_->evidence;
	bool has_job = evidence->members.nr > 0 || evidence->transports.nr > 0 ||
		       evidence->lifetimes.nr > 0 || case_->first[HB_SIGN_JOB_FINISHED];

	if (has_job)
		return hb_decide(
			case_, HB_OUTCOME_HEALTHY, HB_CLASS_UNKNOWN, "none", "no rank failed%s.",
			has_ended(case_)
				? ", and the job ran to its end"
				: " as far as these logs go; they do not record the job's end");
	if (evidence->processes.nr == 0)
		return hb_decide(case_, HB_OUTCOME_HEALTHY, HB_CLASS_UNKNOWN, "none",
				 "these files show no failure. None of them is a job's own log.");
	return hb_decide(
		case_, HB_OUTCOME_UNKNOWN, HB_CLASS_UNKNOWN, "unknown",
		"these logs show no failure, but too little else to call the job healthy.");
}

static bool precedes_a_call(const struct hb_evidence *evidence, struct hb_place place)
{
	HB_EACH(member, &evidence->members) {
		const struct hb_logged_call *last = hb_member_call(member, member->nr_calls);

		if (last && member->place.file == place.file && last->line > place.line)
			return true;
	}
	return false;
}

/* The first alarming line, if the job made more collectives after every one, and ran to its end. */
static const struct hb_clue *outlived_alarm(const struct hb_case *case_)
{
	const struct hb_clue *first = NULL;

	if (!has_ended(case_))
		return NULL;
	HB_EACH(clue, &case_->evidence->clues) {
		if (clue->process == HB_NONE || !case_->standings[clue->process].is_present ||
		    (!hb_is_trouble(clue) &&
		     hb_meaning_of(clue->sign)->bearing != HB_BEARING_FAULT))
			continue;
		/* Of a line that is repeated, only one place is kept. */
		if (clue->is_uncaught || clue->sign == HB_SIGN_EXIT || clue->count > 1 ||
		    !precedes_a_call(case_->evidence, clue->place))
			return NULL;
		first = first ? first : clue;
	}
	return first;
}

static void judge(struct hb_case *case_)
{
	static bool (*const rules[])(struct hb_case *) = {
		hb_weigh_kernel_events,
		hb_judge_faults,
		hb_judge_network,
		hb_judge_absentees,
		hb_judge_collectives,
		hb_judge_outside_stop,
		hb_judge_weak_faults,
		hb_judge_lost_workers,
		hb_judge_missing_exits,
		hb_judge_waits,
		hb_judge_launcher,
		hb_judge_slow,
		judge_quiet,
	};
	const struct hb_clue *alarm = outlived_alarm(case_);

	if (alarm) {
		hb_cite(case_, HB_WEIGHT_NOTE, "survived_error", alarm,
			"this reads as an error, but the job went on to its end.");
		case_->has_trouble = false;
		if (!hb_weigh_kernel_events(case_) && !hb_judge_faults(case_) &&
		    !hb_judge_slow(case_))
			judge_quiet(case_);
		return;
	}
	hb_gather_faults(case_);
	for (size_t i = 0; !rules[i](case_);)
		i++;
}

/* Judges an earlier attempt, and adds the verdict to @outer as a note. */
static int note_attempt(struct hb_case *outer, int64_t attempt)
{
	struct hb_triage triage = { 0 };
	struct hb_case case_ = { outer->evidence, &triage, outer->since, .attempt = attempt };
	int status = hb_case_open(&case_);

	if (status == 0 && case_.has_trouble) {
		struct hb_place place = { 0 };

		judge(&case_);
		if (triage.culprits.nr > 0)
			place = triage.culprits.items[0].place;
		hb_point_at(outer, HB_WEIGHT_NOTE, "earlier_attempt", place,
			    "attempt %" PRId64 ": %s", attempt, triage.summary);
		status = case_.status;
	}
	hb_case_close(&case_);
	hb_triage_free(&triage);
	return status;
}

/* The last with any trouble in it, or else the very last. */
static int64_t attempt_to_judge(const struct hb_evidence *evidence)
{
	int64_t attempt = -1;

	HB_EACH(clue, &evidence->clues) {
		if (clue->process != HB_NONE && hb_is_trouble(clue))
			attempt = hb_max(attempt, evidence->processes.items[clue->process].attempt);
	}
	return attempt < 0 ? evidence->last_attempt : attempt;
}

/* Keeps the order within each weight. */
static int order_findings(struct hb_triage *triage)
{
	__typeof__(triage->findings) ordered = { 0 };

	HB_TRY(HB_RESERVE(&ordered, triage->findings.nr));
	for (enum hb_weight weight = HB_WEIGHT_PROOF; weight <= HB_WEIGHT_NOTE; weight++) {
		HB_EACH(finding, &triage->findings) {
			if (finding->weight == weight)
				ordered.items[ordered.nr++] = *finding;
		}
	}
	free(triage->findings.items);
	triage->findings = ordered;
	return 0;
}

static int complete(struct hb_case *case_)
{
	struct hb_triage *triage = case_->triage;

	hb_cite_stops(case_);
	if (triage->outcome >= HB_OUTCOME_HUNG)
		hb_list_victims(case_);
	hb_check_launcher(case_);
	hb_check_transports(case_);
	hb_check_fabrics(case_);
	hb_advise_settings(case_);
	for (int64_t attempt = hb_max(case_->attempt - MAX_EARLIER_ATTEMPTS, 0);
	     attempt < case_->attempt; attempt++)
		HB_TRY(note_attempt(case_, attempt));
	if (case_->attempt < case_->evidence->last_attempt)
		triage->summary =
			hb_keep(case_,
				"%s That was attempt %" PRId64
				"; the job restarted, and attempt %" PRId64 " shows no failure.",
				triage->summary, case_->attempt, case_->evidence->last_attempt);
	HB_TRY(order_findings(triage));
	if (triage->outcome == HB_OUTCOME_HEALTHY && triage->findings.nr > 0 &&
	    triage->findings.items[0].weight == HB_WEIGHT_WARNING)
		triage->summary = hb_keep(case_, "%s Warning: %s", triage->summary,
					  triage->findings.items[0].text);
	return case_->status;
}

int hb_triage(const struct hb_evidence *evidence, struct hb_stamp since, struct hb_triage *triage)
{
	struct hb_case case_ = { evidence, triage, since, .attempt = attempt_to_judge(evidence) };
	int status = hb_case_open(&case_);

	triage->attempt = case_.attempt;
	if (status == 0) {
		judge(&case_);
		status = complete(&case_);
	}
	hb_case_close(&case_);
	return status;
}
