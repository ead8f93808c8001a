/* A plan for people: its moves, what it predicts and what it leaves. */
#include "analyze/report/page.h"
#include "analyze/report/plan.h"

#include <inttypes.h>

#define TITLE_WIDTH 44
/* More moves of one kind to the same CPUs, for the same reason, are shown as one. */
#define MAX_ALIKE 2

static void print_safely(const struct hb_page *page, int indent, const char *before,
			 const char *text)
{
	char safe[1536];

	hb_text_escape(safe, sizeof(safe), text ? text : "", false);
	hb_paragraph(page, indent, "%s%s", before, hb_retell(page->lang, safe).text);
}

static struct hb_label list_label(const char *list)
{
	struct hb_cpuset cpus;

	return hb_cpuset_parse(list, &cpus) ? hb_cpuset_label(&cpus) : hb_label_of("?");
}

static size_t count_alike(const struct hb_plan *plan, size_t first)
{
	const struct hb_move *moves = plan->moves.items;
	size_t end = first + 1;

	while (end < plan->moves.nr && moves[end].kind == moves[first].kind &&
	       moves[end].role == moves[first].role && moves[end].cpus == moves[first].cpus &&
	       moves[end].reason == moves[first].reason &&
	       moves[end].compromise == moves[first].compromise)
		end++;
	return end - first > MAX_ALIKE ? end - first : 1;
}

struct hb_sentence hb_moves_title(enum hb_lang lang, const struct hb_plan *plan, size_t first,
				  size_t *nr)
{
	struct hb_sentence title = hb_retell(lang, hb_move_title(&plan->moves.items[first]).text);

	*nr = count_alike(plan, first);
	return *nr > 1 ? hb_tr(lang, "%s and %zu more", title.text, *nr - 1) : title;
}

static void print_moves(const struct hb_page *page, const struct hb_plan *plan)
{
	for (size_t i = 0, nr; i < plan->moves.nr; i += nr) {
		const struct hb_move *move = &plan->moves.items[i];
		struct hb_sentence title = hb_moves_title(page->lang, plan, i, &nr);

		fprintf(page->out, "%4zu  %-*s %s -> %s\n", i + 1, TITLE_WIDTH, title.text,
			list_label(move->old_cpus).text, list_label(move->cpus).text);
		print_safely(page, 8, "", move->reason);
		if (move->compromise)
			print_safely(page, 8, "But ", move->compromise);
	}
}

struct hb_label hb_plan_rank_title(enum hb_lang lang, const struct hb_plan_rank *rank)
{
	if (rank->rank != HB_UNKNOWN || rank->device != HB_UNKNOWN)
		return hb_rank_or_device(lang, rank->rank, rank->device);
	return hb_label_of("%s", rank->pid == HB_UNKNOWN
					 ? hb_word(lang, "The job")
					 : hb_tr(lang, "Process %" PRId64, rank->pid).text);
}

static bool is_share(int64_t part_ns, int64_t whole_ns)
{
	return part_ns >= 0 && whole_ns > 0;
}

static void print_predictions(const struct hb_page *page, const struct hb_plan *plan)
{
	bool has_heading = false;
	bool has_peers = false;

	HB_EACH(rank, &plan->ranks) {
		if (!is_share(rank->free_ns, rank->span_ns) ||
		    !is_share(rank->predicted_free_ns, rank->predicted_span_ns))
			continue;
		fputs(has_heading ? "" : "\nPredicted:\n", page->out);
		has_heading = true;
		has_peers |= rank->has_peers;
		fprintf(page->out, "  %-10s Free %6s -> %-6s",
			hb_plan_rank_title(page->lang, rank).text,
			hb_percent(rank->free_ns, rank->span_ns).text,
			hb_percent(rank->predicted_free_ns, rank->predicted_span_ns).text);
		if (is_share(rank->predicted_step_ns, rank->step_ns))
			fprintf(page->out, "  step %s -> %s", hb_duration(rank->step_ns).text,
				hb_duration(rank->predicted_step_ns).text);
		fputc('\n', page->out);
	}
	if (has_peers)
		hb_paragraph(page, 2,
			     "Here each rank is priced alone, though ranks wait for each other. "
			     "The report of advise prices the whole job.");
	if (!has_heading)
		fputs("\nThere is no prediction: the plan was made without a profile.\n",
		      page->out);
}

static void print_notes(const struct hb_page *page, const struct hb_plan *plan, const char *heading,
			enum hb_note_kind first, enum hb_note_kind last)
{
	HB_EACH(note, &plan->notes) {
		if (note->kind < first || note->kind > last)
			continue;
		if (heading)
			fprintf(page->out, "\n%s\n", hb_word(page->lang, heading));
		heading = NULL;
		print_safely(page, 2, "", note->text);
	}
}

void hb_plan_write_bad_bindings(enum hb_lang lang, const struct hb_plan *plan, FILE *out)
{
	print_notes(&(struct hb_page){ .out = out, .lang = lang }, plan, HB_N("Bad bindings:"),
		    HB_NOTE_SHARED_CORES, HB_NOTE_ISOLATED_RANGE);
}

static bool leaves_something(const struct hb_plan *plan)
{
	HB_EACH(note, &plan->notes) {
		if (note->kind == HB_NOTE_LEFT)
			return true;
	}
	return false;
}

const char *hb_plan_why_empty(const struct hb_plan *plan)
{
	return leaves_something(plan) ? HB_N("it found no move that would help")
				      : HB_N("no CPU needs rebinding");
}

void hb_plan_write_text(const struct hb_plan *plan, FILE *out)
{
	const struct hb_page page = { .out = out };

	if (plan->moves.nr == 0) {
		fprintf(out, "The plan is empty: %s.\n", hb_plan_why_empty(plan));
	} else {
		fprintf(out, "%zu move%s%s%s:\n", plan->moves.nr, plan->moves.nr == 1 ? "" : "s",
			plan->host.name ? " on " : "",
			hb_printable(plan->host.name ? plan->host.name : "").text);
		print_moves(&page, plan);
		hb_plan_write_map(plan, out);
		print_predictions(&page, plan);
	}
	hb_plan_write_bad_bindings(HB_ENGLISH, plan, out);
	print_notes(&page, plan, HB_N("Left as it is:"), HB_NOTE_LEFT, HB_NOTE_LEFT);
	print_notes(&page, plan, HB_N("Assumed:"), HB_NOTE_OTHER, HB_NOTE_ASSUMED);
}

void hb_plan_write_summary(enum hb_lang lang, const struct hb_plan *plan, const char *path,
			   FILE *out)
{
	const struct hb_page page = { .out = out, .lang = lang };
	struct hb_label file = hb_printable_path(path);
	struct hb_sentence moves = plan->moves.nr == 1 ? hb_tr(lang, "1 move")
						       : hb_tr(lang, "%zu moves", plan->moves.nr);

	fputc('\n', out);
	if (plan->moves.nr == 0)
		hb_paragraph(&page, 0, "The plan in %s is empty: %s.", file.text,
			     hb_word(lang, hb_plan_why_empty(plan)));
	else if (is_share(plan->free_ns, plan->span_ns))
		hb_paragraph(&page, 0,
			     "The plan in %s has %s, and predicts Free %s instead of %s. 'hbtrace "
			     "bind' shows and applies it.",
			     file.text, moves.text,
			     hb_percent(plan->predicted_free_ns, plan->predicted_span_ns).text,
			     hb_percent(plan->free_ns, plan->span_ns).text);
	else
		hb_paragraph(&page, 0,
			     "The plan in %s has %s. 'hbtrace bind' shows and applies it.",
			     file.text, moves.text);
}
