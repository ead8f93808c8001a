#include "analyze/ranks/align.h"

#include <math.h>

/* Ends lie within 10 us on one host. A ring over many hosts spreads them by a share of its time. */
#define TIGHT_NS (40 * HB_NS_PER_US)
#define TIGHT_DIVISOR 50
#define LOOSE_NS (500 * HB_NS_PER_US)
#define LOOSE_DIVISOR 4
/* Two clocks differ by less than 200 ppm. */
#define DRIFT_DIVISOR 5000

/* A fit as good as this needs no second opinion. */
#define CERTAIN_NS (10 * HB_NS_PER_US)
/* Fewer gaps than this can fit by chance. */
#define FEWEST_GAPS 3
#define GOOD_START_GAPS 10
#define NR_PROBES 24

struct pairing {
	struct hb_call_list a;
	struct hb_call_list b;
	bool is_wary;
	bool is_strict;
};

/* Call i of the first list is call i + shift of the second. */
struct fit {
	int64_t shift;
	int64_t nr_gaps;
	int64_t error_ns; /* the mean */
	bool holds;
};

static int64_t end_at(struct hb_call_list list, size_t at)
{
	return hb_call_at(list, at)->end_ns;
}

static bool are_alike(const struct pairing *pairing, size_t i, size_t j)
{
	const struct hb_call_kind *a = hb_kind_at(pairing->a, i);
	const struct hb_call_kind *b = hb_kind_at(pairing->b, j);

	if (hb_is_point_to_point(a->pattern))
		return hb_is_point_to_point(b->pattern);
	return a->pattern == b->pattern &&
	       (a->pattern != HB_PATTERN_ALL_REDUCE || a->bytes == b->bytes ||
		a->bytes == HB_UNKNOWN || b->bytes == HB_UNKNOWN);
}

static int64_t shorter_ns(const struct pairing *pairing, size_t i, size_t j)
{
	return hb_min(hb_call_at(pairing->a, i)->duration_ns,
		      hb_call_at(pairing->b, j)->duration_ns);
}

static int64_t tolerance_ns(const struct pairing *pairing, size_t i, size_t j, int64_t elapsed_ns)
{
	int64_t length_ns = shorter_ns(pairing, i, j);

	/* Two groups that wait for the same rank have long calls, whose ends are still far apart.
	 */
	if (pairing->is_wary)
		length_ns = hb_min(length_ns, 2 * HB_NS_PER_MS);
	return (pairing->is_strict ? TIGHT_NS + length_ns / TIGHT_DIVISOR
				   : LOOSE_NS + length_ns / LOOSE_DIVISOR) +
	       llabs(elapsed_ns) / DRIFT_DIVISOR;
}

/* Gives up once the mean error must exceed @worst_ns, which is LOOSE_NS only for the guess. */
static struct fit try_shift(const struct pairing *pairing, int64_t shift, int64_t worst_ns,
			    int64_t *budget)
{
	int64_t first = hb_max(0, -shift);
	int64_t end = hb_min((int64_t)pairing->a.nr, (int64_t)pairing->b.nr - shift);
	struct fit fit = { shift, end - first - 1, 0, false };
	bool is_guess = worst_ns == LOOSE_NS;
	int64_t nr_wrong = 0;

	if (fit.nr_gaps < 0)
		return fit;
	for (size_t i = (size_t)first + 1, j = i + (size_t)shift; (int64_t)i < end; i++, j++) {
		int64_t gap_ns = end_at(pairing->a, i) - end_at(pairing->a, i - 1);
		int64_t error_ns =
			llabs(end_at(pairing->b, j) - end_at(pairing->b, j - 1) - gap_ns);
		int64_t most_ns = hb_max(tolerance_ns(pairing, i, j, gap_ns),
					 tolerance_ns(pairing, i - 1, j - 1, gap_ns));
		bool is_wrong = error_ns > most_ns || !are_alike(pairing, i, j);

		nr_wrong += is_wrong;
		fit.error_ns += is_wrong ? LOOSE_NS
					 : hb_min(hb_max(error_ns - gap_ns / DRIFT_DIVISOR / 2, 0),
						  LOOSE_NS);
		--*budget;
		/* A dropped call puts all after it out of step, so for a guess a good start is
		 * enough. */
		if (is_wrong && nr_wrong == 1 && is_guess && !pairing->is_wary &&
		    (int64_t)i - first > GOOD_START_GAPS) {
			fit.nr_gaps = (int64_t)i - first;
			break;
		}
		/* Two groups that work in step differ in only a few gaps. */
		int64_t most_wrong =
			pairing->is_wary ? fit.nr_gaps / 100
					 : hb_min(fit.nr_gaps, (int64_t)i - first + NR_PROBES) / 3;
		if (nr_wrong > most_wrong || fit.error_ns > worst_ns * fit.nr_gaps)
			return fit;
	}
	fit.error_ns /= hb_max(fit.nr_gaps, 1);
	fit.holds = fit.nr_gaps > 0 || are_alike(pairing, (size_t)first, (size_t)(first + shift));
	return fit;
}

