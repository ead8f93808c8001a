#include "analyze/report/stats_tables.h"
#include "core/json_writer.h"

#define SCHEMA 1

static void put_events(struct hb_json_writer *json, const struct hb_trace *trace)
{
	hb_json_open_object(json, "events");
	HB_EACH(type, &trace->event_types) {
		if (type->count > 0)
			hb_json_put_integer(json, hb_names_text(&trace->names, type->name),
					    type->count);
	}
	hb_json_close_object(json);
}

void hb_stats_write_json(const struct hb_stats *stats, const struct hb_warnings *warnings,
			 FILE *out)
{
	const struct hb_trace *trace = stats->trace;
	struct hb_json_writer json = { .file = out, .indented_depth = 2 };
	struct hb_table totals = hb_stats_totals(stats);
	bool is_loss_uncounted = trace->nr_loss_gaps > 0 && trace->nr_lost_events == 0;

	hb_json_open_object(&json, NULL);
	hb_json_put_integer(&json, "schema", SCHEMA);
	hb_json_put_string(&json, "path", trace->path);
	hb_json_put_string(&json, "host", trace->snapshot ? trace->snapshot->host_name : NULL);
	hb_json_put_string(&json, "clock", trace->clock);
	hb_json_put_integer(&json, "total_events", trace->nr_events);
	put_events(&json, trace);
	hb_json_put_integer(&json, "cpus", hb_cpuset_count(&trace->cpus));
	hb_json_put_integer(&json, "declared_cpus", trace->nr_declared_cpus ?: HB_UNKNOWN);
	hb_json_put_integer(&json, "first_ns", trace->range.start_ns);
	hb_json_put_integer(&json, "last_ns", trace->range.end_ns);
	hb_json_put_integer(&json, "lost_events",
			    is_loss_uncounted ? HB_UNKNOWN : trace->nr_lost_events);
	hb_json_put_integer(&json, "gaps", stats->gaps);
	hb_json_put_integer(&json, "gap_ns", stats->gap_ns);
	hb_table_put_row(&json, totals.key, &totals, 0);
	for (int view = 0; view < HB_NR_STATS_VIEWS; view++) {
		struct hb_table table = hb_stats_table(stats, (enum hb_stats_view)view);

		hb_table_put_rows(&json, &table);
	}
	hb_put_warnings(&json, warnings);
	hb_json_close_object(&json);
}
