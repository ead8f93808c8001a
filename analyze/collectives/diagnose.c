/* Says which collective to look at, and what its figures suggest. */
#include "analyze/collectives/survey.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define LEAST_STALL_PPM 10000
#define MAX_DIAGNOSED 3

struct doctor {
	struct hb_survey *survey;
	const struct hb_collective_row *row;
	const char *host;	  /* that the next finding is about, or NULL */
	hb_collective_rows hosts; /* of a DCN row, by mean stall */
};

static HB_PRINTF(3, 4) int find(struct doctor *doctor, const char *kind, const char *format, ...)
{
	struct hb_collective_stats *stats = doctor->survey->stats;
	struct hb_collective_finding finding = { kind, doctor->row->id, doctor->row->name,
						 doctor->host, NULL };
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	doctor->host = NULL;
	finding.text = hb_names_keep(&stats->strings, text);
	return finding.text ? HB_PUSH(&stats->findings, finding) : -ENOMEM;
}

static int introduce(struct doctor *doctor, const char *kind, const char *comparison)
{
	const struct hb_collective_row *row = doctor->row;

	return find(doctor, kind, "#%" PRId64 " %s stalls its devices for %s of their time%s.",
		    row->id, hb_printable(row->name).text, hb_percent(row->stall_ppm, 1000000).text,
		    comparison);
}

/* What the host needs if all its cores send at once. HB_UNKNOWN if that cannot be compared. */
static int64_t host_kbps(const struct doctor *doctor)
{
	if (doctor->row->kind != HB_KIND_DCN || doctor->survey->options->link_kbps == HB_UNKNOWN)
		return HB_UNKNOWN;
	return hb_scaled_ratio(doctor->row->required_kbps, 1,
			       (double)doctor->survey->stats->cores_per_host);
}

static bool is_too_close(const struct hb_collective_row *row)
{
	return row->slack_ns < row->observed_ns / 10;
}

static bool is_congested(const struct doctor *doctor)
{
	const struct hb_collective_row *row = doctor->row;
	int64_t link_kbps = doctor->survey->options->link_kbps;

	if (host_kbps(doctor) <= link_kbps)
		return false;
	/* No link fits a call into next to no slack, so then ask how busy this one was. */
	return !is_too_close(row) || hb_scaled_ratio(host_kbps(doctor), row->observed_ns,
						     (double)row->slack_ns) >= link_kbps / 2;
}

/* A bad link stalls its own host. */
static const struct hb_collective_row *host_far_above(const hb_collective_rows *hosts)
{
	return hosts->nr > 1 && HB_LAST(hosts)->stall_ns / 2 >
					hosts->items[(hosts->nr - 1) / 2].stall_ns
		       ? HB_LAST(hosts)
		       : NULL;
}

/* A late host stalls all the others. */
static const struct hb_collective_row *host_far_below(const hb_collective_rows *hosts)
{
	return hosts->nr > 1 && hosts->items[0].stall_ns < hosts->items[hosts->nr / 2].stall_ns / 2
		       ? hosts->items
		       : NULL;
}

static int report_congestion(struct doctor *doctor)
{
	const struct hb_collective_stats *stats = doctor->survey->stats;

	return find(
		doctor, "congestion",
		"To fit its slack it needs %s Gbit/s on each of %" PRId64 " cores%s, or %s Gbit/s "
		"a host, and the link has %s. The network is congested: change the sharding, so "
		"that less crosses between slices.",
		hb_rounded(doctor->row->required_kbps).text, stats->cores_per_host,
		stats->are_cores_assumed ? " (assumed; see --cores-per-host)" : "",
		hb_rounded(host_kbps(doctor)).text,
		hb_rounded(doctor->survey->options->link_kbps).text);
}

static const char *link_remark(const struct doctor *doctor)
{
	const struct hb_collective_row *row = doctor->row;

	if (row->kind != HB_KIND_DCN)
		return row->nr_matched - row->nr_partial < row->occurrences - row->occurrences / 2
			       ? " A late peer would look the same, and not all of its group were "
				 "found."
			       : "";
	if (is_congested(doctor))
		return "";
	if (row->required_kbps == HB_UNKNOWN)
		return " Its size is unknown, so it cannot be checked against the host's link.";
	if (doctor->survey->options->link_kbps == HB_UNKNOWN)
		return " Congestion is not ruled out: give --link-gbps to check it against the "
		       "host's link.";
	return " The link is fast enough for this collective alone, so other traffic "
	       "shares it, it runs below its rate, or another slice is late.";
}

