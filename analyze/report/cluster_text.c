#include "analyze/report/cluster.h"
#include "analyze/report/page.h"

#include <ctype.h>
#include <inttypes.h>

/* What fits a screen; --json has the rest. */
#define MAX_SLOW 3
#define MAX_FINDINGS 3
#define MAX_ROWS 8
#define MAX_ARRIVALS 24
#define ENOUGH_STEPS 5

static const struct hb_member *member_of(const struct hb_cluster *cluster, uint32_t index)
{
	return &cluster->summary->members.items[index];
}

static struct hb_label share(double part)
{
	return hb_label_of("%.1f%%", 100 * part);
}

struct hb_label hb_member_title(enum hb_lang lang, const struct hb_member *member)
{
	struct hb_label name = hb_rank_or_device(lang, member->rank, member->device);
	const char *place = member->host || member->rank != HB_UNKNOWN ? member->host
			    : strrchr(member->profile, '/') ? strrchr(member->profile, '/') + 1
							    : member->profile;

	return place ? hb_label_of("%s (%s)", name.text, hb_printable(place).text) : name;
}

/* A summary is a file like any other. */
static struct hb_sentence printable(const char *text)
{
	struct hb_sentence sentence;

	hb_text_escape(sentence.text, sizeof(sentence.text), text ? text : "", false);
	return sentence;
}

static struct hb_sentence describe_ranks(enum hb_lang lang, const int64_t *ranks, size_t nr)
{
	return hb_retell(lang, hb_describe_ranks(ranks, nr).text);
}

struct hb_sentence hb_describe_slow_rank(enum hb_lang lang, const struct hb_cluster *cluster,
					 const struct hb_slow_rank *slow)
{
	static const char *const reasons[] = {
		[HB_SLOW_HOST] = HB_N("its host is slow"),
		[HB_SLOW_DEVICE] = HB_N("its device is slow"),
		[HB_SLOW_WORK] = HB_N("its device has more work"),
		[HB_SLOW_LINK] = HB_N("its links are slow"),
	};
	struct hb_label who = slow->member == HB_NONE
				      ? hb_label_of("Rank %" PRId64, slow->rank)
				      : hb_member_title(lang, member_of(cluster, slow->member));
	struct hb_label cost = share(slow->toll.cost);

	if (slow->kind == HB_SLOW_UNKNOWN)
		return hb_tr(lang, "%s cost the job %s; only its own profile can say why.",
			     who.text, cost.text);

	struct hb_sentence reason = slow->why ? hb_retell(lang, printable(slow->why->event).text)
					      : printable(hb_word(lang, reasons[slow->kind]));

	if (slow->why && !slow->why->victim.name)
		reason.text[0] = (char)tolower((unsigned char)reason.text[0]);
	return hb_tr(lang, "%s cost the job %s because %s.", who.text, cost.text, reason.text);
}

struct hb_sentence hb_describe_slow_link(enum hb_lang lang, const struct hb_cluster *cluster,
					 const struct hb_slow_link *link)
{
	const char *group = cluster->matching.teams.items[link->team].name;
	struct hb_sentence ranks = describe_ranks(lang, link->ranks.items, link->ranks.nr);
	struct hb_sentence ends = link->ranks.nr == 2 ? hb_tr(lang, "between %s", ranks.text)
						      : hb_tr(lang, "among %s", ranks.text);

	if (link->medium)
		return hb_tr(
			lang,
			"Transfers %s over %s take %.1f times as long as over other such links.",
			ends.text, hb_printable(link->medium).text, link->ratio);
	if (group)
		return hb_tr(
			lang,
			"Transfers %s in group %s take %.1f times as long as in other such groups.",
			ends.text, hb_printable(group).text, link->ratio);
	return hb_tr(lang, "Transfers %s take %.1f times as long as in other such groups.",
		     ends.text, link->ratio);
}

