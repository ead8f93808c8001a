/* Where MindSpore's processes stopped, and what a missing "system exit" proves. */
#include "analyze/triage/case.h"

/* What a stop in a phase usually means. */
static const struct {
	const char *pattern;
	const char *meaning;
} stops[] = {
	{ "parse", "usually Python that graph mode cannot parse" },
	{ "symbol_resolve", "usually syntax that graph mode does not support" },
	{ "abstract_specialize", "usually a type or shape error, or unsupported syntax" },
	{ "type_inference", "usually a type or shape error, or unsupported syntax" },
	{ "validate", "usually an operator that cannot run in a graph" },
	{ "select kernel*", "usually an operator or type that the device lacks" },
	{ "* kernel", "while compiling operators" },
	{ "*memory*", "usually too little device memory" },
	{ "load input", "while feeding data" },
	{ "run *", "in a step: an operator failed, or it waited for a peer" },
	{ "launch graph", "in a step: an operator failed, or it waited for a peer" },
	{ "*", "while compiling" },
};

static struct hb_label phase_title(const struct hb_evidence *evidence, hb_name name, int64_t graph)
{
	const char *text = hb_evidence_text(evidence, name);

	return graph == HB_UNKNOWN ? hb_label_of("'%s'", text)
				   : hb_label_of("'%s' of graph %" PRId64, text, graph);
}

struct hb_label hb_lifetime_stop(const struct hb_evidence *evidence,
				 const struct hb_lifetime *lifetime)
{
	if (lifetime->open.nr == 0 && lifetime->exit_place.line)
		return hb_label_of("exited");
	if (lifetime->open.nr == 0 && !lifetime->last_ended)
		return hb_label_of("stopped before it compiled anything");
	if (lifetime->open.nr == 0)
		return hb_label_of("stopped after '%s', in no phase",
				   hb_evidence_text(evidence, lifetime->last_ended));

	const struct hb_phase_run *open = HB_LAST(&lifetime->open);
	size_t i = 0;
	while (!hb_matches_any((const char *[]){ stops[i].pattern, NULL },
			       hb_evidence_text(evidence, open->name)))
		i++;
	return hb_label_of("stopped in %s, %s", phase_title(evidence, open->name, open->graph).text,
			   stops[i].meaning);
}

int64_t hb_lifetime_span_ns(const struct hb_lifetime *lifetime)
{
	if (lifetime->init_ns == HB_UNKNOWN || lifetime->exit_ns < lifetime->init_ns)
		return HB_UNKNOWN;
	return lifetime->exit_ns - lifetime->init_ns;
}

int64_t hb_lifetime_busy_ns(const struct hb_lifetime *lifetime, bool in_steps)
{
	int64_t total_ns = 0;

	HB_EACH(phase, &lifetime->phases) {
		if (phase->total_ns == HB_UNKNOWN)
			return HB_UNKNOWN;
		if (phase->depth == 0 && phase->is_step == in_steps)
			total_ns = hb_min(total_ns + phase->total_ns, HB_MAX_TIME_NS);
	}
	return total_ns;
}

bool hb_is_working(const struct hb_case *case_, const struct hb_lifetime *lifetime)
{
	const struct hb_standing *standing = &case_->standings[lifetime->process];

	return standing->is_present && (lifetime->last_place.line || standing->seat != HB_UNKNOWN ||
					case_->evidence->lifetimes.nr == 1);
}

static struct hb_place last_place_of(const struct hb_lifetime *lifetime)
{
	if (lifetime->open.nr > 0)
		return HB_LAST(&lifetime->open)->place;
	return lifetime->last_place.line ? lifetime->last_place : lifetime->first_place;
}

void hb_cite_stops(struct hb_case *case_)
{
	const struct hb_triage *triage = case_->triage;

	for (size_t i = 0; i < triage->culprits.nr && i < 4; i++) {
		uint32_t process = triage->culprits.items[i].process;
		const struct hb_lifetime *lifetime =
			process == HB_NONE ? NULL : case_->standings[process].lifetime;

		if (lifetime && (lifetime->open.nr > 0 || !lifetime->exit_place.line))
			hb_point_at(case_, HB_WEIGHT_PROOF, "stopped_in", last_place_of(lifetime),
				    "%s %s%s.", hb_title_of(case_, process).text,
				    hb_lifetime_stop(case_->evidence, lifetime).text,
				    lifetime->exit_place.line ? ""
							      : "; it logged no 'system exit'");
	}
}

