/* Adds to the verdict. */
#include "analyze/triage/case.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#define MAX_TEXT_BYTES 1500

HB_PRINTF(3, 0)
static const char *keep(struct hb_case *case_, bool is_sentence, const char *format, va_list args)
{
	char text[MAX_TEXT_BYTES];

	vsnprintf(text, sizeof(text), format, args);
	if (is_sentence)
		text[0] = (char)toupper((unsigned char)text[0]);

	const char *kept = hb_names_keep(&case_->triage->texts, text);
	if (!kept)
		case_->status = -ENOMEM;
	return kept ? kept : "";
}

const char *hb_keep(struct hb_case *case_, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = keep(case_, false, format, args);
	va_end(args);
	return text;
}

bool hb_decide(struct hb_case *case_, enum hb_outcome outcome, enum hb_error_class error_class,
	       const char *cause, const char *format, ...)
{
	va_list args;

	case_->triage->outcome = outcome;
	case_->triage->error_class = error_class;
	case_->triage->cause = cause;
	va_start(args, format);
	case_->triage->summary = keep(case_, true, format, args);
	va_end(args);
	return true;
}

void hb_point_at(struct hb_case *case_, enum hb_weight weight, const char *kind,
		 struct hb_place place, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = keep(case_, true, format, args);
	va_end(args);
	HB_CASE_PUSH(case_, &case_->triage->findings,
		     (struct hb_log_finding){ weight, kind, text, place, NULL });
}

void hb_cite(struct hb_case *case_, enum hb_weight weight, const char *kind,
	     const struct hb_clue *clue, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = keep(case_, true, format, args);
	va_end(args);
	HB_CASE_PUSH(case_, &case_->triage->findings,
		     (struct hb_log_finding){ weight, kind, text, clue->place, clue->quote });
}

void hb_advise_step(struct hb_case *case_, const char *step)
{
	if (!step)
		return;
	HB_EACH(known, &case_->triage->next_steps) {
		if (strcmp(*known, step) == 0)
			return;
	}
	HB_CASE_PUSH(case_, &case_->triage->next_steps, step);
}

void hb_blame_party(struct hb_case *case_, struct hb_involved party, const char *cause,
		    struct hb_place place, bool is_inferred)
{
	if (party.process != HB_NONE) {
		if (case_->standings[party.process].is_culprit)
			return;
		case_->standings[party.process].is_culprit = true;
	}
	party.cause = cause;
	party.place = place;
	party.is_inferred = is_inferred;
	HB_CASE_PUSH(case_, &case_->triage->culprits, party);
}

struct hb_label hb_culprits_text(struct hb_case *case_)
{
	const struct hb_triage *triage = case_->triage;
	hb_ranks ranks = { 0 };

	if (triage->culprits.nr <= 1)
		return triage->culprits.nr ? hb_involved_title(triage->culprits.items)
					   : hb_label_of("a process");
	HB_EACH(culprit, &triage->culprits) {
		if (culprit->rank != HB_UNKNOWN)
			HB_CASE_PUSH(case_, &ranks, culprit->rank);
	}

	struct hb_label text = ranks.nr == triage->culprits.nr
				       ? hb_label_of("each of %s", hb_ranks_text(&ranks).text)
				       : hb_label_of("%s, like %zu more,",
						     hb_involved_title(triage->culprits.items).text,
						     triage->culprits.nr - 1);
	free(ranks.items);
	return text;
}