static void print_advice(const struct hb_page *page, const struct hb_brief *brief)
{
	hb_paragraph(page, 2, "%s", hb_retell(page->lang, printable(brief->advice).text).text);
	HB_EACH(command, &brief->commands)
		hb_command(page, printable(command->line).text);
}

static void print_prediction(const struct hb_page *page, const char *subject, double gain)
{
	int64_t step_ns = hb_job_step_ns(page->cluster, gain);

	if (step_ns != HB_UNKNOWN)
		hb_paragraph(page, 2, "With %s put right, a step takes %s and not %s.",
			     hb_word(page->lang, subject), hb_duration(step_ns).text,
			     hb_duration(page->cluster->step_ns).text);
}

static struct hb_sentence describe_excess(enum hb_lang lang, const struct hb_slow_rank *slow)
{
	bool is_host = slow->extra_free_ns > slow->extra_work_ns;
	struct hb_label extra = hb_duration(is_host ? slow->extra_free_ns : slow->extra_work_ns);
	const char *peers = hb_word(lang, slow->kind == HB_SLOW_WORK ? "the others" : "its peers'");

	if (slow->nr_late_steps == HB_UNKNOWN)
		return is_host ? hb_tr(lang,
				       "Its stage of the pipeline has no healthy rank. Beside the "
				       "other stages, this leaves its device idle for %s a step.",
				       extra.text)
			       : hb_tr(lang,
				       "Its stage of the pipeline has no healthy rank. Beside the "
				       "other stages, the same kernels take an extra %s a step.",
				       extra.text);
	if (is_host)
		return hb_tr(
			lang,
			"Its device sits idle %s a step longer than %s, and it was late in %" PRId64
			" of %" PRId64 " steps.",
			extra.text, peers, slow->nr_late_steps, slow->nr_steps);
	return hb_tr(lang,
		     "Its device computes %s a step longer than %s, and it was late in %" PRId64
		     " of %" PRId64 " steps.",
		     extra.text, peers, slow->nr_late_steps, slow->nr_steps);
}

static void print_evidence(const struct hb_page *page, const struct hb_slow_rank *slow)
{
	const struct hb_standing *standing = &page->cluster->standings.items[slow->witness];

	if (slow->kind == HB_SLOW_LINK) {
		HB_EACH(link, &page->cluster->slow_links) {
			if (link->culprit == slow->rank)
				hb_paragraph(page, 2, "%s",
					     hb_describe_slow_link(page->lang, page->cluster, link)
						     .text);
		}
	} else if (slow->kind == HB_SLOW_UNKNOWN) {
		hb_paragraph(page, 2,
			     "The other ranks' own tasks show them waiting for it in %" PRId64
			     " of %" PRId64
			     " collectives. It may be passing on a delay from another group.",
			     slow->times_last, standing->nr_matched);
	} else if (slow->nr_late_steps == HB_UNKNOWN) {
		hb_paragraph(page, 2, "%s", describe_excess(page->lang, slow).text);
	} else {
		hb_paragraph(
			page, 2, "%s",
			hb_join(describe_excess(page->lang, slow).text,
				hb_tr(page->lang,
				      "It came last to %" PRId64 " of %" PRId64 " collectives.",
				      slow->times_last, standing->nr_matched)
					.text)
				.text);
	}
	if (slow->is_tentative && page->cluster->step_ns == HB_UNKNOWN)
		hb_paragraph(page, 2,
			     "The profiles mark no steps, so this may all be one; mark them for "
			     "the profiler.");
	else if (slow->is_tentative)
		hb_paragraph(page, 2,
			     "There are too few steps to show that this lasts; profile %d or more.",
			     ENOUGH_STEPS);
}

