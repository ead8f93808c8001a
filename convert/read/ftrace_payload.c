#include "convert/read/ftrace_payload.h"
#include "convert/read/ftrace_scan.h"

/* perf may print the event's address and symbol after the payload. */
#define PERF_ADDRESS " ffff"

/* "4100", "0x1004", or the "0x1004 (4100)" of the kernel's option 'fields'. */
static inline bool take_number(const char **at, int32_t *out)
{
	if ((*at)[0] != '0' || (*at)[1] != 'x')
		return hb_take_int(at, out);

	char *end;
	*out = (int32_t)(uint32_t)strtoull(*at, &end, 16);
	*at = end;
	if (hb_starts_with(end, " (") && (end = strchr(end, ')')))
		*at = end + 1;
	return true;
}

static inline __attribute__((always_inline)) bool take_field(const char **at, const char *key,
							     int32_t *out)
{
	return hb_take(at, key) && take_number(at, out);
}

static bool is_at_end(const char *at)
{
	return !*hb_skip_blanks(at) || hb_starts_with(at, PERF_ADDRESS);
}

/*
 * Reads "NAME<tid_key>12<prio_key>120". The name is any bytes, but too short to imitate all that
 * follows it. Without @prio_key the tid must end the line.
 */
static inline __attribute__((always_inline)) bool
take_task(const char **at, const char *tid_key, const char *prio_key, struct hb_event_task *task)
{
	for (const char *key = *at; (key = strchr(key, ' ')); key++) {
		const char *end = key;

		if (take_field(&end, tid_key, &task->tid) && task->tid >= 0 &&
		    (prio_key ? take_field(&end, prio_key, &task->prio) : is_at_end(end))) {
			hb_ftrace_set_comm(task, *at, (size_t)(key - *at));
			*at = end;
			return true;
		}
	}
	return false;
}

/* Reads "NAME:12 [120]". A name is long enough to imitate that, so the longest reading wins. */
static bool take_short_task(const char **at, struct hb_event_task *task)
{
	const char *name = *at;

	for (size_t len = strnlen(name, HB_COMM_SIZE); len-- > 0;) {
		const char *end = name + len;

		if (hb_take(&end, ":") && hb_take_int(&end, &task->tid) && task->tid >= 0 &&
		    hb_take(&end, " [") && hb_take_int(&end, &task->prio) && hb_take(&end, "]")) {
			hb_ftrace_set_comm(task, name, len);
			*at = end;
			return true;
		}
	}
	return false;
}

/*
 * The sched plugin has one table of letters for all kernels, and changed it in libtraceevent 1.8.
 * So its letters stand for bits, not for states.
 */
static bool take_plugin_state(const char **at, struct hb_event *event)
{
	static const char in_bit_order[] = "SDTtXZPI+";
	const char *start = *at;
	uint64_t number = 0;

	for (; **at && **at != ' '; (*at)++) {
		const char *known = strchr(in_bit_order, **at == 'x'   ? 'P'
							 : **at == 'W' ? 'I'
								       : **at);

		if (known)
			number |= 1u << (known - in_bit_order);
		else if (**at != 'R' && **at != '|')
			return false;
	}
	event->prev_state = hb_ftrace_state_of_number(number, &event->prev);
	return *at > start;
}

static bool parse_short_switch(const char *at, struct hb_event *event)
{
	return take_short_task(&at, &event->prev) && hb_take(&at, " ") &&
	       take_plugin_state(&at, event) && hb_take(&at, " ==> ") &&
	       take_short_task(&at, &event->task);
}

static bool parse_switch(const char *at, struct hb_event *event)
{
	int32_t number;

	if (!hb_take(&at, "prev_comm=") ||
	    !take_task(&at, " prev_pid=", " prev_prio=", &event->prev) ||
	    !hb_take(&at, " prev_state="))
		return false;
	if (take_number(&at, &number)) {
		event->prev_state = hb_ftrace_state_of_number((uint32_t)number, &event->prev);
	} else {
		struct hb_str letters = { at, strcspn(at, " ") };

		if (!hb_ftrace_parse_state(letters, &event->prev_state))
			return false;
		at += letters.len;
	}
	hb_take(&at, " ==>");
	return hb_take(&at, " next_comm=") &&
	       take_task(&at, " next_pid=", " next_prio=", &event->task);
}

static bool parse_wake(const char *payload, struct hb_event *event)
{
	const char *at = payload;
	int32_t success;

	if (!hb_take(&at, "comm=") || !take_task(&at, " pid=", " prio=", &event->task)) {
		at = payload;
		if (!take_short_task(&at, &event->task))
			return false;
		hb_take(&at, "<CANT FIND FIELD success>"); /* trace-cmd 2.9, on a newer kernel */
	}
	if (event->kind == HB_EVENT_MIGRATE)
		return take_field(&at, " orig_cpu=", &event->from_cpu) &&
		       take_field(&at, " dest_cpu=", &event->to_cpu);
	/* Old kernels also report wakes that found the task awake. */
	if (take_field(&at, " success=", &success) && !success)
		event->kind = HB_EVENT_OTHER;
	return take_field(&at, " target_cpu=", &event->to_cpu) ||
	       take_field(&at, " CPU:", &event->to_cpu);
}

