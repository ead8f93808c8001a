/* What the parts of the text report share. */
#pragma once
#include "analyze/ranks/cluster.h"
#include "analyze/report/columns.h"
#include "analyze/report/sentence.h"

#include <stdio.h>

struct hb_page {
	const struct hb_job *job;
	const struct hb_report *report;
	FILE *out;
	const struct hb_cluster *cluster; /* NULL where ranks play no part */
	enum hb_lang lang;
};

/* These two translate, as hb_tr() does. A paragraph is broken into lines, and a line never is. */
void hb_paragraph(const struct hb_page *page, int indent, const char *format, ...) HB_PRINTF(3, 4);
void hb_line(const struct hb_page *page, int indent, const char *format, ...) HB_PRINTF(3, 4);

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
