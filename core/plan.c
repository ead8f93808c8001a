#include "core/plan.h"
#include "core/json_fields.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#define FORMAT "hbtrace-plan"
#define WHAT "a plan from 'hbtrace advise --plan'"

const char *const hb_move_kind_names[] = { NULL, "thread", "process", "irq", "workqueue", NULL };
const char *const hb_note_kind_names[] = { NULL,	   "assumed",	     "left",
					   "shared_cores", "inherited_mask", "far_from_device",
					   "wandering",	   "isolated_range", NULL };
static const char *const role_names[] = { "other",  "main",   "launch", "autograd", "release",
					  "worker", "helper", "driver", NULL };

static const struct hb_field host_fields[] = {
	HB_FIELD(hb_plan_host, name),
	HB_FIELD(hb_plan_host, boot_id),
	HB_FIELD(hb_plan_host, cpus),
	HB_FIELD(hb_plan_host, isolated_cpus),
	HB_FIELD(hb_plan_host, last_start_ticks),
	{ 0 },
};

static const struct hb_field move_fields[] = {
	HB_CHOICE_FIELD(hb_move, kind, hb_move_kind_names),
	HB_FIELD(hb_move, name),
	HB_FIELD(hb_move, tid),
	HB_FIELD(hb_move, irq),
	HB_CPUS_FIELD(hb_move, cpus),
	HB_FIELD(hb_move, old_cpus),
	HB_FIELD(hb_move, reason),
	HB_FIELD(hb_move, compromise),
	HB_STRICT_CHOICE_FIELD(hb_move, role, role_names),
	HB_FIELD(hb_move, rank),
	HB_FIELD(hb_move, pid),
	HB_FIELD(hb_move, ns_tid),
	HB_FIELD(hb_move, start_ticks),
	HB_FIELD(hb_move, accelerator),
	HB_FIELD(hb_move, ordinal),
	HB_FIELD(hb_move, has_namesakes),
	{ 0 },
};

static const struct hb_field note_fields[] = {
	HB_CHOICE_FIELD(hb_plan_note, kind, hb_note_kind_names),
	HB_FIELD(hb_plan_note, rank),
	HB_FIELD(hb_plan_note, text),
	{ 0 },
};

static const struct hb_field rank_fields[] = {
	HB_FIELD(hb_plan_rank, rank),
	HB_FIELD(hb_plan_rank, pid),
	HB_FIELD(hb_plan_rank, device_kind),
	HB_FIELD(hb_plan_rank, device),
	HB_FIELD(hb_plan_rank, visible_device),
	HB_FIELD(hb_plan_rank, host_device),
	HB_FIELD(hb_plan_rank, device_cpus),
	HB_FIELD(hb_plan_rank, old_cpus),
	HB_CPUS_FIELD(hb_plan_rank, cpus),
	HB_FIELD(hb_plan_rank, span_ns),
	HB_FIELD(hb_plan_rank, free_ns),
	HB_FIELD(hb_plan_rank, step_ns),
	HB_FIELD(hb_plan_rank, predicted_span_ns),
	HB_FIELD(hb_plan_rank, predicted_free_ns),
	HB_FIELD(hb_plan_rank, predicted_step_ns),
	HB_FIELD(hb_plan_rank, has_peers),
	{ 0 },
};

static const struct hb_field process_fields[] = {
	HB_FIELD(hb_plan_process, pid),
	HB_FIELD(hb_plan_process, name),
	HB_FIELD(hb_plan_process, ns_pid),
	HB_FIELD(hb_plan_process, pid_namespace),
	HB_FIELD(hb_plan_process, start_ticks),
	HB_FIELD(hb_plan_process, cpus),
	HB_FIELD(hb_plan_process, worker_of),
	HB_FIELD(hb_plan_process, rank_settings),
	HB_FIELD(hb_plan_process, witness),
	HB_FIELD(hb_plan_process, cgroup),
	HB_FIELD(hb_plan_process, is_fork),
	HB_FIELD(hb_plan_process, is_kernel),
	{ 0 },
};

static const struct hb_field node_fields[] = {
	HB_FIELD(hb_plan_node, node),
	HB_FIELD(hb_plan_node, cpus),
	{ 0 },
};

