#include "analyze/report/report.h"
#include "analyze/report/sentence.h"

#include <inttypes.h>
#include <stdarg.h>

/* What fits a screen; --json has the rest. */
#define WIDTH 100
#define MAX_FIXES 3
#define MAX_CAUSES 6
#define MAX_DETAILS 6
#define MAX_DEVICES 8
#define MAX_LISTED_STEPS 5

struct page {
	const struct hb_job *job;
	const struct hb_report *report;
	FILE *out;
};

/* Prints a paragraph, broken at spaces. */
HB_PRINTF(3, 4) static void paragraph(const struct page *page, int indent, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (const char *line = text; *line;) {
		size_t room = (size_t)(WIDTH - indent);
		const char *space = strlen(line) > room ? memrchr(line, ' ', room + 1) : NULL;
		size_t len = space ? (size_t)(space - line) : strlen(line);

		fprintf(page->out, "%*s%.*s\n", indent, "", (int)len, line);
		line += len + (space != NULL);
	}
}

static const struct hb_device_report *device_of(const struct page *page,
						const struct hb_finding *finding)
{
	return finding->device == HB_NONE ? NULL : &page->report->devices.items[finding->device];
}

static struct hb_sentence verdict_of(const struct hb_device_report *device)
{
	struct hb_sentence sentence = { "" };

	if (device)
		snprintf(sentence.text, sizeof(sentence.text), "%s: Free %s. ",
			 hb_device_title(device).text,
			 hb_percent(device->free_ns, device->span_ns).text);
	return sentence;
}

static void print_finding(const struct page *page, const struct hb_finding *finding,
			  bool with_verdict)
{
	const struct hb_device_report *device = device_of(page, finding);

	/* One line, however long, so that it can be quoted and searched for. */
	fprintf(page->out, "%s%s\n", verdict_of(with_verdict ? device : NULL).text,
		hb_describe_finding(finding).text);
	if (finding->chain_length > 1 && finding->culprit.name) {
		fprintf(page->out, "  %s waited", hb_party_title(&finding->chain[0]).text);
		for (size_t i = 1; i < finding->chain_length; i++)
			fprintf(page->out, "%s for %s", i > 1 ? ", which waited" : "",
				hb_party_title(&finding->chain[i]).text);
		fputs(".\n", page->out);
	}
	paragraph(page, 2, "%s", finding->advice);
	HB_EACH(command, &finding->commands)
		fprintf(page->out, "    %s\n", *command);
}

static bool has_exited(const struct page *page, const struct hb_finding *finding)
{
	if (finding->commands.nr == 0)
		return false;

	const struct hb_thread *threads = page->job->trace->threads.items;
	bool is_culprit_gone = finding->culprit_threads.nr == 1 &&
			       threads[finding->culprit.thread].died_ns != HB_UNKNOWN;
	return is_culprit_gone || threads[finding->victim.thread].died_ns != HB_UNKNOWN;
}

/* The first finding, and the next few that have something to paste. */
static void print_fixes(const struct page *page, const struct hb_device_report *introduced)
{
	const struct hb_finding *last = NULL;
	bool has_stale_ids = false;
	int nr_printed = 0;

	HB_EACH(finding, &page->report->findings) {
		if (last && (finding->commands.nr == 0 || nr_printed == MAX_FIXES))
			continue;
		print_finding(page, finding, device_of(page, finding) != introduced);
		introduced = device_of(page, finding);
		has_stale_ids |= has_exited(page, finding);
		last = finding;
		nr_printed++;
	}
	if (has_stale_ids)
		paragraph(page, 2,
			  "Threads ended during the recording: use the ids of their next run.");
}

static void print_row(const struct page *page, int indent, const char *label, int64_t ns,
		      int64_t whole_ns, int64_t count)
{
	enum {
		LABEL_WIDTH = 64
	};

	fprintf(page->out, "%*s%-*s %8s %6s", indent, "", LABEL_WIDTH - indent, label,
		hb_duration(ns).text, hb_percent(ns, whole_ns).text);
	if (count > 0)
		fprintf(page->out, " %6" PRId64 "x", count);
	fputc('\n', page->out);
}

static struct hb_sentence detail_of(const struct hb_finding *finding)
{
	struct hb_sentence sentence;
	const char *joint = finding->culprit.name ? " by " : finding->op ? " in " : "";

	snprintf(sentence.text, sizeof(sentence.text), "%s%s%s",
		 hb_party_title(&finding->victim).text, joint,
		 finding->culprit.name ? hb_culprit_title(finding).text
				       : hb_printable(finding->op ? finding->op : "").text);
	return sentence;
}

static void print_details(const struct page *page, const struct hb_device_report *device,
			  enum hb_cause cause)
{
	int position = 0;

