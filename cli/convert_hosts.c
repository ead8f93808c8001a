#include "cli/convert_hosts.h"
#include "analyze/advise.h"
#include "analyze/ranks/match.h"
#include "analyze/ranks/summarise.h"
#include "convert/write/perfetto.h"
#include "core/progress.h"

#include <stdio.h>

#define MAX_LISTED_HOSTS 8

struct merger {
	const struct hb_hosts *hosts;
	const struct hb_cut_request *request;
	struct hb_warnings *warnings;
	struct hb_error *err;

	struct hb_placements placements;
	HB_VEC(struct usable {
		size_t index; /* in hosts */
		bool is_kept; /* by --rank */
		bool is_drawn;
	})
	usable; /* by placement */
	struct hb_summary summary;
	HB_VEC(struct origin {
		uint32_t host;
		int64_t start_ns; /* HB_UNKNOWN if it is not on its host's clock */
	})
	origins; /* by member */
	hb_ranks ranks;
	bool has_trace;
};

static void take_warnings(struct merger *merger, const struct hb_job *job)
{
	HB_EACH(line, &job->warnings.lines)
		hb_warn(merger->warnings, "%s", *line);
}

static int note_host(struct merger *merger, size_t index, const struct hb_job *job,
		     const struct hb_report *report)
{
	const struct hb_cut cut = { .ranks = merger->request->ranks.items,
				    .nr_ranks = merger->request->ranks.nr };
	const char *name = hb_hosts_name(merger->hosts, index);
	struct usable usable = { .index = index, .is_kept = cut.nr_ranks == 0 };

	HB_EACH(profile, &job->profiles) {
		usable.is_kept |= hb_cut_keeps_profile(&cut, *profile);
		HB_TRY(HB_PUSH(&merger->ranks, (*profile)->rank));
	}
	HB_TRY(hb_summarise(job, report, &merger->summary));
	HB_EACH(device, &report->devices)
		HB_TRY(HB_PUSH(&merger->origins,
			       (struct origin){ (uint32_t)merger->usable.nr,
						hb_is_on_timeline(job, device->profile)
							? device->extent.start_ns
							: HB_UNKNOWN }));
	merger->has_trace |= job->trace != NULL;
	HB_TRY(HB_PUSH(&merger->usable, usable));
	return hb_place_host(&merger->placements, name ? name : "unnamed host", job);
}

/* One bad host does not cost the user the others. */
static int survey_host(struct merger *merger, size_t index)
{
	bool is_last_hope = merger->usable.nr == 0 && index + 1 == hb_hosts_count(merger->hosts);
	struct hb_job job = { 0 };
	struct hb_report report = { 0 };
	int status = hb_hosts_load(merger->hosts, index, &job, merger->err);

	if (status == 0)
		status = hb_job_scan_trace(&job, merger->err);
	if (status == 0 && job.profiles.nr > 0)
		status = hb_analyze(&job, &report);
	if (status == 0)
		status = note_host(merger, index, &job, &report);
	take_warnings(merger, &job);
	hb_report_free(&report);
	hb_job_free(&job);
	if (status == 0 || status == -ENOMEM || is_last_hope)
		return status;
	hb_warn(merger->warnings, "%s. Going on without this host", merger->err->message);
	return 0;
}

static bool uses_one_group(const struct hb_member *member)
{
	HB_EACH(kind, &member->kinds) {
		if (kind->group != member->kinds.items[0].group)
			return false;
	}
	return true;
}

/* Where profiles name no group, the like calls of two hosts' own groups can pass for one. */
static bool is_sure(const struct hb_matching *matching, const struct hb_meeting *meeting,
		    size_t nr_matched)
{
	const struct hb_team *team = &matching->teams.items[meeting->team];

	return team->name || team->is_pair ||
	       (meeting->nr_arrivals == nr_matched &&
		uses_one_group(&matching->summary->members.items[team->members.items[0]]));
}

