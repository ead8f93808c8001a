#include "analyze/report/collectives.h"

#define SCHEMA 1

#define ROW struct hb_collective_finding
static const struct hb_column finding_columns[] = {
	HB_COLUMN(TEXT, "kind", NULL, kind), HB_COLUMN(NUMBER, "id", NULL, id),
	HB_COLUMN(TEXT, "name", NULL, name), HB_COLUMN(TEXT, "host", NULL, host),
	HB_COLUMN(TEXT, "text", NULL, text), { 0 },
};

void hb_collectives_write_json(const struct hb_collective_stats *stats,
			       const struct hb_warnings *warnings, FILE *out)
{
	struct hb_json_writer json = { .file = out, .indented_depth = 2 };
	const struct hb_table findings = { .key = "findings",
					   .columns = finding_columns,
					   .rows = stats->findings.items,
					   .row_size = sizeof(ROW),
					   .nr_rows = stats->findings.nr };

	hb_json_open_object(&json, NULL);
	hb_json_put_integer(&json, "schema", SCHEMA);
	hb_json_put_integer(&json, "cores_per_host", stats->cores_per_host);
	hb_json_put_integer(&json, "unfinished", stats->nr_unfinished);
	hb_table_put_rows(&json, &findings);
	for (int view = 0; view < HB_NR_COLLECTIVE_VIEWS; view++) {
		struct hb_table table = hb_collective_table(stats, (enum hb_collective_view)view);

		hb_table_put_rows(&json, &table);
	}
	hb_put_warnings(&json, warnings);
	hb_json_close_object(&json);
}