static const struct hb_field plan_fields[] = {
	HB_FIELD(hb_plan, schema),
	HB_FIELD(hb_plan, format),
	HB_OBJECT_FIELD(hb_plan, host, host_fields),
	HB_FIELD(hb_plan, span_ns),
	HB_FIELD(hb_plan, free_ns),
	HB_FIELD(hb_plan, predicted_span_ns),
	HB_FIELD(hb_plan, predicted_free_ns),
	HB_STRICT_TABLE_FIELD(hb_plan, moves, move_fields),
	HB_TABLE_FIELD(hb_plan, notes, note_fields),
	HB_TABLE_FIELD(hb_plan, ranks, rank_fields),
	HB_TABLE_FIELD(hb_plan, processes, process_fields),
	HB_TABLE_FIELD(hb_plan, nodes, node_fields),
	{ 0 },
};

void hb_plan_free(struct hb_plan *plan)
{
	hb_fields_free(plan_fields, plan);
	hb_names_free(&plan->strings);
}

bool hb_is_workqueue_name(const char *name)
{
	return name[0] && name[0] != '.' && !strchr(name, '/');
}

/* NULL if nothing is. */
static const char *what_is_wrong(const struct hb_move *move)
{
	if (move->kind == HB_MOVE_INVALID)
		return "its \"kind\" must be thread, process, irq or workqueue";
	if (!move->name)
		return "it needs a \"name\"";
	if (!move->cpus || !move->cpus[0])
		return "its \"cpus\" must list one or more CPUs, from 0 to 4095";
	if (hb_moves_threads(move) && (move->tid <= 0 || move->tid > INT_MAX))
		return "it needs a \"tid\" above 0";
	if (move->kind == HB_MOVE_IRQ && (move->irq < 0 || move->irq > INT_MAX))
		return "it needs an \"irq\" number";
	if (move->kind == HB_MOVE_WORKQUEUE && !hb_is_workqueue_name(move->name))
		return "its \"name\" is not that of a workqueue";
	return NULL;
}

int hb_plan_read(const char *path, struct hb_plan *plan, struct hb_error *err)
{
	HB_TRY(hb_fields_read_file(path, WHAT, &plan->strings, plan_fields, plan, err));
	if (plan->schema < 1 || !plan->moves.items ||
	    (plan->format && strcmp(plan->format, FORMAT) != 0))
		return hb_fail(err, EBADMSG, "%s: is not " WHAT, path);
	HB_TRY(hb_check_format(path, "the plan", plan->schema, HB_PLAN_VERSION, err));
	HB_EACH(move, &plan->moves) {
		if (what_is_wrong(move))
			return hb_fail(err, EBADMSG,
				       "%s: move %td: %s; correct it, or make the plan again", path,
				       move - plan->moves.items + 1, what_is_wrong(move));
	}
	return 0;
}

static bool may_replace(const char *path)
{
	struct hb_error ignored;
	struct hb_plan old = { 0 };
	struct stat info;

	if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
		return true;
	hb_plan_read(path, &old, &ignored);

	bool is_plan = old.format ? strcmp(old.format, FORMAT) == 0 : old.moves.items != NULL;
	hb_plan_free(&old);
	return is_plan;
}

int hb_plan_write(struct hb_plan *plan, const char *path, struct hb_error *err)
{
	if (!may_replace(path))
		return hb_fail(err, EEXIST,
			       "%s: exists and is not a plan, so it was not replaced; --plan takes "
			       "the name of the file to write",
			       path);
	plan->schema = HB_PLAN_VERSION;
	plan->format = FORMAT;
	return hb_fields_write_file("--plan", path, plan_fields, plan, err);
}

const struct hb_plan_process *hb_plan_process(const struct hb_plan *plan, int64_t pid)
{
	HB_EACH(process, &plan->processes) {
		if (pid != HB_UNKNOWN && process->pid == pid)
			return process;
	}
	return NULL;
}

struct hb_label hb_move_title(const struct hb_move *move)
{
	struct hb_label name = hb_printable(move->name);

	if (move->kind == HB_MOVE_IRQ)
		return hb_label_of("IRQ %" PRId64 " (%s)", move->irq, name.text);
	if (move->kind != HB_MOVE_WORKQUEUE)
		return hb_label_of("%s %s (%" PRId64 ")", hb_move_kind_names[move->kind], name.text,
				   move->tid);
	return strcmp(move->name, HB_ALL_WORKQUEUES) == 0 ? hb_label_of("all unbound workqueues")
							  : hb_label_of("workqueue %s", name.text);
}