static int add_ends(struct merger *merger, const struct hb_matching *matching)
{
	size_t nr_matched = 0;

	HB_EACH(seat, &matching->seats)
		nr_matched += !seat->is_left_out;
	for (uint32_t i = 0; i < matching->meetings.nr; i++) {
		const struct hb_meeting *meeting = &matching->meetings.items[i];

		if (!is_sure(matching, meeting, nr_matched))
			continue;
		for (uint32_t k = 0; k < meeting->nr_arrivals; k++) {
			struct hb_arrival by = matching->arrivals.items[meeting->first_arrival + k];
			const struct hb_member *member = &merger->summary.members.items[by.member];
			const struct hb_call *call = &member->calls.items[by.call];
			struct origin origin = merger->origins.items[by.member];

			if (origin.start_ns != HB_UNKNOWN)
				HB_TRY(HB_PUSH(&merger->placements.ends,
					       (struct hb_shared_end){
						       origin.host, i,
						       origin.start_ns + call->end_ns,
						       member->kinds.items[call->kind].pattern }));
		}
	}
	return 0;
}

/* A host has one line to the common clock, and matching takes one capture of a rank. */
static void warn_of_other_captures(struct merger *merger, const struct hb_matching *matching)
{
	const struct hb_member *example = NULL;
	size_t nr = 0;

	for (size_t i = 0; i < matching->seats.nr; i++) {
		const struct hb_member *member = &merger->summary.members.items[i];

		if (matching->seats.items[i].is_left_out && member->calls.nr > 0 && nr++ == 0)
			example = member;
	}
	if (example)
		hb_warn(merger->warnings,
			"%s%s: drawn, but not used to align the hosts, as there is a later capture "
			"of "
			"the same rank; the stated errors hold only for the latest. Convert one "
			"capture at a time",
			example->profile, nr > 1 ? hb_label_of(" and %zu more", nr - 1).text : "");
}

static int place_hosts(struct merger *merger)
{
	struct hb_warnings about_ranks = { 0 }; /* advise gives these */
	struct hb_matching matching = { 0 };

	HB_TRY(HB_RESERVE(&merger->origins, hb_hosts_count(merger->hosts)));
	for (size_t i = 0; i < hb_hosts_count(merger->hosts); i++)
		HB_TRY(survey_host(merger, i));

	int status = hb_match_calls(&merger->summary, &matching, &about_ranks);
	if (status == 0) {
		warn_of_other_captures(merger, &matching);
		status = add_ends(merger, &matching);
	}
	hb_matching_free(&matching);
	hb_warnings_free(&about_ranks);
	return status < 0 ? status : hb_refine_placements(&merger->placements);
}

static int draw_host(struct merger *merger, size_t at, struct hb_range window,
		     struct hb_perfetto_file *file)
{
	struct hb_cut_request request = *merger->request;
	struct hb_job job = { 0 };
	struct hb_report report = { .for_drawing = true };
	struct hb_cut cut;
	int status =
		hb_hosts_load(merger->hosts, merger->usable.items[at].index, &job, merger->err);

	request.has_cpus &= job.trace || !merger->has_trace;
	if (status == 0)
		status = hb_cut_resolve_host(&job, &request, window,
					     &merger->placements.hosts.items[at].line, &cut,
					     merger->err);
	if (status == 0)
		status = hb_analyze(&job, &report);
	if (status == 0)
		status = hb_perfetto_add_host(file, &job, &report, &cut, &merger->placements, at,
					      merger->err);
	take_warnings(merger, &job);
	hb_report_free(&report);
	hb_job_free(&job);
	return status;
}

static bool is_in_window(const struct merger *merger, size_t at, struct hb_range window)
{
	struct hb_range extent = hb_placed_extent(&merger->placements.hosts.items[at]);

	return merger->usable.items[at].is_kept && extent.start_ns < window.end_ns &&
	       window.start_ns <= extent.end_ns;
}