	HB_EACH(finding, &page->report->findings) {
		if (device_of(page, finding) == device && finding->victim.name &&
		    position++ < MAX_DETAILS && finding->cause == cause)
			print_row(page, 4, detail_of(finding).text, finding->cost_ns,
				  device->free_ns, finding->count);
	}
}

static enum hb_cause largest_cause(const int64_t causes_ns[HB_NR_CAUSES])
{
	int largest = 0;

	for (int cause = 0; cause < HB_NR_CAUSES; cause++)
		largest = causes_ns[cause] > causes_ns[largest] ? cause : largest;
	return largest;
}

static void print_causes(const struct page *page, const struct hb_device_report *device)
{
	int64_t left_ns[HB_NR_CAUSES];
	int64_t rest_ns = device->free_ns;
	int64_t negligible_ns = device->free_ns / 2000; /* would print as 0.0% */

	memcpy(left_ns, device->causes_ns, sizeof(left_ns));
	for (int row = 0; row < MAX_CAUSES && rest_ns > negligible_ns; row++) {
		enum hb_cause largest = largest_cause(left_ns);

		print_row(page, 2, hb_cause_name(largest), left_ns[largest], device->free_ns, 0);
		print_details(page, device, largest);
		rest_ns -= left_ns[largest];
		left_ns[largest] = 0;
	}
	if (rest_ns > negligible_ns)
		print_row(page, 2, "other causes", rest_ns, device->free_ns, 0);
	print_row(page, 2, "Free", device->free_ns, device->free_ns, (int64_t)device->bubbles.nr);
}

static void print_steps(const struct page *page, const struct hb_device_report *device)
{
	const struct hb_step *least = device->steps.items;
	const struct hb_step *most = device->steps.items;

	if (device->steps.nr < 2)
		return;
	fputs("  Free by step:", page->out);
	HB_EACH(step, &device->steps) {
		least = step->free_ns < least->free_ns ? step : least;
		most = step->free_ns > most->free_ns ? step : most;
		if (device->steps.nr <= MAX_LISTED_STEPS)
			fprintf(page->out, "%s #%" PRId64 " %s",
				step == device->steps.items ? "" : ",", hb_max(step->number, 0),
				hb_duration(step->free_ns).text);
	}
	if (device->steps.nr > MAX_LISTED_STEPS)
		fprintf(page->out, " from %s (#%" PRId64 ") to %s (#%" PRId64 ") over %zu steps",
			hb_duration(least->free_ns).text, hb_max(least->number, 0),
			hb_duration(most->free_ns).text, hb_max(most->number, 0), device->steps.nr);
	fputc('\n', page->out);
}

static double free_share(const struct hb_device_report *device)
{
	return (double)device->free_ns / (double)device->span_ns;
}