static bool parse_birth(const char *at, struct hb_event *event)
{
	const char *child = strstr(at, " child_comm=");

	event->born_as = HB_BORN_UNKNOWN;
	if (child && hb_take(&child, " child_comm=") && !hb_starts_with(at, "pid="))
		return take_task(&child, " child_pid=", NULL, &event->task);
	if (!take_field(&at, "pid=", &event->task.tid) || event->task.tid < 0 ||
	    !hb_take(&at, " comm="))
		return false;

	const char *flags = strstr(at, " clone_flags=");
	if (!flags)
		return false;
	hb_ftrace_set_comm(&event->task, at, (size_t)(flags - at));
	event->born_as =
		strtoull(flags + strlen(" clone_flags="), NULL, 16) & HB_FTRACE_CLONE_THREAD
			? HB_BORN_THREAD
			: HB_BORN_PROCESS;
	return true;
}

static bool parse_rename(const char *at, struct hb_event *event)
{
	const char *name = strstr(at, " newcomm=");
	const char *end = name ? strstr(name, " oom_score_adj=") : NULL;

	if (!end)
		return false;
	/* Some kernels omit the pid. A thread can rename another, so wait for its next switch. */
	if (!take_field(&at, "pid=", &event->task.tid))
		event->kind = HB_EVENT_OTHER;
	name += strlen(" newcomm=");
	hb_ftrace_set_comm(&event->task, name, (size_t)(end - name));
	return event->kind == HB_EVENT_OTHER || event->task.tid >= 0;
}

static int parse_interrupt(struct hb_trace *trace, const struct hb_ftrace_meaning *meaning,
			   const char *at, struct hb_event *event)
{
	struct hb_str name = meaning->vector_name;
	int32_t number = 0;

	if (meaning->interrupt_kind == HB_INTERRUPT_VECTOR) {
		take_field(&at, "vector=", &number);
	} else {
		if (!take_field(&at, meaning->interrupt_kind == HB_INTERRUPT_SOFT ? "vec=" : "irq=",
				&number))
			return 0;
		if (hb_take(&at, " name=")) {
			const char *end = strstr(at, PERF_ADDRESS);

			name = end ? (struct hb_str){ at, (size_t)(end - at) } : hb_str_of(at);
			while (name.len > 0 && hb_is_blank(at[name.len - 1]))
				name.len--;
		}
	}
	HB_TRY(hb_trace_interrupt(trace, meaning->interrupt_kind, number, name, &event->interrupt));
	return 1;
}

static int parse_work(struct hb_trace *trace, const char *at, struct hb_event *event)
{
	at = strstr(at, " function");
	if (!at || !(hb_take(&at, " function ") || hb_take(&at, " function=")))
		return 0;

	/* An offset or " [module]" may follow. An address is no name. */
	size_t len = hb_starts_with(at, "0x") ? 0 : strcspn(at, " +");
	HB_TRY(hb_names_intern(&trace->names, at, len, &event->work_function));
	return 1;
}

static bool parse_futex_call(const char *payload, struct hb_event *event)
{
	const char *at;
	bool waits;

	if ((at = strstr(payload, "FUTEX_")))
		waits = hb_starts_with(at, "FUTEX_WAIT") || hb_starts_with(at, "FUTEX_LOCK_PI");
	else if ((at = strstr(payload, " op: "))) /* old kernels print hex without 0x */
		waits = hb_ftrace_futex_waits(strtoull(at + strlen(" op: "), NULL, 16));
	else if ((at = strstr(payload, " op=")))
		waits = hb_ftrace_futex_waits(strtoull(at + strlen(" op="), NULL, 0));
	else
		return false;
	event->kind = waits ? HB_EVENT_FUTEX_WAIT : HB_EVENT_FUTEX_OTHER;
	return true;
}

int hb_ftrace_parse_payload(struct hb_trace *trace, const struct hb_ftrace_meaning *meaning,
			    const char *payload, struct hb_event *event)
{
	event->kind = meaning->kind;
	switch (meaning->kind) {
	case HB_EVENT_SWITCH:
		if (!parse_switch(payload, event) && !parse_short_switch(payload, event))
			return 0;
		hb_ftrace_settle_state(event);
		return 1;
	case HB_EVENT_WAKING:
	case HB_EVENT_WAKEUP:
	case HB_EVENT_WAKEUP_NEW:
	case HB_EVENT_MIGRATE:
		return parse_wake(payload, event);
	case HB_EVENT_BIRTH:
		return parse_birth(payload, event);
	case HB_EVENT_RENAME:
		return parse_rename(payload, event);
	case HB_EVENT_INTERRUPT_ENTRY:
	case HB_EVENT_INTERRUPT_EXIT:
		return parse_interrupt(trace, meaning, payload, event);
	case HB_EVENT_WORK:
		return parse_work(trace, payload, event);
	case HB_EVENT_STALL_BEGIN:
		HB_TRY(hb_names_add(&trace->names, meaning->stall, &event->stall));
		return 1;
	case HB_EVENT_FUTEX_WAIT:
		return parse_futex_call(payload, event);
	default:
		return 1;
	}
}
