/* The text report: the verdict first, then its parts. */
#include "analyze/report/cluster.h"
#include "analyze/report/page.h"
#include "analyze/report/plan.h"
#include "analyze/report/report.h"

/* What fits a screen; --json has the rest. */
#define MAX_DELAYS 12
#define MAX_DEVICES 8

static double free_share(const struct hb_device_report *device)
{
	return (double)device->free_ns / (double)device->span_ns;
}

/* The device with the most Free after @previous, or NULL. */
static const struct hb_device_report *next_worst(const struct hb_page *page,
						 const struct hb_device_report *previous)
{
	const struct hb_device_report *worst = NULL;

	HB_EACH(device, &page->report->devices) {
		bool is_after = !previous || free_share(device) < free_share(previous) ||
				(free_share(device) == free_share(previous) && device > previous);

		if (is_after && (!worst || free_share(device) > free_share(worst)))
			worst = device;
	}
	return worst;
}

/* Two runs, or two hosts, can have the same ranks. */
static bool has_namesake(const struct hb_page *page, const struct hb_device_report *device)
{
	HB_EACH(other, &page->report->devices) {
		if (other->profile != device->profile &&
		    strcmp(hb_device_title(page->lang, other).text,
			   hb_device_title(page->lang, device).text) == 0)
			return true;
	}
	return false;
}

static void print_devices(const struct hb_page *page)
{
	const struct hb_device_report *device = NULL;
	size_t nr_devices = page->report->devices.nr;
	enum hb_lang lang = page->lang;

	fprintf(page->out, "\n  %-12s %*s %*s %*s %9s %7s  %s\n", "",
		HB_PADDED(9, hb_word(lang, "Span")), HB_PADDED(10, hb_word(lang, "Computing")),
		HB_PADDED(14, hb_word(lang, "Communication")), "Free", "",
		hb_word(lang, "Largest cause"));
	for (size_t i = 0; i < MAX_DEVICES && (device = next_worst(page, device)); i++) {
		enum hb_cause largest = hb_largest_cause(device->causes_ns);

		fprintf(page->out, "  %*s %9s %10s %14s %9s %7s  %s\n",
			HB_PADDED(-12, hb_device_title(lang, device).text),
			hb_duration(device->span_ns).text, hb_duration(device->computing_ns).text,
			hb_duration(device->communication_ns).text,
			hb_duration(device->free_ns).text,
			hb_percent(device->free_ns, device->span_ns).text,
			device->free_ns > 0 ? hb_cause_name(largest) : "");
		if (has_namesake(page, device)) {
			char path[1024];

			hb_text_escape(path, sizeof(path), device->profile->path, false);
			hb_line(page, 4, "in %s", path);
		}
	}
	if (nr_devices > MAX_DEVICES)
		hb_line(page, 2, "and %zu with less Free; --json lists them",
			nr_devices - MAX_DEVICES);
}

/* Leads with the whole picture where the first finding is only a small part of it. */
bool hb_print_overview(const struct hb_page *page, const struct hb_device_report *device)
{
	const struct hb_finding *first =
		page->report->findings.nr ? page->report->findings.items : NULL;
	enum hb_cause cause = hb_largest_cause(device->causes_ns);
	struct hb_label share = hb_percent(device->causes_ns[cause], device->free_ns);
	enum hb_lang lang = page->lang;
	struct hb_sentence overview;

	if (!first && !hb_is_host_bound(device) && device->free_ns < device->span_ns / 10)
		overview = page->job->warnings.is_profile_incomplete
				   ? hb_tr(lang, "The part that could be read is not host bound.")
			   : page->cluster->gain > 0 || page->cluster->missing_ranks.nr > 0
				   ? hb_tr(lang, "Its host keeps up.")
				   : hb_tr(lang, "The job is not host bound: nothing to fix.");
	else if (first && hb_device_of(page, first) == device &&
		 hb_max(first->cost_ns, first->gain.span_ns) > device->causes_ns[cause] / 2)
		return false;
	else if (cause == HB_CAUSE_UNKNOWN)
		overview = hb_tr(lang, "The inputs cannot explain %s of it.", share.text);
	else if (cause == HB_CAUSE_DEVICE_WAIT)
		overview = hb_tr(lang, "%s of it is gaps between tasks that were launched in time.",
				 share.text);
	else if (!hb_is_own_work(cause) && !hb_has_finding(page, device, cause))
		overview = hb_tr(lang,
				 "%s of it is '%s', but no one fix for that would give much back.",
				 share.text, hb_cause_name(cause));
	else
		overview = hb_tr(lang, "%s of it is '%s', in several parts.", share.text,
				 hb_cause_name(cause));
	hb_paragraph(page, 0, "%s", hb_join(hb_verdict_of(lang, device).text, overview.text).text);
	return true;
}

/* That of the first finding, unless another sits idle far more with nothing found. */
const struct hb_device_report *hb_leading_device(const struct hb_page *page)
{
	const struct hb_report *report = page->report;
	size_t first = report->findings.nr > 0 ? report->findings.items[0].device : 0;
	double factor = report->findings.nr > 0 ? 2 : 1;
	const struct hb_device_report *worst = next_worst(page, NULL);

	if (page->cluster->slow.nr > 0 && page->cluster->slow.items[0].kind == HB_SLOW_HOST)
		return &report->devices.items[page->cluster->slow.items[0].member];
	return worst && free_share(worst) > factor * free_share(&report->devices.items[first])
		       ? worst
		       : &report->devices.items[first];
}

