/* Which side of a collision on a CPU can be moved. */
#pragma once
#include "core/job.h"
#include "core/report.h"

enum hb_remedy {
	HB_REMEDY_NONE,
	HB_REMEDY_OWN_OVERHEAD, /* the culprit is the recorder */
	HB_REMEDY_MOVE_CULPRITS,
	HB_REMEDY_MOVE_PARENT, /* of short-lived culprits, which inherit its mask */
	HB_REMEDY_MOVE_IRQ,
	HB_REMEDY_MOVE_VICTIM,
	HB_REMEDY_SPREAD, /* both are dispatch threads */
};

/* For a `preempted` or `interrupt` finding. Sets *@moved to the culprit or its parent, if any. */
enum hb_remedy hb_choose_remedy(const struct hb_trace *trace, const struct hb_report *report,
				const struct hb_finding *finding, uint32_t *moved);

/* NULL if @thread is not one. */
const struct hb_party *hb_find_dispatcher(const struct hb_report *report, uint32_t thread);

/* These take a finding whose culprit is a thread. */
bool hb_is_short_lived(const struct hb_trace *trace, const struct hb_finding *finding);
/* The nearest ancestor that lived through the births of all culprits, or HB_NONE. */
uint32_t hb_find_spawner(const struct hb_trace *trace, const struct hb_finding *finding);
