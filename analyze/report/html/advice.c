/* The page of advise: which sections it has, and what it looks at most closely. */
#include "analyze/report/cluster.h"
#include "analyze/report/html/sheet.h"

struct section {
	const char *id;
	const char *title;
	bool is_shown;
	int (*put)(const struct hb_sheet *sheet);
};

bool hb_is_slow_member(const struct hb_cluster *cluster, uint32_t member)
{
	HB_EACH(slow, &cluster->slow) {
		if (slow->member == member)
			return true;
	}
	return false;
}

uint32_t hb_leading_member(const struct hb_cluster *cluster)
{
	const struct hb_member *members = cluster->summary->members.items;
	uint32_t idlest = 0;

	if (cluster->slow.nr > 0 && cluster->slow.items[0].member != HB_NONE)
		return cluster->slow.items[0].member;
	for (uint32_t i = 1; i < cluster->summary->members.nr; i++)
		idlest = hb_free_share(&members[i]) > hb_free_share(&members[idlest]) ? i : idlest;
	return idlest;
}

static void choose_member(struct hb_sheet *sheet)
{
	const struct hb_html_advice *advice = sheet->advice;

	if (advice->spans_hosts) {
		sheet->member = hb_leading_member(advice->cluster);
		if (advice->report)
			sheet->device = &advice->report->devices
						 .items[sheet->member - advice->first_member];
	} else if (advice->report->devices.nr > 0) {
		sheet->device = hb_leading_device(&sheet->prose);
		sheet->member = (uint32_t)(sheet->device - advice->report->devices.items);
	}
}

static void choose_palette(struct hb_sheet *sheet)
{
	HB_EACH(member, &sheet->advice->cluster->summary->members)
		hb_palette_weigh(&sheet->palette, &member->causes, member->span_ns);
	for (size_t i = 0; sheet->member == HB_NONE && i < sheet->advice->report->findings.nr;
	     i++) {
		const struct hb_finding *finding = &sheet->advice->report->findings.items[i];

		sheet->palette.weights[finding->cause] += (double)finding->cost_ns;
	}
	hb_palette_settle(&sheet->palette);
}

static void put_head(const struct hb_sheet *sheet)
{
	const struct hb_job *job = sheet->advice->spans_hosts ? NULL : sheet->advice->job;
	const struct hb_member *member =
		sheet->member == HB_NONE ? NULL : hb_member_at(sheet, sheet->member);
	const char *question = hb_word(sheet->lang, "Why the accelerator sits idle");

	hb_html_begin(sheet->html,
		      member ? hb_label_of("hbtrace: %s, Free %s",
					   hb_member_title(sheet->lang, member).text,
					   hb_percent(member->free_ns, member->span_ns).text)
				       .text
			     : hb_label_of("hbtrace: %s",
					   hb_printable_path(sheet->advice->job->trace->path).text)
				       .text);
	hb_html_put_subject(sheet->html, question);
	if (job && job->trace)
		hb_html_put_subject(sheet->html, job->trace->path);
	else if (job && job->profiles.nr == 1)
		hb_html_put_subject(sheet->html, job->profiles.items[0]->path);
}

static int put_doubts(const struct hb_sheet *sheet)
{
	const struct hb_html_advice *advice = sheet->advice;

	if (advice->warnings->lines.nr > 0)
		hb_html_put_warnings(sheet->html, advice->warnings);
	else
		hb_paragraph(&sheet->prose, 2, "The inputs gave no warnings.");
	if (sheet->device && sheet->device->free_ns > 0) {
		hb_put(sheet->html, "<h3>%s</h3>\n",
		       hb_device_title(sheet->lang, sheet->device).text);
		hb_print_reach(&sheet->prose, sheet->device);
	}
	if (advice->spans_hosts)
		hb_cluster_print_next_step(&sheet->prose);
	else if (sheet->device)
		hb_print_next_step(&sheet->prose, sheet->device);
	hb_end_prose(sheet);
	return 0;
}

static bool has_plan(const struct hb_report *report)
{
	return report && (report->plan.moves.nr > 0 || report->plan.notes.nr > 0 ||
			  report->plan.ranks.nr > 0);
}

static int put_sections(const struct hb_sheet *sheet)
{
	const struct hb_html_advice *advice = sheet->advice;
	bool has_findings = advice->spans_hosts ? advice->cluster->findings.nr > 0
						: advice->report->findings.nr > 0;
	const struct section sections[] = {
		{ "findings", hb_word(sheet->lang, "Findings and fixes"), has_findings,
		  hb_put_findings },
		{ "timelines",
		  sheet->device ? hb_word(sheet->lang, "The worst bubbles")
				: hb_word(sheet->lang, "The longest delays"),
		  sheet->nr_exhibits > 0, hb_put_exhibits },
		{ "free", hb_word(sheet->lang, "Where Free went"), sheet->member != HB_NONE,
		  hb_put_free },
		{ "steps", hb_word(sheet->lang, "Step by step"), sheet->member != HB_NONE,
		  hb_put_heat_maps },
		{ "plan", hb_word(sheet->lang, "CPU binding"), has_plan(advice->report),
		  hb_put_plan },
		{ "doubts", hb_word(sheet->lang, "Warnings and unknowns"), true, put_doubts },
	};

	hb_put(sheet->html, "<nav>");
	for (size_t i = 0; i < HB_COUNT(sections); i++) {
		if (sections[i].is_shown)
			hb_put(sheet->html, "<a href=#%s>%s</a>", sections[i].id,
			       sections[i].title);
	}
	hb_put(sheet->html, "</nav>\n");
	for (size_t i = 0; i < HB_COUNT(sections); i++) {
		if (!sections[i].is_shown)
			continue;
		hb_html_open_section(sheet->html, sections[i].id, sections[i].title);
		HB_TRY(sections[i].put(sheet));
		hb_html_close_section(sheet->html);
	}
	return 0;
}

int hb_html_write_advice(const struct hb_html_advice *advice, FILE *out)
{
	struct hb_html html = { .out = out, .lang = advice->lang };
	struct hb_prose prose = { .html = &html, .wants_title = true };
	struct hb_sheet sheet = {
		.html = &html,
		.lang = advice->lang,
		.advice = advice,
		.prose = { .job = advice->job,
			   .report = advice->report,
			   .cluster = advice->cluster,
			   .lang = advice->lang,
			   .take_line = hb_take_prose,
			   .sink = &prose },
		.member = HB_NONE,
	};

	choose_member(&sheet);
	choose_palette(&sheet);
	hb_choose_exhibits(&sheet);
	put_head(&sheet);
	hb_html_open_verdict(&html);
	HB_TRY(hb_put_verdict(&sheet));
	hb_html_close_section(&html);
	prose.wants_title = false;
	HB_TRY(put_sections(&sheet));
	hb_html_end(&html);
	return 0;
}
