#include "convert/read/logs/phases.h"
#include "convert/read/logs/form.h"
#include "convert/read/logs/logs.h"

#include <inttypes.h>
#include <time.h>

struct import {
	const struct hb_evidence *evidence;
	struct hb_profile *profile;
	struct hb_map lane_by_thread;
	int64_t zone_ns; /* a printed time, plus this, is wall time */
};

/* Thousands of lines can come before the first record, and they have MindSpore's prefix. */
static bool recognise(const char *path, struct hb_str head)
{
	const char *info = strstr(head.text, "[INFO] ");
	struct hb_captures found;

	(void)path;
	if (head.text[strspn(head.text, " \t\r\n")] == '{')
		return false;
	return strstr(head.text, "Status record: ") ||
	       (info && hb_form_match("[INFO] {name}({pid}*):20*[mindspore/", info, &found));
}

static bool has_times(const struct hb_lifetime *lifetime)
{
	HB_EACH(phase, &lifetime->phases) {
		if (phase->total_ns != HB_UNKNOWN)
			return true;
	}
	return lifetime->open.nr > 0 && lifetime->open.items[0].start_ns != HB_UNKNOWN;
}

int hb_phases_find(const char *directory, struct hb_paths *logs)
{
	struct hb_evidence evidence = { 0 };
	int status = hb_logs_read((char *[]){ (char *)directory }, 1, &evidence,
				  &(struct hb_error){ "" });

	for (size_t i = 0; status == 0 && i < evidence.lifetimes.nr; i++) {
		const struct hb_lifetime *lifetime = &evidence.lifetimes.items[i];

		if (has_times(lifetime))
			status = hb_paths_add(
				logs, hb_evidence_path(&evidence, lifetime->last_place.file), NULL);
	}
	hb_evidence_free(&evidence);
	return status == -ENOMEM ? status : 0;
}

/* One offset serves a whole log, or a change to summer time would tear its phases apart. */
static int64_t zone_of(int64_t printed_ns)
{
	time_t seconds = printed_ns / HB_NS_PER_S;
	struct tm calendar = { 0 };

	gmtime_r(&seconds, &calendar);
	calendar.tm_isdst = -1;
	return (mktime(&calendar) - seconds) * HB_NS_PER_S;
}

static int lane_of(struct import *import, const struct hb_lifetime *lifetime, uint64_t thread,
		   uint32_t *out)
{
	const struct hb_process *process = &import->evidence->processes.items[lifetime->process];
	struct hb_profile *profile = import->profile;
	struct hb_lane lane = {
		.kind = HB_LANE_THREAD, .device = HB_NONE, .tid = HB_UNKNOWN, .thread = HB_NONE
	};
	struct hb_label name = hb_label_of("MindSpore phases");

	*out = hb_map_get(&import->lane_by_thread, thread);
	if (*out != HB_NONE)
		return 0;
	/* The log has pthread_t values, and only the main thread's tid can be known. */
	if (thread == lifetime->main_thread && process->pid == profile->pid)
		lane.tid = process->pid;
	if (process->pid != profile->pid)
		name = process->rank == HB_UNKNOWN
			       ? hb_label_of("%s, pid %" PRId64, name.text, process->pid)
			       : hb_label_of("%s, rank %" PRId64, name.text, process->rank);
	if (thread != lifetime->main_thread)
		name = hb_label_of("%s, thread %" PRIx64, name.text, thread);
	*out = (uint32_t)profile->lanes.nr;
	HB_TRY(hb_names_add(&profile->names, name.text, &lane.name));
	HB_TRY(HB_PUSH(&profile->lanes, lane));
	return hb_map_put(&import->lane_by_thread, thread, *out);
}

static int add_arg(struct hb_profile *profile, const char *key, const char *value)
{
	struct hb_arg arg;

	HB_TRY(hb_names_add(&profile->names, key, &arg.key));
	HB_TRY(hb_names_add(&profile->names, value, &arg.value));
	return HB_PUSH(&profile->args, arg);
}

