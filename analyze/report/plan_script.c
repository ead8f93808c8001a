/* A plan as a POSIX shell script that goes by names, since the next launch has other ids. */
#include "analyze/report/plan.h"
#include "core/identity.h"

#include <inttypes.h>

static const char preamble[] =
	"#!/bin/sh\n"
	"# A binding plan from hbtrace. It has two uses:\n"
	"#   sh THIS               as root, after each boot: moves the driver, IRQs and services\n"
	"#   sh THIS COMMAND...    starts one rank on its CPUs; under torchrun, use --no-python\n"
	"\n"
	"status=0\n"
	"is_named() { { IFS= read -r name <\"$1\"; } 2>/dev/null && [ \"$name\" = \"$2\" ]; }\n"
	"missing() { printf 'not found: %s\\n' \"$1\" >&2; status=1; }\n"
	"\n"
	"# DIRECTORY FLAGS NAME CPUS: fails if nothing in the directory has that name.\n"
	"move_in() {\n"
	"\tfound=1\n"
	"\tfor task in $1/[0-9]*; do\n"
	"\t\tis_named \"$task/comm\" \"$3\" || continue\n"
	"\t\ttaskset \"$2\" \"$4\" \"${task##*/}\" >/dev/null || status=1\n"
	"\t\tfound=0\n"
	"\tdone\n"
	"\treturn $found\n"
	"}\n"
	"move_thread() { move_in '/proc/[0-9]*/task' -pc \"$@\" || missing \"$1\"; }\n"
	"move_process() { move_in /proc -apc \"$@\" || missing \"$1\"; }\n"
	"\n"
	"# NAME CPUS [PCI_ADDRESS]\n"
	"move_irq() {\n"
	"\tfound=1\n"
	"\tfor irq in /sys/kernel/irq/[0-9]*; do\n"
	"\t\tis_named \"$irq/actions\" \"$1\" || continue\n"
	"\t\t[ -z \"${3:-}\" ] || [ -e \"/sys/bus/pci/devices/$3/msi_irqs/${irq##*/}\" ] || "
	"continue\n"
	"\t\techo \"$2\" >\"/proc/irq/${irq##*/}/smp_affinity_list\" || status=1\n"
	"\t\tfound=0\n"
	"\tdone\n"
	"\t[ $found = 0 ] || missing \"$1\"\n"
	"}\n"
	"\n"
	"# NAME CPUS: waits in the background for the rank to start that thread.\n"
	"move_later() {\n"
	"\t(while sleep 1 && [ -e /proc/$$ ] && ! move_in /proc/$$/task -pc \"$@\"; do :; done &) "
	"\\\n"
	"\t\t</dev/null >/dev/null 2>&1\n"
	"}\n"
	"\n";

/* Whether the shell can read it back from a line, and a terminal can show it. */
static bool is_plain(const char *name)
{
	char escaped[PATH_MAX];

	hb_text_escape(escaped, sizeof(escaped), name, false);
	return strcmp(escaped, name) == 0;
}

/* Whether its name singles it out: in its rank, or else on the host. */
static bool can_name(const struct hb_plan *plan, const struct hb_move *move)
{
	const struct hb_plan_process *process = hb_plan_process(plan, move->pid);

	if (move->role == HB_AS_MAIN)
		return true;
	if (!is_plain(move->name) || move->has_namesakes || move->role == HB_AS_WORKER)
		return false;
	if (hb_is_in_job(move->role))
		return !process || process->name != move->name;
	return !hb_moves_threads(move) || !hb_is_common_name(move->name);
}

static void put_quoted(const char *text, FILE *out)
{
	fputc('\'', out);
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fputc(*text, out);
	}
	fputc('\'', out);
}

static void put_call(const char *function, const struct hb_move *move, FILE *out)
{
	fprintf(out, "%s ", function);
	put_quoted(move->name, out);
	fprintf(out, " %s", move->cpus);
	if (move->accelerator && is_plain(move->accelerator)) {
		fputc(' ', out);
		put_quoted(move->accelerator, out);
	}
	fputc('\n', out);
}

static void put_omission(const char *indent, const struct hb_move *move, FILE *out)
{
	fprintf(out, "%s# Left out, as its name does not single it out: %s, to CPUs %s\n", indent,
		hb_move_title(move).text, move->cpus);
}

static bool repeats_earlier(const struct hb_plan *plan, const struct hb_move *move)
{
	for (const struct hb_move *earlier = plan->moves.items; earlier < move; earlier++) {
		if (earlier->kind == move->kind && earlier->name == move->name &&
		    earlier->accelerator == move->accelerator && earlier->cpus == move->cpus &&
		    earlier->role == move->role &&
		    (!hb_is_in_job(move->role) || earlier->pid == move->pid))
			return true;
	}
	return false;
}