static const char *next_step(const struct hb_cluster *cluster, const struct hb_slow_rank *slow)
{
	switch (slow->kind) {
	case HB_SLOW_HOST:
		return member_of(cluster, slow->member)->traced || slow->why
			       ? ""
			       : HB_N("To learn why, run 'hbtrace record' on its host while you "
				      "profile.");
	case HB_SLOW_DEVICE:
		return HB_N("Binding will not help. Check that its inputs are no larger, then its "
			    "clock, temperature and power limit (npu-smi info, nvidia-smi -q).");
	case HB_SLOW_WORK:
		return HB_N(
			"Binding will not help. Even out the layers, experts or data between the "
			"ranks.");
	case HB_SLOW_LINK:
		return HB_N("Binding will not help. Check its ports' speed and error counts "
			    "(hccn_tool, "
			    "ibstat, nvidia-smi nvlink).");
	default:
		return "";
	}
}

static void print_slow_rank(const struct hb_page *page, const struct hb_slow_rank *slow,
			    bool stands_alone)
{
	/* One line, however long, so that it can be quoted and searched for. */
	hb_line(page, 0, "%s", hb_describe_slow_rank(page->lang, page->cluster, slow).text);
	print_evidence(page, slow);
	hb_paragraph(page, 2, "%s", hb_word(page->lang, next_step(page->cluster, slow)));
	if (slow->why && stands_alone)
		print_advice(page, slow->why);
}

static void print_other_slow_ranks(const struct hb_page *page)
{
	const struct hb_cluster *cluster = page->cluster;
	const char *host = member_of(cluster, cluster->slow.items[0].witness)->host;
	HB_VEC(int64_t) ranks = { 0 };

	HB_EACH(slow, &cluster->slow) {
		const char *own =
			slow->member == HB_NONE ? NULL : member_of(cluster, slow->member)->host;

		host = host && own && strcmp(host, own) == 0 ? host : NULL;
		if (HB_PUSH(&ranks, slow->rank) < 0)
			break;
	}
	HB_SORT(&ranks, hb_compare_int64);

	struct hb_sentence all = describe_ranks(page->lang, ranks.items, ranks.nr);
	if (host)
		hb_paragraph(page, 0, "In all, %s are slow, each of them on %s.", all.text,
			     hb_printable(host).text);
	else
		hb_paragraph(page, 0, "In all, %s are slow.", all.text);
	free(ranks.items);
}

static void print_all_clear(const struct hb_page *page)
{
	const struct hb_cluster *cluster = page->cluster;
	size_t nr_matched = 0;

	HB_EACH(standing, &cluster->standings)
		nr_matched += standing->nr_matched > 0;
	bool is_whole = true;
	HB_EACH(member, &cluster->summary->members)
		is_whole &= member->world_size != HB_UNKNOWN || member->rank == HB_UNKNOWN;
	HB_EACH(team, &cluster->matching.teams)
		is_whole |= team->size != HB_UNKNOWN;

	if (cluster->missing_ranks.nr > 0)
		hb_paragraph(page, 0,
			     "No slow rank stands out among the %zu compared, but some are "
			     "missing, and a wait for one of those looks like transfer.",
			     nr_matched);
	else if (!is_whole)
		hb_paragraph(page, 0,
			     "No slow rank stands out among the %zu compared, but others may be "
			     "missing, and a wait for one of those looks like transfer.",
			     nr_matched);
	else
		hb_paragraph(page, 0,
			     "No slow rank stands out among the %zu compared. Waiting for each "
			     "other takes %s of their time.",
			     nr_matched, share(cluster->waiting).text);
	if (cluster->cheap_rank != HB_UNKNOWN)
		hb_paragraph(page, 2,
			     "Rank %" PRId64
			     " is much slower than its peers, but the replay finds that they could "
			     "go no faster. It is the one to look at if their hosts wait in a way "
			     "that the profiles do not show.",
			     cluster->cheap_rank);
	if (cluster->step_ns == HB_UNKNOWN)
		hb_paragraph(page, 2,
			     "The profiles mark no steps, so a mild one could go unseen; mark them "
			     "for the profiler.");
	else if (cluster->nr_steps < ENOUGH_STEPS)
		hb_paragraph(page, 2, "So few steps show only a gross one; profile %d or more.",
			     ENOUGH_STEPS);
}

