/* Of several faults, which came first, and whether it is one rank's at all. */
#include "analyze/triage/groups.h"

/* Hosts' clocks differ, and torchrun keeps whole seconds. */
#define TIE_NS (2 * HB_NS_PER_S)
#define MAX_CITED 4

typedef HB_VEC(const struct hb_fault *) fault_list;

static bool precedes(const struct hb_fault *a, const struct hb_fault *b)
{
	return hb_stamp_precedes(a->local_time, b->local_time, TIE_NS) ||
	       hb_stamp_precedes(a->epoch_time, b->epoch_time, TIE_NS);
}

/* Two messages that differ only in their numbers, such as a rank or an address. */
static bool are_alike(const struct hb_fault *a, const struct hb_fault *b)
{
	const char *first = a->clue->quote;
	const char *second = b->clue->quote;

	if (strcmp(a->meaning.cause, b->meaning.cause) != 0)
		return false;
	if (a->clue->sign != HB_SIGN_EXCEPTION || b->clue->sign != HB_SIGN_EXCEPTION)
		return true;
	for (;; first++, second++) {
		first += hb_digits_at(first).len;
		second += hb_digits_at(second).len;
		if (*first != *second || !*first)
			return *first == *second;
	}
}

/* Then the workers' own output is at hand, and would show if the one that left had waited. */
static bool is_felt_by_others(const struct hb_case *case_)
{
	const struct hb_clue *lost = case_->first[HB_SIGN_PEER_LOST];

	if (!lost || case_->first[HB_SIGN_MISMATCH])
		return false;

	/* What follows a worker's exit is its launcher's summary, which omits an abort's reason. */
	const struct hb_clue *exit = case_->standings[lost->process].exit;
	return !exit || exit->place.file != lost->place.file || exit->place.line > lost->place.line;
}

static bool is_eligible(const struct hb_case *case_, const struct hb_fault *fault, bool is_weak)
{
	if ((fault->strength == HB_STRENGTH_WEAK) != is_weak)
		return false;
	if (!is_weak)
		return true;
	/* Watchdogs and gloo abort the rank that notices a fault, whoever made it. */
	if (strcmp(fault->meaning.cause, "abort") == 0 && !is_felt_by_others(case_))
		return false;
	/* An unattributed complaint about a peer could be this very process's. */
	return case_->standings[fault->process].is_named &&
	       !(fault->clue->sign == HB_SIGN_EXIT && case_->has_unattributed_wait);
}

/* Those that no other is known to precede, and of them the best attested. */
static void find_leaders(struct hb_case *case_, bool is_weak, fault_list *leaders)
{
	const struct hb_fault *earliest[2] = { NULL, NULL };
	enum hb_strength best = HB_STRENGTH_WEAK;

	HB_EACH(fault, &case_->faults) {
		if (!is_eligible(case_, fault, is_weak))
			continue;
		if (fault->local_time.kind &&
		    (!earliest[0] ||
		     hb_stamp_precedes(fault->local_time, earliest[0]->local_time, 0)))
			earliest[0] = fault;
		if (fault->epoch_time.kind &&
		    (!earliest[1] ||
		     hb_stamp_precedes(fault->epoch_time, earliest[1]->epoch_time, 0)))
			earliest[1] = fault;
	}
	/* The two clocks could contradict each other, and leave nobody. */
	if (earliest[0] && earliest[1] && precedes(earliest[0], earliest[1]))
		earliest[1] = NULL;
	HB_EACH(fault, &case_->faults) {
		if (!is_eligible(case_, fault, is_weak) || fault->strength > best ||
		    (earliest[0] && precedes(earliest[0], fault)) ||
		    (earliest[1] && precedes(earliest[1], fault)))
			continue;
		if (fault->strength < best)
			leaders->nr = 0;
		best = fault->strength;
		HB_CASE_PUSH(case_, leaders, fault);
	}
}

static int64_t count_alike(const struct hb_case *case_, const struct hb_fault *model)
{
	int64_t count = 0;

	HB_EACH(fault, &case_->faults)
		count += fault->strength == model->strength && are_alike(fault, model);
	return count;
}

static bool is_widespread(const struct hb_case *case_, int64_t count)
{
	return count >= 2 && count * 2 > case_->nr_ranks && case_->nr_ranks > 0;
}

/* If most ranks fail in one way and a few in another at that moment, the few are the cause. */
static void prefer_rare(const struct hb_case *case_, fault_list *leaders)
{
	const struct hb_fault *common = leaders->items[0];
	int64_t lead = 0;
	size_t nr_rare = 0;

	HB_EACH(fault, leaders) {
		if (lead == 0)
			common = *fault;
		lead += are_alike(*fault, common) ? 1 : -1;
	}
	if (!is_widespread(case_, count_alike(case_, common)))
		return;
	HB_EACH(fault, leaders) {
		if (!are_alike(*fault, common))
			leaders->items[nr_rare++] = *fault;
	}
	if (nr_rare > 0)
		leaders->nr = nr_rare;
}

