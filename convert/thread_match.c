#include "convert/thread_match.h"
#include "convert/clock_search.h"
#include "convert/id_match.h"
#include "convert/timing_match.h"

#include <inttypes.h>
#include <stdio.h>

struct matching {
	struct hb_job *job;
	bool has_users_offset;
	bool has_searched; /* for an offset: that reads the trace again, and one serves all */
};

/* Ftrace text has no process ids. A match tells both kinds of id. */
static void learn_ids(struct hb_trace *trace, const struct hb_profile *profile)
{
	int64_t pid = 0;

	HB_EACH(lane, &profile->lanes) {
		if (lane->thread == HB_NONE)
			continue;

		const struct hb_thread *thread = &trace->threads.items[lane->thread];
		if (thread->pid)
			pid = thread->pid;
		else if (!pid && thread->tid == lane->tid)
			pid = profile->pid;
		else if (!pid && lane->tid > 0 && lane->tid == profile->pid)
			pid = thread->tid;
	}
	HB_EACH(lane, &profile->lanes) {
		if (lane->thread == HB_NONE)
			continue;

		struct hb_thread *thread = &trace->threads.items[lane->thread];
		if (!thread->pid && hb_is_real_tid(pid))
			thread->pid = (int32_t)pid;
		if (!thread->ns_tid && hb_is_real_tid(lane->tid))
			thread->ns_tid = (int32_t)lane->tid;
	}
}

static bool has_match(const struct hb_profile *profile)
{
	HB_EACH(lane, &profile->lanes) {
		if (lane->thread != HB_NONE)
			return true;
	}
	return false;
}

static struct hb_label name_of(const struct hb_profile *profile, const struct hb_lane *lane)
{
	struct hb_label label;

	if (lane->tid == HB_UNKNOWN)
		snprintf(label.text, sizeof(label.text), "'%.60s'",
			 hb_names_text(&profile->names, lane->name));
	else
		snprintf(label.text, sizeof(label.text), "%" PRId64, lane->tid);
	return label;
}

static void warn_of_timing(struct hb_job *job, const struct hb_profile *profile,
			   const struct hb_id_match *matches)
{
	char list[400] = "";
	size_t len = 0;

	for (size_t i = 0; i < profile->lanes.nr && len < sizeof(list); i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (lane->thread == HB_NONE || lane->thread == matches[i].thread)
			continue;
		len += (size_t)snprintf(list + len, sizeof(list) - len, "%s%s is %s (%d)",
					len ? ", " : "", name_of(profile, lane).text,
					hb_printable(hb_thread_name(job->trace, lane->thread)).text,
					job->trace->threads.items[lane->thread].tid);
	}
	if (len > 0)
		hb_warn(&job->warnings,
			"%s: threads were matched by their timing, as no id leads to them: %s%s. "
			"'hbtrace record' saves a container's ids",
			profile->path, list, len < sizeof(list) ? "" : "...");
}

static bool is_trace_damaged(const struct matching *matching)
{
	return matching->job->trace->oddities[HB_ODD_DAMAGED] > 0;
}

static const char *reason_for_misfit(const struct matching *matching)
{
	if (is_trace_damaged(matching))
		return "it may have run in the part of the trace that is cut off or damaged";
	if (matching->has_users_offset)
		return "--clock-offset does not seem to fit (or the thread ran on CPUs that were "
		       "not recorded, or has a container's id)";
	if (!matching->job->trace->clock)
		return "text does not name its clock, and mono_raw does not seem to fit (or the "
		       "thread ran on CPUs that were not recorded, or has a container's id)";
	return "it ran on CPUs that were not recorded, or the clocks or ids do not belong together";
}

static void warn_of_misfit(struct matching *matching, const struct hb_profile *profile,
			   const struct hb_lane *lane, struct hb_fit fit)
{
	struct hb_clock_hint hint = { "" };

	if (!matching->has_searched && !has_match(profile)) {
		hint = hb_clock_search(matching->job, profile);
		matching->has_searched = true;
	}
	hb_warn(&matching->job->warnings,
		"%s: thread %s was off the CPU, says the trace, when %s of its ops began or ended: "
		"%s. %s counts as unknown.%s",
		profile->path, name_of(profile, lane).text,
		hb_percent(fit.nr_off, fit.nr_off + fit.nr_running).text,
		reason_for_misfit(matching),
		has_match(profile) ? "Its time" : "The time of every thread", hint.text);
}

