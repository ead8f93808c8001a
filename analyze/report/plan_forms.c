/* A plan as the settings of other tools. Names from a recording appear only in comments. */
#include "analyze/report/plan.h"
#include "core/identity.h"

#include <inttypes.h>

static bool is_npu(const struct hb_plan_rank *rank)
{
	return rank->cpus && rank->cpus[0] && rank->device_kind &&
	       strcmp(rank->device_kind, "NPU") == 0;
}

/* Prints each run of CPUs in @list as @before, "FIRST-LAST" and @after, with @between them. */
static void put_ranges(const char *list, const char *before, const char *after, const char *between,
		       FILE *out)
{
	struct hb_cpuset cpus = hb_cpuset_of(list);
	bool is_first = true;

	HB_EACH_CPU(cpu, &cpus) {
		int first = cpu;

		while (cpu + 1 < HB_MAX_CPUS && hb_cpuset_has(&cpus, cpu + 1))
			cpu++;
		fprintf(out, "%s%s%d-%d%s", is_first ? "" : between, before, first, cpu, after);
		is_first = false;
	}
}

/* For the forms that only give each rank a range. */
static void warn_of_ranges(const struct hb_plan *plan, struct hb_warnings *warnings)
{
	bool changes = false;

	HB_EACH(rank, &plan->ranks) {
		struct hb_cpuset before = hb_cpuset_of(rank->old_cpus);
		struct hb_cpuset after = hb_cpuset_of(rank->cpus);

		changes |= !hb_cpuset_equal(&before, &after);
	}
	HB_EACH(move, &plan->moves) {
		if (hb_is_in_job(move->role) && move->kind == HB_MOVE_THREAD)
			hb_warn(warnings, "this form gives each rank one range, so it leaves out "
					  "the moves of single "
					  "threads; --emit shell has them");
	}
	if (!changes)
		hb_warn(warnings, "the plan changes no rank's range, so this form only holds the "
				  "ranks where they were");
}

/* For one rank, or for all if @only is NULL. */
static void put_affinity_conf(const struct hb_plan *plan, const struct hb_plan_rank *only,
			      FILE *out)
{
	/* Mode 2 would lay the threads out by a template of its own. */
	fputs("export CPU_AFFINITY_CONF=1", out);
	HB_EACH(rank, &plan->ranks) {
		if (is_npu(rank) && rank->visible_device >= 0 && (!only || rank == only))
			put_ranges(rank->cpus,
				   hb_label_of(",npu%" PRId64 ":", rank->visible_device).text, "",
				   "", out);
	}
	fputs(",force:1\n", out);
}

static void put_unlisted(const struct hb_plan_rank *rank, FILE *out)
{
	fprintf(out, "# %s is not listed, as its NPU is not known. Its CPUs are %s.\n",
		hb_plan_rank_title(HB_ENGLISH, rank).text,
		rank->cpus ? rank->cpus : "not known either");
}

static bool write_torch_npu(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings)
{
	bool has_twins = false;
	size_t nr_listed = 0;

	HB_EACH(rank, &plan->ranks) {
		if (!is_npu(rank) || rank->visible_device < 0) {
			put_unlisted(rank, out);
			continue;
		}
		nr_listed++;
		for (const struct hb_plan_rank *other = plan->ranks.items; other < rank; other++)
			has_twins |= is_npu(other) && other->visible_device == rank->visible_device;
	}
	if (nr_listed == 0 || plan->moves.nr == 0)
		return false;
	warn_of_ranges(plan, warnings);
	fputs("# For the job's environment. This places the ranks; --emit shell places the rest.\n",
	      out);
	if (!has_twins) {
		put_affinity_conf(plan, NULL, out);
		return true;
	}
	fputs("case " HB_SHELL_RANK " in\n", out);
	HB_EACH(rank, &plan->ranks) {
		if (!is_npu(rank) || rank->visible_device < 0 ||
		    !hb_plan_put_case(plan, rank, "", out))
			continue;
		fputc('\t', out);
		put_affinity_conf(plan, rank, out);
		fputs("\t;;\n", out);
	}
	fputs("esac\n", out);
	return true;
}

/* In a container that renumbers devices, msrun counts as the profile does. */
static int64_t msrun_device(const struct hb_plan_rank *rank)
{
	return !is_npu(rank)		? HB_UNKNOWN
	       : rank->host_device >= 0 ? rank->host_device
					: rank->device;
}

