#include "capture/task.h"
#include "capture/clocks.h"

#include <stdio.h>
#include <string.h>

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define PF_NO_SETAFFINITY 0x04000000

/* Numbered as in proc(5). */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_NICE = 19,
	STAT_START_TICKS = 22,
	STAT_RT_PRIORITY = 40,
	STAT_POLICY = 41,
};

static int keep(struct hb_names *strings, const char *text, size_t len, const char **out)
{
	hb_name name;

	HB_TRY(hb_names_intern(strings, text, len, &name));
	*out = hb_names_text(strings, name);
	return 1;
}

static int parse_stat(char *text, struct hb_names *strings, struct hb_snapshot_thread *out,
		      bool *is_exiting)
{
	/* The name is not escaped, and may itself hold ") ". */
	const char *name = text ? strchr(text, '(') : NULL;
	char *name_end = name ? strrchr(name, ')') : NULL;
	int64_t fields[STAT_POLICY + 1];

	if (!name_end || name_end[1] != ' ')
		return 0;

	char *rest = name_end + 2;
	for (int i = STAT_STATE; i <= STAT_POLICY; i++)
		fields[i] = hb_leading_integer(strsep(&rest, " "));
	if (fields[STAT_POLICY] == HB_UNKNOWN)
		return 0;
	out->parent_pid = fields[STAT_PARENT];
	out->nice = fields[STAT_NICE];
	out->start_ticks = fields[STAT_START_TICKS];
	out->rt_priority = fields[STAT_RT_PRIORITY];
	out->policy = fields[STAT_POLICY];
	out->is_kernel = fields[STAT_FLAGS] & PF_KTHREAD;
	out->is_unmovable = fields[STAT_FLAGS] & PF_NO_SETAFFINITY;
	*is_exiting = fields[STAT_FLAGS] & PF_EXITING;
	return keep(strings, name + 1, (size_t)(name_end - name - 1), &out->name);
}

/* NSpid and NStgid list one id for each namespace, from ours inwards. */
static int64_t innermost_id(const char *ids, int64_t outer_id)
{
	if (!ids)
		return outer_id;

	const char *tab = memrchr(ids, '\t', strcspn(ids, "\n"));
	return hb_leading_integer(tab ? tab + 1 : ids);
}

static int parse_status(const char *text, struct hb_names *strings, struct hb_snapshot_thread *out)
{
	const char *cpus = hb_line_value(text, "Cpus_allowed_list:");

	out->pid = hb_leading_integer(hb_line_value(text, "Tgid:"));
	out->ns_tid = innermost_id(hb_line_value(text, "NSpid:"), out->tid);
	out->ns_pid = innermost_id(hb_line_value(text, "NStgid:"), out->pid);
	/* A thread that is reaped while we read shows zeros. */
	if (out->pid <= 0 || out->ns_tid <= 0 || out->ns_pid <= 0)
		return 0;
	return cpus ? keep(strings, cpus, strcspn(cpus, "\n"), &out->cpus) : 1;
}

int hb_task_read(struct hb_host *host, int tid, struct hb_names *strings,
		 struct hb_snapshot_thread *out, bool *is_exiting)
{
	char task[16];

	*out = (struct hb_snapshot_thread){ .tid = tid };
	/* /proc/TID is unlisted but there. Its own stat would add up every thread of the process.
	 */
	int found = parse_stat(hb_host_read(host, "/proc/%d/task/%d/stat", tid, tid), strings, out,
			       is_exiting);
	/* Between the two reads, so that it was there both before and after. */
	out->seen_ns = hb_raw_now_ns();
	if (found > 0)
		found = parse_status(hb_host_read(host, "/proc/%d/status", tid), strings, out);
	if (found > 0) {
		snprintf(task, sizeof(task), "%d", tid);
		out->pid_namespace = hb_host_pid_namespace(host, task);
	}
	return found;
}
