#include "analyze/report/stats_tables.h"

#include <inttypes.h>

#define MAX_COLUMNS 32
/* Leaves the widest table inside 100 columns. */
#define MAX_TEXT_WIDTH 28

static struct hb_label number_label(int64_t number)
{
	struct hb_label label = { "-" };

	if (number != HB_UNKNOWN)
		snprintf(label.text, sizeof(label.text), "%" PRId64, number);
	return label;
}

static struct hb_label duration_label(int64_t ns)
{
	return ns == HB_UNKNOWN || ns == 0 ? number_label(ns) : hb_duration(ns);
}

/* Three columns of the data read best as one. */
static struct hb_label culprit_label(const struct hb_stats_delay *delay)
{
	char text[sizeof(struct hb_label)];

	if (delay->culprit.tid == HB_UNKNOWN)
		return hb_printable(strcmp(delay->cause, "wakeup") ? "(unknown)" : "(an idle CPU)");
	snprintf(text, sizeof(text), "%s%s%s", delay->culprit.name ?: "-", delay->work ? " " : "",
		 delay->work ?: "");
	return hb_printable(text);
}

/* Takes characters from U+3000 on for wide ones, as Chinese is. */
static int width_at(const char *text)
{
	uint8_t byte = (uint8_t)*text;

	return (byte & 0xc0) == 0x80 ? 0 : byte >= 0xe3 ? 2 : 1;
}

static int width_of(const char *text)
{
	int width = 0;

	while (*text)
		width += width_at(text++);
	return width;
}

static struct hb_label shorten(struct hb_label label)
{
	char *at = label.text;

	if (width_of(at) <= MAX_TEXT_WIDTH)
		return label;
	for (int width = 0; (width += width_at(at)) <= MAX_TEXT_WIDTH - 3;)
		at++;
	memcpy(at, "...", sizeof("..."));
	return label;
}

static struct hb_label cell_label(const struct hb_table *table, size_t row,
				  const struct hb_column *column)
{
	if (column->kind == HB_COLUMN_NUMBER)
		return number_label(hb_table_number(table, row, column));
	if (column->kind == HB_COLUMN_DURATION)
		return duration_label(hb_table_number(table, row, column));
	if (!strcmp(column->key, "culprit_name"))
		return shorten(culprit_label((const struct hb_stats_delay *)table->rows + row));
	return shorten(hb_printable(hb_table_text(table, row, column) ?: "-"));
}

static void print_cell(const struct hb_column *column, int width, const char *text, FILE *out)
{
	int padding = width - width_of(text);

	if (column->kind == HB_COLUMN_TEXT)
		fprintf(out, "  %s%*s", text, padding, "");
	else
		fprintf(out, "  %*s%s", padding, "", text);
}

static void print_rows(const struct hb_table *table, size_t nr_rows, FILE *out)
{
	const struct hb_column *shown[MAX_COLUMNS];
	int widths[MAX_COLUMNS];
	size_t nr_shown = 0;

	for (const struct hb_column *column = table->columns; column->key; column++) {
		if (!column->heading)
			continue;

		int width = width_of(column->heading);
		for (size_t row = 0; row < nr_rows; row++)
			width = (int)hb_max(width, width_of(cell_label(table, row, column).text));
		print_cell(column, width, column->heading, out);
		widths[nr_shown] = width;
		shown[nr_shown++] = column;
	}
	fputc('\n', out);
	for (size_t row = 0; row < nr_rows; row++) {
		for (size_t i = 0; i < nr_shown; i++)
			print_cell(shown[i], widths[i], cell_label(table, row, shown[i]).text, out);
		fputc('\n', out);
	}
}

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
	print_rows(&table, nr_rows, out);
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
