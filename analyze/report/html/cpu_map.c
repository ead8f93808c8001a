/* The plan: who uses each CPU before and after it, its moves, and its notes. */
#include "analyze/report/cluster.h"
#include "analyze/report/html/sheet.h"
#include "analyze/report/plan.h"

#include <inttypes.h>

#define CPUS_PER_GROUP 8
#define FIRST_MOVES 8
#define MAX_MOVES 128
#define MAX_NOTES 40

/* Neighbouring ranks get different colours. */
static const char *class_of(char mark)
{
	return mark == HB_MARK_IDLE	    ? "vacant"
	       : mark == HB_MARK_CLASH	    ? "clash"
	       : mark >= 'a' && mark <= 'z' ? "stranger"
	       : mark % 2		    ? "job odd"
					    : "job";
}

static void put_marks(struct hb_html *html, const char *title, const struct hb_cpuset *group,
		      const char *marks, const char *old_marks)
{
	hb_put(html, "<tr><th>%s", title);
	HB_EACH_CPU(cpu, group)
		hb_put(html, "<td class=\"%s%s\" title=\"CPU %d\">%s", class_of(marks[cpu]),
		       marks[cpu] != old_marks[cpu] ? " changed" : "", cpu,
		       (char[]){ marks[cpu], '\0' });
}

/* Takes up to CPUS_PER_GROUP that follow each other out of @rest. */
static struct hb_cpuset take_group(struct hb_cpuset *rest)
{
	struct hb_cpuset group = { 0 };
	int first = hb_cpuset_next(rest, 0);

	for (int cpu = first;
	     cpu < first + CPUS_PER_GROUP && cpu < HB_MAX_CPUS && hb_cpuset_has(rest, cpu); cpu++) {
		hb_cpuset_add(&group, cpu);
		hb_cpuset_remove(rest, cpu);
	}
	return group;
}

static void put_key(void *html, const char *mark, const char *meaning)
{
	hb_put(html, "<li><code class=\"mark %s\">%s</code>%s", class_of(mark[0]), mark, meaning);
}

static void put_map(struct hb_html *html, const struct hb_plan *plan)
{
	bool has_moves = plan->moves.nr > 0;
	char before[HB_MAX_CPUS];
	char after[HB_MAX_CPUS];

	hb_plan_draw(plan, false, before);
	hb_plan_draw(plan, true, after);
	hb_put(html, "<ul class=legend>");
	hb_plan_list_marks(html->lang, plan, before, after, put_key, html);
	if (has_moves)
		hb_put(html, "<li><code class=\"mark vacant changed\">&nbsp;</code>%s",
		       hb_word(html->lang, "changed"));
	hb_put(html, "</ul>\n");
	HB_EACH(node, &plan->nodes) {
		struct hb_cpuset rest = hb_cpuset_of(node->cpus);

		hb_put(html, "<p class=node>");
		hb_put_text(html, "Node %" PRId64 ", CPUs %s", hb_max(node->node, 0),
			    hb_cpuset_label(&rest).text);
		hb_put(html, "</p><div class=cpus>\n");
		while (!hb_cpuset_is_empty(&rest)) {
			struct hb_cpuset group = take_group(&rest);

			hb_put(html, "<table><caption>%d</caption>", hb_cpuset_next(&group, 0));
			put_marks(html, has_moves ? hb_word(html->lang, "before") : "", &group,
				  before, before);
			if (has_moves)
				put_marks(html, hb_word(html->lang, "after"), &group, after,
					  before);
			hb_put(html, "</table>\n");
		}
		hb_put(html, "</div>\n");
	}
}

/* Writes up to @nr_rows from the move @first on, and returns the next. */
static size_t put_moves(struct hb_html *html, const struct hb_plan *plan, size_t first,
			size_t nr_rows)
{
	const struct hb_html_column columns[] = {
		{ hb_word(html->lang, "What moves"), false },
		{ hb_word(html->lang, "From CPUs"), false },
		{ hb_word(html->lang, "To CPUs"), false },
		{ hb_word(html->lang, "Why"), false },
	};

	hb_html_open_table(html, columns, HB_COUNT(columns));
	for (size_t nr; first < plan->moves.nr && nr_rows-- > 0; first += nr) {
		const struct hb_move *move = &plan->moves.items[first];
		struct hb_cpuset old_cpus = hb_cpuset_of(move->old_cpus);
		struct hb_cpuset cpus = hb_cpuset_of(move->cpus);

		hb_put(html, "<tr><th>%s<td class=list>%s<td class=list>%s<td class=text>%s",
		       hb_moves_title(html->lang, plan, first, &nr).text,
		       hb_cpuset_label(&old_cpus).text, hb_cpuset_label(&cpus).text,
		       hb_retell(html->lang, move->reason).text);
		if (move->compromise) {
			hb_put(html, "<br>");
			hb_put_text(html, "But %s", hb_retell(html->lang, move->compromise).text);
		}
		hb_put(html, "\n");
	}
	hb_html_close_table(html);
	return first;
}