void hb_print_next_step(const struct hb_page *page, const struct hb_device_report *device)
{
	if (!device) {
		hb_blank_line(page);
		hb_line(page, 0,
			"A delay costs nothing while the device has work. To learn what these "
			"cost, add the\n"
			"profile of the same run: hbtrace advise TRACE PROFILE_DIR");
	} else if (!device->is_traced && device->causes_ns[HB_CAUSE_HOST] > 0 &&
		   hb_is_host_bound(device)) {
		hb_blank_line(page);
		hb_line(page, 0, "Next, to learn why the host was late:");
		hb_command(page,
			   hb_label_of("sudo hbtrace record -d 30     # %s",
				       hb_word(page->lang, "while the job's profiler is active"))
				   .text);
		hb_command(page, "hbtrace advise trace.dat PROFILE_DIR");
	}
}

static void print_profiled(const struct hb_page *page)
{
	const struct hb_report *report = page->report;
	const struct hb_device_report *device = hb_leading_device(page);

	if (page->job->warnings.is_profile_incomplete)
		hb_paragraph(
			page, 0,
			"Part of a profile is missing or damaged, so these figures may be wrong.");
	hb_cluster_print_verdict(page, false);
	hb_print_fixes(page, hb_print_overview(page, device) ? device : NULL);
	hb_print_gains(page, device);
	hb_print_breakdown(page, device);
	if (report->devices.nr > 1 && hb_has_meetings(page->cluster))
		hb_cluster_write_table(page->lang, page->cluster, page->out);
	else if (report->devices.nr > 1)
		print_devices(page);

	if (report->findings.nr > 0) {
		fputc('\n', page->out);
		hb_paragraph(page, 0,
			     "--bubble N explains one bubble. Times are those of a viewer, in the "
			     "output of 'hbtrace convert'.");
	}
	hb_print_next_step(page, device);
}

/* No finding is no comfort if the trace hides the thread. */
static void print_coverage(const struct hb_page *page)
{
	const struct hb_trace *trace = page->job->trace;

	HB_EACH(party, &page->report->dispatchers) {
		const struct hb_thread *thread = &trace->threads.items[party->thread];
		int64_t end_ns =
			thread->died_ns == HB_UNKNOWN ? trace->range.end_ns : thread->died_ns;
		int64_t life_ns = end_ns - hb_max(thread->born_ns, trace->range.start_ns);
		int64_t seen_ns = thread->running_ns + thread->runnable_ns + thread->sleeping_ns;

		if (party->role && trace->nr_loss_gaps > 0 && seen_ns < life_ns - life_ns / 10) {
			hb_paragraph(page, 0,
				     "Events were lost: the trace shows only %s of the time of %s.",
				     hb_percent(seen_ns, life_ns).text,
				     hb_party_title(page->lang, party).text);
			return;
		}
	}
}

void hb_print_trace_overview(const struct hb_page *page)
{
	const struct hb_report *report = page->report;

	if (report->dispatchers_are_guessed)
		hb_paragraph(
			page, 0,
			"No dispatch thread (acl_thread, pt_autograd) is in the trace, so this "
			"covers other threads.");
	print_coverage(page);
	if (report->findings.nr == 0 && report->dispatchers_are_guessed)
		hb_paragraph(page, 0, "The trace shows nothing that kept them off a CPU for long.");
	else if (report->findings.nr == 0)
		hb_paragraph(page, 0,
			     "The trace shows nothing that kept the dispatch threads off a CPU for "
			     "long.");
}

static void print_unprofiled(const struct hb_page *page)
{
	const struct hb_report *report = page->report;
	int64_t span_ns = hb_range_ns(page->job->trace->range);

	hb_print_trace_overview(page);
	hb_print_fixes(page, NULL);

	if (report->findings.nr > 0) {
		fputc('\n', page->out);
		hb_line(page, 0, "Delays, in a trace of %s:", hb_duration(span_ns).text);
	}
	for (size_t i = 0; i < report->findings.nr && i < MAX_DELAYS; i++) {
		const struct hb_finding *finding = &report->findings.items[i];
		struct hb_sentence label;

		snprintf(label.text, sizeof(label.text), "%-10s %s", hb_cause_name(finding->cause),
			 hb_finding_title(page->lang, finding).text);
		hb_print_row(page, 2, label.text, finding->cost_ns, span_ns, finding->count);
	}
	hb_print_next_step(page, NULL);
}

void hb_report_write_text(enum hb_lang lang, const struct hb_job *job,
			  const struct hb_report *report, const struct hb_cluster *cluster,
			  FILE *out)
{
	const struct hb_page page = {
		.job = job, .report = report, .out = out, .cluster = cluster, .lang = lang
	};

	if (report->devices.nr > 0)
		print_profiled(&page);
	else
		print_unprofiled(&page);
	hb_plan_write_bad_bindings(lang, &report->plan, out);
}
