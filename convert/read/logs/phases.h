/* MindSpore's status records as a profile, so that convert draws its phases like any spans. */
#pragma once
#include "convert/read/formats.h"

/* Only for drawing. A log's times have no zone, and are taken to be in the local one. */
extern const struct hb_profile_format hb_phases_format;

/* Appends the logs under @directory that have phases to draw. Returns 0 or -ENOMEM. */
int hb_phases_find(const char *directory, struct hb_paths *logs);
