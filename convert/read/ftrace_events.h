/* What the binary and the text form of ftrace have in common: event names and state letters. */
#pragma once
#include "core/trace.h"

struct hb_ftrace_meaning {
	enum hb_event_kind kind;
	enum hb_interrupt_kind interrupt_kind;
	struct hb_str vector_name; /* "local_timer" for local_timer_entry */
};

/* An event we make no use of is HB_EVENT_OTHER. */
struct hb_ftrace_meaning hb_ftrace_meaning(struct hb_str event_name);

/* Turns "S", "D|K" or "R+" into enum hb_leave_state. Returns false for anything else. */
bool hb_ftrace_parse_state(struct hb_str letters, uint32_t *out);

/* CLONE_THREAD, which is the same on every architecture. */
#define HB_FTRACE_CLONE_THREAD 0x10000

/* Sets a task's name from @len bytes, cut to what the kernel keeps. */
static inline void hb_ftrace_set_comm(struct hb_event_task *task, const char *name, size_t len)
{
	memset(task->comm, 0, HB_COMM_SIZE);
	memcpy(task->comm, name, len < HB_COMM_SIZE ? len : HB_COMM_SIZE);
}
