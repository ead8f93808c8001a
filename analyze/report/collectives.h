/* Collectives as text, JSON and CSV. The caller checks the stream for errors. */
#pragma once
#include "analyze/report/table.h"
#include "core/collective_stats.h"
#include "core/error.h"

/* By the word that --by takes. */
bool hb_collective_view_named(const char *word, enum hb_collective_view *out);
struct hb_table hb_collective_table(const struct hb_collective_stats *stats,
				    enum hb_collective_view view);
/* The collectives again, with transfer and waiting. Only for a screen. */
struct hb_table hb_collective_wait_table(const struct hb_collective_stats *stats);

void hb_collectives_write_summary(const struct hb_collective_stats *stats, FILE *out);
void hb_collectives_write_json(const struct hb_collective_stats *stats,
			       const struct hb_warnings *warnings, FILE *out);
