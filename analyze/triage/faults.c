/* Finds each process's own fault, as opposed to what befell it when another failed. */
#include "analyze/triage/case.h"

/* An agent stamps a death when it notices it, up to one polling interval late. */
#define NOTICE_DELAY_NS (30 * HB_NS_PER_S)
/* An exception's message can run on for some lines before it names the real trouble. */
#define MESSAGE_LINES 12
/* A process that printed more than this after a traceback has survived it. */
#define LAST_WORDS_LINES 100
/* A shell reports death by signal N as status 128 + N. */
#define SHELL_SIGNAL_BASE 128

static const struct hb_clue *clues_of(const struct hb_case *case_, uint32_t process)
{
	return case_->evidence->clues.items + case_->standings[process].first_clue;
}

static bool is_after(struct hb_place a, struct hb_place b)
{
	return a.file == b.file && a.line > b.line;
}

static bool explains(const struct hb_clue *wait, const struct hb_clue *fault)
{
	if (is_after(fault->place, wait->place) ||
	    hb_stamp_precedes(wait->time, fault->time, HB_NS_PER_S))
		return true;
	if (fault->sign != HB_SIGN_EXCEPTION)
		return false;
	if (!fault->is_uncaught)
		return is_after(wait->place, fault->place);
	return hb_starts_with(fault->quote, "RuntimeError") &&
	       is_after(wait->place, fault->place) &&
	       wait->place.line - fault->place.line <= MESSAGE_LINES;
}

/* Whether the process had given up on a peer by then. A device's timeout reads as an exception. */
static bool follows_wait(const struct hb_case *case_, uint32_t process, enum hb_sign sign)
{
	const struct hb_clue *clues = clues_of(case_, process);
	const struct hb_clue *end = clues + case_->standings[process].nr_clues;
	const struct hb_clue *best = hb_clue_of(case_, process, sign);

	if (!case_->standings[process].is_named)
		return false;
	for (const struct hb_clue *wait = clues; wait < end; wait++) {
		if (hb_meaning_of(wait->sign)->bearing != HB_BEARING_WAIT ||
		    wait->sign == HB_SIGN_LIBRARY_ERROR)
			continue;
		if (wait->sign == HB_SIGN_REMOTE_TIMEOUT && sign == HB_SIGN_EXCEPTION)
			return true;
		for (const struct hb_clue *copy = clues; copy < end; copy++) {
			if (copy->sign == sign && copy->is_uncaught == best->is_uncaught &&
			    explains(wait, copy))
				return true;
		}
	}
	return false;
}

static bool went_on(const struct hb_case *case_, const struct hb_clue *exception)
{
	const struct hb_standing *standing = &case_->standings[exception->process];
	int64_t nr_lines = case_->evidence->files.items[exception->place.file].nr_lines;

	if (hb_clue_of(case_, exception->process, HB_SIGN_FINISHED) ||
	    case_->first[HB_SIGN_JOB_FINISHED])
		return true;
	if (standing->lifetime)
		return is_after(standing->lifetime->last_place, exception->place);
	HB_EACH(member, &case_->evidence->members) {
		const struct hb_logged_call *last = hb_member_call(member, member->nr_calls);

		if (member->process == exception->process && last &&
		    is_after((struct hb_place){ member->place.file, last->line }, exception->place))
			return true;
	}
	/* A launcher's own report, and the other ranks' tracebacks, can follow it in one file. */
	return nr_lines - exception->place.line > LAST_WORDS_LINES &&
	       (!case_->has_trouble || hb_outside_stop(case_));
}

/* The earliest that its own clues give, on each of the two clocks. */
static void set_times(const struct hb_case *case_, struct hb_fault *fault)
{
	const struct hb_clue *clues = clues_of(case_, fault->process);

	for (size_t i = 0; i < case_->standings[fault->process].nr_clues; i++) {
		struct hb_stamp time = clues[i].time;
		struct hb_stamp *known =
			hb_stamp_is_local(time) ? &fault->local_time : &fault->epoch_time;

		if (!time.kind ||
		    (clues[i].sign != fault->clue->sign && clues[i].sign != HB_SIGN_EXIT))
			continue;
		if (fault->strength == HB_STRENGTH_SIGNAL)
			time.ns -= NOTICE_DELAY_NS;
		if (!known->kind || hb_stamp_precedes(time, *known, 0))
			*known = time;
	}
}

static void add_fault(struct hb_case *case_, const struct hb_clue *clue, enum hb_strength strength,
		      struct hb_meaning meaning)
{
	struct hb_fault fault = {
		.strength = strength,
		.process = clue->process,
		.host = clue->sign == HB_SIGN_HOST_LOST
				? clue->name
				: case_->evidence->processes.items[clue->process].host,
		.meaning = meaning,
		.clue = clue,
	};

	set_times(case_, &fault);
	HB_CASE_PUSH(case_, &case_->faults, fault);
}

