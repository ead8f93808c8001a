/* Explains a stretch of one thread's time, from its ops and its scheduling. */
#pragma once
#include "analyze/walk.h"

/* Charges all of @range, in which the chain's last thread held things up. It must have a lane. */
int hb_explain_lane(struct hb_walk *walk, struct hb_range range);

/* The same, on the thread that woke the chain's last one at the end of @range. */
int hb_explain_waker(struct hb_walk *walk, struct hb_range range);

/* Charges only the parts of @range in which the chain's last thread waited for a CPU. */
int hb_explain_delays(struct hb_walk *walk, struct hb_range range, bool with_wakeups);
