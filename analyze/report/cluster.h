/* The comparison of ranks, written out. The caller checks the stream for errors. */
#pragma once
#include "analyze/ranks/cluster.h"
#include "analyze/report/page.h"
#include "core/json_writer.h"

/* "Rank 3 cost the job 14.0% because acl_thread was kept off CPU 7 by dev14_sq_task 29 times." */
struct hb_sentence hb_describe_slow_rank(enum hb_lang lang, const struct hb_cluster *cluster,
					 const struct hb_slow_rank *slow);
struct hb_sentence hb_describe_slow_link(enum hb_lang lang, const struct hb_cluster *cluster,
					 const struct hb_slow_link *link);

/* "Rank 3 (node1)" */
struct hb_label hb_member_title(enum hb_lang lang, const struct hb_member *member);

/* The parts of a host's own report: the verdict before it, and the table after.
 * A verdict that @stands_alone has the advice too. */
void hb_cluster_print_verdict(const struct hb_page *page, bool stands_alone);
void hb_cluster_write_table(enum hb_lang lang, const struct hb_cluster *cluster, FILE *out);
/* Its "slow_ranks" and "cluster". */
void hb_cluster_put_json(const struct hb_cluster *cluster, struct hb_json_writer *json);

/* The parts of a report on several hosts that its HTML page has too. */
void hb_cluster_print_opening(const struct hb_page *page);
void hb_print_job_finding(const struct hb_page *page, const struct hb_job_finding *entry);
void hb_cluster_print_next_step(const struct hb_page *page);

/* Whole reports, from summaries alone. */
void hb_cluster_write_text(enum hb_lang lang, const struct hb_cluster *cluster, FILE *out);
int hb_cluster_write_json(const struct hb_cluster *cluster, const struct hb_warnings *warnings,
			  FILE *out);
