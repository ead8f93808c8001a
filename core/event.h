/* One scheduler event as a reader decoded it, before any state is known. */
#pragma once
#include "core/names.h"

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
	HB_EVENT_LOSS, /* between this CPU's previous event and its next; has no time or tid */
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

struct hb_event_task {
	char comm[HB_COMM_SIZE]; /* may fill the array, or have rubbish after its NUL */
	int32_t tid;
	int32_t prio;
};

struct hb_event {
	int64_t time_ns;
	int32_t tid; /* on the CPU; 0 is the idle task */
	int32_t cpu; /* below HB_MAX_CPUS */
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
		int64_t nr_lost; /* 0 if the kernel did not count them */
	};
};