static void put_all_moves(struct hb_html *html, const struct hb_plan *plan)
{
	hb_put(html, "<h3>%s</h3>\n", hb_word(html->lang, "Moves"));

	size_t next = put_moves(html, plan, 0, FIRST_MOVES);

	if (next == plan->moves.nr)
		return;
	hb_html_open_fold(html, plan->moves.nr - next);
	next = put_moves(html, plan, next, MAX_MOVES - FIRST_MOVES);
	if (next < plan->moves.nr)
		hb_put_note(html, "Left out: %zu more, which 'hbtrace bind' lists.",
			    plan->moves.nr - next);
	hb_html_close_fold(html);
}

static void put_notes(struct hb_html *html, const struct hb_plan *plan, const char *heading,
		      enum hb_note_kind first, enum hb_note_kind last)
{
	size_t nr = 0;

	HB_EACH(note, &plan->notes) {
		if (note->kind < first || note->kind > last || nr++ >= MAX_NOTES)
			continue;
		if (nr == 1)
			hb_put(html, "<h3>%s</h3>\n<ul>", heading);
		hb_put(html, "<li>%s\n", hb_retell(html->lang, note->text).text);
	}
	if (nr > 0)
		hb_put(html, "</ul>\n");
	if (nr > MAX_NOTES)
		hb_put_note(html, "Left out: %zu more, which 'hbtrace bind' lists.",
			    nr - MAX_NOTES);
}

static void put_opening(const struct hb_sheet *sheet, const struct hb_plan *plan)
{
	const struct hb_page *page = &sheet->prose;
	const char *path = sheet->advice->plan_path;

	if (sheet->advice->spans_hosts)
		hb_line(page, 2, "This covers only the host of %s.",
			hb_member_title(sheet->lang, hb_member_at(sheet, sheet->member)).text);
	if (plan->moves.nr == 0) {
		hb_line(page, 2, "The plan is empty: %s.",
			hb_word(sheet->lang, hb_plan_why_empty(plan)));
		return;
	}
	/* Among peers, the verdict's prediction is the better one. */
	if (plan->predicted_span_ns > 0 && !sheet->advice->spans_hosts)
		hb_line(page, 2,
			"With these moves, Free on this host is predicted to be %s instead of %s.",
			hb_percent(plan->predicted_free_ns, plan->predicted_span_ns).text,
			hb_percent(plan->free_ns, plan->span_ns).text);
	if (path)
		hb_line(page, 2, "The plan is in %s. 'hbtrace bind' shows and applies it.", path);
	else
		hb_line(page, 2,
			"To save the plan, run 'hbtrace advise' on this host's files with --plan "
			"FILE.");
}

int hb_put_plan(const struct hb_sheet *sheet)
{
	const struct hb_plan *plan = &sheet->advice->report->plan;
	struct hb_html *html = sheet->html;

	put_opening(sheet, plan);

	if (plan->nodes.nr > 0 && (plan->moves.nr > 0 || plan->ranks.nr > 0)) {
		hb_put(html, "<h3>%s</h3>\n", hb_word(sheet->lang, "Who may use each CPU"));
		put_map(html, plan);
	}
	if (plan->moves.nr > 0)
		put_all_moves(html, plan);
	put_notes(html, plan, hb_word(sheet->lang, "Bad bindings:"), HB_NOTE_SHARED_CORES,
		  HB_NOTE_ISOLATED_RANGE);
	put_notes(html, plan, hb_word(sheet->lang, "Left as it is:"), HB_NOTE_LEFT, HB_NOTE_LEFT);
	put_notes(html, plan, hb_word(sheet->lang, "Assumed:"), HB_NOTE_OTHER, HB_NOTE_ASSUMED);
	return 0;
}
