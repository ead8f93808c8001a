/* Reads the JSON timelines of Ascend's profilers: torch_npu's trace_view.json and msprof's. */
#pragma once
#include "convert/read/directory.h"
#include "core/profile.h"

/* Appends the timeline files that make up the one profile at @directory, if it is one. */
int hb_ascend_find(const char *directory, struct hb_paths *files);

/*
 * Reads @files, and the small files around them, as one profile. @for_drawing keeps arguments,
 * counters and flows too. Release *@out with hb_profile_free().
 */
int hb_ascend_read(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		   struct hb_warnings *warnings, struct hb_error *err);
