/* A profile's spans as slices, with its flows as arrows. */
#pragma once
#include "convert/write/perfetto_stream.h"
#include "core/profile.h"

/* Where a lane is drawn. */
struct hb_pf_lane {
	uint64_t track;
	uint64_t overflow_parent; /* of further tracks, for spans that overlap without nesting */
	char overflow_name[128];
};

/* @lanes has an entry for each of the profile's. */
int hb_pf_write_spans(struct hb_pf *pf, const struct hb_profile *profile,
		      const struct hb_pf_lane *lanes, struct hb_warnings *warnings);
