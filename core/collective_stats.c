#include "core/collective_stats.h"

void hb_collective_stats_free(struct hb_collective_stats *stats)
{
	for (size_t i = 0; i < HB_COUNT(stats->views); i++)
		free(stats->views[i].items);
	free(stats->findings.items);
	hb_names_free(&stats->strings);
	*stats = (struct hb_collective_stats){ 0 };
}