static void warn_of_unmatched(struct matching *matching, const struct hb_profile *profile,
			      const struct hb_id_match *matches)
{
	static const char absent[] =
		"is not in the trace. If the job ran in a container, its timing singles out no "
		"thread either: use 'hbtrace record', which saves the container's ids, or give "
		"--pid_mapping. A wrong clock also spoils the timing";
	const char *absence =
		is_trace_damaged(matching) ? "is not in the readable part of the trace" : absent;
	bool has_told_of_misfit = false;
	/* Threads that dispatch nothing matter little, unless the profile has no others. */
	bool owes_a_warning = !has_match(profile);

	for (size_t i = 0; i < profile->lanes.nr; i++) {
		if (hb_lane_dispatches(&profile->lanes.items[i]) ||
		    matches[i].verdict == HB_MATCH_REFUTED)
			owes_a_warning = false;
	}
	for (size_t i = 0; i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];
		enum hb_match_verdict verdict = matches[i].verdict;

		if (lane->kind != HB_LANE_THREAD || lane->thread != HB_NONE)
			continue;
		if (verdict == HB_MATCH_REFUTED && (has_match(profile) || !has_told_of_misfit)) {
			warn_of_misfit(matching, profile, lane, matches[i].fit);
			has_told_of_misfit = true;
		} else if ((hb_lane_dispatches(lane) || owes_a_warning) &&
			   (verdict == HB_MATCH_AMBIGUOUS || verdict == HB_MATCH_ABSENT)) {
			hb_warn(&matching->job->warnings,
				"%s: thread %s %s. Its time counts as unknown", profile->path,
				name_of(profile, lane).text,
				verdict == HB_MATCH_ABSENT ? absence
							   : "fits threads of several containers");
			owes_a_warning = false;
		}
	}
}

static void take_id_matches(struct hb_profile *profile, const struct hb_id_match *matches)
{
	for (size_t i = 0; i < profile->lanes.nr; i++) {
		if (matches[i].verdict == HB_MATCH_FOUND)
			profile->lanes.items[i].thread = matches[i].thread;
	}
}

/* A container's small ids are often those of the host's kernel threads, which seldom run. */
static bool is_borne_out(const struct hb_profile *profile, const struct hb_id_match *matches)
{
	for (size_t i = 0; i < profile->lanes.nr; i++) {
		if (matches[i].verdict == HB_MATCH_FOUND && matches[i].fit.nr_running > 0)
			return true;
	}
	return false;
}

/*
 * Whether the ids may be a container's, of which some happen to be in use on the host. A thread
 * that spins there would bear them out, so all it takes is that another id leads nowhere.
 */
static bool may_be_chance(const struct hb_trace *trace, const struct hb_profile *profile,
			  const struct hb_id_match *matches)
{
	bool has_dead_end = false;

	for (size_t i = 0; i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (matches[i].verdict != HB_MATCH_FOUND)
			has_dead_end |= lane->kind == HB_LANE_THREAD && hb_is_real_tid(lane->tid);
		else if (trace->threads.items[matches[i].thread].ns_tid)
			return false;
	}
	return has_dead_end;
}

/* Whether timing has put a lane elsewhere than its id does. */
static bool is_overruled(const struct hb_profile *profile, const struct hb_id_match *matches)
{
	for (size_t i = 0; i < profile->lanes.nr; i++) {
		const struct hb_lane *lane = &profile->lanes.items[i];

		if (hb_is_real_tid(lane->tid) && lane->thread != HB_NONE &&
		    lane->thread != matches[i].thread)
			return true;
	}
	return false;
}

/* Timing has shown that the ids led to other threads. */
static void forget_id_matches(const struct hb_profile *profile, struct hb_id_match *matches)
{
	for (size_t i = 0; i < profile->lanes.nr; i++) {
		if (matches[i].thread != profile->lanes.items[i].thread)
			matches[i] = (struct hb_id_match){ .verdict = HB_MATCH_ABSENT,
							   .thread = HB_NONE };
	}
}

