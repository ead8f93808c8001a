/* Sums up each process's clues, for the rules to look up. */
#include "analyze/triage/case.h"

static bool says_more(const struct hb_clue *a, const struct hb_clue *b)
{
	if (!a->traceback != !b->traceback)
		return a->traceback;
	if (a->is_uncaught != b->is_uncaught)
		return a->is_uncaught;
	return a->code != HB_UNKNOWN && b->code == HB_UNKNOWN;
}

const struct hb_clue *hb_clue_of(const struct hb_case *case_, uint32_t process, enum hb_sign sign)
{
	const struct hb_standing *standing = &case_->standings[process];
	const struct hb_clue *best = NULL;

	for (size_t i = 0; i < standing->nr_clues; i++) {
		const struct hb_clue *clue =
			&case_->evidence->clues.items[standing->first_clue + i];

		if (clue->sign == sign && (!best || says_more(clue, best)))
			best = clue;
	}
	return best;
}

static bool is_earlier(const struct hb_clue *a, const struct hb_clue *b)
{
	int64_t gap_ns = hb_stamp_gap_ns(a->time, b->time);

	if (gap_ns != HB_UNKNOWN && gap_ns != 0)
		return gap_ns > 0;
	return a->place.file == b->place.file && a->place.line < b->place.line;
}

bool hb_is_trouble(const struct hb_clue *clue)
{
	if (clue->sign == HB_SIGN_EXCEPTION || clue->sign == HB_SIGN_DEVICE_MEMORY)
		return clue->is_uncaught;
	return clue->sign == HB_SIGN_EXIT ? clue->code != 0
					  : hb_meaning_of(clue->sign)->bearing != HB_BEARING_NONE;
}

static void take_clue(struct hb_case *case_, const struct hb_clue *clue)
{
	struct hb_standing *standing = &case_->standings[clue->process];
	enum hb_bearing bearing = hb_meaning_of(clue->sign)->bearing;

	if (standing->nr_clues++ == 0)
		standing->first_clue = (size_t)(clue - case_->evidence->clues.items);
	if (!standing->is_present)
		return;
	if (!case_->first[clue->sign] || is_earlier(clue, case_->first[clue->sign]))
		case_->first[clue->sign] = clue;
	if (clue->sign == HB_SIGN_EXIT && clue->code != 0 &&
	    (!standing->exit || says_more(clue, standing->exit)))
		standing->exit = clue;
	/* A library's error wraps whatever went wrong, and says least. */
	if (bearing == HB_BEARING_WAIT &&
	    (!standing->wait || standing->wait->sign == HB_SIGN_LIBRARY_ERROR))
		standing->wait = clue;
	case_->has_unattributed_wait |= bearing == HB_BEARING_WAIT && !standing->is_named;
	case_->has_trouble |= hb_is_trouble(clue);
}

static int seat_processes(struct hb_case *case_)
{
	const struct hb_evidence *evidence = case_->evidence;
	bool has_ranks = false;
	bool has_one_agent = true;
	uint32_t scope = HB_NONE;

	HB_EACH_PROCESS(i, case_) {
		const struct hb_process *process = &evidence->processes.items[i];

		has_ranks |= process->rank != HB_UNKNOWN;
		if (process->local_rank != HB_UNKNOWN) {
			has_one_agent &= scope == HB_NONE || scope == process->scope;
			scope = process->scope;
		}
	}
	HB_EACH_PROCESS(i, case_) {
		const struct hb_process *process = &evidence->processes.items[i];
		int64_t seat = !has_ranks && has_one_agent ? process->local_rank : process->rank;

		case_->standings[i].seat = seat;
		if (seat == HB_UNKNOWN)
			continue;
		case_->nr_ranks = hb_max(case_->nr_ranks, seat + 1);
		HB_TRY(hb_map_put(&case_->process_by_seat, (uint64_t)seat, i));
	}
	HB_EACH(member, &evidence->members)
		case_->nr_ranks = hb_max(case_->nr_ranks, member->nr_ranks);
	return 0;
}

