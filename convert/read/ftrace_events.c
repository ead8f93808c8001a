#include "convert/read/ftrace_events.h"

static const struct known_event {
	const char *name;
	enum hb_event_kind kind;
	enum hb_interrupt_kind interrupt_kind;
	const char *stall;
} known_events[] = {
	{ .name = "sched_switch", .kind = HB_EVENT_SWITCH },
	{ .name = "sched_waking", .kind = HB_EVENT_WAKING },
	{ "irq_handler_entry", HB_EVENT_INTERRUPT_ENTRY, .interrupt_kind = HB_INTERRUPT_DEVICE },
	{ "irq_handler_exit", HB_EVENT_INTERRUPT_EXIT, .interrupt_kind = HB_INTERRUPT_DEVICE },
	{ "softirq_entry", HB_EVENT_INTERRUPT_ENTRY, .interrupt_kind = HB_INTERRUPT_SOFT },
	{ "softirq_exit", HB_EVENT_INTERRUPT_EXIT, .interrupt_kind = HB_INTERRUPT_SOFT },
	{ .name = "sched_wakeup", .kind = HB_EVENT_WAKEUP },
	{ .name = "sched_wakeup_new", .kind = HB_EVENT_WAKEUP_NEW },
	{ .name = "sched_migrate_task", .kind = HB_EVENT_MIGRATE },
	{ .name = "task_newtask", .kind = HB_EVENT_BIRTH },
	{ .name = "sched_process_fork", .kind = HB_EVENT_BIRTH },
	{ .name = "task_rename", .kind = HB_EVENT_RENAME },
	{ .name = "workqueue_execute_start", .kind = HB_EVENT_WORK },
	{ "mm_vmscan_direct_reclaim_begin", HB_EVENT_STALL_BEGIN, .stall = "direct reclaim" },
	{ "mm_vmscan_node_reclaim_begin", HB_EVENT_STALL_BEGIN, .stall = "direct reclaim" },
	{ "mm_vmscan_memcg_reclaim_begin", HB_EVENT_STALL_BEGIN, .stall = "cgroup reclaim" },
	{ "mm_compaction_begin", HB_EVENT_STALL_BEGIN, .stall = "compaction" },
	{ .name = "mm_vmscan_direct_reclaim_end", .kind = HB_EVENT_STALL_END },
	{ .name = "mm_vmscan_node_reclaim_end", .kind = HB_EVENT_STALL_END },
	{ .name = "mm_vmscan_memcg_reclaim_end", .kind = HB_EVENT_STALL_END },
	{ .name = "mm_compaction_end", .kind = HB_EVENT_STALL_END },
	{ .name = "sys_enter_futex", .kind = HB_EVENT_FUTEX_WAIT },
	{ .name = "sys_exit_futex", .kind = HB_EVENT_FUTEX_EXIT },
	{ .name = "kernel_stack", .kind = HB_EVENT_STACK },
	{ .name = "user_stack", .kind = HB_EVENT_ASIDE },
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
			meaning.stall = known_events[i].stall;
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

/* Only the kernel's per-CPU threads, such as cpuhp/3, are ever parked. */
static bool can_park(const struct hb_event_task *task)
{
	return memchr(task->comm, '/', strnlen(task->comm, HB_COMM_SIZE)) &&
	       !hb_comm_is_kernel_worker(task->comm);
}

uint32_t hb_ftrace_state_of_number(uint64_t number, const struct hb_event_task *task)
{
	/* Before Linux 4.14. The bit for preempted was the one after the last, which kept moving.
	 */
	enum {
		OLD_DEAD = 0x40,
		OLD_KILLABLE = 0x80,
		OLD_PARKED = 0x200,
		OLD_NO_LOAD = 0x400
	};

	/* A zombie is dead even if this turns out to be a kernel that shifts its states. */
	if (number == OLD_DEAD || number == OLD_PARKED)
		return can_park(task)	    ? HB_LEFT_PARKED
		       : number == OLD_DEAD ? HB_LEFT_ZOMBIE
					    : HB_LEFT_PREEMPTED;
	if (number == HB_LEFT_IDLE || number == (OLD_NO_LOAD | HB_LEFT_BLOCKED))
		return HB_LEFT_IDLE;
	if (number >= HB_LEFT_PREEMPTED)
		return HB_LEFT_PREEMPTED;
	return (uint32_t)number & ~(uint32_t)OLD_KILLABLE;
}

void hb_ftrace_settle_old_state(struct hb_event *event)
{
	/* Early 4.14 gave the index of a state where its bit belonged. */
	enum {
		INDEX_OF_PARKED = 7,
		INDEX_OF_IDLE = 8
	};
	uint32_t state = event->prev_state;

	if (state <= INDEX_OF_PARKED)
		event->prev_state = 1u << (state - 1);
	else if ((state == INDEX_OF_IDLE && hb_comm_is_kernel_worker(event->prev.comm)) ||
		 state == (HB_LEFT_BLOCKED | HB_LEFT_IDLE))
		event->prev_state = HB_LEFT_IDLE;
}

bool hb_ftrace_futex_waits(uint64_t op)
{
	enum {
		WAIT = 0,
		LOCK_PI = 6,
		WAIT_BITSET = 9,
		WAIT_REQUEUE_PI = 11,
		LOCK_PI2 = 13,
		COMMAND_MASK = 0x7f
	};

	op &= COMMAND_MASK;
	return op == WAIT || op == LOCK_PI || op == WAIT_BITSET || op == WAIT_REQUEUE_PI ||
	       op == LOCK_PI2;
}

bool hb_ftrace_clock_is_counter(const char *clock)
{
	static const char *const counters[] = { "counter", "uptime", "x86-tsc", "ppc-tb" };

	for (size_t i = 0; i < HB_COUNT(counters); i++) {
		if (strcmp(clock, counters[i]) == 0)
			return true;
	}
	return false;
}
