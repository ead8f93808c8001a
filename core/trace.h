/* A scheduler trace: a stream of events, and the tables that reading it fills. */
#pragma once
#include "core/cpuset.h"
#include "core/event.h"
#include "core/snapshot.h"
#include "core/text.h"

/* The index of the idle tasks of all CPUs. */
#define HB_IDLE_THREAD 0

/* One life of one host tid. */
struct hb_thread {
	int32_t tid;
	int32_t pid; /* this and the next are 0 when unknown */
	int32_t parent_pid;
	int32_t ns_tid; /* as its own process sees them; 0 when unknown */
	int32_t ns_pid;
	hb_name name;	       /* the last it had */
	uint32_t creator;      /* HB_NONE unless it was born in the trace */
	uint32_t earlier_life; /* the thread that had this tid before, or HB_NONE */
	bool has_events;
	bool shares_process; /* with its creator */
	bool is_own_process;
	int64_t born_ns; /* these two are HB_UNKNOWN outside the trace */
	int64_t died_ns;
	int64_t running_ns;
	int64_t runnable_ns;
	int64_t sleeping_ns;
	const struct hb_snapshot_thread *facts; /* its own entry, or NULL */
	/* Its own entry, else that of its nearest creator: mask and cgroup are inherited. */
	const struct hb_snapshot_thread *inherited;
};

enum hb_interrupt_kind {
	HB_INTERRUPT_DEVICE, /* has an IRQ number */
	HB_INTERRUPT_VECTOR, /* the CPU's own: x86 timer and IPIs, arm64 IPIs */
	HB_INTERRUPT_SOFT,
};

struct hb_interrupt {
	enum hb_interrupt_kind kind;
	int32_t number;
	hb_name name;
};

struct hb_event_type {
	hb_name name; /* without its system: "sched_switch" */
	int64_t count;
};

/* Things in a trace that should not be there. Each has its warning in trace.c. */
enum hb_oddity {
	HB_ODD_DAMAGED,
	HB_ODD_MISSING_SWITCH,
	HB_ODD_TIME_BACKWARDS,
	HB_ODD_IDLE_ASLEEP,
	HB_ODD_WORKER_IN_DOUBT,
	HB_NR_ODDITIES,
};

struct hb_trace;

/* What a reader provides. Events come in time order. */
struct hb_event_source {
	/* Returns 1 with an event, 0 at the end, or a negative errno. */
	int (*next)(struct hb_event_source *source, struct hb_event *event, struct hb_error *err);
	void (*free)(struct hb_event_source *source);
	/* May be NULL. Prefetches for the next events, after other work has had the cache. */
	void (*warm_up)(struct hb_event_source *source);
	int64_t total_bytes; /* of the file, to show progress; 0 if unknown */
};

struct hb_trace {
	/* Known once it is open. Strings are in names, or NULL. */
	const char *path;
	const char *clock;
	struct hb_snapshot *snapshot;	/* or NULL */
	struct hb_trace *draft;		/* what the reader fills; see feed.h */
	struct hb_event_source *source; /* of a draft */
	int nr_declared_cpus;		/* 0 if the file does not say */
	int64_t nr_lost_by_stats;	/* the kernel's own count, where the recorder saved it */
	bool lost_its_start;		/* CPUs begin at different times */

	/* Filled as events are read. */
	struct hb_names names;
	HB_VEC(struct hb_thread) threads;
	struct hb_map thread_by_tid; /* the latest life */
	HB_VEC(struct hb_interrupt) interrupts;
	struct hb_map interrupt_by_number;
	HB_VEC(uint32_t) interrupt_changes; /* each index as it is added, and as it is named */
	struct hb_map name_by_tid; /* a reader's hints, for threads that no payload names */
	struct hb_map pid_by_tid;
	struct hb_map ns_tid_by_tid;
	/* Each that occurs, whether we make use of it or not. */
	HB_VEC(struct hb_event_type) event_types;
	struct hb_map event_type_by_name;
	/* Whether these were recorded. Only 'hbtrace record' can say so of one that never fired. */
	bool has_futex_events;
	bool has_stacks;
	struct hb_cpuset cpus; /* those with events */
	struct hb_range range; /* first to last event */
	int64_t nr_events;
	int64_t nr_switches;
	int64_t nr_lost_events;
	int64_t nr_loss_gaps;
	int64_t oddities[HB_NR_ODDITIES];
	struct hb_label first_damage; /* where: "line 7" */
};

/* Returns a trace with no source yet, to release with hb_trace_free(), or NULL without memory. */
struct hb_trace *hb_trace_new(const char *path);
void hb_trace_free(struct hb_trace *trace);

/* Starts a new life of @tid, and sets *@out to its index. */
int hb_trace_add_thread(struct hb_trace *trace, int32_t tid, uint32_t *out);

/* Use hb_trace_interrupt(). */
int hb_trace_learn_interrupt(struct hb_trace *trace, enum hb_interrupt_kind kind, int32_t number,
			     struct hb_str name, uint32_t *out);

static inline uint64_t hb_interrupt_key(enum hb_interrupt_kind kind, int32_t number)
{
	return (uint64_t)kind << 32 | (uint32_t)number;
}

/* Finds or adds an interrupt. @name is read only while the interrupt has none. */
static inline int hb_trace_interrupt(struct hb_trace *trace, enum hb_interrupt_kind kind,
				     int32_t number, struct hb_str name, uint32_t *out)
{
	*out = hb_map_get(&trace->interrupt_by_number, hb_interrupt_key(kind, number));
	if (*out != HB_NONE && trace->interrupts.items[*out].name)
		return 0;
	return hb_trace_learn_interrupt(trace, kind, number, name, out);
}

/* Finds or adds an event type. */
int hb_trace_event_type(struct hb_trace *trace, struct hb_str name, uint32_t *out);

/* Counts a part of the file that was skipped. @unit is "line" or "byte". */
void hb_trace_note_damage(struct hb_trace *trace, const char *unit, int64_t position);

/* After the last event: gives each thread its process, its parent and its snapshot entry. */
int hb_trace_complete_threads(struct hb_trace *trace);

/* After the last event: fails if none was a sched_switch. */
int hb_trace_require_switches(const struct hb_trace *trace, struct hb_error *err);

/* After the last event: says what was lost, damaged or not recorded. */
void hb_trace_warn(const struct hb_trace *trace, struct hb_warnings *warnings);

/* Wall time less trace time when the recording began, or HB_UNKNOWN. */
int64_t hb_trace_wall_offset_ns(const struct hb_trace *trace);

static inline const char *hb_thread_name(const struct hb_trace *trace, uint32_t thread)
{
	return hb_names_text(&trace->names, trace->threads.items[thread].name);
}
