/* The MindSpore process that took longest, if it stands clear, and the phase that made it so. */
#include "analyze/triage/case.h"

/* Ranks start and end some seconds apart in any job. */
#define CLEAR_GAP_NS (30 * HB_NS_PER_S)

struct timed {
	int64_t ns;
	const struct hb_lifetime *lifetime;
};
typedef HB_VEC(struct timed) timed_list;

/*
 * The index at which the slow ones begin, or 0. They are at most half, and the gap below them is
 * wider than all the rest are spread.
 */
static size_t find_slow(timed_list *list)
{
	HB_SORT(list, hb_compare_int64);
	for (size_t i = (list->nr + 1) / 2; i > 0 && i < list->nr; i++) {
		int64_t gap_ns = list->items[i].ns - list->items[i - 1].ns;

		/* A tenth of the rest may be early, as when one rank skips saving a checkpoint. */
		if (gap_ns >= CLEAR_GAP_NS &&
		    gap_ns > list->items[i - 1].ns - list->items[i / 10].ns)
			return i;
	}
	return 0;
}

static int64_t time_in(const struct hb_lifetime *lifetime, hb_name name)
{
	int64_t total_ns = 0;

	HB_EACH(phase, &lifetime->phases) {
		if (phase->name == name && phase->total_ns != HB_UNKNOWN)
			total_ns = hb_min(total_ns + phase->total_ns, HB_MAX_TIME_NS);
	}
	return total_ns;
}

/* Of phases that lost about as much, the innermost says most. */
static const struct hb_status_phase *worst_phase(const struct hb_lifetime *slow,
						 const struct hb_lifetime *usual)
{
	const struct hb_status_phase *worst = NULL;
	int64_t most_ns = 0;

	HB_EACH(phase, &slow->phases)
		most_ns = hb_max(most_ns, time_in(slow, phase->name) - time_in(usual, phase->name));
	HB_EACH(phase, &slow->phases) {
		int64_t lost_ns = time_in(slow, phase->name) - time_in(usual, phase->name);

		if (lost_ns > 0 && lost_ns >= most_ns - most_ns / 10 &&
		    (!worst || phase->depth > worst->depth))
			worst = phase;
	}
	return worst;
}

static const char *explain_slowness(struct hb_case *case_, const struct timed *slow,
				    const struct timed *usual)
{
	const struct hb_status_phase *phase = worst_phase(slow->lifetime, usual->lifetime);
	const struct hb_clue *cache =
		hb_clue_of(case_, usual->lifetime->process, HB_SIGN_CACHE_LOADED);
	int64_t own_ns = phase ? time_in(slow->lifetime, phase->name) : 0;
	int64_t usual_ns = phase ? time_in(usual->lifetime, phase->name) : 0;
	int64_t in_phases_ns = hb_lifetime_busy_ns(slow->lifetime, false) -
			       hb_lifetime_busy_ns(usual->lifetime, false) +
			       hb_max(hb_lifetime_busy_ns(slow->lifetime, true) -
					      hb_lifetime_busy_ns(usual->lifetime, true),
				      0);

	if (!phase || in_phases_ns < (slow->ns - usual->ns) / 2) {
		hb_advise_step(case_, "Look at what it does between steps, such as loading data or "
				      "saving a checkpoint.");
		return "Most of the difference lies outside the logged phases.";
	}

	const char *name = hb_evidence_text(case_->evidence, phase->name);
	hb_point_at(case_, HB_WEIGHT_PROOF, "slow_phase", phase->place,
		    "it spent %s in '%s', against %s.", hb_duration(own_ns).text, name,
		    hb_duration(usual_ns).text);
	if (!phase->is_step && cache &&
	    !hb_clue_of(case_, slow->lifetime->process, HB_SIGN_CACHE_LOADED)) {
		hb_cite(case_, HB_WEIGHT_PROOF, "no_compile_cache", cache,
			"%s loaded a compile cache; the culprit did not.",
			hb_title_of(case_, usual->lifetime->process).text);
		hb_advise_step(
			case_,
			"Check MS_COMPILER_CACHE_ENABLE and MS_COMPILER_CACHE_PATH on that host.");
		return hb_keep(
			case_,
			"It compiled without the cache that others loaded, and lost most in '%s'.",
			name);
	}
	hb_advise_step(
		case_,
		phase->is_step
			? "Profile that rank, and give the profile to 'hbtrace advise'."
			: "Compiling runs on the host: look for other load there with 'hbtrace "
			  "record', or use the compile cache.");
	return hb_keep(case_, "It lost most in '%s'.", name);
}

static bool judge_times(struct hb_case *case_, bool is_span)
{
	timed_list list = { 0 };

	HB_EACH(lifetime, &case_->evidence->lifetimes) {
		int64_t busy_ns = hb_lifetime_busy_ns(lifetime, false);
		int64_t ns = is_span ? hb_lifetime_span_ns(lifetime) : busy_ns;

		if (hb_is_working(case_, lifetime) && ns != HB_UNKNOWN && busy_ns != HB_UNKNOWN)
			HB_CASE_PUSH(case_, &list, (struct timed){ ns, lifetime });
	}

	size_t first_slow = find_slow(&list);
	for (size_t i = list.nr; first_slow > 0 && i-- > first_slow;) {
		const struct hb_lifetime *lifetime = list.items[i].lifetime;

		hb_blame_party(case_, hb_involved_as(case_, lifetime->process), "slow",
			       lifetime->exit_place.line ? lifetime->exit_place
							 : lifetime->last_place,
			       false);
	}
	if (first_slow > 0 && case_->status == 0) {
		const struct timed *slow = HB_LAST(&list);
		const struct timed *usual = &list.items[first_slow / 2];
		const char *measure = is_span ? "from init to exit" : "to compile";

		hb_point_at(case_, HB_WEIGHT_PROOF, "slow", case_->triage->culprits.items[0].place,
			    "%s took %s %s; the median of the rest is %s.",
			    hb_title_of(case_, slow->lifetime->process).text,
			    hb_duration(slow->ns).text, measure, hb_duration(usual->ns).text);
		hb_decide(case_, HB_OUTCOME_SLOW, HB_CLASS_UNKNOWN, "slow",
			  "%s took %s longer %s than the rest. %s", hb_culprits_text(case_).text,
			  hb_duration(list.items[first_slow].ns - usual->ns).text, measure,
			  explain_slowness(case_, slow, usual));
	}
	free(list.items);
	return first_slow > 0;
}

/* Ranks that wait for each other all have the same span; then the time to compile tells. */
bool hb_judge_slow(struct hb_case *case_)
{
	return judge_times(case_, true) || judge_times(case_, false);
}
