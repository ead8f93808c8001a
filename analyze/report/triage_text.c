/* Everything here that came from a log passes through print_wrapped() or print_verbatim(). */
#include "analyze/report/triage.h"

#include <inttypes.h>
#include <stdarg.h>

#define WIDTH 100
#define LINE_BYTES 2048
#define QUOTE_BYTES 280
#define MAX_CULPRITS 8
#define MAX_PROCESSES 16
#define MAX_TRACEBACK_LINES 16
#define NR_LONGEST_PHASES 8

struct page {
	const struct hb_evidence *evidence;
	const struct hb_triage *triage;
	FILE *out;
};

/* Breaks at spaces. Lines after the first are indented by @hang more. */
HB_PRINTF(4, 5)
static void print_wrapped(const struct page *page, int indent, int hang, const char *format, ...)
{
	char raw[LINE_BYTES];
	char safe[2 * LINE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	hb_text_escape(safe, sizeof(safe), raw, false);
	for (const char *line = safe; *line; indent += hang, hang = 0) {
		size_t room = (size_t)(WIDTH - indent);
		size_t len = strlen(line);

		if (len > room) {
			const char *space = memrchr(line, ' ', room + 1);

			len = space ? (size_t)(space - line) : strcspn(line, " ");
		}
		fprintf(page->out, "%*s%.*s\n", indent, "", (int)len, line);
		line += len + (line[len] == ' ');
	}
}

/* On one line, so that it can be searched for, and cut after @max_bytes. */
static void print_verbatim(const struct page *page, int indent, size_t max_bytes, const char *text)
{
	char safe[2 * LINE_BYTES];
	size_t len;

	hb_text_escape(safe, sizeof(safe), text, false);
	for (len = strnlen(safe, max_bytes); (safe[len] & 0xc0) == 0x80;)
		len--;
	fprintf(page->out, "%*s%.*s%s\n", indent, "", (int)len, safe, safe[len] ? "..." : "");
}

static void print_traceback(const struct page *page, const char *text)
{
	int nr_lines = 0;

	for (const char *at = text; (at = strchr(at, '\n')) && at[1]; at++)
		nr_lines++;
	if (nr_lines >= MAX_TRACEBACK_LINES)
		print_verbatim(page, 4, WIDTH, "...");
	for (const char *line = text; *line; nr_lines--) {
		int len = (int)strcspn(line, "\n");
		char copy[LINE_BYTES];

		snprintf(copy, sizeof(copy), "%.*s", len, line);
		if (nr_lines < MAX_TRACEBACK_LINES)
			print_verbatim(page, 4, QUOTE_BYTES, copy);
		line += len + (line[len] == '\n');
	}
}

static struct hb_label exit_text(const struct hb_involved *party)
{
	if (party->signal != HB_UNKNOWN)
		return hb_label_of(", ended by %s", hb_signal_name(party->signal).text);
	if (party->exit_code != HB_UNKNOWN)
		return hb_label_of(", exit code %" PRId64, party->exit_code);
	return (struct hb_label){ "" };
}

static void print_party(const struct page *page, const struct hb_involved *party)
{
	struct hb_label local = { "" };

	if (party->rank != HB_UNKNOWN && party->local_rank != HB_UNKNOWN)
		local = hb_label_of(", local rank %" PRId64, party->local_rank);
	print_wrapped(page, 2, 2, "%s%s: %s%s%s", hb_involved_title(party).text, local.text,
		      party->cause, party->is_inferred ? " (inferred)" : "", exit_text(party).text);
}

static void print_culprits(const struct page *page)
{
	const struct hb_triage *triage = page->triage;

	if (triage->culprits.nr == 0)
		return;
	fprintf(page->out, "\nCulprit%s\n", triage->culprits.nr > 1 ? "s" : "");
	for (size_t i = 0; i < triage->culprits.nr && i < MAX_CULPRITS; i++) {
		print_party(page, &triage->culprits.items[i]);
		if (i == 0 && triage->culprits.items[i].traceback)
			print_traceback(page, triage->culprits.items[i].traceback);
	}
	if (triage->culprits.nr > MAX_CULPRITS)
		fprintf(page->out, "  and %zu more, which --json lists\n",
			triage->culprits.nr - MAX_CULPRITS);
}

/* Many victims with one cause share a line. */
static void print_victims_like(const struct page *page, const struct hb_involved *first)
{
	const struct hb_involved *end = page->triage->victims.items + page->triage->victims.nr;
	HB_VEC(int64_t) ranks = { 0 };
	size_t count = 0;

	for (const struct hb_involved *victim = first; victim < end; victim++) {
		if (strcmp(victim->cause, first->cause) != 0)
			continue;
		count++;
		if (victim->rank != HB_UNKNOWN && HB_PUSH(&ranks, victim->rank) < 0)
			break;
	}
	if (ranks.nr == count)
		print_wrapped(page, 2, 2, "%s: %s", hb_ranks_label(ranks.items, ranks.nr).text,
			      first->cause);
	else
		print_wrapped(page, 2, 2, "%zu process%s: %s", count, count == 1 ? "" : "es",
			      first->cause);
	free(ranks.items);
}

static void print_victims(const struct page *page)
{
	const struct hb_triage *triage = page->triage;

	if (triage->victims.nr > 0)
		fprintf(page->out, "\n%s\n", triage->culprits.nr ? "Victims" : "Affected");
	HB_EACH(victim, &triage->victims) {
		const struct hb_involved *first = triage->victims.items;

		while (strcmp(first->cause, victim->cause) != 0)
			first++;
		if (triage->victims.nr <= MAX_CULPRITS)
			print_party(page, victim);
		else if (first == victim)
			print_victims_like(page, victim);
	}
}

static void print_findings(const struct page *page)
{
	static const char *const headings[] = { "Evidence", "Warnings", "Notes" };

	HB_EACH(finding, &page->triage->findings) {
		char place[LINE_BYTES];

		if (finding == page->triage->findings.items ||
		    finding[-1].weight != finding->weight)
			fprintf(page->out, "\n%s\n", headings[finding->weight]);
		print_wrapped(page, 2, 0, "%s", finding->text);
		if (finding->place.line == 0)
			continue;
		snprintf(place, sizeof(place), "%s:%" PRId64,
			 hb_evidence_path(page->evidence, finding->place.file),
			 finding->place.line);
		print_verbatim(page, 4, sizeof(place), place);
		if (finding->quote && *finding->quote) {
			fputs("    | ", page->out);
			print_verbatim(page, 0, QUOTE_BYTES, finding->quote);
		}
	}
}

static struct hb_label time_text(int64_t ns)
{
	return ns == HB_UNKNOWN ? hb_label_of("-") : hb_duration(ns);
}

static struct hb_label lifetime_title(const struct page *page, const struct hb_lifetime *lifetime)
{
	const struct hb_process *process = &page->evidence->processes.items[lifetime->process];

	if (process->rank != HB_UNKNOWN)
		return hb_label_of("rank %" PRId64, process->rank);
	return process->pid == HB_UNKNOWN ? hb_label_of("process")
					  : hb_label_of("pid %" PRId64, process->pid);
}

static bool is_among_longest(const struct hb_lifetime *lifetime,
			     const struct hb_status_phase *phase)
{
	int nr_longer = 0;

	HB_EACH(other, &lifetime->phases)
		nr_longer += other->total_ns > phase->total_ns ||
			     (other->total_ns == phase->total_ns && other < phase);
	return nr_longer < NR_LONGEST_PHASES && phase->total_ns != HB_UNKNOWN;
}

static void print_phases(const struct page *page, const struct hb_lifetime *lifetime,
			 bool lists_all)
{
	HB_EACH(phase, &lifetime->phases) {
		struct hb_label name = hb_printable(hb_evidence_text(page->evidence, phase->name));
		int indent = 4 + 2 * (int)hb_min(phase->depth, 8);

		if (!lists_all && !is_among_longest(lifetime, phase))
			continue;
		if (phase->graph != HB_UNKNOWN)
			name = hb_label_of("%s, graph %" PRId64, name.text, phase->graph);
		fprintf(page->out, "%*s%-*s %9s %8" PRId64 "x\n", indent, "", 60 - indent,
			name.text, time_text(phase->total_ns).text, phase->count);
	}
}

static void print_lifetimes(const struct page *page, bool lists_phases)
{
	const struct hb_triage *triage = page->triage;
	uint32_t culprit = triage->culprits.nr ? triage->culprits.items[0].process : HB_NONE;
	size_t nr_lifetimes = page->evidence->lifetimes.nr;
	size_t nr_shown = 0;

	if (nr_lifetimes == 0)
		return;
	fprintf(page->out, "\n%-14s %12s %9s %9s  End\n", "MindSpore", "Init to exit", "Compile",
		"Run");
	HB_EACH(lifetime, &page->evidence->lifetimes) {
		char row[LINE_BYTES];

		if (!lists_phases && nr_shown >= MAX_PROCESSES && lifetime->process != culprit)
			continue;
		nr_shown++;
		snprintf(row, sizeof(row), "%-12s %12s %9s %9s  %s",
			 lifetime_title(page, lifetime).text,
			 time_text(hb_lifetime_span_ns(lifetime)).text,
			 time_text(hb_lifetime_busy_ns(lifetime, false)).text,
			 time_text(hb_lifetime_busy_ns(lifetime, true)).text,
			 hb_lifetime_stop(page->evidence, lifetime).text);
		print_verbatim(page, 2, sizeof(row), row);
		if (lists_phases || lifetime->process == culprit || nr_lifetimes == 1)
			print_phases(page, lifetime, lists_phases);
	}
	if (!lists_phases)
		fprintf(page->out, "  --phases lists every phase%s.\n",
			nr_shown < nr_lifetimes
				? hb_label_of(" of all %zu processes", nr_lifetimes).text
				: "");
}

void hb_triage_write_text(const struct hb_evidence *evidence, const struct hb_triage *triage,
			  bool lists_phases, FILE *out)
{
	const struct page page = { evidence, triage, out };
	const char *error_class = hb_error_class_name(triage->error_class);

	print_wrapped(&page, 0, 0, "Verdict: %s%s. %s", hb_outcome_name(triage->outcome),
		      error_class ? hb_label_of(" (%s error)", error_class).text : "",
		      triage->summary);
	print_culprits(&page);
	print_victims(&page);
	print_findings(&page);
	print_lifetimes(&page, lists_phases);
	if (triage->next_steps.nr > 0)
		fputs("\nNext\n", out);
	HB_EACH(step, &triage->next_steps)
		print_wrapped(&page, 2, 2, "- %s", *step);
}