static const char *story_of(struct hb_case *case_, const struct hb_fault *fault)
{
	if (fault->clue->sign == HB_SIGN_EXCEPTION && *fault->clue->quote)
		return hb_keep(case_, "raised %.200s", fault->clue->quote);
	if (fault->clue->sign == HB_SIGN_PORT_IN_USE && fault->clue->code != HB_UNKNOWN)
		return hb_keep(case_, "could not listen on port %" PRId64, fault->clue->code);
	return fault->meaning.what;
}

static const char *full_stop(const char *text)
{
	return hb_ends_with(text, ".") ? "" : ".";
}

/* One culprit stands for all the processes of a host that report the same. */
static void blame_host(struct hb_case *case_, const struct hb_fault *fault)
{
	struct hb_involved party = hb_involved_as(case_, fault->process);
	const char *host = fault->host ? hb_evidence_text(case_->evidence, fault->host) : NULL;
	int64_t nr_reporters = 0;

	HB_EACH(other, &case_->faults)
		nr_reporters += other->host == fault->host && are_alike(other, fault);
	HB_EACH(culprit, &case_->triage->culprits) {
		if (host && culprit->host == host && culprit->process == HB_NONE)
			return;
	}
	if (fault->process == HB_NONE || !case_->standings[fault->process].is_named ||
	    (nr_reporters > 1 && host && fault->strength != HB_STRENGTH_KERNEL))
		party = hb_involved_as(case_, HB_NONE);
	if (host)
		party.host = host;
	if (host || party.process != HB_NONE)
		hb_blame_party(case_, party, fault->meaning.cause, fault->clue->place,
			       fault->is_inferred);
	if (case_->triage->culprits.nr <= MAX_CITED && fault->strength != HB_STRENGTH_KERNEL)
		hb_cite(case_, HB_WEIGHT_PROOF, fault->meaning.cause, fault->clue, "%s %s%s.",
			hb_involved_title(&party).text, fault->meaning.what,
			nr_reporters > 1
				? hb_keep(case_, "; %" PRId64 " processes report it", nr_reporters)
				: "");
}

static void blame(struct hb_case *case_, const struct hb_fault *fault)
{
	hb_advise_step(case_, fault->meaning.advice);
	if (fault->meaning.bearing == HB_BEARING_HOST_FAULT || fault->process == HB_NONE) {
		blame_host(case_, fault);
		return;
	}
	hb_blame_party(case_, hb_involved_as(case_, fault->process), fault->meaning.cause,
		       fault->clue->place,
		       fault->is_inferred || fault->strength == HB_STRENGTH_WEAK);
	if (case_->triage->culprits.nr <= MAX_CITED && fault->strength != HB_STRENGTH_KERNEL)
		hb_cite(case_, HB_WEIGHT_PROOF, fault->meaning.cause, fault->clue, "%s %s.",
			hb_title_of(case_, fault->process).text, fault->meaning.what);
}

static bool decide_for_all(struct hb_case *case_, const struct hb_fault *fault, int64_t count)
{
	const char *story = story_of(case_, fault);

	hb_cite(case_, HB_WEIGHT_PROOF, fault->meaning.cause, fault->clue,
		"%" PRId64 " processes failed in this way.", count);
	hb_advise_step(case_, fault->meaning.advice);
	hb_advise_step(case_, "Look at what the ranks share: the code, its settings, its data.");
	return hb_decide(case_, HB_OUTCOME_FAILED, fault->meaning.error_class, fault->meaning.cause,
			 "no single rank is at fault: each of %" PRId64 " %s%s", count, story,
			 full_stop(story));
}

static int compare_seats(const void *left, const void *right, void *context)
{
	const struct hb_case *case_ = context;
	const struct hb_fault *a = *(const struct hb_fault *const *)left;
	const struct hb_fault *b = *(const struct hb_fault *const *)right;
	int64_t first = a->process == HB_NONE ? INT64_MAX : case_->standings[a->process].seat;
	int64_t second = b->process == HB_NONE ? INT64_MAX : case_->standings[b->process].seat;

	return first != second ? hb_compare(first, second) : (a > b) - (a < b);
}

