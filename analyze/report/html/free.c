/* Free by rank, and by cause for the rank that leads the page. */
#include "analyze/report/cluster.h"
#include "analyze/report/html/sheet.h"

#include <inttypes.h>
#include <math.h>

struct entry {
	uint32_t member;
	uint32_t place; /* by rank */
	bool is_slow;
	double free_share;
};

struct table {
	const struct hb_sheet *sheet;
	HB_VEC(struct entry) entries;
	double largest_share;
};

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;

	if (a->is_slow != b->is_slow)
		return b->is_slow - a->is_slow;
	if (a->free_share != b->free_share)
		return a->free_share < b->free_share ? 1 : -1;
	return hb_compare(a->place, b->place);
}

static void put_standing(struct hb_html *html, const struct hb_standing *standing)
{
	bool is_matched = standing->nr_matched > 0;

	hb_html_put_figure(html, is_matched ? hb_duration(standing->waited_ns).text : "-");
	hb_html_put_figure(html, is_matched ? hb_duration(standing->caused_ns).text : "-");
	hb_html_put_figure(html, is_matched ? hb_tr(html->lang, "%" PRId64 " of %" PRId64,
						    standing->times_last, standing->nr_matched)
						      .text
					    : "-");
}

static void put_ranks(const void *context, size_t first, size_t end)
{
	const struct table *table = context;
	const struct hb_sheet *sheet = table->sheet;
	const struct hb_cluster *cluster = sheet->advice->cluster;
	struct hb_html *html = sheet->html;
	bool meets = hb_has_meetings(cluster);
	const struct hb_html_column columns[] = {
		{ "", false },
		{ "Free", true },
		{ hb_word(sheet->lang, "By cause"), false },
		{ hb_word(sheet->lang, "Largest cause"), false },
		{ hb_word(sheet->lang, "Computing"), true },
		{ meets ? hb_word(sheet->lang, "Waited") : NULL, true },
		{ meets ? hb_word(sheet->lang, "Caused wait") : NULL, true },
		{ meets ? hb_word(sheet->lang, "Came last") : NULL, true },
	};

	hb_html_open_table(html, columns, HB_COUNT(columns));
	for (const struct entry *entry = table->entries.items + first;
	     entry < table->entries.items + end; entry++) {
		const struct hb_member *member = hb_member_at(sheet, entry->member);

		hb_put(html, "<tr%s><th>%s", entry->is_slow ? " class=slow" : "",
		       hb_member_title(sheet->lang, member).text);
		if (entry->is_slow)
			hb_put(html, " <span class=tag>%s</span>", hb_word(sheet->lang, "slow"));
		if (cluster->matching.seats.items[entry->member].is_left_out)
			hb_put(html, " <small>%s</small>", hb_word(sheet->lang, "not compared"));
		hb_html_put_figure(html, hb_percent(member->free_ns, member->span_ns).text);
		hb_put(html, "<td class=bar>");
		hb_put_stacked_bar(html, &sheet->palette, &member->causes,
				   table->largest_share * (double)member->span_ns);
		hb_put(html, "<td><code>%s</code>",
		       member->free_ns > 0 ? hb_cause_name(hb_largest_cause(member->causes.ns))
					   : "");
		hb_html_put_figure(html, hb_duration(member->computing_ns).text);
		if (meets)
			put_standing(html, &cluster->standings.items[entry->member]);
		hb_put(html, "\n");
	}
	hb_html_close_table(html);
}

static int put_by_rank(const struct hb_sheet *sheet)
{
	const struct hb_cluster *cluster = sheet->advice->cluster;
	struct table table = { .sheet = sheet, .largest_share = HB_LEAST_FULL_SHARE };

	HB_TRY(HB_RESERVE(&table.entries, cluster->matching.order.nr));
	HB_EACH(member, &cluster->matching.order) {
		double share = hb_free_share(hb_member_at(sheet, *member));

		table.entries.items[table.entries.nr] =
			(struct entry){ *member, (uint32_t)table.entries.nr,
					hb_is_slow_member(cluster, *member), share };
		table.entries.nr++;
		table.largest_share = fmax(table.largest_share, share);
	}
	if (table.entries.nr > HB_HTML_FIRST_RANKS) {
		HB_SORT(&table.entries, compare_entries);
		hb_put_note(sheet->html,
			    "Slow ranks come first, and then those with the most Free.");
	}
	hb_put_legend(sheet->html, &sheet->palette);
	hb_html_put_ranks(sheet->html, table.entries.nr, put_ranks, &table);
	free(table.entries.items);
	return 0;
}

static void put_by_cause(const struct hb_sheet *sheet)
{
	const struct hb_member *member = hb_member_at(sheet, sheet->member);
	const struct hb_html_column columns[] = {
		{ hb_word(sheet->lang, "Cause"), false },   { hb_word(sheet->lang, "Time"), true },
		{ hb_word(sheet->lang, "Share"), true },    { "", false },
		{ hb_word(sheet->lang, "Meaning"), false },
	};
	struct hb_causes left = member->causes;
	struct hb_html *html = sheet->html;

	hb_put(html, "<h3>");
	hb_put_text(html, "%s: %s of Free, in a span of %s",
		    hb_member_title(sheet->lang, member).text, hb_duration(member->free_ns).text,
		    hb_duration(member->span_ns).text);
	hb_put(html, "</h3>\n");
	if (member->free_ns <= 0)
		return;
	hb_html_open_table(html, columns, HB_COUNT(columns));
	for (enum hb_cause cause; left.ns[cause = hb_largest_cause(left.ns)] > 0;
	     left.ns[cause] = 0) {
		hb_put(html, "<tr><th>");
		hb_put_cause(html, &sheet->palette, cause);
		hb_html_put_figure(html, hb_duration(left.ns[cause]).text);
		hb_html_put_figure(html, hb_percent(left.ns[cause], member->free_ns).text);
		hb_put(html, "<td class=bar>");
		hb_put_bar(html, sheet->palette.classes[cause],
			   (double)left.ns[cause] / (double)member->free_ns);
		hb_put(html, "<td class=text><small>%s</small>\n",
		       hb_cause_meaning(sheet->lang, cause));
	}
	hb_html_close_table(html);
}

int hb_put_free(const struct hb_sheet *sheet)
{
	if (hb_nr_members(sheet) > 1)
		HB_TRY(put_by_rank(sheet));
	put_by_cause(sheet);
	if (sheet->device && !sheet->advice->spans_hosts)
		hb_explain_kept_syncs(&sheet->prose, sheet->device);
	return 0;
}