static int draw_hosts(struct merger *merger, struct hb_perfetto_file *file)
{
	struct hb_range extent = hb_placements_extent(&merger->placements);
	struct hb_range window = hb_cut_window(merger->request, extent, 0);

	HB_TRY(hb_cut_check_ranks(merger->request, &merger->ranks, merger->err));
	for (size_t at = 0; at < merger->usable.nr; at++) {
		merger->usable.items[at].is_drawn = is_in_window(merger, at, window);
		if (merger->usable.items[at].is_drawn)
			HB_TRY(draw_host(merger, at, window, file));
	}
	if (file->nr_hosts > 0)
		return 0;
	return hb_fail(
		merger->err, ERANGE,
		"nothing lies between --from and --to; the hosts cover 0 to %s s  (@%s to @%s)",
		hb_seconds(hb_range_ns(extent)).text, hb_seconds(extent.start_ns).text,
		hb_seconds(extent.end_ns).text);
}

static int write_hosts(struct merger *merger, const char *path, struct hb_perfetto_file *file)
{
	HB_PROGRESS("converting");
	int status = hb_perfetto_open(file, path, merger->err);

	if (status == 0)
		status = place_hosts(merger);
	if (status == 0)
		status = draw_hosts(merger, file);
	return hb_perfetto_close(file, status, merger->warnings, merger->err);
}

static void print_placement(const struct hb_placements *all, size_t at)
{
	fprintf(stderr, "  %s: %s\n", hb_printable(all->hosts.items[at].name).text,
		hb_describe_placement(all, at).text);
}

/* Of the @nr_drawn hosts that are in the file. The others may still have helped to place them. */
static void report_placements(const struct merger *merger, size_t nr_drawn)
{
	const struct hb_placements *all = &merger->placements;
	struct hb_warnings *warnings = merger->warnings;
	bool lists_all = nr_drawn <= MAX_LISTED_HOSTS;
	const struct hb_placement *first = NULL;
	const struct hb_placement *worst = NULL;
	const struct hb_placement *loose = NULL;
	const struct hb_placement *doubtful = NULL;
	size_t nr_loose = 0;

	fprintf(stderr, "hbtrace: %s hosts on one timeline%s:\n",
		(nr_drawn < all->hosts.nr ? hb_label_of("%zu of %zu", nr_drawn, all->hosts.nr)
					  : hb_label_of("%zu", nr_drawn))
			.text,
		lists_all ? "" : "; the least exact");
	HB_EACH(host, &all->hosts) {
		size_t at = (size_t)(host - all->hosts.items);

		if (!merger->usable.items[at].is_drawn)
			continue;
		first = first ? first : host;
		if (lists_all)
			print_placement(all, at);
		if (!worst || host->error_ns > worst->error_ns)
			worst = host;
		if (host->anchor != first->anchor && nr_loose++ == 0)
			loose = host;
		if (host->may_be_steps_off && !doubtful)
			doubtful = host;
	}
	if (loose || doubtful)
		worst = loose ? loose : doubtful;
	if (worst && !lists_all)
		print_placement(all, (size_t)(worst - all->hosts.items));
	if (doubtful)
		hb_warn(warnings,
			"%s was moved to fit collectives that may be of other steps than those of "
			"%s, so the "
			"error between them is unknown. Check that all hosts profiled the same "
			"steps",
			doubtful->name, all->hosts.items[doubtful->anchor].name);
	if (loose)
		hb_warn(warnings,
			"no collectives tie %s%s to %s, so the error between them is unknown: it "
			"is "
			"that of their wall clocks, often milliseconds. Profile the same steps on "
			"all",
			loose->name,
			nr_loose > 1 ? hb_label_of(" and %zu more", nr_loose - 1).text : "",
			first->name);
}

int cli_convert_hosts(const struct hb_hosts *hosts, const struct hb_cut_request *request,
		      const char *path, struct hb_warnings *warnings, struct hb_error *err)
{
	struct merger merger = {
		.hosts = hosts, .request = request, .warnings = warnings, .err = err
	};
	struct hb_perfetto_file file;
	int status = write_hosts(&merger, path, &file);

	if (status == 0)
		report_placements(&merger, file.nr_hosts);
	hb_placements_free(&merger.placements);
	hb_summary_free(&merger.summary);
	free(merger.usable.items);
	free(merger.origins.items);
	free(merger.ranks.items);
	return status;
}
