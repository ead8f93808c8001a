/* Reports as single pages that need nothing else. The caller checks the stream for errors. */
#pragma once
#include "analyze/compare/compare.h"
#include "analyze/ranks/cluster.h"
#include "analyze/report/lang.h"

#include <stdio.h>

/* How a page begins. */
#define HB_DOCTYPE "<!doctype html"

struct hb_html_advice {
	enum hb_lang lang;
	const struct hb_cluster *cluster;
	const struct hb_warnings *warnings;
	/*
	 * Of the only host, or of the one that has hb_leading_member(); NULL if that has only a
	 * summary. The report was made for_drawing, and its devices are the members from
	 * first_member.
	 */
	const struct hb_job *job;
	const struct hb_report *report;
	uint32_t first_member;
	bool spans_hosts;
	const char *plan_path; /* where the plan was saved, or NULL */
};

/* The member that a page about several hosts looks at most closely. */
uint32_t hb_leading_member(const struct hb_cluster *cluster);

/* These return 0 or -ENOMEM. */
int hb_html_write_advice(const struct hb_html_advice *advice, FILE *out);
int hb_html_write_comparison(const struct hb_comparison *comparison, const char *before_path,
			     const char *after_path, FILE *out);
