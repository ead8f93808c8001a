#include "analyze/report/collectives.h"
#include "analyze/report/page.h"

#include <inttypes.h>

#define MAX_ROWS 12

static const char *const meanings[] = {
	[HB_KIND_DCN] =
		"DCN: a call runs from a send to its recv-done. Stall is the time in its four "
		"ops, and slack the rest, less other DCN ops.",
	[HB_KIND_XLA_ASYNC] =
		"Async XLA: a call runs from a start to its done. Stall is the time in "
		"those ops, and slack the rest, less other collectives' ops.",
	[HB_KIND_XLA_SYNC] = "Synchronous XLA: a call is one op, and all of it is stall.",
	[HB_KIND_NCCL] =
		"NCCL, RCCL: a call is one kernel. Slack is the part that compute overlapped, "
		"and stall the rest.",
	[HB_KIND_HCCL] = "HCCL: a call is one op. Slack is the part that compute overlapped, and "
			 "stall the rest.",
};

static void print_findings(const struct hb_page *page, const struct hb_collective_stats *stats)
{
	const char *advice = NULL;
	int64_t introduced = 0;

	HB_EACH(finding, &stats->findings) {
		bool is_advice = finding->id == introduced;

		hb_paragraph(page, is_advice ? 2 : 0, "%s",
			     finding->text == advice ? "Likewise." : finding->text);
		advice = is_advice ? finding->text : advice;
		introduced = finding->id;
	}
}

static void print_hosts(const struct hb_collective_stats *stats, int64_t id, FILE *out)
{
	const hb_collective_rows *hosts = &stats->views[HB_PER_HOST];
	struct hb_table table = hb_collective_table(stats, HB_PER_HOST);
	size_t first = HB_COUNT_BEFORE(hosts->nr, i, hosts->items[i].id < id);
	size_t nr = HB_COUNT_BEFORE(hosts->nr, i, hosts->items[i].id <= id) - first;

	if (nr < 2)
		return;
	if (nr > MAX_ROWS) {
		fprintf(out, "\n#%" PRId64 " ran on %zu hosts; --by host lists them.\n", id, nr);
		return;
	}
	table.rows = &hosts->items[first];
	fprintf(out, "\n#%" PRId64 " on each host\n", id);
	hb_table_write_text(&table, nr, out);
}

void hb_collectives_write_summary(const struct hb_collective_stats *stats, FILE *out)
{
	const struct hb_page page = { .out = out };
	const struct hb_collective_row *rows = stats->views[HB_PER_COLLECTIVE].items;
	struct hb_table table = hb_collective_table(stats, HB_PER_COLLECTIVE);
	size_t nr = table.nr_rows < MAX_ROWS ? table.nr_rows : MAX_ROWS;
	bool is_shown[HB_COUNT(meanings)] = { false };
	bool has_peers = false;

	for (size_t i = 0; i < nr; i++) {
		is_shown[rows[i].kind] = true;
		has_peers |= rows[i].nr_matched > 0;
	}
	print_findings(&page, stats);
	fputs("\nThe mean call, and the Gbit/s that would fit it into its slack", out);
	if (nr < table.nr_rows)
		fprintf(out, " (%zu of %zu; all with --by collective)", nr, table.nr_rows);
	fputc('\n', out);
	hb_table_write_text(&table, nr, out);
	if (has_peers) {
		table = hb_collective_wait_table(stats);
		fputs("\nTransfer, and waiting for peers (who was last each time: --by instance)\n",
		      out);
		hb_table_write_text(&table, nr, out);
	}
	print_hosts(stats, stats->findings.items[0].id, out);
	fputc('\n', out);
	for (size_t kind = 0; kind < HB_COUNT(meanings); kind++) {
		if (is_shown[kind])
			hb_paragraph(&page, 0, "%s", meanings[kind]);
	}
	if (stats->nr_unfinished > 0)
		fprintf(out, "Not counted: %" PRId64 " whose start or end is not in the profile.\n",
			stats->nr_unfinished);
}
