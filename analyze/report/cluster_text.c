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

static struct hb_label short_title(const struct hb_member *member)
{
	if (member->rank != HB_UNKNOWN)
		return hb_label_of("Rank %" PRId64, member->rank);
	return member->device != HB_UNKNOWN ? hb_label_of("Device %" PRId64, member->device)
					    : hb_label_of("Device");
}

static struct hb_label title(const struct hb_member *member)
{
	const char *place = member->host || member->rank != HB_UNKNOWN ? member->host
			    : strrchr(member->profile, '/') ? strrchr(member->profile, '/') + 1
							    : member->profile;

	return place ? hb_label_of("%s (%s)", short_title(member).text, hb_printable(place).text)
		     : short_title(member);
}

/* A summary is a file like any other. */
static struct hb_sentence printable(const char *text)
{
	struct hb_sentence sentence;

	hb_text_escape(sentence.text, sizeof(sentence.text), text ? text : "", false);
	return sentence;
}

static struct hb_sentence reason_of(const struct hb_slow_rank *slow)
{
	static const char *const reasons[] = {
		[HB_SLOW_HOST] = " because its host is slow",
		[HB_SLOW_DEVICE] = " because its device is slow",
		[HB_SLOW_WORK] = " because its device has more work",
		[HB_SLOW_LINK] = " because its links are slow",
		[HB_SLOW_UNKNOWN] = "; only its own profile can say why",
	};
	struct hb_sentence reason = printable(reasons[slow->kind]);

	if (slow->why) {
		struct hb_sentence event = printable(slow->why->event);

		if (!slow->why->victim.name)
			event.text[0] = (char)tolower((unsigned char)event.text[0]);
		snprintf(reason.text, sizeof(reason.text), " because %.900s", event.text);
	}
	return reason;
}

struct hb_sentence hb_describe_slow_rank(const struct hb_cluster *cluster,
					 const struct hb_slow_rank *slow)
{
	struct hb_sentence sentence;

	snprintf(sentence.text, sizeof(sentence.text), "%s cost the job %s%.700s.",
		 slow->member == HB_NONE ? hb_label_of("Rank %" PRId64, slow->rank).text
					 : title(member_of(cluster, slow->member)).text,
		 share(slow->toll.cost).text, reason_of(slow).text);
	return sentence;
}

struct hb_sentence hb_describe_slow_link(const struct hb_cluster *cluster,
					 const struct hb_slow_link *link)
{
	const char *group = cluster->matching.teams.items[link->team].name;
	struct hb_sentence sentence;

	snprintf(sentence.text, sizeof(sentence.text),
		 "Transfers %s %s%s%s take %.1f times as long as %s.",
		 link->ranks.nr == 2 ? "between" : "among",
		 hb_describe_ranks(link->ranks.items, link->ranks.nr).text,
		 link->medium ? " over "
		 : group      ? " in group "
			      : "",
		 hb_printable(link->medium ? link->medium
			      : group	   ? group
					   : "")
			 .text,
		 link->ratio, link->medium ? "over other such links" : "in other such groups");
	return sentence;
}

static void print_advice(const struct hb_page *page, const struct hb_brief *brief)
{
	hb_paragraph(page, 2, "%s", printable(brief->advice).text);
	HB_EACH(command, &brief->commands)
		fprintf(page->out, "    %s\n", printable(command->line).text);
}

static void print_prediction(const struct hb_page *page, const char *subject, double gain)
{
	int64_t step_ns = hb_job_step_ns(page->cluster, gain);

	if (step_ns != HB_UNKNOWN)
		hb_paragraph(page, 2, "With %s put right, a step takes %s and not %s.", subject,
			     hb_duration(step_ns).text, hb_duration(page->cluster->step_ns).text);
}

