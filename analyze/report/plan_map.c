/* One character for each CPU, node by node. */
#include "analyze/report/plan.h"

#include <inttypes.h>

#define CPUS_PER_LINE 64
#define CPUS_PER_GROUP 8
#define RANKS '+'

static const char rank_marks[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

static const struct {
	char mark;
	const char *meaning;
} legend[] = {
	{ RANKS, HB_N("several ranks") },
	{ HB_MARK_CLASH, HB_N("the job and something that the plan moves") },
	{ 'd', HB_N("driver threads") },
	{ 'i', HB_N("IRQs") },
	{ 'w', HB_N("workqueues") },
	{ 'o', HB_N("other programs") },
	{ HB_MARK_IDLE, HB_N("none of these") },
};

/* Ranks go by their own numbers where all have one that fits. */
static char mark_of_rank(const struct hb_plan *plan, const struct hb_plan_rank *rank)
{
	const int64_t nr_marks = sizeof(rank_marks) - 1;
	bool by_number = true;

	HB_EACH(other, &plan->ranks)
		by_number &= other->rank >= 0 && other->rank < nr_marks;
	return rank_marks[by_number ? rank->rank : (rank - plan->ranks.items) % nr_marks];
}

static char mark_of_move(const struct hb_move *move)
{
	if (hb_moves_threads(move))
		return move->role == HB_AS_DRIVER ? 'd' : 'o';
	return move->kind == HB_MOVE_IRQ ? 'i' : 'w';
}

void hb_plan_draw(const struct hb_plan *plan, bool is_after, char marks[HB_MAX_CPUS])
{
	static const char by_priority[] = "diow.";

	memset(marks, HB_MARK_IDLE, HB_MAX_CPUS);
	HB_EACH(rank, &plan->ranks) {
		struct hb_cpuset cpus = hb_cpuset_of(is_after ? rank->cpus : rank->old_cpus);
		char mark = mark_of_rank(plan, rank);

		HB_EACH_CPU(cpu, &cpus)
			marks[cpu] =
				(char)(marks[cpu] == HB_MARK_IDLE || marks[cpu] == mark ? mark
											: RANKS);
	}
	HB_EACH(move, &plan->moves) {
		struct hb_cpuset cpus = hb_cpuset_of(is_after ? move->cpus : move->old_cpus);
		const char *mark = strchr(by_priority, mark_of_move(move));

		if (hb_is_in_job(move->role))
			continue;
		HB_EACH_CPU(cpu, &cpus) {
			const char *known = strchr(by_priority, marks[cpu]);

			marks[cpu] = (char)(!known ? HB_MARK_CLASH : known < mark ? *known : *mark);
		}
	}
}

static void print_line(const char *label, const struct hb_cpuset *cpus, const char *marks,
		       FILE *out)
{
	int nr_printed = 0;

	fprintf(out, "    %-7s", label);
	HB_EACH_CPU(cpu, cpus)
		fprintf(out, "%s%c", nr_printed++ % CPUS_PER_GROUP ? "" : " ", marks[cpu]);
	fputc('\n', out);
}

static bool is_own_digit(const struct hb_plan *plan, const struct hb_plan_rank *rank)
{
	return rank->rank >= 0 && rank->rank < 10 && mark_of_rank(plan, rank) == '0' + rank->rank;
}

void hb_plan_list_marks(enum hb_lang lang, const struct hb_plan *plan, const char *before,
			const char *after,
			void (*take)(void *sink, const char *mark, const char *meaning), void *sink)
{
	bool has_digits = false;

	HB_EACH(rank, &plan->ranks)
		has_digits |= is_own_digit(plan, rank);
	if (has_digits)
		take(sink, "0-9", hb_word(lang, "the dispatch threads of that rank"));
	HB_EACH(rank, &plan->ranks) {
		if (!is_own_digit(plan, rank))
			take(sink, (char[]){ mark_of_rank(plan, rank), '\0' },
			     hb_plan_rank_title(lang, rank).text);
	}
	for (size_t i = 0; i < HB_COUNT(legend); i++) {
		if (memchr(before, legend[i].mark, HB_MAX_CPUS) ||
		    memchr(after, legend[i].mark, HB_MAX_CPUS))
			take(sink, (char[]){ legend[i].mark, '\0' },
			     hb_word(lang, legend[i].meaning));
	}
}

static void print_mark(void *out, const char *mark, const char *meaning)
{
	fprintf(out, "  %-4s %s\n", mark, meaning);
}

void hb_plan_write_map(const struct hb_plan *plan, FILE *out)
{
	char before[HB_MAX_CPUS];
	char after[HB_MAX_CPUS];

	if (plan->nodes.nr == 0)
		return;
	hb_plan_draw(plan, false, before);
	hb_plan_draw(plan, true, after);
	fputc('\n', out);
	HB_EACH(node, &plan->nodes) {
		for (struct hb_cpuset rest = hb_cpuset_of(node->cpus);
		     !hb_cpuset_is_empty(&rest);) {
			struct hb_cpuset line = { 0 };
			int nr_cpus = 0;

			HB_EACH_CPU(cpu, &rest) {
				if (nr_cpus++ < CPUS_PER_LINE)
					hb_cpuset_add(&line, cpu);
			}
			fprintf(out, "  Node %" PRId64 ", CPUs %s\n", hb_max(node->node, 0),
				hb_cpuset_label(&line).text);
			print_line("before", &line, before, out);
			print_line("after", &line, after, out);
			rest = hb_cpuset_without(&rest, &line);
		}
	}
	hb_plan_list_marks(HB_ENGLISH, plan, before, after, print_mark, out);
}