static size_t seek_step(struct hb_call_list list, int64_t step)
{
	size_t at = 0;

	while (at < list.nr && hb_call_at(list, at)->step < step)
		at++;
	return at;
}

/* By the first step that both have, or else by their first calls. */
static bool guess_shift(const struct pairing *pairing, int64_t *shift)
{
	size_t i = seek_step(pairing->a, 0);
	size_t j = seek_step(pairing->b, 0);

	*shift = 0;
	if (i == pairing->a.nr || j == pairing->b.nr)
		return true;

	int64_t step = hb_max(hb_call_at(pairing->a, i)->step, hb_call_at(pairing->b, j)->step);
	i = seek_step(pairing->a, step);
	j = seek_step(pairing->b, step);
	*shift = (int64_t)j - (int64_t)i;
	return i < pairing->a.nr && j < pairing->b.nr;
}

/* Profilers that were started by hand number the same step differently, so the guess is checked. */
static struct fit find_shift(const struct pairing *pairing, int64_t *budget)
{
	struct fit best = { 0 };
	int64_t shift;

	if (guess_shift(pairing, &shift))
		best = try_shift(pairing, shift, LOOSE_NS, budget);
	if (best.holds && best.error_ns <= CERTAIN_NS)
		return best;

	/* Among so many tries, a loose fit means nothing. */
	int64_t bar_ns = best.holds ? best.error_ns / 3 : 4 * TIGHT_NS;
	int64_t nr_shorter = hb_min((int64_t)pairing->a.nr, (int64_t)pairing->b.nr);
	int64_t fewest_gaps = hb_max(FEWEST_GAPS, nr_shorter / (pairing->is_wary ? 2 : 4));

	if (pairing->is_wary)
		bar_ns = hb_min(bar_ns, CERTAIN_NS / 2);
	for (int64_t i = 0;
	     *budget > 0 && i < 2 * hb_max((int64_t)pairing->a.nr, (int64_t)pairing->b.nr); i++) {
		struct fit fit = try_shift(pairing, i % 2 ? -(i + 1) / 2 : i / 2, bar_ns, budget);

		if (fit.holds && fit.nr_gaps >= fewest_gaps && fit.error_ns < bar_ns) {
			best = fit;
			bar_ns = fit.error_ns * 2 / 3;
		}
	}
	return best;
}

static int64_t distance_ns(const struct pairing *pairing, size_t i, size_t j, int64_t clock_ns)
{
	return llabs(end_at(pairing->a, i) - end_at(pairing->b, j) - clock_ns);
}

static bool is_nearest(const struct pairing *pairing, size_t i, size_t j, int64_t clock_ns)
{
	int64_t own_ns = distance_ns(pairing, i, j, clock_ns);

	return (i + 1 == pairing->a.nr || distance_ns(pairing, i + 1, j, clock_ns) >= own_ns) &&
	       (j + 1 == pairing->b.nr || distance_ns(pairing, i, j + 1, clock_ns) >= own_ns);
}

static int64_t overlap_ns(const struct pairing *pairing, size_t i, size_t j, int64_t clock_ns)
{
	const struct hb_call *a = hb_call_at(pairing->a, i);
	const struct hb_call *b = hb_call_at(pairing->b, j);
	struct hb_range both = hb_range_clip(
		(struct hb_range){ a->end_ns - a->duration_ns, a->end_ns },
		(struct hb_range){ b->end_ns + clock_ns - b->duration_ns, b->end_ns + clock_ns });

	return hb_range_ns(both);
}