static int judge_schedule(struct doctor *doctor)
{
	const struct hb_collective_row *row = doctor->row;
	bool is_dcn = row->kind == HB_KIND_DCN;
	const char *start = is_dcn ? "send" : "start";
	const char *done = is_dcn ? "recv-done" : "done";

	if (is_too_close(row))
		return find(
			doctor, "too_close",
			"Its %s and %s are too close: there is %s of slack in the %s that it "
			"takes. "
			"Overlap more work with it; an HLO dump shows what is scheduled between "
			"them.",
			start, done, hb_duration(row->slack_ns).text,
			hb_duration(row->observed_ns).text);
	if (row->done_ns >= row->slack_ns / 2)
		return find(doctor, "bandwidth",
			    "Its %s blocks for %s after %s of slack, which points to bandwidth.%s",
			    done, hb_duration(row->done_ns).text, hb_duration(row->slack_ns).text,
			    link_remark(doctor));
	if (is_congested(doctor) || host_far_below(&doctor->hosts))
		return 0;
	if (!is_dcn || row->stall_ppm < LEAST_STALL_PPM)
		return find(
			doctor, "exposed",
			"Most of it is hidden, and %s is not. Overlap that much more work with it.",
			hb_duration(row->stall_ns).text);
	if (row->required_kbps == HB_UNKNOWN)
		return find(doctor, "unknown",
			    "It stalls for %s after %s of slack. Without its size, congestion "
			    "cannot be "
			    "told from a fault; give the *.xplane.pb as XProf wrote it.",
			    hb_duration(row->stall_ns).text, hb_duration(row->slack_ns).text);
	return find(
		doctor, "hardware",
		"It stalls for %s, though its recv-done (%s) is short against its slack (%s). If "
		"more slack does not remove that, suspect the hardware.%s",
		hb_duration(row->stall_ns).text, hb_duration(row->done_ns).text,
		hb_duration(row->slack_ns).text, link_remark(doctor));
}

static struct hb_label name_last(const struct hb_collective_row *row)
{
	if (row->last.rank != HB_UNKNOWN)
		return hb_label_of("Rank %" PRId64 "%s", row->last.rank,
				   row->last_key < 0 ? ", whose profile is not here," : "");
	return hb_label_of("Device %" PRId64 " of %s", row->last.device,
			   hb_printable(row->last.host ?: "an unnamed host").text);
}

static int report_waiting(struct doctor *doctor)
{
	const struct hb_collective_row *row = doctor->row;
	char who[256] = "";

	if (row->last_key != HB_UNKNOWN)
		snprintf(who, sizeof(who),
			 " %s was waited for longest%s, and came last in %" PRId64 " of %" PRId64
			 ".",
			 name_last(row).text, row->nr_partial > 0 ? " of those given" : "",
			 row->times_last, row->nr_instances);
	doctor->host = row->last.host;
	return find(doctor, "late_peer",
		    "A call waits %s for its peers and transfers for %s, so a faster network would "
		    "gain little.%s 'hbtrace advise' says why a rank is late.",
		    hb_duration(row->wait_ns).text, hb_duration(row->transfer_ns).text, who);
}

/* In a call that lacks a peer, what passes for transfer may all be a wait for that peer. */
static bool is_surely_transfer(const struct doctor *doctor)
{
	int64_t transfer_ns = 0;
	int64_t rest_ns = 0;

	HB_EACH(call, &doctor->survey->stats->views[HB_PER_CALL]) {
		if (call->id != doctor->row->id)
			continue;

		int64_t sure_ns = call->nr_matched > call->nr_partial ? call->transfer_ns : 0;

		transfer_ns = hb_add_capped(transfer_ns, sure_ns);
		rest_ns = hb_add_capped(rest_ns, call->observed_ns - sure_ns);
	}
	return transfer_ns >= rest_ns;
}