/* Whether the job had been stopped from outside before the process first printed this. */
static bool follows_outside_stop(const struct hb_case *case_, const struct hb_clue *clue)
{
	const struct hb_clue *stop = hb_outside_stop(case_);
	const struct hb_clue *clues = clues_of(case_, clue->process);

	if (!stop || case_->first[HB_SIGN_ROOT_CAUSE])
		return false;
	for (size_t i = 0; i < case_->standings[clue->process].nr_clues; i++) {
		if (clues[i].sign == clue->sign && !is_after(clues[i].place, stop->place))
			return false;
	}
	return true;
}

static bool take_exception(struct hb_case *case_, const struct hb_clue *clue)
{
	const struct hb_standing *standing = &case_->standings[clue->process];
	const struct hb_clue *stop = hb_clue_of(case_, clue->process, HB_SIGN_STOPPED);
	bool is_fatal = clue->is_uncaught || (standing->exit && standing->exit->code > 0);

	if (!is_fatal && (went_on(case_, clue) || (standing->exit && !stop))) {
		if (!case_->has_survivor)
			hb_cite(case_, HB_WEIGHT_NOTE, "survived_exception", clue,
				"%s printed a traceback, but went on.",
				hb_title_of(case_, clue->process).text);
		case_->has_survivor = true;
		return false;
	}

	/* Being stopped can raise exceptions too. */
	bool is_sure = is_fatal && standing->is_named &&
		       !(stop && is_after(clue->place, stop->place)) &&
		       !follows_outside_stop(case_, clue);
	add_fault(case_, clue, is_sure ? HB_STRENGTH_STATED : HB_STRENGTH_WEAK,
		  *hb_meaning_of(clue->sign));
	return true;
}

/* The signs that say more come first, and a bare exception last. */
static bool take_stated(struct hb_case *case_, uint32_t process)
{
	static const enum hb_sign signs[] = {
		HB_SIGN_NIC_ERROR,     HB_SIGN_RDMA_DENIED,   HB_SIGN_SHM_FULL,
		HB_SIGN_HOST_LOST,     HB_SIGN_PORT_IN_USE,   HB_SIGN_SHARED_DEVICE,
		HB_SIGN_BAD_ARGUMENTS, HB_SIGN_DEVICE_MEMORY, HB_SIGN_DEVICE_ERROR,
		HB_SIGN_CRASH,	       HB_SIGN_EXCEPTION,
	};

	for (size_t i = 0; i < HB_COUNT(signs); i++) {
		const struct hb_clue *clue = hb_clue_of(case_, process, signs[i]);
		const struct hb_meaning *meaning = hb_meaning_of(signs[i]);
		bool is_sure = case_->standings[process].is_named ||
			       meaning->bearing == HB_BEARING_HOST_FAULT;

		if (!clue || (meaning->bearing == HB_BEARING_FAULT &&
			      follows_wait(case_, process, signs[i])))
			continue;
		if (signs[i] == HB_SIGN_EXCEPTION)
			return take_exception(case_, clue);
		/* Programs catch this one, and try a smaller batch. */
		if (signs[i] == HB_SIGN_DEVICE_MEMORY && !clue->is_uncaught &&
		    !(case_->standings[process].exit && case_->standings[process].exit->code > 0))
			return take_exception(case_, clue);
		add_fault(case_, clue, is_sure ? HB_STRENGTH_STATED : HB_STRENGTH_WEAK, *meaning);
		return true;
	}
	return false;
}

static int64_t signal_of(int64_t code)
{
	if (code == HB_UNKNOWN ||
	    (code >= 0 && (code <= SHELL_SIGNAL_BASE || code > SHELL_SIGNAL_BASE + 31)))
		return 0;
	return code < 0 ? -code : code - SHELL_SIGNAL_BASE;
}

static void take_exit(struct hb_case *case_, uint32_t process)
{
	const struct hb_standing *standing = &case_->standings[process];
	int64_t signal = signal_of(standing->exit->code);
	bool is_first = hb_clue_of(case_, process, HB_SIGN_ROOT_CAUSE);
	bool is_sent = signal == HB_SIGKILL || signal == HB_SIGTERM;

	/* A watchdog aborts a rank that waited; a launcher or a scheduler ends the rest. */
	if (standing->wait || (is_sent && hb_clue_of(case_, process, HB_SIGN_STOPPED)) ||
	    hb_clue_of(case_, process, HB_SIGN_INTERRUPTED) ||
	    (signal == HB_SIGTERM && (!is_first || hb_outside_stop(case_))) ||
	    (is_sent && hb_outside_stop(case_) && !is_first))
		return;

	bool is_sure = signal && signal != HB_SIGABRT && signal != HB_SIGTERM &&
		       !hb_clue_of(case_, process, HB_SIGN_STOPPED);
	add_fault(case_, standing->exit, is_sure ? HB_STRENGTH_SIGNAL : HB_STRENGTH_WEAK,
		  hb_meaning_of_exit(case_, signal ? -signal : standing->exit->code));
}

void hb_gather_faults(struct hb_case *case_)
{
	HB_EACH_PROCESS(process, case_) {
		const struct hb_standing *standing = &case_->standings[process];
		bool has_crashed = standing->exit && signal_of(standing->exit->code) &&
				   hb_clue_of(case_, process, HB_SIGN_CRASH);

		if ((has_crashed || !take_stated(case_, process)) && standing->exit &&
		    standing->is_named)
			take_exit(case_, process);
	}
}