static bool decide_among(struct hb_case *case_, fault_list *leaders)
{
	prefer_rare(case_, leaders);
	qsort_r(leaders->items, leaders->nr, sizeof(*leaders->items), compare_seats, case_);

	const struct hb_fault *first = leaders->items[0];
	int64_t nr_alike = count_alike(case_, first);
	bool is_of_process = first->meaning.bearing == HB_BEARING_FAULT;
	if (is_of_process && leaders->nr > 1 && is_widespread(case_, nr_alike))
		return decide_for_all(case_, first, nr_alike);

	bool are_all_alike = true;
	HB_EACH(fault, leaders) {
		blame(case_, *fault);
		are_all_alike &= are_alike(*fault, first);
	}

	const struct hb_triage *triage = case_->triage;
	const char *story = story_of(case_, first);
	struct hb_label who = are_all_alike || triage->culprits.nr == 0
				      ? hb_culprits_text(case_)
				      : hb_involved_title(triage->culprits.items);
	return hb_decide(
		case_, first->clue->sign == HB_SIGN_HUNG_TASK ? HB_OUTCOME_HUNG : HB_OUTCOME_FAILED,
		first->meaning.error_class, first->meaning.cause, "%s %s%s%s",
		triage->culprits.nr || is_of_process ? who.text : "a host", story, full_stop(story),
		triage->culprits.nr > 1 ? " The logs cannot tell which culprit was first." : "");
}

/* A few of one host's ranks left together, and no line tells of a rank that lived on. */
static bool is_isolated_tie(const struct hb_case *case_, const fault_list *leaders)
{
	size_t nr_ended = 0;

	HB_EACH(fault, leaders) {
		if ((*fault)->host != leaders->items[0]->host)
			return false;
	}
	HB_EACH_PROCESS(process, case_)
		nr_ended += case_->standings[process].is_named &&
			    (case_->standings[process].exit ||
			     hb_clue_of(case_, process, HB_SIGN_STOPPED));
	return leaders->nr > 1 && nr_ended == leaders->nr &&
	       hb_is_minority(leaders->nr, (size_t)case_->nr_ranks);
}

/* Python exits with 1 after a timeout too, which only the workers' own output would show. */
static bool may_have_only_waited(const struct hb_case *case_, const fault_list *leaders)
{
	HB_EACH(fault, leaders) {
		if ((*fault)->clue->sign != HB_SIGN_EXIT || (*fault)->clue->code != 1)
			return false;
	}
	HB_EACH(fault, &case_->faults) {
		if (fault->clue->sign != HB_SIGN_EXIT)
			return false;
	}
	return !case_->first[HB_SIGN_PEER_LOST] && !hb_first_timeout(case_) &&
	       !is_isolated_tie(case_, leaders);
}

static bool judge(struct hb_case *case_, bool is_weak)
{
	fault_list leaders = { 0 };

	find_leaders(case_, is_weak, &leaders);

	bool is_decided = leaders.nr > 0 && !may_have_only_waited(case_, &leaders) &&
			  decide_among(case_, &leaders);
	if (is_decided && case_->triage->culprits.nr > 0 &&
	    strcmp(case_->triage->cause, "exit") == 0)
		case_->triage->summary = hb_keep(
			case_,
			"%s No line says why, and a rank that only timed out exits this way too.",
			case_->triage->summary);
	free(leaders.items);
	return is_decided;
}

bool hb_judge_faults(struct hb_case *case_)
{
	return judge(case_, false);
}

/* Before a process group exists, or in an old PyTorch, a traceback carries no rank. */
bool hb_judge_weak_faults(struct hb_case *case_)
{
	const struct hb_fault *stray = NULL;

	HB_EACH(fault, &case_->faults) {
		if (!stray && fault->strength == HB_STRENGTH_WEAK &&
		    !case_->standings[fault->process].is_named)
			stray = fault;
	}
	if (stray && is_widespread(case_, stray->clue->count))
		return decide_for_all(case_, stray, stray->clue->count);

	bool is_decided =
		(!stray || stray->clue->sign != HB_SIGN_BAD_ARGUMENTS) && judge(case_, true);
	/* Beside ranks that timed out, a stray traceback is more likely one that was survived. */
	if (!stray || (!is_decided && !case_->has_unattributed_wait && hb_first_timeout(case_)))
		return is_decided;

	const char *story = story_of(case_, stray);
	struct hb_label who = hb_title_of(case_, stray->process);
	hb_cite(case_, HB_WEIGHT_PROOF, stray->meaning.cause, stray->clue,
		"%s %s; the line does not tell its rank.", who.text, stray->meaning.what);
	hb_advise_step(case_, stray->meaning.advice);
	if (is_decided && case_->triage->culprits.nr == 1 &&
	    strcmp(case_->triage->cause, "exit") == 0) {
		struct hb_involved *culprit = case_->triage->culprits.items;

		culprit->cause = stray->meaning.cause;
		culprit->traceback = stray->clue->traceback;
		return hb_decide(case_, HB_OUTCOME_FAILED, stray->meaning.error_class,
				 culprit->cause,
				 "%s alone exited with an error, so it is likely the one that %s%s",
				 hb_involved_title(culprit).text, story, full_stop(story));
	}
	return is_decided ||
	       hb_decide(case_, HB_OUTCOME_FAILED, stray->meaning.error_class, stray->meaning.cause,
			 "%s %s%s", who.text, story, full_stop(story));
}
