/* From the evidence in a job's logs to one verdict. */
#pragma once
#include "core/triage.h"

/*
 * @since is when the job began, or HB_STAMP_NONE to take that from the logs. Returns 0 or -ENOMEM.
 * The caller releases @triage either way.
 */
int hb_triage(const struct hb_evidence *evidence, struct hb_stamp since, struct hb_triage *triage);

/* "stopped in symbol_resolve, ...", or where else the records of a process end. */
struct hb_label hb_lifetime_stop(const struct hb_evidence *evidence,
				 const struct hb_lifetime *lifetime);
/* From init to exit, or HB_UNKNOWN. */
int64_t hb_lifetime_span_ns(const struct hb_lifetime *lifetime);
/* In outermost phases that run the graph, or that prepare it; or HB_UNKNOWN. */
int64_t hb_lifetime_busy_ns(const struct hb_lifetime *lifetime, bool in_steps);
