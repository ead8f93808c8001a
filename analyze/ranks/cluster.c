#include "analyze/ranks/rerun.h"
#include "analyze/ranks/summarise.h"
#include "core/progress.h"

const char *hb_slowness_name(enum hb_slowness kind)
{
	static const char *const names[] = {
		[HB_SLOW_HOST] = "host", [HB_SLOW_DEVICE] = "device",	[HB_SLOW_WORK] = "work",
		[HB_SLOW_LINK] = "link", [HB_SLOW_UNKNOWN] = "unknown",
	};

	return names[kind];
}

static int count_arrivals(struct hb_race *race)
{
	struct hb_cluster *cluster = race->cluster;

	HB_TRY(HB_EXTEND(&cluster->standings, race->nr_members));
	HB_EACH(meeting, &race->matching->meetings) {
		for (uint32_t i = 0; i < meeting->nr_arrivals; i++) {
			struct hb_arrival arrival = hb_arrivals_of(race, meeting)[i];
			struct hb_standing *standing = &cluster->standings.items[arrival.member];

			standing->nr_matched++;
			standing->waited_ns =
				hb_min(standing->waited_ns + hb_seat_of(race, arrival.member)
								     ->visits[arrival.call]
								     .wait_ns,
				       HB_MAX_TIME_NS);
			if (arrival.member != meeting->last)
				continue;
			standing->times_last += meeting->nr_arrivals > 1;
			standing->margins_ns =
				hb_min(standing->margins_ns + meeting->margin_ns, HB_MAX_TIME_NS);
		}
	}
	return 0;
}

static int compare_findings(const void *left, const void *right)
{
	const struct hb_job_finding *a = left;
	const struct hb_job_finding *b = right;

	if (a->gain.span_ns != b->gain.span_ns)
		return hb_compare(b->gain.span_ns, a->gain.span_ns);
	return a->brief->free_ns != b->brief->free_ns
		       ? hb_compare(b->brief->free_ns, a->brief->free_ns)
		       : hb_compare(a->order, b->order);
}

static int list_findings(struct hb_race *race)
{
	struct hb_cluster *cluster = race->cluster;

	HB_EACH(index, &race->matching->order) {
		const struct hb_member *member = &race->members[*index];

		for (size_t i = 0; i < member->findings.nr && i < HB_MAX_BRIEFS; i++) {
			struct hb_job_finding entry = { *index, (uint32_t)cluster->findings.nr,
							&member->findings.items[i],
							cluster->standings.items[*index].gains[i] };

			if (!hb_is_matched(race, *index))
				entry.gain = (struct hb_job_gain){ entry.brief->own_recoverable_ns,
								   -1, false };
			HB_TRY(HB_PUSH(&cluster->findings, entry));
		}
	}
	HB_SORT(&cluster->findings, compare_findings);
	return 0;
}

static int compare(struct hb_race *race)
{
	HB_TRY(count_arrivals(race));
	if (hb_has_meetings(race->cluster)) {
		HB_TRY(hb_find_missing(race));
		HB_TRY(hb_find_rounds(race));
		HB_TRY(hb_find_roles(race));
		HB_TRY(hb_rerun_prepare(race));
		HB_TRY(hb_time_solos(race));
		HB_TRY(hb_follow_waits(race));
		HB_TRY(hb_find_laggards(race));
		HB_TRY(hb_find_stage_faults(race));
		HB_TRY(hb_find_strangers(race));
		HB_TRY(hb_find_slow_links(race));
		HB_TRY(hb_price_suspects(race));
		HB_TRY(hb_price_fixes(race));
	}
	HB_TRY(list_findings(race));
	return hb_check_coverage(race);
}

int hb_compare_ranks(const struct hb_summary *summary, struct hb_cluster *out,
		     struct hb_warnings *warnings)
{
	HB_PROGRESS("comparing ranks");
	struct hb_race race = {
		.cluster = out,
		.members = summary->members.items,
		.matching = &out->matching,
		.warnings = warnings,
		.nr_members = summary->members.nr,
		.runners = calloc(summary->members.nr + 1, sizeof(struct hb_runner)),
	};

	out->summary = summary;
	out->step_ns = out->cheap_rank = HB_UNKNOWN;
	if (!race.runners)
		return -ENOMEM;

	int status = hb_match_calls(summary, &out->matching, warnings);
	status = status ? status : compare(&race);
	for (size_t i = 0; i < race.nr_members; i++)
		free(race.runners[i].rounds.items);
	free(race.runners);
	hb_rerun_free(race.rerun);
	return status;
}

void hb_cluster_free(struct hb_cluster *cluster)
{
	hb_matching_free(&cluster->matching);
	HB_EACH(link, &cluster->slow_links)
		free(link->ranks.items);
	free(cluster->standings.items);
	free(cluster->slow.items);
	free(cluster->slow_links.items);
	free(cluster->findings.items);
	free(cluster->missing_ranks.items);
	*cluster = (struct hb_cluster){ 0 };
}

int hb_price_among_peers(const struct hb_job *job, struct hb_report *report)
{
	struct hb_summary summary = { 0 };
	struct hb_cluster cluster = { 0 };
	struct hb_warnings ignored = { 0 };
	int status = hb_summarise_for_file(job, report, &summary);

	status = status ? status : hb_compare_ranks(&summary, &cluster, &ignored);
	if (status == 0)
		hb_apply_job_gains(&cluster, report);
	hb_warnings_free(&ignored);
	hb_cluster_free(&cluster);
	hb_summary_free(&summary);
	return status;
}