/* Follows the drift of the clocks. @since_ns is when @clock_ns held, by the first list. */
static void pair_up(const struct pairing *pairing, bool is_in_order, int64_t clock_ns,
		    int64_t since_ns, struct hb_alignment *out)
{
	out->clock_ns = clock_ns;
	for (size_t i = 0, j = 0; i < pairing->a.nr && j < pairing->b.nr;) {
		const struct hb_call *a = hb_call_at(pairing->a, i);
		const struct hb_call *b = hb_call_at(pairing->b, j);
		bool is_close = distance_ns(pairing, i, j, clock_ns) <=
					tolerance_ns(pairing, i, j, a->end_ns - since_ns) &&
				is_nearest(pairing, i, j, clock_ns);

		if (!are_alike(pairing, i, j) ||
		    !(is_close || (is_in_order && overlap_ns(pairing, i, j, clock_ns) >
							  shorter_ns(pairing, i, j) / 2))) {
			*(a->end_ns < b->end_ns + clock_ns ? &i : &j) += 1;
			continue;
		}
		if (is_close) {
			clock_ns += (a->end_ns - b->end_ns - clock_ns) / 2;
			since_ns = a->end_ns;
		}
		if (a->step != HB_UNKNOWN && b->step != HB_UNKNOWN &&
		    (out->nr_paired == 0 || 2 * j <= pairing->b.nr))
			out->step_shift = a->step - b->step;
		out->partners[j++] = (uint32_t)i++;
		out->nr_paired++;
	}
}

static void clear(struct hb_alignment *alignment, size_t nr)
{
	*alignment = (struct hb_alignment){ .partners = alignment->partners };
	for (size_t j = 0; j < nr; j++)
		alignment->partners[j] = HB_NONE;
}

/* Members of one host share its clock, so calls that do not end together there are not one. */
static bool defies_host_clock(const struct hb_member *a, const struct hb_member *b,
			      int64_t clock_ns)
{
	return a->host && b->host && a->origin_wall_ns != HB_UNKNOWN &&
	       b->origin_wall_ns != HB_UNKNOWN && strcmp(a->host, b->host) == 0 &&
	       fabs((double)(b->origin_wall_ns - a->origin_wall_ns) - (double)clock_ns) > LOOSE_NS;
}

/* The median of what the first few pairs of @fit say. Sets *@since_ns to their time. */
static int64_t first_clock_ns(const struct pairing *pairing, struct fit fit, int64_t *since_ns)
{
	size_t first = (size_t)hb_max(0, -fit.shift);
	int64_t clocks_ns[5];
	size_t nr = (size_t)hb_min(fit.nr_gaps + 1, HB_COUNT(clocks_ns));

	for (size_t i = 0; i < nr; i++)
		clocks_ns[i] = end_at(pairing->a, first + i) -
			       end_at(pairing->b, first + i + (size_t)fit.shift);
	qsort(clocks_ns, nr, sizeof(*clocks_ns), hb_compare_int64);
	*since_ns = end_at(pairing->a, first + nr / 2);
	return clocks_ns[nr / 2];
}

/*
 * Over sockets, or on a shared device, ends lie milliseconds apart. The calls still run at the same
 * time, which those of two different runs soon cease to do.
 */
static struct fit fit_by_overlap(const struct pairing *pairing)
{
	struct fit fit = { 0 };
	int64_t nr_together = 0;
	int64_t since_ns;

	if (!guess_shift(pairing, &fit.shift))
		return fit;

	int64_t first = hb_max(0, -fit.shift);
	int64_t end = hb_min((int64_t)pairing->a.nr, (int64_t)pairing->b.nr - fit.shift);
	fit.nr_gaps = end - first - 1;

	int64_t clock_ns = first_clock_ns(pairing, fit, &since_ns);
	for (size_t i = (size_t)first, j = i + (size_t)fit.shift; (int64_t)i < end; i++, j++)
		nr_together += are_alike(pairing, i, j) && overlap_ns(pairing, i, j, clock_ns) > 0;
	fit.holds = nr_together > fit.nr_gaps - fit.nr_gaps / 5;
	return fit;
}

static void pair_by_order(const struct pairing *pairing, int64_t shift, int64_t clock_ns,
			  struct hb_alignment *out)
{
	out->clock_ns = clock_ns;
	for (size_t i = (size_t)hb_max(0, -shift), j = i + (size_t)shift;
	     i < pairing->a.nr && j < pairing->b.nr; i++, j++) {
		if (!are_alike(pairing, i, j))
			continue;
		out->partners[j] = (uint32_t)i;
		out->nr_paired++;
	}
}