static int add_span(struct import *import, const struct hb_lifetime *lifetime, const char *name,
		    const struct hb_phase_run *run, bool has_end)
{
	struct hb_profile *profile = import->profile;
	struct hb_span span = { .kind = HB_SPAN_OTHER,
				.link = HB_NONE,
				.args = (uint32_t)profile->args.nr };
	uint32_t lane;

	if (run->start_ns == HB_UNKNOWN || run->end_ns < run->start_ns ||
	    profile->lanes.nr == HB_MAX_THREADS)
		return 0;
	if (import->zone_ns == HB_UNKNOWN)
		import->zone_ns = zone_of(run->start_ns);
	HB_TRY(lane_of(import, lifetime, run->thread, &lane));
	span.lane = lane;
	span.start_ns = hb_max(run->start_ns + import->zone_ns, 0);
	span.end_ns = hb_max(run->end_ns + import->zone_ns, 0);
	HB_TRY(hb_names_add(&profile->names, name, &span.name));
	if (run->graph != HB_UNKNOWN)
		HB_TRY(add_arg(profile, "graph id", hb_label_of("%" PRId64, run->graph).text));
	if (!has_end)
		HB_TRY(add_arg(profile, "end", "not logged; drawn to the last record"));
	HB_TRY(HB_PUSH(&profile->args, (struct hb_arg){ 0 }));
	return HB_PUSH(&profile->spans, span);
}

static int add_lifetime(struct import *import, const struct hb_lifetime *lifetime)
{
	struct hb_phase_run whole = { .graph = HB_UNKNOWN,
				      .thread = lifetime->main_thread,
				      .start_ns = lifetime->init_ns,
				      .end_ns = lifetime->exit_ns };

	hb_map_free(&import->lane_by_thread);
	HB_EACH(run, &lifetime->runs) {
		whole.end_ns = hb_max(whole.end_ns, run->end_ns);
		HB_TRY(add_span(import, lifetime, hb_evidence_text(import->evidence, run->name),
				run, true));
	}
	HB_EACH(open, &lifetime->open)
		whole.end_ns = hb_max(whole.end_ns, open->start_ns);
	HB_EACH(open, &lifetime->open) {
		struct hb_phase_run run = *open;

		run.end_ns = whole.end_ns;
		HB_TRY(add_span(import, lifetime, hb_evidence_text(import->evidence, run.name),
				&run, false));
	}
	return add_span(import, lifetime,
			lifetime->exit_place.line ? "init to exit" : "init, with no exit", &whole,
			lifetime->exit_place.line);
}

static int build(struct import *import, struct hb_error *err)
{
	const struct hb_evidence *evidence = import->evidence;
	struct hb_profile *profile = import->profile;
	int64_t nr_drawn = 0;

	HB_EACH(lifetime, &evidence->lifetimes) {
		const struct hb_process *process = &evidence->processes.items[lifetime->process];

		if (!has_times(lifetime))
			continue;
		profile->rank = nr_drawn == 0 ? process->rank : HB_UNKNOWN;
		profile->pid = nr_drawn++ == 0 ? process->pid : HB_UNKNOWN;
	}
	HB_EACH(lifetime, &evidence->lifetimes) {
		if (has_times(lifetime))
			HB_TRY(add_lifetime(import, lifetime));
	}
	if (profile->spans.nr == 0)
		return hb_fail(
			err, ENODATA,
			"%s: has no phases with times; run MindSpore with GLOG_v=1, and keep "
			"each line's prefix",
			profile->path);
	HB_TRY(hb_profile_index(profile));
	profile->ticks_with_wall_clock = true;
	profile->wall_offset_ns = 0;
	profile->is_from_log = true;
	return 0;
}

static int read_log(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		    struct hb_warnings *warnings, struct hb_error *err)
{
	struct hb_evidence evidence = { .keeps_runs = true };
	struct import import = { &evidence, hb_profile_new(files->list.items[0]),
				 .zone_ns = HB_UNKNOWN };
	int status = import.profile ? hb_logs_read(files->list.items, 1, &evidence, err) : -ENOMEM;

	(void)for_drawing;
	if (status == 0 || status == -ENODATA)
		status = build(&import, err);
	HB_EACH(line, &evidence.warnings.lines)
		hb_warn(warnings, "%s", *line);
	if (status == 0)
		*out = import.profile;
	else
		hb_profile_free(import.profile);
	hb_map_free(&import.lane_by_thread);
	hb_evidence_free(&evidence);
	return status;
}

const struct hb_profile_format hb_phases_format = { .recognise = recognise, .read = read_log };
