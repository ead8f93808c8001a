#include "convert/read/ftrace_events.h"

static const struct known_event {
	const char *name;
	enum hb_event_kind kind;
	enum hb_interrupt_kind interrupt_kind;
} known_events[] = {
	{ .name = "sched_switch", .kind = HB_EVENT_SWITCH },
	{ .name = "sched_waking", .kind = HB_EVENT_WAKING },
	{ "irq_handler_entry", HB_EVENT_INTERRUPT_ENTRY, HB_INTERRUPT_DEVICE },
	{ "irq_handler_exit", HB_EVENT_INTERRUPT_EXIT, HB_INTERRUPT_DEVICE },
	{ "softirq_entry", HB_EVENT_INTERRUPT_ENTRY, HB_INTERRUPT_SOFT },
	{ "softirq_exit", HB_EVENT_INTERRUPT_EXIT, HB_INTERRUPT_SOFT },
	{ .name = "sched_wakeup", .kind = HB_EVENT_WAKEUP },
	{ .name = "sched_wakeup_new", .kind = HB_EVENT_WAKEUP_NEW },
	{ .name = "sched_migrate_task", .kind = HB_EVENT_MIGRATE },
	{ .name = "task_newtask", .kind = HB_EVENT_BIRTH },
	{ .name = "sched_process_fork", .kind = HB_EVENT_BIRTH },
	{ .name = "task_rename", .kind = HB_EVENT_RENAME },
	{ .name = "workqueue_execute_start", .kind = HB_EVENT_WORK },
};

/* Each has NAME_entry and NAME_exit: x86's irq_vectors, and arm64's ipi. */
static const char *const vectors[] = {
	"local_timer",	"reschedule",	    "call_function",	   "call_function_single",
	"irq_work",	"x86_platform_ipi", "error_apic",	   "spurious_apic",
	"thermal_apic", "threshold_apic",   "deferred_error_apic", "ipi",
};

struct hb_ftrace_meaning hb_ftrace_meaning(struct hb_str event_name)
{
	struct hb_ftrace_meaning meaning = { .kind = HB_EVENT_OTHER };

	for (size_t i = 0; i < HB_COUNT(known_events); i++) {
		if (hb_str_is(event_name, known_events[i].name)) {
			meaning.kind = known_events[i].kind;
			meaning.interrupt_kind = known_events[i].interrupt_kind;
			return meaning;
		}
	}

	const char *last = memrchr(event_name.text, '_', event_name.len);
	if (!last)
		return meaning;

	struct hb_str stem = { event_name.text, (size_t)(last - event_name.text) };
	struct hb_str edge = { last, event_name.len - stem.len };
	bool is_entry = hb_str_is(edge, "_entry");
	if (!is_entry && !hb_str_is(edge, "_exit"))
		return meaning;
	for (size_t i = 0; i < HB_COUNT(vectors); i++) {
		if (hb_str_is(stem, vectors[i])) {
			meaning.kind =
				is_entry ? HB_EVENT_INTERRUPT_ENTRY : HB_EVENT_INTERRUPT_EXIT;
			meaning.interrupt_kind = HB_INTERRUPT_VECTOR;
			meaning.vector_name = hb_str_of(vectors[i]);
		}
	}
	return meaning;
}

bool hb_ftrace_parse_state(struct hb_str letters, uint32_t *out)
{
	static const char in_bit_order[] = "SDTtXZPI+";
	uint32_t state = 0;

	for (size_t i = 0; i < letters.len; i++) {
		char letter = letters.text[i];
		const char *known = memchr(in_bit_order, letter, sizeof(in_bit_order) - 1);

		if (known)
			state |= 1u << (known - in_bit_order);
		else if (letter == 'x') /* this and the rest are from before Linux 4.14 */
			state |= HB_LEFT_DEAD;
		else if (letter == 'N')
			state |= HB_LEFT_IDLE;
		else if (!letter || !strchr("RKWn|", letter))
			return false;
	}
	*out = state;
	return letters.len > 0;
}