static bool is_of_rank(const struct hb_move *move, const struct hb_plan_rank *rank)
{
	return hb_is_in_job(move->role) && move->pid == rank->pid && move->rank == rank->rank;
}

static bool is_moved(const struct hb_plan *plan, const struct hb_plan_rank *rank)
{
	HB_EACH(move, &plan->moves) {
		if (is_of_rank(move, rank))
			return true;
	}
	return false;
}

/* Workers need no line: they inherit the range. */
static void put_launch(const struct hb_plan *plan, const struct hb_plan_rank *rank, FILE *out)
{

	const char *range = NULL;

	HB_EACH(move, &plan->moves) {
		if (!is_of_rank(move, rank) || repeats_earlier(plan, move))
			continue;
		if (move->role == HB_AS_MAIN)
			range = move->cpus;
		else if (!can_name(plan, move))
			put_omission("\t\t", move, out);
		else
			put_call("\t\tmove_later", move, out);
	}
	if (range)
		fprintf(out, "\t\texec taskset -c %s \"$@\"\n", range);
}

static void put_launches(const struct hb_plan *plan, FILE *out)
{
	fputs("if [ $# -gt 0 ]; then\n\tcase " HB_SHELL_RANK " in\n", out);
	HB_EACH(rank, &plan->ranks) {
		if (!is_moved(plan, rank) || (rank > plan->ranks.items && rank->pid != HB_UNKNOWN &&
					      rank[-1].pid == rank->pid))
			continue;
		if (!hb_plan_put_case(plan, rank, "\t", out))
			continue;
		put_launch(plan, rank, out);
		fputs("\t\t;;\n", out);
	}
	fputs("\tesac\n\texec \"$@\"\nfi\n\n", out);
}

bool hb_plan_put_case(const struct hb_plan *plan, const struct hb_plan_rank *rank,
		      const char *indent, FILE *out)
{
	size_t nr_namesakes = 0;
	size_t nr_others = 0;

	HB_EACH(other, &plan->ranks) {
		nr_others += other->pid != rank->pid || other->rank != rank->rank;
		nr_namesakes += other->pid != rank->pid && other->rank == rank->rank;
	}
	if (nr_others > 0 && (rank->rank < 0 || nr_namesakes > 0)) {
		fprintf(out,
			"%s# Left out, as no rank number singles it out: process %" PRId64
			", to CPUs %s\n",
			indent, hb_max(rank->pid, 0), rank->cpus ? rank->cpus : "?");
		return false;
	}
	if (nr_others == 0)
		fprintf(out, "%s*)\n", indent);
	else
		fprintf(out, "%s%" PRId64 ")\n", indent, rank->rank);
	return true;
}

static void put_host_move(const struct hb_plan *plan, const struct hb_move *move, FILE *out)
{
	struct hb_cpuset cpus = hb_cpuset_of(move->cpus);
	char mask[HB_CPULIST_SIZE];
	char path[PATH_MAX];

	if (!can_name(plan, move)) {
		put_omission("", move, out);
	} else if (move->kind == HB_MOVE_WORKQUEUE) {
		fprintf(out, "echo %s >", hb_cpuset_format_mask(&cpus, mask));
		put_quoted(hb_workqueue_path(move->name, path), out);
		fputs(" || status=1\n", out);
	} else {
		put_call(hb_label_of("move_%s", hb_move_kind_names[move->kind]).text, move, out);
	}
}

/* Whether it is a worker that gets its CPUs from the main thread of its rank. */
static bool inherits(const struct hb_plan *plan, const struct hb_move *move)
{
	HB_EACH(other, &plan->moves) {
		if (other->role == HB_AS_MAIN && other->rank == move->rank &&
		    other->cpus == move->cpus)
			return move->role == HB_AS_WORKER;
	}
	return false;
}

bool hb_plan_write_script(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings)
{
	size_t nr_left_out = 0;

	fputs(preamble, out);
	put_launches(plan, out);
	HB_EACH(move, &plan->moves) {
		if (!hb_is_in_job(move->role) && !repeats_earlier(plan, move))
			put_host_move(plan, move, out);
		nr_left_out += !can_name(plan, move) && !inherits(plan, move);
	}
	fputs("exit $status\n", out);
	if (nr_left_out > 0)
		hb_warn(warnings,
			"the script leaves out %zu of the %zu moves, as no name singles out what "
			"they move; "
			"--apply makes them all",
			nr_left_out, plan->moves.nr);
	return plan->moves.nr > 0;
}