static void print_evidence(const struct hb_page *page, const struct hb_slow_rank *slow)
{
	const struct hb_standing *standing = &page->cluster->standings.items[slow->witness];
	bool is_host = slow->extra_free_ns > slow->extra_work_ns;

	if (slow->kind == HB_SLOW_LINK) {
		HB_EACH(link, &page->cluster->slow_links) {
			if (link->culprit == slow->rank)
				hb_paragraph(page, 2, "%s",
					     hb_describe_slow_link(page->cluster, link).text);
		}
	} else if (slow->kind == HB_SLOW_UNKNOWN) {
		hb_paragraph(page, 2,
			     "The other ranks' own tasks show them waiting for it in %" PRId64
			     " of %" PRId64
			     " collectives. It may be passing on a delay from another group.",
			     slow->times_last, standing->nr_matched);
	} else if (slow->nr_late_steps == HB_UNKNOWN) {
		hb_paragraph(page, 2,
			     "Its stage of the pipeline has no healthy rank. Beside the other "
			     "stages, %s %s a step.",
			     is_host ? "this leaves its device idle for"
				     : "the same kernels take an extra",
			     hb_duration(is_host ? slow->extra_free_ns : slow->extra_work_ns).text);
	} else {
		hb_paragraph(page, 2,
			     "Its device %s %s a step longer than %s, and it was late in %" PRId64
			     " of %" PRId64 " steps. It came last to %" PRId64 " of %" PRId64
			     " collectives.",
			     is_host ? "sits idle" : "computes",
			     hb_duration(is_host ? slow->extra_free_ns : slow->extra_work_ns).text,
			     slow->kind == HB_SLOW_WORK ? "the others" : "its peers'",
			     slow->nr_late_steps, slow->nr_steps, slow->times_last,
			     standing->nr_matched);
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
			       : "To learn why, run 'hbtrace record' on its host while you "
				 "profile.";
	case HB_SLOW_DEVICE:
		return "Binding will not help. Check that its inputs are no larger, then its "
		       "clock, temperature and power limit (npu-smi info, nvidia-smi -q).";
	case HB_SLOW_WORK:
		return "Binding will not help. Even out the layers, experts or data between the "
		       "ranks.";
	case HB_SLOW_LINK:
		return "Binding will not help. Check its ports' speed and error counts (hccn_tool, "
		       "ibstat, nvidia-smi nvlink).";
	default:
		return "";
	}
}

