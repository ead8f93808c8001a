/* Statistics, written out. The caller checks the stream for errors. */
#pragma once
#include "analyze/stats.h"

#include <stdio.h>

enum hb_stats_view {
	HB_BY_THREAD,
	HB_BY_NAME,
	HB_BY_THREAD_CPU,
	HB_BY_CPU,
	HB_BY_CULPRIT,
	HB_BY_INTERRUPT,
	HB_BY_INTERRUPTED,
	HB_NR_STATS_VIEWS,
};

/* Finds a view by the word that --by takes. */
bool hb_stats_view_named(const char *word, enum hb_stats_view *out);

/* One screen, or with @nr_rows above 0 so many rows of each table. */
void hb_stats_write_summary(const struct hb_stats *stats, size_t nr_rows, FILE *out);

/* These two write the first @nr_rows of one table, or with 0 all. */
void hb_stats_write_table(const struct hb_stats *stats, enum hb_stats_view view, size_t nr_rows,
			  FILE *out);
void hb_stats_write_csv(const struct hb_stats *stats, enum hb_stats_view view, size_t nr_rows,
			FILE *out);

/* Everything, with the keys of docs/stats.md. */
void hb_stats_write_json(const struct hb_stats *stats, const struct hb_warnings *warnings,
			 FILE *out);