void hb_cluster_print_verdict(const struct hb_page *page, bool stands_alone)
{
	const struct hb_cluster *cluster = page->cluster;
	size_t nr_faults = cluster->slow.nr;

	if (!hb_has_meetings(cluster) ||
	    (cluster->standings.nr == 1 && cluster->slow.nr + cluster->slow_links.nr == 0))
		return;
	for (size_t i = 0; i < cluster->slow.nr && i < MAX_SLOW; i++)
		print_slow_rank(page, &cluster->slow.items[i], stands_alone);
	if (cluster->slow.nr > MAX_SLOW)
		print_other_slow_ranks(page);
	HB_EACH(link, &cluster->slow_links) {
		if (link->culprit == HB_UNKNOWN && nr_faults++ < cluster->slow.nr + MAX_SLOW)
			hb_line(page, 0, "A slow link cost the job %s. %s",
				share(link->toll.cost).text,
				hb_describe_slow_link(page->lang, cluster, link).text);
	}
	if (nr_faults == 0)
		print_all_clear(page);
	else
		print_prediction(page, nr_faults > 1 ? HB_N("all of these") : HB_N("it"),
				 cluster->gain);
	if (!stands_alone)
		hb_blank_line(page);
}

/* Slow ranks, then by the waits that they began, then by Free. */
static bool goes_before(const struct hb_cluster *cluster, uint32_t a, uint32_t b)
{
	HB_EACH(slow, &cluster->slow) {
		if (slow->member == a || slow->member == b)
			return slow->member == a;
	}

	int64_t a_ns = cluster->standings.items[a].caused_ns;
	int64_t b_ns = cluster->standings.items[b].caused_ns;
	return a_ns != b_ns ? a_ns > b_ns
			    : member_of(cluster, a)->free_ns > member_of(cluster, b)->free_ns;
}

static size_t choose_rows(const struct hb_cluster *cluster, uint32_t rows[MAX_ROWS + 1])
{
	size_t nr = 0;

	HB_EACH(member, &cluster->matching.order) {
		size_t at = nr;

		for (; at > 0 && goes_before(cluster, *member, rows[at - 1]); at--)
			rows[at] = rows[at - 1];
		rows[at] = *member;
		nr += nr < MAX_ROWS;
	}
	return nr;
}

static void print_arrivals(const struct hb_page *page)
{
	const struct hb_matching *matching = &page->cluster->matching;
	struct hb_sentence ranks = { "" };

	if (matching->teams.nr != 1 || matching->meetings.nr > MAX_ARRIVALS ||
	    member_of(page->cluster, 0)->rank == HB_UNKNOWN)
		return;
	HB_EACH(meeting, &matching->meetings)
		ranks = hb_add_item(page->lang, ranks.text,
				    meeting->last_rank == HB_UNKNOWN
					    ? "?"
					    : hb_label_of("%" PRId64, meeting->last_rank).text);
	hb_line(page, 2, "The last rank to arrive at each collective: %s", ranks.text);
}

