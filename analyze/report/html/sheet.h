/* What the sections of advise's page share. */
#pragma once
#include "analyze/report/html/document.h"
#include "analyze/report/html/html.h"
#include "analyze/report/html/palette.h"
#include "analyze/report/page.h"

#define HB_MAX_EXHIBITS 8

/* What gets a timeline: a bubble, or with a trace alone, the longest delay of a finding. */
struct hb_exhibit {
	const struct hb_device_report *device;
	const struct hb_bubble *bubble;
	const struct hb_finding *finding;
};

struct hb_sheet {
	struct hb_html *html;
	enum hb_lang lang;
	const struct hb_html_advice *advice;
	/* Print a part of the text report on this, and then call hb_end_prose(). */
	struct hb_page prose;
	struct hb_palette palette;
	uint32_t member; /* looked at most closely; HB_NONE with a trace alone */
	const struct hb_device_report *device; /* that member's, or NULL */
	struct hb_exhibit exhibits[HB_MAX_EXHIBITS];
	size_t nr_exhibits;
};

/* Where the lines of the text report go. The first headline may be the page's title. */
struct hb_prose {
	struct hb_html *html;
	bool wants_title;
	bool is_in_commands;
};

void hb_take_prose(void *sink, enum hb_line_kind kind, const char *text);
void hb_end_prose(const struct hb_sheet *sheet);

static inline const struct hb_member *hb_member_at(const struct hb_sheet *sheet, uint32_t index)
{
	return &sheet->advice->cluster->summary->members.items[index];
}

static inline size_t hb_nr_members(const struct hb_sheet *sheet)
{
	return sheet->advice->cluster->summary->members.nr;
}

static inline struct hb_label hb_member_short_title(enum hb_lang lang,
						    const struct hb_member *member)
{
	return hb_rank_or_device(lang, member->rank, member->device);
}

static inline double hb_free_share(const struct hb_member *member)
{
	return (double)member->free_ns / (double)hb_max(member->span_ns, 1);
}

bool hb_is_slow_member(const struct hb_cluster *cluster, uint32_t member);

void hb_choose_exhibits(struct hb_sheet *sheet);
/* The id of @bubble's timeline, or of @finding's if that is NULL. Empty if there is none. */
struct hb_label hb_exhibit_id(const struct hb_sheet *sheet, const struct hb_bubble *bubble,
			      const struct hb_finding *finding);

/* The contents of the sections. They return 0 or -ENOMEM. */
int hb_put_verdict(const struct hb_sheet *sheet);
int hb_put_findings(const struct hb_sheet *sheet);
int hb_put_free(const struct hb_sheet *sheet);
int hb_put_heat_maps(const struct hb_sheet *sheet);
int hb_put_exhibits(const struct hb_sheet *sheet);
int hb_put_plan(const struct hb_sheet *sheet);