static void print_slow_rank(const struct hb_page *page, const struct hb_slow_rank *slow,
			    bool stands_alone)
{
	/* One line, however long, so that it can be quoted and searched for. */
	fprintf(page->out, "%s\n", hb_describe_slow_rank(page->cluster, slow).text);
	print_evidence(page, slow);
	hb_paragraph(page, 2, "%s", next_step(page->cluster, slow));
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
	hb_paragraph(page, 0, "In all, %s are slow%s%s.",
		     hb_describe_ranks(ranks.items, ranks.nr).text,
		     host ? ", each of them on " : "", hb_printable(host ? host : "").text);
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

	if (cluster->missing_ranks.nr > 0 || !is_whole)
		hb_paragraph(page, 0,
			     "No slow rank stands out among the %zu compared, but %s missing, and "
			     "a wait for one of those looks like transfer.",
			     nr_matched,
			     cluster->missing_ranks.nr > 0 ? "some are" : "others may be");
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

void hb_cluster_write_verdict(const struct hb_cluster *cluster, bool stands_alone, FILE *out)
{
	const struct hb_page page = { .cluster = cluster, .out = out };
	size_t nr_faults = cluster->slow.nr;

	if (!hb_has_meetings(cluster) ||
	    (cluster->standings.nr == 1 && cluster->slow.nr + cluster->slow_links.nr == 0))
		return;
	for (size_t i = 0; i < cluster->slow.nr && i < MAX_SLOW; i++)
		print_slow_rank(&page, &cluster->slow.items[i], stands_alone);
	if (cluster->slow.nr > MAX_SLOW)
		print_other_slow_ranks(&page);
	HB_EACH(link, &cluster->slow_links) {
		if (link->culprit == HB_UNKNOWN && nr_faults++ < cluster->slow.nr + MAX_SLOW)
			fprintf(out, "A slow link cost the job %s. %s\n",
				share(link->toll.cost).text,
				hb_describe_slow_link(cluster, link).text);
	}
	if (nr_faults == 0)
		print_all_clear(&page);
	else
		print_prediction(&page, nr_faults > 1 ? "all of these" : "it", cluster->gain);
	if (!stands_alone)
		fputc('\n', out);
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

static void print_arrivals(const struct hb_cluster *cluster, FILE *out)
{
	const struct hb_matching *matching = &cluster->matching;

	if (matching->teams.nr != 1 || matching->meetings.nr > MAX_ARRIVALS ||
	    member_of(cluster, 0)->rank == HB_UNKNOWN)
		return;
	fputs("  The last rank to arrive at each collective:", out);
	HB_EACH(meeting, &matching->meetings)
		fprintf(out, "%s %s", meeting == matching->meetings.items ? "" : ",",
			meeting->last_rank == HB_UNKNOWN
				? "?"
				: hb_label_of("%" PRId64, meeting->last_rank).text);
	fputc('\n', out);
}

void hb_cluster_write_table(const struct hb_cluster *cluster, FILE *out)
{
	uint32_t rows[MAX_ROWS + 1];
	size_t nr = choose_rows(cluster, rows);

	fprintf(out, "\n  %-12s %9s %10s %7s %9s %12s %11s  %s\n", "", "Span", "Computing", "Free",
		"Waited", "Caused wait", "Came last", "Largest cause of Free");
	for (size_t i = 0; i < nr; i++) {
		const struct hb_member *member = member_of(cluster, rows[i]);
		const struct hb_standing *standing = &cluster->standings.items[rows[i]];
		bool is_matched = standing->nr_matched > 0;

		fprintf(out, "  %-12s %9s %10s %7s %9s %12s %11s  %s\n", short_title(member).text,
			hb_duration(member->span_ns).text, hb_duration(member->computing_ns).text,
			hb_percent(member->free_ns, member->span_ns).text,
			is_matched ? hb_duration(standing->waited_ns).text : "-",
			is_matched ? hb_duration(standing->caused_ns).text : "-",
			is_matched ? hb_label_of("%" PRId64 " of %" PRId64, standing->times_last,
						 standing->nr_matched)
					     .text
				   : "-",
			member->free_ns > 0 ? hb_cause_name(hb_largest_cause(member->causes.ns))
					    : "");
		if (member->rank == HB_UNKNOWN ? member->host != NULL
					       : cluster->matching.seats.items[rows[i]].is_left_out)
			fprintf(out, "    in %s\n",
				printable(member->rank == HB_UNKNOWN ? member->host
								     : member->profile)
					.text);
	}
	if (cluster->standings.nr > nr)
		fprintf(out, "  and %zu more; --json lists them\n", cluster->standings.nr - nr);
	print_arrivals(cluster, out);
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
			fputc('\n', page->out);
		fprintf(page->out, "%s: Free %s. %s, costing it %s and the job %s%s.\n",
			title(member).text, hb_percent(member->free_ns, member->span_ns).text,
			printable(entry->brief->event).text,
			hb_duration(entry->brief->own_recoverable_ns).text,
			entry->gain.is_replayed ? "" : "at most ",
			hb_duration(entry->gain.span_ns).text);
		print_advice(page, entry->brief);
	}
	if (nr_printed > 0 && cluster->fixes_gain > 0)
		print_prediction(page, "every rank's delays", cluster->fixes_gain);
}

void hb_cluster_write_text(const struct hb_cluster *cluster, FILE *out)
{
	const struct hb_page page = { .cluster = cluster, .out = out };

	if (cluster->summary->incomplete)
		hb_paragraph(
			&page, 0,
			"Part of a profile is missing or damaged, so these figures may be wrong.");
	if (!hb_has_meetings(cluster))
		hb_paragraph(&page, 0,
			     "The inputs have no collective in common, so their ranks were not "
			     "compared.");
	hb_cluster_write_verdict(cluster, true, out);
	print_findings(&page);
	hb_cluster_write_table(cluster, out);
	fputs("\nFor one rank's bubbles and its binding plan, run 'hbtrace advise' on its host's "
	      "own files.\n",
	      out);
}