void hb_cluster_write_table(enum hb_lang lang, const struct hb_cluster *cluster, FILE *out)
{
	const struct hb_page page = { .cluster = cluster, .out = out, .lang = lang };
	uint32_t rows[MAX_ROWS + 1];
	size_t nr = choose_rows(cluster, rows);

	fprintf(out, "\n  %-12s %*s %*s %7s %*s %*s %*s  %s\n", "",
		HB_PADDED(9, hb_word(lang, "Span")), HB_PADDED(10, hb_word(lang, "Computing")),
		"Free", HB_PADDED(9, hb_word(lang, "Waited")),
		HB_PADDED(12, hb_word(lang, "Caused wait")),
		HB_PADDED(11, hb_word(lang, "Came last")), hb_word(lang, "Largest cause of Free"));
	for (size_t i = 0; i < nr; i++) {
		const struct hb_member *member = member_of(cluster, rows[i]);
		const struct hb_standing *standing = &cluster->standings.items[rows[i]];
		bool is_matched = standing->nr_matched > 0;

		fprintf(out, "  %*s %9s %10s %7s %9s %12s %11s  %s\n",
			HB_PADDED(-12, hb_rank_or_device(lang, member->rank, member->device).text),
			hb_duration(member->span_ns).text, hb_duration(member->computing_ns).text,
			hb_percent(member->free_ns, member->span_ns).text,
			is_matched ? hb_duration(standing->waited_ns).text : "-",
			is_matched ? hb_duration(standing->caused_ns).text : "-",
			is_matched ? hb_tr(lang, "%" PRId64 " of %" PRId64, standing->times_last,
					   standing->nr_matched)
					     .text
				   : "-",
			member->free_ns > 0 ? hb_cause_name(hb_largest_cause(member->causes.ns))
					    : "");
		if (member->rank == HB_UNKNOWN ? member->host != NULL
					       : cluster->matching.seats.items[rows[i]].is_left_out)
			hb_line(&page, 4, "in %s",
				printable(member->rank == HB_UNKNOWN ? member->host
								     : member->profile)
					.text);
	}
	if (cluster->standings.nr > nr)
		hb_line(&page, 2, "and %zu more; --json lists them", cluster->standings.nr - nr);
	print_arrivals(&page);
}

void hb_print_job_finding(const struct hb_page *page, const struct hb_job_finding *entry)
{
	const struct hb_member *member = member_of(page->cluster, entry->member);

	hb_line(page, 0,
		entry->gain.is_replayed ? "%s: Free %s. %s, costing it %s and the job %s."
					: "%s: Free %s. %s, costing it %s and the job at most %s.",
		hb_member_title(page->lang, member).text,
		hb_percent(member->free_ns, member->span_ns).text,
		hb_retell(page->lang, printable(entry->brief->event).text).text,
		hb_duration(entry->brief->own_recoverable_ns).text,
		hb_duration(entry->gain.span_ns).text);
	print_advice(page, entry->brief);
}

/* Many ranks often share a cause, so each is spelt out once. */
static void print_findings(const struct hb_page *page)
{
	const struct hb_cluster *cluster = page->cluster;
	bool is_told[HB_NR_CAUSES] = { false };
	int nr_printed = 0;

	for (size_t i = 0; i < cluster->slow.nr && i < MAX_SLOW; i++) {
		if (cluster->slow.items[i].why)
			is_told[cluster->slow.items[i].why->cause] = true;
	}
	HB_EACH(entry, &cluster->findings) {
		const struct hb_member *member = member_of(cluster, entry->member);

		if (is_told[entry->brief->cause] || nr_printed == MAX_FINDINGS ||
		    entry->brief->own_recoverable_ns < member->span_ns / 50)
			continue;
		is_told[entry->brief->cause] = true;
		if (nr_printed++ == 0)
			hb_blank_line(page);
		hb_print_job_finding(page, entry);
	}
	if (nr_printed > 0 && cluster->fixes_gain > 0)
		print_prediction(page, HB_N("every rank's delays"), cluster->fixes_gain);
}

void hb_cluster_print_opening(const struct hb_page *page)
{
	if (!hb_has_meetings(page->cluster))
		hb_paragraph(page, 0,
			     "The inputs have no collective in common, so their ranks were not "
			     "compared.");
	hb_cluster_print_verdict(page, true);
	print_findings(page);
}

void hb_cluster_print_next_step(const struct hb_page *page)
{
	hb_blank_line(page);
	hb_line(page, 0,
		"For one rank's bubbles and its binding plan, run 'hbtrace advise' on its host's "
		"own files.");
}

void hb_cluster_write_text(enum hb_lang lang, const struct hb_cluster *cluster, FILE *out)
{
	const struct hb_page page = { .cluster = cluster, .out = out, .lang = lang };

	if (cluster->summary->incomplete)
		hb_paragraph(
			&page, 0,
			"Part of a profile is missing or damaged, so these figures may be wrong.");
	hb_cluster_print_opening(&page);
	hb_cluster_write_table(lang, cluster, out);
	hb_cluster_print_next_step(&page);
}