/* If timing agrees with refuted or doubted ids, the ids are right and the clock is not. */
static void keep_doubts(struct hb_profile *profile, const struct hb_id_match *matches)
{
	bool is_clock_wrong = false;

	for (size_t i = 0; i < profile->lanes.nr; i++)
		is_clock_wrong |= matches[i].verdict >= HB_MATCH_REFUTED &&
				  matches[i].thread == profile->lanes.items[i].thread;
	for (size_t i = 0; is_clock_wrong && i < profile->lanes.nr; i++) {
		if (matches[i].verdict != HB_MATCH_FOUND)
			profile->lanes.items[i].thread = HB_NONE;
	}
}

static int assign_threads(const struct hb_job *job, struct hb_profile *profile,
			  struct hb_id_match *matches)
{
	HB_TRY(hb_match_by_ids(job, profile, matches));
	if (!is_borne_out(profile, matches) || may_be_chance(job->trace, profile, matches)) {
		HB_TRY(hb_match_by_timing(job, profile));
		keep_doubts(profile, matches);
		if (is_overruled(profile, matches)) {
			forget_id_matches(profile, matches);
			return 0;
		}
	}
	take_id_matches(profile, matches);
	if (is_borne_out(profile, matches)) {
		HB_TRY(hb_match_by_timing(job, profile));
		keep_doubts(profile, matches);
	}
	return 0;
}

static int match_profile(struct matching *matching, struct hb_profile *profile)
{
	struct hb_id_match *matches = calloc(profile->lanes.nr + 1, sizeof(*matches));
	int status = matches ? assign_threads(matching->job, profile, matches) : -ENOMEM;

	if (status == 0) {
		warn_of_timing(matching->job, profile, matches);
		warn_of_unmatched(matching, profile, matches);
	}
	free(matches);
	return status;
}

static bool are_rivals(const struct hb_profile *a, const struct hb_profile *b)
{
	bool ranks_differ = a->rank != HB_UNKNOWN && b->rank != HB_UNKNOWN && a->rank != b->rank;
	bool hosts_differ = a->host_name && b->host_name && strcmp(a->host_name, b->host_name) != 0;

	if (!(ranks_differ || hosts_differ) || hb_range_ns(hb_range_clip(a->range, b->range)) <= 0)
		return false;
	HB_EACH(ours, &a->lanes) {
		for (size_t i = 0; ours->thread != HB_NONE && i < b->lanes.nr; i++) {
			if (b->lanes.items[i].thread == ours->thread)
				return true;
		}
	}
	return false;
}

static bool is_of_traced_host(const struct hb_job *job, const struct hb_profile *profile)
{
	const struct hb_snapshot *snapshot = job->trace->snapshot;

	return snapshot && snapshot->host_name && profile->host_name &&
	       strcmp(snapshot->host_name, profile->host_name) == 0;
}

/* Containers on different hosts use the same ids, but one thread cannot serve two ranks at once. */
static bool is_outclaimed(const struct hb_job *job, const struct hb_profile *profile)
{
	HB_EACH(other, &job->profiles) {
		if (are_rivals(profile, *other) &&
		    (!is_of_traced_host(job, profile) || is_of_traced_host(job, *other)))
			return true;
	}
	return false;
}

static int drop_rival_claims(struct hb_job *job)
{
	HB_VEC(struct hb_profile *) losers = { 0 };

	HB_TRY(HB_RESERVE(&losers, job->profiles.nr));
	HB_EACH(profile, &job->profiles) {
		if (is_outclaimed(job, *profile))
			losers.items[losers.nr++] = *profile;
	}
	HB_EACH(profile, &losers) {
		HB_EACH(lane, &(*profile)->lanes)
			lane->thread = HB_NONE;
		hb_warn(&job->warnings,
			"%s: has the same thread ids as another rank, so its time counts as "
			"unknown; give only the profiles of the host that was recorded",
			(*profile)->path);
	}
	free(losers.items);
	return 0;
}

int hb_match_threads(struct hb_job *job, bool has_users_offset)
{
	struct matching matching = { .job = job, .has_users_offset = has_users_offset };

	HB_EACH(profile, &job->profiles) {
		if (hb_job_traces(job, *profile))
			HB_TRY(match_profile(&matching, *profile));
	}
	HB_TRY(drop_rival_claims(job));
	HB_EACH(profile, &job->profiles)
		learn_ids(job->trace, *profile);
	return 0;
}
