/* The columns of each table, so that text, CSV and JSON cannot disagree. */
#pragma once
#include "analyze/report/stats.h"
#include "analyze/report/table.h"

struct hb_table hb_stats_table(const struct hb_stats *stats, enum hb_stats_view view);
const char *hb_stats_view_word(enum hb_stats_view view);
/* The whole trace's figures, as a table of one row. */
struct hb_table hb_stats_totals(const struct hb_stats *stats);