static bool has_own_device(const struct hb_plan *plan, const struct hb_plan_rank *rank)
{
	HB_EACH(other, &plan->ranks) {
		if (other != rank && msrun_device(other) == msrun_device(rank))
			return false;
	}
	return msrun_device(rank) >= 0;
}

static bool write_msrun(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings)
{
	size_t nr_listed = 0;

	HB_EACH(rank, &plan->ranks) {
		if (has_own_device(plan, rank))
			nr_listed++;
		else
			put_unlisted(rank, out);
	}
	if (nr_listed == 0 || plan->moves.nr == 0)
		return false;
	warn_of_ranges(plan, warnings);
	fputs("# An option for msrun. This places the ranks; --emit shell places the rest.\n"
	      "--bind_core='{\"scheduler\":[]",
	      out);
	HB_EACH(rank, &plan->ranks) {
		if (!has_own_device(plan, rank))
			continue;
		fprintf(out, ",\"device%" PRId64 "\":[", msrun_device(rank));
		put_ranges(rank->cpus, "\"", "\"", ",", out);
		fputc(']', out);
	}
	fputs("}'\n", out);
	return true;
}

typedef struct hb_label (*group_namer)(const char *cgroup);

static struct hb_label group_of(const struct hb_plan *plan, int64_t pid, group_namer name_of)
{
	const struct hb_plan_process *process = hb_plan_process(plan, pid);

	return name_of(process ? process->cgroup : NULL);
}

/* The CPUs of the ranks in the unit or container @name, with their workers and helpers. */
static struct hb_cpuset job_cpus_in(const struct hb_plan *plan, const char *name,
				    group_namer name_of)
{
	struct hb_cpuset all = { 0 };

	HB_EACH(rank, &plan->ranks) {
		struct hb_cpuset cpus = hb_cpuset_of(rank->cpus);

		if (strcmp(group_of(plan, rank->pid, name_of).text, name) == 0)
			all = hb_cpuset_or(&all, &cpus);
	}
	HB_EACH(move, &plan->moves) {
		struct hb_cpuset cpus = hb_cpuset_of(move->cpus);

		if (hb_is_in_job(move->role) &&
		    strcmp(group_of(plan, move->pid, name_of).text, name) == 0)
			all = hb_cpuset_or(&all, &cpus);
	}
	return all;
}

/*
 * If @move is the first of another program's unit or container, gives the CPUs of all its moves.
 * One that also holds a rank cannot be confined to them.
 */
static struct hb_cpuset outsider_cpus(const struct hb_plan *plan, const struct hb_move *move,
				      group_namer name_of)
{
	struct hb_label name = group_of(plan, move->pid, name_of);
	struct hb_cpuset all = { 0 };

	if (!name.text[0] || move->role != HB_AS_OTHER)
		return all;

	struct hb_cpuset job = job_cpus_in(plan, name.text, name_of);
	HB_EACH(other, &plan->moves) {
		struct hb_cpuset cpus = hb_cpuset_of(other->cpus);

		if (other->role != HB_AS_OTHER ||
		    strcmp(group_of(plan, other->pid, name_of).text, name.text) != 0)
			continue;
		if (other < move || !hb_cpuset_is_empty(&job))
			break;
		all = hb_cpuset_or(&all, &cpus);
	}
	return all;
}

static bool write_systemd(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings)
{
	char list[HB_CPULIST_SIZE];
	size_t nr_units = 0;

	HB_EACH(move, &plan->moves) {
		struct hb_cpuset cpus = outsider_cpus(plan, move, hb_unit_of);

		if (hb_cpuset_is_empty(&cpus))
			continue;
		if (hb_starts_programs(group_of(plan, move->pid, hb_unit_of).text)) {
			hb_warn(warnings,
				"%s is left out: what it starts, such as the next job, would "
				"inherit its CPUs",
				group_of(plan, move->pid, hb_unit_of).text);
			continue;
		}
		if (nr_units++ == 0)
			fputs("# Save each part under its name. It holds from the unit's next "
			      "start after a\n"
			      "# 'systemctl daemon-reload'. The empty value clears the unit's own "
			      "list.\n",
			      out);
		fprintf(out,
			"\n# "
			"/etc/systemd/system/%s.d/"
			"50-hbtrace.conf\n[Service]\nCPUAffinity=\nCPUAffinity=%s\n",
			group_of(plan, move->pid, hb_unit_of).text, hb_cpuset_format(&cpus, list));
	}
	return nr_units > 0;
}

