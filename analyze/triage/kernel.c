/* Which of the kernel's events fall in the job's time, and what they did to it. */
#include "analyze/triage/kernel_ties.h"

#define MINUTE_NS (60 * HB_NS_PER_S)
/* dmesg -T works its times out from the uptime, and drifts. */
#define SLACK_NS (5 * HB_NS_PER_S)
/* If a job's logs have no time before its failure: PyTorch's 30-minute timeout, and 5. */
#define LOOK_BACK_NS (35 * MINUTE_NS)
/* Links go down and up while a host boots. */
#define BOOT_NS (5 * MINUTE_NS)
#define MAX_ZONE_NS (15 * 60 * MINUTE_NS)
#define MAX_CITED 12

struct window {
	struct hb_stamp start;
	struct hb_stamp end; /* HB_STAMP_NONE if the logs do not show that the job ended */
	bool has_job;
	bool is_start_guessed;
};

static void keep_earliest(struct hb_stamp *earliest, struct hb_stamp time)
{
	if (hb_stamp_is_local(time) && (!earliest->kind || hb_stamp_precedes(time, *earliest, 0)))
		*earliest = time;
}

static struct window window_of(const struct hb_case *case_)
{
	struct window window = { .has_job = case_->evidence->processes.nr > 0 };
	struct hb_stamp trouble = { 0 };

	HB_EACH(clue, &case_->evidence->clues) {
		if (clue->process == HB_NONE)
			continue;
		keep_earliest(&window.start, clue->time);
		if (hb_is_trouble(clue))
			keep_earliest(&trouble, clue->time);
		if ((clue->sign == HB_SIGN_EXIT || clue->sign == HB_SIGN_STOPPED ||
		     clue->sign == HB_SIGN_TIMEOUT) &&
		    hb_stamp_is_local(clue->time) && !hb_stamp_precedes(clue->time, window.end, 0))
			window.end = clue->time;
	}
	HB_EACH(process, &case_->evidence->processes) {
		const struct hb_log_file *file = &case_->evidence->files.items[process->file];

		if (!file->is_kernel)
			keep_earliest(&window.start, file->first_time);
	}
	window.is_start_guessed =
		trouble.kind && !hb_stamp_precedes(window.start, trouble, SLACK_NS);
	if (window.is_start_guessed)
		window.start.ns -= LOOK_BACK_NS;
	if (case_->since.kind) {
		window.start = case_->since;
		window.is_start_guessed = false;
	}
	return window;
}

/* Like events, whenever they came. */
struct series {
	struct hb_fault fault;
	int64_t count;
	bool is_placed; /* in the job's time */
	bool is_of_process;
};
typedef HB_VEC(struct series) series_list;

static bool is_outside(const struct window *window, const struct hb_clue *event)
{
	return hb_stamp_precedes(event->last_time, window->start, SLACK_NS) ||
	       hb_stamp_precedes(window->end, event->time, MINUTE_NS);
}

static bool is_boot_noise(const struct hb_case *case_, const struct hb_clue *event)
{
	struct hb_stamp start = case_->evidence->files.items[event->place.file].first_time;

	if (event->sign != HB_SIGN_LINK_DOWN || case_->has_trouble)
		return false;
	return event->time.kind == HB_STAMP_UPTIME
		       ? event->time.ns < BOOT_NS
		       : !hb_stamp_precedes(start, event->time, BOOT_NS);
}

static void add_event(struct hb_case *case_, series_list *list, const struct window *window,
		      const struct hb_clue *event, hb_name host)
{
	struct series added = {
		.fault = { HB_STRENGTH_KERNEL, HB_NONE, host, .clue = event },
		.count = event->count,
		.is_placed = hb_stamp_gap_ns(window->start, event->time) != HB_UNKNOWN,
	};

	added.fault.meaning = hb_meaning_of_event(case_, event, &added.is_of_process);
	HB_EACH(series, list) {
		if (series->fault.meaning.what == added.fault.meaning.what &&
		    series->fault.host == host &&
		    (!added.is_of_process || series->fault.clue->pid == event->pid)) {
			series->count += event->count;
			return;
		}
	}
	if (added.is_of_process)
		added.fault.process = hb_process_by_pid(case_, event->pid, host);
	if (added.fault.process == HB_NONE && added.is_placed) {
		added.fault.process = hb_process_by_device(case_, event, host);
		added.fault.is_inferred = added.fault.process == HB_NONE;
	}
	if (added.fault.process == HB_NONE && added.is_placed)
		added.fault.process = hb_process_by_signal(case_, event, host);
	HB_CASE_PUSH(case_, list, added);
}

