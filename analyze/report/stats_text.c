#include "analyze/report/stats_tables.h"

#include <inttypes.h>

void hb_stats_write_table(const struct hb_stats *stats, enum hb_stats_view view, size_t nr_rows,
			  FILE *out)
{
	struct hb_table table = hb_stats_table(stats, view);

	if (table.nr_rows == 0) {
		fprintf(out, "%s: none in this trace\n", table.title);
		return;
	}
	if (nr_rows == 0 || nr_rows >= table.nr_rows) {
		nr_rows = table.nr_rows;
		fprintf(out, "%s\n", table.title);
	} else {
		fprintf(out, "%s (%zu of %zu; all with --by %s)\n", table.title, nr_rows,
			table.nr_rows, hb_stats_view_word(view));
	}
	hb_table_write_text(&table, nr_rows, out);
}

static const char *plural(int64_t count, const char *ending)
{
	return count == 1 ? "" : ending;
}

static void print_totals(const struct hb_stats *stats, FILE *out)
{
	const struct hb_trace *trace = stats->trace;
	const struct hb_stats_usage *usage = &stats->usage;
	const struct hb_stats_waits *waits = &stats->waits;
	int nr_cpus = hb_cpuset_count(&trace->cpus);

	fprintf(out, "%s on %d CPU%s: %" PRId64 " event%s",
		hb_duration(hb_range_ns(trace->range)).text, nr_cpus, plural(nr_cpus, "s"),
		trace->nr_events, plural(trace->nr_events, "s"));
	if (trace->nr_switches == 0) {
		fputs(", none of them a switch\n", out);
		return;
	}
	fprintf(out, ", %" PRId64 " switch%s", usage->switches, plural(usage->switches, "es"));
	if (usage->preemptions != HB_UNKNOWN)
		fprintf(out, ", %" PRId64 " preemption%s", usage->preemptions,
			plural(usage->preemptions, "s"));
	fprintf(out, ", %" PRId64 " migration%s", usage->migrations,
		plural(usage->migrations, "s"));
	if (usage->node_migrations > 0)
		fprintf(out, " (%" PRId64 " across nodes)", usage->node_migrations);
	fputc('\n', out);
	if (waits->count > 0)
		fprintf(out, "%" PRId64 " wait%s for a CPU: p50 %s, p90 %s, p99 %s, longest %s\n",
			waits->count, plural(waits->count, "s"), hb_duration(waits->p50_ns).text,
			hb_duration(waits->p90_ns).text, hb_duration(waits->p99_ns).text,
			hb_duration(waits->max_ns).text);
	if (stats->gaps > 0)
		fprintf(out, "Lost in %" PRId64 " gap%s: %s of CPU time, charged to nobody\n",
			stats->gaps, plural(stats->gaps, "s"), hb_duration(stats->gap_ns).text);
}

void hb_stats_write_summary(const struct hb_stats *stats, size_t nr_rows, FILE *out)
{
	static const struct {
		enum hb_stats_view view;
		size_t nr_rows;
	} parts[] = {
		{ HB_BY_CULPRIT, 6 },
		{ HB_BY_THREAD, 8 },
		{ HB_BY_INTERRUPTED, 4 },
		{ HB_BY_CPU, 4 },
	};

	print_totals(stats, out);
	for (size_t i = 0; i < HB_COUNT(parts); i++) {
		if (hb_stats_table(stats, parts[i].view).nr_rows == 0)
			continue;
		fputc('\n', out);
		hb_stats_write_table(stats, parts[i].view, nr_rows ?: parts[i].nr_rows, out);
	}
}
