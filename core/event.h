/* One scheduler event as a reader decoded it, before any state is known. */
#pragma once
#include "core/names.h"

#include <string.h>

#define HB_COMM_SIZE 16

enum hb_event_kind {
	HB_EVENT_OTHER, /* tells only which task was on the CPU */
	HB_EVENT_SWITCH,
	HB_EVENT_WAKING,
	HB_EVENT_WAKEUP,
	HB_EVENT_WAKEUP_NEW,
	HB_EVENT_MIGRATE,
	HB_EVENT_BIRTH,
	HB_EVENT_RENAME,
	HB_EVENT_INTERRUPT_ENTRY,
	HB_EVENT_INTERRUPT_EXIT,
	HB_EVENT_WORK,
	HB_EVENT_STALL_BEGIN,
	HB_EVENT_STALL_END,
	HB_EVENT_FUTEX_WAIT,
	HB_EVENT_FUTEX_OTHER, /* a call that does not wait */
	HB_EVENT_FUTEX_EXIT,
	HB_EVENT_STACK,	     /* of the event before it on this CPU */
	HB_EVENT_CALL_CHAIN, /* as a stack, but part of the event before it, and not counted */
	HB_EVENT_ASIDE,	     /* is counted, but tells nothing of the CPU */
	HB_EVENT_LOSS, /* between this CPU's previous event and its next; has no time, tid or type
			*/
};

enum hb_context {
	HB_CONTEXT_UNKNOWN,
	HB_CONTEXT_TASK,
	HB_CONTEXT_SOFTIRQ,
	HB_CONTEXT_HARDIRQ,
};

/* How a task left its CPU, in the bits of Linux 4.20 and later. No bit means runnable. */
enum hb_leave_state {
	HB_LEFT_SLEEPING = 0x1,
	HB_LEFT_BLOCKED = 0x2,
	HB_LEFT_STOPPED = 0x4,
	HB_LEFT_TRACED = 0x8,
	HB_LEFT_DEAD = 0x10,
	HB_LEFT_ZOMBIE = 0x20,
	HB_LEFT_PARKED = 0x40,
	HB_LEFT_IDLE = 0x80,
	HB_LEFT_PREEMPTED = 0x100,
};

enum hb_wait_kind {
	HB_WAIT_UNKNOWN,
	HB_WAIT_FUTEX,
	HB_WAIT_TIMER,
	HB_WAIT_POLL, /* or a pipe, or a local socket */
	HB_WAIT_DISK,
	HB_WAIT_NETWORK,
	HB_WAIT_MEMORY,
	HB_WAIT_KERNEL_LOCK,
};

/* Where in the kernel a thread went to sleep. */
struct hb_wait_site {
	enum hb_wait_kind kind;
	hb_name function; /* HB_NO_NAME without a stack; a site of unknown kind may have one */
};

struct hb_event_task {
	char comm[HB_COMM_SIZE]; /* may fill the array, or have rubbish after its NUL */
	int32_t tid;
	int32_t prio;
};

/* Whether a task is of those that wait for work in HB_LEFT_IDLE. */
static inline bool hb_comm_is_kernel_worker(const char comm[HB_COMM_SIZE])
{
	return strncmp(comm, "kworker/", strlen("kworker/")) == 0 ||
	       strncmp(comm, "rcu_", strlen("rcu_")) == 0;
}

struct hb_event {
	int64_t time_ns;
	int32_t tid;   /* on the CPU; 0 is the idle task */
	int32_t cpu;   /* below HB_MAX_CPUS */
	uint32_t type; /* index in hb_trace.event_types */
	enum hb_event_kind kind;
	enum hb_context context;
	struct hb_event_task task; /* switched in, woken, moved, born or renamed */
	union {
		struct {
			struct hb_event_task prev;
			uint32_t prev_state; /* enum hb_leave_state */
		};
		struct {
			int32_t from_cpu; /* of a migration */
			int32_t to_cpu;	  /* of that, or of a wake; unchecked */
		};
		enum {
			HB_BORN_UNKNOWN,
			HB_BORN_PROCESS,
			HB_BORN_THREAD
		} born_as;
		uint32_t interrupt; /* index in hb_trace.interrupts */
		hb_name work_function;
		hb_name stall; /* "direct reclaim", "cgroup reclaim" or "compaction" */
		struct hb_wait_site site;
		int64_t nr_lost; /* 0 if the kernel did not count them */
	};
};
