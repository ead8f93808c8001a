/* Looks for the clock offset at which a profile's ops lie where their threads ran. */
#pragma once
#include "core/job.h"

struct hb_clock_hint {
	char text[192]; /* a sentence with a space before it, or "" */
};

/*
 * Names the --clock-offset that fits @profile, if clearly only one does. The trace must have been
 * read, and is read once more, as a job keeps only the part around its profiles.
 */
struct hb_clock_hint hb_clock_search(const struct hb_job *job, const struct hb_profile *profile);
