/*
 * Where each thread's and each CPU's time went, from one pass over a trace. Memory grows with the
 * threads, and with the pairs of them that meet, but not with the events.
 *
 * Numbers that are not known are HB_UNKNOWN, and strings NULL. Strings belong to the trace.
 */
#pragma once
#include "core/trace.h"

struct hb_stats_who {
	const char *name;
	int64_t tid;
	int64_t ns_tid; /* known only in a container */
	int64_t pid;
};

struct hb_stats_usage {
	int64_t running_ns; /* with the interrupts on top of it */
	int64_t runnable_ns;
	int64_t sleeping_ns;
	int64_t blocked_ns; /* the uninterruptible part of sleeping_ns */
	int64_t unknown_ns; /* hidden by gaps */
	int64_t interrupt_ns;
	int64_t switches;    /* times that it left a CPU */
	int64_t preemptions; /* those that left it runnable */
	int64_t migrations;  /* times that it ran on another CPU than the time before */
	int64_t node_migrations;
	int64_t interrupts;
};

/* Waits for a CPU that were seen from start to end. */
struct hb_stats_waits {
	int64_t count;
	int64_t p50_ns;
	int64_t p90_ns;
	int64_t p99_ns;
	int64_t max_ns;
	int64_t max_at_ns; /* when the longest began */
};

/* A thread, a thread on one CPU, or all threads of one name. */
struct hb_stats_thread {
	struct hb_stats_who who;
	int64_t cpu;
	int64_t nr_threads;
	struct hb_stats_usage usage;
	struct hb_stats_waits waits;
};

/* busy_ns, idle_ns and unknown_ns add up to the trace's length. */
struct hb_stats_cpu {
	int64_t cpu;
	int64_t node;
	int64_t busy_ns;
	int64_t idle_ns;
	int64_t unknown_ns;
	int64_t gap_ns; /* the part of unknown_ns that lost or missing events explain */
	int64_t gaps;
	struct hb_stats_usage
		usage; /* of its threads, the idle task's switches and interrupts too */
	struct hb_stats_waits waits;
};

/* An interrupt in all, or on top of one thread on one CPU. */
struct hb_stats_interrupt {
	struct hb_stats_who victim;
	int64_t cpu;
	const char *kind;
	const char *name;
	int64_t number;
	int64_t count;
	int64_t unpaired; /* entries with no exit, which the other figures leave out */
	int64_t time_ns;
	int64_t self_ns; /* less the interrupts nested in it */
	int64_t max_ns;
};

/* A victim's delays add up to its runnable_ns. */
struct hb_stats_delay {
	struct hb_stats_who victim;
	const char *cause; /* "preempted", "wakeup" on an idle CPU, or "unknown" */
	struct hb_stats_who culprit;
	const char *work; /* the function that a kworker ran */
	int64_t count;
	int64_t time_ns;
	int64_t max_ns; /* the most in one wait, and that wait's start and CPU */
	int64_t max_at_ns;
	int64_t max_cpu;
};

/* Each table has its weightiest rows first. */
struct hb_stats {
	const struct hb_trace *trace;
	int64_t gaps;
	int64_t gap_ns; /* summed over CPUs */
	struct hb_stats_usage usage;
	struct hb_stats_waits waits;
	HB_VEC(struct hb_stats_thread) names, threads, thread_cpus;
	HB_VEC(struct hb_stats_cpu) cpus;
	HB_VEC(struct hb_stats_interrupt) interrupts, victims;
	HB_VEC(struct hb_stats_delay) delays;
};

/*
 * Reads @trace to its end and fills @stats, which starts zeroed and needs hb_stats_free() even on
 * failure. @only, unless NULL, is an id or a shell pattern for a name: other threads get no rows.
 */
int hb_stats_collect(struct hb_trace *trace, const char *only, struct hb_stats *stats,
		     struct hb_warnings *warnings, struct hb_error *err);
void hb_stats_free(struct hb_stats *stats);
