#include "analyze/report/stats_tables.h"

void hb_stats_write_csv(const struct hb_stats *stats, enum hb_stats_view view, size_t nr_rows,
			FILE *out)
{
	struct hb_table table = hb_stats_table(stats, view);

	hb_table_write_csv(&table, nr_rows > 0 && nr_rows < table.nr_rows ? nr_rows : table.nr_rows,
			   out);
}
