/* A report, written out. The caller checks the stream for errors. */
#pragma once
#include "analyze/ranks/cluster.h"
#include "analyze/report/lang.h"

#include <stdio.h>

/* One screen: the verdict and its fix, then the evidence. */
void hb_report_write_text(enum hb_lang lang, const struct hb_job *job,
			  const struct hb_report *report, const struct hb_cluster *cluster,
			  FILE *out);

/* Everything, with the keys of docs/json.md. Returns 0 or -ENOMEM. */
int hb_report_write_json(const struct hb_job *job, const struct hb_report *report,
			 const struct hb_cluster *cluster, FILE *out);

/* These take a report made for_drawing, and the number of a bubble that it has. */
void hb_report_write_bubble(enum hb_lang lang, const struct hb_job *job,
			    const struct hb_report *report, int64_t number, FILE *out);
void hb_report_write_bubble_json(const struct hb_job *job, const struct hb_report *report,
				 int64_t number, FILE *out);
