/* Notices one run that was exported twice, in two forms or to two places. */
#pragma once
#include "core/job.h"

/* Keeps the fullest profile of each run, and warns. Call before times move. Gives 0 or -ENOMEM. */
int hb_drop_duplicates(struct hb_job *job);
