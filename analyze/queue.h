/* The dispatch queues of a profile: who waited for whom, and when one was full. */
#pragma once
#include "analyze/activity.h"
#include "core/job.h"

/* The consumer waited for the item if it was pushed after the consumer became free. */
struct hb_handover {
	int64_t free_since_ns;
	int64_t pushed_ns; /* HB_UNKNOWN without a link */
};

/* Fills the queues of @activities, and the tiers that follow from them. */
int hb_find_queues(const struct hb_job *job, struct hb_activities *activities);

struct hb_handover hb_queue_handover(const struct hb_job *job, struct hb_activities *activities,
				     const struct hb_span *dequeue);

bool hb_is_blocked_enqueue(struct hb_activities *activities, uint32_t span);

/* Fills HB_TIER_STALLED. */
int hb_find_full_streams(struct hb_activities *activities);
/* Whether a full stream, and not its own work, is why the lane @consumer let its queue fill. */
bool hb_lags_behind_device(struct hb_activities *activities, uint32_t consumer);