static struct hb_involved party_of(const struct hb_case *case_, const struct series *series)
{
	struct hb_involved party = hb_involved_as(case_, series->fault.process);

	if (!party.host && series->fault.host)
		party.host = hb_evidence_text(case_->evidence, series->fault.host);
	if (party.process == HB_NONE && series->is_of_process)
		party.pid = series->fault.clue->pid;
	return party;
}

static struct hb_label subject_of(const struct hb_case *case_, const struct series *series)
{
	struct hb_involved party = party_of(case_, series);

	if (!series->is_of_process && party.process == HB_NONE && !party.host)
		return hb_label_of("the host");
	return hb_involved_title(&party);
}

/* A task can stay blocked for minutes and go on, and a device that no rank uses can fail. */
static bool bears_on_job(const struct hb_case *case_, const struct series *series)
{
	const struct hb_fault *fault = &series->fault;

	if (fault->meaning.bearing == HB_BEARING_NONE)
		return false;
	if (fault->process != HB_NONE)
		return fault->clue->sign != HB_SIGN_HUNG_TASK ||
		       (!case_->standings[fault->process].wait && case_->faults.nr == 0 &&
			case_->has_trouble);
	if (!series->is_placed || series->is_of_process || !case_->has_trouble ||
	    !hb_is_jobs_host(case_, fault->host))
		return false;
	/* What cannot be tied to a rank does not overrule a rank's own error. */
	HB_EACH(other, &case_->faults) {
		if (other->strength == HB_STRENGTH_SIGNAL || other->clue->sign == HB_SIGN_EXCEPTION)
			return false;
	}
	return true;
}

static void cite(struct hb_case *case_, const struct series *series, enum hb_weight weight,
		 const char *caveat)
{
	const struct hb_fault *fault = &series->fault;

	hb_cite(case_, weight, fault->meaning.cause, fault->clue, "%s %s%s%s.",
		subject_of(case_, series).text, fault->meaning.what,
		series->count > 1 ? hb_keep(case_, ", %" PRId64 " times", series->count) : "",
		caveat);
}

static void weigh_beside_job(struct hb_case *case_, const series_list *list)
{
	int64_t nr_unrelated = 0;

	HB_EACH(series, list) {
		if (bears_on_job(case_, series)) {
			/* With no time, it ties with the errors that it caused, and wins. */
			cite(case_, series, HB_WEIGHT_PROOF, "");
			HB_CASE_PUSH(case_, &case_->faults, series->fault);
		} else if (nr_unrelated++ < MAX_CITED) {
			cite(case_, series, HB_WEIGHT_WARNING,
			     series->is_placed ? ", while the job ran"
					       : "; its time cannot be set against the job's");
			if (!series->is_placed)
				hb_advise_step(
					case_,
					"To place the kernel's events in time, give 'dmesg -T', "
					"and --since if the job's logs have no times.");
		}
	}
	if (nr_unrelated > MAX_CITED)
		hb_point_at(case_, HB_WEIGHT_NOTE, "more_kernel_events", (struct hb_place){ 0 },
			    "%" PRId64 " more kinds of kernel event are not shown.",
			    nr_unrelated - MAX_CITED);
}