/* Whether both have the same calls in the same steps, so that none can have been dropped. */
static bool agree_throughout(const struct pairing *pairing, int64_t shift)
{
	for (size_t i = (size_t)hb_max(0, -shift), j = i + (size_t)shift;
	     i < pairing->a.nr && j < pairing->b.nr; i++, j++) {
		int64_t step = hb_call_at(pairing->a, i)->step;

		if (step != hb_call_at(pairing->b, j)->step || !are_alike(pairing, i, j) ||
		    (step == HB_UNKNOWN && pairing->a.nr != pairing->b.nr))
			return false;
	}
	return true;
}

void hb_align_in_order(const struct hb_aligner *aligner, struct hb_call_list a,
		       struct hb_call_list b, struct hb_alignment *out)
{
	const struct pairing pairing = { a, b, aligner->is_wary, aligner->is_strict };
	struct fit fit = find_shift(&pairing, aligner->budget);
	int64_t since_ns;

	out->nr_paired = 0;
	if (!fit.holds && !aligner->is_wary)
		fit = fit_by_overlap(&pairing);
	if (!fit.holds)
		return;

	int64_t clock_ns = first_clock_ns(&pairing, fit, &since_ns);
	if (aligner->is_wary && defies_host_clock(a.member, b.member, clock_ns))
		return;
	clear(out, b.nr);
	if (agree_throughout(&pairing, fit.shift))
		pair_by_order(&pairing, fit.shift, clock_ns, out);
	else
		pair_up(&pairing, true, clock_ns, since_ns, out);
}

/* How many of the calls of the first list from @i on end with one of the second from @j on. */
static int count_hits(const struct pairing *pairing, size_t i, size_t j, int64_t *error_ns)
{
	const int64_t clock_ns = end_at(pairing->a, i) - end_at(pairing->b, j);
	const size_t first = i;
	int nr_hits = 0;

	*error_ns = 0;
	while (i < pairing->a.nr && i < first + NR_PROBES && j < pairing->b.nr) {
		int64_t apart_ns = distance_ns(pairing, i, j, clock_ns);

		if (apart_ns <= tolerance_ns(pairing, i, j,
					     end_at(pairing->a, i) - end_at(pairing->a, first))) {
			nr_hits++;
			*error_ns += apart_ns;
			i++;
			j++;
		} else {
			*(end_at(pairing->a, i) < end_at(pairing->b, j) + clock_ns ? &i : &j) += 1;
		}
	}
	return nr_hits;
}

/* Returns the offset with the most hits, or HB_UNKNOWN. */
static int64_t vote(const struct pairing *pairing, size_t first, bool in_same_step, int64_t *budget)
{
	const struct hb_call_list a = pairing->a;
	const struct hb_call_list b = pairing->b;
	int best_hits = (int)hb_max(FEWEST_GAPS, hb_min((int64_t)a.nr, NR_PROBES) / 4);
	int64_t best_error_ns = 0;
	int64_t clock_ns = HB_UNKNOWN;

	for (size_t i = first; i < a.nr && i < first + NR_PROBES / 3; i++) {
		for (size_t j = 0; j<b.nr && * budget> 0; j++, --*budget) {
			if (in_same_step && hb_call_at(a, i)->step != hb_call_at(b, j)->step)
				continue;

			int64_t error_ns;
			int nr_hits = count_hits(pairing, i, j, &error_ns);

			*budget -= NR_PROBES;
			if (nr_hits > best_hits ||
			    (nr_hits == best_hits && error_ns < best_error_ns)) {
				best_hits = nr_hits;
				best_error_ns = error_ns;
				clock_ns = end_at(a, i) - end_at(b, j);
			}
		}
	}
	return clock_ns;
}

void hb_align_by_ends(const struct hb_aligner *aligner, struct hb_call_list a,
		      struct hb_call_list b, struct hb_alignment *out)
{
	const struct pairing pairing = { a, b, true, true };
	const size_t first = a.nr / 2 - (size_t)hb_min((int64_t)a.nr / 2, NR_PROBES / 2);
	/* Where steps repeat exactly, every one fits, so their numbers come first. */
	int64_t clock_ns = vote(&pairing, first, true, aligner->budget);

	if (clock_ns == HB_UNKNOWN)
		clock_ns = vote(&pairing, first, false, aligner->budget);
	clear(out, b.nr);
	if (clock_ns != HB_UNKNOWN)
		pair_up(&pairing, false, clock_ns, end_at(a, first), out);
}