static bool write_irqbalance(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings)
{
	/* A list replaces irqbalance's own ban on isolated CPUs. */
	struct hb_cpuset banned = hb_cpuset_of(plan->host.isolated_cpus);
	struct hb_cpuset online = hb_cpuset_of(plan->host.cpus);
	char text[HB_CPULIST_SIZE];
	size_t nr_irqs = 0;

	if (plan->moves.nr == 0)
		return false;
	HB_EACH(rank, &plan->ranks) {
		struct hb_cpuset cpus = hb_cpuset_of(rank->cpus);

		banned = hb_cpuset_or(&banned, &cpus);
	}

	bool bans_cpus = !hb_cpuset_is_empty(&banned) && !hb_cpuset_within(&online, &banned);
	fputs("# For /etc/default/irqbalance or /etc/sysconfig/irqbalance; then restart "
	      "irqbalance.\n",
	      out);
	if (!bans_cpus)
		hb_warn(warnings, "the job may use every CPU, so none can be banned");
	if (bans_cpus) {
		fputs("# Add the CPUs in /sys/devices/system/cpu/nohz_full: a list ends their "
		      "default ban.\n",
		      out);
		fprintf(out, "IRQBALANCE_BANNED_CPULIST=%s\n", hb_cpuset_format(&banned, text));
		fprintf(out, "# Older versions read this instead:\n#IRQBALANCE_BANNED_CPUS=%s\n",
			hb_cpuset_format_mask(&banned, text));
	}
	HB_EACH(move, &plan->moves) {
		if (move->kind == HB_MOVE_IRQ)
			fprintf(out, "%s--banirq=%" PRId64,
				nr_irqs++ ? " "
					  : "# IRQ numbers can change with a "
					    "reboot.\nIRQBALANCE_ARGS=\"",
				move->irq);
	}
	fputs(nr_irqs > 0 ? "\"\n" : "", out);
	return bans_cpus || nr_irqs > 0;
}

static bool write_docker(const struct hb_plan *plan, FILE *out, struct hb_warnings *warnings)
{
	char list[HB_CPULIST_SIZE];

	if (plan->moves.nr == 0)
		return false;
	warn_of_ranges(plan, warnings);
	HB_EACH(rank, &plan->ranks) {
		struct hb_label id = group_of(plan, rank->pid, hb_container_of);
		struct hb_cpuset cpus = job_cpus_in(plan, id.text, hb_container_of);
		bool is_first = !hb_cpuset_is_empty(&cpus);

		for (const struct hb_plan_rank *earlier = plan->ranks.items; earlier < rank;
		     earlier++)
			is_first &= strcmp(group_of(plan, earlier->pid, hb_container_of).text,
					   id.text) != 0;
		if (!is_first)
			continue;
		fprintf(out, "# The job's container. For the next: docker run --cpuset-cpus=%s\n",
			hb_cpuset_format(&cpus, list));
		if (id.text[0])
			fprintf(out, "docker update --cpuset-cpus=%s %s\n", list, id.text);
	}
	HB_EACH(move, &plan->moves) {
		struct hb_cpuset cpus = outsider_cpus(plan, move, hb_container_of);

		if (!hb_cpuset_is_empty(&cpus))
			fprintf(out, "# The container of %s.\ndocker update --cpuset-cpus=%s %s\n",
				hb_move_title(move).text, hb_cpuset_format(&cpus, list),
				group_of(plan, move->pid, hb_container_of).text);
	}
	return plan->ranks.nr > 0;
}

const struct hb_plan_form hb_plan_forms[] = {
	{ "shell", "a script that starts ranks and moves the rest, by name", hb_plan_write_script },
	{ "torch_npu", "CPU_AFFINITY_CONF", write_torch_npu },
	{ "msrun", "--bind_core", write_msrun },
	{ "systemd", "a drop-in for each service", write_systemd },
	{ "irqbalance", "bans on the job's CPUs and the moved IRQs", write_irqbalance },
	{ "docker", "cpusets for containers", write_docker },
	{ 0 },
};