static int judge_transfer(struct doctor *doctor)
{
	const struct hb_collective_row *row = doctor->row;
	int64_t link_kbps = doctor->survey->options->link_kbps;
	struct hb_label rate = { "" };

	if (!is_surely_transfer(doctor))
		return find(
			doctor, "unknown",
			"Whether that is transfer or waiting for a peer is unknown, as not all of "
			"its "
			"group were found. Give the profiles of all ranks, from the same steps%s.",
			row->kind == HB_KIND_HCCL ? ", or profile at Level1" : "");
	/* With DCN in the job, the link that was given is that one. */
	if (link_kbps != HB_UNKNOWN && doctor->survey->stats->cores_per_host == HB_UNKNOWN &&
	    row->achieved_kbps >= link_kbps / 10 * 7 && row->achieved_kbps <= link_kbps)
		return find(
			doctor, "bandwidth",
			"It moves %s Gbit/s, near the link's %s. Send less, by another sharding or "
			"a narrower type, or overlap more work with it.",
			hb_rounded(row->achieved_kbps).text, hb_rounded(link_kbps).text);
	if (row->achieved_kbps != HB_UNKNOWN)
		rate = hb_label_of(" at %s Gbit/s", hb_rounded(row->achieved_kbps).text);
	return find(doctor, "exposed",
		    "It is mostly transfer, %s a call%s, and compute hides %s of the call. Overlap "
		    "more work with it, or send less.",
		    hb_duration(row->transfer_ns).text, rate.text,
		    hb_percent(row->slack_ns, row->observed_ns).text);
}

static int compare_mean_stalls(const void *left, const void *right)
{
	return hb_compare(((const struct hb_collective_row *)left)->stall_ns,
			  ((const struct hb_collective_row *)right)->stall_ns);
}

static int report_hosts(struct doctor *doctor)
{
	const struct hb_collective_row *hosts = doctor->hosts.items;
	const struct hb_collective_row *least = host_far_below(&doctor->hosts);
	const struct hb_collective_row *most = host_far_above(&doctor->hosts);
	size_t nr = doctor->hosts.nr;

	if (most) {
		doctor->host = most->place.host;
		HB_TRY(find(
			doctor, "host_stalls_most",
			"On %s it stalls for %s, against %s on %s. Look at that host's network%s.",
			hb_printable(most->place.host ?: "?").text,
			hb_duration(most->stall_ns).text,
			hb_duration(hosts[(nr - 1) / 2].stall_ns).text,
			nr == 2 ? "the other host" : "the median host",
			nr == 2 ? ", and at whether the other is late" : ""));
	} else if (least) {
		doctor->host = least->place.host;
		HB_TRY(find(
			doctor, "host_stalls_least",
			"On %s it stalls for only %s, against %s on the median host. The others "
			"may be waiting for that one.",
			hb_printable(least->place.host ?: "?").text,
			hb_duration(least->stall_ns).text,
			hb_duration(hosts[nr / 2].stall_ns).text));
	}
	return 0;
}

static int list_hosts(struct doctor *doctor)
{
	const hb_collective_rows *all = &doctor->survey->stats->views[HB_PER_HOST];
	int64_t id = doctor->row->id;
	size_t first = HB_COUNT_BEFORE(all->nr, i, all->items[i].id < id);

	doctor->hosts.nr = 0;
	if (doctor->row->kind != HB_KIND_DCN)
		return 0;
	for (size_t at = first; at < all->nr && all->items[at].id == id; at++)
		HB_TRY(HB_PUSH(&doctor->hosts, all->items[at]));
	HB_SORT(&doctor->hosts, compare_mean_stalls);
	return 0;
}

static int examine(struct doctor *doctor)
{
	const struct hb_collective_row *row = doctor->row;

	HB_TRY(list_hosts(doctor));
	if (is_congested(doctor))
		HB_TRY(report_congestion(doctor));
	if (2 * row->nr_matched >= row->occurrences && row->wait_ns > row->transfer_ns)
		HB_TRY(report_waiting(doctor));
	else
		HB_TRY(hb_is_split(row->kind) ? judge_schedule(doctor) : judge_transfer(doctor));
	return report_hosts(doctor);
}

static bool is_diagnosed(const struct doctor *doctor)
{
	HB_EACH(finding, &doctor->survey->stats->findings) {
		if (finding->id == doctor->row->id)
			return true;
	}
	return false;
}

/* Of one host, in the collectives that have no finding, where it stalls far more than the rest. */
struct outlier {
	int64_t stall_ppm;
	int64_t worst_ppm;
	const struct hb_collective_row *worst;
};

