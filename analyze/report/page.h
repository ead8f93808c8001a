/* What the parts of the text report share. */
#pragma once
#include "analyze/ranks/cluster.h"
#include "analyze/report/columns.h"
#include "analyze/report/sentence.h"

#include <stdio.h>

enum hb_line_kind {
	HB_LINE_HEADLINE,
	HB_LINE_DETAIL,
	HB_LINE_COMMAND,
};

struct hb_page {
	const struct hb_job *job;
	const struct hb_report *report;
	FILE *out;
	const struct hb_cluster *cluster; /* NULL where ranks play no part */
	enum hb_lang lang;
	/* If set, it gets whole paragraphs, lines and commands, and nothing goes to out. */
	void (*take_line)(void *sink, enum hb_line_kind kind, const char *text);
	void *sink;
};

/* These two translate, as hb_tr() does. A paragraph is broken into lines, and a line never is. */
void hb_paragraph(const struct hb_page *page, int indent, const char *format, ...) HB_PRINTF(3, 4);
void hb_line(const struct hb_page *page, int indent, const char *format, ...) HB_PRINTF(3, 4);

/* A line to paste into a shell. */
void hb_command(const struct hb_page *page, const char *line);
void hb_blank_line(const struct hb_page *page);

/* NULL with a trace alone. */
static inline const struct hb_device_report *hb_device_of(const struct hb_page *page,
							  const struct hb_finding *finding)
{
	return finding->device == HB_NONE ? NULL : &page->report->devices.items[finding->device];
}

/* "Rank 4: Free 18.2%.", or nothing if @device is NULL. */
struct hb_sentence hb_verdict_of(enum hb_lang lang, const struct hb_device_report *device);

/* The leading findings with their advice. The verdict of @introduced has been printed. */
void hb_print_fixes(const struct hb_page *page, const struct hb_device_report *introduced);
/* The table of what the fixes for @device would give back. */
void hb_print_gains(const struct hb_page *page, const struct hb_device_report *device);
/* Where the Free of @device went, and how much of that is not known. */
void hb_print_breakdown(const struct hb_page *page, const struct hb_device_report *device);
/* One line of that table. @count is left out if it is 0. */
void hb_print_row(const struct hb_page *page, int indent, const char *label, int64_t ns,
		  int64_t whole_ns, int64_t count);

bool hb_has_finding(const struct hb_page *page, const struct hb_device_report *device,
		    enum hb_cause cause);

/* The HTML page borrows the rest, which print only through the four functions at the top. */

/* The device that the report is mostly about. */
const struct hb_device_report *hb_leading_device(const struct hb_page *page);
/* Prints the verdict on @device and returns true, unless the first finding says enough. */
bool hb_print_overview(const struct hb_page *page, const struct hb_device_report *device);
void hb_print_trace_overview(const struct hb_page *page);
/* The input that would tell more. @device is NULL with a trace alone. */
void hb_print_next_step(const struct hb_page *page, const struct hb_device_report *device);

/* Whether it deserves to be spelt out. */
bool hb_is_notable(const struct hb_page *page, const struct hb_finding *finding);
void hb_print_remedy(const struct hb_page *page, const struct hb_finding *finding);
/* Whether its commands name a thread that has ended. */
bool hb_has_stale_ids(const struct hb_page *page, const struct hb_finding *finding);

/* "*", "+" or "": the footnote to its gain. */
const char *hb_gain_mark(const struct hb_finding *finding);
struct hb_gain_notes {
	bool has_own_work;
	bool has_joint_fix;
};
void hb_print_gain_notes(const struct hb_page *page, const struct hb_device_report *device,
			 struct hb_gain_notes notes);

/* How much of the Free of @device is unknown, and why. */
void hb_print_reach(const struct hb_page *page, const struct hb_device_report *device);
void hb_explain_kept_syncs(const struct hb_page *page, const struct hb_device_report *device);
