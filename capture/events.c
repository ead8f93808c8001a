#include "capture/events.h"
#include "core/text.h"

#include <stdio.h>
#include <tracefs.h>

/*
 * Left out on purpose: sched_wakeup, which doubles the cost of a wake and does not name the waker,
 * and sched_process_exec, which holds paths.
 */
static const struct wanted_event {
	enum hb_event_group group;
	const char *system;
	const char *name;
	const char *stand_in; /* in "sched", for a kernel without the event */
} wanted_events[] = {
	{ HB_RECORD_SCHED, "sched", "sched_switch", NULL },
	{ HB_RECORD_SCHED, "sched", "sched_waking", "sched_wakeup" },
	{ HB_RECORD_SCHED, "sched", "sched_wakeup_new", NULL },
	{ HB_RECORD_SCHED, "sched", "sched_migrate_task", NULL },
	{ HB_RECORD_SCHED, "sched", "sched_process_exit", NULL },
	{ HB_RECORD_SCHED, "task", "task_newtask", "sched_process_fork" },
	{ HB_RECORD_SCHED, "task", "task_rename", NULL },
	{ HB_RECORD_IRQ, "irq", "irq_handler_entry", NULL },
	{ HB_RECORD_IRQ, "irq", "irq_handler_exit", NULL },
	{ HB_RECORD_IRQ, "irq", "softirq_entry", NULL },
	{ HB_RECORD_IRQ, "irq", "softirq_exit", NULL },
	{ HB_RECORD_SCHED, "workqueue", "workqueue_execute_start", NULL },
#if defined(__aarch64__) || defined(__arm__)
	{ HB_RECORD_IRQ, "ipi", "ipi_entry", NULL },
	{ HB_RECORD_IRQ, "ipi", "ipi_exit", NULL },
#endif
	{ HB_RECORD_FUTEX, "syscalls", "sys_enter_futex", NULL },
	{ HB_RECORD_FUTEX, "syscalls", "sys_exit_futex", NULL },
};

/* Each is a pair, NAME_begin and NAME_end. Kernels are often built without some: no warning. */
static const struct memory_stall {
	const char *system;
	const char *name;
} memory_stalls[] = {
	{ "vmscan", "mm_vmscan_direct_reclaim" },
	{ "vmscan", "mm_vmscan_memcg_reclaim" },
	{ "vmscan", "mm_vmscan_node_reclaim" },
	{ "compaction", "mm_compaction" },
};

#if defined(__x86_64__) || defined(__i386__)
#define HAS_IRQ_VECTORS true
#else
#define HAS_IRQ_VECTORS false
#endif

/* Returns 1, 0 if the kernel has no such event or refuses it, or -ENOMEM. */
static int enable(struct hb_instance *instance, const char *system, const char *name,
		  struct hb_formats *formats)
{
	struct hb_event_format format = { .system = system };
	struct hb_error ignored;
	char file[320];

	HB_TRY(HB_RESERVE(&formats->events, formats->events.nr + 1));
	snprintf(file, sizeof(file), "events/%s/%s/format", system, name);
	format.text = hb_instance_read(instance, file);
	snprintf(file, sizeof(file), "events/%s/%s/enable", system, name);
	if (!format.text || hb_instance_write(instance, file, "1", &ignored) < 0) {
		free(format.text);
		return 0;
	}
	formats->events.items[formats->events.nr++] = format;
	return 1;
}

static int note_missing(const char *system, const char *name, struct hb_snapshot *snapshot,
			struct hb_warnings *warnings)
{
	char full_name[96];

	snprintf(full_name, sizeof(full_name), "%s:%s", system, name);
	hb_warn(warnings, "this kernel has no %s event; recording without it", full_name);

	struct hb_snapshot_missing_event row = { hb_names_keep(&snapshot->strings, full_name) };
	return HB_PUSH(&snapshot->missing_events, row);
}

/* Which vectors there are depends on the kernel's configuration. Returns as enable() does. */
static int enable_irq_vectors(struct hb_instance *instance, struct hb_formats *formats)
{
	char **names = tracefs_system_events(hb_instance_tracefs(instance), "irq_vectors");
	size_t nr_before = formats->events.nr;
	int status = 0;

	if (!names)
		return 0;
	for (char **name = names; *name && status >= 0; name++) {
		if (hb_ends_with(*name, "_entry") || hb_ends_with(*name, "_exit"))
			status = enable(instance, "irq_vectors", *name, formats);
	}
	tracefs_list_free(names);
	return status < 0 ? status : formats->events.nr > nr_before;
}

static int enable_memory_stalls(struct hb_instance *instance, struct hb_formats *formats)
{
	char name[64];

	for (size_t i = 0; i < 2 * HB_COUNT(memory_stalls); i++) {
		const struct memory_stall *stall = &memory_stalls[i / 2];

		snprintf(name, sizeof(name), "%s_%s", stall->name, i % 2 ? "end" : "begin");
		HB_TRY(enable(instance, stall->system, name, formats));
	}
	return 0;
}

static int compare_formats(const void *a, const void *b)
{
	const struct hb_event_format *first = a;
	const struct hb_event_format *second = b;
	int order = strcmp(first->system, second->system);

	return order ? order : strcmp(first->text, second->text);
}

int hb_events_enable(struct hb_instance *instance, unsigned groups, struct hb_formats *formats,
		     struct hb_snapshot *snapshot, struct hb_warnings *warnings,
		     struct hb_error *err)
{
	for (size_t i = 0; i < HB_COUNT(wanted_events); i++) {
		const struct wanted_event *event = &wanted_events[i];

		if (!(event->group & groups))
			continue;

		int found = enable(instance, event->system, event->name, formats);
		HB_TRY(found);
		if (!found)
			HB_TRY(note_missing(event->system, event->name, snapshot, warnings));
		if (found && event->group == HB_RECORD_FUTEX)
			snapshot->has_futexes = true;
		if (!found && event->stand_in)
			HB_TRY(enable(instance, "sched", event->stand_in, formats));
	}
	if (groups & HB_RECORD_SCHED)
		HB_TRY(enable_memory_stalls(instance, formats));
	if (groups & HB_RECORD_STACKS)
		formats->kernel_stack =
			hb_instance_read(instance, "events/ftrace/kernel_stack/format");
	snapshot->has_stacks = formats->kernel_stack != NULL;
	if (HAS_IRQ_VECTORS && groups & HB_RECORD_IRQ) {
		int found = enable_irq_vectors(instance, formats);

		HB_TRY(found);
		if (!found)
			HB_TRY(note_missing("irq_vectors", "*", snapshot, warnings));
	}
	HB_SORT(&formats->events, compare_formats);

	formats->header_page = hb_instance_read(instance, "events/header_page");
	formats->header_event = hb_instance_read(instance, "events/header_event");
	if (!formats->events.nr || !formats->header_page || !formats->header_event)
		return hb_fail(err, ENOTSUP,
			       "tracefs offers no scheduler events; boot a kernel built with "
			       "CONFIG_EVENT_TRACING and not locked down");
	return 0;
}

void hb_formats_free(struct hb_formats *formats)
{
	HB_EACH(format, &formats->events)
		free(format->text);
	HB_VEC_FREE(&formats->events);
	free(formats->header_page);
	free(formats->header_event);
	free(formats->kernel_stack);
	*formats = (struct hb_formats){ 0 };
}