/* @by_member starts zeroed. Points *@out at the one that stalls most. */
static int find_outlier(struct doctor *doctor, struct outlier *by_member, struct outlier **out)
{
	*out = by_member;
	HB_EACH(row, &doctor->survey->stats->views[HB_PER_COLLECTIVE]) {
		doctor->row = row;
		HB_TRY(list_hosts(doctor));

		const struct hb_collective_row *host = host_far_above(&doctor->hosts);
		if (!host || host->stall_ppm <= 0 || is_diagnosed(doctor))
			continue;

		struct outlier *outlier = &by_member[host->member];
		outlier->stall_ppm = hb_add_capped(outlier->stall_ppm, host->stall_ppm);
		if (host->stall_ppm > outlier->worst_ppm) {
			outlier->worst_ppm = host->stall_ppm;
			outlier->worst = row;
		}
		if (outlier->stall_ppm > (*out)->stall_ppm)
			*out = outlier;
	}
	return 0;
}

static int report_outlier(struct doctor *doctor, const struct outlier *outlier)
{
	doctor->row = outlier->worst;
	HB_TRY(list_hosts(doctor));
	doctor->host = HB_LAST(&doctor->hosts)->place.host;
	HB_TRY(find(
		doctor, "one_host",
		"#%" PRId64
		" %s stalls one host, %s, for %s of its time, which the mean over %zu hosts hides.",
		doctor->row->id, hb_printable(doctor->row->name).text,
		hb_printable(doctor->host ?: "?").text,
		hb_percent(outlier->worst_ppm, 1000000).text, doctor->hosts.nr));
	return report_hosts(doctor);
}

/* Among many hosts, one that stalls cannot lift a collective's mean into the lead. */
static int examine_hosts(struct doctor *doctor)
{
	struct outlier *by_member =
		calloc(doctor->survey->report.devices.nr + 1, sizeof(*by_member));
	struct outlier *outlier = NULL;
	int status = by_member ? find_outlier(doctor, by_member, &outlier) : -ENOMEM;

	if (status == 0 && outlier->stall_ppm >= LEAST_STALL_PPM)
		status = report_outlier(doctor, outlier);
	free(by_member);
	return status;
}

/* By the share of a device's time, as a total grows with the number of devices that were read. */
static size_t find_leaders(const hb_collective_rows *rows, const struct hb_collective_row **leaders)
{
	size_t nr = 0;

	HB_EACH(row, rows) {
		size_t at = nr;

		for (; at > 0 && leaders[at - 1]->stall_ppm < row->stall_ppm; at--)
			leaders[at] = leaders[at - 1];
		leaders[at] = row;
		nr += nr < MAX_DIAGNOSED;
	}
	return nr;
}

static int diagnose(struct doctor *doctor)
{
	const struct hb_collective_stats *stats = doctor->survey->stats;
	const hb_collective_rows *rows = &stats->views[HB_PER_COLLECTIVE];
	const struct hb_collective_row *leaders[MAX_DIAGNOSED + 1] = { rows->items };
	size_t nr = find_leaders(rows, leaders);
	int64_t most_ppm = leaders[0]->stall_ppm;
	int64_t all_ppm = 0;

	HB_EACH(row, rows)
		all_ppm = hb_add_capped(all_ppm, hb_max(row->stall_ppm, 0));
	if (all_ppm < LEAST_STALL_PPM) {
		HB_TRY(examine_hosts(doctor));
		if (stats->findings.nr > 0)
			return 0;
		doctor->row = leaders[0];
		return introduce(
			doctor, "negligible",
			". None stalls more, and all together under 1%: there is nothing to "
			"fix here");
	}
	doctor->row = leaders[0];
	if (nr < 2 || leaders[1]->stall_ppm <= most_ppm / 2) {
		HB_TRY(introduce(doctor, "stands_out",
				 nr == 1 ? "" : ", at least twice as much as any other"));
		HB_TRY(examine(doctor));
		return examine_hosts(doctor);
	}

	struct hb_label spread =
		hb_label_of(". None stands out among the %zu, whose shares add up to %s", rows->nr,
			    hb_percent(all_ppm, 1000000).text);
	for (size_t i = 0; i < nr && leaders[i]->stall_ppm > most_ppm / 2; i++) {
		doctor->row = leaders[i];
		HB_TRY(introduce(doctor, "among_largest", i == 0 ? spread.text : ""));
		HB_TRY(examine(doctor));
	}
	return examine_hosts(doctor);
}

int hb_diagnose_collectives(struct hb_survey *survey)
{
	struct doctor doctor = { .survey = survey };
	int status = diagnose(&doctor);

	free(doctor.hosts.items);
	return status;
}