static bool is_compiling(const struct hb_evidence *evidence, const struct hb_lifetime *lifetime)
{
	return lifetime->open.nr > 0 &&
	       !hb_phase_is_step(hb_evidence_text(evidence, lifetime->open.items[0].name));
}

/* An exception still logs the exit, with the phase that it broke left open. */
static bool ended_badly(const struct hb_case *case_, const struct hb_lifetime *lifetime)
{
	return hb_is_working(case_, lifetime) && !case_->standings[lifetime->process].wait &&
	       (!lifetime->exit_place.line || is_compiling(case_->evidence, lifetime));
}

static bool is_unlike_the_rest(const struct hb_case *case_, const struct hb_lifetime *lifetime)
{
	return ended_badly(case_, lifetime) &&
	       (is_compiling(case_->evidence, lifetime) || lifetime->open.nr == 0);
}

static bool blame_lifetimes(struct hb_case *case_,
			    bool (*fits)(const struct hb_case *, const struct hb_lifetime *),
			    const char *cause)
{
	size_t nr_workers = 0;
	size_t nr_fitting = 0;

	HB_EACH(lifetime, &case_->evidence->lifetimes) {
		nr_workers += hb_is_working(case_, lifetime);
		nr_fitting += fits(case_, lifetime);
	}
	if (nr_fitting > 1 && nr_fitting * 2 > nr_workers)
		return false;
	HB_EACH(lifetime, &case_->evidence->lifetimes) {
		if (fits(case_, lifetime) && case_->standings[lifetime->process].is_named)
			hb_blame_party(case_, hb_involved_as(case_, lifetime->process), cause,
				       last_place_of(lifetime), true);
	}
	return case_->triage->culprits.nr > 0;
}

static bool exited_badly(const struct hb_case *case_, const struct hb_lifetime *lifetime)
{
	return ended_badly(case_, lifetime) && lifetime->exit_place.line;
}

bool hb_judge_missing_exits(struct hb_case *case_)
{
	const struct hb_lifetime *first = NULL;
	/* A launcher that kills its workers leaves them all without an exit. */
	bool were_killed = case_->first[HB_SIGN_STOPS_ALL] || case_->first[HB_SIGN_STOPPED];
	int64_t count = 0;

	HB_EACH(lifetime, &case_->evidence->lifetimes) {
		if (ended_badly(case_, lifetime) && count++ == 0)
			first = lifetime;
	}
	if (!first)
		return false;
	if (blame_lifetimes(case_, exited_badly, "compile_failed"))
		return hb_decide(case_, HB_OUTCOME_FAILED, HB_CLASS_USER, "compile_failed",
				 "%s exited in the middle of compiling.",
				 hb_culprits_text(case_).text);
	if (!were_killed && blame_lifetimes(case_, ended_badly, "no_exit"))
		return hb_decide(
			case_, HB_OUTCOME_FAILED, HB_CLASS_UNKNOWN, "no_exit",
			"%s logged no 'system exit', so it died abnormally, unless it still runs.",
			hb_culprits_text(case_).text);
	if (count > 2 && blame_lifetimes(case_, is_unlike_the_rest, "stalled"))
		return hb_decide(case_, were_killed ? HB_OUTCOME_FAILED : HB_OUTCOME_HUNG,
				 HB_CLASS_UNKNOWN, "stalled",
				 "%s never reached the step that the other workers stopped in.",
				 hb_culprits_text(case_).text);
	if (case_->has_trouble)
		return false;
	hb_point_at(case_, HB_WEIGHT_PROOF, "stopped_in", last_place_of(first), "%s %s.",
		    hb_title_of(case_, first->process).text,
		    hb_lifetime_stop(case_->evidence, first).text);
	hb_advise_step(case_, "Give the launcher's output too.");
	if (count == 1)
		return hb_decide(case_, HB_OUTCOME_FAILED, HB_CLASS_UNKNOWN, "no_exit",
				 "the process %s.", hb_lifetime_stop(case_->evidence, first).text);
	return hb_decide(case_, HB_OUTCOME_FAILED, HB_CLASS_UNKNOWN, "no_exit",
			 "no single rank is at fault: %" PRId64
			 " processes did not end cleanly, or still run.",
			 count);
}