/* With no job to tie them to, the events speak for themselves. */
static void weigh_alone(struct hb_case *case_, const series_list *list)
{
	const struct series *first = NULL;
	int64_t nr_faults = 0;
	int64_t nr_others = 0;

	HB_EACH(series, list) {
		const struct hb_fault *fault = &series->fault;
		struct hb_involved party = party_of(case_, series);
		bool is_fault = fault->meaning.bearing != HB_BEARING_NONE &&
				fault->clue->sign != HB_SIGN_LINK_DOWN;

		if (is_fault ? nr_faults < MAX_CITED : nr_others++ < MAX_CITED)
			cite(case_, series, is_fault ? HB_WEIGHT_PROOF : HB_WEIGHT_WARNING, "");
		if (!is_fault)
			continue;
		nr_faults++;
		hb_advise_step(case_, fault->meaning.advice);
		if (party.pid != HB_UNKNOWN || party.host)
			hb_blame_party(case_, party, fault->meaning.cause, fault->clue->place,
				       false);
		/* The loss of a device says more than the bus error before it. */
		if (!first || first->fault.clue->sign == HB_SIGN_PCIE_FATAL)
			first = series;
	}
	if (!first)
		return;
	hb_advise_step(case_,
		       "Give the job's own logs too, to tie this to a rank and to the job's time.");
	hb_decide(
		case_,
		first->fault.clue->sign == HB_SIGN_HUNG_TASK ? HB_OUTCOME_HUNG : HB_OUTCOME_FAILED,
		first->fault.meaning.error_class, first->fault.meaning.cause, "%s %s.%s",
		subject_of(case_, first).text, first->fault.meaning.what,
		nr_faults > 1
			? hb_keep(case_, " The kernel logged %" PRId64 " faults in all.", nr_faults)
			: "");
}

static void check_coverage(struct hb_case *case_, const struct window *window, int64_t nr_outside)
{
	struct hb_stamp running = window->start;

	if (window->is_start_guessed)
		running.ns += LOOK_BACK_NS;
	for (uint32_t i = 0; i < case_->evidence->files.nr; i++) {
		const struct hb_log_file *file = &case_->evidence->files.items[i];

		if (file->is_kernel && hb_stamp_precedes(running, file->first_time, SLACK_NS))
			hb_point_at(
				case_, HB_WEIGHT_WARNING, "kernel_log_late",
				(struct hb_place){ i, 1 },
				"this kernel log begins at %s, and the job ran by %s, so earlier "
				"events are missing.",
				hb_stamp_text(file->first_time).text, hb_stamp_text(running).text);
	}
	if (nr_outside > 0)
		hb_point_at(
			case_, HB_WEIGHT_NOTE, "kernel_events_left_out", (struct hb_place){ 0 },
			"kernel events from before %s%s, or after the job, are left out: %" PRId64
			".",
			hb_stamp_text(window->start).text,
			window->is_start_guessed ? " (a guess at the job's start; --since sets it)"
						 : "",
			nr_outside);
}

/* A container often keeps UTC on a host that does not. */
static void check_zone(struct hb_case *case_, const struct window *window,
		       const struct hb_clue *event, hb_name host)
{
	int64_t gap_ns = hb_stamp_gap_ns(window->end, event->time);
	uint32_t process = hb_process_by_pid(case_, event->pid, host);

	if (process != HB_NONE && case_->standings[process].exit && gap_ns != HB_UNKNOWN &&
	    imaxabs(gap_ns) <= MAX_ZONE_NS)
		hb_cite(case_, HB_WEIGHT_WARNING, "clocks_differ", event,
			"this has the pid of %s, but lies outside the job's time, so it was not "
			"counted. If the logs are in different time zones, run 'dmesg -T' with the "
			"job's TZ.",
			hb_title_of(case_, process).text);
}

bool hb_weigh_kernel_events(struct hb_case *case_)
{
	struct window window = window_of(case_);
	series_list list = { 0 };
	int64_t nr_outside = 0;
	uint32_t file = HB_NONE;
	hb_name files_host = HB_NO_NAME;

	HB_EACH(event, &case_->evidence->clues) {
		if (event->process != HB_NONE || is_boot_noise(case_, event))
			continue;
		if (event->place.file != file)
			files_host = hb_host_in_path(case_->evidence, event->place.file);
		file = event->place.file;

		hb_name host = event->host ? event->host : files_host;
		if (is_outside(&window, event)) {
			nr_outside += event->count;
			check_zone(case_, &window, event, host);
		} else {
			add_event(case_, &list, &window, event, host);
		}
	}
	check_coverage(case_, &window, nr_outside);
	if (window.has_job)
		weigh_beside_job(case_, &list);
	else
		weigh_alone(case_, &list);
	free(list.items);
	return case_->triage->summary;
}
