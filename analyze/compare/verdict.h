#pragma once
#include "analyze/compare/compare.h"

/* With fewer step times than this, their noise is assumed. */
#define HB_FEWEST_SAMPLES 3
/* Stalls raise the noise along with the mean, and must not hide in it. */
#define HB_MOST_STEP_NOISE 0.25

/* Gives a verdict to each pair of devices, and to the whole. Returns 0 or -ENOMEM. */
int hb_judge_changes(struct hb_comparison *comparison);
