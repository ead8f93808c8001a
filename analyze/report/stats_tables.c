#include "analyze/report/stats_tables.h"

/* Three columns of the data read best as one. */
static struct hb_label culprit_label(const void *row)
{
	const struct hb_stats_delay *delay = row;
	char text[sizeof(struct hb_label)];

	if (delay->culprit.tid == HB_UNKNOWN)
		return hb_printable(strcmp(delay->cause, "wakeup") ? "(unknown)" : "(an idle CPU)");
	snprintf(text, sizeof(text), "%s%s%s", delay->culprit.name ?: "-", delay->work ? " " : "",
		 delay->work ?: "");
	return hb_printable(text);
}

/* clang-format off */
#define TEXT(key, heading, member) HB_COLUMN(TEXT, key, heading, member)
#define NUMBER(key, heading, member) HB_COLUMN(NUMBER, key, heading, member)
#define TIME(key, heading, member) HB_COLUMN(DURATION, key, heading, member)

#define WHO(prefix, heading, member) TEXT(prefix "name", heading, member.name), IDS(prefix, member)
#define IDS(prefix, member)                              \
	NUMBER(prefix "tid", "tid", member.tid),         \
	NUMBER(prefix "ns_tid", NULL, member.ns_tid),    \
	NUMBER(prefix "pid", NULL, member.pid)

#define STATES                                              \
	TIME("running_ns", "running", usage.running_ns),    \
	TIME("runnable_ns", "runnable", usage.runnable_ns), \
	TIME("sleeping_ns", "sleeping", usage.sleeping_ns), \
	TIME("blocked_ns", NULL, usage.blocked_ns),         \
	TIME("unknown_ns", NULL, usage.unknown_ns)

#define COUNTS(interrupt_heading)                                \
	NUMBER("switches", "switches", usage.switches),          \
	NUMBER("preemptions", "preempt", usage.preemptions),     \
	NUMBER("migrations", "migr", usage.migrations),          \
	NUMBER("node_migrations", NULL, usage.node_migrations),  \
	NUMBER("interrupts", NULL, usage.interrupts),            \
	TIME("interrupt_ns", interrupt_heading, usage.interrupt_ns)

#define WAITS                                           \
	NUMBER("waits", NULL, waits.count),             \
	TIME("wait_p50_ns", NULL, waits.p50_ns),        \
	TIME("wait_p90_ns", NULL, waits.p90_ns),        \
	TIME("wait_p99_ns", "p99 wait", waits.p99_ns),  \
	TIME("wait_max_ns", "longest", waits.max_ns),   \
	NUMBER("wait_max_at_ns", NULL, waits.max_at_ns)

#define ROW struct hb_stats_thread
static const struct hb_column thread_columns[] = {
	WHO("", "thread", who), STATES, COUNTS(NULL), WAITS, { 0 },
};
static const struct hb_column name_columns[] = {
	TEXT("name", "name", who.name), NUMBER("threads", "threads", nr_threads),
	STATES, COUNTS(NULL), WAITS, { 0 },
};
static const struct hb_column thread_cpu_columns[] = {
	WHO("", "thread", who), NUMBER("cpu", "CPU", cpu), STATES, COUNTS("in IRQs"), { 0 },
};
#undef ROW

#define ROW struct hb_stats_cpu
static const struct hb_column cpu_columns[] = {
	NUMBER("cpu", "CPU", cpu),
	NUMBER("node", NULL, node),
	TIME("busy_ns", "busy", busy_ns),
	TIME("idle_ns", "idle", idle_ns),
	TIME("unknown_ns", "unknown", unknown_ns),
	TIME("gap_ns", NULL, gap_ns),
	NUMBER("gaps", NULL, gaps),
	TIME("runnable_ns", "queued", usage.runnable_ns),
	COUNTS("in IRQs"), WAITS, { 0 },
};
#undef ROW

#define ROW struct hb_stats_interrupt
#define INTERRUPT                              \
	TEXT("interrupt", "interrupt", name),  \
	TEXT("kind", "kind", kind),            \
	NUMBER("number", "number", number),    \
	NUMBER("count", "count", count),       \
	NUMBER("unpaired", NULL, unpaired),    \
	TIME("time_ns", NULL, time_ns),        \
	TIME("self_ns", "time", self_ns),      \
	TIME("max_ns", "longest", max_ns)
static const struct hb_column interrupt_columns[] = { INTERRUPT, { 0 } };
static const struct hb_column interrupted_columns[] = {
	WHO("", "thread", victim), NUMBER("cpu", "CPU", cpu), INTERRUPT, { 0 },
};
#undef ROW

#define ROW struct hb_stats_delay
static const struct hb_column delay_columns[] = {
	WHO("", "thread", victim),
	TEXT("cause", NULL, cause),
	{ "culprit_name", "waited behind", HB_COLUMN_TEXT, offsetof(ROW, culprit.name),
	  culprit_label },
	IDS("culprit_", culprit),
	TEXT("culprit_work", NULL, work),
	NUMBER("count", "count", count),
	TIME("time_ns", "time", time_ns),
	TIME("max_ns", "longest", max_ns),
	NUMBER("max_at_ns", NULL, max_at_ns),
	NUMBER("max_cpu", "on CPU", max_cpu),
	{ 0 },
};
#undef ROW

#define ROW struct hb_stats
static const struct hb_column total_columns[] = { STATES, COUNTS(NULL), WAITS, { 0 } };
#undef ROW
/* clang-format on */

#define TABLE(key, title, columns, vec) \
	((struct hb_table){ key, title, columns, (vec).items, sizeof(*(vec).items), (vec).nr })

static const char *const words[HB_NR_STATS_VIEWS] = {
	[HB_BY_THREAD] = "thread",	     [HB_BY_NAME] = "name",
	[HB_BY_THREAD_CPU] = "thread-cpu",   [HB_BY_CPU] = "cpu",
	[HB_BY_CULPRIT] = "culprit",	     [HB_BY_INTERRUPT] = "interrupt",
	[HB_BY_INTERRUPTED] = "interrupted",
};

const char *hb_stats_view_word(enum hb_stats_view view)
{
	return words[view];
}

bool hb_stats_view_named(const char *word, enum hb_stats_view *out)
{
	for (int view = 0; view < HB_NR_STATS_VIEWS; view++) {
		if (!strcmp(word, words[view])) {
			*out = (enum hb_stats_view)view;
			return true;
		}
	}
	return false;
}

struct hb_table hb_stats_table(const struct hb_stats *stats, enum hb_stats_view view)
{
	switch (view) {
	case HB_BY_NAME:
		return TABLE("names", "Threads by name", name_columns, stats->names);
	case HB_BY_THREAD_CPU:
		return TABLE("thread_cpus", "Threads on each CPU", thread_cpu_columns,
			     stats->thread_cpus);
	case HB_BY_CPU:
		return TABLE("per_cpu", "CPUs, by time queued for them", cpu_columns, stats->cpus);
	case HB_BY_CULPRIT:
		return TABLE("delays", "Who delayed whom", delay_columns, stats->delays);
	case HB_BY_INTERRUPT:
		return TABLE("interrupts", "Interrupts", interrupt_columns, stats->interrupts);
	case HB_BY_INTERRUPTED:
		return TABLE("interrupted", "Interrupts by victim", interrupted_columns,
			     stats->victims);
	default:
		return TABLE("threads", "Threads, by time running or runnable", thread_columns,
			     stats->threads);
	}
}

struct hb_table hb_stats_totals(const struct hb_stats *stats)
{
	return (struct hb_table){ "totals", NULL, total_columns, stats, sizeof(*stats), 1 };
}