int hb_case_open(struct hb_case *case_)
{
	const struct hb_evidence *evidence = case_->evidence;

	case_->standings = calloc(evidence->processes.nr + 1, sizeof(*case_->standings));
	if (!case_->standings)
		return -ENOMEM;
	for (size_t i = 0; i < evidence->processes.nr; i++) {
		const struct hb_process *process = &evidence->processes.items[i];

		case_->standings[i].is_present = process->attempt == case_->attempt;
		case_->standings[i].is_named =
			!process->is_launcher &&
			(process->rank != HB_UNKNOWN || process->local_rank != HB_UNKNOWN ||
			 process->pid != HB_UNKNOWN);
	}
	HB_EACH(clue, &evidence->clues) {
		if (clue->process != HB_NONE)
			take_clue(case_, clue);
	}
	HB_EACH(lifetime, &evidence->lifetimes)
		case_->standings[lifetime->process].lifetime = lifetime;
	return seat_processes(case_);
}

void hb_case_close(struct hb_case *case_)
{
	free(case_->standings);
	free(case_->faults.items);
	hb_map_free(&case_->process_by_seat);
}

static const struct hb_clue *first_of(const struct hb_case *case_, const enum hb_sign signs[3])
{
	for (size_t i = 0; i < 3; i++) {
		if (case_->first[signs[i]])
			return case_->first[signs[i]];
	}
	return NULL;
}

const struct hb_clue *hb_outside_stop(const struct hb_case *case_)
{
	return first_of(case_, (enum hb_sign[]){ HB_SIGN_TIME_LIMIT, HB_SIGN_OUTSIDE_SIGNAL,
						 HB_SIGN_CANCELLED });
}

const struct hb_clue *hb_first_timeout(const struct hb_case *case_)
{
	return first_of(case_, (enum hb_sign[]){ HB_SIGN_TIMEOUT, HB_SIGN_REMOTE_TIMEOUT,
						 HB_SIGN_INIT_TIMEOUT });
}

static const char *traceback_of(const struct hb_case *case_, uint32_t process)
{
	const struct hb_standing *standing = &case_->standings[process];
	const struct hb_clue *best = NULL;

	for (size_t i = 0; i < standing->nr_clues; i++) {
		const struct hb_clue *clue =
			&case_->evidence->clues.items[standing->first_clue + i];

		if (clue->traceback && (!best || says_more(clue, best)))
			best = clue;
	}
	return best ? best->traceback : NULL;
}

struct hb_involved hb_involved_as(const struct hb_case *case_, uint32_t process)
{
	struct hb_involved party = { .process = process,
				     .rank = HB_UNKNOWN,
				     .local_rank = HB_UNKNOWN,
				     .pid = HB_UNKNOWN,
				     .exit_code = HB_UNKNOWN,
				     .signal = HB_UNKNOWN };

	if (process == HB_NONE)
		return party;

	const struct hb_process *own = &case_->evidence->processes.items[process];
	const struct hb_standing *standing = &case_->standings[process];
	party.rank = own->rank;
	party.local_rank = own->local_rank;
	party.pid = own->pid;
	party.host = own->host ? hb_evidence_text(case_->evidence, own->host) : NULL;
	party.traceback = traceback_of(case_, process);
	if (standing->exit)
		party.exit_code = standing->exit->code;
	if (party.exit_code != HB_UNKNOWN && party.exit_code < 0)
		party.signal = -party.exit_code;
	if (standing->lifetime && standing->lifetime->open.nr > 0)
		party.stopped_in =
			hb_evidence_text(case_->evidence, HB_LAST(&standing->lifetime->open)->name);
	return party;
}

struct hb_label hb_title_of(const struct hb_case *case_, uint32_t process)
{
	struct hb_involved party = hb_involved_as(case_, process);

	if (process != HB_NONE && case_->evidence->processes.items[process].is_launcher)
		return hb_label_of("the launcher");
	return hb_involved_title(&party);
}

struct hb_label hb_ranks_text(hb_ranks *ranks)
{
	HB_SORT(ranks, hb_compare_int64);
	return hb_ranks_label(ranks->items, ranks->nr);
}