/* The device with the most Free after @previous, or NULL. */
static const struct hb_device_report *next_worst(const struct page *page,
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

static void print_devices(const struct page *page)
{
	const struct hb_device_report *device = NULL;
	size_t nr_devices = page->report->devices.nr;

	fprintf(page->out, "\n  %-12s %9s %10s %14s %9s %7s  %s\n", "", "Span", "Computing",
		"Communication", "Free", "", "Largest cause");
	for (size_t i = 0; i < MAX_DEVICES && (device = next_worst(page, device)); i++) {
		enum hb_cause largest = largest_cause(device->causes_ns);

		fprintf(page->out, "  %-12s %9s %10s %14s %9s %7s  %s\n",
			hb_device_title(device).text, hb_duration(device->span_ns).text,
			hb_duration(device->computing_ns).text,
			hb_duration(device->communication_ns).text,
			hb_duration(device->free_ns).text,
			hb_percent(device->free_ns, device->span_ns).text,
			device->free_ns > 0 ? hb_cause_name(largest) : "");
	}
	if (nr_devices > MAX_DEVICES)
		fprintf(page->out, "  and %zu with less Free; --json lists them\n",
			nr_devices - MAX_DEVICES);
}

/* Leads with the whole picture where the first finding is only a small part of it. */
static bool print_overview(const struct page *page, const struct hb_device_report *device)
{
	const struct hb_finding *first =
		page->report->findings.nr ? page->report->findings.items : NULL;
	enum hb_cause cause = largest_cause(device->causes_ns);
	struct hb_label share = hb_percent(device->causes_ns[cause], device->free_ns);
	struct hb_sentence verdict = verdict_of(device);

	if (!first && !hb_is_host_bound(device) && device->free_ns < device->span_ns / 10)
		paragraph(page, 0, "%sThe job is not host bound: nothing to fix.", verdict.text);
	else if (first && device_of(page, first) == device &&
		 first->cost_ns > device->causes_ns[cause] / 2)
		return false;
	else if (cause == HB_CAUSE_UNKNOWN)
		paragraph(page, 0, "%sThe inputs cannot explain %s of it.", verdict.text,
			  share.text);
	else if (cause == HB_CAUSE_DEVICE_WAIT)
		paragraph(page, 0, "%s%s of it is gaps between tasks that were launched in time.",
			  verdict.text, share.text);
	else
		paragraph(page, 0, "%s%s of it is '%s', in several parts.", verdict.text,
			  share.text, hb_cause_name(cause));
	return true;
}

/* Perfetto counts from its earliest event. */
static void print_where_to_look(const struct page *page, const struct hb_finding *finding)
{
	int64_t start_ns = page->job->trace->range.start_ns;

	HB_EACH(device, &page->report->devices) {
		if (device->is_traced)
			start_ns = hb_min(start_ns, device->profile->range.start_ns);
	}
	fprintf(page->out,
		"\nTo see the first finding, run 'hbtrace convert' on the same inputs and go to "
		"%.4f s.\n",
		(double)(finding->worst.start_ns - start_ns) / HB_NS_PER_S);
}

/* That of the first finding, unless another sits idle far more with nothing found. */
static const struct hb_device_report *leading_device(const struct page *page)
{
	const struct hb_report *report = page->report;
	size_t first = report->findings.nr > 0 ? report->findings.items[0].device : 0;
	double factor = report->findings.nr > 0 ? 2 : 1;
	const struct hb_device_report *worst = next_worst(page, NULL);

	return worst && free_share(worst) > factor * free_share(&report->devices.items[first])
		       ? worst
		       : &report->devices.items[first];
}

static void print_profiled(const struct page *page)
{
	const struct hb_report *report = page->report;
	const struct hb_device_report *device = leading_device(page);

	print_fixes(page, print_overview(page, device) ? device : NULL);
	fprintf(page->out, "\nWhere the Free of %s went, in a span of %s:\n",
		hb_device_title(device).text, hb_duration(device->span_ns).text);
	print_causes(page, device);
	print_steps(page, device);
	if (report->devices.nr > 1)
		print_devices(page);

	if (report->findings.nr > 0 && device->is_traced)
		print_where_to_look(page, report->findings.items);
	else if (!device->is_traced && device->causes_ns[HB_CAUSE_HOST] > 0 &&
		 hb_is_host_bound(device))
		fputs("\nNext, to learn why the host was late:\n"
		      "    sudo hbtrace record -d 30     # while the job's profiler is active\n"
		      "    hbtrace advise trace.dat PROFILE_DIR\n",
		      page->out);
}

/* No finding is no comfort if the trace hides the thread. */
static void print_coverage(const struct page *page)
{
	const struct hb_trace *trace = page->job->trace;

	HB_EACH(party, &page->report->dispatchers) {
		const struct hb_thread *thread = &trace->threads.items[party->thread];
		int64_t end_ns =
			thread->died_ns == HB_UNKNOWN ? trace->range.end_ns : thread->died_ns;
		int64_t life_ns = end_ns - hb_max(thread->born_ns, trace->range.start_ns);
		int64_t seen_ns = thread->running_ns + thread->runnable_ns + thread->sleeping_ns;

		if (party->role && trace->nr_loss_gaps > 0 && seen_ns < life_ns - life_ns / 10) {
			paragraph(page, 0,
				  "Events were lost: the trace shows only %s of the time of %s.",
				  hb_percent(seen_ns, life_ns).text, hb_party_title(party).text);
			return;
		}
	}
}

static void print_unprofiled(const struct page *page)
{
	const struct hb_report *report = page->report;
	const struct hb_trace *trace = page->job->trace;
	int64_t span_ns = hb_range_ns(trace->range);

	if (report->dispatchers_are_guessed)
		paragraph(page, 0,
			  "No dispatch thread (acl_thread, pt_autograd) is in the trace, so this "
			  "covers other threads.");
	print_coverage(page);
	if (report->findings.nr == 0)
		paragraph(page, 0, "The trace shows nothing that kept %s off a CPU for long.",
			  report->dispatchers_are_guessed ? "them" : "the dispatch threads");
	print_fixes(page, NULL);

	if (report->findings.nr > 0)
		fprintf(page->out, "\nDelays, in a trace of %s:\n", hb_duration(span_ns).text);
	for (size_t i = 0; i < report->findings.nr && i < MAX_DETAILS + MAX_CAUSES; i++) {
		const struct hb_finding *finding = &report->findings.items[i];
		struct hb_sentence label;

		snprintf(label.text, sizeof(label.text), "%-10s %s", hb_cause_name(finding->cause),
			 detail_of(finding).text);
		print_row(page, 2, label.text, finding->cost_ns, span_ns, finding->count);
	}
	fputs("\nA delay costs nothing while the device has work. To learn what these cost, add "
	      "the\n"
	      "profile of the same run: hbtrace advise TRACE PROFILE_DIR\n",
	      page->out);
}

void hb_report_write_text(const struct hb_job *job, const struct hb_report *report, FILE *out)
{
	const struct page page = { job, report, out };

	if (report->devices.nr > 0)
		print_profiled(&page);
	else
		print_unprofiled(&page);
}
